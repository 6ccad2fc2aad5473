/* Prints what synchronisation calls return in their corner cases, and errno after each. */
#include "scenario.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#define SHOW(call) \
    do { \
        errno = EXDEV; \
        long result = (call); \
        int error = errno; \
        printf("%s = %ld, errno %d\n", #call, result, error); \
    } while (0)

static const struct timespec past = {0, 0};
static const struct timespec invalid = {0, -1};

static void init_mutex(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int value) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    CHECK(set(&attributes, value) == 0 && pthread_mutex_init(mutex, &attributes) == 0);
}

static void *lock_and_die(void *mutex) {
    pthread_mutex_lock(mutex);
    return NULL;
}

static void lock_twice(int (*set)(pthread_mutexattr_t *, int), int value) {
    pthread_mutex_t mutex;
    init_mutex(&mutex, set, value);
    SHOW(pthread_mutex_lock(&mutex));
    SHOW(pthread_mutex_trylock(&mutex));
    SHOW(pthread_mutex_timedlock(&mutex, &past));
    SHOW(pthread_mutex_destroy(&mutex));
    for (int i = 0; i < 4; i++)
        SHOW(pthread_mutex_unlock(&mutex));
    SHOW(pthread_mutex_clocklock(&mutex, CLOCK_BOOTTIME, &past));
}

static void mutexes(char **args) {
    (void)args;
    lock_twice(pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
    lock_twice(pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK);
    lock_twice(pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);

    pthread_mutex_t robust;
    init_mutex(&robust, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    pthread_join(start(lock_and_die, &robust), NULL);
    SHOW(pthread_mutex_lock(&robust));
    SHOW(pthread_mutex_unlock(&robust));
    SHOW(pthread_mutex_lock(&robust));
    SHOW(pthread_mutex_lock(&robust));
}

static void others(char **args) {
    (void)args;
    pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
    SHOW(pthread_rwlock_timedrdlock(&rwlock, &invalid));
    SHOW(pthread_rwlock_wrlock(&rwlock));
    SHOW(pthread_rwlock_rdlock(&rwlock));
    SHOW(pthread_rwlock_trywrlock(&rwlock));
    SHOW(pthread_rwlock_unlock(&rwlock));

    sem_t semaphore;
    SHOW(sem_init(&semaphore, 0, 1));
    SHOW(sem_timedwait(&semaphore, &invalid));
    SHOW(sem_wait(&semaphore));
    SHOW(sem_trywait(&semaphore));
    SHOW(sem_timedwait(&semaphore, &past));
    SHOW(sem_post(&semaphore));

    pthread_barrier_t barrier;
    SHOW(pthread_barrier_init(&barrier, NULL, 0));
    SHOW(pthread_barrier_init(&barrier, NULL, 1));
    SHOW(pthread_barrier_wait(&barrier));

    pthread_spinlock_t spinlock;
    SHOW(pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE));
    SHOW(pthread_spin_lock(&spinlock));
    SHOW(pthread_spin_trylock(&spinlock));
    SHOW(pthread_spin_unlock(&spinlock));

    mtx_t mutex;
    cnd_t cond;
    SHOW(mtx_init(&mutex, mtx_timed));
    SHOW(cnd_init(&cond));
    SHOW(mtx_lock(&mutex));
    SHOW(mtx_trylock(&mutex));
    SHOW(cnd_timedwait(&cond, &mutex, &past));
    SHOW(mtx_unlock(&mutex));

    int word = 1;
    SHOW(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 1, &past, NULL, FUTEX_BITSET_MATCH_ANY));
    SHOW(syscall(SYS_futex, NULL, FUTEX_WAIT, 0, NULL));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1));
    SHOW(syscall(SYS_close, -1));
    SHOW(waitpid(-1, NULL, 0));
}

static void lock_memory(char **args) {
    (void)args;
    SHOW(mlockall(MCL_CURRENT | MCL_FUTURE));
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    SHOW(pthread_mutex_lock(&mutex));
}

/* shared FILE [second]: two programs lock one mutex, which each maps at an address of its own. */
static void shared(char **args) {
    int fd = open(args[0], O_RDWR | O_CREAT, 0600);
    CHECK(ftruncate(fd, 1 << 20) == 0);
    size_t offset = args[1] ? 0 : 1 << 16;
    char *memory = mmap(NULL, 1 << 17, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    CHECK(memory != MAP_FAILED);
    pthread_mutex_t *mutex = (pthread_mutex_t *)(memory + (1 << 16) - offset);
    if (!args[1])
        init_mutex(mutex, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    CHECK(pthread_mutex_lock(mutex) == 0 && pthread_mutex_unlock(mutex) == 0);
    if (args[1])
        return;
    pid_t child = fork();
    if (child == 0)
        execl("/proc/self/exe", "second", "shared", args[0], "second", NULL);
    CHECK(status_of(child) == 0);
}

#if defined(__x86_64__)
int old_init(void *cond, const void *attributes);
int old_signal(void *cond);
int old_timedwait(void *cond, pthread_mutex_t *mutex, const struct timespec *deadline);
__asm__(".symver old_init, pthread_cond_init@GLIBC_2.2.5\n"
        ".symver old_signal, pthread_cond_signal@GLIBC_2.2.5\n"
        ".symver old_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");

/* The old kind of condition variable is a pointer, and must not be written past. */
static void old_condition(char **args) {
    (void)args;
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    long cond[6] = {0, 1, 2, 3, 4, 5};
    SHOW(old_init(cond, NULL));
    pthread_mutex_lock(&mutex);
    SHOW(old_timedwait(cond, &mutex, &past));
    SHOW(old_signal(cond));
    for (long i = 1; i < 6; i++)
        CHECK(cond[i] == i);
}

SCENARIOS(SCENARIO(mutexes), SCENARIO(others), SCENARIO(lock_memory), SCENARIO(shared),
          SCENARIO(old_condition))
#else
SCENARIOS(SCENARIO(mutexes), SCENARIO(others), SCENARIO(lock_memory), SCENARIO(shared))
#endif
