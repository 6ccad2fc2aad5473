#include "support/recorder_rig.h"

#include "probe/port/linux/link.h"
#include "support/unit.h"

#include <pthread.h>

__thread void (*at_test_point)(void);

static Pool *current_pool;

/* Stands in for link.c, whose second mapping would hide from TSan that both sides touch the same memory. */
const WirePool *weft_link_map_pool(void) {
    return pool_settings(current_pool);
}

static void take_record(Sink *sink, RecordType type, const void *record) {
    Rig *rig = (Rig *)sink;
    const Fact *fact = record;
    const Gap *gap = record;
    if (type == RECORD_GAP) {
        rig->lost += gap->lost;
        rig->uncounted_gaps += gap->lost == 0;
    }
    if (type == RECORD_FACT && g_str_equal(fact->key, FACT_BAD_CHUNKS))
        rig->bad_chunks = fact->number;
}

static void take_events(Sink *sink, TrackId track, const EventBatch *batch) {
    Rig *rig = (Rig *)sink;
    if (track.lane != LANE_PROGRAM)
        return;
    const uint64_t *args = batch->args;
    for (size_t i = 0; i < batch->count; i++) {
        RigEvent event = {.ticks = batch->times[i], .code = batch->codes[i]};
        if (wire_arg_count(event.code) > 0) {
            event.first_arg = args[0];
            args += wire_arg_count(event.code);
            event.last_arg = args[-1];
        }
        if (wire_site(event.code) < SITE_FIRST_FREE)
            continue;
        void *key = GUINT_TO_POINTER(track.thread);
        if (!g_hash_table_contains(rig->threads, key))
            g_hash_table_insert(rig->threads, key, g_array_new(FALSE, FALSE, sizeof event));
        g_array_append_val(g_hash_table_lookup(rig->threads, key), event);
    }
}

static void close_thread(Sink *sink, uint32_t thread) {
    (void)sink;
    (void)thread;
}

static void checkpoint(Sink *sink, int64_t whole_until_ns) {
    (void)sink;
    (void)whole_until_ns;
}

void rig_describe_site(uint32_t id, WireOp op) {
    weft_control(CONTROL_SITE, NUMBERS(id, op, 0, 0, 0), TEXTS("site", "", ""));
}

static void *start_process(void *unused) {
    weft_ready();
    return unused;
}

void rig_start(Rig *rig, uint32_t pool_bytes) {
    *rig = (Rig){.sink = {take_record, take_events, close_thread, checkpoint},
                 .pool = pool_new("rig", pool_bytes, NULL),
                 .threads = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    assert_non_null(rig->pool);
    current_pool = rig->pool;
    Timebase timebase = timebase_start(true);
    /* The collector needs an interval over which to measure the counter's rate. */
    g_usleep(1000);
    rig->collector = collector_new(rig->pool, &rig->sink, timebase);

    static RecorderProcess no_process;
    no_process = (RecorderProcess){0};
    weft_state = (Recorder){.process = &no_process};
    /* Threads that race to start a process go unrecorded meanwhile, so one starts it alone. */
    pthread_t first;
    pthread_create(&first, NULL, start_process, NULL);
    pthread_join(first, NULL);
}

typedef struct Worker {
    pthread_t thread;
    void (*work)(uint32_t index);
    uint32_t index;
} Worker;

static void *run_worker(void *data) {
    const Worker *worker = data;
    worker->work(worker->index);
    pool_wake(current_pool);
    return NULL;
}

void rig_run(Rig *rig, void (*work)(uint32_t index), uint32_t thread_count, bool collect_meanwhile) {
    g_autofree Worker *workers = g_new(Worker, thread_count);
    for (uint32_t i = 0; i < thread_count; i++) {
        workers[i] = (Worker){.work = work, .index = i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]), 0);
    }
    for (uint32_t i = 0; i < thread_count; i++) {
        if (!collect_meanwhile)
            pthread_join(workers[i].thread, NULL);
        while (collect_meanwhile && pthread_tryjoin_np(workers[i].thread, NULL) != 0)
            collector_work(rig->collector);
    }
    collector_finish(rig->collector);
}

void rig_clear(Rig *rig) {
    pool_free(rig->pool);
    g_hash_table_unref(rig->threads);
}
