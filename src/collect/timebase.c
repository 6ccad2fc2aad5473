#include "collect/timebase.h"

#include "wire/clock.h"

#include <glib.h>

enum {
    STEP_READINGS = 256,
    LARGEST_STEP = 128,
    PAIR_TRIES = 4
};

bool timebase_counter_is_stable(void) {
    g_autofree char *source = NULL;
    return g_file_get_contents("/sys/devices/system/clocksource/clocksource0/current_clocksource", &source,
                               NULL, NULL) &&
           strcmp(g_strchomp(source), CLOCK_COUNTER_SOURCE) == 0;
}

/* Two readings within one step differ by 1, so a reading may be that much past a multiple of the step. */
static bool moves_in_steps_of(const uint64_t *readings, uint32_t step) {
    for (size_t i = 1; i < STEP_READINGS; i++) {
        uint64_t remainder = (readings[i] - readings[0] + 1) % step;
        if (remainder > (step < 8 ? 1U : 2U) || (step < 8 && remainder != 1))
            return false;
    }
    return true;
}

static uint32_t measure_step(bool use_counter) {
    uint64_t readings[STEP_READINGS];
    for (size_t i = 0; i < STEP_READINGS; i++) {
        /* Uneven pauses keep the loop's own rhythm from passing for a step. */
        for (volatile size_t pause = i * 37 % 61; pause > 0; pause--) {
        }
        readings[i] = clock_ticks(use_counter);
    }
    uint32_t step = LARGEST_STEP;
    while (step > 1 && !moves_in_steps_of(readings, step))
        step--;
    return step;
}

/* Reads the monotonic clock between two raw readings, and keeps the try that was interrupted least. */
static uint64_t read_both(bool use_counter, uint64_t *ns) {
    uint64_t raw = 0;
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < PAIR_TRIES; i++) {
        uint64_t before = clock_ticks(use_counter);
        uint64_t now_ns = clock_monotonic_ns();
        clock_fence();
        uint64_t after = clock_ticks(use_counter);
        if (after - before <= narrowest) {
            narrowest = after - before;
            raw = after;
            *ns = use_counter ? now_ns : after;
        }
    }
    return raw;
}

Timebase timebase_start(bool use_counter) {
    Timebase timebase = {.use_counter = use_counter, .step = measure_step(use_counter)};
    timebase.reciprocal = ((UINT64_C(1) << 63) - 1) / timebase.step + 1;
    timebase.origin_raw = read_both(use_counter, &timebase.origin_ns);
    return timebase;
}

ClockPair timebase_pair(const Timebase *timebase) {
    uint64_t ns = 0;
    uint64_t raw = read_both(timebase->use_counter, &ns);
    return (ClockPair){CLOCK_OF_WRITERS, timebase_ticks(timebase, raw), (int64_t)(ns - timebase->origin_ns)};
}

uint64_t timebase_raw_per_ms(const Timebase *timebase) {
    uint64_t ns = 0;
    uint64_t raw = read_both(timebase->use_counter, &ns);
    return (uint64_t)((double)(raw - timebase->origin_raw) * 1e6 / (double)MAX(ns - timebase->origin_ns, 1));
}
