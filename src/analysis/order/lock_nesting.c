#include "analysis/order/lock_nesting.h"

#include "analysis/events/holds.h"
#include "analysis/order/hazards.h"
#include "analysis/workers.h"

/* In place of a thread or an outer lock, where a nesting has had several or none. */
#define VARIOUS UINT32_MAX

/* One lock was taken inside another. */
typedef struct Edge {
    uint32_t outer;
    uint32_t inner;
    uint32_t thread;
    uint32_t guard; /* the first lock that was held each time, if that was a third and not shared */
} Edge;

typedef struct Share {
    GArray *edges;
    /* These give 1 + an edge's position. Most of a million locks are the outer one of a single edge. */
    DenseMap first_places; /* by its outer lock */
    IdMap other_places;    /* by its two locks */
    GArray *signals;
    bool was_too_deep;
} Share;

typedef struct Survey {
    Trace *trace;
    const LockNesting *nesting;
    Share *shares;
} Survey;

typedef struct Vertex {
    uint32_t lock;
    uint32_t next_edge; /* 1 + the position of one that has not been followed, or 0 */
    uint32_t order;     /* in which the search came to it, from 1 */
    uint32_t lowest;
    uint32_t parent;
    uint32_t component; /* 1 + its first vertex, once that is known */
    uint32_t thread;    /* these two are for a component's first vertex, as in an Edge; 0 without edges */
    uint32_t guard;
} Vertex;

bool call_gives_up(const Trace *trace, uint32_t site) {
    const char *name = trace_site(trace, site)->name;
    return strstr(name, "try") || strstr(name, "timed") || strstr(name, "_clock") || strstr(name, "_test_");
}

static uint32_t agreed(uint32_t so_far, uint32_t next) {
    return so_far == 0 || so_far == next ? next : VARIOUS;
}

static void add_edge(Share *share, Edge edge) {
    uint64_t *place = dense_map_at(&share->first_places, edge.outer);
    if (*place != 0 && g_array_index(share->edges, Edge, *place - 1).inner != edge.inner)
        place = idmap_at(&share->other_places, (uint64_t)edge.outer << 32 | edge.inner);
    if (*place == 0)
        *place = g_array_append_val(share->edges, edge)->len;
    Edge *known = &g_array_index(share->edges, Edge, *place - 1);
    known->thread = agreed(known->thread, edge.thread);
    known->guard = agreed(known->guard, edge.guard);
}

static void add_edges(Share *share, const Step *step, uint32_t inner) {
    const ThreadState *state = step->state;
    if (state->hold_count > MOST_NESTED_LOCKS) {
        share->was_too_deep = true;
        return;
    }
    for (uint32_t i = 0; i < state->hold_count; i++) {
        const Hold *first = &state->holds[0];
        uint32_t guard = i == 0 || first->shared || first->lock == inner ? VARIOUS : first->lock;
        if (state->holds[i].lock != inner && state->holds[i].lock != 0)
            add_edge(share, (Edge){state->holds[i].lock, inner, step->thread->index + 1, guard});
    }
}

static bool is_held(const ThreadState *state, uint32_t lock) {
    for (uint32_t i = 0; i < state->hold_count; i++) {
        if (state->holds[i].lock == lock)
            return true;
    }
    return false;
}

static void survey_thread(void *context, guint worker, size_t index) {
    const Survey *survey = context;
    Share *share = &survey->shares[worker];
    g_autoptr(Walker) walker = walker_new(survey->trace, survey->trace->threads->pdata[index], LANE_PROGRAM,
                                          0, INT64_MAX, OPS_THAT_NEST | OP_BIT(OP_UNLOCK));
    for (const Step *step; (step = walker_next(walker));) {
        uint32_t inner = nested_lock(survey->nesting, step);
        if (inner) {
            add_edges(share, step, inner);
        } else if (G_UNLIKELY(step->op == OP_UNLOCK && !step->released) && step_has_result(step)) {
            Call call = step_call(step);
            if (call.result == 0 && !is_held(step->state, call.object))
                g_array_append_val(share->signals, call.object);
        }
    }
}

static uint32_t vertex_for(GArray *vertices, DenseMap *by_lock, uint32_t lock) {
    uint64_t *place = dense_map_at(by_lock, lock);
    if (*place == 0)
        *place = g_array_append_vals(vertices, &(Vertex){.lock = lock}, 1)->len;
    return (uint32_t)*place - 1;
}

/* Tarjan's search for strongly connected components, without recursion. `following` chains each vertex's
 * edges. */
static void search_from(Vertex *vertices, const Edge *edges, const uint32_t *following, uint32_t root,
                        GArray *stack) {
    uint32_t order = 0;
    vertices[root].parent = VARIOUS;
    for (uint32_t at = root; at != VARIOUS;) {
        Vertex *vertex = &vertices[at];
        if (vertex->order == 0) {
            vertex->order = vertex->lowest = ++order;
            g_array_append_val(stack, at);
        }
        if (vertex->next_edge) {
            uint32_t next = edges[vertex->next_edge - 1].inner;
            if (vertices[next].order == 0) {
                vertices[next].parent = at;
                at = next;
                continue;
            }
            if (!vertices[next].component)
                vertex->lowest = MIN(vertex->lowest, vertices[next].lowest);
            vertex->next_edge = following[vertex->next_edge - 1];
            continue;
        }
        while (vertex->lowest == vertex->order && !vertex->component) {
            vertices[g_array_index(stack, uint32_t, stack->len - 1)].component = at + 1;
            g_array_set_size(stack, stack->len - 1);
        }
        at = vertex->parent;
    }
}

/* The edges' locks become positions among the vertices. */
static GArray *find_components(GArray *edge_list) {
    Edge *edges = (Edge *)edge_list->data;
    GArray *vertices = g_array_new(FALSE, FALSE, sizeof(Vertex));
    g_auto(DenseMap) by_lock = {0};
    g_autofree uint32_t *following = g_new(uint32_t, edge_list->len);
    for (guint i = 0; i < edge_list->len; i++) {
        edges[i].outer = vertex_for(vertices, &by_lock, edges[i].outer);
        edges[i].inner = vertex_for(vertices, &by_lock, edges[i].inner);
        following[i] = g_array_index(vertices, Vertex, edges[i].outer).next_edge;
        g_array_index(vertices, Vertex, edges[i].outer).next_edge = i + 1;
    }
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (guint i = 0; i < vertices->len; i++) {
        if (g_array_index(vertices, Vertex, i).order == 0)
            search_from((Vertex *)vertices->data, edges, following, i, stack);
    }
    return vertices;
}

/* A component is no knot if one thread made all its edges, or one lock guarded them all. */
static void find_knots(LockNesting *nesting, GArray *edges) {
    g_autoptr(GArray) list = find_components(edges);
    Vertex *vertices = (Vertex *)list->data;
    for (guint i = 0; i < edges->len; i++) {
        const Edge *edge = &g_array_index(edges, Edge, i);
        if (vertices[edge->outer].component != vertices[edge->inner].component)
            continue;
        Vertex *first = &vertices[vertices[edge->outer].component - 1];
        first->thread = agreed(first->thread, edge->thread);
        first->guard = agreed(first->guard, edge->guard);
    }
    for (guint i = 0; i < list->len; i++) {
        const Vertex *first = &vertices[vertices[i].component - 1];
        if (first->thread == VARIOUS && first->guard == VARIOUS &&
            !idmap_get(&nesting->signals, vertices[i].lock))
            *idmap_at(&nesting->knots, vertices[i].lock) = vertices[i].component;
    }
}

static void take_share(LockNesting *nesting, GArray *edges, Share *share) {
    g_array_append_vals(edges, share->edges->data, share->edges->len);
    for (guint i = 0; i < share->signals->len; i++)
        *idmap_at(&nesting->signals, g_array_index(share->signals, uint32_t, i)) = 1;
    nesting->was_too_deep |= share->was_too_deep;
    g_array_unref(share->edges);
    g_array_unref(share->signals);
    dense_map_clear(&share->first_places);
    idmap_clear(&share->other_places);
}

static void *find_nesting(Analysis *analysis) {
    Trace *trace = analysis->trace;
    LockNesting *nesting = g_new(LockNesting, 1);
    *nesting = (LockNesting){.gives_up = g_new0(bool, trace->sites->len), .site_count = trace->sites->len};
    if (!trace_has_op(trace, OPS_THAT_NEST))
        return nesting;
    for (guint id = 0; id < trace->sites->len; id++)
        nesting->gives_up[id] = id == SITE_HELD || call_gives_up(trace, id);
    guint workers = workers_for(trace->threads->len);
    g_autofree Share *shares = g_new0(Share, workers);
    for (guint i = 0; i < workers; i++) {
        shares[i].edges = g_array_new(FALSE, FALSE, sizeof(Edge));
        shares[i].signals = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    }
    workers_run(workers, trace->threads->len, survey_thread, &(Survey){trace, nesting, shares});
    g_autoptr(GArray) edges = g_array_new(FALSE, FALSE, sizeof(Edge));
    for (guint i = 0; i < workers; i++)
        take_share(nesting, edges, &shares[i]);
    find_knots(nesting, edges);
    return nesting;
}

static void free_nesting(void *data) {
    LockNesting *nesting = data;
    idmap_clear(&nesting->knots);
    idmap_clear(&nesting->signals);
    g_free(nesting->gives_up);
    g_free(nesting);
}

const LockNesting *lock_nesting_of(Analysis *analysis) {
    static const SharedResult kind = {find_nesting, free_nesting, .ignores_selection = true};
    return analysis_result(analysis, &kind);
}

/* Whether it takes a lock, from `from_ns` on, inside one that it has held since `to_ns` or earlier. */
static bool nests(Trace *trace, const TraceThread *thread, int64_t from_ns, int64_t to_ns) {
    if (thread->start_ns > to_ns || thread->end_ns < from_ns)
        return false;
    g_autoptr(Walker) walker = walker_new(trace, thread, LANE_PROGRAM, from_ns, INT64_MAX, OPS_ON_HOLDS);
    for (const Step *step; (step = walker_next(walker));) {
        if (step->time > to_ns && !holds_any_from(step->state, to_ns))
            return false;
        if (step->state->hold_count >= 2)
            return true;
    }
    return false;
}

bool selection_may_nest_in_a_cycle(Trace *trace, const Selection *selection) {
    const TraceThread *first = NULL;
    for (guint i = 0; !first && i < selection->threads->len; i++) {
        const TraceThread *thread = selection->threads->pdata[i];
        first = nests(trace, thread, selection->from_ns, selection->to_ns) ? thread : NULL;
    }
    for (guint i = 0; first && i < trace->threads->len; i++) {
        if (trace->threads->pdata[i] != first && nests(trace, trace->threads->pdata[i], 0, INT64_MAX))
            return true;
    }
    return false;
}
