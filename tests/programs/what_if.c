/* what_if SHAPE A B: programs with two parts, `a` and `b`, that take A and B units of CPU time. */
#include "scenario.h"

#include <weft.h>

#include <stdbool.h>
#include <time.h>
#include <unistd.h>

enum {
    UNIT_NS = 4000000,
    ROUNDS = 20
};

static double a_units;
static double b_units;

static long cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* A round's share of the units. Inlined, so that samples name its caller. */
static inline __attribute__((always_inline)) void work(double units) {
    for (long until = cpu_ns() + (long)(units * UNIT_NS / ROUNDS); cpu_ns() < until;) {
        for (volatile int i = 0; i < 20000; i++) {
        }
    }
}

static void a(void) {
    WEFT_SCOPE("a");
    work(a_units);
}

static void b(void) {
    WEFT_SCOPE("b");
    work(b_units);
}

static void run_two(char **args, void *(*first)(void *), void *(*second)(void *)) {
    a_units = strtod(args[0], NULL);
    b_units = strtod(args[1], NULL);
    pthread_t threads[] = {start(first, a), start(second, b)};
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static pthread_mutex_t counter_lock = PTHREAD_MUTEX_INITIALIZER;

static void *repeat(void *part) {
    weft_thread_name(part == a ? "first" : "second");
    for (int i = 0; i < ROUNDS; i++) {
        ((void (*)(void))part)();
        pthread_mutex_lock(&counter_lock);
        pthread_mutex_unlock(&counter_lock);
    }
    return NULL;
}

/* Two threads that only meet at a lock that nobody holds for long. */
static void side_by_side(char **args) {
    run_two(args, repeat, repeat);
}

static pthread_barrier_t barrier;

static void *repeat_in_step(void *part) {
    for (int i = 0; i < ROUNDS; i++) {
        ((void (*)(void))part)();
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static void in_step(char **args) {
    pthread_barrier_init(&barrier, NULL, 2);
    run_two(args, repeat_in_step, repeat_in_step);
}

static void three_in_step(char **args) {
    pthread_barrier_init(&barrier, NULL, 3);
    b_units = strtod(args[1], NULL);
    pthread_t third = start(repeat_in_step, b);
    run_two(args, repeat_in_step, repeat_in_step);
    pthread_join(third, NULL);
}

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_changed = PTHREAD_COND_INITIALIZER;
static int queued;

/* The queue holds two items. */
static void change_queue(int by) {
    pthread_mutex_lock(&queue_lock);
    while (queued + by < 0 || queued + by > 2)
        pthread_cond_wait(&queue_changed, &queue_lock);
    queued += by;
    pthread_cond_signal(&queue_changed);
    pthread_mutex_unlock(&queue_lock);
}

static void *produce(void *unused) {
    for (int i = 0; i < ROUNDS; i++) {
        a();
        change_queue(1);
    }
    return unused;
}

static void *consume(void *unused) {
    for (int i = 0; i < ROUNDS; i++) {
        change_queue(-1);
        b();
    }
    return unused;
}

static void pipeline(char **args) {
    run_two(args, produce, consume);
}

static pthread_mutex_t big_lock = PTHREAD_MUTEX_INITIALIZER;

static void *hold_then_work(void *unused) {
    for (int i = 0; i < ROUNDS; i++) {
        pthread_mutex_lock(&big_lock);
        a();
        pthread_mutex_unlock(&big_lock);
        b();
    }
    return unused;
}

static void locked(char **args) {
    run_two(args, hold_then_work, hold_then_work);
}

static void *prepare_then_hold(void *unused) {
    {
        WEFT_SCOPE("prepare");
        work(ROUNDS * b_units);
    }
    return hold_then_work(unused);
}

/* One thread comes to the lock B units after the other. */
static void locked_late(char **args) {
    run_two(args, hold_then_work, prepare_then_hold);
}

static int tasks_taken;

/* The first task is all of `a`, and the others are `b`. */
static void *take_tasks(void *unused) {
    for (;;) {
        pthread_mutex_lock(&counter_lock);
        int task = tasks_taken++;
        pthread_mutex_unlock(&counter_lock);
        if (task > ROUNDS)
            return unused;
        for (int i = 0; task == 0 && i < ROUNDS; i++)
            a();
        if (task > 0)
            b();
    }
}

static void pool(char **args) {
    run_two(args, take_tasks, take_tasks);
}

static __attribute__((noinline)) void *unmarked_a(void *unused) {
    work(ROUNDS * a_units);
    return unused;
}

static __attribute__((noinline)) void *unmarked_b(void *unused) {
    work(ROUNDS * b_units);
    return unused;
}

static void unmarked(char **args) {
    run_two(args, unmarked_a, unmarked_b);
}

/* `a` runs once in each period, and B units make all the periods. */
static void *keep_schedule(void *unused) {
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (int i = 0; i < ROUNDS; i++) {
        a();
        long ns = due.tv_nsec + (long)(b_units * UNIT_NS / ROUNDS);
        due = (struct timespec){due.tv_sec + ns / 1000000000, ns % 1000000000};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
    return unused;
}

static void *rest(void *unused) {
    return unused;
}

static void periodic(char **args) {
    run_two(args, keep_schedule, rest);
}

static bool is_done;
static pthread_cond_t done = PTHREAD_COND_INITIALIZER;

static void *tick_until_signalled(void *unused) {
    pthread_mutex_lock(&queue_lock);
    while (!is_done) {
        struct timespec due;
        clock_gettime(CLOCK_REALTIME, &due);
        long ns = due.tv_nsec + UNIT_NS;
        pthread_cond_timedwait(&done, &queue_lock,
                               &(struct timespec){due.tv_sec + ns / 1000000000, ns % 1000000000});
    }
    pthread_mutex_unlock(&queue_lock);
    return unused;
}

static void *tick_until_flagged(void *unused) {
    while (!__atomic_load_n(&is_done, __ATOMIC_RELAXED))
        usleep(UNIT_NS / 1000);
    return unused;
}

/* `a` runs beside a thread that ticks until it is over. With B, that thread only watches a flag. */
static void housekept(char **args) {
    a_units = strtod(args[0], NULL);
    pthread_t ticker = start(*args[1] == '0' ? tick_until_signalled : tick_until_flagged, NULL);
    for (int i = 0; i < ROUNDS; i++)
        a();
    pthread_mutex_lock(&queue_lock);
    __atomic_store_n(&is_done, true, __ATOMIC_RELAXED);
    pthread_cond_signal(&done);
    pthread_mutex_unlock(&queue_lock);
    pthread_join(ticker, NULL);
}

SCENARIOS(SCENARIO(side_by_side), SCENARIO(in_step), SCENARIO(pipeline), SCENARIO(locked), SCENARIO(unmarked),
          SCENARIO(periodic), SCENARIO(pool), SCENARIO(housekept), SCENARIO(locked_late),
          SCENARIO(three_in_step))
