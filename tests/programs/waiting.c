/* One known wait for each primitive. The thread "waiter" waits, and "releaser" ends that once the waiter is
 * asleep, or has had ample time to start spinning. */
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft.h>

enum {
    HOLD_US = 20000
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t nested = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spinlock;
static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore;
static int word;
static int ends[2];
static pthread_t releaser;
static atomic_int stage;
static const char *mode;

static int is(const char *name) {
    return strcmp(mode, name) == 0;
}

static void await_stage(int wanted) {
    while (stage < wanted)
        sched_yield();
}

/* The main thread's state is the process's. */
static void await_sleep_of_main(void) {
    for (char state = 0; state != 'S';) {
        FILE *file = fopen("/proc/self/stat", "r");
        if (!file || fscanf(file, "%*d (%*[^)]) %c", &state) != 1)
            abort();
        fclose(file);
    }
}

static void signal_cond(int hold_us) {
    pthread_mutex_lock(&mutex);
    word = 1;
    pthread_cond_signal(&cond);
    if (hold_us)
        usleep(hold_us);
    pthread_mutex_unlock(&mutex);
}

static void *release(void *unused) {
    weft_thread_name("releaser");
    if (is("mutex"))
        pthread_mutex_lock(&mutex);
    if (is("reader") || is("writer"))
        (is("reader") ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&rwlock);
    if (is("spinlock"))
        pthread_spin_lock(&spinlock);
    stage = 1;
    await_stage(2);
    if (!is("spinlock"))
        await_sleep_of_main();
    usleep(HOLD_US);
    if (is("mutex"))
        pthread_mutex_unlock(&mutex);
    if (is("reader") || is("writer"))
        pthread_rwlock_unlock(&rwlock);
    if (is("spinlock"))
        pthread_spin_unlock(&spinlock);
    if (is("user"))
        WEFT_WAKE(&word);
    if (is("cond") || is("user") || is("retake"))
        signal_cond(is("retake") ? HOLD_US : 0);
    if (is("semaphore"))
        sem_post(&semaphore);
    if (is("barrier"))
        pthread_barrier_wait(&barrier);
    if (is("futex"))
        syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    if (is("pipe") && write(ends[1], "x", 1) != 1)
        abort();
    return unused;
}

static void wait_on_cond(void) {
    pthread_mutex_lock(&mutex);
    while (!word)
        pthread_cond_wait(&cond, &mutex);
    pthread_mutex_unlock(&mutex);
}

static void wait_once(void) {
    if (is("mutex") && pthread_mutex_lock(&mutex) == 0)
        pthread_mutex_unlock(&mutex);
    if ((is("reader") || is("writer")) &&
        (is("reader") ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&rwlock) == 0)
        pthread_rwlock_unlock(&rwlock);
    if (is("spinlock") && pthread_spin_lock(&spinlock) == 0)
        pthread_spin_unlock(&spinlock);
    if (is("cond") || is("retake"))
        wait_on_cond();
    if (is("user")) {
        WEFT_WAIT_BEGIN(&word);
        wait_on_cond();
        WEFT_WAIT_END(&word);
    }
    if (is("semaphore"))
        sem_wait(&semaphore);
    if (is("barrier"))
        pthread_barrier_wait(&barrier);
    if (is("futex"))
        syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL, NULL, 0);
    if (is("pipe") && read(ends[0], &word, 1) != 1)
        abort();
}

static void *wait_forever(void *unused) {
    stage = 1;
    sem_wait(&semaphore);
    return unused;
}

/* Waits that no thread ends, and holds with awkward ends. */
static void alone(void) {
    pthread_create(&releaser, NULL, wait_forever, NULL);
    await_stage(1);
    pthread_mutex_lock(&mutex);
    pthread_cond_signal(&cond);
    pthread_cond_timedwait(&cond, &mutex, &(struct timespec){0});
    pthread_mutex_lock(&nested);
    pthread_mutex_lock(&nested);
    pthread_mutex_unlock(&nested);
    usleep(HOLD_US);
    pthread_mutex_unlock(&nested);
    for (int i = 0; i < 100; i++) {
        pthread_mutex_t local;
        pthread_mutex_init(&local, NULL);
        pthread_mutex_lock(&local);
        pthread_mutex_unlock(&local);
        pthread_mutex_destroy(&local);
    }
}

static void wait_for_child(void) {
    pid_t child = fork();
    if (child == 0) {
        weft_thread_name("releaser");
        usleep(5 * HOLD_US);
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

int main(int argc, char **argv) {
    if (argc != 2 || pipe(ends) != 0)
        return 2;
    mode = argv[1];
    weft_thread_name("waiter");
    pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE);
    pthread_barrier_init(&barrier, NULL, 2);
    sem_init(&semaphore, 0, 0);
    if (is("alone") || is("child")) {
        (is("alone") ? alone : wait_for_child)();
        return 0;
    }
    pthread_create(&releaser, NULL, release, NULL);
    await_stage(1);
    stage = 2;
    wait_once();
    pthread_join(releaser, NULL);
    return 0;
}
