/* Counts durations in fixed memory, so that a percentile is off by at most HISTOGRAM_ERROR of its value. */
#ifndef WEFT_MODEL_HISTOGRAM_H
#define WEFT_MODEL_HISTOGRAM_H

#include <glib.h>
#include <stdint.h>

enum {
    HISTOGRAM_STEP_BITS = 4,   /* each doubling has 2^this buckets */
    HISTOGRAM_RANGE_BITS = 48, /* 78 hours of nanoseconds; anything longer falls in the last bucket */
    HISTOGRAM_BUCKETS = (HISTOGRAM_RANGE_BITS - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS
};

#define HISTOGRAM_ERROR (0.5 / (1 << HISTOGRAM_STEP_BITS))

/* A zeroed one is empty. */
typedef struct Histogram {
    uint64_t counts[HISTOGRAM_BUCKETS];
} Histogram;

static inline size_t histogram_bucket(uint64_t value) {
    value = MIN(value, (UINT64_C(1) << HISTOGRAM_RANGE_BITS) - 1);
    unsigned shift = 63 - HISTOGRAM_STEP_BITS - (unsigned)__builtin_clzll(value | 1 << HISTOGRAM_STEP_BITS);
    return ((size_t)shift << HISTOGRAM_STEP_BITS) + (value >> shift);
}

void histogram_add_all(Histogram *to, const Histogram *from);
uint64_t histogram_count(const Histogram *histogram);

/* The value of the `rank`th smallest, from 1. */
int64_t histogram_value(const Histogram *histogram, uint64_t rank);

#endif
