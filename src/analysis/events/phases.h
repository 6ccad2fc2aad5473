/* Rows that are phases. A phase's one event is its end, and it began where its thread's previous one ended.
 */
#ifndef WEFT_ANALYSIS_EVENTS_PHASES_H
#define WEFT_ANALYSIS_EVENTS_PHASES_H

#include "analysis/sources.h"

typedef struct PhaseRows {
    Rows rows;
    Trace *trace;
    const Selection *selection;
    guint next_thread;
    Walker *walker;
    const Step *step;
    int64_t start_ns;
    int64_t end_ns;
} PhaseRows;

/* Only `value` is left to write. */
Rows *phase_rows_new(Trace *trace, const Selection *selection, Value (*value)(Rows *, int));

#endif
