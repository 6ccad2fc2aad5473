/* How the selected threads used the CPUs: one pass over their states, for the section `cpu` and its findings.
 */
#ifndef WEFT_ANALYSIS_CPU_CPU_USE_H
#define WEFT_ANALYSIS_CPU_CPU_USE_H

#include "analysis/analysis.h"
#include "analysis/events/states.h"
#include "model/report.h"

#include <sched.h>

enum {
    CORE_SLICES = 60 /* of equal length, into which the window is cut */
};

typedef struct ThreadUse {
    const TraceThread *thread;
    StateTimes times;
    int64_t switches;
    int64_t preemptions;
    int64_t migrations;
    int64_t forced_migrations; /* with work in hand, and not on waking */
    int64_t migration_wait_ns; /* ready, before each migration */
} ThreadUse;

typedef struct CoreLoad {
    int64_t running_ns;
    int64_t switches;
    int64_t slices_ns[CORE_SLICES];
} CoreLoad;

typedef struct Tally {
    uint64_t key;
    int64_t count;
    int64_t ns;
} Tally;

typedef struct Tallies {
    GArray *list; /* of Tally */
    IdMap positions;
} Tallies;

typedef struct CpuUse {
    int64_t from_ns;
    int64_t to_ns;
    int64_t slice_ns;
    GArray *threads; /* of ThreadUse, for those that have states */
    GArray *cpus;    /* of CoreLoad, by number */
    ThreadUse total;
    Tallies placements; /* by thread id above 32 bits of CPU */
    Tallies routes;     /* of migrations, by the CPU left above 32 bits of the CPU reached */
    Tallies preemptors; /* by packed actor */
    int64_t migration_slices[CORE_SLICES];
    int64_t runnable_slices_ns[CORE_SLICES]; /* running or ready, summed over threads */
    int64_t wakeups;                         /* of one traced thread by another */
    int64_t crossing_wakeups;                /* after which it ran on another CPU than its waker */
    cpu_set_t allowed;                       /* to the threads that did nearly all the work */
    double quota;                            /* in CPUs; 0 without one */
} CpuUse;

const CpuUse *cpu_use_of(Analysis *analysis);

static inline uint64_t key_of_pair(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}

/* The parts of the section that have files of their own. */
void report_moment(Analysis *analysis, Report *report);
void report_core_traffic(Analysis *analysis, Report *report);

#endif
