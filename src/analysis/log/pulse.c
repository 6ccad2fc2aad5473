#include "analysis/log/pulse.h"

#include "analysis/events/skips.h"
#include "analysis/io/routes.h"
#include "analysis/realtime/jobs.h"
#include "analysis/realtime/releases.h"
#include "model/search.h"
#include "store/density.h"
#include "store/names.h"
#include "wire/mpi.h"

enum {
    MOST_RATE_EVENTS = 40000,
    MOST_TASK_EVENTS = 400000
};

#define OPS_OF_FLOWS \
    (OP_BIT(OP_READ) | OP_BIT(OP_WRITE) | OP_BIT(OP_SEND) | OP_BIT(OP_RECEIVE) | OP_BIT(OP_MPI_MESSAGE) | \
     OP_BIT(OP_MPI_FINISH))
#define OPS_OF_RATES (OPS_ON_HOLDS | OPS_OF_FLOWS | OP_BIT(OP_STALL))

typedef struct Taking {
    Trace *trace;
    Selection window;
    Pulse *pulse;
    IdMap locks; /* these give 1 + an index */
    IdMap flows;
    IdMap flow_names;
} Taking;

static void *entry_of(GArray *entries, IdMap *indexes, uint64_t key) {
    uint64_t *index = idmap_at(indexes, key);
    if (*index == 0)
        *index = g_array_set_size(entries, entries->len + 1)->len;
    return entries->data + (*index - 1) * g_array_get_element_size(entries);
}

static LockPulse *lock_of(Taking *taking, uint32_t id) {
    LockPulse *lock = entry_of(taking->pulse->locks, &taking->locks, id);
    lock->lock = id;
    return lock;
}

static void add_hold(Taking *taking, const Hold *hold, int64_t end_ns) {
    lock_of(taking, hold->lock)->held_ns += selection_overlap_ns(&taking->window, hold->start, end_ns);
}

/* Both ends of a pipe, and all sites of one channel, have one name. */
static void add_flow(Taking *taking, const Step *step, uint32_t object, int direction, uint64_t bytes) {
    Trace *trace = taking->trace;
    uint64_t *name = idmap_at(&taking->flow_names, object ?: (uint64_t)step->site << 32);
    if (!*name)
        *name = (uintptr_t)trace_intern(trace, object ? trace_object_name(trace, object)
                                                      : trace_site_name(trace, step->site));
    FlowPulse *flow = entry_of(taking->pulse->flows, &taking->flows, *name);
    flow->name = (const char *)(uintptr_t)*name;
    flow->is_message =
        (step->op != OP_READ && step->op != OP_WRITE) || object_is_channel(trace_object(trace, object));
    flow->transfers[direction]++;
    flow->bytes[direction] += (double)MIN(bytes, INT64_MAX >> 20);
}

static void add_mpi(Taking *taking, const Step *step) {
    bool is_start = step->op == OP_MPI_MESSAGE && step_shape(step) != SHAPE_END;
    uint32_t object = step_call(step).object;
    if (is_start && (step_arg(step, START_KIND) & START_KIND_MASK) != START_RECEIVE)
        add_flow(taking, step, object, FLOW_OUT, step_arg(step, START_BYTES));
    else if (!is_start && step_arg(step, FINISH_FLAGS) & FINISHED_RECEIVE)
        add_flow(taking, step, object, FLOW_IN, step_arg(step, FINISH_BYTES));
}

static void add_transfer(Taking *taking, const Step *step) {
    Call call = step_call(step);
    if (step->op == OP_SEND || step->op == OP_RECEIVE)
        add_flow(taking, step, 0, step->op == OP_SEND, step_arg(step, 1));
    else if (OP_BIT(step->op) & OPS_MPI)
        add_mpi(taking, step);
    else if (step_has_result(step) && call.result > 0 && call.object &&
             trace_object(taking->trace, call.object)->kind != OBJECT_TIMER)
        add_flow(taking, step, call.object, step->op == OP_WRITE, (uint64_t)call.result);
}

static void add_step(Taking *taking, const Step *step) {
    int64_t span_ns = step_shape(step) == SHAPE_END
                          ? selection_overlap_ns(&taking->window, step_start(step), step->time)
                          : 0;
    if (step->released)
        add_hold(taking, step->released, step->time);
    if (step->op == OP_LOCK || step->op == OP_READ_LOCK) {
        LockPulse *lock = lock_of(taking, step_call(step).object);
        lock->waited_ns += span_ns;
        lock->acquisitions += step_has_result(step) && step_call(step).result >= 0;
    } else if (step->op == OP_STALL) {
        taking->pulse->stalled_ns += span_ns;
    } else if (OP_BIT(step->op) & OPS_OF_FLOWS && step->origin == STEP_RECORDED) {
        add_transfer(taking, step);
    }
}

static int compare_locks(const void *a, const void *b) {
    const LockPulse *first = a;
    const LockPulse *second = b;
    return COMPARE(second->waited_ns, first->waited_ns) ?: COMPARE(second->held_ns, first->held_ns);
}

static int compare_flows(const void *a, const void *b) {
    const FlowPulse *first = a;
    const FlowPulse *second = b;
    return COMPARE(second->is_message, first->is_message)
               ?: COMPARE(flow_transfers(second), flow_transfers(first));
}

static int compare_tasks(const void *a, const void *b) {
    return COMPARE(((const TaskPulse *)b)->missed, ((const TaskPulse *)a)->missed);
}

static void take_rates(Trace *trace, Selection window, Pulse *pulse) {
    pulse->events_per_s =
        density_events(trace, &window) * 1e9 / (double)MAX(window.to_ns - window.from_ns, 1);
    window.from_ns = density_window_start(trace, &window, 1 << LANE_PROGRAM, OPS_OF_RATES, MOST_RATE_EVENTS);
    pulse->length_ns = window.to_ns - window.from_ns;
    Taking taking = {trace, window, .pulse = pulse};
    for (guint i = 0; i < window.threads->len; i++) {
        const TraceThread *thread = window.threads->pdata[i];
        g_autoptr(Walker) walker =
            walker_new(trace, thread, LANE_PROGRAM, window.from_ns, window.to_ns, OPS_OF_RATES);
        for (const Step *step; (step = walker_next(walker));)
            add_step(&taking, step);
        for (uint32_t k = 0; k < walker->state.hold_count; k++)
            add_hold(&taking, &walker->state.holds[k], thread->end_ns);
    }
    idmap_clear(&taking.locks);
    idmap_clear(&taking.flows);
    idmap_clear(&taking.flow_names);
    g_array_sort(pulse->locks, compare_locks);
    g_array_sort(pulse->flows, compare_flows);
}

static void add_task(Analysis *analysis, const Task *task, Pulse *pulse) {
    TaskPulse tally = {task->thread, .name = task->name};
    g_autoptr(Jobs) jobs = jobs_new(analysis, task);
    for (const Job *job; (job = jobs_next(jobs));) {
        if (job->deadline_ns == 0 || !(job->finished || job->missed))
            continue;
        tally.jobs++;
        tally.missed += job->missed;
        tally.allowed_ns = job_allowed_ns(job);
        tally.worst_ns = MAX(tally.worst_ns, job->finish_ns - (job->deadline_ns - tally.allowed_ns));
        if (job->missed)
            g_array_append_vals(pulse->misses, &(PulseMiss){task->thread, job->deadline_ns}, 1);
    }
    if (tally.jobs > 0)
        g_array_append_val(pulse->tasks, tally);
}

static void take_deadlines(Trace *trace, Selection window, Pulse *pulse) {
    window.from_ns = density_window_start(trace, &window, 1 << LANE_PROGRAM, OPS_ALL, MOST_TASK_EVENTS);
    pulse->tasks_length_ns = window.to_ns - window.from_ns;
    g_autoptr(Analysis) analysis = analysis_new(trace, window);
    /* Pauses and timers' settings from before the window still matter, and the analysis keeps those found
     * here. */
    skips_of(analysis);
    if (trace_has_op(trace, OP_BIT(OP_TIMER_SET))) {
        G_GNUC_UNUSED g_auto(ReleaseWatch) watch = release_watch(analysis);
    }
    G_GNUC_UNUSED g_autoptr(NarrowedTrace) narrowed = trace_narrow(trace, window.from_ns, window.to_ns);
    const GArray *tasks = tasks_of(analysis);
    for (guint i = 0; i < tasks->len; i++)
        add_task(analysis, &g_array_index(tasks, Task, i), pulse);
    g_array_sort(pulse->tasks, compare_tasks);
}

Pulse pulse_take(Trace *trace, const Selection *window, int64_t rates_ns) {
    Pulse pulse = {.locks = g_array_new(FALSE, TRUE, sizeof(LockPulse)),
                   .flows = g_array_new(FALSE, TRUE, sizeof(FlowPulse)),
                   .tasks = g_array_new(FALSE, FALSE, sizeof(TaskPulse)),
                   .misses = g_array_new(FALSE, FALSE, sizeof(PulseMiss))};
    take_rates(trace,
               (Selection){MAX(window->to_ns - rates_ns, window->from_ns), window->to_ns, window->threads},
               &pulse);
    take_deadlines(trace, *window, &pulse);
    for (guint i = 0; i < trace->gaps->len; i++) {
        const TraceGap *gap = &g_array_index(trace->gaps, TraceGap, i);
        pulse.lost += gap->start_ns <= window->to_ns ? (int64_t)MIN(gap->lost, UINT32_MAX) : 0;
    }
    return pulse;
}

void pulse_clear(Pulse *pulse) {
    g_clear_pointer(&pulse->locks, g_array_unref);
    g_clear_pointer(&pulse->flows, g_array_unref);
    g_clear_pointer(&pulse->tasks, g_array_unref);
    g_clear_pointer(&pulse->misses, g_array_unref);
}
