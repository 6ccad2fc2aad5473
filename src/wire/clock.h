/* The clock behind a Linux recording's ticks, for writers and the collector alike. Signal-safe. */
#ifndef WEFT_WIRE_CLOCK_H
#define WEFT_WIRE_CLOCK_H

#include "wire/event.h"

#include <stdbool.h>
#include <time.h>

#if defined(__x86_64__)
#define CLOCK_COUNTER_SOURCE "tsc"

WIRE_INLINE uint64_t clock_counter(void) {
    return __builtin_ia32_rdtsc();
}

/* Keeps the next read of the counter from running ahead of the instructions before it. */
WIRE_INLINE void clock_fence(void) {
    __builtin_ia32_lfence();
}
#elif defined(__aarch64__)
#define CLOCK_COUNTER_SOURCE "arch_sys_counter"

WIRE_INLINE uint64_t clock_counter(void) {
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

WIRE_INLINE void clock_fence(void) {
    __asm__ volatile("isb" ::: "memory");
}
#else
#error "Weft records on x86-64 and AArch64"
#endif

WIRE_INLINE uint64_t clock_timespec_ns(const struct timespec *time) {
    return (uint64_t)time->tv_sec * 1000000000 + (uint64_t)time->tv_nsec;
}

static inline uint64_t clock_monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return clock_timespec_ns(&now);
}

WIRE_INLINE uint64_t clock_ticks(bool use_counter) {
    return use_counter ? clock_counter() : clock_monotonic_ns();
}

#endif
