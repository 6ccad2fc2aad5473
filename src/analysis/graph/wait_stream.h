/* Every wait that blocked, within a selection, in no useful order. They come from the wait graph, or are
 * found again as they are asked for. A stream belongs to one thread, and its selection must outlive it. */
#ifndef WEFT_ANALYSIS_GRAPH_WAIT_STREAM_H
#define WEFT_ANALYSIS_GRAPH_WAIT_STREAM_H

#include "analysis/graph/graph.h"

typedef struct BlockedWait {
    int64_t id;
    const TraceThread *thread;
    const TraceThread *releaser; /* or null */
    int64_t start_ns;
    int64_t released_ns;
    int64_t end_ns;
    uint32_t object;
    uint32_t site;
    NodeKind kind;
    bool open;
    bool timed_out;
} BlockedWait;

BlockedWait blocked_wait_of(const Graph *graph, const Node *node);

typedef struct WaitStream WaitStream;

/* For an analysis that needs the graph anyway. A member of a team cannot have MPI's waits. */
WaitStream *wait_stream_new(Analysis *analysis, const Selection *selection, bool with_mpi);

/* Without MPI, these two make no graph and read little more than the window: see wait_legs.h. The second is
 * sure to give only the waits for locks. */
WaitStream *wait_stream_of_events(Analysis *analysis, const Selection *selection);
WaitStream *wait_stream_of_locks(Analysis *analysis, const Selection *selection);

void wait_stream_free(WaitStream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WaitStream, wait_stream_free)

/* Null at the end. It lasts until the next call. */
const BlockedWait *wait_stream_next(WaitStream *stream);

#endif
