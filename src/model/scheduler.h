/* What a trace holds of the scheduler. Analyses read it through analysis/events/states.h and
 * analysis/events/samples.h.
 *
 * Every event is an INSTANT on CLOCK_OF_TRACE, whose trailing zeros may be left out. In LANE_SCHEDULER, each
 * event of OP_SWITCH starts a state that lasts until the next:
 *
 *     SITE_RUNS        cpu, 1 + the CPU that it last ran on if that was another
 *     SITE_PREEMPTED   cpu, the actor that took it
 *     SITE_BLOCKS      whether no signal could end the wait, as in one for a disk
 *     SITE_WOKEN       the actor that woke or created it, 1 + the CPU on which that ran
 *     SITE_UNSEEN      the kernel lost records, so the state is unknown
 *
 *     SITE_USAGE       ns since the last poll; of those, ns running and ns ready; cpu; 1 + the CPU at the
 * last poll if that was another; how many times it was given a CPU SITE_PRIORITY    policy, priority (the
 * nice value under an ordinary policy), whether it is inherited
 *
 * In LANE_SAMPLES an event's site, of OP_SAMPLE, is the instruction that was running, and its arguments are
 * the sites of its callers, innermost first. The numbers in this file are stored in traces.
 */
#ifndef WEFT_MODEL_SCHEDULER_H
#define WEFT_MODEL_SCHEDULER_H

#include <stdint.h>

typedef enum SchedulerAccess {
    SCHEDULER_OFF,
    SCHEDULER_COARSE, /* SITE_USAGE and a thread's own priority, polled from /proc */
    SCHEDULER_OWN,    /* the traced threads' switches, and samples; a waker only for a new thread */
    SCHEDULER_FULL    /* also wake-ups, who woke and who preempted, and inherited priorities */
} SchedulerAccess;

static inline const char *scheduler_access_name(SchedulerAccess access) {
    static const char *const names[] = {"off", "coarse", "own", "full"};
    return names[access];
}

typedef enum ActorKind {
    ACTOR_UNKNOWN,
    ACTOR_THREAD,    /* its id is a thread's */
    ACTOR_PROGRAM,   /* one that was not traced; its id is a site of OP_OUTSIDER, whose name is private */
    ACTOR_INTERRUPT, /* its id is a site of OP_OUTSIDER */
    ACTOR_WEFT,      /* the collector */
    ACTOR_IDLE       /* the CPU was left idle, as when the cgroup's quota is used up */
} ActorKind;

/* Who woke or preempted a thread. */
typedef struct Actor {
    ActorKind kind;
    uint32_t id;
} Actor;

static inline uint64_t actor_pack(Actor actor) {
    return (uint64_t)actor.id << 3 | actor.kind;
}

static inline Actor actor_unpack(uint64_t word) {
    return (word & 7) > ACTOR_IDLE ? (Actor){0} : (Actor){(ActorKind)(word & 7), (uint32_t)(word >> 3)};
}

#define FACT_SCHEDULER "scheduler"          /* a SchedulerAccess; the text says why it is no higher */
#define FACT_SWITCHES "switches"            /* how many times a traced thread was given a CPU */
#define FACT_SWITCH_COST "switch_cost_ns"   /* about what recording one switch adds */
#define FACT_SAMPLE_PERIOD "sample_ns"      /* the CPU time between a thread's samples */
#define FACT_AFFINITY "affinity"            /* the text lists the command's CPUs, as in "0-3,8" */
#define FACT_QUOTA "quota_millicpus"        /* the cgroup's limit; absent without one */
#define FACT_THROTTLED "throttled_ns"       /* for which that limit held the cgroup back */
#define FACT_STOLEN "stolen_ns"             /* for which the host did not run the command's CPUs, summed */
#define FACT_MACHINE_BUSY "machine_busy_ns" /* for which those CPUs ran anything at all, summed */

/* The reason of a gap in these two lanes, which leaves the program's own events whole. */
#define GAP_OF_KERNEL "the kernel's buffer for scheduler events was full"

/* In place of the module of a sample in memory that no file backs. */
#define GENERATED_CODE "generated code"

#endif
