/* The recent past of every thread and CPU, in slots of equal length. Moving on in time reads only the new
 * slots.
 *
 * Strips belong to one thread, and may be kept while the trace is followed.
 */
#ifndef WEFT_ANALYSIS_LOG_STRIPS_H
#define WEFT_ANALYSIS_LOG_STRIPS_H

#include "analysis/log/doing.h"

/* How a thread spent one slot. The shares are of the part that it lived through. */
typedef struct Slot {
    bool is_alive;
    float running;
    float ready;
    Occupation waiting; /* in the longest of its waits */
} Slot;

typedef struct CoreStrip {
    const char *host; /* null until a thread has run on it */
    int cpu;
    float busy_ns[]; /* running traced threads, in each slot */
} CoreStrip;

typedef struct Strips {
    Trace *trace;
    int64_t slot_ns;
    int count;
    int64_t first;    /* the number of the first slot since the start of the trace; it may be negative */
    int64_t now_ns;   /* in the last slot, which ends there */
    GPtrArray *cores; /* of CoreStrip, by number */

    /* The rest is strips.c's own. */
    bool was_growing;
    GHashTable *threads;
    IdMap cores_by_key;
} Strips;

Strips *strips_new(Trace *trace);
void strips_free(Strips *strips);

void strips_move(Strips *strips, int64_t now_ns, int64_t slot_ns, int count);

/* The first call for a slot may read the thread's own events. */
Slot strips_slot(Strips *strips, const TraceThread *thread, int index);

/* The share of the last `slots` for which a thread ran, or a CPU was busy. It is negative if that is unknown.
 */
double strips_thread_load(const Strips *strips, const TraceThread *thread, int slots);
double strips_core_load(const Strips *strips, const CoreStrip *core, int first, int slots);

static inline int64_t strips_slot_start(const Strips *strips, int index) {
    return CLAMP((strips->first + index) * strips->slot_ns, 0, strips->now_ns);
}

/* The slot of a time, which may be outside the strips. */
static inline int64_t strips_index(const Strips *strips, int64_t time_ns) {
    return time_ns / strips->slot_ns - strips->first;
}

#endif
