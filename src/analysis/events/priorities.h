/* One thread's scheduling policy and priority as they change, from its record, from the calls that aim at it
 * and from the kernel's events. A reader belongs to one thread.
 */
#ifndef WEFT_ANALYSIS_EVENTS_PRIORITIES_H
#define WEFT_ANALYSIS_EVENTS_PRIORITIES_H

#include "analysis/analysis.h"
#include "model/units.h"

#include <stdbool.h>

typedef struct Priority {
    int policy; /* Linux's number */
    int value;  /* the nice value under an ordinary policy */
    bool inherited;
} Priority;

/* The first time that a program asked for a real-time policy without the right to it. */
typedef struct PriorityRefusal {
    const TraceThread *thread; /* null if that never happened */
    uint32_t site;
    Priority asked;
} PriorityRefusal;

typedef struct Priorities Priorities;

Priorities *priorities_new(Analysis *analysis, const TraceThread *thread);
void priorities_free(Priorities *priorities);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Priorities, priorities_free)

/* Gives the first priority, and then each that differs from the one before. */
bool priorities_next(Priorities *priorities, int64_t *time_ns, Priority *priority);

/* What was in force at a time. Use it in place of priorities_next, for times that do not fall. */
Priority priorities_at(Priorities *priorities, int64_t time_ns);

/* The most urgent that a thread ever had of its own; of equally urgent ones, the last. What it had from its
 * creator does not count if it gave that up at once. */
Priority priority_highest(Analysis *analysis, const TraceThread *thread);

PriorityRefusal priority_refusal(Analysis *analysis);

/* A thread preempts those of lower urgency. It is 0 for every ordinary policy. */
int priority_urgency(Priority priority);

const char *policy_name(int policy);

/* "fifo 40", "deadline", "normal" or "normal, nice 5". */
ShortText priority_text(Priority priority);

#endif
