/* What the real-time test programs share. Their work is counted in CPU time, and an alarm bounds them. */
#include "scenario.h"

#include <sched.h>
#include <stdint.h>
#include <time.h>

#define MS INT64_C(1000000)

static inline int64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static inline struct timespec timespec_of(int64_t ns) {
    return (struct timespec){ns / (1000 * MS), ns % (1000 * MS)};
}

static inline void sleep_until(clockid_t clock, int64_t ns) {
    struct timespec due = timespec_of(ns);
    clock_nanosleep(clock, TIMER_ABSTIME, &due, NULL);
}

static inline void work_for(int64_t cpu_ns) {
    for (int64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;
         clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;) {
        for (volatile int i = 0; i < 5000; i++) {
        }
    }
}

/* Threads that are created afterwards share the CPU. */
static inline void keep_to_one_cpu(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
}

/* Priority 0 leaves the policy as it is. */
static inline void become(const char *name, int priority) {
    pthread_setname_np(pthread_self(), name);
    if (priority > 0)
        CHECK(pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){priority}) == 0);
}
