/* Each task's figures over the selected window, and what its normal cycle looks like over the whole run. */
#ifndef WEFT_ANALYSIS_REALTIME_TASK_STATS_H
#define WEFT_ANALYSIS_REALTIME_TASK_STATS_H

#include "analysis/realtime/jobs.h"

/* X(NAME, its name in tables) */
#define MEASURES(X) \
    X(LATENCY, "wake-up latency") /* from release to start, where the thread was waiting by then */ \
    X(JITTER, \
      "release jitter") /* how far the time between two starts is from that between their releases */ \
    X(EXECUTION, "execution") \
    X(RESPONSE, "response")

typedef enum Measure {
#define X(NAME, text) MEASURE_##NAME,
    MEASURES(X)
#undef X
    MEASURE_COUNT
} Measure;

typedef struct Spread {
    uint64_t count; /* without any, the rest mean nothing */
    int64_t best_ns;
    int64_t mean_ns;
    int64_t p50_ns;
    int64_t p90_ns;
    int64_t p99_ns;
    int64_t worst_ns;
} Spread;

typedef struct TaskStats {
    const Task *task;
    uint64_t jobs;
    uint64_t misses;
    uint64_t skipped;
    uint64_t preemptions;
    int64_t allowed_ns; /* the shortest time that a job was given, or 0 */
    Spread spreads[MEASURE_COUNT];

    uint64_t normal_jobs;          /* that met their deadlines */
    int64_t normal_ns[PART_COUNT]; /* their medians */
    int64_t extra_running_ns;      /* beyond the normal, summed over all misses */
} TaskStats;

/* Of TaskStats, one for each of tasks_of. */
const GArray *task_stats_of(Analysis *analysis);

const char *measure_name(Measure measure);

/* -1 where it is unknown. */
int64_t job_latency_ns(const Job *job);

#endif
