/* Threads that do most of their work under a lock. Their twins do it outside. */
#include "harness.h"

#include <linux/futex.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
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
static int queue_word;
static sem_t door;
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

/* As Rust's and GLib's mutexes do it. */
static void take_word(void) {
    if (__sync_bool_compare_and_swap(&queue_word, 0, 1))
        return;
    while (__atomic_exchange_n(&queue_word, 2, __ATOMIC_ACQUIRE) != 0)
        syscall(SYS_futex, &queue_word, FUTEX_WAIT_PRIVATE, 2, NULL);
}

static void update_under_word(int index) {
    (void)index;
    for (int i = 0; i < ITEMS; i++) {
        work(planted ? ITEM_US / 20 : ITEM_US);
        take_word();
        if (planted)
            work(ITEM_US);
        if (__atomic_exchange_n(&queue_word, 0, __ATOMIC_RELEASE) == 2)
            syscall(SYS_futex, &queue_word, FUTEX_WAKE_PRIVATE, 1);
    }
}

static void update_behind_door(int index) {
    (void)index;
    for (int i = 0; i < ITEMS / 2; i++) {
        usleep(planted ? 50 : 1000);
        sem_wait(&door);
        if (planted)
            usleep(1000);
        sem_post(&door);
    }
}

/* Two threads take turns through a counter, as with a condition variable. They wait as much, but for no lock.
 */
static void take_turns(int index) {
    for (int turn = index; turn < ITEMS; turn += 2) {
        for (int seen; (seen = __atomic_load_n(&queue_word, __ATOMIC_ACQUIRE)) != turn;)
            syscall(SYS_futex, &queue_word, FUTEX_WAIT_PRIVATE, seen, NULL);
        work(ITEM_US);
        __atomic_store_n(&queue_word, turn + 1, __ATOMIC_RELEASE);
        syscall(SYS_futex, &queue_word, FUTEX_WAKE_PRIVATE, 1);
    }
}

static void futex(void) {
    run_team(2, update_under_word);
}

static void semaphore(void) {
    sem_init(&door, 0, 1);
    run_team(3, update_behind_door);
}

static void turns(void) {
    run_team(2, take_turns);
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

static int link_ends[2];

/* Two threads share a connection under a lock: to ask a slow server, or in the twin, to wait for work. */
static void use_link(int index) {
    char byte = 0;
    for (int i = 0; i < ITEMS && index == 2; i++) {
        if (planted && read(link_ends[1], &byte, 1) != 1)
            return;
        usleep(2 * ITEM_US);
        if (write(link_ends[1], &byte, 1) != 1)
            return;
    }
    for (int i = 0; i < ITEMS / 2 && index < 2; i++) {
        pthread_mutex_lock(&log_lock);
        bool has_byte = (!planted || write(link_ends[0], &byte, 1) == 1) && read(link_ends[0], &byte, 1) == 1;
        pthread_mutex_unlock(&log_lock);
        work(has_byte ? ITEM_US / 2 : 0);
    }
}

static void shared_link(void) {
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, link_ends) == 0)
        run_team(3, use_link);
}

static int inboxes[2][2];

/* Each of two threads reads its own pipe, which a third fills in turn. */
static void read_inbox(int index) {
    char byte = 0;
    for (int i = 0; i < ITEMS && index == 2; i++) {
        usleep(2 * ITEM_US);
        if (write(inboxes[i % 2][1], &byte, 1) != 1)
            return;
    }
    for (int i = 0; i < ITEMS / 2 && index < 2; i++) {
        if (planted)
            pthread_mutex_lock(&log_lock);
        bool has_byte = read(inboxes[index][0], &byte, 1) == 1;
        if (planted)
            pthread_mutex_unlock(&log_lock);
        work(has_byte ? ITEM_US / 2 : 0);
    }
}

static void own_inboxes(void) {
    if (pipe(inboxes[0]) == 0 && pipe(inboxes[1]) == 0)
        run_team(3, read_inbox);
}

int main(int argc, char **argv) {
    static const Mode modes[] = {{"mutex", two_threads},
                                 {"crowd", many_threads},
                                 {"decoy", decoy},
                                 {"rwlock", rwlock},
                                 {"spinlock", spinlock},
                                 {"sleeper", sleeping_holder},
                                 {"processes", processes},
                                 {"futex", futex},
                                 {"semaphore", semaphore},
                                 {"turns", turns},
                                 {"link", shared_link},
                                 {"inboxes", own_inboxes},
                                 {NULL, NULL}};
    return run_mode(argc, argv, modes);
}
