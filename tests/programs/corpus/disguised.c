/* Waits that look like work, and work in pieces that are too small. */
#include "harness.h"

#include <sched.h>
#include <stdlib.h>

enum {
    SHARE_US = 200000,
    TURNS = 100,
    SMALL_PIECES = 3000
};

static void draw_numbers(int index) {
    unsigned seed = (unsigned)index;
    for (long end = cpu_us() + SHARE_US; cpu_us() < end;) {
        for (int i = 0; i < 10000; i++)
            seed += (unsigned)(planted ? random() : rand_r(&seed));
    }
}

static void shared_generator(void) {
    run_team(2, draw_numbers);
}

static FILE *streams[2];

static void print_lines(int index) {
    for (long end = cpu_us() + SHARE_US; cpu_us() < end;) {
        for (int i = 0; i < 10000; i++)
            fprintf(streams[planted ? 0 : index], "line %d\n", i);
    }
}

static void shared_stream(void) {
    for (int i = 0; i < 2; i++)
        streams[i] = fopen("/dev/null", "w");
    run_team(2, print_lines);
}

static int turn;

/* Longer than the others, since few samples meet a yield outside the kernel. */
static void take_turns(int index) {
    for (int i = 0; i < 3 * TURNS; i++) {
        while (planted && __atomic_load_n(&turn, __ATOMIC_ACQUIRE) % 2 != index)
            sched_yield();
        work(SHARE_US / TURNS);
        __atomic_fetch_add(&turn, 1, __ATOMIC_RELEASE);
        sched_yield();
    }
}

static void yielding(void) {
    run_team(2, take_turns);
}

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

static void try_until_free(int index) {
    (void)index;
    for (int i = 0; i < TURNS; i++) {
        while (pthread_mutex_trylock(&table_lock) != 0)
            continue;
        work(planted ? SHARE_US / TURNS : 0);
        pthread_mutex_unlock(&table_lock);
        work(planted ? 20 : SHARE_US / TURNS);
    }
}

static void trying(void) {
    run_team(2, try_until_free);
}

static pthread_barrier_t barrier;

static void step(int index) {
    (void)index;
    for (int i = planted ? 4 * SMALL_PIECES : 10; i > 0; i--) {
        if (!planted)
            work(SHARE_US / 20);
        pthread_barrier_wait(&barrier);
    }
}

static void small_steps(void) {
    pthread_barrier_init(&barrier, NULL, 2);
    run_team(2, step);
}

static void do_piece(int index) {
    (void)index;
    if (!planted)
        work(SHARE_US / 20);
}

static void thread_for_each_piece(void) {
    for (int i = planted ? SMALL_PIECES : 10; i > 0; i--)
        run_team(2, do_piece);
}

int main(int argc, char **argv) {
    static const Mode modes[] = {{"random", shared_generator},
                                 {"stream", shared_stream},
                                 {"yield", yielding},
                                 {"try", trying},
                                 {"steps", small_steps},
                                 {"threads", thread_for_each_piece},
                                 {NULL, NULL}};
    return run_mode(argc, argv, modes);
}
