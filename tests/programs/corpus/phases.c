/* Work in phases, with serial code or an uneven split. The twins spread the same work evenly. */
#include "harness.h"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROUNDS = 10,
    SHARE_US = 40000,
    STEP_US = 4000
};

static pthread_barrier_t barrier;
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pool_changed = PTHREAD_COND_INITIALIZER;
static int round_begun;
static int shares_done;

static void solve(int index) {
    (void)index;
    work_in("solve", planted ? SHARE_US : 2 * SHARE_US);
}

static __attribute__((noinline)) void load_config(void) {
    work_in("load_config", planted ? 2 * SHARE_US : 200);
}

static void serial_start(void) {
    load_config();
    run_team(2, solve);
}

static void serial_end(void) {
    run_team(2, solve);
    work_in("write_results", planted ? 2 * SHARE_US : 200);
}

static void step_then_reduce(int index) {
    for (int i = 0; i < ROUNDS; i++) {
        work_in("step", STEP_US);
        pthread_barrier_wait(&barrier);
        if (!planted || index == 0)
            work_in("reduce", planted ? 2 * STEP_US : STEP_US);
        pthread_barrier_wait(&barrier);
    }
}

static void serial_between_barriers(void) {
    pthread_barrier_init(&barrier, NULL, 2);
    run_team(2, step_then_reduce);
}

static void await(const int *count, int least) {
    pthread_mutex_lock(&pool_lock);
    while (*count < least)
        pthread_cond_wait(&pool_changed, &pool_lock);
    pthread_mutex_unlock(&pool_lock);
}

static void advance(int *count) {
    pthread_mutex_lock(&pool_lock);
    ++*count;
    pthread_cond_broadcast(&pool_changed);
    pthread_mutex_unlock(&pool_lock);
}

static long plan_us;
static long shares_us[2];

static void *pool_worker(void *share_us) {
    for (int round = 1; round <= ROUNDS; round++) {
        await(&round_begun, round);
        work_in("render", *(const long *)share_us);
        advance(&shares_done);
    }
    return NULL;
}

static void run_pool(void) {
    pthread_t workers[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&workers[i], NULL, pool_worker, &shares_us[i]);
    for (int round = 1; round <= ROUNDS; round++) {
        work_in("plan", plan_us);
        advance(&round_begun);
        await(&shares_done, 2 * round);
    }
    for (int i = 0; i < 2; i++)
        pthread_join(workers[i], NULL);
}

static void serial_dispatcher(void) {
    plan_us = planted ? 2 * STEP_US : 0;
    shares_us[0] = shares_us[1] = planted ? STEP_US : 2 * STEP_US;
    run_pool();
}

static long share_of(bool is_heavy, long even_us) {
    return !planted ? even_us : is_heavy ? even_us * 17 / 10 : even_us * 3 / 10;
}

static void uneven_pool(void) {
    shares_us[0] = share_of(true, 2 * STEP_US);
    shares_us[1] = share_of(false, 2 * STEP_US);
    run_pool();
}

static void sort_part(int index) {
    weft_thread_name(index == 1 ? "right" : "left");
    work(share_of(index == 1, 2 * SHARE_US));
}

static void uneven_join(void) {
    run_team(2, sort_part);
}

static void one_of_many(int index) {
    work_in("trace_rays", !planted ? SHARE_US : index == 2 ? 4 * SHARE_US : SHARE_US / 3);
}

static void uneven_crowd(void) {
    run_team(4, one_of_many);
}

static int straggler_moves;

static void relax_rounds(int index) {
    for (int i = 0; i < ROUNDS; i++) {
        work_in("relax", share_of(index == i * straggler_moves % 2, 2 * STEP_US));
        pthread_barrier_wait(&barrier);
    }
}

static void uneven_barrier(void) {
    pthread_barrier_init(&barrier, NULL, 2);
    run_team(2, relax_rounds);
}

static void moving_straggler(void) {
    straggler_moves = 1;
    uneven_barrier();
}

static void uneven_children(void) {
    for (int i = 0; i < 2; i++) {
        if (fork() == 0) {
            work_in("compile", share_of(i == 0, 2 * SHARE_US));
            _exit(0);
        }
    }
    while (wait(NULL) > 0) {
    }
}

static void search_part(int index) {
    (void)index;
    work_in("search", STEP_US);
}

static void joined_at_once(void) {
    for (int i = 0; i < 2 * ROUNDS; i++)
        run_team(planted ? 1 : 2, search_part);
}

static void children_in_turn(void) {
    for (int i = 0; i < 8; i++) {
        if (fork() == 0) {
            work_in("compile", SHARE_US / 2);
            _exit(0);
        }
        if (planted || i > 0)
            wait(NULL);
    }
    wait(NULL);
}

/* The first thread works or sleeps, and the rest are woken only to end. Neither is a fault. */
static void idle_member(int index) {
    if (index > 0) {
        await(&round_begun, 1);
        return;
    }
    if (planted)
        work(2 * SHARE_US);
    else
        usleep(2 * SHARE_US);
    advance(&round_begun);
}

static void idle_pool(void) {
    run_team(5, idle_member);
}

/* The second thread sleeps in a call that no wrapper sees, long after the first is done. */
static void hidden_member(int index) {
    work(STEP_US);
    if (index == 1)
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 2000L * SHARE_US}, NULL);
}

static void hidden_sleep(void) {
    run_team(2, hidden_member);
}

static void work_or_do_chores(int index) {
    for (int i = 0; i < 40; i++) {
        work(index < 2 ? 1000 : 20);
        if (index >= 2)
            usleep(3000);
    }
}

/* Two threads fill the cores, and the rest hardly need one. */
static void chores(void) {
    run_team(MOST_THREADS, work_or_do_chores);
}

static int orders[2][2];
static int replies[2];

static void *serve_orders(void *own) {
    for (char byte; read(*(int *)own, &byte, 1) == 1;) {
        work_in("answer", STEP_US);
        if (write(replies[1], &byte, 1) != 1)
            break;
    }
    return NULL;
}

static void awaited_at_once(void) {
    pthread_t workers[2];
    bool is_well = pipe(replies) == 0;
    for (int i = 0; i < 2; i++)
        is_well &= pipe(orders[i]) == 0 && pthread_create(&workers[i], NULL, serve_orders, orders[i]) == 0;
    char byte = 0;
    for (int i = 0; is_well && i < 4 * ROUNDS; i++)
        is_well = write(orders[i % 2][1], &byte, 1) == 1 && (!planted || read(replies[0], &byte, 1) == 1);
    for (int i = 0; i < 2; i++)
        close(orders[i][1]);
    for (int i = 0; i < 2; i++)
        pthread_join(workers[i], NULL);
}

int main(int argc, char **argv) {
    static const Mode modes[] = {{"start", serial_start},
                                 {"end", serial_end},
                                 {"reduce", serial_between_barriers},
                                 {"dispatcher", serial_dispatcher},
                                 {"pool", uneven_pool},
                                 {"join", uneven_join},
                                 {"crowd", uneven_crowd},
                                 {"barrier", uneven_barrier},
                                 {"moving", moving_straggler},
                                 {"children", uneven_children},
                                 {"joined", joined_at_once},
                                 {"awaited", awaited_at_once},
                                 {"script", children_in_turn},
                                 {"idle", idle_pool},
                                 {"hidden", hidden_sleep},
                                 {"chores", chores},
                                 {NULL, NULL}};
    return run_mode(argc, argv, modes);
}
