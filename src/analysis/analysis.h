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
} Analysis;

/* Something that is worked out at most once for an Analysis. */
typedef struct SharedResult {
    void *(*compute)(Analysis *analysis);
    GDestroyNotify free;
} SharedResult;

Analysis *analysis_new(Trace *trace, Selection selection);
void analysis_free(Analysis *analysis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Analysis, analysis_free)

/* The result lasts as long as the Analysis. */
const void *analysis_result(Analysis *analysis, const SharedResult *kind);

gboolean selection_has_thread(const Selection *selection, int64_t id);

/* The length of the selected window, within the trace. */
static inline int64_t analysis_duration_ns(const Analysis *analysis) {
    return MAX(MIN(analysis->selection.to_ns, analysis->trace->end_ns) - analysis->selection.from_ns, 0);
}

#endif
