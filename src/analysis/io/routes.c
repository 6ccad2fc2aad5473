#include "analysis/io/routes.h"

#include "model/search.h"
#include "store/merge.h"
#include "wire/io.h"

/* A connect or an accept that succeeded. */
typedef struct Meeting {
    uint64_t key; /* what both sides of one connection have in common */
    bool accepts;
    int64_t end_ns;
    Party begin;
    uint64_t socket;   /* its identity */
    uint64_t listener; /* the same, for an accept */
    Party connect;     /* that an accept took */
} Meeting;

struct Routes {
    IdMap peers;     /* identity -> identity */
    GArray *accepts; /* of Meeting, by listener and then by end */
};

static int by_key(const void *a, const void *b) {
    const Meeting *first = a;
    const Meeting *second = b;
    if (first->key != second->key)
        return COMPARE(first->key, second->key);
    return COMPARE(first->accepts, second->accepts) ?: COMPARE(first->end_ns, second->end_ns);
}

static int by_listener(const void *a, const void *b) {
    const Meeting *first = a;
    const Meeting *second = b;
    return COMPARE(first->listener, second->listener) ?: COMPARE(first->end_ns, second->end_ns);
}

static GArray *find_meetings(Trace *trace) {
    GArray *meetings = g_array_new(FALSE, FALSE, sizeof(Meeting));
    Selection whole = trace_whole(trace);
    g_autoptr(Merge) merge =
        merge_new(trace, &whole, 1 << LANE_PROGRAM, OP_BIT(OP_CONNECT) | OP_BIT(OP_ACCEPT));
    for (const Step *step; (step = merge_next(merge));) {
        Call call = step_call(step);
        const Object *socket = trace_object(trace, (uint32_t)call.outcome);
        if (step_shape(step) != SHAPE_END || !step_has_result(step) || !socket->peer)
            continue;
        bool accepts = step->op == OP_ACCEPT;
        bool by_peer = accepts || identity_kind((uint64_t)socket->peer) == IDENTITY_RENDEZVOUS;
        Meeting meeting = {.key = (uint64_t)(by_peer ? socket->peer : socket->identity),
                           .accepts = accepts,
                           .end_ns = step->time,
                           .begin = {step->thread, step->frame->start, step->frame->ordinal, step->site},
                           .socket = (uint64_t)socket->identity,
                           .listener = (uint64_t)trace_object(trace, call.object)->identity};
        g_array_append_val(meetings, meeting);
    }
    g_array_sort(meetings, by_key);
    return meetings;
}

/* Whether the kernel may have seen two neighbouring connects, or their accepts, in the other order. */
static bool may_be_swapped(const Meeting *connects, const Meeting *accepts, bool has_next_accept) {
    if (connects[1].begin.time < connects[0].end_ns)
        return true;
    return has_next_accept && MAX(accepts[1].begin.time, connects[1].begin.time) < accepts[0].end_ns;
}

static void pair_up(Routes *routes, const Meeting *connects, size_t connect_count, Meeting *accepts,
                    size_t accept_count, int64_t lossless_until_ns) {
    bool in_doubt = false;
    for (size_t i = 0; i < MIN(connect_count, accept_count); i++) {
        if (accepts[i].end_ns < connects[i].begin.time || (i > 0 && accepts[i].end_ns > lossless_until_ns) ||
            (connect_count != accept_count && lossless_until_ns != INT64_MAX))
            return;
        bool was_in_doubt = in_doubt;
        in_doubt = i + 1 < connect_count && may_be_swapped(&connects[i], &accepts[i], i + 1 < accept_count);
        if (in_doubt || was_in_doubt)
            continue;
        accepts[i].connect = connects[i].begin;
        *idmap_at(&routes->peers, connects[i].socket) = accepts[i].socket;
        *idmap_at(&routes->peers, accepts[i].socket) = connects[i].socket;
    }
}

static void pair_meetings(Routes *routes, GArray *meetings, int64_t lossless_until_ns) {
    Meeting *all = (Meeting *)(void *)meetings->data;
    for (size_t first = 0, end = 0; first < meetings->len; first = end) {
        size_t connects = 0;
        for (; end < meetings->len && all[end].key == all[first].key; end++)
            connects += !all[end].accepts;
        size_t accepts = end - first - connects;
        pair_up(routes, &all[first], connects, &all[first + connects], accepts, lossless_until_ns);
        g_array_append_vals(routes->accepts, &all[first + connects], (guint)accepts);
    }
    g_array_sort(routes->accepts, by_listener);
}

Routes *routes_new(Trace *trace, int64_t lossless_until_ns) {
    Routes *routes = g_new0(Routes, 1);
    routes->accepts = g_array_new(FALSE, FALSE, sizeof(Meeting));
    /* A program that inherits half of a socket pair cannot name the other half, but its maker did. */
    for (guint i = 0; i < trace->objects->len; i++) {
        const Object *object = trace->objects->pdata[i];
        if (identity_kind((uint64_t)object->peer) == IDENTITY_INODE && object->peer != object->identity)
            *idmap_at(&routes->peers, (uint64_t)object->identity) = (uint64_t)object->peer;
    }
    g_autoptr(GArray) meetings = find_meetings(trace);
    pair_meetings(routes, meetings, lossless_until_ns);
    return routes;
}

void routes_free(Routes *routes) {
    idmap_clear(&routes->peers);
    g_array_unref(routes->accepts);
    g_free(routes);
}

uint64_t routes_target(const Routes *routes, const Object *object) {
    if (object->peer && identity_kind((uint64_t)object->peer) != IDENTITY_RENDEZVOUS)
        return (uint64_t)object->peer;
    return idmap_get(&routes->peers, (uint64_t)object->identity);
}

Party routes_connect(const Routes *routes, const Object *listener, int64_t time_ns) {
    const Meeting *accepts = (const Meeting *)(void *)routes->accepts->data;
    Meeting wanted = {.listener = (uint64_t)listener->identity, .end_ns = time_ns};
    size_t low = COUNT_EARLY(i, routes->accepts->len, by_listener(&accepts[i], &wanted) < 0);
    bool found = low < routes->accepts->len && accepts[low].listener == wanted.listener;
    return found ? accepts[low].connect : (Party){0};
}
