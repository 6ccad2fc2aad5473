/* Which locks were taken inside which, and the knots in that order: the groups of locks that lie on cycles.
 *
 * It reads each thread by itself, so it is cheap. Most programs have no knot, and need no closer look.
 */
#ifndef WEFT_ANALYSIS_ORDER_LOCK_NESTING_H
#define WEFT_ANALYSIS_ORDER_LOCK_NESTING_H

#include "analysis/analysis.h"
#include "store/walker.h"

#define OPS_THAT_NEST (OP_BIT(OP_LOCK) | OP_BIT(OP_READ_LOCK) | OP_BIT(OP_COND_WAIT))

enum {
    MOST_NESTED_LOCKS = 32
};

typedef struct LockNesting {
    IdMap knots; /* lock -> the number of its knot, from 1 */
    /* Locks that a thread released without holding them. They serve as signals, and have no holder. */
    IdMap signals;
    bool *gives_up; /* for each site: whether it is a call that tries, or has a deadline */
    uint32_t site_count;
    bool was_too_deep;
} LockNesting;

/* It covers the whole trace, and lasts as long as the Analysis. */
const LockNesting *lock_nesting_of(Analysis *analysis);

/* False if no cycle of locks can have a part in the selection. That takes a selected thread that nests them
 * in the window, and another that does so at any time, and is mostly found out by reading very little. */
bool selection_may_nest_in_a_cycle(Trace *trace, const Selection *selection);

/* Whether a call does not wait for ever. */
bool call_gives_up(const Trace *trace, uint32_t site);

/* The lock that a step took while it held others, and would have waited for; otherwise 0. */
static inline uint32_t nested_lock(const LockNesting *nesting, const Step *step) {
    if (step->state->hold_count < 2 || !(OP_BIT(step->op) & OPS_THAT_NEST) || !step_has_result(step))
        return 0;
    Call call = step_call(step);
    if (call.sequence == 0 || step->site >= nesting->site_count)
        return 0;
    /* A wait for a condition retakes its mutex whatever its deadline. */
    return step->op == OP_COND_WAIT ? (uint32_t)call.detail : nesting->gives_up[step->site] ? 0 : call.object;
}

#endif
