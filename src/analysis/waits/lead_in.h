/* Whether a wait pass may begin in the middle of a trace.
 *
 * What the pass knows of an object comes from all its earlier events, but some events wipe that past out: the
 * acquisition of a mutex, say, or the last waiter's leaving a condition. From then on a pass that began late
 * agrees with one from the start. The rules here mirror sync_causes.c and life_causes.c, and may doubt too
 * much but never too little.
 */
#ifndef WEFT_ANALYSIS_WAITS_LEAD_IN_H
#define WEFT_ANALYSIS_WAITS_LEAD_IN_H

#include "analysis/waits/wait_legs.h"

/* Whether a pass over the leg alone finds the query's waits in it as one over the whole trace does. It sets
 * `has_barriers`, takes each step that it reads from the allowance, and says no when that is used up. */
bool lead_in_suffices(Trace *trace, const WaitQuery *query, Leg *leg, int64_t *allowance);

#endif
