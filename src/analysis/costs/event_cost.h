/* What an event cost each thread.
 *
 * A probe's real cost depends on the code around it, so by default it is a wide range around its cost alone.
 * Where --calibrate ran stretches that only count, their pace against that of the recorded events on either
 * side gives the cost in place.
 */
#ifndef WEFT_ANALYSIS_COSTS_EVENT_COST_H
#define WEFT_ANALYSIS_COSTS_EVENT_COST_H

#include "analysis/analysis.h"

typedef struct EventCost {
    double least_ns;
    double likely_ns;
    double most_ns;
    uint32_t stretches; /* that it was measured on; 0 if it was not */
} EventCost;

/* One for each of the trace's threads, by their index, whatever is selected. */
const EventCost *event_costs_of(Analysis *analysis);

#endif
