#include "analysis/costs/simulation.h"

#include "model/heap.h"
#include "wire/mpi.h"

#include <math.h>

/* The kernel takes about this long to move a thread that has begun its work to a core that fell idle. */
#define LONGEST_UNEVEN_END_NS 8e6

typedef enum Stage {
    STAGE_WORKING, /* on its node's CPU demand */
    STAGE_AWAY,
    STAGE_WAITING,
    STAGE_WAKING
} Stage;

/* A thread. In a pool, it may run the nodes of any other member. */
typedef struct Runner {
    uint32_t node;
    Slice slice;
    Stage stage;
    uint32_t next_waiter;  /* 1 + a thread that waits for the same node or mutex */
    double piece_start_ns; /* when it last left a barrier */
    double piece_ns;       /* its CPU time since */
} Runner;

/* Each names 1 + a thread, or is 0. */
typedef struct Mutex {
    uint32_t holder;
    uint32_t woken; /* and on its way to try again */
    uint32_t first_sleeper;
    uint32_t last_sleeper;
} Mutex;

typedef struct Due {
    double at;
    uint32_t thread;
} Due;

typedef struct DueHeap {
    Due *entries;
    size_t count;
} DueHeap;

#define DUE_BEFORE(a, b) ((a).at < (b).at)
DEFINE_HEAP(dues, Due, DUE_BEFORE)

typedef struct Simulation {
    const Graph *graph;
    const Demand *demands;
    const Pools *pools;
    uint32_t *next_tasks; /* of each pool */
    NodeTimes *times;
    Runner *runners;
    /* For a cause, 1 + the first thread that waits for it, and CAUSE_CAME once it is left. For a barrier's
     * node, how many are still to come if it is the first of its round to arrive, and otherwise 1 + that
     * first one, with ROUND_FOLLOWER set.
     */
    uint32_t *waiters;
    GHashTable *mutexes; /* by object */
    GArray *pieces_ns;   /* room for those of one round */
    uint32_t cores;
    double now_ns;
    double served_ns; /* the CPU time that a thread would have had by now, had it always wanted one */
    DueHeap working;  /* due at a `served_ns` */
    DueHeap timed;    /* due at a `now_ns` */
    double end_ns;
} Simulation;

#define ROUND_FOLLOWER (UINT32_C(1) << 31)
#define CAUSE_CAME UINT32_MAX

static void push(DueHeap *heap, double at, uint32_t thread) {
    dues_push(heap->entries, &heap->count, (Due){at, thread});
}

static void delay(Simulation *simulation, uint32_t thread, Stage stage, double ns) {
    simulation->runners[thread].stage = stage;
    push(&simulation->timed, simulation->now_ns + ns, thread);
}

static void wake(Simulation *simulation, uint32_t thread) {
    delay(simulation, thread, STAGE_WAKING, simulation->demands[simulation->runners[thread].node].wait_ns);
}

static int longest_first(const void *a, const void *b) {
    return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

/* Threads that start together stay on their cores, so five equal pieces on two cores take as long as six.
 * This is how much later a round ends for that than it does with even shares. */
static double uneven_end_ns(const Simulation *simulation, uint32_t last) {
    const Node *nodes = simulation->graph->nodes;
    if (nodes[last].kind != NODE_BARRIER || simulation->graph->thread_count <= simulation->cores)
        return 0;
    GArray *pieces_ns = g_array_set_size(simulation->pieces_ns, 0);
    double start_ns = simulation->now_ns;
    for (uint32_t node = last; node != last || pieces_ns->len == 0; node = nodes[node].peer) {
        const Runner *runner = &simulation->runners[nodes[node].thread];
        g_array_append_val(pieces_ns, runner->piece_ns);
        start_ns = MIN(start_ns, runner->piece_start_ns);
    }
    g_array_sort(pieces_ns, longest_first);
    double least_ns = 0;
    for (guint in_a_row = 2, i = simulation->cores; i < pieces_ns->len; in_a_row++, i += simulation->cores)
        least_ns = MAX(least_ns, in_a_row * g_array_index(pieces_ns, double, i));
    return CLAMP(start_ns + least_ns - simulation->now_ns, 0, LONGEST_UNEVEN_END_NS);
}

/* The last to arrive wakes the others. Says whether the thread can leave at once. */
static bool join_round(Simulation *simulation, uint32_t node) {
    const Node *nodes = simulation->graph->nodes;
    uint32_t *waiters = simulation->waiters;
    uint32_t first = waiters[node] & ROUND_FOLLOWER ? (waiters[node] & ~ROUND_FOLLOWER) - 1 : node;
    if (first == node) {
        for (uint32_t peer = nodes[node].peer; peer != node; peer = nodes[peer].peer, waiters[node]++)
            waiters[peer] = ROUND_FOLLOWER | (node + 1);
    } else {
        waiters[first]--;
    }
    if (waiters[first] > 0)
        return false;
    double late_ns = uneven_end_ns(simulation, node);
    for (uint32_t peer = nodes[node].peer; peer != node; peer = nodes[peer].peer) {
        const Runner *runner = &simulation->runners[nodes[peer].thread];
        if (runner->node == peer && runner->stage == STAGE_WAITING)
            delay(simulation, nodes[peer].thread, STAGE_WAKING, late_ns + simulation->demands[peer].wait_ns);
    }
    if (late_ns > 0)
        delay(simulation, nodes[node].thread, STAGE_WAKING, late_ns);
    return late_ns == 0;
}

static Mutex *mutex_of(Simulation *simulation, const Node *node) {
    Mutex *mutex = g_hash_table_lookup(simulation->mutexes, GUINT_TO_POINTER(node->object));
    if (!mutex) {
        mutex = g_new0(Mutex, 1);
        g_hash_table_insert(simulation->mutexes, GUINT_TO_POINTER(node->object), mutex);
    }
    return mutex;
}

static bool take_mutex(Simulation *simulation, uint32_t thread, Mutex *mutex) {
    if (mutex->woken == thread + 1)
        mutex->woken = 0;
    if (!mutex->holder) {
        mutex->holder = thread + 1;
        return true;
    }
    simulation->runners[thread].next_waiter = 0;
    if (mutex->first_sleeper)
        simulation->runners[mutex->last_sleeper - 1].next_waiter = thread + 1;
    else
        mutex->first_sleeper = thread + 1;
    mutex->last_sleeper = thread + 1;
    return false;
}

/* The thread that it wakes arrives anew, and may find that another came first. */
static bool release_mutex(Simulation *simulation, uint32_t thread, Mutex *mutex) {
    mutex->holder = 0;
    if (mutex->woken || !mutex->first_sleeper)
        return true;
    mutex->woken = mutex->first_sleeper;
    const Runner *sleeper = &simulation->runners[mutex->woken - 1];
    mutex->first_sleeper = sleeper->next_waiter;
    delay(simulation, mutex->woken - 1, STAGE_AWAY, simulation->demands[sleeper->node].wait_ns);
    Runner *runner = &simulation->runners[thread];
    runner->stage = STAGE_WAKING;
    push(&simulation->working, simulation->served_ns + simulation->demands[runner->node].wait_ns, thread);
    return false;
}

/* Says whether the thread can leave its node at once. */
static bool arrive(Simulation *simulation, uint32_t thread) {
    Runner *runner = &simulation->runners[thread];
    const Node *node = &simulation->graph->nodes[runner->node];
    const Demand *demand = &simulation->demands[runner->node];
    if (simulation->times)
        simulation->times[runner->node].arrive_ns = simulation->now_ns;
    runner->stage = STAGE_WAITING;
    if (demand->turn == TURN_TAKE)
        return take_mutex(simulation, thread, mutex_of(simulation, node));
    if (demand->turn == TURN_RELEASE)
        return release_mutex(simulation, thread, mutex_of(simulation, node));
    if (demand->stands_alone) {
        double ns = demand->on_schedule ? (double)node->leave_ns - simulation->now_ns : demand->wait_ns;
        if (ns > 0)
            delay(simulation, thread, STAGE_WAKING, ns);
        return ns <= 0;
    }
    if (node->peer != NO_NODE)
        return join_round(simulation, runner->node);
    if (simulation->waiters[node->cause] == CAUSE_CAME)
        return true;
    runner->next_waiter = simulation->waiters[node->cause];
    simulation->waiters[node->cause] = thread + 1;
    return false;
}

/* A thread that its process took with it does not hold the run up. */
static bool ends_the_run(const TraceThread *thread) {
    if (thread->record.rank == RANK_LIBRARY)
        return false;
    return thread->record.ending == THREAD_EXITED || thread->record.tid == thread->process->pid ||
           thread->index == 0;
}

/* Moves on to the thread's next node, and says whether there is one. */
static bool leave(Simulation *simulation, uint32_t thread) {
    uint32_t node = simulation->runners[thread].node++;
    if (simulation->times)
        simulation->times[node].leave_ns = simulation->now_ns;
    if (simulation->graph->nodes[node].peer == NO_NODE) {
        for (uint32_t waiter = simulation->waiters[node]; waiter;
             waiter = simulation->runners[waiter - 1].next_waiter) {
            if (simulation->runners[waiter - 1].stage == STAGE_WAITING)
                wake(simulation, waiter - 1);
        }
        simulation->waiters[node] = CAUSE_CAME;
    } else {
        simulation->runners[thread].piece_start_ns = simulation->now_ns;
        simulation->runners[thread].piece_ns = 0;
    }
    uint32_t owner = simulation->graph->nodes[node].thread;
    if (node + 1 < simulation->graph->first_node[owner + 1]) {
        simulation->runners[thread].slice = pools_first_slice(simulation->pools, node + 1);
        return true;
    }
    simulation->runners[thread].node = NO_NODE;
    simulation->runners[thread].stage = STAGE_WAKING;
    if (ends_the_run(graph_thread(simulation->graph, owner)))
        simulation->end_ns = simulation->now_ns;
    return false;
}

/* Each task's start ends one other, so there is always one to take. */
static void take_task(Simulation *simulation, uint32_t thread) {
    const Pools *pools = simulation->pools;
    const PoolTask *task =
        &g_array_index(pools->tasks, PoolTask, simulation->next_tasks[pools->of_thread[thread]]++);
    simulation->runners[thread].node = task->node;
    simulation->runners[thread].slice = task->slice;
}

/* Takes a thread whose stage is over as far as it can go without time passing. */
static void advance(Simulation *simulation, uint32_t thread) {
    Runner *runner = &simulation->runners[thread];
    for (Stage finished = runner->stage;; finished = STAGE_WAKING) {
        if (finished == STAGE_WAKING && runner->slice.ends_task)
            take_task(simulation, thread);
        else if (finished == STAGE_WAKING && !leave(simulation, thread))
            return;
        const Demand *demand = &simulation->demands[runner->node];
        float share = runner->slice.to - runner->slice.from;
        if (finished == STAGE_WAKING && share * demand->cpu_ns > 0) {
            runner->stage = STAGE_WORKING;
            runner->piece_ns += share * demand->cpu_ns;
            push(&simulation->working, simulation->served_ns + share * demand->cpu_ns, thread);
            return;
        }
        if (finished != STAGE_AWAY && share * demand->away_ns > 0) {
            delay(simulation, thread, STAGE_AWAY, share * demand->away_ns);
            return;
        }
        if (!runner->slice.ends_task && !arrive(simulation, thread))
            return;
        if (demand->always_wakes && !demand->stands_alone && demand->wait_ns > 0) {
            wake(simulation, thread);
            return;
        }
    }
}

static void run_until_idle(Simulation *simulation) {
    DueHeap *working = &simulation->working;
    DueHeap *timed = &simulation->timed;
    while (working->count > 0 || timed->count > 0) {
        double slowdown = MAX((double)working->count / simulation->cores, 1);
        double work_due_ns =
            working->count ? simulation->now_ns + (working->entries[0].at - simulation->served_ns) * slowdown
                           : INFINITY;
        DueHeap *next = timed->count && timed->entries[0].at < work_due_ns ? timed : working;
        double passing_ns = MAX((next == timed ? timed->entries[0].at : work_due_ns) - simulation->now_ns, 0);
        simulation->now_ns += passing_ns;
        simulation->served_ns += passing_ns / slowdown;
        advance(simulation, dues_pop(next->entries, &next->count).thread);
    }
}

/* The time from the last thread's end to the end of the trace. */
static double tail_ns(const Graph *graph) {
    int64_t last_ns = 0;
    for (uint32_t thread = 0; thread < graph->thread_count; thread++) {
        if (ends_the_run(graph_thread(graph, thread)))
            last_ns = MAX(last_ns, graph_last(graph, thread)->leave_ns);
    }
    return (double)MAX(graph->trace->end_ns - last_ns, 0);
}

double simulate(const Graph *graph, const Demand *demands, const Pools *pools, uint32_t cores,
                NodeTimes *times) {
    uint32_t count = graph->thread_count;
    g_autofree Runner *runners = g_new(Runner, count);
    g_autofree uint32_t *waiters = g_new0(uint32_t, graph->node_count);
    g_autofree Due *dues = g_new(Due, 2 * (size_t)count + 1);
    g_autofree uint32_t *next_tasks =
        pools ? g_memdup2(pools->first_tasks->data, pools->first_tasks->len * sizeof(uint32_t)) : NULL;
    g_autoptr(GHashTable) mutexes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GArray) pieces_ns = g_array_new(FALSE, FALSE, sizeof(double));
    Simulation simulation = {graph,
                             demands,
                             pools,
                             next_tasks,
                             times,
                             runners,
                             waiters,
                             mutexes,
                             pieces_ns,
                             cores,
                             .working = {dues, 0},
                             .timed = {dues + count, 0}};
    for (uint32_t thread = 0; thread < count; thread++)
        runners[thread] = (Runner){.node = graph->first_node[thread], .stage = STAGE_AWAY};
    for (uint32_t thread = 0; thread < count; thread++)
        advance(&simulation, thread);
    run_until_idle(&simulation);
    /* Only rounds of a barrier that damage has mixed up can still be waiting. The graph's order frees them.
     */
    for (uint32_t i = 0; i < graph->node_count; i++) {
        uint32_t thread = graph->nodes[graph->order[i]].thread;
        if (runners[thread].node == graph->order[i]) {
            wake(&simulation, thread);
            run_until_idle(&simulation);
        }
    }
    return simulation.end_ns + tail_ns(graph);
}
