/* Tells a lock that idle workers hold while they wait for work, as around `accept` or a shared queue's
 * `recv`, from one that keeps them from it. */
#ifndef WEFT_ANALYSIS_COSTS_IDLE_HOLDS_H
#define WEFT_ANALYSIS_COSTS_IDLE_HOLDS_H

#include "analysis/graph/graph.h"

/* Whether the thread of this wait for a lock, once it has the lock, mostly waits for work. */
bool is_held_while_idle(const Graph *graph, const Node *wait);

#endif
