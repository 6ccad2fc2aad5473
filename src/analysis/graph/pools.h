/* Pools: threads of one role that each take their next task under the same lock, until none is left.
 *
 * Which of them ran a task was chance, so a simulation may give it to whichever is free first.
 */
#ifndef WEFT_ANALYSIS_GRAPH_POOLS_H
#define WEFT_ANALYSIS_GRAPH_POOLS_H

#include "analysis/graph/graph.h"
#include "store/walker.h"

/* A stretch of one node's work, in shares of it. */
typedef struct Slice {
    float from;
    float to;
    bool ends_task; /* otherwise it runs on to the node's wait */
} Slice;

/* Where a task begins. It lasts until its thread came back for another. */
typedef struct PoolTask {
    int64_t start_ns;
    uint32_t pool;
    uint32_t node;
    Slice slice;
} PoolTask;

typedef struct Pools {
    GArray *tasks;       /* by pool, and then in order of time */
    GArray *first_tasks; /* a uint32_t for each pool */
    uint32_t *of_thread; /* the pool of each member */
    IdMap first_in_node; /* 1 + the first task that begins in a node */
} Pools;

/* Watches each thread's holds for the place where it takes its tasks. */
typedef struct PoolFinder PoolFinder;

PoolFinder *pool_finder_new(Analysis *analysis);
void pool_finder_see(PoolFinder *finder, const Step *release);
void pool_finder_end_thread(PoolFinder *finder, uint32_t thread);
void pool_finder_free(PoolFinder *finder);

/* Reads the holds of each pool again, for its tasks. Returns null if there is no pool. */
Pools *pools_new(PoolFinder *finder);
void pools_free(Pools *pools);

/* The part of a node's work that belongs to the task that was going on before it. */
static inline Slice pools_first_slice(const Pools *pools, uint32_t node) {
    uint64_t task = pools ? idmap_get(&pools->first_in_node, node) : 0;
    return task ? (Slice){0, g_array_index(pools->tasks, PoolTask, task - 1).slice.from, true}
                : (Slice){0, 1, false};
}

#endif
