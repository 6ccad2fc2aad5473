#include "analysis/analysis.h"

typedef struct Result {
    const SharedResult *kind;
    void *value;
} Result;

Analysis *analysis_new(Trace *trace, Selection selection) {
    Analysis *analysis = g_new(Analysis, 1);
    *analysis = (Analysis){trace, selection, g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_ref(selection.threads);
    return analysis;
}

void analysis_free(Analysis *analysis) {
    /* A result may point into those that were finished before it. */
    for (guint i = analysis->results->len; i-- > 0;) {
        const Result *result = analysis->results->pdata[i];
        result->kind->free(result->value);
    }
    g_ptr_array_unref(analysis->results);
    g_ptr_array_unref(analysis->selection.threads);
    g_free(analysis);
}

const void *analysis_result(Analysis *analysis, const SharedResult *kind) {
    for (guint i = 0; i < analysis->results->len; i++) {
        const Result *result = analysis->results->pdata[i];
        if (result->kind == kind)
            return result->value;
    }
    Result result = {kind, kind->compute(analysis)};
    g_ptr_array_add(analysis->results, g_memdup2(&result, sizeof result));
    return result.value;
}
