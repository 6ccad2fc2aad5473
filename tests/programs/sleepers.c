/* Every way to wait for time or a signal, each for at least 2 ms. */
#include "scenario.h"

#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <threads.h>
#include <unistd.h>

static const struct timespec brief = {0, 2000000};

static void sleeps(char **args) {
    (void)args;
    CHECK(nanosleep(&brief, NULL) == 0 && usleep(2000) == 0 && thrd_sleep(&brief, NULL) == 0);
    CHECK(clock_nanosleep(CLOCK_MONOTONIC, 0, &brief, NULL) == 0);
    int set = epoll_create1(0);
    struct epoll_event event;
    CHECK(poll(NULL, 0, 2) == 0 && ppoll(NULL, 0, &brief, NULL) == 0);
    CHECK(select(0, NULL, NULL, NULL, &(struct timeval){0, 2000}) == 0);
    CHECK(pselect(0, NULL, NULL, NULL, &brief, NULL) == 0);
    CHECK(epoll_wait(set, &event, 1, 2) == 0 && epoll_pwait(set, &event, 1, 2, NULL) == 0);
}

static void ignore(int signal) {
    (void)signal;
}

static void interrupted(char **args) {
    (void)args;
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL) == 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL) == 0);
    struct timespec left = {0};
    CHECK(nanosleep(&(struct timespec){INT64_MAX, 0}, &left) < 0 && errno == EINTR && left.tv_sec > 0);
    CHECK(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &(struct timespec){INT64_MAX, 0}, NULL) == EINTR);
    CHECK(sleep(1000) > 0 && pause() < 0 && sigsuspend(&(sigset_t){0}) < 0);
    alarm(0);
}

static void timers(char **args) {
    (void)args;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    CHECK(sigprocmask(SIG_BLOCK, &signals, NULL) == 0);
    timer_t timer;
    struct sigevent notice = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    CHECK(timer_create(CLOCK_MONOTONIC, &notice, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){brief, brief}, NULL) == 0);
    int signal = 0;
    CHECK(sigwait(&signals, &signal) == 0 && sigwaitinfo(&signals, NULL) == SIGUSR1);
    CHECK(sigtimedwait(&signals, NULL, &(struct timespec){100, 0}) == SIGUSR1 && timer_delete(timer) == 0);

    int fd = timerfd_create(CLOCK_MONOTONIC, 0);
    uint64_t expiries = 0;
    CHECK(timerfd_settime(fd, 0, &(struct itimerspec){brief, brief}, NULL) == 0);
    CHECK(read(fd, &expiries, sizeof expiries) == sizeof expiries);
}

SCENARIOS(SCENARIO(sleeps), SCENARIO(interrupted), SCENARIO(timers))
