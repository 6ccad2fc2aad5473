/* periodic WAIT PLANT PRIORITY: 12 cycles of 1 ms of work every 30 ms, of which the sixth is spoilt by PLANT.
 *
 * WAIT is how the loop keeps time. PLANT is "none", "long", "lock", "preempted" or "late".
 * "last" runs long in the last cycle instead, and "afterwards" once the loop is over. */
#include "real_time.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <unistd.h>
#include <weft.h>

#define PERIOD_NS (30 * MS)

enum {
    CYCLES = 12,
    SPOILT = 5
};

static const char *wait_kind;
static const char *plant;
static int priority;
static int64_t first_ns;
static int timer_fd;
static int signal_fd;
static volatile sig_atomic_t handled;
static sigset_t ticks;
pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

static int is(const char *value, const char *name) {
    return strcmp(value, name) == 0;
}

static void work_in_handler(int signal) {
    (void)signal;
    work_for(handled++ == SPOILT ? 65 * MS : 1 * MS);
}

static void start_timer(void) {
    struct itimerspec beat = {timespec_of(PERIOD_NS), timespec_of(first_ns)};
    timer_fd = timerfd_create(CLOCK_MONOTONIC, 0);
    if (is(wait_kind, "timerfd") || is(wait_kind, "poll")) {
        CHECK(timerfd_settime(timer_fd, TFD_TIMER_ABSTIME, &beat, NULL) == 0);
    } else if (is(wait_kind, "posix") || is(wait_kind, "signalfd") || is(wait_kind, "handler")) {
        signal_fd = signalfd(-1, &ticks, 0);
        signal(SIGRTMIN, work_in_handler);
        timer_t timer;
        struct sigevent notice = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
        CHECK(timer_create(CLOCK_MONOTONIC, &notice, &timer) == 0);
        CHECK(timer_settime(timer, TIMER_ABSTIME, &beat, NULL) == 0);
    } else if (is(wait_kind, "setitimer")) {
        struct timeval period = {0, PERIOD_NS / 1000};
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL) == 0);
    }
}

static void wait_for_cycle(int cycle, int64_t wall_offset_ns) {
    int64_t due_ns = first_ns + cycle * PERIOD_NS;
    uint64_t count;
    int signal;
    if (is(wait_kind, "one-shot"))
        timerfd_settime(timer_fd, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = timespec_of(due_ns)},
                        NULL);
    if (is(wait_kind, "poll"))
        poll(&(struct pollfd){timer_fd, POLLIN, 0}, 1, -1);

    if (is(wait_kind, "timerfd") || is(wait_kind, "poll") || is(wait_kind, "one-shot"))
        CHECK(read(timer_fd, &count, sizeof count) == sizeof count);
    else if (is(wait_kind, "posix") || is(wait_kind, "setitimer"))
        sigwait(&ticks, &signal);
    else if (is(wait_kind, "signalfd"))
        CHECK(read(signal_fd, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo)) > 0);
    else if (is(wait_kind, "handler"))
        sigsuspend(&(sigset_t){0});
    else if (is(wait_kind, "relative"))
        usleep(5000);
    else if (is(wait_kind, "from-now"))
        sleep_until(CLOCK_MONOTONIC, clock_ns(CLOCK_MONOTONIC) + 5 * MS);
    else if (is(wait_kind, "wall-clock"))
        sleep_until(CLOCK_REALTIME, due_ns + wall_offset_ns);
    else
        sleep_until(CLOCK_MONOTONIC, due_ns);
}

static void *disturb(void *unused) {
    become("rival", priority ? priority + 1 : 0);
    int64_t due_ns = first_ns + SPOILT * PERIOD_NS;
    if (is(plant, "lock")) {
        sleep_until(CLOCK_MONOTONIC, due_ns - PERIOD_NS / 2);
        pthread_mutex_lock(&table_lock);
        sleep_until(CLOCK_MONOTONIC, due_ns + 40 * MS);
        pthread_mutex_unlock(&table_lock);
    } else if (is(plant, "preempted") || is(plant, "late")) {
        sleep_until(CLOCK_MONOTONIC, due_ns + (is(plant, "late") ? -2 * MS : 2 * MS));
        work_for(42 * MS);
    }
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 4);
    wait_kind = argv[1];
    plant = argv[2];
    priority = (int)number(argv[3]);
    alarm(20);
    sigaddset(&ticks, is(wait_kind, "setitimer") ? SIGALRM : SIGRTMIN);
    pthread_sigmask(SIG_BLOCK, &ticks, NULL);
    if (priority)
        keep_to_one_cpu();
    become("loop", priority);
    first_ns = clock_ns(CLOCK_MONOTONIC) + PERIOD_NS;
    int64_t wall_offset_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
    pthread_t rival;
    pthread_create(&rival, NULL, disturb, NULL);
    start_timer();
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        wait_for_cycle(cycle, wall_offset_ns);
        if (is(wait_kind, "probes"))
            WEFT_JOB_BEGIN("control", 25 * MS);
        WEFT_BEGIN("update");
        if (cycle == CYCLES - 1 && is(plant, "last"))
            work_for(65 * MS);
        pthread_mutex_lock(&table_lock);
        pthread_mutex_unlock(&table_lock);
        work_for(is(plant, "preempted") ? 4 * MS : 1 * MS);
        if (cycle == SPOILT && is(plant, "long"))
            work_for(65 * MS);
        WEFT_END();
        if (is(wait_kind, "probes"))
            WEFT_JOB_END();
    }
    if (is(plant, "afterwards"))
        work_for(65 * MS);
    pthread_join(rival, NULL);
    return 0;
}
