/* inversion plain|inherit|alone|chain: on one CPU, low holds a lock that high wants, and medium has 80 ms of
 * work.
 *
 * "alone" leaves medium out. In "chain", high waits for a thread that waits for low. */
#include "real_time.h"

#include <string.h>
#include <unistd.h>

pthread_mutex_t bus_lock;
pthread_mutex_t inner_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t *low_lock = &bus_lock;
static int64_t start_ns;

static void enter(const char *name, int priority, int64_t after_ns) {
    become(name, priority);
    sleep_until(CLOCK_MONOTONIC, start_ns + after_ns);
}

static void *low(void *unused) {
    enter("low", 10, 0);
    pthread_mutex_lock(low_lock);
    work_for(10 * MS);
    pthread_mutex_unlock(low_lock);
    return unused;
}

static void *between(void *unused) {
    enter("between", 15, 2 * MS);
    pthread_mutex_lock(&bus_lock);
    pthread_mutex_lock(&inner_lock);
    pthread_mutex_unlock(&inner_lock);
    pthread_mutex_unlock(&bus_lock);
    return unused;
}

static void *medium(void *unused) {
    enter("medium", 20, 6 * MS);
    work_for(80 * MS);
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    alarm(20);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (strcmp(argv[1], "inherit") == 0)
        pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&bus_lock, &attributes);
    keep_to_one_cpu();
    become("high", 30);
    start_ns = clock_ns(CLOCK_MONOTONIC) + 50 * MS;

    pthread_t threads[3];
    int count = 0;
    if (strcmp(argv[1], "chain") == 0) {
        low_lock = &inner_lock;
        pthread_create(&threads[count++], NULL, between, NULL);
    }
    pthread_create(&threads[count++], NULL, low, NULL);
    if (strcmp(argv[1], "alone") != 0)
        pthread_create(&threads[count++], NULL, medium, NULL);
    sleep_until(CLOCK_MONOTONIC, start_ns + 4 * MS);
    pthread_mutex_lock(&bus_lock);
    pthread_mutex_unlock(&bus_lock);
    while (count > 0)
        pthread_join(threads[--count], NULL);
    return 0;
}
