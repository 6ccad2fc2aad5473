/* The table `counted`: where events were counted and not timed, under --budget or --calibrate. */
#include "analysis/events/counted.h"

#include "analysis/sources.h"
#include "store/names.h"

static const Column columns[] = {{"thread", UNIT_ID},   {"start", UNIT_TIME},  {"dur", UNIT_DURATION},
                                 {"count", UNIT_COUNT}, {"reason", UNIT_TEXT}, {"name", UNIT_TEXT},
                                 {"site", UNIT_TEXT}};

void stretches_each(Trace *trace, const TraceThread *thread, void (*visit)(const Stretch *, void *),
                    void *context) {
    g_autoptr(Walker) walker = walker_new(trace, thread, LANE_PROGRAM, 0, INT64_MAX, OP_BIT(OP_STRETCH));
    Stretch stretch = {.start_ns = -1};
    uint64_t first_ordinal = 0;
    for (const Step *step; (step = walker_next(walker));) {
        if (step_arg(step, 0) == 0) {
            stretch = (Stretch){.thread = thread, .start_ns = step->time};
            first_ordinal = step->ordinal + 1;
        } else if (stretch.start_ns >= 0) {
            stretch.end_ns = step->time;
            stretch.counted = (uint32_t)step_arg(step, 0);
            stretch.recorded = (int64_t)(step->ordinal - first_ordinal);
            visit(&stretch, context);
            stretch.start_ns = -1;
        }
    }
}

gboolean counted_is_selected(const Trace *trace, const Selection *selection, const Counted *counted) {
    return counted->start_ticks <= selection->to_ns && counted->end_ticks >= selection->from_ns &&
           trace_thread(trace, counted->thread) && selection_has_thread(selection, counted->thread);
}

typedef struct Listing {
    Table *table;
    const Selection *selection;
} Listing;

static void list_stretch(const Stretch *stretch, void *context) {
    const Listing *listing = context;
    if (stretch->start_ns <= listing->selection->to_ns && stretch->end_ns >= listing->selection->from_ns)
        TABLE_ADD(listing->table, integer_value(stretch->thread->id), integer_value(stretch->start_ns),
                  integer_value(stretch->end_ns - stretch->start_ns), integer_value(stretch->counted),
                  text_value("calibrate"), NULL_VALUE, NULL_VALUE);
}

Table *counted_table(Trace *trace, const Selection *selection, gboolean with_stretches) {
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < trace->counted->len; i++) {
        const Counted *counted = &g_array_index(trace->counted, Counted, i);
        if (counted_is_selected(trace, selection, counted))
            TABLE_ADD(table, integer_value(counted->thread), integer_value(counted->start_ticks),
                      integer_value(counted->end_ticks - counted->start_ticks), integer_value(counted->count),
                      text_value("budget"), text_value(trace_site_name(trace, (uint32_t)counted->site)),
                      text_value(trace_site_place(trace, (uint32_t)counted->site)));
    }
    for (guint i = 0; with_stretches && i < selection->threads->len; i++)
        stretches_each(trace, selection->threads->pdata[i], list_stretch, &(Listing){table, selection});
    return table;
}

static Rows *open_counted(Analysis *analysis, const Selection *selection) {
    return rows_of_table(counted_table(analysis->trace, selection, TRUE), TRUE);
}

const Source counted_source = {"counted", columns, G_N_ELEMENTS(columns), "thread", NULL, open_counted};
