#include "analysis/costs/idle_timeouts.h"

/* With fewer, a thread may just as well have ended by itself when it was joined. */
#define FEWEST_TICKS 5
#define MOST_WORK_OF_TICKER 0.1

typedef struct Marks {
    bool *wakes_another; /* by node */
    int64_t *joined_ns;  /* by thread: when another began to wait for its end, or 0 */
} Marks;

static bool is_tick(const Node *node) {
    return node->cause == NO_NODE && !node->open && (node->timed_out || node->kind == NODE_TIMER);
}

static void remove_tick(Demand *demand) {
    demand->wait_ns = 0;
    demand->on_schedule = false;
}

/* A wait that times out and is made again until its cause comes is one long wait, unless the thread gives
 * others something to do in between. */
static void merge_repeated_waits(const Graph *graph, uint32_t thread, const Marks *marks, Demand *demands) {
    const Node *awaited = NULL;
    for (uint32_t i = graph->first_node[thread + 1]; i-- > graph->first_node[thread];) {
        const Node *node = &graph->nodes[i];
        if (marks->wakes_another[i] && node->kind == NODE_POINT)
            awaited = NULL;
        else if (node->blocked && node->cause != NO_NODE && !node_wants_lock(node))
            awaited = node;
        else if (awaited && node->timed_out && is_tick(node) && node->site == awaited->site)
            remove_tick(&demands[i]);
    }
}

/* A thread that only ticks, and ends within a tick of being joined, was watching a flag. */
static bool ticks_until_joined(const Graph *graph, uint32_t thread, const Marks *marks) {
    uint32_t ticks = 0;
    uint32_t late_ticks = 0;
    double work_ns = 0;
    const Node *last = graph_last(graph, thread);
    for (const Node *node = graph_first(graph, thread); node <= last; node++) {
        if (marks->wakes_another[node - graph->nodes] && node != last)
            return false;
        work_ns += (double)node_work_ns(node) * node->cpu_share;
        ticks += is_tick(node);
        late_ticks += is_tick(node) && node->leave_ns > marks->joined_ns[thread];
    }
    double life_ns = (double)(last->leave_ns - graph_first(graph, thread)->leave_ns);
    return ticks >= FEWEST_TICKS && late_ticks == 1 && work_ns < MOST_WORK_OF_TICKER * life_ns;
}

void remove_idle_timeouts(const Graph *graph, Demand *demands) {
    g_autofree bool *wakes_another = g_new0(bool, graph->node_count);
    g_autofree int64_t *joined_ns = g_new0(int64_t, graph->thread_count);
    const Marks marks = {wakes_another, joined_ns};
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (node->cause == NO_NODE || node_wants_lock(node))
            continue;
        wakes_another[node->cause] = true;
        if (node->kind == NODE_JOIN)
            joined_ns[graph_cause(graph, node)->thread] = node->arrive_ns;
    }
    for (uint32_t thread = 0; thread < graph->thread_count; thread++) {
        merge_repeated_waits(graph, thread, &marks, demands);
        if (joined_ns[thread] == 0 || !ticks_until_joined(graph, thread, &marks))
            continue;
        for (uint32_t i = graph->first_node[thread]; i < graph->first_node[thread + 1]; i++) {
            if (is_tick(&graph->nodes[i]))
                remove_tick(&demands[i]);
        }
    }
}
