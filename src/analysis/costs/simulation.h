/* Runs the wait graph again with other durations, on a given number of cores.
 *
 * Threads keep their work and the order between them. Those that want a CPU at once share the cores evenly,
 * so the time that they spent ready is worked out afresh, and so is every wait that another thread ended.
 */
#ifndef WEFT_ANALYSIS_COSTS_SIMULATION_H
#define WEFT_ANALYSIS_COSTS_SIMULATION_H

#include "analysis/graph/pools.h"

/* A longer wake-up is a wait for a CPU, which the simulation works out for itself. */
#define LONGEST_WAKE_UP_NS 30000

/* What a node does to the mutex that is its object: see turns.h. */
typedef enum Turn {
    TURN_NONE,
    TURN_TAKE,   /* `wait_ns` is the time to wake up, if it has to sleep */
    TURN_RELEASE /* `wait_ns` is the CPU time to wake a thread, if one sleeps */
} Turn;

/* What one node needs, whatever other threads do. */
typedef struct Demand {
    float cpu_ns;
    float away_ns;    /* during its work, neither on a CPU nor ready for one */
    float wait_ns;    /* to wake up once its cause has come; all of its wait if `stands_alone` */
    uint8_t turn;     /* a Turn */
    bool is_race : 1; /* it takes a busy mutex that passes no work on */
    bool stands_alone : 1;
    bool on_schedule : 1;  /* its wait ends at a set time, so faster work only lengthens it */
    bool always_wakes : 1; /* it takes `wait_ns` even if its cause came first */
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
