/* Questions about short stretches of the scheduler's record: what one thread did, and who had a CPU.
 *
 * They may come in any order, and are cheap where each lies a little after the one before.
 */
#ifndef WEFT_ANALYSIS_EVENTS_TIMELINE_H
#define WEFT_ANALYSIS_EVENTS_TIMELINE_H

#include "analysis/events/priorities.h"
#include "analysis/events/states.h"

/* Set the first two members and zero the rest. */
typedef struct Timeline {
    Trace *trace;
    const TraceThread *thread;
    States *states;
    const StateInterval *interval;
    int64_t passed_ns; /* what ends by this time has been dropped */
} Timeline;

void timeline_clear(Timeline *timeline);

/* These give the intervals that overlap a stretch, and then null. */
const StateInterval *timeline_first(Timeline *timeline, int64_t from_ns, int64_t to_ns);
const StateInterval *timeline_next(Timeline *timeline, int64_t to_ns);

#define FOR_EACH_INTERVAL(interval, timeline, from_ns, to_ns) \
    for (const StateInterval *interval = timeline_first(timeline, from_ns, to_ns); interval; \
         (interval) = timeline_next(timeline, to_ns))

static inline int64_t interval_overlap_ns(const StateInterval *interval, int64_t from_ns, int64_t to_ns) {
    return MAX(MIN(interval->end_ns, to_ns) - MAX(interval->start_ns, from_ns), 0);
}

/* A time in which a thread went without a CPU. */
typedef struct Stretch {
    int64_t from_ns;
    int64_t to_ns;
    int cpu; /* or NO_CPU, for any */
    Actor preempted_by;
    bool
        is_estimate; /* polls show that the thread was ready at about that time, so who ran near it will do */
} Stretch;

typedef struct Rival {
    const TraceThread *thread; /* that ran longest, or null */
    Priority priority;
    int64_t all_ns; /* for which any rival ran; from coarse data, only what is certain */
} Rival;

/* The traced threads that may have kept another from a CPU: the most urgent and, after them, the busiest. */
typedef struct Rivals Rivals;

Rivals *rivals_new(Analysis *analysis);
void rivals_free(Rivals *rivals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rivals, rivals_free)

/* Who ran in place of `victim`, among those of less than the given urgency. */
Rival rivals_during(Rivals *rivals, const TraceThread *victim, Stretch stretch, int below_urgency);

#endif
