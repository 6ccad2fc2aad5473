/* Really runs the shapes that shapes.c only writes down, for the doors that start a program.
 *
 *     awkward SHAPE SIZE [hold]
 *
 * With `hold` it prints a line when it is at its largest, and waits for its input to end. It is C++ too.
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft.h>

enum {
    STACK_BYTES = 1 << 16,
    DESCENTS = 20
};

static long size;
static int holds;
static pthread_barrier_t meeting;

static void hold(void) {
    if (holds && puts("holding") >= 0 && fflush(stdout) == 0)
        getchar();
    holds = 0;
}

static void *meet(void *rounds) {
    for (long round = 0; round < (long)rounds; round++)
        pthread_barrier_wait(&meeting);
    return NULL;
}

static void meet_in_team(long members, long rounds) {
    pthread_t *team = (pthread_t *)calloc((size_t)members, sizeof *team);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_BYTES);
    pthread_barrier_init(&meeting, NULL, (unsigned)members);
    for (long i = 0; i < members; i++) {
        if (i == members - 1 && members == size)
            hold();
        if (pthread_create(&team[i], &small, meet, (void *)rounds) != 0)
            errx(1, "cannot start thread %ld", i);
    }
    for (long i = 0; i < members; i++)
        pthread_join(team[i], NULL);
    free(team);
}

static void many_threads(void) {
    meet_in_team(size, 2);
}

static void many_waits(void) {
    meet_in_team(2, size);
}

static void many_locks(void) {
    pthread_mutex_t *locks = (pthread_mutex_t *)calloc((size_t)size, sizeof(pthread_mutex_t));
    for (long i = 0; i < size; i++) {
        pthread_mutex_lock(&locks[i]);
        pthread_mutex_unlock(&locks[i]);
    }
    free(locks);
}

static void many_names(void) {
    for (long i = 0; i < size; i++) {
        char name[32];
        snprintf(name, sizeof name, "request %ld", i);
        weft_begin(name);
        WEFT_END();
    }
}

static void deep_stacks(void) {
    for (int descent = 0; descent < DESCENTS; descent++) {
        for (long depth = 0; depth < size; depth++)
            weft_begin(depth % 2 ? "is_odd" : "is_even");
        for (long depth = 0; depth < size; depth++)
            WEFT_END();
    }
}

static void many_processes(void) {
    for (long i = 0; i < size; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        if (child < 0 || waitpid(child, NULL, 0) != child)
            err(1, "process %ld", i);
    }
}

static void every_probe(void) {
    static int flag;
    for (long round = 0; round < size; round++) {
        WEFT_SCOPE("scope");
        WEFT_JOB_BEGIN("job", 1000000000);
        WEFT_BEGIN("first");
        WEFT_NEXT("second");
        WEFT_NOTE("round %ld of %s", round, "many");
        WEFT_COUNTER("level", round);
        WEFT_SEND("items", round, 8);
        WEFT_RECV("items", round, 8);
        WEFT_WAIT_BEGIN(&flag);
        WEFT_WAKE(&flag);
        WEFT_WAIT_END(&flag);
        WEFT_WRITE(&flag);
        WEFT_READ(&flag);
        WEFT_END();
        WEFT_JOB_END();
        WEFT_PHASE("round", WEFT_WORK, 1, 1);
        weft_param("rounds", (double)round);
        weft_thread_name("prober");
        weft_object_name(&flag, "flag");
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {{"threads", many_threads}, {"waits", many_waits},   {"locks", many_locks},
                  {"names", many_names},     {"frames", deep_stacks}, {"processes", many_processes},
                  {"rounds", every_probe}};
    holds = argc == 4;
    for (size_t i = 0; argc == 3 + holds && i < sizeof shapes / sizeof *shapes; i++) {
        if (strcmp(argv[1], shapes[i].name) == 0 && (size = strtol(argv[2], NULL, 10)) > 0) {
            shapes[i].run();
            hold();
            return 0;
        }
    }
    errx(2, "usage: awkward threads|waits|locks|names|frames|processes|rounds SIZE [hold]");
}
