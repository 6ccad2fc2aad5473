/* Threads that sleep on a word of their own, in functions with the names of Abseil's. Planted, `lock` holds
 * its lock while it works. In `condition`, workers wait in the same code for what another thread makes. */
#include "harness.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    WORKERS = 2,
    ITEMS = 150,
    ITEM_US = 500
};

static int permits;
static int sleeping[WORKERS];

static bool take_permit(void) {
    int seen = __atomic_load_n(&permits, __ATOMIC_SEQ_CST);
    while (seen > 0 && !__sync_bool_compare_and_swap(&permits, seen, seen - 1))
        seen = __atomic_load_n(&permits, __ATOMIC_SEQ_CST);
    return seen > 0;
}

void take(int index) __asm__("_ZN4absl5Mutex12LockSlowLoopEi");
__attribute__((noinline)) void take(int index) {
    for (;;) {
        __atomic_store_n(&sleeping[index], 1, __ATOMIC_SEQ_CST);
        if (take_permit())
            break;
        syscall(SYS_futex, &sleeping[index], FUTEX_WAIT_PRIVATE, 1, NULL);
    }
    __atomic_store_n(&sleeping[index], 0, __ATOMIC_SEQ_CST);
}

static void give(void) {
    __atomic_fetch_add(&permits, 1, __ATOMIC_SEQ_CST);
    for (int i = 0; i < WORKERS; i++) {
        if (__atomic_exchange_n(&sleeping[i], 0, __ATOMIC_SEQ_CST))
            syscall(SYS_futex, &sleeping[i], FUTEX_WAKE_PRIVATE, 1);
    }
}

static void update(int index) {
    for (int i = 0; i < ITEMS; i++) {
        work(planted ? ITEM_US / 5 : ITEM_US);
        take(index);
        if (planted)
            work(ITEM_US);
        give();
    }
}

static void lock(void) {
    permits = 1;
    run_team(WORKERS, update);
}

static void produce_or_consume(int index) {
    for (int i = 0; i < ITEMS; i++) {
        if (index < WORKERS) {
            take(index);
            continue;
        }
        work(ITEM_US);
        for (int item = 0; item < WORKERS; item++)
            give();
    }
}

static void condition(void) {
    run_team(WORKERS + 1, produce_or_consume);
}

int main(int argc, char **argv) {
    static const Mode modes[] = {{"lock", lock}, {"condition", condition}, {NULL, NULL}};
    return run_mode(argc, argv, modes);
}
