#include "analysis/events/states.h"

#include "store/walker.h"

#define STATE_OPS (OP_BIT(OP_SWITCH) | OP_BIT(OP_USAGE))

struct States {
    Trace *trace;
    const TraceThread *thread;
    int64_t from_ns;
    int64_t to_ns;
    Walker *walker;
    const Step *step; /* that starts the next interval */
    StateInterval interval;
    StateInterval
        rest; /* of a coarse interval whose start has been given; it is not coarse if there is none */
    const StateInterval *unfinished; /* what states_sum has not used up */

    bool ignores_sleeps;
    Walker *calls; /* made when the thread first blocks */
    int64_t sleep_start_ns;
    int64_t sleep_end_ns;
};

SchedulerAccess scheduler_access(const Trace *trace) {
    int64_t access = trace_fact_number(trace, FACT_SCHEDULER, SCHEDULER_OFF);
    return access > SCHEDULER_OFF && access <= SCHEDULER_FULL ? (SchedulerAccess)access : SCHEDULER_OFF;
}

/* A time from which a walk meets the event whose state holds at `ns`. */
static int64_t time_before(Trace *trace, const TraceThread *thread, int64_t ns) {
    while (ns > 0) {
        g_auto(BlockCursor) cursor = block_cursor(trace, thread, LANE_SCHEDULER);
        block_cursor_seek(&cursor, ns);
        const BlockInfo *info = block_cursor_peek(&cursor);
        int64_t start_ns = info ? clock_map_ns(cursor.track->clock, info->first_ticks) : ns;
        if (start_ns >= ns)
            break;
        if (!(info->ops & ~STATE_OPS))
            return start_ns;
        /* A block's first events may be priorities, which say nothing of the state. */
        g_autoptr(Walker) walker = walker_new(trace, thread, LANE_SCHEDULER, start_ns, ns, STATE_OPS);
        if (walker_next(walker))
            return start_ns;
        ns = start_ns;
    }
    return 0;
}

States *states_new(Trace *trace, const TraceThread *thread, int64_t from_ns, int64_t to_ns) {
    States *states = g_new(States, 1);
    *states =
        (States){.trace = trace, .thread = thread, .from_ns = from_ns, .to_ns = to_ns, .sleep_end_ns = -1};
    if (thread->tracks[LANE_SCHEDULER].events == 0 || from_ns > thread->end_ns || to_ns < thread->start_ns)
        return states;
    states->walker =
        walker_new(trace, thread, LANE_SCHEDULER, time_before(trace, thread, from_ns), INT64_MAX, STATE_OPS);
    states->step = walker_next(states->walker);
    return states;
}

void states_free(States *states) {
    g_clear_pointer(&states->walker, walker_free);
    g_clear_pointer(&states->calls, walker_free);
    g_free(states);
}

void states_ignore_sleeps(States *states) {
    states->ignores_sleeps = true;
}

/* Moves on to the next call that waits for nothing but time. */
static void next_sleep(States *states) {
    for (const Step *step; (step = walker_next(states->calls));) {
        if (step_shape(step) == SHAPE_END &&
            (step->op == OP_SLEEP ||
             trace_object(states->trace, step_call(step).object)->kind == OBJECT_TIMER)) {
            states->sleep_start_ns = step_start(step);
            states->sleep_end_ns = step->time;
            return;
        }
    }
    states->sleep_start_ns = states->sleep_end_ns = INT64_MAX;
}

/* Moves on to the first sleep that ends after `ns`. */
static void seek_sleep(States *states, int64_t ns) {
    if (!states->calls)
        states->calls = walker_new(states->trace, states->thread, LANE_PROGRAM, ns, INT64_MAX,
                                   OP_BIT(OP_SLEEP) | OP_BIT(OP_READ));
    while (states->sleep_end_ns < ns)
        next_sleep(states);
}

/* The middle decides, since the two lanes' clocks may differ by a little. */
static RunState waiting_state(States *states, const StateInterval *interval) {
    int64_t middle_ns = interval->start_ns + (interval->end_ns - interval->start_ns) / 2;
    seek_sleep(states, middle_ns);
    return states->sleep_start_ns <= middle_ns ? STATE_SLEEPING : STATE_BLOCKED;
}

static int64_t coarse_waiting_ns(const StateInterval *interval) {
    return interval->end_ns - interval->start_ns - interval->running_ns - interval->ready_ns;
}

static RunState main_coarse_state(const StateInterval *interval) {
    return coarse_waiting_ns(interval) > MAX(interval->running_ns, interval->ready_ns) ? STATE_BLOCKED
           : interval->running_ns >= interval->ready_ns                                ? STATE_RUNNING
                                                                                       : STATE_READY;
}

/* Between two polls, as much of the waiting was sleep as the sleeps there can account for. */
static void find_coarse_sleep(States *states, StateInterval *interval) {
    int64_t waiting_ns = coarse_waiting_ns(interval);
    int64_t sleeping_ns = 0;
    for (seek_sleep(states, interval->start_ns); states->sleep_start_ns < interval->end_ns;
         next_sleep(states)) {
        int64_t overlap_ns =
            MIN(states->sleep_end_ns, interval->end_ns) - MAX(states->sleep_start_ns, interval->start_ns);
        sleeping_ns = MIN(sleeping_ns + MAX(overlap_ns, 0), waiting_ns);
        if (states->sleep_end_ns > interval->end_ns)
            break;
    }
    interval->coarse_sleeping_ns = sleeping_ns;
    if (interval->state == STATE_BLOCKED && sleeping_ns > waiting_ns / 2)
        interval->state = STATE_SLEEPING;
}

/* Polls can be far apart, and whatever a thread did between two came after a sleep that it was in at the
 * first. */
static void split_off_first_sleep(States *states, StateInterval *interval) {
    seek_sleep(states, interval->start_ns);
    int64_t woken_ns =
        MIN(states->sleep_end_ns, interval->end_ns - interval->running_ns - interval->ready_ns);
    if (states->sleep_start_ns > interval->start_ns || woken_ns <= interval->start_ns ||
        woken_ns == interval->end_ns)
        return;
    states->rest = *interval;
    states->rest.start_ns = woken_ns;
    states->rest.state = main_coarse_state(&states->rest);
    *interval = (StateInterval){interval->start_ns, woken_ns,      STATE_BLOCKED, interval->cpu, NO_CPU,
                                .by_cpu = NO_CPU,   .coarse = true};
}

static int cpu_of(uint64_t word) {
    return word < MOST_CPUS ? (int)word : NO_CPU;
}

static void read_waker(StateInterval *interval, const Step *step) {
    interval->by = actor_unpack(step_arg(step, 0));
    interval->by_cpu = cpu_of(step_arg(step, 1) - 1);
}

static void read_usage(StateInterval *interval, const Step *step, int64_t earliest_ns) {
    uint64_t dur_ns = MIN(step_arg(step, 0), (uint64_t)MAX(step->time - earliest_ns, 0));
    interval->coarse = true;
    interval->start_ns = step->time - (int64_t)dur_ns;
    interval->end_ns = step->time;
    interval->running_ns = (int64_t)MIN(step_arg(step, 1), dur_ns);
    interval->ready_ns = (int64_t)MIN(step_arg(step, 2), dur_ns - (uint64_t)interval->running_ns);
    interval->cpu = cpu_of(step_arg(step, 3));
    interval->migrated_from = cpu_of(step_arg(step, 4) - 1);
    interval->switches = (uint32_t)step_arg(step, 5);
    interval->state = main_coarse_state(interval);
}

/* Returns false for an event that starts no known state. */
static bool read_switch(StateInterval *interval, const Step *step) {
    switch (step->site) {
    case SITE_RUNS:
        interval->state = STATE_RUNNING;
        interval->cpu = cpu_of(step_arg(step, 0));
        interval->migrated_from = cpu_of(step_arg(step, 1) - 1);
        interval->switches = 1;
        return true;
    case SITE_PREEMPTED:
        interval->state = STATE_READY;
        interval->preempted = true;
        interval->cpu = cpu_of(step_arg(step, 0));
        interval->by = actor_unpack(step_arg(step, 1));
        return true;
    case SITE_WOKEN:
        interval->state = STATE_READY;
        read_waker(interval, step);
        return true;
    case SITE_BLOCKS:
        interval->state = STATE_BLOCKED;
        interval->uninterruptible = step_arg(step, 0) != 0;
        return true;
    default:
        return false;
    }
}

static bool read_interval(States *states) {
    StateInterval *interval = &states->interval;
    const Step *step = states->step;
    int64_t earliest_ns = interval->end_ns;
    *interval =
        (StateInterval){.start_ns = step->time, .cpu = NO_CPU, .migrated_from = NO_CPU, .by_cpu = NO_CPU};
    if (step->op == OP_USAGE) {
        read_usage(interval, step, MAX(earliest_ns, states->thread->start_ns));
        states->step = walker_next(states->walker);
        return true;
    }
    bool known = read_switch(interval, step);
    /* The kernel's records begin at the command's exec, and its life and CPU clock a little before. */
    if (states->thread->index == 0 && earliest_ns == 0 && step->site == SITE_RUNS &&
        step->time == states->thread->tracks[LANE_SCHEDULER].first_ns)
        interval->start_ns = states->thread->start_ns;
    step = states->step = walker_next(states->walker);
    interval->end_ns = MAX(step ? step->time : states->thread->end_ns, interval->start_ns);
    if (interval->state == STATE_RUNNING)
        interval->running_ns = interval->end_ns - interval->start_ns;
    else if (interval->state == STATE_READY)
        interval->ready_ns = interval->end_ns - interval->start_ns;
    else if (step && step->site == SITE_WOKEN)
        read_waker(interval, step);
    return known;
}

const StateInterval *states_next(States *states) {
    StateInterval *interval = &states->interval;
    while (states->step || states->rest.coarse) {
        bool is_rest = states->rest.coarse;
        if (is_rest)
            *interval = states->rest;
        states->rest.coarse = false;
        bool known = is_rest || read_interval(states);
        if (interval->coarse && !is_rest && !states->ignores_sleeps && interval->end_ns > states->from_ns)
            split_off_first_sleep(states, interval);
        if (interval->start_ns > states->to_ns)
            break;
        if (!known || (interval->end_ns <= states->from_ns && interval->start_ns < states->from_ns))
            continue;
        if (interval->coarse && !states->ignores_sleeps)
            find_coarse_sleep(states, interval);
        else if (interval->state == STATE_BLOCKED && !states->ignores_sleeps)
            interval->state = waiting_state(states, interval);
        return interval;
    }
    states->step = NULL;
    states->rest.coarse = false;
    return NULL;
}

void state_times_add(StateTimes *times, const StateInterval *interval, int64_t from_ns, int64_t to_ns) {
    int64_t within_ns = MIN(interval->end_ns, to_ns) - MAX(interval->start_ns, from_ns);
    if (within_ns <= 0)
        return;
    if (!interval->coarse) {
        times->ns[interval->state] += within_ns;
        return;
    }
    int64_t dur_ns = interval->end_ns - interval->start_ns;
    int64_t running_ns = (int64_t)((__int128)interval->running_ns * within_ns / dur_ns);
    int64_t ready_ns = (int64_t)((__int128)interval->ready_ns * within_ns / dur_ns);
    times->ns[STATE_RUNNING] += running_ns;
    times->ns[STATE_READY] += ready_ns;
    int64_t sleeping_ns = (int64_t)((__int128)interval->coarse_sleeping_ns * within_ns / dur_ns);
    times->ns[STATE_SLEEPING] += sleeping_ns;
    times->ns[STATE_BLOCKED] += within_ns - running_ns - ready_ns - sleeping_ns;
}

StateTimes states_sum(States *states, int64_t from_ns, int64_t to_ns) {
    StateTimes times = {0};
    while (states->unfinished || (states->unfinished = states_next(states))) {
        state_times_add(&times, states->unfinished, from_ns, to_ns);
        if (states->unfinished->end_ns > to_ns)
            break;
        states->unfinished = NULL;
    }
    return times;
}

const char *run_state_name(RunState state) {
    static const char *const names[STATE_COUNT] = {"running", "ready", "blocked", "sleeping"};
    return names[state];
}

const char *actor_kind_name(ActorKind kind) {
    static const char *const names[] = {NULL, "thread", "program", "interrupt", "weft", "idle"};
    return names[kind];
}

const char *actor_name(const Trace *trace, Actor actor) {
    switch (actor.kind) {
    case ACTOR_THREAD: {
        const TraceThread *thread = trace_thread(trace, actor.id);
        return thread ? thread->record.name : NULL;
    }
    case ACTOR_PROGRAM:
    case ACTOR_INTERRUPT:
        return trace_site(trace, actor.id)->name;
    case ACTOR_WEFT:
        return "Weft";
    case ACTOR_IDLE:
        return "idle";
    default:
        return NULL;
    }
}

int64_t other_programs_ns(const Trace *trace) {
    int64_t others_ns = CLAMP(trace_fact_number(trace, FACT_MACHINE_BUSY, 0), 0, INT64_MAX / 2) -
                        CLAMP(trace_fact_number(trace, FACT_COLLECTOR_CPU, 0), 0, INT64_MAX / 2);
    for (guint i = 0; i < trace->threads->len && others_ns > 0; i++)
        others_ns -= MAX(((const TraceThread *)trace->threads->pdata[i])->record.cpu_ns, 0);
    return MAX(others_ns, 0);
}
