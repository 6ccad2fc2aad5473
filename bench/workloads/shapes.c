/* Writes a trace of an awkward shape, far faster than it could be recorded. Its events grow with SIZE.
 *
 *     shapes TRACE SHAPE SIZE
 *
 * The threads take turns on one clock, and have the scheduler's events and stack samples as recorded ones do.
 */
#include "model/scheduler.h"
#include "store/writer.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>

enum {
    MAIN = 1,
    STEP_NS = 700,
    STEPS_A_SAMPLE = 500,
    ROUNDS_OF_THREAD = 10,
    DESCENTS = 20,
    TEAM = 4,
    /* Objects. A thread's has the thread's id, which is below these. */
    SHARED_LOCK = 1 << 20,
    SHARED_COND,
    SHARED_PIPE,
    FIRST_FREE_OBJECT
};

#define SITES(X) \
    X(WORK, REGION, "work") \
    X(EVEN, FUNCTION, "is_even") \
    X(ODD, FUNCTION, "is_odd") \
    X(NOTE, NOTE, "done") \
    X(LEVEL, COUNTER, "level") \
    X(SAMPLE, SAMPLE, "crunch") \
    X(CREATE, THREAD_CREATE, "pthread_create") \
    X(JOIN, JOIN, "pthread_join") \
    X(SPAWN, SPAWN, "fork") \
    X(REAP, WAIT_CHILD, "waitpid") \
    X(LOCK, LOCK, "pthread_mutex_lock") \
    X(UNLOCK, UNLOCK, "pthread_mutex_unlock") \
    X(WAIT, COND_WAIT, "pthread_cond_wait") \
    X(SIGNAL, WAKE, "pthread_cond_signal") \
    X(SLEEP, SLEEP, "nanosleep") \
    X(READ, READ, "read") \
    X(WRITE, WRITE, "write")

enum {
    BEFORE_SITES = SITE_FIRST_FREE - 1,
#define X(NAME, op, name) AT_##NAME,
    SITES(X)
#undef X
    FIRST_FREE_SITE
};

static Sink *sink;
static int64_t now_ns;
static uint64_t lock_sequence;
static Thread *threads;

static void add(uint32_t thread, Lane lane, uint32_t site, WireShape shape, const uint64_t *args,
                size_t count) {
    sink_event(sink, (TrackId){.thread = thread, .lane = lane}, now_ns,
               wire_code(site, shape, (uint32_t)count), args);
}

#define WORDS(...) \
    (const uint64_t[]){0, __VA_ARGS__} + 1, sizeof((const uint64_t[]){0, __VA_ARGS__}) / sizeof(uint64_t) - 1
#define ADD(thread, site, shape, ...) add(thread, LANE_PROGRAM, site, SHAPE_##shape, WORDS(__VA_ARGS__))
#define SWITCH(thread, site, ...) add(thread, LANE_SCHEDULER, site, SHAPE_INSTANT, WORDS(__VA_ARGS__))

static void work(uint32_t thread) {
    static unsigned steps;
    now_ns += STEP_NS + ++steps * 37 % 100;
    threads[thread].cpu_ns += STEP_NS;
    if (steps % STEPS_A_SAMPLE == 0)
        add(thread, LANE_SAMPLES, AT_SAMPLE, SHAPE_INSTANT, WORDS());
}

static void work_in(uint32_t thread, uint32_t site) {
    ADD(thread, site, BEGIN);
    work(thread);
    ADD(thread, site, END);
}

static void wake(uint32_t thread, uint32_t waker) {
    SWITCH(thread, SITE_WOKEN, actor_pack((Actor){waker ? ACTOR_THREAD : ACTOR_UNKNOWN, waker}));
    now_ns += STEP_NS;
    SWITCH(thread, SITE_RUNS, thread % 2);
}

static void add_object(int64_t id, WireObjectKind kind, const char *name) {
    SINK_RECORD(sink, OBJECT,
                &(Object){id, kind, MAIN, AT_LOCK, .identity = id, .peer = kind == OBJECT_PIPE ? id : 0,
                          .name = name});
}

static void add_site(uint32_t id, WireOp op, const char *name) {
    SINK_RECORD(sink, SITE, &(Site){id, op, name, op == OP_SAMPLE ? name : "main", "shapes.c", id});
}

static void start(uint32_t thread, uint32_t process) {
    if (thread == process)
        SINK_RECORD(sink, PROCESS,
                    &(Process){process, process, process == MAIN ? 0 : MAIN, .name = "shapes"});
    add_object(thread, OBJECT_THREAD, NULL);
    threads[thread] = (Thread){
        thread,    process, thread, "shapes", thread == MAIN ? 0 : MAIN, thread - 1, .start_ticks = now_ns,
        .rank = -1};
    SINK_RECORD(sink, THREAD, &threads[thread]);
    SWITCH(thread, SITE_RUNS, thread % 2);
}

static void finish(uint32_t thread) {
    work(thread);
    threads[thread].end_ticks = now_ns;
    threads[thread].ending = THREAD_EXITED;
    SINK_RECORD(sink, THREAD, &threads[thread]);
    sink->close_thread(sink, thread);
}

static void start_team(uint32_t size) {
    for (uint32_t thread = MAIN + 1; thread <= size; thread++) {
        ADD(MAIN, AT_CREATE, BEGIN, thread);
        work(MAIN);
        start(thread, MAIN);
        ADD(MAIN, AT_CREATE, END);
    }
}

static void join_team(uint32_t size) {
    for (uint32_t thread = MAIN + 1; thread <= size; thread++) {
        ADD(MAIN, AT_JOIN, BEGIN, thread);
        finish(thread);
        ADD(MAIN, AT_JOIN, END);
    }
}

/* All but the first queue for the lock, and get it in turn. */
static void contend(uint32_t size) {
    ADD(MAIN, AT_LOCK, INSTANT, SHARED_LOCK, ++lock_sequence);
    for (uint32_t thread = MAIN + 1; thread <= size; thread++) {
        ADD(thread, AT_LOCK, BEGIN, SHARED_LOCK);
        SWITCH(thread, SITE_BLOCKS);
    }
    for (uint32_t thread = MAIN; thread <= size; thread++) {
        if (thread != MAIN) {
            wake(thread, thread - 1);
            ADD(thread, AT_LOCK, END, 0, ++lock_sequence);
        }
        work_in(thread, AT_WORK);
        ADD(thread, AT_UNLOCK, INSTANT, SHARED_LOCK);
    }
}

static void many_threads(uint32_t size) {
    start_team(size);
    for (int round = 0; round < ROUNDS_OF_THREAD; round++)
        contend(size);
    join_team(size);
}

/* Each is taken inside the one before, as in a walk along a list, and now and then waited for. */
static void many_locks(uint32_t size) {
    start_team(2);
    for (uint32_t i = 0; i < size; i++) {
        uint32_t lock = FIRST_FREE_OBJECT + i;
        char name[32];
        snprintf(name, sizeof name, "node %u", i);
        add_object(lock, OBJECT_MUTEX, name);
        ADD(MAIN, AT_LOCK, INSTANT, lock, 1);
        bool is_wanted = i % 10 == 1;
        if (is_wanted)
            ADD(2, AT_LOCK, BEGIN, lock - 1);
        work(MAIN);
        if (i > 0)
            ADD(MAIN, AT_UNLOCK, INSTANT, lock - 1);
        if (is_wanted) {
            work(2);
            ADD(2, AT_LOCK, END, 0, 2);
            ADD(2, AT_UNLOCK, INSTANT, lock - 1);
        }
    }
    ADD(MAIN, AT_UNLOCK, INSTANT, FIRST_FREE_OBJECT + size - 1);
    join_team(2);
}

/* Of regions, and a tenth as many of files. */
static void many_names(uint32_t size) {
    for (uint32_t i = 0; i < size; i++) {
        char name[32];
        snprintf(name, sizeof name, "request %u", i);
        add_site(FIRST_FREE_SITE + i, OP_REGION, name);
        work_in(MAIN, FIRST_FREE_SITE + i);
        if (i % 10 == 0) {
            add_object(FIRST_FREE_OBJECT + i / 10, OBJECT_FILE, name);
            ADD(MAIN, AT_READ, BEGIN, FIRST_FREE_OBJECT + i / 10, 4096, 3);
            work(MAIN);
            ADD(MAIN, AT_READ, END, 4096, 1);
        }
    }
}

static void deep_stacks(uint32_t size) {
    start_team(2);
    for (int descent = 0; descent < DESCENTS; descent++) {
        for (uint32_t depth = 0; depth < size; depth++) {
            ADD(MAIN, depth % 2 ? AT_ODD : AT_EVEN, BEGIN);
            work(MAIN);
            if (depth % 10 == 0)
                contend(2);
        }
        for (uint32_t depth = size; depth-- > 0;) {
            work(MAIN);
            ADD(MAIN, depth % 2 ? AT_ODD : AT_EVEN, END);
        }
    }
    join_team(2);
}

/* Each writes a line to its parent. */
static void many_processes(uint32_t size) {
    for (uint32_t child = MAIN + 1; child <= size; child++) {
        ADD(MAIN, AT_SPAWN, BEGIN, 0, child - 1);
        work(MAIN);
        start(child, child);
        ADD(MAIN, AT_SPAWN, END, child);
        ADD(MAIN, AT_READ, BEGIN, SHARED_PIPE, 4096, 3);
        SWITCH(MAIN, SITE_BLOCKS);
        work_in(child, AT_WORK);
        ADD(child, AT_WRITE, BEGIN, SHARED_PIPE, 80, 1);
        work(child);
        ADD(child, AT_WRITE, END, 80);
        wake(MAIN, child);
        ADD(MAIN, AT_READ, END, 80);
        ADD(MAIN, AT_REAP, BEGIN, 0, child);
        finish(child);
        ADD(MAIN, AT_REAP, END, child, child);
    }
}

static void idle_seconds(uint32_t size) {
    const int64_t second_ns = 1000000000;
    start_team(TEAM);
    for (int64_t second = 1; second <= size; second++) {
        for (uint32_t thread = MAIN; thread <= TEAM; thread++) {
            ADD(thread, AT_SLEEP, BEGIN, 0, (uint64_t)(second * second_ns - now_ns));
            SWITCH(thread, SITE_BLOCKS);
        }
        now_ns = second * second_ns;
        for (uint32_t thread = MAIN; thread <= TEAM; thread++) {
            wake(thread, 0);
            ADD(thread, AT_SLEEP, END);
            work_in(thread, AT_WORK);
            ADD(thread, AT_LEVEL, INSTANT, (uint64_t)second % 7);
        }
        ADD(MAIN, AT_NOTE, INSTANT);
    }
    join_team(TEAM);
}

/* Three for the lock, and then one for a condition. */
static void many_waits(uint32_t size) {
    start_team(TEAM);
    for (uint64_t round = 0; round < size / TEAM; round++) {
        contend(TEAM);
        ADD(MAIN, AT_LOCK, INSTANT, SHARED_LOCK, ++lock_sequence);
        ADD(MAIN, AT_WAIT, BEGIN, SHARED_COND, SHARED_LOCK, 3 * round + 1);
        SWITCH(MAIN, SITE_BLOCKS);
        work(2);
        ADD(2, AT_SIGNAL, INSTANT, SHARED_COND, 3 * round + 2, 0, 1);
        wake(MAIN, 2);
        ADD(MAIN, AT_WAIT, END, 0, ++lock_sequence, 3 * round + 3);
        ADD(MAIN, AT_UNLOCK, INSTANT, SHARED_LOCK);
    }
    join_team(TEAM);
}

static const struct {
    const char *name;
    void (*write)(uint32_t size);
} shapes[] = {{"threads", many_threads}, {"locks", many_locks},         {"names", many_names},
              {"frames", deep_stacks},   {"processes", many_processes}, {"seconds", idle_seconds},
              {"waits", many_waits}};

int main(int argc, char **argv) {
    size_t shape = 0;
    while (argc == 4 && shape < G_N_ELEMENTS(shapes) && strcmp(shapes[shape].name, argv[2]) != 0)
        shape++;
    guint64 size = 0;
    int fd = argc == 4 && shape < G_N_ELEMENTS(shapes) &&
                     g_ascii_string_to_unsigned(argv[3], 10, TEAM, SHARED_LOCK - 1, &size, NULL)
                 ? open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0600)
                 : -1;
    if (fd < 0) {
        fputs("usage: shapes TRACE threads|locks|names|frames|processes|seconds|waits SIZE\n", stderr);
        return 2;
    }
    StoreWriter *writer = store_writer_new(fd);
    sink = store_writer_sink(writer);
    threads = g_new0(Thread, size + 1);
    sink_fact(sink, FACT_CPUS, 2, NULL);
    sink_fact(sink, FACT_AFFINITY, 0, "0-1");
    sink_fact(sink, FACT_EVENT_COST, 10000, NULL);
    sink_fact(sink, FACT_SCHEDULER, SCHEDULER_FULL, NULL);
    sink_fact(sink, FACT_SAMPLE_PERIOD, (int64_t)STEP_NS * STEPS_A_SAMPLE, NULL);
#define X(NAME, op, name) add_site(AT_##NAME, OP_##op, name);
    SITES(X)
#undef X
    add_object(SHARED_LOCK, OBJECT_MUTEX, "shared_lock");
    add_object(SHARED_COND, OBJECT_COND, "shared_cond");
    add_object(SHARED_PIPE, OBJECT_PIPE, "pipe");
    start(MAIN, MAIN);
    work_in(MAIN, AT_WORK);
    shapes[shape].write((uint32_t)size);
    finish(MAIN);
    g_free(threads);
    return store_writer_finish(writer, NULL) ? 0 : 1;
}
