/* Sleeps and then works for 50 ms, while its parent, the collector, is stopped from early in the sleep. */
#include "real_time.h"

#include <signal.h>
#include <unistd.h>

static void *work_late(void *unused) {
    become("late", 0);
    usleep(300000);
    work_for(50 * MS);
    return unused;
}

int main(void) {
    pthread_t late;
    CHECK(pthread_create(&late, NULL, work_late, NULL) == 0);
    usleep(100000);
    kill(getppid(), SIGSTOP);
    pthread_join(late, NULL);
    return kill(getppid(), SIGCONT);
}
