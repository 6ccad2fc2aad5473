#include "analysis/waits/lock_signs.h"

enum {
    /* An address may serve as something else now and then, once its lock is freed. */
    WEIGHT_AGAINST = 9,
    /* A thread that competes for a lock waits for it at least once for so many waits that it ends. */
    MOST_WAKES_A_WAIT = 20
};

/* The only conditions in CPython's global state are those of its lock. */
#define INTERPRETERS_STATE "_PyRuntime+"
/* Where HotSpot hands a monitor to the next thread. */
#define MONITORS_EXIT "ObjectMonitor::ExitEpilog"

/* A lock is given back by the thread that took it, to one other. Taking a free futex leaves no event, so a
 * wake by any other thread says nothing. */
void lock_signs_add(LockSigns *signs, const Step *step, WireObjectKind kind) {
    if (kind != OBJECT_FUTEX && kind != OBJECT_SEMAPHORE)
        return;
    Call call = step_call(step);
    WireShape shape = step_shape(step);
    bool is_futex = kind == OBJECT_FUTEX;
    int64_t sign = 0;
    if (step->op == OP_WAKE && shape != SHAPE_END) {
        bool is_taker = idmap_get(&signs->takers, call.object) == step->thread->id;
        sign = is_futex ? (call.detail == 1 ? is_taker : -WEIGHT_AGAINST) : (is_taker ? 1 : -WEIGHT_AGAINST);
    } else if (step->op == OP_WAIT && shape != SHAPE_BEGIN) {
        if (step_has_result(step) && call.result >= 0)
            *idmap_at(&signs->takers, call.object) = step->thread->id;
        if (is_futex && call.detail == FUTEX_IN_LOCK)
            *idmap_at(&signs->lock_sites, step->site) = 1;
        sign = is_futex && call.detail != FUTEX_LIKE_LOCK ? -WEIGHT_AGAINST : 0;
    }
    if (sign)
        *idmap_at(&signs->scores, call.object) += (uint64_t)sign;
}

void lock_signs_clear(LockSigns *signs) {
    idmap_clear(&signs->takers);
    idmap_clear(&signs->scores);
    idmap_clear(&signs->lock_sites);
}

static bool is_in_lock_code(const Graph *graph, const LockSigns *signs, const Node *node) {
    if (node->kind == NODE_COND && node->cause != NO_NODE)
        return g_str_has_prefix(trace_site(graph->trace, graph_cause(graph, node)->site)->function,
                                MONITORS_EXIT);
    return node->kind == NODE_FUTEX && idmap_get(&signs->lock_sites, node->site);
}

/* Abseil and Java wait for a condition in the same code as for a lock. So most of a site's waits must be
 * ended by threads that have to wait too. */
static void mark_parked_waits(Graph *graph, const LockSigns *signs) {
    Node *end = graph->nodes + graph->node_count;
    g_autofree int64_t *credits = g_new0(int64_t, graph->thread_count);
    for (const Node *node = graph->nodes; node < end; node++) {
        if (!is_in_lock_code(graph, signs, node) || node->cause == NO_NODE)
            continue;
        credits[node->thread] += MOST_WAKES_A_WAIT;
        credits[graph_cause(graph, node)->thread]--;
    }
    g_auto(IdMap) scores = {0};
    for (const Node *node = graph->nodes; node < end; node++) {
        if (is_in_lock_code(graph, signs, node) && node->cause != NO_NODE)
            *idmap_at(&scores, node->site) += credits[graph_cause(graph, node)->thread] >= 0 ? 1 : UINT64_MAX;
    }
    for (Node *node = graph->nodes; node < end; node++) {
        node->parked = is_in_lock_code(graph, signs, node) && (int64_t)idmap_get(&scores, node->site) > 0;
        node->as_lock |= node->parked;
    }
}

void mark_built_locks(Graph *graph, const LockSigns *signs) {
    for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (node->kind == NODE_COND)
            node->as_lock =
                g_str_has_prefix(trace_object(graph->trace, node->object)->name, INTERPRETERS_STATE);
        else if (node->kind == NODE_FUTEX || node->kind == NODE_SEMAPHORE)
            node->as_lock = (int64_t)idmap_get(&signs->scores, node->object) > 0;
    }
    mark_parked_waits(graph, signs);
}
