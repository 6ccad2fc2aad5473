#include "analysis/correction.h"

#include "analysis/perturbation.h"
#include "model/error.h"
#include "store/retime.h"

typedef struct Correction {
    const Graph *graph;
    const EventCost *costs;
    const NodeTimes *times;
    const Node *node;       /* that has the last event */
    uint64_t first_ordinal; /* of that node */
} Correction;

static double between(double from, double to, double part, double whole) {
    return whole > 0 ? from + (to - from) * CLAMP(part / whole, 0, 1) : to;
}

/* Within a node's work, time passes evenly once the events so far have had their cost taken out. */
static int64_t time_in_node(const Correction *correction, const Node *node, int64_t time_ns,
                            double events_before) {
    const NodeTimes *times = &correction->times[node - correction->graph->nodes];
    if (time_ns >= node->arrive_ns || node->kind == NODE_START)
        return (int64_t)between(times->arrive_ns, times->leave_ns, (double)(time_ns - node->arrive_ns),
                                (double)node_wait_ns(node));
    double work_ns = (double)node_work_ns(node);
    double event_ns = MIN(correction->costs[node->thread].likely_ns, work_ns / (node->events + 1.0));
    double elapsed_ns = (double)(time_ns - node_work_start_ns(node));
    if (events_before < 0)
        return (int64_t)between(times[-1].leave_ns, times->arrive_ns, elapsed_ns, work_ns);
    return (int64_t)between(times[-1].leave_ns, times->arrive_ns, elapsed_ns - event_ns * events_before,
                            work_ns - event_ns * node->events);
}

static int64_t corrected_time(void *context, const TraceThread *thread, int64_t time_ns, uint64_t ordinal) {
    Correction *correction = context;
    const Graph *graph = correction->graph;
    if (ordinal == NO_ORDINAL)
        return time_in_node(correction, graph_node_at(graph, thread->index, time_ns), time_ns, -1);
    if (!correction->node || correction->node->thread != thread->index) {
        correction->node = graph_first(graph, thread->index);
        correction->first_ordinal = 0;
    }
    while (ordinal >= correction->first_ordinal + correction->node->events &&
           correction->node != graph_last(graph, thread->index))
        correction->first_ordinal += correction->node++->events;
    return time_in_node(correction, correction->node, time_ns, (double)(ordinal - correction->first_ordinal));
}

gboolean trace_correct(Trace *trace, Analysis *recorded, GError **error) {
    if (trace->ending == TRACE_GROWING || trace->file_size != recorded->trace->file_size)
        return fail(error, "%s is still being written, and only a finished trace can be corrected",
                    trace->path);
    const Perturbation *perturbation = perturbation_of(recorded);
    g_autofree NodeTimes *times = perturbation_untraced_times(recorded);
    Correction correction = {.graph = graph_of(recorded), .costs = event_costs_of(recorded), .times = times};
    if (!trace_retime(trace, corrected_time, &correction, perturbation->untraced_ns, error))
        return FALSE;
    for (guint i = 0; i < trace->threads->len; i++) {
        Thread *record = &((TraceThread *)trace->threads->pdata[i])->record;
        const double *ns = perturbation->threads[i].ns;
        double taken_ns = ns[COST_PROBES] + ns[COST_WRAPPERS] + ns[COST_KERNEL_EVENTS] + ns[COST_SAMPLES];
        if (record->cpu_ns > 0)
            record->cpu_ns = (int64_t)MAX((double)record->cpu_ns - taken_ns, 0);
    }
    return TRUE;
}
