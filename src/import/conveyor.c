#include "import/conveyor.h"

enum {
    PARCELS = 4
};

struct Conveyor {
    gboolean (*take)(void *context, const GString *parcel);
    void *context;
    GThreadPool *worker; /* null until the first parcel is sent */
    GAsyncQueue *returned;
    GString *parcels[PARCELS];
    size_t sent;
    size_t under_way;
    gint has_stopped;
};

static void deliver(Conveyor *conveyor, GString *parcel) {
    if (!g_atomic_int_get(&conveyor->has_stopped) && !conveyor->take(conveyor->context, parcel))
        g_atomic_int_set(&conveyor->has_stopped, TRUE);
    g_string_truncate(parcel, 0);
}

static void work(void *parcel, void *data) {
    Conveyor *conveyor = data;
    deliver(conveyor, parcel);
    g_async_queue_push(conveyor->returned, parcel);
}

Conveyor *conveyor_new(gboolean (*take)(void *context, const GString *parcel), void *context) {
    Conveyor conveyor = {take, context, .returned = g_async_queue_new()};
    for (size_t i = 0; i < PARCELS; i++)
        conveyor.parcels[i] = g_string_new(NULL);
    return g_memdup2(&conveyor, sizeof conveyor);
}

void conveyor_free(Conveyor *conveyor) {
    if (conveyor->worker)
        g_thread_pool_free(conveyor->worker, FALSE, TRUE);
    g_async_queue_unref(conveyor->returned);
    for (size_t i = 0; i < PARCELS; i++)
        g_string_free(conveyor->parcels[i], TRUE);
    g_free(conveyor);
}

GString *conveyor_parcel(Conveyor *conveyor) {
    return conveyor->parcels[conveyor->sent % PARCELS];
}

static void wait_until(Conveyor *conveyor, size_t under_way) {
    for (; conveyor->under_way > under_way; conveyor->under_way--)
        g_async_queue_pop(conveyor->returned);
}

gboolean conveyor_send(Conveyor *conveyor) {
    conveyor->worker = conveyor->worker ?: g_thread_pool_new(work, conveyor, 1, TRUE, NULL);
    g_thread_pool_push(conveyor->worker, conveyor_parcel(conveyor), NULL);
    conveyor->sent++;
    conveyor->under_way++;
    wait_until(conveyor, PARCELS - 1);
    return !g_atomic_int_get(&conveyor->has_stopped);
}

gboolean conveyor_drain(Conveyor *conveyor) {
    wait_until(conveyor, 0);
    if (conveyor_parcel(conveyor)->len > 0)
        deliver(conveyor, conveyor_parcel(conveyor));
    return !conveyor->has_stopped;
}
