/* What `trust` has to say of a board: the costs that it measured itself, and what became of its link. */
#ifndef WEFT_ANALYSIS_COSTS_BOARD_TRUST_H
#define WEFT_ANALYSIS_COSTS_BOARD_TRUST_H

#include "analysis/costs/event_cost.h"
#include "model/board.h"
#include "model/report.h"

static inline bool trace_is_of_board(const Trace *trace) {
    return trace_fact(trace, FACT_BOARD) != NULL;
}

/* Spreads what a thread's probes and hooks took over its events. False for a thread of no board. */
bool board_event_cost(const Trace *trace, const TraceThread *thread, EventCost *cost);

void report_board(const Trace *trace, Report *report);

#endif
