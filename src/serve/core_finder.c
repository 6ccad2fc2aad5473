#include "serve/core_finder.h"

enum {
    THREADS_KEPT = 16,
    /* Starting afresh costs about as much as going on through this many. */
    MOST_INTERVALS_PASSED = 4096
};

typedef struct Reader {
    const TraceThread *thread;
    States *states;
    const StateInterval *run;
    int64_t asked_ns;
} Reader;

struct CoreFinder {
    Trace *trace;
    Reader readers[THREADS_KEPT];
};

CoreFinder *core_finder_new(Trace *trace) {
    return g_memdup2(&(CoreFinder){trace}, sizeof(CoreFinder));
}

void core_finder_free(CoreFinder *finder) {
    for (Reader *reader = finder->readers; reader < finder->readers + THREADS_KEPT; reader++)
        g_clear_pointer(&reader->states, states_free);
    g_free(finder);
}

/* Says whether it got there within so many intervals. */
static bool go_on(Reader *reader, int64_t time_ns, uint64_t most) {
    reader->asked_ns = time_ns;
    for (const StateInterval *run;
         (run = reader->run) && (run->end_ns < time_ns || run->running_ns <= 0 || run->cpu == NO_CPU);
         reader->run = states_next(reader->states)) {
        if (most-- == 0)
            return false;
    }
    return true;
}

const StateInterval *core_finder_run(CoreFinder *finder, const TraceThread *thread, int64_t time_ns) {
    Reader *reader = &finder->readers[thread->index % THREADS_KEPT];
    if (reader->thread == thread && reader->asked_ns <= time_ns &&
        go_on(reader, time_ns, MOST_INTERVALS_PASSED))
        return reader->run;
    g_clear_pointer(&reader->states, states_free);
    *reader = (Reader){thread, .states = states_new(finder->trace, thread, MAX(time_ns - 1, 0), INT64_MAX)};
    states_ignore_sleeps(reader->states);
    reader->run = states_next(reader->states);
    go_on(reader, time_ns, UINT64_MAX);
    return reader->run;
}
