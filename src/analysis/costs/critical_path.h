/* The critical path: the chain of work and waits that decided when the run ended. It goes back from the end,
 * and at each wait moves to the thread that ended it. */
#ifndef WEFT_ANALYSIS_COSTS_CRITICAL_PATH_H
#define WEFT_ANALYSIS_COSTS_CRITICAL_PATH_H

#include "analysis/graph/graph.h"

/* A time for which the path stays on one thread. */
typedef struct PathStretch {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t thread; /* its index in Trace.threads */
    uint32_t last_node;
} PathStretch;

/* All of it is cut to the selected window. It ends on a selected thread, and may come from any. */
typedef struct CriticalPath {
    GArray *stretches;                /* of PathStretch, in order of time, one starting where the last ends */
    bool *has_work;                   /* for each node, whether its work is on the path */
    int64_t *work_ns;                 /* for each thread, on a CPU */
    int64_t ready_ns;                 /* waiting for a CPU */
    int64_t unseen_ns;                /* blocked outside any traced call */
    int64_t waking_ns;                /* between a wait's cause and its end, short of that */
    int64_t wait_ns[NODE_KIND_COUNT]; /* in waits that no thread was seen to end */
    int64_t transfer_ns;              /* in MPI, once the other side had come */
    int64_t mpi_ns;                   /* in launchers, and in starting and ending MPI */
    int64_t folded_ns; /* in waits that the graph leaves out, where the true path may go elsewhere */
} CriticalPath;

const CriticalPath *critical_path_of(Analysis *analysis);

#endif
