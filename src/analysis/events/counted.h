/* Events that were counted and not timed: a budget's sites (Trace.counted), and --calibrate's stretches. */
#ifndef WEFT_ANALYSIS_EVENTS_COUNTED_H
#define WEFT_ANALYSIS_EVENTS_COUNTED_H

#include "analysis/analysis.h"
#include "model/table.h"

typedef struct Stretch {
    const TraceThread *thread;
    int64_t start_ns;
    int64_t end_ns;
    int64_t counted;
    int64_t recorded; /* events that had to be, all the same */
} Stretch;

void stretches_each(Trace *trace, const TraceThread *thread, void (*visit)(const Stretch *, void *),
                    void *context);

gboolean counted_is_selected(const Trace *trace, const Selection *selection, const Counted *counted);

Table *counted_table(Trace *trace, const Selection *selection, gboolean with_stretches);

#endif
