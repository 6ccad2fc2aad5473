/* Which events had to come before which: a pass forward in time that carries vector clocks through every kind
 * of synchronisation.
 *
 * Only a thread that is given a stamp takes a slot in the clocks, so the cost follows the events in question
 * and not the number of threads. Where the trace does not say what a call waited for, the pass assumes that
 * it waited for everything, so that it may miss a race but does not invent one.
 */
#ifndef WEFT_ANALYSIS_ORDER_PRECEDENCE_H
#define WEFT_ANALYSIS_ORDER_PRECEDENCE_H

#include "analysis/analysis.h"
#include "analysis/order/vector_clock.h"
#include "store/walker.h"

typedef struct Precedence Precedence;

/* A point of a thread, about which later ones can ask. A zeroed one precedes everything. */
typedef struct Stamp {
    uint32_t slot;
    uint32_t epoch;
    int64_t time_ns;
} Stamp;

/* A receive or probe from any source, with the message that it found. */
typedef struct Wildcard {
    const TraceThread *thread;
    Stamp matched; /* what follows this came too late to be taken in its place */
    int64_t time_ns;
    uint32_t site;
    int32_t source;
    uint32_t send_site;
    bool takes_any_tag;
} Wildcard;

/* A message that such a receive could have taken instead. */
typedef struct Rival {
    const TraceThread *thread;
    int64_t time_ns;
    uint32_t site;
    uint32_t taken_at; /* the site of the receive that did take it, or 0 */
} Rival;

typedef struct PrecedenceOptions {
    const GPtrArray *threads; /* to walk, by rising id; null for all */
    OpSet wanted;             /* ops to give as steps, beside those that synchronise */
    bool ignores_locks;       /* who had a lock first is chance, and another run may differ */
    /* If set, it is told of each wildcard that had a rival, once. */
    void (*on_race)(void *context, const Wildcard *wildcard, const Rival *rival);
    void *context;
} PrecedenceOptions;

Precedence *precedence_new(Analysis *analysis, PrecedenceOptions options);
void precedence_free(Precedence *precedence);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Precedence, precedence_free)

/* The next step, with its synchronisation applied, or null at the end. */
const Step *precedence_next(Precedence *precedence);

/* These are about where a thread is now. The clock is lent until the next call. */
Stamp precedence_stamp(Precedence *precedence, const TraceThread *thread);
VectorClock *precedence_clock(const Precedence *precedence, const TraceThread *thread);

/* Whether the stamp precedes a point with this clock, or events that were lost since might make it so. */
bool precedence_holds(const Precedence *precedence, Stamp stamp, const VectorClock *clock);

/* Whether the thread has lost events, so that it may hold locks that the trace does not show. */
bool precedence_lost_track(const Precedence *precedence, const TraceThread *thread);

#endif
