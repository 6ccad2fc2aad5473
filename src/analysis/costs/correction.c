#include "analysis/costs/correction.h"

#include "analysis/costs/perturbation.h"
#include "analysis/waits/launchers.h"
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
    /* What a call of MPI finishes comes after all that it needed, including the orders that follow its node.
     */
    if (node_is_mpi(node) && events_before >= 0 && time_ns >= graph_released_ns(correction->graph, node) &&
        (time_ns > node->arrive_ns || events_before + 1 == node->events)) {
        for (; node_is_mpi(node + 1) && node[1].events == 0; node++)
            times++;
        return (int64_t)times->leave_ns;
    }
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

/* The scheduler's choices are kept: a thread stays ready for as long, for each ns that it runs, and takes as
 * long to wake up. So a run that tracing did not disturb comes out as it was recorded. */
static Demand replayed(const Graph *graph, const Node *node, const Demand *recorded, const Demand *untraced) {
    float kept = recorded->cpu_ns > 0 ? untraced->cpu_ns / recorded->cpu_ns : 1;
    bool stands_alone = node->cause == NO_NODE && node->peer == NO_NODE;
    int64_t wait_ns = stands_alone ? node_wait_ns(node) : node->leave_ns - graph_released_ns(graph, node);
    return (Demand){.cpu_ns = ((float)node_work_ns(node) - recorded->away_ns) * kept,
                    .away_ns = recorded->away_ns,
                    .wait_ns =
                        node->open || node->kind == NODE_STALL || is_vigil(graph, node) ? 0 : (float)wait_ns,
                    .stands_alone = stands_alone,
                    .on_schedule = recorded->on_schedule,
                    .always_wakes = true};
}

/* Fills `times`, and returns when the run ends. What the collector took is not known wait by wait, so all
 * times are scaled to the untraced time, unless a schedule sets them. */
static double replay(Analysis *recorded, NodeTimes *times) {
    const Baseline *baseline = baseline_of(recorded);
    const Graph *graph = baseline->graph;
    const Perturbation *perturbation = perturbation_of(recorded);
    g_autofree Demand *demands = perturbation_untraced_demands(recorded, perturbation, ESTIMATE_LIKELY);
    bool is_paced = false;
    for (uint32_t i = 0; i < graph->node_count; i++) {
        demands[i] = replayed(graph, &graph->nodes[i], &baseline->demands[i], &demands[i]);
        is_paced |= demands[i].on_schedule && graph->nodes[i].kind != NODE_START;
    }
    double end_ns = simulate(graph, demands, NULL, UINT32_MAX, times);
    double scale = is_paced ? 1 : (double)perturbation->untraced_ns / MAX(end_ns, 1);
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        double arrive_ns =
            MAX(times[i].arrive_ns * scale, node->kind == NODE_START ? 0 : times[i - 1].leave_ns);
        double open_until_ns =
            node->open ? end_ns * scale * (double)node->leave_ns / (double)MAX(graph->trace->end_ns, 1) : 0;
        times[i] = (NodeTimes){arrive_ns, MAX(MAX(times[i].leave_ns * scale, open_until_ns), arrive_ns)};
        if (graph_thread(graph, node->thread)->record.rank == RANK_LIBRARY)
            times[i] =
                (NodeTimes){MIN(times[i].arrive_ns, end_ns * scale), MIN(times[i].leave_ns, end_ns * scale)};
    }
    return end_ns * scale;
}

gboolean trace_correct(Trace *trace, Analysis *recorded, GError **error) {
    if (trace->ending == TRACE_GROWING || trace->file_size != recorded->trace->file_size)
        return fail(error, "%s is still being written, and only a finished trace can be corrected",
                    trace->path);
    const Perturbation *perturbation = perturbation_of(recorded);
    g_autofree NodeTimes *times = g_new0(NodeTimes, graph_of(recorded)->node_count);
    int64_t end_ns = (int64_t)MIN(replay(recorded, times), (double)MAX_TICKS);
    Correction correction = {.graph = graph_of(recorded), .costs = event_costs_of(recorded), .times = times};
    if (!trace_retime(trace, corrected_time, &correction, end_ns, error))
        return FALSE;
    for (guint i = 0; i < trace->threads->len; i++) {
        Thread *record = &((TraceThread *)trace->threads->pdata[i])->record;
        const ThreadCosts *costs = &perturbation->threads[i];
        double taken_ns = costs->ns[COST_PROBES] + other_costs_ns(costs);
        if (record->cpu_ns > 0)
            record->cpu_ns = (int64_t)MAX((double)record->cpu_ns - taken_ns, 0);
    }
    return TRUE;
}
