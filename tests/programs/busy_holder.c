/* Two threads run rehash under a lock and digest outside it. */
#include "real_time.h"

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

#define BUSY_FUNCTION(name, ns) \
    __attribute__((noinline)) static void name(void) { \
        for (int64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + (ns); \
             clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;) \
            for (volatile int i = 0; i < 100000; i++) { \
            } \
    }

BUSY_FUNCTION(rehash, 30 * MS)
BUSY_FUNCTION(digest, 6 * MS)

static void *work(void *unused) {
    for (int round = 0; round < 4; round++) {
        pthread_mutex_lock(&table_lock);
        rehash();
        pthread_mutex_unlock(&table_lock);
        digest();
    }
    return unused;
}

int main(void) {
    pthread_t other;
    CHECK(pthread_create(&other, NULL, work, NULL) == 0);
    work(NULL);
    return pthread_join(other, NULL);
}
