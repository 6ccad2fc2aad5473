/* A launcher's calls are not recorded, so its wait for the ranks that it started is made up here. Without
 * that, the end of the run would not seem to depend on them. */
#ifndef WEFT_ANALYSIS_WAITS_LAUNCHERS_H
#define WEFT_ANALYSIS_WAITS_LAUNCHERS_H

#include "analysis/waits/wait_pass.h"
#include "wire/mpi.h"

/* The ranks that lived within the life of one of a launcher's threads. */
typedef struct Vigil {
    int64_t since_ns;        /* the start of the latest, or the thread's last event if that is later */
    const TraceThread *last; /* to end; null once it has */
} Vigil;

Vigil vigil_of(const Trace *trace, const TraceThread *launcher);

/* The wait from the thread's last event until this one, if any. Only the final one has a cause. */
bool vigil_wait(Vigil *vigil, const Mark *at, Wait *wait);

/* Whether it is one of the others, which last for as long as the ranks happen to. */
static inline bool is_vigil(const Graph *graph, const Node *node) {
    return node->kind == NODE_CHILD && node->cause == NO_NODE &&
           graph_thread(graph, node->thread)->record.rank == RANK_LAUNCHER;
}

#endif
