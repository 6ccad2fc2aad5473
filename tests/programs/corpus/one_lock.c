/* Two threads that do all their work under one lock. On one CPU they seldom wait for it. */
#include <pthread.h>

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;

static void *post_entries(void *unused) {
    for (int i = 0; i < 1000; i++) {
        pthread_mutex_lock(&ledger_lock);
        for (volatile int turn = 0; turn < 200000; turn++) {
        }
        pthread_mutex_unlock(&ledger_lock);
    }
    return unused;
}

int main(void) {
    pthread_t other;
    pthread_create(&other, NULL, post_entries, NULL);
    post_entries(NULL);
    return pthread_join(other, NULL);
}
