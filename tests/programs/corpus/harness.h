/* What the corpus's programs share. Each is run as `PROGRAM MODE planted|healthy`; the two differ only in the
 * fault. Work is measured in CPU time, so a busy machine changes how long it takes but not how much there is.
 */
#ifndef CORPUS_HARNESS_H
#define CORPUS_HARNESS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <weft.h>

enum {
    MOST_THREADS = 8
};

typedef struct Mode {
    const char *name;
    void (*run)(void);
} Mode;

static bool planted;

static inline long cpu_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void work(long us) {
    for (long end = cpu_us() + us; cpu_us() < end;) {
        for (volatile int i = 0; i < 5000; i++) {
        }
    }
}

static inline void work_in(const char *region, long us) {
    weft_begin(region);
    work(us);
    WEFT_END();
}

typedef struct Member {
    pthread_t thread;
    void (*body)(int index);
    int index;
} Member;

static inline void *run_member(void *data) {
    const Member *member = data;
    member->body(member->index);
    return NULL;
}

static inline void run_team(int size, void (*body)(int index)) {
    Member team[MOST_THREADS];
    for (int i = 0; i < size; i++) {
        team[i] = (Member){.body = body, .index = i};
        pthread_create(&team[i].thread, NULL, run_member, &team[i]);
    }
    for (int i = 0; i < size; i++)
        pthread_join(team[i].thread, NULL);
}

/* `modes` ends with one that has no name. */
static inline int run_mode(int argc, char **argv, const Mode *modes) {
    for (; argc == 3 && modes->name; modes++) {
        if (strcmp(modes->name, argv[1]) == 0) {
            planted = strcmp(argv[2], "planted") == 0;
            modes->run();
            return 0;
        }
    }
    fprintf(stderr, "usage: %s MODE planted|healthy\n", argv[0]);
    return 2;
}

#endif
