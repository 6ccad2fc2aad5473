#include "run/probe_cost.h"

#include "probe/writer.h"
#include "wire/clock.h"

#include <glib.h>
#include <unistd.h>

enum {
    EVENTS = 1000,
    SYSTEM_CALLS = 20,
    ROUNDS = 7
};

static __attribute__((noinline)) void emit(Writer *writer, bool use_counter) {
    writer_try(writer, clock_ticks(use_counter), wire_code(SITE_FIRST_FREE, SHAPE_BEGIN, 0), NULL);
}

int64_t probe_cost_ps(bool use_counter) {
    g_autofree WireChunk *chunk = g_malloc(sizeof *chunk + EVENTS * sizeof(WireWord));
    uint64_t fastest_ns = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        Writer writer = {.chunk = chunk, .base_ticks = clock_ticks(use_counter), .capacity = EVENTS};
        uint64_t start_ns = clock_monotonic_ns();
        for (int i = 0; i < EVENTS; i++)
            emit(&writer, use_counter);
        uint64_t dur_ns = clock_monotonic_ns() - start_ns;
        fastest_ns = MIN(fastest_ns, dur_ns);
    }
    return (int64_t)(fastest_ns * 1000 / EVENTS);
}

int64_t system_call_cost_ps(int fd) {
    uint64_t fastest_ns = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start_ns = clock_monotonic_ns();
        for (int i = 0; i < SYSTEM_CALLS; i++)
            lseek(fd, 0, SEEK_CUR);
        uint64_t dur_ns = clock_monotonic_ns() - start_ns;
        fastest_ns = MIN(fastest_ns, dur_ns);
    }
    return (int64_t)(fastest_ns * 1000 / SYSTEM_CALLS);
}
