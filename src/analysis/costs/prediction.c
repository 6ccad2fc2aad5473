#include "analysis/costs/prediction.h"

#include "analysis/costs/turns.h"
#include "analysis/events/samples.h"
#include "store/names.h"
#include "wire/mpi.h"

/* The shares of a node's work and of its wait that the stretches so far have taken off. */
typedef struct Saving {
    double work;
    double wait;
    double wait_cpu; /* the kernel's work in the call */
} Saving;

/* The baseline with its pools' tasks or its busy mutexes shared afresh, as they are after any change. */
typedef struct Unchanged {
    const Graph *graph;
    const Demand *demands;
    Pools *pools; /* at most one of these two is set */
    Turns *turns;
    double ns;
} Unchanged;

struct Change {
    Analysis *analysis;
    Selection selection;
    const Unchanged *unchanged;
    Demand *demands;
    Saving *savings;
    uint32_t first_saved; /* the nodes that have savings lie between these */
    uint32_t end_of_saved;
    const Node *last_node; /* where the last stretch ended, near which the next tends to begin */
    int64_t found_ns;
    uint32_t cores;
    bool changes_transfers; /* the stretches are calls of MPI */
};

static void *simulate_unchanged(Analysis *analysis) {
    const Baseline *baseline = baseline_of(analysis);
    Pools *pools = pools_new(baseline->pool_finder);
    Turns *turns = pools ? NULL : turns_new(baseline);
    const Graph *graph = turns ? &turns->graph : baseline->graph;
    const Demand *demands = turns ? turns->demands : baseline->demands;
    double ns = pools || turns ? simulate(graph, demands, pools, graph->cores, NULL) : baseline->simulated_ns;
    Unchanged *unchanged = g_new(Unchanged, 1);
    *unchanged = (Unchanged){graph, demands, pools, turns, MAX(ns, 1)};
    return unchanged;
}

static void free_unchanged(void *unchanged) {
    g_clear_pointer(&((Unchanged *)unchanged)->pools, pools_free);
    g_clear_pointer(&((Unchanged *)unchanged)->turns, turns_free);
    g_free(unchanged);
}

Change *change_new(Analysis *analysis) {
    static const SharedResult kind = {simulate_unchanged, free_unchanged};
    const Unchanged *unchanged = analysis_result(analysis, &kind);
    const Graph *graph = unchanged->graph;
    Change *change = g_new(Change, 1);
    *change = (Change){.analysis = analysis,
                       .selection = analysis->selection,
                       .unchanged = unchanged,
                       .demands = g_memdup2(unchanged->demands, graph->node_count * sizeof(Demand)),
                       .savings = g_new0(Saving, graph->node_count),
                       .first_saved = UINT32_MAX,
                       .cores = graph->cores};
    return change;
}

void change_free(Change *change) {
    g_free(change->demands);
    g_free(change->savings);
    g_free(change);
}

void change_only(Change *change, GPtrArray *threads) {
    change->selection.threads = threads;
}

static double share_within(const Selection *stretch, int64_t start_ns, int64_t end_ns) {
    return end_ns > start_ns
               ? (double)selection_overlap_ns(stretch, start_ns, end_ns) / (double)(end_ns - start_ns)
               : 0;
}

void change_stretch(Change *change, const TraceThread *thread, int64_t from_ns, int64_t to_ns,
                    double factor) {
    const Graph *graph = change->unchanged->graph;
    const Node *node = change->last_node;
    if (!node || node->thread != thread->index || from_ns < node_work_start_ns(node) ||
        from_ns > node->leave_ns)
        node = graph_node_at(graph, thread->index, from_ns);
    const Selection stretch = {.from_ns = from_ns, .to_ns = to_ns};
    change->first_saved = MIN(change->first_saved, (uint32_t)(node - graph->nodes));
    for (;; node++) {
        Saving *saving = &change->savings[node - graph->nodes];
        saving->work += (1 - 1 / factor) * share_within(&stretch, node_work_start_ns(node), node->arrive_ns);
        double waiting = (1 - 1 / factor) * share_within(&stretch, node->arrive_ns, node->leave_ns);
        bool is_own = node->kind == NODE_IO || (change->changes_transfers && node_is_mpi(node)) ||
                      (node->kind == NODE_TIMER && !change->demands[node - graph->nodes].on_schedule);
        saving->wait += is_own ? waiting : 0;
        saving->wait_cpu += is_own || node->kind == NODE_MESSAGE || node->kind == NODE_FULL ? waiting : 0;
        if (node->leave_ns >= to_ns || node == graph_last(graph, thread->index))
            break;
    }
    change->last_node = node;
    change->end_of_saved = MAX(change->end_of_saved, (uint32_t)(node - graph->nodes) + 1);
}

/* Moves the savings into the demands, and returns the time that was found since the last call. */
static int64_t settle(Change *change) {
    for (uint32_t i = change->first_saved; i < change->end_of_saved; i++) {
        const Node *node = &change->unchanged->graph->nodes[i];
        Demand *demand = &change->demands[i];
        float work = (float)MAX(1 - change->savings[i].work, 0);
        float wait = (float)MAX(1 - change->savings[i].wait, 0);
        /* Some of a node's CPU time may be the kernel's, in its wait. */
        float working_ns = (float)node_work_ns(node) * node->cpu_share;
        float working = MIN(working_ns / MAX(change->unchanged->demands[i].cpu_ns, 1), 1);
        demand->cpu_ns *= working * work + (1 - working) * (float)MAX(1 - change->savings[i].wait_cpu, 0);
        demand->away_ns *= work;
        demand->wait_ns *= wait;
        change->savings[i] = (Saving){0};
    }
    int64_t found_ns = change->found_ns;
    change->first_saved = UINT32_MAX;
    change->end_of_saved = 0;
    change->found_ns = 0;
    change->changes_transfers = false;
    return found_ns;
}

static void change_selected(Change *change, const TraceThread *thread, int64_t from_ns, int64_t to_ns,
                            double factor) {
    const Selection *selection = &change->selection;
    int64_t overlap_ns = selection_overlap_ns(selection, from_ns, to_ns);
    if (overlap_ns > 0)
        change_stretch(change, thread, MAX(from_ns, selection->from_ns), MIN(to_ns, selection->to_ns),
                       factor);
    change->found_ns += overlap_ns;
}

int64_t change_thread(Change *change, const TraceThread *thread, double factor) {
    settle(change);
    change_selected(change, thread, thread->start_ns, thread->end_ns, factor);
    return settle(change);
}

static Walker *walk_selected(const Change *change, guint thread, OpSet ops) {
    const Selection *selection = &change->selection;
    return walker_new(change->analysis->trace, selection->threads->pdata[thread], LANE_PROGRAM,
                      selection->from_ns, selection->to_ns, ops);
}

/* A C++ function also goes by its name without parameters. */
static bool has_name(Trace *trace, uint32_t id, const char *name) {
    const Site *site = trace_site(trace, id);
    bool is_code = site->op == OP_FUNCTION || site->op == OP_SAMPLE;
    return strcmp(trace_site_name(trace, id), name) == 0 || (is_code && strcmp(site->function, name) == 0);
}

/* Marks the sites among `candidates` that have the name, and gives their ops. */
static bool *sites_named(Trace *trace, const char *name, OpSet candidates, OpSet *ops) {
    bool *named = g_new0(bool, WIRE_MAX_SITES);
    *ops = 0;
    for (uint32_t id = SITE_FIRST_FREE; id < trace->sites->len; id++) {
        named[id] = (OP_BIT(trace->site_ops[id]) & candidates) && has_name(trace, id, name);
        *ops |= named[id] ? OP_BIT(trace->site_ops[id]) : 0;
    }
    return named;
}

int64_t change_span(Change *change, const char *name, double factor) {
    const Analysis *analysis = change->analysis;
    OpSet ops;
    g_autofree bool *named = sites_named(
        analysis->trace, name, OPS_CALLS | OP_BIT(OP_REGION) | OP_BIT(OP_FUNCTION) | OP_BIT(OP_JOB), &ops);
    settle(change);
    change->changes_transfers = ops & OPS_MPI;
    for (guint i = 0; ops && i < change->selection.threads->len; i++) {
        g_autoptr(Walker) walker = walk_selected(change, i, ops);
        uint32_t open = 0;
        for (const Step *step; (step = walker_next(walker));) {
            open += named[step->site] && step_shape(step) == SHAPE_BEGIN;
            if (named[step->site] && step_shape(step) == SHAPE_END && --open == 0)
                change_selected(change, step->thread, step_start(step), step->time, factor);
        }
    }
    return settle(change);
}

int64_t change_lock(Change *change, const char *name, double factor) {
    const Analysis *analysis = change->analysis;
    g_auto(IdMap) named = {0};
    for (guint i = 0; i < analysis->trace->objects->len; i++) {
        const Object *object = analysis->trace->objects->pdata[i];
        bool is_lock =
            object->kind == OBJECT_MUTEX || object->kind == OBJECT_RWLOCK || object->kind == OBJECT_SPINLOCK;
        if (is_lock && strcmp(trace_object_name(analysis->trace, (uint32_t)object->id), name) == 0)
            *idmap_at(&named, (uint32_t)object->id) = 1;
    }
    settle(change);
    for (guint i = 0; named.count > 0 && i < change->selection.threads->len; i++) {
        g_autoptr(Walker) walker = walk_selected(change, i, OPS_ON_HOLDS);
        int64_t changed_until_ns = 0;
        for (const Step *step; (step = walker_next(walker));) {
            if (!step->released || !idmap_get(&named, step->released->lock) ||
                step->released->start <= step->state->last_gap)
                continue;
            change_selected(change, step->thread, MAX(step->released->start, changed_until_ns), step->time,
                            factor);
            changed_until_ns = step->time;
        }
    }
    return settle(change);
}

static bool is_within(const Sample *sample, const bool *named) {
    bool within = named[sample->site];
    for (uint32_t i = 0; i < sample->caller_count; i++)
        within |= sample->callers[i] < WIRE_MAX_SITES && named[sample->callers[i]];
    return within;
}

/* A sample stands for all the thread's work since the one before. */
int64_t change_sampled_function(Change *change, const char *name, double factor) {
    const Analysis *analysis = change->analysis;
    OpSet ops;
    g_autofree bool *named = sites_named(analysis->trace, name, OP_BIT(OP_SAMPLE), &ops);
    int64_t sampled_ns = 0;
    settle(change);
    for (guint i = 0; ops && i < change->selection.threads->len; i++) {
        const TraceThread *thread = change->selection.threads->pdata[i];
        g_autoptr(Walker) samples = samples_new(analysis->trace, thread, 0, INT64_MAX);
        int64_t since_ns = thread->start_ns;
        for (Sample sample; samples_next(samples, &sample); since_ns = sample.time_ns) {
            int64_t before_ns = change->found_ns;
            if (is_within(&sample, named))
                change_selected(change, thread, since_ns, sample.time_ns, factor);
            sampled_ns += MIN(change->found_ns - before_ns, sample_period_ns(analysis->trace));
        }
    }
    settle(change);
    return sampled_ns;
}

void change_cores(Change *change, uint32_t cores) {
    change->cores = MAX(cores, 1);
}

static double launch_ns(const Graph *graph) {
    int64_t first_ns = graph->trace->end_ns;
    for (uint32_t thread = 0; thread < graph->thread_count; thread++)
        first_ns = MIN(first_ns, graph_first(graph, thread)->leave_ns);
    return (double)first_ns;
}

/* The ratio to the simulated baseline carries over what the simulation leaves out, such as other programs.
 * The time before the first thread is simulated as it was, and so stays out of it. */
int64_t change_predict(Change *change) {
    const Unchanged *unchanged = change->unchanged;
    const Graph *graph = unchanged->graph;
    settle(change);
    double fixed_ns = launch_ns(graph);
    double changed_ns = simulate(graph, change->demands, unchanged->pools, change->cores, NULL);
    double ratio = MAX(changed_ns - fixed_ns, 1) / MAX(unchanged->ns - fixed_ns, 1);
    return (int64_t)MIN(fixed_ns + ratio * ((double)graph->trace->end_ns - fixed_ns), (double)MAX_TICKS);
}
