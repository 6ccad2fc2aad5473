/* Works out the times of a trace's threads and records, which needs the clocks and so comes after loading. */
#include "store/trace_load.h"

#include "model/scheduler.h"
#include "model/search.h"
#include "store/names.h"

static int64_t ns_of(const Trace *trace, int64_t clock, int64_t ticks) {
    return clock_map_ns(idmap_get_pointer(&trace->clocks, (uint64_t)clock), ticks);
}

/* A recorded start is worked back from the thread's CPU time, which for the command includes Weft's own steps
 * before the exec. The kernel's first word on the thread is exact. */
static bool kernel_saw_start(const Trace *trace, const TraceThread *thread) {
    enum {
        LONGEST_LAUNCH_NS = 5000000
    };
    const TraceTrack *kernel = &thread->tracks[LANE_SCHEDULER];
    const TraceTrack *program = &thread->tracks[LANE_PROGRAM];
    return trace_fact_number(trace, FACT_SCHEDULER, SCHEDULER_OFF) >= SCHEDULER_OWN && kernel->runs &&
           (!program->runs || kernel->first_ns <= program->first_ns) &&
           kernel->first_ns - thread->start_ns < LONGEST_LAUNCH_NS;
}

static void settle_thread(Trace *trace, TraceThread *thread) {
    static const Process unknown = {.name = "", .executable = "", .command = "", .host = ""};
    const Thread *record = &thread->record;
    thread->process = dense_map_get_pointer(&trace->processes_by_id, (uint64_t)record->process) ?: &unknown;
    thread->start_ns = ns_of(trace, record->clock, record->start_ticks);
    thread->end_ns = record->ending == THREAD_RUNNING ? 0 : ns_of(trace, record->clock, record->end_ticks);
    for (TraceTrack *track = thread->tracks; track < thread->tracks + LANE_COUNT; track++) {
        if (!track->runs)
            continue;
        const Run *runs = track->runs;
        track->clock = idmap_get_pointer(&trace->clocks, runs->track.clock);
        track->first_ns = clock_map_ns(track->clock, runs[0].first_ticks);
        track->last_ns = clock_map_ns(track->clock, runs[track->run_count - 1].last_ticks);
        thread->start_ns = MIN(thread->start_ns, track->first_ns);
        thread->end_ns = MAX(thread->end_ns, track->last_ns);
    }
    if (kernel_saw_start(trace, thread))
        thread->start_ns = thread->tracks[LANE_SCHEDULER].first_ns;
    thread->end_ns = MAX(thread->end_ns, thread->start_ns);
    thread->first_event = trace->events;
    trace->events += thread->tracks[LANE_PROGRAM].events;
    trace->end_ns = MAX(trace->end_ns, thread->end_ns);
}

static bool has_several_hosts(const Trace *trace) {
    const char *first = "";
    for (guint i = 0; i < trace->processes->len; i++) {
        const char *host = ((const Process *)trace->processes->pdata[i])->host;
        if (*first && *host && strcmp(first, host) != 0)
            return true;
        first = *first ? first : host;
    }
    return false;
}

static const char *title_of(Trace *trace, const TraceThread *thread) {
    const char *host = thread->process->host;
    if (!trace->has_several_hosts || !*host || thread->record.rank >= 0)
        return thread->record.name;
    g_autofree char *title = g_strdup_printf("%.*s:%s", (int)strcspn(host, "."), host, thread->record.name);
    return trace_intern(trace, title);
}

static int compare_threads(const void *a, const void *b) {
    uint32_t first = (*(TraceThread *const *)a)->id;
    uint32_t second = (*(TraceThread *const *)b)->id;
    return COMPARE(first, second);
}

void trace_settle(Trace *trace) {
    int64_t whole_until_ns = trace_fact_number(trace, FACT_WHOLE_UNTIL, 0);
    trace->end_ns = CLAMP(whole_until_ns, 0, MAX_TICKS);
    trace->events = 0;
    g_ptr_array_sort(trace->threads, compare_threads);
    for (guint i = 0; i < trace->threads->len; i++)
        settle_thread(trace, trace->threads->pdata[i]);
    trace->has_several_hosts = has_several_hosts(trace);
    for (guint i = 0; i < trace->threads->len; i++) {
        TraceThread *thread = trace->threads->pdata[i];
        thread->index = i;
        thread->title = title_of(trace, thread);
        if (thread->record.ending == THREAD_RUNNING)
            thread->end_ns = trace->end_ns;
    }
    for (guint i = 0; i < trace->counted->len; i++) {
        Counted *record = &g_array_index(trace->counted, Counted, i);
        record->start_ticks = ns_of(trace, record->clock, record->start_ticks);
        record->end_ticks = ns_of(trace, record->clock, record->end_ticks);
        record->clock = CLOCK_OF_TRACE;
        record->count = CLAMP(record->count, 0, INT64_MAX >> 16);
    }
    for (guint i = 0; i < trace->gap_records->len; i++) {
        const Gap *record = &g_array_index(trace->gap_records, Gap, i);
        TraceGap gap = {(uint32_t)record->thread, ns_of(trace, record->clock, record->start_ticks),
                        ns_of(trace, record->clock, record->end_ticks), (uint64_t)record->lost,
                        record->reason};
        g_array_append_val(trace->gaps, gap);
    }
    g_array_set_size(trace->gap_records, 0);
}
