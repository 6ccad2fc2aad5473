/* One question put to one trace: the part that was selected, and the results that its analyses share.
 *
 * An Analysis belongs to one thread, though an analysis may start threads of its own.
 */
#ifndef WEFT_ANALYSIS_ANALYSIS_H
#define WEFT_ANALYSIS_ANALYSIS_H

#include "store/trace.h"

typedef struct Analysis {
    Trace *trace; /* not owned */
    Selection selection;
    GPtrArray *results;
    bool *cpus; /* a flag for each of MOST_CPUS, if only the threads that ran on some are selected */
    struct Analysis *recorded; /* of the trace as it was recorded, if `trace` is corrected; not owned */
    /* If set, it keeps the results that ignore the selection, for analyses on any thread; not owned. */
    struct Analysis *common;
    GMutex common_lock; /* held while it works as another's `common` */
} Analysis;

/* Something that is worked out at most once for an Analysis. */
typedef struct SharedResult {
    void *(*compute)(Analysis *analysis);
    GDestroyNotify free;
    bool ignores_selection; /* it follows from the trace alone, and never changes once it is made */
} SharedResult;

Analysis *analysis_new(Trace *trace, Selection selection);
void analysis_free(Analysis *analysis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Analysis, analysis_free)

/* The result lasts as long as the Analysis. */
const void *analysis_result(Analysis *analysis, const SharedResult *kind);

/* Null where the above would have to work it out. */
const void *analysis_result_if_made(Analysis *analysis, const SharedResult *kind);

gboolean selection_has_thread(const Selection *selection, int64_t id);

/* How much of a stretch of time lies in the window. */
static inline int64_t selection_overlap_ns(const Selection *selection, int64_t start_ns, int64_t end_ns) {
    return MAX(MIN(selection->to_ns, end_ns) - MAX(selection->from_ns, start_ns), 0);
}

/* The length of the selected window, within the trace. */
static inline int64_t analysis_duration_ns(const Analysis *analysis) {
    return selection_overlap_ns(&analysis->selection, 0, analysis->trace->end_ns);
}

#endif
