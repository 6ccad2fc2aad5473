/* The parts of a trace that the wait pass must read to find the waits of a window, with their true ends and
 * causes: the window itself, the ends of the calls that outlast it, and a lead-in before each. */
#ifndef WEFT_ANALYSIS_WAITS_WAIT_LEGS_H
#define WEFT_ANALYSIS_WAITS_WAIT_LEGS_H

#include "analysis/analysis.h"
#include "store/walker.h"

/* The waits in the calls of these ops that overlap the selection. */
typedef struct WaitQuery {
    Selection selection;
    OpSet calls;
} WaitQuery;

/* The pass begins each leg knowing only the spans that are open. */
typedef struct Leg {
    int64_t from_ns;
    int64_t to_ns;
    bool has_barriers; /* so it needs their counts, from when they were made */
} Leg;

static inline bool query_wants(const WaitQuery *query, const Step *step) {
    return step_shape(step) == SHAPE_END && (OP_BIT(step->op) & query->calls) &&
           step->time >= query->selection.from_ns && step_start(step) <= query->selection.to_ns &&
           selection_has_thread(&query->selection, step->thread->id);
}

/* What to merge for a leg. The ENDs that it clips come after the leg, and are not to be taken. */
static inline Selection leg_selection(const Trace *trace, const Leg *leg) {
    return (Selection){leg->from_ns, leg->to_ns + (leg->to_ns < INT64_MAX), trace->threads};
}

/* Of Leg, in order and apart. Sets `are_intact` if it has made sure that no damage can change their waits. */
GArray *wait_legs(Trace *trace, const WaitQuery *query, bool *are_intact);

#endif
