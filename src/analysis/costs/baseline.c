/* What each node of the wait graph needed in the recorded run, apart from what it waited for. */
#include "analysis/costs/simulation.h"

#include "analysis/costs/cores.h"
#include "analysis/costs/idle_timeouts.h"
#include "analysis/waits/launchers.h"
#include "store/walker.h"

/* A lock held for less of the run than this is taken in whatever order threads reach it. */
#define MOST_HELD_IF_LOOSE 0.1

/* Starting or reaping a process is real work in the kernel, and takes longer than a wake-up. */
#define LONGEST_PROCESS_CHANGE_NS 1000000

#define GUARDS_A_CONDITION (UINT64_C(1) << 63)

/* Gives each lock its time held, with GUARDS_A_CONDITION if a thread waited or signalled under it. */
static void weigh_locks(Trace *trace, const TraceThread *thread, IdMap *locks, PoolFinder *finder) {
    g_autoptr(Walker) walker =
        walker_new(trace, thread, LANE_PROGRAM, 0, INT64_MAX, OPS_ON_HOLDS | OP_BIT(OP_WAKE));
    uint32_t last_lock = 0;
    for (const Step *step; (step = walker_next(walker));) {
        if (step->released) {
            pool_finder_see(finder, step);
            last_lock = step->released->lock;
            *idmap_at(locks, last_lock) += (uint64_t)(step->time - step->released->start);
        }
        if (step->op == OP_WAKE && step->state->hold_count > 0)
            last_lock = step->state->holds[step->state->hold_count - 1].lock;
        if (step->op == OP_WAKE || step->op == OP_COND_WAIT)
            *idmap_at(locks, last_lock) |= GUARDS_A_CONDITION;
    }
    pool_finder_end_thread(finder, thread->index);
}

static bool any_lock_changed_hands(const Graph *graph) {
    for (uint32_t i = 0; i < graph->node_count; i++) {
        if (node_is_lock(&graph->nodes[i]))
            return true;
    }
    return false;
}

/* The order in which threads took a lock matters if it passes work on or is a bottleneck. To keep it for any
 * other would tie a thread that is made faster to the old pace of all that it happened to meet there. */
static bool order_is_chance(const Graph *graph, const Node *node, const IdMap *locks) {
    return node_is_lock(node) &&
           (double)idmap_get(locks, node->object) < MOST_HELD_IF_LOOSE * (double)graph->trace->end_ns;
}

/* Only the last hold counts: a waiter that sat through several of a rarely held lock was itself without a
 * CPU. That is left to the simulation, as is the holder's time without one. */
static float wait_for_holder_ns(const Graph *graph, const Node *node) {
    int64_t released_ns = graph_released_ns(graph, node);
    const Node *release = graph_cause(graph, node);
    int64_t from_ns = (int64_t)MAX((double)node->arrive_ns, (double)released_ns - release->held_ns);
    double ready = graph_ready_share(graph, release->thread, from_ns, released_ns);
    double asleep = node->kind == NODE_SPINLOCK ? 1 : 1 - node->wait_cpu_share;
    return (float)((double)(released_ns - from_ns) * (1 - ready) * asleep);
}

static Demand demand_of(const Graph *graph, const Node *node, const IdMap *locks) {
    float work_ns = (float)node_work_ns(node);
    float wait_ns = node->open || is_vigil(graph, node) ? 0 : (float)node_wait_ns(node);
    float wait_cpu_ns = node->kind == NODE_SPINLOCK ? 0 : wait_ns * node_wait_load(node);
    Demand demand = {.cpu_ns = work_ns * node->cpu_share + wait_cpu_ns,
                     .away_ns = work_ns * node_away_share(node),
                     .wait_ns = wait_ns - wait_cpu_ns,
                     .stands_alone = (node->cause == NO_NODE && node->peer == NO_NODE) ||
                                     order_is_chance(graph, node, locks)};
    demand.is_race = node->kind == NODE_MUTEX && !demand.stands_alone &&
                     !(idmap_get(locks, node->object) & GUARDS_A_CONDITION);
    demand.on_schedule =
        node->kind == NODE_START || (node->kind == NODE_TIMER && node->object != 0 && !node->open);
    if (node_is_mpi(node) && demand.stands_alone) {
        demand.wait_ns *= node->wait_cpu_share;
    } else if (node_is_mpi(node)) {
        /* The data must still be moved when the other side has come first. */
        demand.wait_ns = (float)((double)(node->leave_ns - graph_released_ns(graph, node)) *
                                 (1 - late_wake_share(graph, node)));
        demand.always_wakes = true;
    } else if (node->cause != NO_NODE || node->peer != NO_NODE) {
        bool changes_process = node->kind == NODE_START || node->kind == NODE_CHILD;
        float waking_ns = (float)(node->leave_ns - graph_released_ns(graph, node)) - wait_cpu_ns;
        demand.wait_ns =
            CLAMP(waking_ns, 0, changes_process ? LONGEST_PROCESS_CHANGE_NS : LONGEST_WAKE_UP_NS);
        if (demand.stands_alone)
            demand.wait_ns += wait_for_holder_ns(graph, node);
    } else {
        demand.wait_ns = MAX(demand.wait_ns - wait_ns * node_wait_ready_share(node), 0);
    }
    return demand;
}

static void mark_absolute_sleeps(Baseline *baseline, uint32_t thread) {
    const Graph *graph = baseline->graph;
    g_autoptr(Walker) walker =
        walker_new(graph->trace, graph_thread(graph, thread), LANE_PROGRAM, 0, INT64_MAX, OP_BIT(OP_SLEEP));
    for (const Step *step; (step = walker_next(walker));) {
        if (step_has_result(step) && step_call(step).extra != 0)
            baseline->demands[graph_node_at(graph, thread, step->time) - graph->nodes].on_schedule = true;
    }
}

static void *find_baseline(Analysis *analysis) {
    const Graph *graph = graph_of(analysis);
    g_auto(IdMap) locks = {0};
    PoolFinder *finder = pool_finder_new(analysis);
    bool has_locks = any_lock_changed_hands(graph);
    for (uint32_t thread = 0; has_locks && thread < graph->thread_count; thread++)
        weigh_locks(analysis->trace, graph_thread(graph, thread), &locks, finder);
    Baseline *baseline = g_new(Baseline, 1);
    *baseline = (Baseline){.graph = graph, .demands = g_new(Demand, graph->node_count)};
    for (uint32_t i = 0; i < graph->node_count; i++)
        baseline->demands[i] = demand_of(graph, &graph->nodes[i], &locks);
    for (uint32_t thread = 0; thread < graph->thread_count; thread++)
        mark_absolute_sleeps(baseline, thread);
    remove_idle_timeouts(graph, baseline->demands);
    baseline->simulated_ns = MAX(simulate(graph, baseline->demands, NULL, graph->cores, NULL), 1);
    baseline->pool_finder = finder;
    return baseline;
}

static void free_baseline(void *baseline) {
    pool_finder_free(((Baseline *)baseline)->pool_finder);
    g_free(((Baseline *)baseline)->demands);
    g_free(baseline);
}

const Baseline *baseline_of(Analysis *analysis) {
    static const SharedResult kind = {find_baseline, free_baseline};
    return analysis_result(analysis, &kind);
}
