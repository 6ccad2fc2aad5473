/* timer_callback CALLS: a SIGEV_THREAD timer calls every 30 ms, and the sixth call runs long. */
#include "real_time.h"

#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

static timer_t timer;
static sem_t done;
static long calls_wanted;

static void on_tick(union sigval value) {
    int call = __atomic_fetch_add((int *)value.sival_ptr, 1, __ATOMIC_RELAXED);
    work_for(call == 5 ? 40 * MS : 1 * MS);
    if (call + 1 == calls_wanted)
        sem_post(&done);
}

int main(int argc, char **argv) {
    static int calls;
    struct sigevent notice = {
        .sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_tick, .sigev_value.sival_ptr = &calls};
    CHECK(argc == 2);
    calls_wanted = number(argv[1]);
    alarm(20);
    sem_init(&done, 0, 0);
    CHECK(timer_create(CLOCK_MONOTONIC, &notice, &timer) == 0);
    CHECK(notice.sigev_notify_function == on_tick && notice.sigev_value.sival_ptr == &calls);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){timespec_of(30 * MS), timespec_of(30 * MS)}, NULL) ==
          0);
    sem_wait(&done);
    return timer_delete(timer);
}
