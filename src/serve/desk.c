#include "serve/answers.h"

Desk *desk_new(Trace *trace, Analysis *recorded, Preparation *prepare) {
    Desk *desk = g_new(Desk, 1);
    *desk = (Desk){
        trace,  analysis_new(trace, trace_whole(trace)), NULL, pyramid_new(trace), state_sums_new(trace),
        prepare};
    prepare(desk->whole, NULL);
    desk->whole->recorded = recorded;
    return desk;
}

void desk_free(Desk *desk) {
    g_clear_pointer(&desk->part, analysis_free);
    analysis_free(desk->whole);
    pyramid_free(desk->pyramid);
    state_sums_free(desk->state_sums);
    g_free(desk);
}

static bool is_about(const Analysis *analysis, const Selection *selection) {
    const Selection *own = &analysis->selection;
    return own->from_ns == selection->from_ns && own->to_ns == selection->to_ns &&
           own->threads->len == selection->threads->len &&
           (own->threads->len == 0 ||
            memcmp(own->threads->pdata, selection->threads->pdata, own->threads->len * sizeof(void *)) == 0);
}

Analysis *desk_analysis(Desk *desk, const Selection *selection) {
    if (is_about(desk->whole, selection))
        return desk->whole;
    if (!desk->part || !is_about(desk->part, selection)) {
        g_clear_pointer(&desk->part, analysis_free);
        desk->part = analysis_new(desk->trace, *selection);
        desk->part->recorded = desk->whole->recorded;
        desk->prepare(desk->part, NULL);
    }
    return desk->part;
}
