/* Threads that do most of their work under a lock. Their twins do it outside. */
#include "harness.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ITEMS = 100,
    ITEM_US = 600
};

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t table_spin;
static pthread_mutex_t *mutex = &cache_lock;

static __attribute__((noinline)) void evict(void) {
    work(planted ? ITEM_US / 20 : ITEM_US);
    pthread_mutex_lock(mutex);
    if (planted)
        work_in("scan", ITEM_US);
    pthread_mutex_unlock(mutex);
}

static void evict_items(int index) {
    (void)index;
    for (int i = 0; i < ITEMS; i++)
        evict();
}

/* The lock that is taken most often is not the one to blame. */
static void evict_and_log(int index) {
    (void)index;
    for (int i = 0; i < ITEMS; i++) {
        evict();
        for (int line = 0; line < 20; line++) {
            pthread_mutex_lock(&log_lock);
            pthread_mutex_unlock(&log_lock);
        }
    }
}

static void search_index(int index) {
    (void)index;
    for (int i = 0; i < ITEMS; i++) {
        (planted ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&index_lock);
        work(ITEM_US);
        pthread_rwlock_unlock(&index_lock);
    }
}

static void spin_on_table(int index) {
    (void)index;
    for (int i = 0; i < ITEMS; i++) {
        work(planted ? ITEM_US / 20 : ITEM_US);
        pthread_spin_lock(&table_spin);
        if (planted)
            work(ITEM_US);
        pthread_spin_unlock(&table_spin);
    }
}

static void sleep_under_lock(int index) {
    (void)index;
    for (int i = 0; i < ITEMS / 2; i++) {
        pthread_mutex_lock(&log_lock);
        if (planted)
            usleep(1000);
        pthread_mutex_unlock(&log_lock);
        if (!planted)
            usleep(1000);
    }
}

static void two_threads(void) {
    run_team(2, evict_items);
}

static void many_threads(void) {
    run_team(4, evict_items);
}

static void decoy(void) {
    run_team(2, evict_and_log);
}

static void rwlock(void) {
    run_team(2, search_index);
}

static void spinlock(void) {
    pthread_spin_init(&table_spin, PTHREAD_PROCESS_PRIVATE);
    run_team(2, spin_on_table);
}

static void sleeping_holder(void) {
    run_team(3, sleep_under_lock);
}

static void processes(void) {
    mutex = mmap(NULL, sizeof *mutex, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(mutex, &attributes);
    weft_object_name(mutex, "shared_lock");
    pid_t child = fork();
    evict_items(0);
    if (child > 0)
        waitpid(child, NULL, 0);
}

int main(int argc, char **argv) {
    static const Mode modes[] = {
        {"mutex", two_threads}, {"crowd", many_threads},      {"decoy", decoy},         {"rwlock", rwlock},
        {"spinlock", spinlock}, {"sleeper", sleeping_holder}, {"processes", processes}, {NULL, NULL}};
    return run_mode(argc, argv, modes);
}
