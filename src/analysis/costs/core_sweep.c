#include "analysis/costs/core_sweep.h"

#include "analysis/mpi/mpi_world.h"
#include "model/heap.h"
#include "model/search.h"

/* A thread counts as a worker if it wants a CPU for this much of its life. */
#define LEAST_WORKER_SHARE 0.05

/* Shares are summed in fixed point, so that what is added and taken away again leaves nothing. */
#define ONE 65536

/* Claims on idle cores, in order of precedence. */
typedef enum Claim {
    CLAIM_READY,
    CLAIM_UNSEEN,
    CLAIM_HELD_UP,
    CLAIM_DEPENDENT,
    CLAIM_ASLEEP,
    CLAIM_NONE
} Claim;

typedef struct Cursor {
    int64_t until_ns;
    const Node *node;
    bool is_worker;
    bool serves_ranks;
    enum {
        UNBORN,
        WORKING,
        WAITING
    } phase;
    double mark;      /* the integral that its phase draws on, when that began */
    double work_mark; /* `cpu` at the start of its work */
    double folded_mark;
    double folded_cost; /* of the waits that its next one stands for */
    /* At the start of its stint. */
    double cpu_mark;
    double crowd_mark;
    double company_mark;
    double own_cpu_ns; /* since then */
    double alongside_ns;
} Cursor;

typedef struct Sweep {
    const Graph *graph;
    const Selection *window;
    uint32_t cores;
    CoreSweep result;
    int64_t now_ns;

    int64_t on_cpu;
    int64_t work_on_cpu;
    int64_t claims[CLAIM_NONE + 1];
    int working;
    int in_io;

    /* Integrals over time. */
    double granted[CLAIM_NONE + 1]; /* cores for each thread with that claim */
    double spare;                   /* cores for each thread at work */
    double cpu;
    double crowd;   /* of CPU times the other threads at work */
    double company; /* of CPU times their share of those at work */
    double *cpu_at; /* when each node was left */
} Sweep;

static Claim claim_of(const Cursor *cursor) {
    const Node *node = cursor->node;
    if (node_wants_lock(node) || node->kind == NODE_STALL || node->kind == NODE_GAP || node->kind == NODE_IO)
        return CLAIM_HELD_UP;
    if (node->kind == NODE_JOIN || node->kind == NODE_CHILD || cursor->serves_ranks)
        return CLAIM_NONE;
    if (node->cause != NO_NODE || node_is_mpi(node))
        return CLAIM_DEPENDENT;
    bool never_woken = node->open && node->kind >= NODE_COND && node->kind <= NODE_BARRIER;
    return cursor->is_worker && !never_woken ? CLAIM_ASLEEP : CLAIM_NONE;
}

/* Work that is nearly all spent blocked is a wait that no call shows. */
static bool is_active(const Node *node) {
    return node->cpu_share + node->ready_share >= LEAST_WORKER_SHARE * (1 - node->folded_share);
}

static int64_t fixed(float share) {
    return (int64_t)(share * ONE);
}

/* Adds a thread's present phase to the sums, or takes it out. */
static void count(Sweep *sweep, const Cursor *cursor, int sign) {
    const Node *node = cursor->node;
    if (cursor->phase == WORKING) {
        int64_t cpu = fixed(node->cpu_share);
        int64_t ready = fixed(node->ready_share);
        int64_t folded = fixed(node->folded_share);
        sweep->claims[CLAIM_DEPENDENT] += sign * folded;
        sweep->working += sign * is_active(node);
        sweep->on_cpu += sign * cpu;
        sweep->work_on_cpu += sign * cpu;
        sweep->claims[CLAIM_READY] += sign * ready;
        sweep->claims[CLAIM_UNSEEN] += cursor->is_worker ? sign * MAX(ONE - cpu - ready - folded, 0) : 0;
    } else if (cursor->phase == WAITING) {
        sweep->on_cpu += sign * fixed(node_wait_load(node));
        sweep->claims[claim_of(cursor)] += sign * (ONE - fixed(node_wait_load(node)));
        sweep->in_io += sign * waits_for_io(sweep->graph, node);
    }
}

static void advance(Sweep *sweep, int64_t to_ns) {
    double ns = (double)(to_ns - sweep->now_ns);
    sweep->now_ns = to_ns;
    CoreSweep *result = &sweep->result;
    int64_t idle = MAX((int64_t)sweep->cores * ONE - sweep->on_cpu, 0);
    for (Claim claim = 0; claim < CLAIM_NONE && idle > 0; claim++) {
        int64_t granted = MIN(sweep->claims[claim], idle);
        if (granted == 0)
            continue;
        idle -= granted;
        sweep->granted[claim] += ns * (double)granted / (double)sweep->claims[claim];
        if (claim <= CLAIM_UNSEEN)
            *(claim == CLAIM_READY ? &result->ready_ns : &result->unseen_ns) += ns * (double)granted / ONE;
    }
    if (sweep->working == 0) {
        *(sweep->in_io ? &result->io_ns : &result->idle_ns) += ns * (double)idle / ONE;
        return;
    }
    int64_t unused = MIN(idle, (int64_t)(sweep->cores - result->usable) * ONE);
    result->unused_ns += ns * (double)unused / ONE;
    sweep->spare += ns * (double)(idle - unused) / ONE / sweep->working;
    double cpu_ns = ns * (double)sweep->work_on_cpu / ONE;
    sweep->cpu += cpu_ns;
    if (sweep->working > 1) {
        result->parallel_ns += cpu_ns;
        sweep->crowd += cpu_ns * (sweep->working - 1);
        sweep->company += cpu_ns * (sweep->working - 1) / sweep->working;
    }
}

static void end_work(Sweep *sweep, Cursor *cursor, uint32_t index) {
    const Node *node = cursor->node;
    sweep->result.spare_costs[index] = is_active(node) ? (float)(sweep->spare - cursor->mark) : 0;
    double own_ns = (double)selection_overlap_ns(sweep->window, node_work_start_ns(node), node->arrive_ns) *
                    node->cpu_share;
    cursor->folded_cost += (sweep->granted[CLAIM_DEPENDENT] - cursor->folded_mark) * node->folded_share;
    cursor->own_cpu_ns += own_ns;
    cursor->alongside_ns += MAX(sweep->cpu - cursor->work_mark - own_ns, 0) * node->cpu_share;
    if (!sweep->result.ends_stint[index])
        return;
    double others_ns = MAX(sweep->cpu - cursor->cpu_mark - cursor->own_cpu_ns, 0);
    double company = sweep->company - cursor->company_mark;
    double rivals = company > 1 ? (sweep->crowd - cursor->crowd_mark) / company - 1 : 1;
    sweep->result.stints[index] =
        (Stint){(float)others_ns, (float)cursor->alongside_ns, (float)(others_ns / MAX(rivals, 1))};
}

static void end_wait(Sweep *sweep, Cursor *cursor, uint32_t index) {
    const Node *node = cursor->node;
    sweep->result.wait_costs[index] =
        (float)((sweep->granted[claim_of(cursor)] - cursor->mark) * (1 - node_wait_load(node)));
    if (cursor->folded_cost > 0 && node->blocked && !node_is_milestone(node)) {
        sweep->result.wait_costs[index] += (float)cursor->folded_cost;
        cursor->folded_cost = 0;
    }
    sweep->result.folded_ns += node->kind == NODE_END ? cursor->folded_cost : 0;
    cursor->folded_mark = sweep->granted[CLAIM_DEPENDENT];
    sweep->cpu_at[index] = cursor->work_mark = sweep->cpu;
    if (!sweep->result.ends_stint[index])
        return;
    /* Threads that are released together may wake at different times, but their stints begin together. */
    bool was_released =
        node->cause != NO_NODE && graph_cause(sweep->graph, node)->leave_ns >= node->arrive_ns;
    cursor->cpu_mark =
        was_released && sweep->cpu_at[node->cause] > 0 ? sweep->cpu_at[node->cause] : sweep->cpu;
    cursor->crowd_mark = sweep->crowd;
    cursor->company_mark = sweep->company;
    cursor->own_cpu_ns = 0;
    cursor->alongside_ns = 0;
}

/* Moves a thread on to its next phase. False once it has ended. */
static bool turn(Sweep *sweep, Cursor *cursor) {
    uint32_t index = (uint32_t)(cursor->node - sweep->graph->nodes);
    count(sweep, cursor, -1);
    if (cursor->phase == WAITING) {
        end_wait(sweep, cursor, index);
        if (cursor->node->kind == NODE_END)
            return false;
        cursor->node++;
        cursor->phase = WORKING;
        cursor->mark = sweep->spare;
        cursor->until_ns = cursor->node->arrive_ns;
    } else {
        if (cursor->phase == WORKING)
            end_work(sweep, cursor, index);
        cursor->phase = WAITING;
        cursor->mark = sweep->granted[claim_of(cursor)];
        cursor->until_ns = cursor->node->leave_ns;
    }
    count(sweep, cursor, 1);
    return true;
}

static bool is_meeting(const Node *node) {
    if (node->kind == NODE_START || node->kind == NODE_END)
        return true;
    return node->cause != NO_NODE && !node_wants_lock(node) &&
           (node->blocked || node->kind == NODE_JOIN || node->kind == NODE_CHILD);
}

static bool *find_stint_ends(const Graph *graph) {
    bool *ends = g_new0(bool, graph->node_count);
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        if (!is_meeting(node))
            continue;
        ends[i] = true;
        if (node->cause != NO_NODE)
            ends[node->cause] = true;
    }
    return ends;
}

static bool is_worker(const Graph *graph, uint32_t thread) {
    int64_t wanting_ns = 0;
    if (serves_ranks(graph_thread(graph, thread)))
        return false;
    for (const Node *node = graph_first(graph, thread); node <= graph_last(graph, thread); node++) {
        wanting_ns += (int64_t)((double)node_work_ns(node) * (node->cpu_share + node->folded_share));
        if (node_wants_lock(node) || node->kind == NODE_IO || node->kind == NODE_BARRIER || node_is_mpi(node))
            wanting_ns += node_wait_ns(node);
    }
    int64_t life_ns = graph_last(graph, thread)->leave_ns - graph_first(graph, thread)->leave_ns;
    return (double)wanting_ns >= LEAST_WORKER_SHARE * (double)life_ns;
}

/* The most workers that were alive at once. */
static uint32_t peak_workers(const Graph *graph, const Cursor *cursors, size_t count) {
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (const Cursor *cursor = cursors; cursor < cursors + count; cursor++) {
        /* Twice the time, and 1 for a start. */
        int64_t both[] = {cursor->node->leave_ns * 2 + 1,
                          graph_last(graph, cursor->node->thread)->leave_ns * 2};
        if (cursor->is_worker)
            g_array_append_vals(changes, both, 2);
    }
    g_array_sort(changes, compare_int64);
    int alive = 0;
    int peak = 0;
    for (guint i = 0; i < changes->len; i++) {
        alive += g_array_index(changes, int64_t, i) & 1 ? 1 : -1;
        peak = MAX(peak, alive);
    }
    return (uint32_t)peak;
}

typedef struct Turn {
    int64_t at_ns;
    Cursor *cursor;
} Turn;

#define TURNS_BEFORE(a, b) ((a).at_ns < (b).at_ns)
DEFINE_HEAP(turns, Turn, TURNS_BEFORE)

CoreSweep core_sweep(const Graph *graph, const Selection *window, uint32_t cores) {
    uint32_t nodes = graph->node_count;
    g_autofree double *cpu_at = g_new0(double, nodes);
    Sweep sweep = {graph,
                   window,
                   cores,
                   .now_ns = window->from_ns,
                   .cpu_at = cpu_at,
                   .result = {g_new0(float, nodes), g_new0(float, nodes), find_stint_ends(graph),
                              .stints = g_new0(Stint, nodes)}};
    size_t count = 0;
    g_autofree Cursor *cursors = g_new(Cursor, window->threads->len);
    g_autofree Turn *turns = g_new(Turn, window->threads->len);
    for (size_t i = 0; i < window->threads->len; i++) {
        uint32_t thread = ((const TraceThread *)window->threads->pdata[i])->index;
        const Node *first = graph_first(graph, thread);
        cursors[i] = (Cursor){first->arrive_ns, first, is_worker(graph, thread),
                              serves_ranks(graph_thread(graph, thread))};
        turns_push(turns, &count, (Turn){first->arrive_ns, &cursors[i]});
    }
    /* A program with one worker is serial code on any number of cores. */
    uint32_t workers = peak_workers(graph, cursors, count);
    sweep.result.usable = workers > 1 ? MIN(workers, cores) : cores;
    while (count > 0) {
        int64_t time_ns = MIN(turns[0].at_ns, window->to_ns);
        if (time_ns > sweep.now_ns)
            advance(&sweep, time_ns);
        if (turn(&sweep, turns[0].cursor)) {
            turns[0].at_ns = turns[0].cursor->until_ns;
            turns_settle(turns, count);
        } else {
            turns_pop(turns, &count);
        }
    }
    advance(&sweep, MAX(window->to_ns, sweep.now_ns));
    return sweep.result;
}

void core_sweep_clear(CoreSweep *sweep) {
    g_free(sweep->wait_costs);
    g_free(sweep->spare_costs);
    g_free(sweep->ends_stint);
    g_free(sweep->stints);
}
