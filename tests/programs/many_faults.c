/* 25 locks that each keep a thread waiting for most of the run, and 40 threads whose one job is late. */
#include <pthread.h>
#include <unistd.h>
#include <weft.h>

enum {
    LOCKS = 25,
    THREADS = 40
};

static pthread_mutex_t locks[LOCKS];

static void *run_late(void *lock) {
    WEFT_JOB_BEGIN("late", 1000);
    usleep(1000);
    WEFT_JOB_END();
    if (lock) {
        pthread_mutex_lock(lock);
        pthread_mutex_unlock(lock);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < LOCKS; i++)
        pthread_mutex_lock(&locks[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run_late, i < LOCKS ? &locks[i] : NULL);
    usleep(300000);
    for (int i = 0; i < LOCKS; i++)
        pthread_mutex_unlock(&locks[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}
