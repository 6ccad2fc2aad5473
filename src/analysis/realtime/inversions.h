/* Priority inversions: a real-time thread waits for a lock, while a thread less urgent than it keeps the
 * lock's holder from a CPU. */
#ifndef WEFT_ANALYSIS_REALTIME_INVERSIONS_H
#define WEFT_ANALYSIS_REALTIME_INVERSIONS_H

#include "analysis/events/priorities.h"

/* All those of one lock and one waiter. What follows `total_ns` describes the worst. */
typedef struct Inversion {
    uint32_t lock;
    const TraceThread *waiter;
    uint64_t count;
    int64_t total_ns;

    int64_t start_ns;
    int64_t wait_ns;
    int64_t inverted_ns; /* for which the holder was kept from a CPU; from coarse data, at least this */
    Priority waiter_priority;
    const TraceThread *holder; /* of this lock, or of one that its holder waited for in turn */
    Priority holder_priority;
    uint32_t holder_site;
    const char *intruder; /* its name */
    bool knows_intruder_priority;
    Priority intruder_priority;
} Inversion;

/* Of Inversion, among the selected threads' waits. */
const GArray *inversions_of(Analysis *analysis);

/* A sentence that names the lock and all three threads. */
char *inversion_text(Trace *trace, const Inversion *inversion);

#endif
