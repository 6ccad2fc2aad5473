/* Programs that outrun, outlive or overwrite the collector. Each is Weft's own child. */
#include "scenario.h"

#include <weft.h>

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static void emit(long regions) {
    for (long i = 0; i < regions; i++) {
        WEFT_SCOPE("step");
    }
}

/* flood COUNT [snapshot]: values that do not compress. */
static void flood(char **args) {
    uint64_t value = 1;
    for (long i = number(args[0]); i > 0; i--)
        WEFT_COUNTER("noise", value = value * 6364136223846793005U + 1442695040888963407U);
    if (args[1])
        weft_snapshot();
    puts("done");
}

static void regions(char **args) {
    emit(number(args[0]));
    puts("done");
}

/* without_collector SIGNAL COUNT [real-time]: emits while the collector is stopped or dead. */
static void without_collector(char **args) {
    pid_t collector = getppid();
    WEFT_SCOPE("whole run");
    emit(1000);
    /* Several checkpoints pass meanwhile. */
    usleep(1000000);
    if (args[2])
        CHECK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) == 0);
    WEFT_BEGIN("ends in the gap");
    kill(collector, (int)number(args[0]));
    emit(number(args[1]));
    WEFT_NEXT("begins in the gap");
    if (number(args[0]) == SIGSTOP)
        kill(collector, SIGCONT);
    usleep(500000);
    emit(1000);
    WEFT_END();
    WEFT_SCOPE("after");
    puts("done");
}

static void *emit_in_crowd(void *start) {
    pthread_barrier_wait(start);
    emit(800);
    return NULL;
}

/* Threads fill the buffers while the collector is stopped, which then gets the signal. */
static void run_crowd(long count, useconds_t stopped_us, int signal) {
    pid_t collector = getppid();
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, (unsigned)count + 1);
    for (long i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, emit_in_crowd, &start) == 0);
    kill(collector, SIGSTOP);
    pthread_barrier_wait(&start);
    usleep(stopped_us);
    kill(collector, signal);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

/* crowd THREADS: the collector gets no turn for longer than one thread would wait. */
static void crowd(char **args) {
    run_crowd(number(args[0]), 1400000, SIGCONT);
}

/* orphaned_crowd THREADS: the collector is killed while they wait. Prints how often a thread slept. */
static void orphaned_crowd(char **args) {
    run_crowd(number(args[0]), 50000, SIGKILL);
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
    printf("%ld\n", usage.ru_nvcsw / number(args[0]));
}

/* hoard MEGABYTES THREADS: uses that much memory, and then has the buffers grow. */
static void hoard(char **args) {
    size_t bytes = (size_t)number(args[0]) << 20;
    usleep(300000);
    CHECK(mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
    run_crowd(number(args[1]), 0, SIGCONT);
    puts("done");
}

static uintptr_t writable_part_of_pool(void) {
    uintptr_t first = 0;
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) {
        if (strstr(line, "memfd:weft") && strstr(line, "rw-s"))
            first = strtoull(line, NULL, 16);
    }
    CHECK(fclose(maps) == 0 && first != 0);
    return first;
}

/* wipe_events COUNT: zeroes the last of 40 counters before the collector has seen them. */
static void wipe_events(char **args) {
    const uint64_t last = 0x1234567812345678;
    uint64_t *word = (uint64_t *)writable_part_of_pool();
    pid_t collector = getppid();
    kill(collector, SIGSTOP);
    usleep(50000);
    for (int i = 40; i-- > 0;)
        WEFT_COUNTER("number", last - i);
    while (*word++ != last)
        continue;
    memset(word - 2 * number(args[0]), 0, 2 * number(args[0]) * sizeof *word);
    kill(collector, SIGCONT);
}

/* scribble SEED: overwrites random words of the writable part of the pool, between events. */
static void scribble(char **args) {
    unsigned seed = (unsigned)number(args[0]);
    uintptr_t first = writable_part_of_pool();
    for (int round = 0; round < 2000; round++) {
        emit(500);
        /* Every other store lands on the claims or on a small chunk's header. */
        size_t word = round % 2 ? (size_t)rand_r(&seed) % (1 << 18)
                                : (size_t)rand_r(&seed) % 3 * ((size_t)rand_r(&seed) % 256) * 512 +
                                      (size_t)rand_r(&seed) % 64;
        ((volatile uint32_t *)first)[word] = (uint32_t)rand_r(&seed) >> rand_r(&seed) % 32;
    }
    puts("done");
}

typedef struct Progress {
    long pid;
    long counted[2];
} Progress;

static volatile Progress *progress;
static int has_input_ended;

static void *count(void *counted) {
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    volatile long *next = counted;
    weft_thread_name(next == progress->counted ? "0" : "1");
    while (!__atomic_load_n(&has_input_ended, __ATOMIC_RELAXED)) {
        CHECK(pthread_mutex_lock(&turn) == 0);
        WEFT_COUNTER("number", *next);
        CHECK(pthread_mutex_unlock(&turn) == 0);
        if (++*next % 50 == 0)
            usleep(1000);
    }
    return NULL;
}

/* until_input_ends FILE: two threads emit 0, 1, 2 and so on, and keep their Progress in the file. */
static void until_input_ends(char **args) {
    progress = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED, open(args[0], O_RDWR), 0);
    CHECK(progress != MAP_FAILED);
    progress->pid = getpid();
    pthread_t first = start(count, (void *)&progress->counted[0]);
    pthread_t second = start(count, (void *)&progress->counted[1]);
    CHECK(getchar() == EOF);
    __atomic_store_n(&has_input_ended, 1, __ATOMIC_RELAXED);
    CHECK(pthread_join(first, NULL) == 0 && pthread_join(second, NULL) == 0);
    puts("done");
}

SCENARIOS(SCENARIO(until_input_ends), SCENARIO(flood), SCENARIO(regions), SCENARIO(without_collector),
          SCENARIO(crowd), SCENARIO(orphaned_crowd), SCENARIO(scribble), SCENARIO(wipe_events),
          SCENARIO(hoard))
