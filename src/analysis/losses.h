/* Where a program's events are missing, for a pass that goes forward in time and must match nothing across
 * such a stretch. */
#ifndef WEFT_ANALYSIS_LOSSES_H
#define WEFT_ANALYSIS_LOSSES_H

#include "store/trace.h"

#include <stdbool.h>

typedef struct Losses {
    GArray *gaps; /* of TraceGap that have not begun, the next last */
    int64_t next_ns;
    int64_t until_ns; /* the latest end of those that have begun, or -1 */
    IdMap starts;     /* 1 + the start of each thread's latest */
} Losses;

/* The first verifies the whole file. The second takes over the damage that is known, as TraceGap. */
void losses_init(Losses *losses, Trace *trace);
void losses_init_with(Losses *losses, const Trace *trace, GArray *damage);
void losses_clear(Losses *losses);

void losses_take_next(Losses *losses);

static inline void losses_advance(Losses *losses, int64_t now_ns) {
    while (G_UNLIKELY(losses->next_ns <= now_ns) && losses->gaps->len > 0)
        losses_take_next(losses);
}

/* Whether any thread may have lost an event between that time and now. */
static inline bool losses_since(const Losses *losses, int64_t time_ns) {
    return losses->until_ns >= time_ns;
}

static inline int64_t losses_gap_start(const Losses *losses, const TraceThread *thread,
                                       int64_t otherwise_ns) {
    uint64_t start = idmap_get(&losses->starts, thread->id);
    return start ? (int64_t)start - 1 : otherwise_ns;
}

#endif
