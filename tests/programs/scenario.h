/* A test program is a set of scenarios, of which its first argument picks one. */
#ifndef WEFT_TESTS_SCENARIO_H
#define WEFT_TESTS_SCENARIO_H

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

typedef struct Scenario {
    const char *name;
    void (*run)(char **args);
} Scenario;

#define SCENARIO(name) \
    { #name, name }

#define SCENARIOS(...) \
    int main(int argc, char **argv) { \
        const Scenario scenarios[] = {__VA_ARGS__}; \
        for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) { \
            if (strcmp(argv[1], scenarios[i].name) == 0) { \
                scenarios[i].run(argv + 2); \
                return 0; \
            } \
        } \
        return 2; \
    }

#define CHECK(condition) check(condition, #condition, __LINE__)

static inline void check(int holds, const char *condition, int line) {
    if (holds)
        return;
    fprintf(stderr, "line %d: %s failed (errno %d)\n", line, condition, errno);
    abort();
}

static inline long number(const char *text) {
    return strtol(text, NULL, 10);
}

static inline pthread_t start(void *(*routine)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
    return thread;
}

static inline int status_of(pid_t child) {
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

#endif
