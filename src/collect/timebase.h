/* A recording's clock: which counter the writers read, and how its readings become a trace's ticks. */
#ifndef WEFT_COLLECT_TIMEBASE_H
#define WEFT_COLLECT_TIMEBASE_H

#include "model/records.h"

#include <stdbool.h>

enum {
    CLOCK_OF_WRITERS = 1
};

typedef struct Timebase {
    bool use_counter;
    /* Some counters rise many units at a time. A tick is one such step: the rest is noise that would not
     * compress. */
    uint32_t step;
    uint64_t reciprocal; /* of the step, scaled by 2^63 */
    uint64_t origin_raw;
    uint64_t origin_ns; /* on CLOCK_MONOTONIC */
} Timebase;

/* Whether the kernel itself keeps time by the CPU's counter, and so vouches for it. */
bool timebase_counter_is_stable(void);

/* Starts the trace's time. */
Timebase timebase_start(bool use_counter);

/* Both clocks, now. */
ClockPair timebase_pair(const Timebase *timebase);

/* Raw units in a millisecond, measured since the start. */
uint64_t timebase_raw_per_ms(const Timebase *timebase);

/* The ticks in an interval of raw units, which must be below 2^63. */
static inline int64_t timebase_scale(uint64_t reciprocal, uint64_t raw) {
    return (int64_t)((unsigned __int128)(raw << 1) * reciprocal >> 64);
}

/* Raw units since the start, shifted by half a step so that scaling rounds to the nearest. */
static inline uint64_t timebase_since_origin(const Timebase *timebase, uint64_t raw) {
    return (raw > timebase->origin_raw ? raw - timebase->origin_raw : 0) + timebase->step / 2;
}

static inline int64_t timebase_ticks(const Timebase *timebase, uint64_t raw) {
    return timebase_scale(timebase->reciprocal, timebase_since_origin(timebase, raw));
}

#endif
