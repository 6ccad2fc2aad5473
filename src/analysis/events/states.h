/* What the scheduler did with one thread, as intervals in order of time and in fixed memory.
 *
 * A reader belongs to one thread. Time that no interval covers is unknown: records were lost, or the trace
 * has none of this kind.
 */
#ifndef WEFT_ANALYSIS_EVENTS_STATES_H
#define WEFT_ANALYSIS_EVENTS_STATES_H

#include "model/scheduler.h"
#include "store/trace.h"

enum {
    NO_CPU = -1,
    MOST_CPUS = 8192 /* every CPU that a reader gives is below this */
};

typedef enum RunState {
    STATE_RUNNING,
    STATE_READY,    /* preempted or woken, and waiting for a CPU */
    STATE_BLOCKED,  /* below SCHEDULER_FULL, this and the next include the wait for a CPU that follows */
    STATE_SLEEPING, /* blocked in a sleep or on a timer */
    STATE_COUNT
} RunState;

typedef struct StateInterval {
    int64_t start_ns; /* its true ends, which may lie outside the window */
    int64_t end_ns;
    RunState state;
    int cpu;           /* that it runs on or was preempted from, or NO_CPU */
    int migrated_from; /* the CPU that it last ran on if that was another, or NO_CPU */
    bool preempted;    /* it is ready because it lost its CPU or gave it up, and not because it was woken */
    bool uninterruptible;
    Actor by;   /* ready: who preempted or woke it; blocked or sleeping: who ended that */
    int by_cpu; /* on which the waker ran, or NO_CPU */

    /* A coarse interval lies between two polls, and has the state that took most of it. Its CPU is the last
     * that the thread used. The rest are filled for every interval. */
    bool coarse;
    int64_t coarse_sleeping_ns;
    int64_t running_ns;
    int64_t ready_ns;
    uint64_t switches; /* how many times it was given a CPU */
} StateInterval;

typedef struct StateTimes {
    int64_t ns[STATE_COUNT];
} StateTimes;

typedef struct States States;

SchedulerAccess scheduler_access(const Trace *trace);

/* Gives the intervals that overlap the window, whose end is included. */
States *states_new(Trace *trace, const TraceThread *thread, int64_t from_ns, int64_t to_ns);
void states_free(States *states);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(States, states_free)

/* Gives STATE_BLOCKED for sleeps too, which spares reading the program's events. Call it before states_next.
 */
void states_ignore_sleeps(States *states);

/* Null at the end. The interval lasts until the next call. */
const StateInterval *states_next(States *states);

/* The time in each state within a stretch. Use it in place of states_next, for stretches in order of time
 * that do not overlap. */
StateTimes states_sum(States *states, int64_t from_ns, int64_t to_ns);

/* Adds the part of an interval that lies within a stretch; a coarse one is spread evenly. */
void state_times_add(StateTimes *times, const StateInterval *interval, int64_t from_ns, int64_t to_ns);

/* Whether it begins with a move to another CPU, no earlier than `from_ns`. */
static inline bool interval_migrates(const StateInterval *interval, int64_t from_ns) {
    return interval->migrated_from != NO_CPU && interval->cpu != NO_CPU && interval->start_ns >= from_ns;
}

const char *run_state_name(RunState state);

/* Null for ACTOR_UNKNOWN. */
const char *actor_kind_name(ActorKind kind);

/* A thread's or program's name, an interrupt's, "Weft" or "idle"; null if unknown. It lasts as the trace
 * does. */
const char *actor_name(const Trace *trace, Actor actor);

/* What they took of the run's CPUs, summed. The kernel gives it in steps of 10 ms. */
int64_t other_programs_ns(const Trace *trace);

#endif
