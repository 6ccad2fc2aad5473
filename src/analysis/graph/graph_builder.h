/* Turns waits into the nodes of a graph. A cause is known only when its wait ends, so causes are gathered for
 * each thread and then woven in among its waits. */
#ifndef WEFT_ANALYSIS_GRAPH_GRAPH_BUILDER_H
#define WEFT_ANALYSIS_GRAPH_GRAPH_BUILDER_H

#include "analysis/waits/wait_pass.h"

typedef struct Builder Builder;

Builder *graph_builder_new(Graph *graph);

/* WaitFunctions, for the waits of the wait pass and for MPI's. All of the first kind come first. */
void graph_builder_take(const Wait *wait, void *builder);
void graph_builder_take_mpi(const Wait *wait, void *builder);

void graph_builder_abandon(Builder *builder);

/* Gives the graph its nodes and their order, without shares of a CPU. Frees the builder. */
void graph_builder_finish(Builder *builder);

#endif
