/* Which processes have lost events so far, for a pass that goes forward in time. Unlike losses.h it tells
 * processes apart, since one that falls behind says nothing about the channels of others. */
#ifndef WEFT_ANALYSIS_BLACKOUTS_H
#define WEFT_ANALYSIS_BLACKOUTS_H

#include "store/trace.h"

enum {
    NO_PROCESS = 0,
    ANY_PROCESS = -1
};

typedef struct Blackouts {
    Trace *trace;
    GArray *gaps;     /* of TraceGap, latest first */
    guint ahead;      /* how many of them have not begun */
    int64_t first_ns; /* when the first begins, or INT64_MAX */
    IdMap ends;       /* process -> 1 + the latest end of its gaps; NO_PROCESS has those of unknown threads */
} Blackouts;

/* Takes over the damage that is known, as TraceGap. */
void blackouts_init(Blackouts *blackouts, Trace *trace, GArray *damage);
void blackouts_clear(Blackouts *blackouts);
void blackouts_rewind(Blackouts *blackouts);

/* Takes in the gaps that have begun by this time. */
void blackouts_advance(Blackouts *blackouts, int64_t time_ns);

/* The latest end of a gap that may be a process's, which can lie ahead; -1 if it has had none. */
static inline int64_t blackouts_last_ns(const Blackouts *blackouts, int64_t process) {
    return (int64_t)MAX(idmap_get(&blackouts->ends, (uint64_t)process),
                        idmap_get(&blackouts->ends, NO_PROCESS)) -
           1;
}

#endif
