#include "analysis/analysis.h"

#include "model/search.h"

typedef struct Result {
    const SharedResult *kind;
    void *value;
} Result;

Analysis *analysis_new(Trace *trace, Selection selection) {
    Analysis *analysis = g_new(Analysis, 1);
    *analysis = (Analysis){trace, selection, .results = g_ptr_array_new_with_free_func(g_free)};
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
    g_free(analysis->cpus);
    g_mutex_clear(&analysis->common_lock);
    g_free(analysis);
}

static const void *find_result(Analysis *analysis, const SharedResult *kind, bool may_compute) {
    if (kind->ignores_selection && analysis->common) {
        G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&analysis->common->common_lock);
        return find_result(analysis->common, kind, may_compute);
    }
    for (guint i = 0; i < analysis->results->len; i++) {
        const Result *result = analysis->results->pdata[i];
        if (result->kind == kind)
            return result->value;
    }
    if (!may_compute)
        return NULL;
    Result result = {kind, kind->compute(analysis)};
    g_ptr_array_add(analysis->results, g_memdup2(&result, sizeof result));
    return result.value;
}

const void *analysis_result(Analysis *analysis, const SharedResult *kind) {
    return find_result(analysis, kind, true);
}

const void *analysis_result_if_made(Analysis *analysis, const SharedResult *kind) {
    return find_result(analysis, kind, false);
}

static int compare_with_thread(const void *id, const void *thread) {
    int64_t other = (*(const TraceThread *const *)thread)->id;
    return COMPARE(*(const int64_t *)id, other);
}

gboolean selection_has_thread(const Selection *selection, int64_t id) {
    const GPtrArray *threads = selection->threads;
    return threads->len > 0 &&
           bsearch(&id, threads->pdata, threads->len, sizeof(void *), compare_with_thread);
}
