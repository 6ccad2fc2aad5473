/* workload NAME EVENTS THREADS [DIRECTORY]: runs one loop on each thread, and prints its timing as JSON.
 *
 * It is compiled once for each tracer, so that all of them run the same loops. PROBES names a header that
 * defines the following; those that write a trace themselves put it in DIRECTORY.
 *
 *   PROBE_BEGIN(region), PROBE_END()    `region` is a literal from 0 to 15
 *   PROBE_NOTE(format, a, b)            if the tracer has such a probe
 *   probes_open(directory, threads), probes_enter(thread), probes_close()    if it defines PROBES_NEED_SETUP
 */
#include "fib.h"
#include "irregular.h"
#include "wire/clock.h"

#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_THREADS = 16,
    DEEPEST_NESTING = 32,
    FIB_ARGUMENT = 20,
    HISTOGRAM_TICKS = 1 << 16
};

#ifndef PROBES_NEED_SETUP
#define probes_open(directory, threads) ((void)0)
#define probes_enter(thread) ((void)0)
#define probes_close() ((void)0)
#endif

/* A loop emits about `events` events, and returns exactly how many. */
typedef uint64_t Loop(uint64_t events);

typedef struct Worker {
    pthread_t thread;
    unsigned number;
    Loop *loop;
    uint64_t events;
    uint64_t loop_ns;
} Worker;

static uint32_t histogram[HISTOGRAM_TICKS];
static uint64_t worst_ticks;

static uint64_t clock_loop(uint64_t events) {
    for (uint64_t i = 0; i < events; i += 2) {
        __asm__ volatile("" ::"r"(clock_counter()));
        __asm__ volatile("" ::"r"(clock_counter()));
    }
    return events;
}

static uint64_t region_loop(uint64_t events) {
    for (uint64_t i = 0; i < events; i += 2) {
        PROBE_BEGIN(0);
        BARRIER();
        PROBE_END();
        BARRIER();
    }
    return events;
}

static inline uint64_t tally(uint64_t since_ticks) {
    uint64_t now = clock_counter();
    uint64_t ticks = now - since_ticks;
    histogram[ticks < HISTOGRAM_TICKS ? ticks : HISTOGRAM_TICKS - 1]++;
    if (ticks > worst_ticks)
        worst_ticks = ticks;
    return now;
}

/* Times each event by itself, on one thread. Every time includes one more read of the counter. */
static uint64_t tail_loop(uint64_t events) {
    memset(histogram, 0, sizeof histogram);
    uint64_t ticks = clock_counter();
    for (uint64_t i = 0; i < events; i += 2) {
        PROBE_BEGIN(0);
        ticks = tally(ticks);
        PROBE_END();
        ticks = tally(ticks);
    }
    return events;
}

#ifdef PROBE_NOTE
static uint64_t note_loop(uint64_t events) {
    for (uint64_t i = 0; i < events; i++) {
        PROBE_NOTE("pass %d, row %d", (int)(i / 1000), (int)(i % 1000));
        BARRIER();
    }
    return events;
}
#endif

static uint64_t fib_loop(uint64_t events) {
    uint64_t done = 0;
    while (done < events)
        done += 2 * fib(FIB_ARGUMENT);
    return done;
}

static uint64_t lock_loop(uint64_t events) {
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    for (uint64_t i = 0; i < events; i += 2) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
    return events;
}

static uint64_t irregular_loop(uint64_t events) {
    uint64_t state = 1;
    return irregular_work(&state, events);
}

/* A random walk over the depths, which ends at the top. */
static uint64_t nested_loop(uint64_t events) {
    uint64_t state = 1;
    unsigned depth = 0;
    for (uint64_t left = events; left > 0; left--) {
        uint32_t random = next_random(&state);
        if (depth == 0 || (depth < DEEPEST_NESTING && depth < left && random >> 31)) {
            begin_any(random >> 24);
            depth++;
        } else {
            PROBE_END();
            depth--;
        }
        short_work(random >> 8);
    }
    return events;
}

static Loop *find_loop(const char *name) {
    static const struct {
        const char *name;
        Loop *loop;
    } loops[] = {
        {"clock", clock_loop}, {"region", region_loop},       {"tail", tail_loop},     {"fib", fib_loop},
        {"lock", lock_loop},   {"irregular", irregular_loop}, {"nested", nested_loop},
#ifdef PROBE_NOTE
        {"note", note_loop},
#endif
    };
    for (size_t i = 0; i < sizeof loops / sizeof *loops; i++) {
        if (strcmp(name, loops[i].name) == 0)
            return loops[i].loop;
    }
    errx(2, "there is no loop named '%s'", name);
}

static void *work(void *context) {
    Worker *worker = context;
    probes_enter(worker->number);
    uint64_t start_ns = clock_monotonic_ns();
    worker->events = worker->loop(worker->events);
    worker->loop_ns = clock_monotonic_ns() - start_ns;
    return NULL;
}

/* Even a single loop gets a thread, since glibc's locks take a short cut in a process that never had one. */
static Worker run_workers(Loop *loop, uint64_t events, unsigned threads) {
    Worker workers[MOST_THREADS];
    Worker total = {0};
    for (unsigned i = 0; i < threads; i++) {
        workers[i] = (Worker){.number = i, .loop = loop, .events = events};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            errx(1, "cannot start a thread");
    }
    for (unsigned i = 0; i < threads; i++) {
        pthread_join(workers[i].thread, NULL);
        total.events += workers[i].events;
        total.loop_ns += workers[i].loop_ns;
    }
    return total;
}

static void print_tail(uint64_t events, double tick_ns) {
    uint64_t p999_ticks = 0;
    for (uint64_t seen = histogram[0]; seen < events - events / 1000;)
        seen += histogram[++p999_ticks];
    /* The last bucket has no upper end. */
    if (p999_ticks == HISTOGRAM_TICKS - 1)
        p999_ticks = worst_ticks;
    printf(", \"p999_ns\": %.1f, \"worst_ns\": %.1f", (double)p999_ticks * tick_ns,
           (double)worst_ticks * tick_ns);
}

/* Some counters advance many ticks at a time, which leaves fewer bits to store. Intervals of all lengths are
 * timed, and the step is the usual distance from one common reading to the next. */
static unsigned counter_step_ticks(void) {
    enum {
        RANGE = 512
    };
    unsigned seen[RANGE] = {0};
    for (unsigned i = 0; i < 100000; i++) {
        uint64_t start = clock_counter();
        for (unsigned left = i % 1000; left > 0; left--)
            BARRIER();
        clock_fence();
        uint64_t ticks = clock_counter() - start;
        seen[ticks < RANGE ? ticks : 0]++;
    }
    unsigned distances[RANGE] = {0};
    unsigned step = 1;
    for (unsigned ticks = 1, previous = 0; ticks < RANGE; ticks++) {
        if (seen[ticks] < 20)
            continue;
        if (++distances[ticks - previous] > distances[step])
            step = ticks - previous;
        previous = ticks;
    }
    return step;
}

int main(int argc, char **argv) {
    if (argc < 4)
        errx(2, "usage: workload NAME EVENTS THREADS [DIRECTORY]");
    Loop *loop = find_loop(argv[1]);
    uint64_t events = strtoull(argv[2], NULL, 10) / 2 * 2;
    unsigned threads = (unsigned)strtoul(argv[3], NULL, 10);
    if (threads < 1 || threads > (loop == tail_loop ? 1 : MOST_THREADS))
        errx(2, "'%s' cannot run on %s threads", argv[1], argv[3]);

    probes_open(argv[4], threads);
    uint64_t start_ns = clock_monotonic_ns();
    uint64_t start_ticks = clock_counter();
    Worker total = run_workers(loop, events, threads);
    double tick_ns = (double)(clock_monotonic_ns() - start_ns) / (double)(clock_counter() - start_ticks);
    probes_close();

    printf("{\"events\": %" PRIu64 ", \"loop_ns\": %" PRIu64, total.events, total.loop_ns);
    if (loop == tail_loop)
        print_tail(total.events, tick_ns);
    if (loop == clock_loop)
        printf(", \"step_ticks\": %u", counter_step_ticks());
    printf("}\n");
    return 0;
}
