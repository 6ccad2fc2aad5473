/* The kernel's events in words: switches, polls, priorities and stack samples. */
#ifndef WEFT_ANALYSIS_EVENTS_SCHEDULER_TEXT_H
#define WEFT_ANALYSIS_EVENTS_SCHEDULER_TEXT_H

#include "model/scheduler.h"
#include "store/walker.h"

#define OPS_OF_KERNEL (OP_BIT(OP_SWITCH) | OP_BIT(OP_USAGE) | OP_BIT(OP_PRIORITY) | OP_BIT(OP_SAMPLE))

void scheduler_text_append(GString *out, Trace *trace, const Step *step);

/* As in "thread 3 (worker)" or "the interrupt timer". */
void actor_text_append(GString *out, const Trace *trace, Actor actor);

#endif
