/* Keeps each thread's probes within a share of its time, by having its busiest sites counted in place of
 * being timed. probe/port/linux/counting.h has the writer's side.
 */
#ifndef WEFT_COLLECT_BUDGET_H
#define WEFT_COLLECT_BUDGET_H

#include "collect/traced.h"

/* Takes over the chunk in which a thread keeps its tallies. */
void budget_attach(Collector *collector, TracedThread *thread, PoolChunk tallies);

/* Notes the events that a thread with tallies has recorded. */
void budget_observe(ThreadBudget *budget, const EventBatch *batch);

/* Reads the tallies, and steps sites down or up. To call after the thread is drained. */
void budget_review(Collector *collector, TracedThread *thread);

/* Records the last counts and gives the chunk back. */
void budget_release(Collector *collector, TracedThread *thread);

#endif
