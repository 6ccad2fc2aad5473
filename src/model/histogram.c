#include "model/histogram.h"

void histogram_add_all(Histogram *to, const Histogram *from) {
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        to->counts[i] += from->counts[i];
}

uint64_t histogram_count(const Histogram *histogram) {
    uint64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        count += histogram->counts[i];
    return count;
}

int64_t histogram_value(const Histogram *histogram, uint64_t rank) {
    size_t bucket = 0;
    for (; bucket + 1 < HISTOGRAM_BUCKETS && rank > histogram->counts[bucket]; bucket++)
        rank -= histogram->counts[bucket];
    size_t shift = MAX(bucket >> HISTOGRAM_STEP_BITS, 1) - 1;
    int64_t lowest = (int64_t)(bucket - (shift << HISTOGRAM_STEP_BITS)) << shift;
    return lowest + (INT64_C(1) << shift) / 2;
}
