/* A sweep through time that hands each idle core to the threads which could have used it.
 *
 * Threads that are ready come first, then those held up by a lock, I/O or Weft, then those waiting for
 * another thread, then those that chose to sleep. What is left is charged to the threads at work, which had
 * nobody to share it with. A thread that only waits for another's end would not have used a core, and gets
 * none.
 */
#ifndef WEFT_ANALYSIS_COSTS_CORE_SWEEP_H
#define WEFT_ANALYSIS_COSTS_CORE_SWEEP_H

#include "analysis/graph/graph.h"
#include "model/board.h"

/* A stint is a thread's work between two meetings with others: its start, a barrier, a wake-up that it gives
 * or gets. Locks and I/O do not end one. */
typedef struct Stint {
    float others_ns;    /* the CPU time of all other threads meanwhile */
    float alongside_ns; /* the part of that while it was on a CPU itself */
    float rival_ns;     /* that of an average one among those at work */
} Stint;

typedef struct CoreSweep {
    /* Core time, for each node. */
    float *wait_costs;  /* left idle by its wait */
    float *spare_costs; /* left idle during its work, for want of other threads */
    bool *ends_stint;
    Stint *stints; /* where `ends_stint` */

    double ready_ns;    /* that ready threads could have used */
    double unseen_ns;   /* the same for threads that were blocked in no call that was traced */
    double io_ns;       /* left while nothing went on but I/O */
    double idle_ns;     /* left while nothing went on */
    double folded_ns;   /* left by folded waits that no later one stands for */
    double unused_ns;   /* of cores beyond `usable` */
    double parallel_ns; /* CPU time spent while other threads were at work too */
    uint32_t usable;    /* how many of the cores the program had threads for */
} CoreSweep;

CoreSweep core_sweep(const Graph *graph, const Selection *window, uint32_t cores);
void core_sweep_clear(CoreSweep *sweep);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CoreSweep, core_sweep_clear)

/* Whether the node waits for a device, or for a program that was not traced. */
static inline bool waits_for_io(const Graph *graph, const Node *node) {
    return node->kind == NODE_IO ||
           ((node->kind == NODE_MESSAGE || node->kind == NODE_FULL) && node->cause == NO_NODE &&
            !object_is_board_channel(trace_object(graph->trace, node->object)));
}

#endif
