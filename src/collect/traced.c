#include "collect/traced.h"

#include "collect/budget.h"
#include "collect/pids.h"

enum {
    /* How long an ended thread is remembered, for events from libc's last steps on it. */
    AFTERLIFE_NS = 200000000
};

static guint hash_pid(const void *data) {
    const Process *record = &((const TracedProcess *)data)->record;
    return (guint)(record->pid ^ record->pid_namespace * 31);
}

static gboolean same_pid(const void *a, const void *b) {
    const Process *first = &((const TracedProcess *)a)->record;
    const Process *second = &((const TracedProcess *)b)->record;
    return first->pid == second->pid && first->pid_namespace == second->pid_namespace;
}

void traced_init(Collector *collector) {
    collector->own_namespace = pids_own_namespace();
    collector->threads = g_hash_table_new(NULL, NULL);
    collector->processes = g_hash_table_new(NULL, NULL);
    collector->processes_by_pid = g_hash_table_new(hash_pid, same_pid);
    collector->early_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    collector->blind_spots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void traced_clear(Collector *collector) {
    g_hash_table_unref(collector->threads);
    g_hash_table_unref(collector->processes);
    g_hash_table_unref(collector->processes_by_pid);
    g_hash_table_unref(collector->early_names);
    g_hash_table_unref(collector->blind_spots);
}

static TracedProcess *process_for(Collector *collector, const WireLabel *label) {
    TracedProcess *process = g_hash_table_lookup(collector->processes, GUINT_TO_POINTER(label->process));
    if (process)
        return process;
    process = g_new(TracedProcess, 1);
    *process = (TracedProcess){.wire_id = label->process,
                               .record = {.id = ++collector->last_ids.process,
                                          .pid = label->pid,
                                          .pid_namespace = label->pid_namespace},
                               .visible_pid =
                                   label->pid_namespace == collector->own_namespace ? (pid_t)label->pid : 0,
                               .modules = g_ptr_array_new(),
                               .exit_ticks = -1,
                               .rival_ticks = -1,
                               .rank = -1,
                               .link = {.data = process}};
    collector->joined_processes++;
    process->replaced = g_hash_table_lookup(collector->processes_by_pid, process);
    g_hash_table_add(collector->processes_by_pid, process);
    g_hash_table_insert(collector->processes, GUINT_TO_POINTER(process->wire_id), process);
    g_queue_push_tail_link(&collector->process_order, &process->link);
    return process;
}

static TracedThread *thread_for(Collector *collector, const WireLabel *label) {
    TracedThread *thread = g_hash_table_lookup(collector->threads, GUINT_TO_POINTER(label->thread));
    if (thread)
        return thread;
    thread = g_new(TracedThread, 1);
    *thread =
        (TracedThread){.wire_id = label->thread,
                       .process = process_for(collector, label),
                       .record = {.tid = label->tid,
                                  .clock = CLOCK_OF_WRITERS,
                                  .start_ticks = MIN(timebase_ticks(&collector->timebase, label->base_ticks),
                                                     timebase_pair(&collector->timebase).ticks),
                                  .ending = label->late ? THREAD_EXITED : THREAD_RUNNING,
                                  .cpu_ns = -1,
                                  .rank = -1},
                       .link = {.data = thread}};
    for (WireStream stream = 0; stream < STREAM_COUNT; stream++)
        thread->streams[stream].starts_late = label->late;
    g_hash_table_insert(collector->threads, GUINT_TO_POINTER(thread->wire_id), thread);
    g_queue_push_tail_link(&thread->process->threads, &thread->link);
    return thread;
}

void traced_admit_chunks(Collector *collector) {
    WireLabel label;
    for (PoolChunk pooled; pool_take_claim(collector->pool, &pooled, &label);) {
        TracedThread *thread = thread_for(collector, &label);
        if (label.stream == STREAM_TALLIES)
            budget_attach(collector, thread, pooled);
        else
            streams_add(thread, pooled, &label);
        if (!thread->waiting_link.data) {
            thread->waiting_link.data = thread;
            g_queue_push_tail_link(&collector->waiting, &thread->waiting_link);
        }
    }
}

static void stop_waiting(Collector *collector, TracedThread *thread) {
    if (g_steal_pointer(&thread->waiting_link.data))
        g_queue_unlink(&collector->waiting, &thread->waiting_link);
}

void traced_record_thread(Collector *collector, TracedThread *thread) {
    thread->record.name = thread->name;
    if (thread->task)
        task_describe(collector->tasks, thread->task, &thread->record);
    else
        SINK_RECORD(collector->sink, THREAD, &thread->record);
}

/* The kernel may have more to say of a task, which is closed once that is over too. */
static void close_thread(Collector *collector, TracedThread *thread) {
    if (thread->task)
        task_release(thread->task);
    else
        collector->sink->close_thread(collector->sink, (uint32_t)thread->record.id);
}

static void forget_thread(Collector *collector, TracedThread *thread) {
    stop_waiting(collector, thread);
    streams_release(collector, thread);
    if (thread->budget)
        budget_release(collector, thread);
    if (thread->process->execing == thread)
        thread->process->execing = NULL;
    g_hash_table_remove(collector->threads, GUINT_TO_POINTER(thread->wire_id));
    g_queue_unlink(&thread->process->threads, &thread->link);
    g_free(thread->name);
    g_free(thread);
}

static void drain_thread(Collector *collector, TracedThread *thread);

static void drain_process(Collector *collector, TracedProcess *process) {
    for (GList *link = process->threads.head; link; link = link->next)
        drain_thread(collector, link->data);
}

/* Frees a drained process. Threads that are still running end as `ending` says, at `end_ticks`. */
static void end_process(Collector *collector, TracedProcess *process, ThreadEnding ending,
                        int64_t end_ticks) {
    if (process->exit_ticks >= 0) {
        ending = THREAD_ENDED_WITH_PROCESS;
        end_ticks = MAX(process->exit_ticks, process->last_ticks);
    }
    while (process->threads.head) {
        TracedThread *thread = process->threads.head->data;
        if (thread->record.ending == THREAD_RUNNING && ending != THREAD_RUNNING && thread->record.id) {
            thread->record.ending = ending;
            thread->record.end_ticks = end_ticks;
            traced_record_thread(collector, thread);
        }
        close_thread(collector, thread);
        forget_thread(collector, thread);
    }
    if (g_hash_table_lookup(collector->processes_by_pid, process) == process)
        g_hash_table_remove(collector->processes_by_pid, process);
    g_hash_table_remove(collector->processes, GUINT_TO_POINTER(process->wire_id));
    g_queue_unlink(&collector->process_order, &process->link);
    g_ptr_array_unref(process->modules);
    g_free(process->sites);
    g_free(process);
}

/* After an exec, the calling thread goes on as the first thread of the new program. */
static void end_replaced_process(Collector *collector, TracedThread *first) {
    TracedProcess *old = g_steal_pointer(&first->process->replaced);
    drain_process(collector, old);
    int64_t ticks = first->record.start_ticks;
    TracedThread *caller = old->execing;
    /* One process can hold two recorders, as an emulator and its guest do, so the old one may still write. */
    if (!caller && old->exit_ticks < 0) {
        old->rival_ticks = ticks;
        return;
    }
    if (caller) {
        decode_add_event(collector, caller, ticks, wire_code(old->exec_site, SHAPE_END, 1), &(uint64_t){0});
        decode_add_event(collector, caller, ticks, wire_code(SITE_CUT_ALL, SHAPE_END, 0), NULL);
        int64_t tid = first->record.tid;
        first->record = caller->record;
        first->record.tid = tid;
        first->last_ticks = caller->last_ticks;
        first->task = caller->task;
        first->continued = true;
        forget_thread(collector, caller);
    }
    end_process(collector, old, caller ? THREAD_ENDED_WITH_PROCESS : THREAD_VANISHED, ticks);
}

static void join_task(Collector *collector, TracedThread *thread, int64_t start_ticks) {
    const Process *process = &thread->process->record;
    scheduler_catch_up(collector->scheduler);
    if (!thread->continued)
        thread->task = scheduler_claim(collector->scheduler, &thread->record, process,
                                       process->pid_namespace != collector->own_namespace);
    if (thread->task)
        task_join(collector->tasks, thread->task, process->id, start_ticks);
}

static void introduce(Collector *collector, TracedThread *thread) {
    int64_t start_ticks = thread->record.start_ticks;
    if (thread->process->replaced)
        end_replaced_process(collector, thread);
    if (collector->scheduler)
        join_task(collector, thread, start_ticks);
    if (!thread->continued)
        thread->record.id = thread->task ? thread->task->id : ++collector->last_ids.thread;
    thread->record.process = thread->process->record.id;
    g_hash_table_steal_extended(collector->early_names, GUINT_TO_POINTER(thread->wire_id), NULL,
                                (void **)&thread->name);
    traced_record_thread(collector, thread);
    SINK_RECORD(collector->sink, OBJECT,
                &(Object){.id = thread->wire_id,
                          .kind = OBJECT_THREAD,
                          .process = thread->record.process,
                          .identity = thread->record.id});
}

static void drain_thread(Collector *collector, TracedThread *thread) {
    stop_waiting(collector, thread);
    if (thread->record.id == 0)
        introduce(collector, thread);
    if (collector->scheduler)
        scheduler_keep_up(collector->scheduler);
    streams_drain(collector, thread);
    if (thread->budget)
        budget_review(collector, thread);
    thread->process->last_ticks = MAX(thread->process->last_ticks, thread->last_ticks);
}

static TracedThread *first_living_thread(const TracedProcess *process) {
    for (GList *link = process->threads.head; link; link = link->next) {
        TracedThread *thread = link->data;
        if (thread->record.id && thread->record.ending == THREAD_RUNNING)
            return thread;
    }
    return NULL;
}

TracedThread *traced_oldest_thread(const Collector *collector) {
    TracedThread *thread = NULL;
    for (GList *link = collector->process_order.head; link && !thread; link = link->next)
        thread = first_living_thread(link->data);
    return thread;
}

void traced_note_death(Collector *collector, pid_t pid, int signal) {
    traced_drain_waiting(collector);
    TracedProcess key = {.record = {.pid = pid, .pid_namespace = collector->own_namespace}};
    TracedProcess *process = g_hash_table_lookup(collector->processes_by_pid, &key);
    if (process)
        drain_process(collector, process);
    TracedThread *thread = process && !process->has_crashed ? first_living_thread(process) : NULL;
    if (!thread)
        return;
    Site site = {.op = OP_SIGNAL, .name = "signal", .function = "", .file = ""};
    decode_add_event(collector, thread, collector->now.ticks,
                     wire_code(catalog_site(collector->catalog, site, NULL), SHAPE_INSTANT, 2),
                     (uint64_t[]){(uint64_t)signal, SIGNAL_REAPED});
    if (signal_is_crash(signal))
        control_alert(collector, thread, ALERT_CRASH, "");
}

/* A ring must learn of an alert before the later events of other threads push out those that led up to it. */
static void heed_alerts(Collector *collector) {
    if (!pool_is_alerted(collector->pool))
        return;
    uint32_t wire_id = pool_take_alerts(collector->pool);
    traced_admit_chunks(collector);
    TracedThread *thread = g_hash_table_lookup(collector->threads, GUINT_TO_POINTER(wire_id));
    if (thread && thread->record.id)
        drain_thread(collector, thread);
    collector->must_sweep = true;
}

void traced_drain_waiting(Collector *collector) {
    traced_admit_chunks(collector);
    heed_alerts(collector);
    for (guint left = collector->waiting.length; left > 0 && collector->waiting.head; left--) {
        drain_thread(collector, collector->waiting.head->data);
        heed_alerts(collector);
    }
}

static void sweep_live_process(Collector *collector, TracedProcess *process) {
    for (GList *link = process->threads.head, *next; link; link = next) {
        TracedThread *thread = link->data;
        next = link->next;
        bool has_chunks = false;
        for (const Stream *stream = thread->streams; stream < thread->streams + STREAM_COUNT; stream++) {
            const Chunk *last = stream->chunks.tail ? stream->chunks.tail->data : NULL;
            has_chunks |= last != NULL;
            collector->held_chunks += last && last->pooled.size == POOL_SMALL;
        }
        if (has_chunks || thread->record.ending != THREAD_EXITED)
            continue;
        if (thread->forget_at_ns == 0) {
            thread->forget_at_ns = collector->now.ns + AFTERLIFE_NS;
        } else if (collector->now.ns >= thread->forget_at_ns) {
            close_thread(collector, thread);
            forget_thread(collector, thread);
        }
    }
}

static bool is_alive(TracedProcess *process, Pids *pids) {
    if (process->visible_pid == 0)
        process->visible_pid =
            pids_translate(pids, (uint32_t)process->record.pid_namespace, (pid_t)process->record.pid);
    return pids_is_alive(process->visible_pid);
}

void traced_sweep(Collector *collector, bool finally) {
    g_auto(Pids) pids = {0};
    collector->held_chunks = 0;
    collector->must_sweep = false;
    const int64_t last_id = collector->last_ids.process;
    for (GList *link = collector->process_order.head; link;) {
        TracedProcess *process = link->data;
        if (process->record.id > last_id && !finally)
            break;
        /* Death is checked first: whatever a dead process wrote, and any program that replaced it, is then
         * certain to be found. */
        bool alive = is_alive(process, &pids);
        traced_admit_chunks(collector);
        drain_process(collector, process);
        link = link->next;
        if (g_hash_table_lookup(collector->processes_by_pid, process) != process && process->rival_ticks < 0)
            continue; /* Its successor ends it. */
        if (alive && !finally)
            sweep_live_process(collector, process);
        else if (process->rival_ticks >= process->last_ticks)
            end_process(collector, process, THREAD_VANISHED, process->rival_ticks);
        else
            end_process(collector, process, alive ? THREAD_RUNNING : THREAD_VANISHED, collector->now.ticks);
    }
}
