#include "collect/traced.h"

enum {
    CHECKPOINT_NS = 100000000,
    LONGEST_PAIR_INTERVAL_NS = 1000000000
};

/* Pairs come often at first, while the rate between them is still a rough guess for anything later. */
static void read_clock(Collector *collector, bool must_record) {
    collector->now = timebase_pair(&collector->timebase);
    int64_t since_ns = collector->now.ns - collector->last_pair.ns;
    if (must_record ||
        since_ns >= MIN(collector->last_pair.ns - collector->pairs_since_ns, LONGEST_PAIR_INTERVAL_NS)) {
        SINK_RECORD(collector->sink, CLOCK_PAIR, &collector->now);
        collector->last_pair = collector->now;
    }
}

Collector *collector_new(Pool *pool, Sink *sink, Timebase timebase) {
    Collector *collector = g_new0(Collector, 1);
    collector->pool = pool;
    collector->sink = sink;
    collector->catalog = catalog_new(sink);
    collector->timebase = timebase;
    collector->raw_per_ms = timebase_raw_per_ms(&timebase);
    /* An early first checkpoint opens short-lived programs' files while they still exist. */
    collector->next_checkpoint_ns = CHECKPOINT_NS / 10;
    collector->wake_by_ns = INT64_MAX;
    traced_init(collector);
    pool_settings(pool)->use_counter = timebase.use_counter;
    pool_settings(pool)->ticks_per_ms = collector->raw_per_ms;

    SINK_RECORD(sink, CLOCK_PAIR, &(ClockPair){.clock = CLOCK_OF_WRITERS});
    read_clock(collector, true);
    sink_fact(sink, FACT_CLOCK,
              (int64_t)(timebase.step * UINT64_C(1000000000) / MAX(collector->raw_per_ms, 1)),
              timebase.use_counter ? "the CPU's counter" : "CLOCK_MONOTONIC");
    return collector;
}

void collector_keep_budget(Collector *collector, double events_per_ns) {
    collector->budget_events_per_ns = events_per_ns;
    pool_settings(collector->pool)->keep_tallies = true;
}

void collector_watch_scheduler(Collector *collector, const KernelEvents *events, pid_t command) {
    collector->tasks = tasks_new(collector->sink, &collector->last_ids, &collector->now);
    collector->scheduler =
        scheduler_new(events, collector->tasks, collector->catalog, collector->timebase.origin_ns);
    scheduler_follow(collector->scheduler, command, collector->pool);
}

void collector_watch_children_of(Collector *collector, pid_t parent) {
    collector->tasks->other_parents =
        g_slist_prepend(collector->tasks->other_parents, GINT_TO_POINTER(parent));
}

void collector_see_off(Collector *collector, pid_t pid, int fatal_signal) {
    read_clock(collector, false);
    if (fatal_signal)
        traced_note_death(collector, pid, fatal_signal);
    scheduler_see_off(collector->scheduler, pid);
}

void collector_on_alert(Collector *collector, AlertHandler *handler, void *context) {
    collector->on_alert = handler;
    collector->alert_context = context;
}

int64_t collector_now_ns(const Collector *collector) {
    return timebase_pair(&collector->timebase).ns;
}

/* This is asked for around a pause, after which the rate is a rough guess again. */
ClockPair collector_read_clock(Collector *collector) {
    read_clock(collector, true);
    collector->pairs_since_ns = collector->now.ns;
    return collector->now;
}

void collector_drain(Collector *collector) {
    read_clock(collector, false);
    traced_drain_waiting(collector);
    traced_sweep(collector, false);
    pool_beat(collector->pool);
}

/* A program that does not load Weft's library has only the kernel's word for its threads. */
void collector_mark(Collector *collector, OwnMark mark) {
    TracedThread *thread = traced_oldest_thread(collector);
    const Task *task = collector->tasks->all.head ? collector->tasks->all.head->data : NULL;
    if (thread)
        sink_mark(collector->sink, traced_track(thread),
                  thread->last_ticks = MAX(thread->last_ticks, collector->now.ticks), mark);
    else if (task_lives(task))
        sink_mark(collector->sink, (TrackId){task->id, LANE_PROGRAM, CLOCK_OF_WRITERS}, collector->now.ticks,
                  mark);
}

static void make_checkpoint(Collector *collector, int64_t now_ns, int symbols_patience_ms) {
    if (collector->scheduler)
        scheduler_work(collector->scheduler, true);
    catalog_await(collector->catalog, symbols_patience_ms);
    collector->sink->checkpoint(collector->sink, now_ns);
    collector->next_checkpoint_ns = now_ns + CHECKPOINT_NS;
}

void collector_flush(Collector *collector, int symbols_patience_ms) {
    collector_drain(collector);
    make_checkpoint(collector, collector->now.ns, symbols_patience_ms);
    read_clock(collector, true);
}

void collector_wake_by(Collector *collector, int64_t ns) {
    collector->wake_by_ns = ns;
}

void collector_work(Collector *collector) {
    int64_t due_ns = MIN(collector->next_checkpoint_ns, collector->wake_by_ns);
    if (collector->scheduler)
        due_ns = MIN(due_ns, scheduler_due_ns(collector->scheduler));
    pool_sleep(collector->pool, due_ns - timebase_pair(&collector->timebase).ns);
    read_clock(collector, false);
    int64_t now_ns = collector->now.ns;
    bool is_checkpoint = now_ns >= collector->next_checkpoint_ns;
    traced_drain_waiting(collector);
    if (is_checkpoint || collector->must_sweep || pool_is_short(collector->pool))
        traced_sweep(collector, false);
    pool_adapt(collector->pool, collector->held_chunks, now_ns);
    pool_beat(collector->pool);
    if (is_checkpoint)
        make_checkpoint(collector, now_ns, 0);
    else if (collector->scheduler)
        scheduler_work(collector->scheduler, false);
}

/* Those that no thread's stream told of. `lost` is what pool_lost gave. */
static void record_unplaced_losses(Collector *collector, int64_t lost, int64_t end_ns) {
    if (lost > 0 && (uint64_t)lost > collector->lost_in_gaps)
        SINK_RECORD(collector->sink, GAP,
                    &(Gap){.end_ticks = end_ns,
                           .lost = lost - (int64_t)collector->lost_in_gaps,
                           .reason = "the buffers were full until a thread ended"});
    if (lost < 0 || pool_nameless_chunks(collector->pool) > collector->skipped_chunks) {
        collector->bad_chunks++;
        SINK_RECORD(collector->sink, GAP, &(Gap){.end_ticks = end_ns, .reason = GAP_OF_OVERWRITING});
    }
}

uint32_t collector_finish(Collector *collector) {
    Sink *sink = collector->sink;
    read_clock(collector, true);
    int64_t end_ns = collector->now.ns;
    int64_t lost = pool_lost(collector->pool);
    traced_drain_waiting(collector);
    traced_sweep(collector, true);
    if (collector->scheduler) {
        scheduler_finish(collector->scheduler);
        tasks_finish(collector->tasks);
    }
    record_unplaced_losses(collector, lost, end_ns);
    sink_fact(sink, FACT_STAND_INS, (int64_t)collector->stand_ins, NULL);
    sink_fact(sink, FACT_BAD_CHUNKS, (int64_t)collector->bad_chunks, NULL);
    catalog_finish(collector->catalog);
    sink_fact(sink, FACT_WHOLE_UNTIL, end_ns, NULL);
    traced_clear(collector);
    uint32_t processes = collector->joined_processes;
    g_free(collector);
    return processes;
}
