/* Idle cores are handed to waits by a sweep, passed back through chains of waits, and named by what they fall
 * on. Whatever falls on a thread that was ready counts as waiting for a CPU, so that a busy machine does not
 * look like a fault of the program. */
#include "analysis/costs/cores.h"

#include "analysis/costs/chains.h"
#include "analysis/costs/core_sweep.h"
#include "analysis/costs/event_cost.h"
#include "analysis/costs/idle_holds.h"
#include "analysis/graph/roles.h"
#include "analysis/mpi/mpi_world.h"
#include "model/units.h"

#define LONGEST_WAKE_NS 200000.0

/* A stint is serial if the other threads did less than this share of its work meanwhile. */
#define MOST_COMPANY_IF_SERIAL 0.05
/* More for threads that are run in turn: a short one overlaps the call that creates it. */
#define MOST_COMPANY_IN_TURN 0.5
#define LEAST_LEAD_IF_LATE 0.25
#define LEAST_SHARE_TO_MENTION 0.005

enum {
    FEWEST_HANDOVERS_OF_STAGE = 4
};

typedef struct Accounts {
    const Graph *graph;
    Selection window;
    Cores *cores;
    const CoreSweep *sweep;
    const Charges *charges;
    const EventCost *event_costs;
    const Roles *roles;
    double used_ns[USE_COUNT]; /* on a CPU */
    double lost_ns[USE_COUNT]; /* of idle cores */
} Accounts;

const char *core_use_text(CoreUse use) {
#define X(NAME, text) text,
    static const char *const texts[] = {CORE_USES(X)};
#undef X
    return texts[use];
}

double late_wake_share(const Graph *graph, const Node *node) {
    /* MPI polls, so the scheduler tells exactly. */
    if (node_is_mpi(node))
        return 1 - node->wait_cpu_share;
    if (node->cause == NO_NODE)
        return node_wait_ready_share(node);
    double waking_ns = (double)(node->leave_ns - graph_released_ns(graph, node));
    /* A process that starts or ends keeps the kernel busy for longer. */
    bool is_life = node->kind == NODE_START || node->kind == NODE_CHILD;
    double usual_ns =
        MAX(LONGEST_WAKE_NS * (is_life ? 10 : 1), (double)node_wait_ns(node) * node->wait_cpu_share);
    return waking_ns > usual_ns && !graph->is_imported ? 1 - usual_ns / waking_ns : 0;
}

static CoreUse use_of_wait(const Graph *graph, const Node *node) {
    if (node_wants_lock(node))
        return USE_LOCKS;
    if (node_is_mpi(node))
        return node->kind >= NODE_SETUP ? USE_MPI : USE_COMMUNICATION;
    if (waits_for_io(graph, node))
        return USE_IO;
    if (node->kind == NODE_STALL || node->kind == NODE_GAP)
        return node->kind == NODE_STALL ? USE_WEFT : USE_UNSEEN;
    return node->cause == NO_NODE ? USE_IDLE : USE_COMMUNICATION;
}

static CoreUse own_use_of_wait(const Graph *graph, const Node *node) {
    if (node->kind == NODE_JOIN || node->kind == NODE_CHILD || node->kind == NODE_IDLE ||
        node->kind >= NODE_SETUP)
        return USE_IDLE;
    return node->kind == NODE_BARRIER ? USE_IMBALANCE : use_of_wait(graph, node);
}

/* A rank that comes to a collective before the last has less to do. The rest of its call is communication. */
static double early_share(const Graph *graph, const Node *node) {
    bool has_come_early =
        (node->kind == NODE_COLLECTIVE || node->kind == NODE_SETUP) && node->cause != NO_NODE;
    return has_come_early ? (double)(graph_released_ns(graph, node) - node->arrive_ns) /
                                (double)MAX(node_wait_ns(node), 1)
                          : 0;
}

static double work_within(const Accounts *accounts, const Node *node) {
    return (double)selection_overlap_ns(&accounts->window, node_work_start_ns(node), node->arrive_ns);
}

static void add_lock_cost(Cores *cores, const Node *node, double ns) {
    if (node_wants_lock(node) && ns >= 1)
        *idmap_at(&cores->lock_costs, node_lock_key(node)) += (uint64_t)whole_ns(ns);
}

/* Folded waits are taken to be like the one that stands for them. */
static void count_folded(ThreadUse *thread, const Graph *graph, const Node *standing, double ns) {
    double early_ns = ns * early_share(graph, standing);
    thread->own_ns[USE_IMBALANCE] += early_ns;
    thread->own_ns[own_use_of_wait(graph, standing)] += ns - early_ns;
}

static void count_own_time(Accounts *accounts, const Node *node) {
    ThreadUse *thread = &accounts->cores->threads[node->thread];
    double work_ns = work_within(accounts, node);
    if (work_ns > 0) {
        double cpu_ns = work_ns * node->cpu_share;
        double weft_ns = MIN(node->events * accounts->event_costs[node->thread].likely_ns * work_ns /
                                 (double)node_work_ns(node),
                             cpu_ns);
        double io_ns = (cpu_ns - weft_ns) * node->io_share;
        double mpi_ns =
            (cpu_ns - weft_ns - io_ns) * MIN(node->mpi_share / MAX(1 - node->folded_share, 1e-6), 1);
        const double parts[] = {[USE_WORK] = cpu_ns - weft_ns - io_ns - mpi_ns,
                                [USE_COMMUNICATION] = mpi_ns,
                                [USE_IO] = io_ns,
                                [USE_WEFT] = weft_ns};
        for (CoreUse use = 0; use < G_N_ELEMENTS(parts); use++) {
            thread->own_ns[use] += parts[use];
            accounts->used_ns[use] += parts[use];
        }
        thread->own_ns[USE_CPU] += work_ns * node->ready_share;
        thread->own_ns[USE_UNSEEN] += work_ns * node_away_share(node);
        thread->busy_ns += cpu_ns;
    }
    double wait_ns = (double)selection_overlap_ns(&accounts->window, node->arrive_ns, node->leave_ns);
    if (wait_ns == 0)
        return;
    double late_ns = late_wake_share(accounts->graph, node) *
                     (double)selection_overlap_ns(&accounts->window,
                                                  graph_rest_start_ns(accounts->graph, node), node->leave_ns);
    thread->own_ns[USE_CPU] += late_ns;
    double early_ns = MIN(wait_ns * early_share(accounts->graph, node), wait_ns - late_ns);
    thread->own_ns[USE_IMBALANCE] += early_ns;
    thread->own_ns[own_use_of_wait(accounts->graph, node)] += wait_ns - late_ns - early_ns;
    accounts->cores->spin_ns += node->kind == NODE_SPINLOCK ? wait_ns * node->wait_cpu_share : 0;
    accounts->used_ns[use_of_wait(accounts->graph, node)] += wait_ns * node_wait_load(node);
    add_lock_cost(accounts->cores, node, wait_ns * node->wait_cpu_share);
}

/* The share of a wait for a lock that was really one for a CPU, by its holder or by the thread itself. */
static double preempted_share(const Graph *graph, const Node *node) {
    const Node *release = graph_cause(graph, node);
    double wait_ns = (double)node_wait_ns(node);
    if (!release || wait_ns == 0)
        return 0;
    double held_up_ns = (double)(graph_released_ns(graph, node) - node->arrive_ns);
    double ready_ns = (double)node_work_ns(release) * release->ready_share;
    if (release->held_ns > (float)node_work_ns(release))
        ready_ns = release->held_ns * graph_ready_share(graph, release->thread,
                                                        release->leave_ns - (int64_t)release->held_ns,
                                                        release->leave_ns);
    return (held_up_ns * MIN(ready_ns / MAX(MAX(held_up_ns, release->held_ns), 1), 1) +
            (wait_ns - held_up_ns) * late_wake_share(graph, node)) /
           wait_ns;
}

/* The part of it for which the rank that it waited for had no CPU is no fault of the program. */
static void count_charged_mpi(Accounts *accounts, const Node *node, double ns) {
    const Graph *graph = accounts->graph;
    const Node *cause = graph_cause(graph, node);
    int64_t released_ns = graph_rest_start_ns(graph, node);
    double held_up_ns = ns * (double)(released_ns - node->arrive_ns) / (double)MAX(node_wait_ns(node), 1);
    double starved_ns =
        held_up_ns > 0 ? held_up_ns * graph_ready_share(graph, cause->thread, node->arrive_ns, released_ns)
                       : 0;
    double late_ns = (ns - held_up_ns) * late_wake_share(graph, node);
    accounts->lost_ns[USE_CPU] += starved_ns + late_ns;
    accounts->lost_ns[early_share(graph, node) > 0 ? USE_IMBALANCE : use_of_wait(graph, node)] +=
        held_up_ns - starved_ns;
    accounts->lost_ns[use_of_wait(graph, node)] += ns - held_up_ns - late_ns;
}

static void count_charged_wait(Accounts *accounts, const Node *node, double ns) {
    if (serves_ranks(graph_thread(accounts->graph, node->thread))) {
        accounts->lost_ns[USE_MPI] += ns;
        return;
    }
    if (node_is_mpi(node)) {
        count_charged_mpi(accounts, node, ns);
        return;
    }
    double cpu_ns = ns * (node_wants_lock(node) ? preempted_share(accounts->graph, node)
                                                : late_wake_share(accounts->graph, node));
    accounts->lost_ns[USE_CPU] += cpu_ns;
    accounts->lost_ns[use_of_wait(accounts->graph, node)] += ns - cpu_ns;
    add_lock_cost(accounts->cores, node, ns - cpu_ns);
}

/* The last to arrive comes to the point that releases the others before it comes to its own wait. */
static bool ends_at_barrier(const Node *nodes, uint32_t last) {
    bool is_own_cause = nodes[last].kind == NODE_POINT && nodes[last + 1].cause == last;
    return nodes[last + is_own_cause].kind == NODE_BARRIER;
}

/* Names the loss during the nodes `first` to `last`. A thread that is late only because it was kept from a
 * CPU has no more work than its rivals, and that much is not charged to it. */
static void count_stint(Accounts *accounts, uint32_t first, uint32_t last) {
    const Node *nodes = accounts->graph->nodes;
    Cores *cores = accounts->cores;
    double busy_ns = 0;
    double ready_ns =
        accounts->graph->is_imported
            ? 0
            : (double)(nodes[first - 1].leave_ns - graph_released_ns(accounts->graph, &nodes[first - 1]));
    double waited_ns = 0;
    double spare_ns = 0;
    for (uint32_t i = first; i <= last; i++) {
        double cpu = nodes[i].cpu_share;
        double ready = nodes[i].ready_share;
        double charged_ns = accounts->charges->on_work[i] + accounts->sweep->spare_costs[i];
        busy_ns += work_within(accounts, &nodes[i]) * cpu;
        ready_ns += work_within(accounts, &nodes[i]) * ready;
        waited_ns += accounts->charges->on_work[i] * cpu;
        spare_ns += accounts->sweep->spare_costs[i] * cpu;
        accounts->lost_ns[USE_CPU] += charged_ns * ready;
        accounts->lost_ns[USE_UNSEEN] += charged_ns * node_away_share(&nodes[i]);
    }
    double lost_ns = waited_ns + spare_ns;
    if (lost_ns <= 0)
        return;
    if (serves_ranks(graph_thread(accounts->graph, nodes[last].thread)) ||
        nodes[last].kind == NODE_START_UP) {
        accounts->lost_ns[USE_MPI] += lost_ns;
        return;
    }
    Stint stint = accounts->sweep->stints[last];
    /* Threads that share a role or a barrier were meant to run side by side, even if the scheduler ran them
     * in turn. */
    const Role *role = role_of(accounts->roles, nodes[last].thread);
    bool has_peers = (role->size > 1 && !role->is_in_turn) || ends_at_barrier(nodes, last);
    double most_company = role->is_in_turn && !has_peers ? MOST_COMPANY_IN_TURN : MOST_COMPANY_IF_SERIAL;
    bool is_serial = (has_peers ? stint.others_ns : stint.alongside_ns) < most_company * busy_ns;
    double lead_ns = MAX(busy_ns - stint.rival_ns, 0);
    double noise_ns = (cores->count - 1) * ready_ns;
    double own_ns =
        is_serial ? lost_ns : MAX(MIN((cores->count - 1) * lead_ns, lost_ns), waited_ns - noise_ns);
    accounts->lost_ns[USE_CPU] += MIN(lost_ns - own_ns, noise_ns);
    accounts->lost_ns[USE_UNUSED] += MAX(lost_ns - own_ns - noise_ns, 0);

    ThreadUse *thread = &cores->threads[nodes[last].thread];
    CoreUse use = thread->is_stage ? USE_COMMUNICATION : is_serial ? USE_SERIAL : USE_IMBALANCE;
    accounts->lost_ns[use] += own_ns;
    thread->caused_ns[use] += own_ns;
    thread->late_stints += use == USE_IMBALANCE && lead_ns > LEAST_LEAD_IF_LATE * busy_ns;
    float *costs = use == USE_SERIAL ? cores->serial_costs : cores->uneven_costs;
    for (uint32_t i = first; i <= last; i++)
        costs[i] = (float)((accounts->charges->on_work[i] + accounts->sweep->spare_costs[i]) *
                           nodes[i].cpu_share * own_ns / lost_ns);
}

/* A stage of a pipeline keeps ending the waits of threads with other jobs, and seldom waits itself. Threads
 * that are as many as the cores are no stage, since more of them would not help. */
static void find_stages(Cores *cores, const Graph *graph, const Roles *roles) {
    typedef struct Handovers {
        uint32_t given;
        uint32_t piped;
        uint32_t awaited;
    } Handovers;
    g_autofree Handovers *counts = g_new0(Handovers, graph->thread_count);
    g_autofree bool *is_counted = g_new0(bool, graph->node_count); /* One broadcast ends many waits. */
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        const Node *cause = graph_cause(graph, node);
        if (!node->blocked || !cause || !node_is_handover(node))
            continue;
        counts[node->thread].awaited++;
        if (is_counted[node->cause])
            continue;
        is_counted[node->cause] = true;
        if (node->kind >= NODE_MESSAGE)
            counts[cause->thread].piped++;
        else if (roles->of_thread[node->thread] != roles->of_thread[cause->thread])
            counts[cause->thread].given++;
    }
    for (uint32_t i = 0; i < graph->thread_count; i++) {
        bool is_pool = role_of(roles, i)->size >= cores->count && !is_main_thread(graph_thread(graph, i));
        cores->threads[i].is_stage = counts[i].piped >= FEWEST_HANDOVERS_OF_STAGE ||
                                     (counts[i].given >= FEWEST_HANDOVERS_OF_STAGE &&
                                      counts[i].awaited <= counts[i].given / 2 && !is_pool);
    }
}

/* Workers that queue for their turn to wait for work are idle. */
static void excuse_idle_locks(Accounts *accounts) {
    const Graph *graph = accounts->graph;
    const Cores *cores = accounts->cores;
    if (accounts->lost_ns[USE_LOCKS] < LEAST_SHARE_TO_MENTION * cores->available_ns)
        return;
    g_auto(IdMap) judged = {0};
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        double ns = node->blocked && node_wants_lock(node)
                        ? (double)idmap_get(&cores->lock_costs, node_lock_key(node))
                        : 0;
        if (ns <= LEAST_SHARE_TO_MENTION * cores->available_ns ||
            (*idmap_at(&judged, node_lock_key(node)))++ > 0 || !is_held_while_idle(graph, node))
            continue;
        ns = MIN(ns, accounts->lost_ns[USE_LOCKS]);
        accounts->lost_ns[USE_LOCKS] -= ns;
        accounts->lost_ns[USE_IDLE] += ns;
    }
}

/* Shares of a CPU are averages over a stretch of work, so the idle time that the sweep finds can be a little
 * off. The time on a CPU is exact, and the losses are scaled to fill the rest. */
static void balance(const Accounts *accounts) {
    Cores *cores = accounts->cores;
    double used_ns = 0;
    double lost_ns = 0;
    for (CoreUse use = 0; use < USE_COUNT; use++) {
        used_ns += accounts->used_ns[use];
        lost_ns += accounts->lost_ns[use];
    }
    double left_ns = MAX(cores->available_ns - used_ns, 0);
    for (CoreUse use = 0; use < USE_COUNT; use++) {
        cores->ns[use] =
            accounts->used_ns[use] * (left_ns > 0 || used_ns == 0 ? 1 : cores->available_ns / used_ns);
        cores->ns[use] += lost_ns > 0       ? accounts->lost_ns[use] * left_ns / lost_ns
                          : use == USE_IDLE ? left_ns
                                            : 0;
    }
}

static void count_nodes(Accounts *accounts) {
    const Graph *graph = accounts->graph;
    const GPtrArray *threads = accounts->window.threads;
    for (guint i = 0; i < threads->len; i++) {
        uint32_t thread = ((const TraceThread *)threads->pdata[i])->index;
        double folded_ns = 0;
        const Node *standing = graph_first(graph, thread);
        for (const Node *node = graph_first(graph, thread); node <= graph_last(graph, thread); node++) {
            count_own_time(accounts, node);
            if (!graph_is_folded(graph))
                continue;
            folded_ns += work_within(accounts, node) * node->folded_share;
            standing = node->blocked && !node_is_milestone(node) ? node : standing;
            if (standing == node || node->kind == NODE_END) {
                count_folded(&accounts->cores->threads[thread], graph, standing, folded_ns);
                folded_ns = 0;
            }
        }
        if (serves_ranks(graph_thread(graph, thread)))
            accounts->cores->threads[thread] = (ThreadUse){0};
    }
    for (uint32_t i = 0, first = 0; i < graph->node_count; i++) {
        if (accounts->charges->on_wait[i] > 0)
            count_charged_wait(accounts, &graph->nodes[i], accounts->charges->on_wait[i]);
        if (!accounts->sweep->ends_stint[i])
            continue;
        if (graph->nodes[i].kind != NODE_START)
            count_stint(accounts, first, i);
        first = i + 1;
    }
}

static void *compute(Analysis *analysis) {
    const Graph *graph = graph_of(analysis);
    Selection window = bounded_selection(analysis);
    uint32_t selected = window.threads->len;
    Cores *cores = g_new0(Cores, 1);
    cores->count = selected < graph->thread_count ? CLAMP(selected, 1, graph->cores) : graph->cores;
    cores->available_ns = (double)cores->count * (double)analysis_duration_ns(analysis);
    cores->threads = g_new0(ThreadUse, graph->thread_count);
    find_stages(cores, graph, roles_of(analysis));

    g_auto(CoreSweep) sweep = core_sweep(graph, &window, cores->count);
    g_auto(Charges) charges = charge_through_chains(graph, &window, g_steal_pointer(&sweep.wait_costs), true);
    cores->usable = sweep.usable;
    cores->parallel_ns = sweep.parallel_ns;
    cores->serial_costs = g_new0(float, graph->node_count);
    cores->uneven_costs = g_new0(float, graph->node_count);
    Accounts accounts = {graph,
                         window,
                         cores,
                         &sweep,
                         &charges,
                         event_costs_of(analysis),
                         roles_of(analysis),
                         .lost_ns = {[USE_CPU] = sweep.ready_ns,
                                     [USE_UNSEEN] = sweep.unseen_ns,
                                     [USE_COMMUNICATION] = sweep.folded_ns + charges.folded_ns,
                                     [USE_IO] = sweep.io_ns,
                                     [USE_UNUSED] = sweep.unused_ns,
                                     [USE_IDLE] = sweep.idle_ns}};
    count_nodes(&accounts);
    excuse_idle_locks(&accounts);
    balance(&accounts);
    return cores;
}

static void free_cores(void *data) {
    Cores *cores = data;
    g_free(cores->threads);
    idmap_clear(&cores->lock_costs);
    g_free(cores->serial_costs);
    g_free(cores->uneven_costs);
    g_free(cores);
}

const Cores *cores_of(Analysis *analysis) {
    static const SharedResult kind = {compute, free_cores};
    return analysis_result(analysis, &kind);
}

char *cores_sentence(const Cores *cores) {
    double available_ns = MAX(cores->available_ns, 1);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%.1f of %u core%s did useful work",
                    cores->ns[USE_WORK] / available_ns * cores->count, cores->count, plural(cores->count));
    bool mentioned[USE_COUNT] = {0};
    for (const char *separator = "; lost to ";; separator = ", ") {
        CoreUse largest = USE_SERIAL;
        for (CoreUse use = USE_SERIAL; use < USE_IDLE; use++) {
            if (mentioned[largest] || (!mentioned[use] && cores->ns[use] > cores->ns[largest]))
                largest = use;
        }
        double share = cores->ns[largest] / available_ns;
        if (mentioned[largest] || share < LEAST_SHARE_TO_MENTION)
            break;
        mentioned[largest] = true;
        g_string_append_printf(text, "%s%s %.0f%%", separator, core_use_text(largest), MAX(100 * share, 1));
    }
    if (cores->ns[USE_IDLE] >= LEAST_SHARE_TO_MENTION * available_ns)
        g_string_append_printf(text, "; idle %.0f%%", MAX(100 * cores->ns[USE_IDLE] / available_ns, 1));
    return g_string_free(text, FALSE);
}
