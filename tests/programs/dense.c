/* dense KIND STEPS THREADS: loops whose probes are dense enough to stretch them. */
#include "scenario.h"

#include <weft.h>

#include <unistd.h>

enum {
    TABLE_WORDS = 1 << 24,
    MOST_THREADS = 8
};

static long steps;
static uint32_t *table;
static pthread_mutex_t common_lock = PTHREAD_MUTEX_INITIALIZER;

/* Each multiplication waits for the last, which leaves the processor room to hide a probe in. */
static uint64_t chain(uint64_t value, int length) {
    for (int i = 0; i < length; i++) {
        value = value * 6364136223846793005U + 1;
        __asm__ volatile("" : "+r"(value));
    }
    return value;
}

static void *latency_loop(void *unused) {
    uint64_t value = 1;
    for (long i = 0; i < steps; i++) {
        WEFT_SCOPE("step");
        value = chain(value, 40);
    }
    return unused;
}

static void *throughput_loop(void *unused) {
    volatile uint64_t sums[8] = {0};
    for (long i = 0; i < steps; i++) {
        WEFT_BEGIN("first half");
        for (int k = 0; k < 64; k++)
            sums[k % 8] += (uint64_t)k;
        WEFT_NEXT("second half");
        for (int k = 0; k < 64; k++)
            sums[k % 8] ^= (uint64_t)k;
        WEFT_END();
    }
    return unused;
}

/* Its cache misses overlap, unless a probe stalls them. */
static void *miss_loop(void *unused) {
    uint64_t position = 1;
    uint32_t sum = 0;
    for (long i = 0; i < steps; i++) {
        WEFT_SCOPE("step");
        for (int k = 0; k < 16; k++)
            sum += table[(position = chain(position, 1)) >> 40];
    }
    __asm__ volatile("" : : "r"(sum));
    return unused;
}

static void *own_lock_loop(void *unused) {
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    uint64_t value = 1;
    for (long i = 0; i < steps; i++) {
        pthread_mutex_lock(&lock);
        value = chain(value, 40);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

/* Nearly all of its probes are inside one lock, so what they cost one thread delays the others too. */
static void *shared_lock_loop(void *unused) {
    uint64_t value = 1;
    for (long done = 0; done < steps; done += 20000) {
        pthread_mutex_lock(&common_lock);
        for (int i = 0; i < 20000; i++) {
            WEFT_SCOPE("step");
            value = chain(value, 30);
        }
        pthread_mutex_unlock(&common_lock);
        value = chain(value, 100000);
    }
    return unused;
}

/* Dense, then a region every millisecond, with a rare region inside the common one throughout. */
static void *burst_loop(void *unused) {
    for (long i = 0; i < steps + 400; i++) {
        WEFT_SCOPE("step");
        WEFT_COUNTER("position", i);
        if (i % 100000 == 0) {
            WEFT_SCOPE("rare");
        }
        if (i >= steps)
            usleep(1000);
    }
    return unused;
}

static void run_threads(void *(*loop)(void *), char **args) {
    steps = number(args[0]);
    long count = number(args[1]);
    CHECK(count <= MOST_THREADS);
    pthread_t threads[MOST_THREADS];
    for (long i = 0; i < count; i++)
        threads[i] = start(loop, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

#define LOOP(name) \
    static void name(char **args) { \
        run_threads(name##_loop, args); \
    }

LOOP(latency)
LOOP(throughput)
LOOP(own_lock)
LOOP(shared_lock)
LOOP(burst)

static void misses(char **args) {
    table = malloc(TABLE_WORDS * sizeof *table);
    memset(table, 1, TABLE_WORDS * sizeof *table);
    run_threads(miss_loop, args);
    free(table);
}

SCENARIOS(SCENARIO(latency), SCENARIO(throughput), SCENARIO(misses), SCENARIO(own_lock),
          SCENARIO(shared_lock), SCENARIO(burst))
