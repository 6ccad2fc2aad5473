#include "analysis/costs/critical_path.h"

#include "analysis/costs/cores.h"
#include "analysis/graph/roles.h"
#include "analysis/mpi/mpi_world.h"

#define LEAST_SHARE_OF_UNSEEN_WAIT 0.8

/* A thread that was still waiting when its process ended did not decide that end. */
static const Node *last_to_finish(const Graph *graph, const GPtrArray *threads) {
    const Node *last = NULL;
    int64_t last_ns = -1;
    for (guint i = 0; i < threads->len; i++) {
        const Node *end = graph_last(graph, ((const TraceThread *)threads->pdata[i])->index);
        bool waits_unseen = node_away_share(end) > LEAST_SHARE_OF_UNSEEN_WAIT &&
                            !is_main_thread(graph_thread(graph, end->thread));
        int64_t finish_ns = end[-1].open   ? end[-1].arrive_ns
                            : waits_unseen ? node_work_start_ns(end)
                                           : end->leave_ns;
        if (finish_ns > last_ns && graph_thread(graph, end->thread)->record.rank != RANK_LIBRARY) {
            last = end;
            last_ns = finish_ns;
        }
    }
    return last;
}

static void extend(CriticalPath *path, const Graph *graph, const Selection *window, const Node *node,
                   int64_t from_ns) {
    PathStretch stretch = {MAX(from_ns, window->from_ns), MIN(node->leave_ns, window->to_ns), node->thread,
                           (uint32_t)(node - graph->nodes)};
    if (stretch.start_ns >= stretch.end_ns)
        return;
    guint count = path->stretches->len;
    if (count > 0 && g_array_index(path->stretches, PathStretch, count - 1).thread == node->thread)
        g_array_index(path->stretches, PathStretch, count - 1).start_ns = stretch.start_ns;
    else
        g_array_append_val(path->stretches, stretch);
}

static int64_t *part_of_wait(CriticalPath *path, const Graph *graph, const Node *node) {
    if (node->kind >= NODE_SETUP || serves_ranks(graph_thread(graph, node->thread)))
        return &path->mpi_ns;
    if (node->cause == NO_NODE)
        return &path->wait_ns[node->kind];
    return node_is_mpi(node) ? &path->transfer_ns : &path->waking_ns;
}

/* Adds a node's part of the path, and returns the node before it there. */
static const Node *step_back(CriticalPath *path, const Graph *graph, const Selection *window,
                             const Node *node) {
    const Node *cause = graph_cause(graph, node);
    int64_t from_ns = graph_rest_start_ns(graph, node);
    int64_t wait_ns = selection_overlap_ns(window, from_ns, node->leave_ns);
    int64_t late_ns = (int64_t)((double)wait_ns * late_wake_share(graph, node));
    path->ready_ns += late_ns;
    *part_of_wait(path, graph, node) += wait_ns - late_ns;
    if (node->kind == NODE_START || (cause && cause->leave_ns > node->arrive_ns)) {
        extend(path, graph, window, node, from_ns);
        return cause;
    }
    int64_t work_ns = selection_overlap_ns(window, node_work_start_ns(node), node->arrive_ns);
    int64_t ready_ns = (int64_t)((double)work_ns * node->ready_share);
    int64_t folded_ns = (int64_t)((double)work_ns * node->folded_share);
    bool is_own = !serves_ranks(graph_thread(graph, node->thread));
    int64_t unseen_ns = is_own ? (int64_t)((double)work_ns * node_away_share(node)) : 0;
    path->has_work[node - graph->nodes] = is_own;
    *(is_own ? &path->work_ns[node->thread] : &path->mpi_ns) +=
        MAX(work_ns - ready_ns - folded_ns - unseen_ns, 0);
    path->unseen_ns += unseen_ns;
    path->folded_ns += folded_ns;
    path->ready_ns += ready_ns;
    extend(path, graph, window, node, node_work_start_ns(node));
    return node - 1;
}

static void *compute(Analysis *analysis) {
    const Graph *graph = graph_of(analysis);
    Selection window = bounded_selection(analysis);
    CriticalPath *path = g_new(CriticalPath, 1);
    *path = (CriticalPath){g_array_new(FALSE, FALSE, sizeof(PathStretch)), g_new0(bool, graph->node_count),
                           .work_ns = g_new0(int64_t, graph->thread_count)};
    if (trace_fact(analysis->trace, FACT_NO_WAITS))
        return path;
    for (const Node *node = last_to_finish(graph, window.threads); node && node->leave_ns >= window.from_ns;)
        node = step_back(path, graph, &window, node);
    PathStretch *stretches = (PathStretch *)path->stretches->data;
    for (guint low = 0, high = path->stretches->len; low + 1 < high; low++, high--) {
        PathStretch moved = stretches[low];
        stretches[low] = stretches[high - 1];
        stretches[high - 1] = moved;
    }
    return path;
}

static void free_path(void *data) {
    CriticalPath *path = data;
    g_array_unref(path->stretches);
    g_free(path->has_work);
    g_free(path->work_ns);
    g_free(path);
}

const CriticalPath *critical_path_of(Analysis *analysis) {
    static const SharedResult kind = {compute, free_path};
    return analysis_result(analysis, &kind);
}
