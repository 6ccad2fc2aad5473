#include "analysis/costs/idle_holds.h"

#include "analysis/costs/cores.h"
#include "store/walker.h"

#define LEAST_IDLE_SHARE 0.75

/* Nodes of one thread. */
typedef struct Held {
    const Node *taken;
    const Node *released;
    int64_t from_ns;
    int64_t idle_ns;
} Held;

/* A holder that has just sent something waits for the answer, and the others for it. */
static bool begins_with_request(const Graph *graph, const Held *hold) {
    g_autoptr(Walker) walker =
        walker_new(graph->trace, graph_thread(graph, hold->taken->thread), LANE_PROGRAM, hold->from_ns,
                   hold->taken[1].arrive_ns, OP_BIT(OP_WRITE));
    return walker_next(walker) != NULL;
}

/* Its waits for another thread or the outside, if it begins with one. What seems one hold of a lock that the
 * program built may be several, since a release that wakes nobody leaves no node. */
static int64_t idle_ns_of(const Held *hold) {
    if (!node_is_handover(hold->taken + 1))
        return 0;
    int64_t ns = 0;
    for (const Node *node = hold->taken + 1; node < hold->released; node++)
        ns += node_is_handover(node) && node->arrive_ns >= hold->from_ns ? node_wait_ns(node) : 0;
    return ns;
}

/* Threads that each read a connection of their own could do so at once. */
static bool reads_elsewhere_than_last_holder(const Graph *graph, const Held *hold) {
    const Node *release = graph_cause(graph, hold->taken);
    const Node *own = hold->taken + 1;
    return release && release[-1].kind == NODE_MESSAGE && own->kind == NODE_MESSAGE &&
           release[-1].object != own->object;
}

bool is_held_while_idle(const Graph *graph, const Node *wait) {
    Held hold = {0};
    Held idlest = {0};
    double held_ns = 0;
    double idle_ns = 0;
    for (const Node *node = graph_first(graph, wait->thread); node < graph_last(graph, wait->thread);
         node++) {
        if (node->object != wait->object)
            continue;
        if (node->kind == NODE_POINT && hold.taken) {
            hold.released = node;
            hold.from_ns =
                node->held_ns > 0 ? node->leave_ns - whole_ns(node->held_ns) : hold.taken->leave_ns;
            hold.idle_ns = idle_ns_of(&hold);
            held_ns += (double)node->leave_ns - (double)hold.from_ns;
            idle_ns += (double)hold.idle_ns;
            idlest = hold.idle_ns > idlest.idle_ns ? hold : idlest;
        }
        hold.taken = node_wants_lock(node) ? node : NULL;
    }
    return idlest.taken && idle_ns >= LEAST_IDLE_SHARE * held_ns &&
           !reads_elsewhere_than_last_holder(graph, &idlest) && !begins_with_request(graph, &idlest);
}
