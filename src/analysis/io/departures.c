#include "analysis/io/departures.h"

#include "analysis/io/routes.h"
#include "model/search.h"

/* A stream ends soon after its last holder, so few other processes can end in between. */
enum {
    MOST_ENDS_BETWEEN = 16
};

typedef struct Exec {
    Party latest; /* its BEGIN or its END */
    bool is_open;
} Exec;

struct Departures {
    GPtrArray *ended; /* of TraceThread: main threads, in order of their ends */
    DenseMap execs;   /* the latest Exec among the children of each pid */
};

static int compare_ends(const void *a, const void *b) {
    return COMPARE((*(const TraceThread *const *)a)->end_ns, (*(const TraceThread *const *)b)->end_ns);
}

Departures *departures_new(const Trace *trace) {
    Departures *departures = g_new0(Departures, 1);
    departures->ended = g_ptr_array_new();
    for (guint i = 0; i < trace->threads->len; i++) {
        TraceThread *thread = trace->threads->pdata[i];
        if (is_main_thread(thread) && thread->record.ending != THREAD_RUNNING)
            g_ptr_array_add(departures->ended, thread);
    }
    g_ptr_array_sort(departures->ended, compare_ends);
    return departures;
}

void departures_free(Departures *departures) {
    g_ptr_array_unref(departures->ended);
    dense_map_clear(&departures->execs);
    g_free(departures);
}

void departures_add_exec(Departures *departures, const Step *step) {
    const TraceThread *thread = step->thread;
    if (step->origin == STEP_RECORDED)
        *(Exec *)dense_map_record(&departures->execs, pid_key(thread, thread->process->parent_pid),
                                  sizeof(Exec)) = (Exec){party_of(step), step_shape(step) == SHAPE_BEGIN};
}

static bool may_hold(const TraceThread *thread, const TraceThread *reader, int64_t made_ns) {
    return thread->start_ns >= made_ns && thread->process != reader->process &&
           thread->process->pid_namespace == reader->process->pid_namespace;
}

static Party last_end(const Departures *departures, const Step *step, int64_t made_ns) {
    const TraceThread *const *ended = (const TraceThread *const *)departures->ended->pdata;
    size_t count = COUNT_EARLY(i, departures->ended->len, ended[i]->end_ns <= step->time);
    for (size_t back = 1; back <= MIN(count, MOST_ENDS_BETWEEN); back++) {
        const TraceThread *thread = ended[count - back];
        if (may_hold(thread, step->thread, made_ns))
            return (Party){thread, thread->end_ns, UINT64_MAX, 0};
    }
    return (Party){0};
}

/* The descriptors close somewhere inside the call, whose END is recorded only by the new program. */
static Party last_exec(const Departures *departures, const Step *step, int64_t made_ns) {
    const Exec *exec =
        dense_map_get_pointer(&departures->execs, pid_key(step->thread, step->thread->process->pid));
    if (!exec || !may_hold(exec->latest.thread, step->thread, made_ns))
        return (Party){0};
    Party party = exec->latest;
    party.time = exec->is_open ? MIN(step->time, party.thread->end_ns) : party.time;
    return party;
}

Party departures_during(const Departures *departures, const Step *step, int64_t made_ns) {
    Party end = last_end(departures, step, made_ns);
    Party exec = last_exec(departures, step, made_ns);
    Party last = exec.time > end.time ? exec : end;
    return last.time > step_start(step) ? last : (Party){0};
}
