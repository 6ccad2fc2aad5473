/* relay WAITS EVENTS: makes traces that are rich in waits and context switches.
 *
 * On each core, two threads take turns at irregular work, and wait for each other on semaphores. Together the
 * threads wait WAITS times, and each turn is EVENTS region events. A pair shares a core because waking an
 * idle core takes many times as long. Prints the kernel's count of context switches as JSON. */
#include "irregular.h"

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
    THREADS = 4
};

typedef struct Runner {
    _Alignas(64) sem_t turn;
    pthread_t thread;
    struct Runner *partner;
    int cpu;
    int64_t waits_left; /* of the pair, handed on with the turn */
} Runner;

static uint64_t events_a_turn;

static void settle_on(int cpu) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    /* A batch thread does not preempt the one that wakes it, which therefore goes on to block. */
    if (sched_setaffinity(0, sizeof only, &only) != 0 ||
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) != 0)
        err(1, "cannot place a thread");
}

static void *run(void *context) {
    Runner *runner = context;
    uint64_t state = 1;
    settle_on(runner->cpu);
    for (int64_t left = 1; left > 0;) {
        /* A thread that was preempted may find its turn already there, which is no wait. */
        int has_turn;
        sem_getvalue(&runner->turn, &has_turn);
        sem_wait(&runner->turn);
        irregular_work(&state, events_a_turn);
        left = runner->partner->waits_left = runner->waits_left - !has_turn;
        sem_post(&runner->partner->turn);
    }
    return NULL;
}

static int next_cpu(int cpu) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        err(1, "cannot list the cores");
    do
        cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, &allowed));
    return cpu;
}

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "usage: relay WAITS EVENTS");
    int64_t waits_a_pair = strtoll(argv[1], NULL, 10) / (THREADS / 2);
    events_a_turn = strtoull(argv[2], NULL, 10);

    Runner runners[THREADS];
    for (int i = 0, cpu = -1; i < THREADS; i++) {
        int goes_first = i % 2 == 0;
        if (goes_first)
            cpu = next_cpu(cpu);
        runners[i] = (Runner){.partner = &runners[i ^ 1], .cpu = cpu, .waits_left = waits_a_pair};
        sem_init(&runners[i].turn, 0, (unsigned)goes_first);
    }
    for (int i = 0; i < THREADS; i++) {
        if (pthread_create(&runners[i].thread, NULL, run, &runners[i]) != 0)
            errx(1, "cannot start a thread");
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(runners[i].thread, NULL);

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("{\"switches\": %ld}\n", usage.ru_nvcsw + usage.ru_nivcsw);
    return 0;
}
