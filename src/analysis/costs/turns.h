/* A busy mutex goes to whichever thread asks while it is free, and costs a wake-up only when one has to
 * sleep. The recorded order and wake-ups say little about a run at other speeds, so a prediction plays such a
 * mutex out afresh, on a graph that has a node for each take and each release. */
#ifndef WEFT_ANALYSIS_COSTS_TURNS_H
#define WEFT_ANALYSIS_COSTS_TURNS_H

#include "analysis/costs/simulation.h"

typedef struct Turns {
    Graph graph;
    Demand *demands;
} Turns;

/* Returns null if no mutex can be treated so. */
Turns *turns_new(const Baseline *baseline);
void turns_free(Turns *turns);

#endif
