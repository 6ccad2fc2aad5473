#include "analysis/realtime/callback_tasks.h"

#include "analysis/realtime/releases.h"

bool is_callback_site(Trace *trace, uint32_t site) {
    return trace_site(trace, site)->op == OP_JOB &&
           strcmp(trace_site(trace, site)->name, TIMER_CALLBACK_NAME) == 0;
}

const char *callback_name(Trace *trace, uint32_t site) {
    const char *function = trace_site(trace, site)->function;
    return *function ? function : TIMER_CALLBACK_NAME;
}

static bool has_callbacks(Trace *trace) {
    for (guint site = 0; site < trace->sites->len; site++) {
        if (trace->site_ops[site] == OP_JOB && is_callback_site(trace, site))
            return true;
    }
    return false;
}

static bool has_selected_thread(const Analysis *analysis, const GPtrArray *threads) {
    for (guint i = 0; i < threads->len; i++) {
        if (selection_has_thread(&analysis->selection, ((const TraceThread *)threads->pdata[i])->id))
            return true;
    }
    return false;
}

/* `places` gives 1 + the index of each timer's task. */
static void add_thread(ReleaseWatch *watch, TraceThread *thread, GArray *tasks, IdMap *places) {
    g_autoptr(Walker) walker = walker_new(watch->trace, thread, LANE_PROGRAM, 0, INT64_MAX, OP_BIT(OP_JOB));
    const Step *step = walker_next(walker);
    Release release;
    if (!step || !is_callback_site(watch->trace, step->site) || !release_of_callback(watch, step, &release))
        return;
    uint64_t *place = idmap_at(places, release.timer);
    if (*place == 0) {
        Task task = {thread, callback_name(watch->trace, step->site), TASK_OF_CALLBACKS, release.period_ns,
                     .threads = g_ptr_array_new()};
        *place = g_array_append_val(tasks, task)->len;
    }
    g_ptr_array_add(g_array_index(tasks, Task, *place - 1).threads, thread);
}

void add_callback_tasks(Analysis *analysis, GArray *tasks) {
    Trace *trace = analysis->trace;
    if (!has_callbacks(trace))
        return;
    g_auto(ReleaseWatch) watch = release_watch(analysis);
    g_auto(IdMap) places = {0};
    guint first = tasks->len;
    /* A job's release depends on the one before, whether or not that one's thread is selected. */
    for (guint i = 0; i < trace->threads->len; i++)
        add_thread(&watch, trace->threads->pdata[i], tasks, &places);
    for (guint i = tasks->len; i-- > first;) {
        const GPtrArray *threads = g_array_index(tasks, Task, i).threads;
        if (threads->len < LEAST_REPEATS || !has_selected_thread(analysis, threads))
            g_array_remove_index(tasks, i);
    }
}
