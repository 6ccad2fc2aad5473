#include "analysis/log/log_cause.h"

#include "analysis/events/scheduler_text.h"
#include "analysis/events/states.h"
#include "analysis/io/routes.h"
#include "analysis/waits/wait_pass.h"
#include "model/error.h"
#include "store/density.h"
#include "store/merge.h"
#include "store/names.h"
#include "wire/mpi.h"

enum {
    MOST_EVENTS_OF_A_SHORT_TRACE = 1000000,
    STRETCH_EVENTS = 150000,
    /* Looking for one release is a fraction of the work of finding every wait. */
    LONGEST_LOOK_EVENTS = 2000000,
    LONGEST_WAKE_UP_NS = 100000000
};

#define OPS_THAT_RELEASE \
    (OP_BIT(OP_UNLOCK) | OP_BIT(OP_COND_WAIT) | OP_BIT(OP_WAKE) | OP_BIT(OP_WRITE) | OP_BIT(OP_SEND) | \
     OP_BIT(OP_MPI_MESSAGE))
#define OPS_OF_CAUSES (OPS_CALLS | OP_BIT(OP_SEND) | OP_BIT(OP_RECEIVE))

/* The step that ended a wait, or the start of a thread. */
typedef struct Effect {
    LineId line;
    int64_t start_ns;
    uint32_t site;
    uint32_t object;
    uint64_t args[FINISH_WORDS]; /* enough for any receive */
    Mark cause;
    bool timed_out;
    bool is_receive; /* of MPI */
} Effect;

static LineId id_of_step(const Step *step) {
    return line_id(&(LogLine){step->time, step->thread, step, .kind = LINE_EVENT});
}

LineId line_of_thread_at(Trace *trace, const TraceThread *thread, int64_t time_ns, uint64_t ordinal) {
    g_autoptr(GPtrArray) only = g_ptr_array_new();
    g_ptr_array_add(only, (void *)thread);
    int64_t from_ns =
        density_window_start(trace, &(Selection){0, time_ns, only}, 1 << LANE_PROGRAM, OPS_ALL, 1);
    g_autoptr(Walker) walker = walker_new(trace, thread, LANE_PROGRAM, from_ns, time_ns, OPS_ALL);
    LineId line = {thread->start_ns, thread, .kind = LINE_START};
    for (const Step *step; (step = walker_next(walker));) {
        if (step->origin == STEP_RECORDED && step->ordinal <= ordinal)
            line = id_of_step(step);
    }
    return line;
}

/* Who last woke the thread within a stretch, or with `preempter` who took its CPU, and when. */
static Actor last_actor(Trace *trace, const TraceThread *thread, int64_t from_ns, int64_t *ns,
                        bool preempter) {
    g_autoptr(States) states = states_new(trace, thread, from_ns, *ns);
    states_ignore_sleeps(states);
    Actor actor = {0};
    for (const StateInterval *interval; (interval = states_next(states));) {
        if (interval->state == STATE_READY && (preempter || !interval->preempted)) {
            actor = interval->by;
            *ns = interval->start_ns;
        }
    }
    return actor;
}

static gboolean blame_actor(Trace *trace, Actor actor, int64_t time_ns, LineCause *cause, GError **error) {
    const TraceThread *thread = actor.kind == ACTOR_THREAD ? trace_thread(trace, actor.id) : NULL;
    if (thread) {
        cause->line = line_of_thread_at(trace, thread, time_ns, UINT64_MAX);
        return TRUE;
    }
    if (actor.kind == ACTOR_UNKNOWN)
        return fail(error, "The trace shows nothing that this had to wait for.");
    g_autoptr(GString) who = g_string_new(NULL);
    actor_text_append(who, trace, actor);
    return fail(error, "The cause is outside the trace: %s.", who->str);
}

/* Goes from a call's first line to its last. */
static gboolean read_effect(Trace *trace, Effect *effect, GError **error) {
    const LineId line = effect->line;
    g_autoptr(Walker) walker =
        walker_new(trace, line.thread, LANE_PROGRAM, line.time_ns, INT64_MAX, OP_BIT(line.op));
    const Step *step = walker_next(walker);
    while (step && line.origin != STEP_OPEN && step->ordinal != line.ordinal && step->time <= line.time_ns)
        step = walker_next(walker);
    if (step && step_shape(step) == SHAPE_BEGIN) {
        uint32_t depth = step->depth;
        walker_skip_to_ends(walker, depth + 1);
        do
            step = walker_next(walker);
        while (step && (step_shape(step) != SHAPE_END || step->depth != depth));
    }
    if (!step || step->origin != STEP_RECORDED || line.origin == STEP_OPEN)
        return fail(error, "This call has not returned.");
    *effect = (Effect){id_of_step(step), step_start(step), step->site, .object = step_call(step).object};
    for (uint32_t i = 0; i < FINISH_WORDS; i++)
        effect->args[i] = step_arg(step, i);
    effect->is_receive =
        (step->op == OP_MPI_FINISH || (step->op == OP_MPI_MESSAGE && step_shape(step) == SHAPE_END)) &&
        step_arg(step, FINISH_FLAGS) & FINISHED_RECEIVE;
    return TRUE;
}

static void take_wait(const Wait *wait, void *data) {
    Effect *effect = data;
    const LineId *line = &effect->line;
    bool is_it = line->kind == LINE_START ? wait->kind == NODE_START
                                          : wait->kind != NODE_START && wait->end.ordinal == line->ordinal;
    if (wait->end.thread == line->thread && is_it && !effect->cause.thread) {
        effect->cause = wait->cause;
        effect->timed_out |= wait->timed_out;
    }
}

static int64_t window_start(Trace *trace, int64_t to_ns, OpSet ops, uint64_t events) {
    return density_window_start(trace, &(Selection){0, to_ns, trace->threads}, 1 << LANE_PROGRAM, ops,
                                events);
}

/* Says whether the whole trace was analysed. */
static bool find_wait(Trace *trace, Effect *effect) {
    bool is_short = window_start(trace, INT64_MAX, OPS_OF_CAUSES, MOST_EVENTS_OF_A_SHORT_TRACE) == 0;
    int64_t time_ns = effect->line.time_ns;
    g_autoptr(NarrowedTrace) narrowed =
        is_short ? trace_narrow(trace, 0, INT64_MAX)
                 : trace_narrow(trace, window_start(trace, time_ns, OPS_OF_CAUSES, STRETCH_EVENTS), time_ns);
    wait_pass(narrowed, SIZE_MAX, NULL, take_wait, effect);
    return is_short;
}

/* Both ends number a channel's messages, so they pair without any history. */
static bool is_its_send(const Trace *trace, const Step *step, const Effect *receive) {
    return step->op == OP_MPI_MESSAGE && (step_arg(step, START_KIND) & START_KIND_MASK) != START_RECEIVE &&
           step->thread->record.rank == (int64_t)receive->args[FINISH_PEER] &&
           (int64_t)step_arg(step, START_PEER) == receive->line.thread->record.rank &&
           step_arg(step, START_TAG) == receive->args[FINISH_TAG] &&
           step_arg(step, START_SERIAL) == receive->args[FINISH_SERIAL] &&
           trace_object(trace, step_call(step).object)->identity ==
               trace_object(trace, receive->object)->identity;
}

static bool may_release(Trace *trace, const Step *step, const Effect *effect) {
    Call call = step_call(step);
    switch (effect->line.op) {
    case OP_LOCK:
    case OP_READ_LOCK:
        return step->op == OP_COND_WAIT ? (uint32_t)call.detail == effect->object
                                        : step->op == OP_UNLOCK && call.object == effect->object;
    case OP_RECEIVE:
        return step->op == OP_SEND && step_arg(step, 0) == effect->args[0] &&
               strcmp(trace_site_name(trace, step->site), trace_site_name(trace, effect->site)) == 0;
    case OP_READ: {
        const Object *read = trace_object(trace, effect->object);
        return step->op == OP_WRITE && object_is_channel(read) &&
               trace_object(trace, call.object)->peer == read->identity;
    }
    case OP_MPI_MESSAGE:
    case OP_MPI_FINISH:
        return effect->is_receive && is_its_send(trace, step, effect);
    case OP_COND_WAIT:
    case OP_WAIT:
        return step->op == OP_WAKE && call.object == effect->object;
    default:
        return false;
    }
}

/* For a wait whose story began before the stretch: the last call of another thread that could have ended it.
 */
static void find_last_release(Trace *trace, Effect *effect) {
    int64_t to_ns = effect->line.time_ns;
    Selection window = {window_start(trace, to_ns, OPS_THAT_RELEASE, LONGEST_LOOK_EVENTS), to_ns,
                        trace->threads};
    if (effect->start_ns < to_ns && !effect->is_receive)
        window.from_ns = MAX(window.from_ns, effect->start_ns);
    g_autoptr(Merge) merge = merge_new(trace, &window, 1 << LANE_PROGRAM, OPS_THAT_RELEASE);
    for (const Step *step; (step = merge_next(merge));) {
        if (step->origin == STEP_RECORDED && step_shape(step) != SHAPE_END &&
            step->thread != effect->line.thread && may_release(trace, step, effect))
            effect->cause = (Mark){step->thread, step->time, .ordinal = step->ordinal};
    }
}

/* The order of messages and posts is counted from the start; a lock or a thread's end needs no history. */
static bool needs_history(const LineId *line) {
    const OpSet plain = OP_BIT(OP_LOCK) | OP_BIT(OP_READ_LOCK) | OP_BIT(OP_JOIN) | OP_BIT(OP_WAIT_CHILD);
    return line->kind == LINE_EVENT && !(OP_BIT(line->op) & plain);
}

static gboolean find_cause_of_wait(Trace *trace, Effect *effect, LineCause *cause, GError **error) {
    bool saw_all = find_wait(trace, effect);
    /* A stretch of the trace can pair the wrong messages, where their numbers cannot. */
    if (effect->is_receive && !saw_all)
        effect->cause = (Mark){0};
    if (effect->timed_out && !effect->cause.thread)
        return fail(error, "Nothing ended this wait: it timed out.");
    if ((!saw_all || effect->is_receive) && !effect->cause.thread)
        find_last_release(trace, effect);
    const Mark *mark = &effect->cause;
    int64_t time_ns = cause->effect_ns = effect->line.time_ns;
    if (!mark->thread) {
        Actor waker = effect->start_ns < time_ns
                          ? last_actor(trace, effect->line.thread,
                                       MAX(effect->start_ns, time_ns - LONGEST_WAKE_UP_NS), &time_ns, false)
                          : (Actor){0};
        return blame_actor(trace, waker, time_ns, cause, error);
    }
    cause->is_certain = saw_all || !needs_history(&effect->line);
    cause->line = mark->ordinal == END_OF_THREAD
                      ? (LineId){mark->thread->end_ns, mark->thread, .kind = LINE_END}
                      : line_of_thread_at(trace, mark->thread, mark->time_ns, mark->ordinal);
    return TRUE;
}

gboolean line_cause(Trace *trace, const LineId *line, LineCause *cause, GError **error) {
    *cause = (LineCause){.effect_ns = line->time_ns, .is_certain = true};
    Effect effect = {*line, .start_ns = line->time_ns};
    if (line->kind == LINE_START)
        return find_cause_of_wait(trace, &effect, cause, error);
    if (line->kind == LINE_EVENT && line->op == OP_SWITCH) {
        int64_t time_ns = line->time_ns;
        Actor actor = last_actor(trace, line->thread, MAX(time_ns - 1, 0), &time_ns, true);
        return blame_actor(trace, actor, time_ns, cause, error);
    }
    if (line->kind != LINE_EVENT || !(OP_BIT(line->op) & OPS_OF_CAUSES))
        return fail(error, "Only a call, a receive, a wake-up or a thread's start has a cause.");
    return read_effect(trace, &effect, error) && find_cause_of_wait(trace, &effect, cause, error);
}
