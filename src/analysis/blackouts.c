#include "analysis/blackouts.h"

static int by_start(const void *a, const void *b) {
    int64_t first = ((const TraceGap *)a)->start_ns;
    int64_t second = ((const TraceGap *)b)->start_ns;
    return (first > second) - (first < second);
}

void blackouts_init(Blackouts *blackouts, Trace *trace) {
    *blackouts = (Blackouts){.trace = trace, .gaps = trace_find_damage(trace)};
    g_array_append_vals(blackouts->gaps, trace->gaps->data, trace->gaps->len);
    g_array_sort(blackouts->gaps, by_start);
}

void blackouts_clear(Blackouts *blackouts) {
    g_array_unref(blackouts->gaps);
    idmap_clear(&blackouts->ends);
}

void blackouts_rewind(Blackouts *blackouts) {
    idmap_clear(&blackouts->ends);
    blackouts->ends = (IdMap){0};
    blackouts->next = 0;
}

static void extend(Blackouts *blackouts, int64_t process, int64_t end_ns) {
    uint64_t *end = idmap_at(&blackouts->ends, (uint64_t)process);
    *end = MAX(*end, (uint64_t)CLAMP(end_ns, 0, INT64_MAX - 1) + 1);
}

void blackouts_advance(Blackouts *blackouts, int64_t time_ns) {
    for (; blackouts->next < blackouts->gaps->len; blackouts->next++) {
        const TraceGap *gap = &g_array_index(blackouts->gaps, TraceGap, blackouts->next);
        if (gap->start_ns > time_ns)
            return;
        const TraceThread *thread = trace_thread(blackouts->trace, gap->thread);
        extend(blackouts, thread ? thread->process->id : NO_PROCESS, gap->end_ns);
        extend(blackouts, ANY_PROCESS, gap->end_ns);
    }
}

int64_t blackouts_first_ns(const Blackouts *blackouts) {
    return blackouts->gaps->len ? g_array_index(blackouts->gaps, TraceGap, 0).start_ns : INT64_MAX;
}
