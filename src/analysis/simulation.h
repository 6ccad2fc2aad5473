/* Runs the wait graph again with other durations, on a given number of cores.
 *
 * Threads keep their work and the order between them. Those that want a CPU at once share the cores evenly,
 * so the time that they spent ready is worked out afresh, and so is every wait that another thread ended.
 */
#ifndef WEFT_ANALYSIS_SIMULATION_H
#define WEFT_ANALYSIS_SIMULATION_H

#include "analysis/pools.h"

/* What one node needs, whatever other threads do. */
typedef struct Demand {
    float cpu_ns;
    float away_ns; /* during its work, neither on a CPU nor ready for one */
    float wait_ns; /* to wake up once its cause has come; all of its wait if `stands_alone` */
    bool stands_alone;
    bool on_schedule;  /* its wait ends at a set time, so faster work only lengthens it */
    bool always_wakes; /* it takes `wait_ns` even if its cause came first */
} Demand;

/* The run as it was recorded. */
typedef struct Baseline {
    const Graph *graph;
    Demand *demands;
    double simulated_ns;
    PoolFinder *pool_finder; /* that has seen every thread */
} Baseline;

typedef struct NodeTimes {
    double arrive_ns;
    double leave_ns;
} NodeTimes;

const Baseline *baseline_of(Analysis *analysis);

/* Returns when the run ends. Without `pools`, each thread keeps its own work. `times`, unless it is null,
 * gets an entry for each node. */
double simulate(const Graph *graph, const Demand *demands, const Pools *pools, uint32_t cores,
                NodeTimes *times);

#endif
