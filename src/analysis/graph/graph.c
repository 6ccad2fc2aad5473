/* Gathers the waits that the budget has room for, and adds to their nodes what the scheduler saw. */
#include "analysis/graph/graph.h"

#include "analysis/events/states.h"
#include "analysis/graph/graph_builder.h"
#include "analysis/mpi/mpi_totals.h"
#include "analysis/waits/folding.h"
#include "analysis/workers.h"

/* Orders that did not block can outnumber waits a hundredfold. This many take about 100 MB. */
#define MOST_ORDERS 500000
#define NODES_FOR_A_WORKER 50000
#define MOST_NODES_TO_JUDGE 32

typedef struct Gathering {
    Builder *builder; /* null once there are too many waits */
    uint64_t room;
    double waiting_ns;
    Folder *folders;  /* by thread */
    LockSigns *signs; /* null once they are gathered */
} Gathering;

const char *node_kind_name(NodeKind kind) {
    static const char *const names[] = {
#define X(NAME, text) text,
        NODE_KINDS(X)
#undef X
    };
    return names[kind];
}

const Node *graph_node_at(const Graph *graph, uint32_t thread, int64_t time_ns) {
    const Node *first = graph_first(graph, thread);
    return first + COUNT_EARLY(i, (size_t)(graph_last(graph, thread) - first), first[i].leave_ns < time_ns);
}

double graph_ready_share(const Graph *graph, uint32_t thread, int64_t from_ns, int64_t to_ns) {
    const Selection stretch = {from_ns, to_ns, NULL};
    const Node *node = graph_node_at(graph, thread, from_ns);
    double ready_ns = 0;
    for (int left = MOST_NODES_TO_JUDGE;; node++) {
        ready_ns += (double)selection_overlap_ns(&stretch, node_work_start_ns(node), node->arrive_ns) *
                    node->ready_share;
        if (node_is_mpi(node))
            ready_ns +=
                (double)selection_overlap_ns(&stretch, graph_rest_start_ns(graph, node), node->leave_ns) *
                (1 - node->wait_cpu_share);
        if (node->leave_ns >= to_ns || node->kind == NODE_END || --left == 0)
            return ready_ns / (double)MAX(MIN(node->leave_ns, to_ns) - from_ns, 1);
    }
}

static float share_of(int64_t part_ns, int64_t whole_ns) {
    return whole_ns > 0 ? (float)CLAMP((double)part_ns / (double)whole_ns, 0, 1) : 0;
}

static bool folds_polling(const Graph *graph, uint32_t thread) {
    return graph->mpi_quantum_ns > 0 && graph_thread(graph, thread)->record.rank >= 0;
}

/* MPI_Init mostly sleeps. */
static bool spins(const Node *node) {
    return node->kind == NODE_SPINLOCK || (node_is_mpi(node) && node->kind != NODE_START_UP);
}

/* Without the scheduler's events, all that is known is a thread's CPU time in total. */
static float presumed_cpu_share(const Graph *graph, uint32_t thread) {
    int64_t busy_ns = 0;
    for (const Node *node = graph_first(graph, thread); node <= graph_last(graph, thread); node++) {
        busy_ns += node_work_ns(node) + (spins(node) ? node_wait_ns(node) : 0);
        busy_ns -=
            folds_polling(graph, thread) ? 0 : (int64_t)((double)node_work_ns(node) * node->folded_share);
    }
    int64_t cpu_ns = graph_thread(graph, thread)->record.cpu_ns;
    return cpu_ns < 0 || busy_ns == 0 ? 1 : share_of(cpu_ns, busy_ns);
}

static int64_t known_ns(const StateTimes *times) {
    return times->ns[STATE_RUNNING] + times->ns[STATE_READY] + times->ns[STATE_BLOCKED] +
           times->ns[STATE_SLEEPING];
}

static float wait_cpu_share(const Node *node, const StateTimes *wait, float presumed) {
    if (known_ns(wait) == 0)
        return spins(node) ? presumed : node_is_mpi(node);
    return node_is_mpi(node) ? 1 - share_of(wait->ns[STATE_READY], known_ns(wait))
                             : share_of(wait->ns[STATE_RUNNING], known_ns(wait));
}

/* What folded waits spent on a CPU, or ready, is not the work's. One that sleeps is ready while it wakes up,
 * and one that polls is like the work. */
static void leave_out_folded(Node *node, bool is_like_work) {
    float own = 1 - node->folded_share;
    float active = node->cpu_share + node->ready_share;
    if (active <= own)
        return;
    node->cpu_share = is_like_work ? node->cpu_share * own / active : MIN(node->cpu_share, own);
    node->ready_share = own - node->cpu_share;
}

static void add_cpu_shares(void *context, G_GNUC_UNUSED guint worker, size_t job) {
    Graph *graph = context;
    uint32_t thread = (uint32_t)job;
    g_autoptr(States) states = states_new(graph->trace, graph_thread(graph, thread), 0, INT64_MAX);
    float presumed = presumed_cpu_share(graph, thread);
    bool is_exact = scheduler_access(graph->trace) >= SCHEDULER_OWN;
    for (uint32_t i = graph->first_node[thread]; i < graph->first_node[thread + 1]; i++) {
        Node *node = &graph->nodes[i];
        StateTimes work = {0};
        StateTimes wait = {0};
        if (is_exact && node_work_ns(node) > 0)
            work = states_sum(states, node_work_start_ns(node), node->arrive_ns);
        int64_t wait_from_ns = node_is_mpi(node) ? graph_rest_start_ns(graph, node) : node->arrive_ns;
        if (is_exact && wait_from_ns < node->leave_ns && !node_idles_on_cpu(node))
            wait = states_sum(states, wait_from_ns, node->leave_ns);
        /* Work that is off the CPU for an unknown reason is far more often preempted than blocked. */
        node->cpu_share = known_ns(&work) ? share_of(work.ns[STATE_RUNNING], known_ns(&work)) : presumed;
        node->ready_share = known_ns(&work) ? share_of(work.ns[STATE_READY], known_ns(&work)) : 1 - presumed;
        node->wait_cpu_share = wait_cpu_share(node, &wait, presumed);
        node->wait_ready = (uint8_t)(UINT8_MAX * share_of(wait.ns[STATE_READY], known_ns(&wait)));
        if (node->folded_share > 0)
            leave_out_folded(node, folds_polling(graph, thread) || known_ns(&work) == 0);
        /* A launcher's calls are not recorded, so nothing says why it is off the CPU. */
        if (known_ns(&work) == 0 && serves_ranks(graph_thread(graph, thread)))
            node->ready_share = 0;
    }
}

static void take_if_there_is_room(const Wait *wait, void *data) {
    Gathering *gathering = data;
    if (!is_milestone(wait->kind, wait->open)) {
        gathering->waiting_ns += (double)(wait->end.time_ns - wait->start_ns);
        if (gathering->builder && gathering->room-- == 0)
            g_clear_pointer(&gathering->builder, graph_builder_abandon);
    }
    if (gathering->builder)
        graph_builder_take(wait, gathering->builder);
}

static void take_or_fold(const Wait *wait, void *data) {
    Gathering *gathering = data;
    Folder *folder = &gathering->folders[wait->end.thread->index];
    if (!is_milestone(wait->kind, wait->open) && !folder_keeps(folder, wait->end.time_ns - wait->start_ns))
        return;
    Wait kept = *wait;
    kept.round = 0;
    if (kept.kind != NODE_START)
        folder_settle(folder, &kept);
    graph_builder_take(&kept, gathering->builder);
}

static void run_pass(Graph *graph, size_t most_orders, WaitFunction *function, Gathering *gathering) {
    gathering->builder = graph_builder_new(graph);
    graph->orders_dropped =
        !wait_pass(graph->trace, most_orders, g_steal_pointer(&gathering->signs), function, gathering);
}

/* The quantum follows from the sum of all waits, so a trace with too many is read twice. */
static Builder *gather_own_waits(Graph *graph, uint64_t room, LockSigns *signs) {
    Gathering gathering = {.room = room, .signs = signs};
    run_pass(graph, MIN(MOST_ORDERS, room / 4), take_if_there_is_room, &gathering);
    if (gathering.builder)
        return gathering.builder;
    graph->quantum_ns = folding_quantum_ns(gathering.waiting_ns);
    g_autofree Folder *folders = gathering.folders = g_new(Folder, graph->thread_count);
    for (uint32_t i = 0; i < graph->thread_count; i++)
        folders[i] = folder_for(graph_thread(graph, i), graph->quantum_ns);
    run_pass(graph, SIZE_MAX, take_or_fold, &gathering);
    return gathering.builder;
}

static void *build_bare_graph(Analysis *analysis) {
    Trace *trace = analysis->trace;
    uint32_t count = trace->threads->len;
    Graph *graph = g_new(Graph, 1);
    *graph = (Graph){.trace = trace, .thread_count = count, .first_node = g_new(uint32_t, count + 1)};
    uint32_t workers = 0;
    for (uint32_t i = 0; i < count; i++)
        workers += !serves_ranks(graph_thread(graph, i));
    graph->cores = (uint32_t)CLAMP(trace_fact_number(trace, FACT_CPUS, workers), 1, MOST_CPUS);
    graph->is_imported = trace_fact(trace, FACT_IMPORTED);
    const Mail *mail = mpi_world_of(analysis)->ranks->len > 0 ? mail_of(analysis) : NULL;
    uint64_t room = budget_most_waits();
    if (mail && mail->operations > room)
        graph->mpi_quantum_ns = folding_quantum_ns(mail->waiting_ns);
    else if (mail)
        room -= MIN(mail->operations, room / 2);
    g_auto(LockSigns) signs = {0};
    Builder *builder = gather_own_waits(graph, room, &signs);
    Selection whole = trace_whole(trace);
    if (mail)
        graph->mpi =
            mpi_totals_new(mail, &whole, &(WaitSink){graph_builder_take_mpi, builder, graph->mpi_quantum_ns});
    graph_builder_finish(builder);
    mark_built_locks(graph, &signs);
    return graph;
}

static void *build_graph(Analysis *analysis) {
    Graph *graph = build_bare_graph(analysis);
    uint32_t count = graph->thread_count;
    workers_run(workers_for(MIN(count, graph->node_count / NODES_FOR_A_WORKER)), count, add_cpu_shares,
                graph);
    return graph;
}

static void free_graph(void *data) {
    Graph *graph = data;
    g_clear_pointer(&graph->mpi, mpi_totals_free);
    g_free(graph->nodes);
    g_free(graph->first_node);
    g_free(graph->order);
    g_free(graph);
}

static const SharedResult whole_graph = {build_graph, free_graph, .ignores_selection = true};

const Graph *graph_of(Analysis *analysis) {
    return analysis_result(analysis, &whole_graph);
}

const Graph *graph_if_made(Analysis *analysis) {
    return analysis_result_if_made(analysis, &whole_graph);
}

const Graph *bare_graph_of(Analysis *analysis) {
    static const SharedResult kind = {build_bare_graph, free_graph, .ignores_selection = true};
    return analysis_result(analysis, &kind);
}
