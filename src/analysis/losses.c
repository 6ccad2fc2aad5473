#include "analysis/losses.h"

#include "model/scheduler.h"
#include "model/search.h"

static int compare_latest_first(const void *a, const void *b) {
    int64_t first = ((const TraceGap *)a)->start_ns;
    int64_t second = ((const TraceGap *)b)->start_ns;
    return COMPARE(second, first);
}

static void look_ahead(Losses *losses) {
    guint count = losses->gaps->len;
    losses->next_ns = count ? g_array_index(losses->gaps, TraceGap, count - 1).start_ns : INT64_MAX;
}

void losses_init_with(Losses *losses, const Trace *trace, GArray *damage) {
    *losses = (Losses){.gaps = damage, .until_ns = -1};
    for (guint i = 0; i < trace->gaps->len; i++) {
        const TraceGap *gap = &g_array_index(trace->gaps, TraceGap, i);
        if (strcmp(gap->reason, GAP_OF_KERNEL) != 0)
            g_array_append_vals(losses->gaps, gap, 1);
    }
    g_array_sort(losses->gaps, compare_latest_first);
    look_ahead(losses);
}

void losses_init(Losses *losses, Trace *trace) {
    losses_init_with(losses, trace, trace_find_damage(trace));
}

void losses_clear(Losses *losses) {
    g_array_unref(losses->gaps);
    idmap_clear(&losses->starts);
}

void losses_take_next(Losses *losses) {
    TraceGap gap = g_array_index(losses->gaps, TraceGap, losses->gaps->len - 1);
    g_array_set_size(losses->gaps, losses->gaps->len - 1);
    losses->until_ns = MAX(losses->until_ns, gap.end_ns);
    *idmap_at(&losses->starts, gap.thread) = (uint64_t)gap.start_ns + 1;
    look_ahead(losses);
}
