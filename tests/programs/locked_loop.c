/* A real-time loop after mlockall. It prints in how many of its cycles the recorded calls took a page fault,
 * and in how many they blocked. */
#include "real_time.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include <weft.h>

enum {
    CYCLES = 2000
};

int main(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    alarm(20);
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
        return 77;
    become("loop", 10);
    int faulted = 0;
    int blocked = 0;
    int64_t first_ns = clock_ns(CLOCK_MONOTONIC);
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        sleep_until(CLOCK_MONOTONIC, first_ns + cycle * MS / 4);
        struct rusage before;
        struct rusage after;
        getrusage(RUSAGE_THREAD, &before);
        for (int i = 0; i < 10; i++) {
            WEFT_SCOPE("step");
            pthread_mutex_lock(&lock);
            pthread_mutex_unlock(&lock);
        }
        getrusage(RUSAGE_THREAD, &after);
        /* The first cycle describes the sites. */
        faulted += cycle > 0 && after.ru_minflt + after.ru_majflt > before.ru_minflt + before.ru_majflt;
        blocked += cycle > 0 && after.ru_nvcsw > before.ru_nvcsw;
    }
    printf("%d %d\n", faulted, blocked);
    return 0;
}
