/* The waits of a housekeeping thread, which ticks until it is told to stop. They fill whatever time the run
 * takes, and do not set it. */
#ifndef WEFT_ANALYSIS_COSTS_IDLE_TIMEOUTS_H
#define WEFT_ANALYSIS_COSTS_IDLE_TIMEOUTS_H

#include "analysis/costs/simulation.h"

/* Takes their time out of the demands. */
void remove_idle_timeouts(const Graph *graph, Demand *demands);

#endif
