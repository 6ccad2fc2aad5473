/* The collector's view of the scheduler, at whichever level of access it has:
 *
 *     kernel_events.c   opens the perf events      tasks.c      threads, and their records
 *     rings.c           their records, in order    polling.c    the coarse level
 *     switches.c        what those mean            machine.c    quota and stolen time
 *     stacks.c          sampled addresses
 *
 * The collector's thread calls these functions.
 */
#ifndef WEFT_COLLECT_SCHEDULER_H
#define WEFT_COLLECT_SCHEDULER_H

#include "collect/catalog.h"
#include "collect/kernel_events.h"
#include "collect/pool.h"
#include "collect/tasks.h"

typedef struct Scheduler Scheduler;

/* `origin_ns` is the start of the trace on CLOCK_MONOTONIC. */
Scheduler *scheduler_new(const KernelEvents *events, Tasks *tasks, Catalog *catalog, uint64_t origin_ns);

/* Says that the command has started. `pool` is woken whenever there is something to read. */
void scheduler_follow(Scheduler *scheduler, pid_t command, Pool *pool);

/* When scheduler_work is next due, even if nothing wakes the collector. */
int64_t scheduler_due_ns(const Scheduler *scheduler);

/* Reads what the kernel has reported so far. */
void scheduler_catch_up(Scheduler *scheduler);

/* The same, but only if a ring is filling: cheap enough for the middle of other work. */
void scheduler_keep_up(Scheduler *scheduler);

/* Catches up, and polls if that is due. Call it after the writers' chunks have been drained. */
void scheduler_work(Scheduler *scheduler, bool is_checkpoint);

/* The task that a new writer runs on, as tasks_claim gives it; null if there is none. */
Task *scheduler_claim(Scheduler *scheduler, const Thread *thread, const Process *process,
                      bool foreign_namespace);

/* A last look at a process that has ended and is about to be reaped. */
void scheduler_see_off(Scheduler *scheduler, pid_t pid);

void scheduler_finish(Scheduler *scheduler);

#endif
