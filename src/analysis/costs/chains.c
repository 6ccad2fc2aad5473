#include "analysis/costs/chains.h"

#include "analysis/mpi/mpi_world.h"

/* Nodes are visited last first, so all that falls on one is known when it is reached. A rate is a cost per
 * ns. Where costs that end together are merged, their sum over their summed rates is the length they cover.
 */
typedef struct Walk {
    const Graph *graph;
    const Selection *window;
    bool stop_at_locks;
    Charges charges; /* work_extent holds a rate until its node is visited */
    float *passed;   /* to each wait, from later ones */
    float *passed_rates;
    double *rate_changes; /* going back past the end of each node */
    double *folded_costs; /* for each thread, on the folded waits since the node in hand */
} Walk;

static int64_t within(const Walk *walk, int64_t time_ns) {
    return CLAMP(time_ns, walk->window->from_ns, walk->window->to_ns);
}

/* The first node up to `last` that is left after `time_ns`. It is usually near. */
static uint32_t node_after(const Graph *graph, uint32_t last, int64_t time_ns) {
    uint32_t first = graph->first_node[graph->nodes[last].thread];
    uint32_t stride = 1;
    for (; last - first >= stride && graph->nodes[last - stride].leave_ns > time_ns; stride *= 2)
        last -= stride;
    while ((stride /= 2) > 0) {
        if (last - first >= stride && graph->nodes[last - stride].leave_ns > time_ns)
            last -= stride;
    }
    return last;
}

static void add_to_wait(Walk *walk, uint32_t index, int64_t ns, double rate) {
    if (ns <= 0)
        return;
    walk->passed[index] += (float)(rate * (double)ns);
    walk->passed_rates[index] += (float)rate;
}

/* Charges the part of a node from `from_ns` on. Before a thread's start, its creator is to blame. */
static void add_to_node(Walk *walk, uint32_t index, int64_t from_ns, double rate) {
    const Node *node = &walk->graph->nodes[index];
    int64_t arrive_ns = within(walk, node->arrive_ns);
    add_to_wait(walk, index,
                within(walk, node->leave_ns) - (node->kind == NODE_START ? from_ns : MAX(from_ns, arrive_ns)),
                rate);
    if (node->kind != NODE_START && from_ns < arrive_ns) {
        walk->charges.on_work[index] += (float)(rate * (double)(arrive_ns - from_ns));
        walk->charges.work_extent[index] += (float)rate;
    }
}

/* Charges a thread from `from_ns` to the end of its node `last`. */
static void spread(Walk *walk, uint32_t last, int64_t from_ns, double rate) {
    uint32_t first = node_after(walk->graph, last, from_ns);
    walk->rate_changes[last] += rate;
    walk->rate_changes[first] -= rate;
    add_to_node(walk, first, from_ns, rate);
}

/* The node at which a lock came from another thread, for a hold that began at about `held_since_ns`. */
static uint32_t handover_before(const Graph *graph, uint32_t release, uint32_t lock, int64_t held_since_ns) {
    int64_t rounding_ns = (int64_t)(graph->nodes[release].held_ns / 1e6F) + 1;
    uint32_t index = node_after(graph, release, held_since_ns - rounding_ns - 1);
    const Node *node = &graph->nodes[index];
    return node_is_lock(node) && node->object == lock && node->leave_ns <= held_since_ns + rounding_ns
               ? index
               : NO_NODE;
}

static void spread_over_holds(Walk *walk, const Node *wait, int64_t from_ns, double rate) {
    const Node *release = graph_cause(walk->graph, wait);
    int64_t released_ns = within(walk, release->leave_ns);
    int64_t taken_ns = release->leave_ns - (int64_t)release->held_ns;
    int64_t held_since_ns = MAX(within(walk, taken_ns), from_ns);
    uint32_t earlier =
        held_since_ns > from_ns ? handover_before(walk->graph, wait->cause, wait->object, taken_ns) : NO_NODE;
    /* A holder that worked throughout took it again and again, and its last hold stands for all. */
    bool stands_for_all = held_since_ns < released_ns && node_work_start_ns(release) <= from_ns;
    if (earlier != NO_NODE)
        add_to_wait(walk, earlier, held_since_ns - from_ns, rate);
    else if (stands_for_all)
        rate *= (double)(released_ns - from_ns) / (double)(released_ns - held_since_ns);
    else
        held_since_ns = from_ns;
    if (held_since_ns < released_ns)
        spread(walk, wait->cause, held_since_ns, rate);
}

/* Passes on a cost that covers the last `length_ns` of a node's wait. */
static void pass_on(Walk *walk, uint32_t index, double cost, double length_ns) {
    const Node *node = &walk->graph->nodes[index];
    int64_t leave_ns = within(walk, node->leave_ns);
    int64_t from_ns = within(walk, leave_ns - (int64_t)MIN(length_ns + 0.5, (double)leave_ns));
    const Node *cause = graph_cause(walk->graph, node);
    int64_t released_ns = cause ? within(walk, cause->leave_ns) : from_ns;
    if (released_ns <= from_ns || (walk->stop_at_locks && (node_wants_lock(node) || node_is_mpi(node)))) {
        walk->charges.on_wait[index] += (float)cost;
        return;
    }
    double rate = cost / (double)(leave_ns - from_ns);
    walk->charges.on_wait[index] += (float)(rate * (double)(leave_ns - released_ns));
    if (node_is_lock(node))
        spread_over_holds(walk, node, from_ns, rate);
    else
        spread(walk, node->cause, from_ns, rate);
}

static void visit(Walk *walk, uint32_t index, double *rate) {
    const Node *node = &walk->graph->nodes[index];
    Charges *charges = &walk->charges;
    int64_t start_ns = within(walk, node_work_start_ns(node));
    /* What rounding leaves of rates that have ended must not run on through the thread. */
    double largest = MAX(*rate, ABS(walk->rate_changes[index]));
    *rate += walk->rate_changes[index];
    if (*rate <= largest * 1e-9)
        *rate = 0;
    else
        add_to_node(walk, index, start_ns, *rate);

    double own = charges->on_wait[index];
    charges->on_wait[index] = 0;
    double *folded = &walk->folded_costs[node->thread];
    if (*folded > 0 && node->blocked && !node_is_milestone(node) &&
        within(walk, node->leave_ns) > within(walk, node->arrive_ns)) {
        own += *folded;
        *folded = 0;
    }
    *folded += charges->on_work[index] * node->folded_share;
    if (own > 0)
        pass_on(walk, index, own,
                (double)selection_overlap_ns(walk->window, node->arrive_ns, node->leave_ns));
    if (walk->passed[index] > 0)
        pass_on(walk, index, walk->passed[index], (double)walk->passed[index] / walk->passed_rates[index]);
    if (charges->on_work[index] > 0) {
        float whole = charges->work_extent[index] * (float)(within(walk, node->arrive_ns) - start_ns);
        charges->work_extent[index] = MIN(charges->on_work[index] / whole, 1.0F);
    }
}

static void excuse(const Graph *graph, uint32_t thread, Charges *charges) {
    for (uint32_t i = graph->first_node[thread]; i < graph->first_node[thread + 1]; i++) {
        charges->on_wait[i] += charges->on_work[i];
        charges->on_work[i] = 0;
    }
}

Charges charge_through_chains(const Graph *graph, const Selection *window, float *costs, bool stop_at_locks) {
    uint32_t count = graph->node_count;
    g_autofree float *passed = g_new0(float, count);
    g_autofree float *passed_rates = g_new0(float, count);
    g_autofree double *rate_changes = g_new0(double, count);
    g_autofree double *rates = g_new0(double, graph->thread_count);
    g_autofree double *folded_costs = g_new0(double, graph->thread_count);
    Walk walk = {graph,  window,       stop_at_locks, {g_new0(float, count), g_new0(float, count), costs},
                 passed, passed_rates, rate_changes,  folded_costs};
    for (uint32_t i = count; i-- > 0;)
        visit(&walk, graph->order[i], &rates[graph->nodes[graph->order[i]].thread]);
    for (uint32_t thread = 0; thread < graph->thread_count; thread++) {
        walk.charges.folded_ns += folded_costs[thread];
        if (serves_ranks(graph_thread(graph, thread)))
            excuse(graph, thread, &walk.charges);
    }
    return walk.charges;
}

void charges_clear(Charges *charges) {
    g_free(charges->on_work);
    g_free(charges->work_extent);
    g_free(charges->on_wait);
}
