/* What the wrappers of MPI's fruitless polls cost. A streak of them is two events, however long it is. */
#ifndef WEFT_ANALYSIS_COSTS_POLL_COST_H
#define WEFT_ANALYSIS_COSTS_POLL_COST_H

#include "analysis/costs/simulation.h"

/* For the END of an OP_MPI_CALL, as many events as would cost what its polls did. */
double polls_as_events(const Step *end);

/* Takes a thread's polls out of its nodes' demands. They thin a streak evenly, so only the part of it that
 * waited for no other rank gets shorter. */
void remove_polls(Analysis *analysis, uint32_t thread, double each_event_ns, Demand *demands);

#endif
