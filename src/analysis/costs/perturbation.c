#include "analysis/costs/perturbation.h"

#include "analysis/costs/poll_cost.h"
#include "analysis/events/samples.h"
#include "analysis/team.h"

/* Of what joining the recording costs a process, the part that it can time itself. The loader's work on the
 * library and the page faults that follow are the rest. */
#define TIMED_SHARE_OF_START_UP (1.0 / 3)

/* Costs other than those of events are known to within this factor. */
#define OTHER_COST_SPREAD 2.0

/* Below this share of the run at worst, it is not worth working the waits out again. */
#define NEGLIGIBLE_SHARE 0.01

enum {
    SYSTEM_CALLS_TO_NAME_A_FILE = 16,
    SWITCHES_A_SAMPLE = 3 /* a sample is a timer interrupt and a walk of the stack */
};

static double fact_of(const Trace *trace, const char *key) {
    return (double)CLAMP(trace_fact_number(trace, key, 0), 0, MAX_TICKS);
}

typedef struct CallPass {
    Trace *trace;
    Perturbation *perturbation;
} CallPass;

static void cost_calls(void *context, size_t thread, Bytes *result) {
    Trace *trace = ((const CallPass *)context)->trace;
    ThreadCosts costs = {0};
    int64_t stalls = 0;
    const OpSet ops =
        OP_BIT(OP_STALL) | OP_BIT(OP_OPEN) | OP_BIT(OP_READ) | OP_BIT(OP_WRITE) | OP_BIT(OP_MPI_CALL);
    double system_call_ns = fact_of(trace, FACT_SYSTEM_CALL_COST) / 1000;
    g_autoptr(Walker) walker =
        walker_new(trace, trace->threads->pdata[thread], LANE_PROGRAM, 0, INT64_MAX, ops);
    for (const Step *step; (step = walker_next(walker));) {
        if (step_shape(step) != SHAPE_END)
            continue;
        Call call = step_call(step);
        if (step->op == OP_STALL) {
            stalls++;
            costs.ns[COST_BUFFER_WAITS] += (double)(step->time - step_start(step));
        } else if (step->op == OP_MPI_CALL) {
            costs.poll_events += polls_as_events(step);
        } else if (step->op == OP_OPEN ? call.outcome != 0 : call.sequence != 0) {
            costs.ns[COST_WRAPPERS] +=
                system_call_ns * (step->op == OP_OPEN ? SYSTEM_CALLS_TO_NAME_A_FILE : 1);
        }
    }
    RESULT_PUT(result, costs);
    RESULT_PUT(result, stalls);
}

static void take_call_costs(void *context, size_t thread, ByteReader result) {
    Perturbation *perturbation = ((const CallPass *)context)->perturbation;
    int64_t stalls = 0;
    RESULT_TAKE(&result, perturbation->threads[thread]);
    RESULT_TAKE(&result, stalls);
    perturbation->stalls += stalls;
}

/* The threads that have scheduler events share the switches in proportion to them. */
static void add_kernel_costs(const Trace *trace, Perturbation *perturbation) {
    double switch_ns = fact_of(trace, FACT_SWITCH_COST);
    double events = 0;
    for (guint i = 0; i < trace->threads->len; i++)
        events += (double)((const TraceThread *)trace->threads->pdata[i])->tracks[LANE_SCHEDULER].events;
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceTrack *tracks = ((const TraceThread *)trace->threads->pdata[i])->tracks;
        double *ns = perturbation->threads[i].ns;
        ns[COST_KERNEL_EVENTS] = switch_ns * fact_of(trace, FACT_SWITCHES) *
                                 (double)tracks[LANE_SCHEDULER].events / MAX(events, 1);
        ns[COST_SAMPLES] = switch_ns * SWITCHES_A_SAMPLE * (double)tracks[LANE_SAMPLES].events;
    }
}

/* A program that an exec replaced has no thread of its own left, so start-ups go to their pid's first thread.
 */
static void add_start_ups(const Trace *trace, Perturbation *perturbation) {
    g_auto(IdMap) by_pid = {0};
    for (guint i = 0; i < trace->processes->len; i++) {
        const Process *process = trace->processes->pdata[i];
        *idmap_at(&by_pid, (uint64_t)process->pid) += (uint64_t)CLAMP(process->joining_ns, 0, INT32_MAX);
    }
    for (guint i = 0; i < trace->threads->len; i++) {
        uint64_t *joining_ns =
            idmap_at(&by_pid, (uint64_t)((const TraceThread *)trace->threads->pdata[i])->process->pid);
        ThreadCosts *costs = &perturbation->threads[i];
        costs->start_up_ns = (double)*joining_ns / TIMED_SHARE_OF_START_UP;
        costs->ns[COST_WRAPPERS] += costs->start_up_ns;
        *joining_ns = 0;
    }
}

static double event_ns(const EventCost *cost, Estimate estimate) {
    return estimate == ESTIMATE_LEAST  ? cost->least_ns
           : estimate == ESTIMATE_MOST ? cost->most_ns
                                       : cost->likely_ns;
}

static double other_ns(const ThreadCosts *costs, Estimate estimate) {
    return other_costs_ns(costs) * (estimate == ESTIMATE_LEAST  ? 1 / OTHER_COST_SPREAD
                                    : estimate == ESTIMATE_MOST ? OTHER_COST_SPREAD
                                                                : 1);
}

/* Events are taken from the node that has them, and the other costs evenly from all of the thread's CPU time.
 */
static void remove_costs(const Graph *graph, uint32_t thread, double each_event_ns, double others_ns,
                         Demand *demands) {
    double cpu_ns = 0;
    for (uint32_t i = graph->first_node[thread]; i < graph->first_node[thread + 1]; i++) {
        const Node *node = &graph->nodes[i];
        double left_ns = demands[i].cpu_ns - each_event_ns * node->events;
        demands[i].cpu_ns = (float)MAX(left_ns, 0);
        /* Many of MPI's events lie inside its calls. */
        if (left_ns < 0 && node_is_mpi(node))
            demands[i].wait_ns = (float)MAX(demands[i].wait_ns + left_ns, 0);
        if (node->kind == NODE_STALL) {
            demands[i].cpu_ns =
                (float)MAX(demands[i].cpu_ns - (double)node_wait_ns(node) * node->wait_cpu_share, 0);
            demands[i].wait_ns = 0;
        }
        cpu_ns += demands[i].cpu_ns;
    }
    for (uint32_t i = graph->first_node[thread]; i < graph->first_node[thread + 1]; i++)
        demands[i].cpu_ns *= (float)MAX(1 - others_ns / MAX(cpu_ns, 1), 0);
}

/* For how much of the run the program left no core to spare, as far as its CPU time tells. */
static double crowded_share(const Graph *graph) {
    double cpu_ns = 0;
    for (uint32_t thread = 0; thread < graph->thread_count; thread++)
        cpu_ns += (double)MAX(graph_thread(graph, thread)->record.cpu_ns, 0);
    return CLAMP(cpu_ns / (double)MAX(graph->trace->end_ns, 1) - (graph->cores - 1), 0, 1);
}

/* With no core to spare the collector takes its share of each, and at worst all threads wait for the one that
 * it displaces. With one to spare it can still slow them, through a shared core or cache. It is also the
 * likely cause when the run took longer than its simulation. */
static double lost_to_collector_ns(const Baseline *baseline, Estimate estimate) {
    const Graph *graph = baseline->graph;
    double collector_ns = estimate == ESTIMATE_LEAST ? 0 : fact_of(graph->trace, FACT_COLLECTOR_CPU);
    double crowded = crowded_share(graph);
    double share =
        estimate == ESTIMATE_MOST ? crowded + (1 - crowded) / graph->cores : crowded / graph->cores;
    return CLAMP((double)graph->trace->end_ns - baseline->simulated_ns, share * collector_ns, collector_ns);
}

/* What the simulation leaves out, other than the collector, is carried over as a ratio. */
static double carried_over(const Baseline *baseline, Estimate estimate) {
    double measured_ns = (double)baseline->graph->trace->end_ns;
    return MAX(measured_ns - lost_to_collector_ns(baseline, estimate), 0) / baseline->simulated_ns;
}

Demand *perturbation_untraced_demands(Analysis *analysis, const Perturbation *perturbation,
                                      Estimate estimate) {
    const Baseline *baseline = baseline_of(analysis);
    const Graph *graph = baseline->graph;
    const EventCost *costs = event_costs_of(analysis);
    Demand *demands = g_memdup2(baseline->demands, graph->node_count * sizeof *demands);
    for (uint32_t thread = 0; thread < graph->thread_count; thread++) {
        double each_event_ns = event_ns(&costs[thread], estimate);
        if (perturbation->threads[thread].poll_events > 0)
            remove_polls(analysis, thread, each_event_ns, demands);
        remove_costs(graph, thread, each_event_ns, other_ns(&perturbation->threads[thread], estimate),
                     demands);
    }
    return demands;
}

static double simulate_untraced(Analysis *analysis, const Perturbation *perturbation, Estimate estimate) {
    const Baseline *baseline = baseline_of(analysis);
    g_autofree Demand *demands = perturbation_untraced_demands(analysis, perturbation, estimate);
    return simulate(baseline->graph, demands, NULL, baseline->graph->cores, NULL) *
           carried_over(baseline, estimate);
}

/* The costs of all threads, one after another. */
static double summed_cost_ns(Analysis *analysis, const Perturbation *perturbation, Estimate estimate) {
    const Trace *trace = analysis->trace;
    const EventCost *costs = event_costs_of(analysis);
    double sum_ns = perturbation->total.ns[COST_BUFFER_WAITS] + other_ns(&perturbation->total, estimate);
    for (guint i = 0; i < trace->threads->len; i++)
        sum_ns += event_ns(&costs[i], estimate) *
                  ((double)((const TraceThread *)trace->threads->pdata[i])->tracks[LANE_PROGRAM].events +
                   perturbation->threads[i].poll_events);
    return sum_ns;
}

static void estimate_untraced(Analysis *analysis, Perturbation *perturbation) {
    double measured_ns = (double)analysis->trace->end_ns;
    double most_ns =
        summed_cost_ns(analysis, perturbation, ESTIMATE_MOST) + fact_of(analysis->trace, FACT_COLLECTOR_CPU);
    double low_ns = measured_ns - most_ns;
    double likely_ns = measured_ns - summed_cost_ns(analysis, perturbation, ESTIMATE_LIKELY);
    double high_ns = measured_ns;
    if (most_ns > NEGLIGIBLE_SHARE * measured_ns) {
        low_ns = simulate_untraced(analysis, perturbation, ESTIMATE_MOST);
        likely_ns = simulate_untraced(analysis, perturbation, ESTIMATE_LIKELY);
        high_ns = simulate_untraced(analysis, perturbation, ESTIMATE_LEAST);
    }
    perturbation->untraced_high_ns = (int64_t)CLAMP(high_ns, 0, measured_ns);
    perturbation->untraced_ns =
        MIN((int64_t)CLAMP(likely_ns, 0, measured_ns), perturbation->untraced_high_ns);
    perturbation->untraced_low_ns = MIN((int64_t)CLAMP(low_ns, 0, measured_ns), perturbation->untraced_ns);
}

static void *find_perturbation(Analysis *analysis) {
    Trace *trace = analysis->trace;
    const EventCost *event_costs = event_costs_of(analysis);
    Perturbation *perturbation = g_new0(Perturbation, 1);
    perturbation->threads = g_new0(ThreadCosts, trace->threads->len);
    team_run(&(TeamPass){cost_calls, take_call_costs}, trace->threads->len, &(CallPass){trace, perturbation});
    add_kernel_costs(trace, perturbation);
    add_start_ups(trace, perturbation);
    uint64_t calibrated_events = 0;
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceThread *thread = trace->threads->pdata[i];
        ThreadCosts *costs = &perturbation->threads[i];
        costs->ns[COST_PROBES] = event_costs[i].likely_ns * (double)thread->tracks[LANE_PROGRAM].events;
        costs->ns[COST_POLLS] = event_costs[i].likely_ns * costs->poll_events;
        for (CostKind kind = 0; kind < COST_KIND_COUNT; kind++)
            perturbation->total.ns[kind] += costs->ns[kind];
        perturbation->total.start_up_ns += costs->start_up_ns;
        calibrated_events += event_costs[i].stretches ? thread->tracks[LANE_PROGRAM].events : 0;
    }
    perturbation->calibrated = calibrated_events > trace->events / 2;
    estimate_untraced(analysis, perturbation);
    return perturbation;
}

static void free_perturbation(void *perturbation) {
    g_free(((Perturbation *)perturbation)->threads);
    g_free(perturbation);
}

const Perturbation *perturbation_of(Analysis *analysis) {
    static const SharedResult kind = {find_perturbation, free_perturbation};
    return analysis_result(analysis, &kind);
}
