#include "analysis/costs/turns.h"

enum {
    MOST_HOLDS = 250000
};

typedef struct BusyMutex {
    bool keeps_order;
    double waits;
    double waking_ns; /* these two are sums over the waits */
    double kernel_ns;
} BusyMutex;

/* It lies in the work of `node`. */
typedef struct Cut {
    int64_t time_ns;
    uint32_t node;
    uint32_t lock;
    Turn turn;
} Cut;

typedef struct Survey {
    const Baseline *baseline;
    IdMap numbers; /* 1 + an index in `mutexes` */
    GArray *mutexes;
    GArray *cuts; /* in the order of the nodes */
} Survey;

/* Null for a lock that keeps its order. */
static BusyMutex *mutex_of(const Survey *survey, uint32_t lock) {
    uint64_t number = idmap_get(&survey->numbers, lock);
    BusyMutex *mutex = number ? &g_array_index(survey->mutexes, BusyMutex, number - 1) : NULL;
    return mutex && !mutex->keeps_order ? mutex : NULL;
}

static BusyMutex *mutex_taken_at(const Survey *survey, const Node *node) {
    return node->kind == NODE_MUTEX && node->cause != NO_NODE ? mutex_of(survey, node->object) : NULL;
}

static void find_mutexes(Survey *survey) {
    const Graph *graph = survey->baseline->graph;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (!survey->baseline->demands[node - graph->nodes].is_race)
            continue;
        uint64_t *number = idmap_at(&survey->numbers, node->object);
        *number = *number ?: g_array_append_vals(survey->mutexes, &(BusyMutex){0}, 1)->len;
        if (!node->blocked)
            continue;
        BusyMutex *mutex = mutex_of(survey, node->object);
        double waking_ns = (double)MIN(node->leave_ns - graph_released_ns(graph, node), LONGEST_WAKE_UP_NS);
        mutex->waits++;
        mutex->waking_ns += waking_ns;
        mutex->kernel_ns += MIN((double)node_wait_ns(node) * node->wait_cpu_share, waking_ns);
    }
}

static Cut cut_at(const Graph *graph, uint32_t thread, int64_t time_ns, uint32_t lock, Turn turn) {
    const Node *node = graph_node_at(graph, thread, time_ns);
    if ((time_ns > node->arrive_ns || node->kind == NODE_START) && node != graph_last(graph, thread))
        node++;
    return (Cut){CLAMP(time_ns, node_work_start_ns(node), node->arrive_ns), (uint32_t)(node - graph->nodes),
                 lock, turn};
}

/* A holder that waits for another thread could deadlock in any order but the recorded one. */
static bool waits_for_others(const Survey *survey, const Cut *take, const Cut *release) {
    for (uint32_t i = take->node; i < release->node; i++) {
        const Node *node = &survey->baseline->graph->nodes[i];
        if (!survey->baseline->demands[i].stands_alone && node->object != take->lock)
            return true;
    }
    return false;
}

static void add_cuts(Survey *survey, uint32_t thread) {
    const Graph *graph = survey->baseline->graph;
    g_autoptr(Walker) walker =
        walker_new(graph->trace, graph_thread(graph, thread), LANE_PROGRAM, 0, INT64_MAX, OPS_ON_HOLDS);
    int64_t last_release_ns = 0;
    for (const Step *step; survey->cuts->len <= 2 * MOST_HOLDS && (step = walker_next(walker));) {
        const Hold *hold = step->released;
        BusyMutex *mutex = hold ? mutex_of(survey, hold->lock) : NULL;
        if (!mutex)
            continue;
        Cut cuts[] = {cut_at(graph, thread, hold->start, hold->lock, TURN_TAKE),
                      cut_at(graph, thread, step->time, hold->lock, TURN_RELEASE)};
        mutex->keeps_order = hold->start < last_release_ns || waits_for_others(survey, &cuts[0], &cuts[1]);
        if (mutex->keeps_order)
            continue;
        g_array_append_vals(survey->cuts, cuts, 2);
        last_release_ns = step->time;
    }
}

/* Waking a thread costs the kernel about as much as that thread's own call does. */
static float cost_of_waking_ns(const BusyMutex *mutex) {
    return (float)(mutex->kernel_ns / MAX(mutex->waits, 1));
}

/* Appends the part of a node's work that leads up to the cut, and takes it out of `rest`. */
static void append_cut(Turns *turns, const Node *whole, Demand *rest, const Cut *cut,
                       const BusyMutex *mutex) {
    Node *node = &turns->graph.nodes[turns->graph.node_count];
    *node = (Node){cut->time_ns,
                   cut->time_ns,
                   whole->thread,
                   NO_NODE,
                   NO_NODE,
                   cut->lock,
                   .cpu_share = whole->cpu_share,
                   .ready_share = whole->ready_share,
                   .kind = NODE_POINT};
    float work_ns = (float)node_work_ns(node);
    Demand part = {.cpu_ns = MIN(work_ns * node->cpu_share, rest->cpu_ns),
                   .away_ns = MIN(work_ns * node_away_share(node), rest->away_ns),
                   .wait_ns = cut->turn == TURN_TAKE ? (float)(mutex->waking_ns / MAX(mutex->waits, 1))
                                                     : cost_of_waking_ns(mutex),
                   .stands_alone = true,
                   .turn = cut->turn};
    rest->cpu_ns -= part.cpu_ns;
    rest->away_ns -= part.away_ns;
    turns->demands[turns->graph.node_count++] = part;
}

/* Fills `moved` with each node's new index. */
static void copy_with_cuts(const Survey *survey, Turns *turns, uint32_t *moved) {
    const Graph *graph = survey->baseline->graph;
    guint next = 0;
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        Demand rest = survey->baseline->demands[i];
        if (mutex_taken_at(survey, node))
            rest = (Demand){(float)node_work_ns(node) * node->cpu_share, rest.away_ns, .stands_alone = true};
        for (; next < survey->cuts->len && g_array_index(survey->cuts, Cut, next).node == i; next++) {
            const Cut *cut = &g_array_index(survey->cuts, Cut, next);
            const BusyMutex *mutex = mutex_of(survey, cut->lock);
            if (mutex && node->kind != NODE_START)
                append_cut(turns, node, &rest, cut, mutex);
        }
        moved[i] = turns->graph.node_count++;
        turns->graph.nodes[moved[i]] = *node;
        turns->demands[moved[i]] = rest;
    }
}

static void renumber(const Graph *graph, Graph *copy, const uint32_t *moved) {
    uint32_t *order = copy->order;
    for (uint32_t i = 0; i < graph->node_count; i++) {
        Node *node = &copy->nodes[moved[i]];
        node->cause = node->cause == NO_NODE ? NO_NODE : moved[node->cause];
        node->peer = node->peer == NO_NODE ? NO_NODE : moved[node->peer];
        uint32_t next = graph->order[i];
        for (uint32_t part = next > 0 ? moved[next - 1] + 1 : 0; part <= moved[next]; part++)
            *order++ = part;
    }
    for (uint32_t thread = 0; thread < graph->thread_count; thread++)
        copy->first_node[thread] = moved[graph->first_node[thread]];
    copy->first_node[graph->thread_count] = copy->node_count;
}

/* A release is recorded before it wakes anyone, so that cost lies in the work that follows. */
static void remove_wakes(const Survey *survey, Turns *turns) {
    const Graph *graph = &turns->graph;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        const BusyMutex *mutex = node->blocked ? mutex_taken_at(survey, node) : NULL;
        if (!mutex || graph_cause(graph, node)->kind == NODE_END)
            continue;
        Demand *after = &turns->demands[node->cause + 1];
        after->cpu_ns = MAX(after->cpu_ns - cost_of_waking_ns(mutex), 0);
    }
}

static Turns *cut_graph(const Survey *survey) {
    const Graph *graph = survey->baseline->graph;
    size_t room = (size_t)graph->node_count + survey->cuts->len;
    Turns *turns = g_new(Turns, 1);
    *turns = (Turns){*graph, g_new(Demand, room)};
    turns->graph.nodes = g_new(Node, room);
    turns->graph.order = g_new(uint32_t, room);
    turns->graph.first_node = g_new(uint32_t, graph->thread_count + 1);
    turns->graph.node_count = 0;
    g_autofree uint32_t *moved = g_new(uint32_t, graph->node_count);
    copy_with_cuts(survey, turns, moved);
    renumber(graph, &turns->graph, moved);
    remove_wakes(survey, turns);
    return turns;
}

Turns *turns_new(const Baseline *baseline) {
    const Graph *graph = baseline->graph;
    if (graph_is_folded(graph) || graph->node_count > 2 * MOST_HOLDS)
        return NULL;
    g_autoptr(GArray) mutexes = g_array_new(FALSE, FALSE, sizeof(BusyMutex));
    g_autoptr(GArray) cuts = g_array_new(FALSE, FALSE, sizeof(Cut));
    Survey survey = {baseline, .mutexes = mutexes, .cuts = cuts};
    find_mutexes(&survey);
    for (uint32_t thread = 0; mutexes->len > 0 && thread < graph->thread_count; thread++)
        add_cuts(&survey, thread);
    Turns *turns = cuts->len > 0 && cuts->len <= 2 * MOST_HOLDS ? cut_graph(&survey) : NULL;
    idmap_clear(&survey.numbers);
    return turns;
}

void turns_free(Turns *turns) {
    g_free(turns->graph.nodes);
    g_free(turns->graph.order);
    g_free(turns->graph.first_node);
    g_free(turns->demands);
    g_free(turns);
}
