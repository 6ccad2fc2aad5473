/* Gives a trace's wait graph, which nodes.h describes.
 *
 * The graph always covers the whole trace, since a cause may lie outside a selection. Its size follows the
 * number of waits, not of events, up to a budget; past that it is folded (see folding.h).
 */
#ifndef WEFT_ANALYSIS_GRAPH_GRAPH_H
#define WEFT_ANALYSIS_GRAPH_GRAPH_H

#include "analysis/waits/nodes.h"

/* It lasts as long as the Analysis. */
const Graph *graph_of(Analysis *analysis);

/* Null unless something has asked for it already. */
const Graph *graph_if_made(Analysis *analysis);

/* A graph without the shares that come from the scheduler's events, which no narrowing makes cheaper. */
const Graph *bare_graph_of(Analysis *analysis);

const char *node_kind_name(NodeKind kind);

/* The thread's first node that is left at or after `time_ns`, or else its last. */
const Node *graph_node_at(const Graph *graph, uint32_t thread, int64_t time_ns);

/* For how much of a stretch a thread's work and MPI's transfers were waiting for a CPU. A long stretch is
 * judged by its start. */
double graph_ready_share(const Graph *graph, uint32_t thread, int64_t from_ns, int64_t to_ns);

#endif
