/* Irregular work: 16 regions in random order, each around a short loop of random length. It is marked with
 * the probes of the header that PROBES names. */
#ifndef BENCH_IRREGULAR_H
#define BENCH_IRREGULAR_H

#include <stdint.h>

#ifndef PROBES
#define PROBES "probes/none.h"
#endif
#include PROBES

enum {
    REGIONS = 16,
    LONGEST_WORK = 64
};

/* Keeps the compiler from merging probes, or hoisting their tests out of a loop. */
#define BARRIER() __asm__ volatile("" ::: "memory")

/* Knuth's 64-bit linear congruential generator, whose high bits are the good ones. */
static inline uint32_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 32);
}

static inline void short_work(uint32_t random) {
    for (uint32_t left = 1 + random % LONGEST_WORK; left > 0; left--)
        BARRIER();
}

#define BEGIN_CASE(region) \
    case region: \
        PROBE_BEGIN(region); \
        break
#define BEGIN_CASES(a, b, c, d) \
    BEGIN_CASE(a); \
    BEGIN_CASE(b); \
    BEGIN_CASE(c); \
    BEGIN_CASE(d)

static inline void begin_any(uint32_t random) {
    switch (random % REGIONS) {
        BEGIN_CASES(0, 1, 2, 3);
        BEGIN_CASES(4, 5, 6, 7);
        BEGIN_CASES(8, 9, 10, 11);
        BEGIN_CASES(12, 13, 14, 15);
    }
}

static inline uint64_t irregular_work(uint64_t *state, uint64_t events) {
    for (uint64_t i = 0; i < events; i += 2) {
        uint32_t random = next_random(state);
        begin_any(random >> 24);
        short_work(random >> 8);
        PROBE_END();
    }
    return events;
}

#endif
