#include "analysis/blackouts.h"

#include "analysis/losses.h"

void blackouts_init(Blackouts *blackouts, Trace *trace, GArray *damage) {
    Losses losses;
    losses_init_with(&losses, trace, damage);
    *blackouts = (Blackouts){trace, g_array_ref(losses.gaps), losses.gaps->len, .first_ns = losses.next_ns};
    losses_clear(&losses);
}

void blackouts_clear(Blackouts *blackouts) {
    g_array_unref(blackouts->gaps);
    idmap_clear(&blackouts->ends);
}

void blackouts_rewind(Blackouts *blackouts) {
    idmap_clear(&blackouts->ends);
    blackouts->ends = (IdMap){0};
    blackouts->ahead = blackouts->gaps->len;
}

static void extend(Blackouts *blackouts, int64_t process, int64_t end_ns) {
    uint64_t *end = idmap_at(&blackouts->ends, (uint64_t)process);
    *end = MAX(*end, (uint64_t)CLAMP(end_ns, 0, INT64_MAX - 1) + 1);
}

void blackouts_advance(Blackouts *blackouts, int64_t time_ns) {
    for (; blackouts->ahead > 0; blackouts->ahead--) {
        const TraceGap *gap = &g_array_index(blackouts->gaps, TraceGap, blackouts->ahead - 1);
        if (gap->start_ns > time_ns)
            return;
        const TraceThread *thread = trace_thread(blackouts->trace, gap->thread);
        extend(blackouts, thread ? thread->process->id : NO_PROCESS, gap->end_ns);
        extend(blackouts, ANY_PROCESS, gap->end_ns);
    }
}
