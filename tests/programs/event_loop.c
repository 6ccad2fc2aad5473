/* A thread with many channels.
 *
 *     event_loop timers COUNT     each has a period of 30 ms and is read 6 times; the third runs long once
 *     event_loop pipes COUNT      each carries one byte from another thread, and is closed
 */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    PERIOD_NS = 30 * 1000 * 1000,
    CYCLES = 6,
    MOST_TIMERS = 100
};

static int serve_timers(int count) {
    int set = epoll_create1(0);
    int timers[MOST_TIMERS];
    int cycles[MOST_TIMERS] = {0};
    for (int i = 0; i < count; i++) {
        timers[i] = timerfd_create(CLOCK_MONOTONIC, 0);
        timerfd_settime(timers[i], 0, &(struct itimerspec){{0, PERIOD_NS}, {0, PERIOD_NS / count * (i + 1)}},
                        NULL);
        epoll_ctl(set, EPOLL_CTL_ADD, timers[i], &(struct epoll_event){EPOLLIN, {.u32 = (uint32_t)i}});
    }
    for (int left = count * CYCLES; left > 0; left--) {
        struct epoll_event event;
        uint64_t expiries;
        if (epoll_wait(set, &event, 1, -1) != 1 ||
            read(timers[event.data.u32], &expiries, sizeof expiries) < 0)
            return 1;
        int cycle = ++cycles[event.data.u32];
        if (event.data.u32 == 2 && cycle == 3)
            usleep(2 * PERIOD_NS / 1000);
        if (cycle == CYCLES)
            close(timers[event.data.u32]);
    }
    return 0;
}

static int descriptors[2];

static void *answer(void *unused) {
    for (int fd; read(descriptors[0], &fd, sizeof fd) == sizeof fd && write(fd, "", 1) == 1;)
        close(fd);
    return unused;
}

static int serve_pipes(int count) {
    pthread_t other;
    if (pipe(descriptors) != 0 || pthread_create(&other, NULL, answer, NULL) != 0)
        return 1;
    for (int i = 0; i < count; i++) {
        int ends[2];
        char byte;
        if (pipe(ends) != 0 || write(descriptors[1], &ends[1], sizeof(int)) < 0 ||
            read(ends[0], &byte, 1) != 1)
            return 1;
        close(ends[0]);
    }
    close(descriptors[1]);
    return pthread_join(other, NULL);
}

int main(int argc, char **argv) {
    return argc != 3 || (strcmp(argv[1], "timers") == 0 ? serve_timers : serve_pipes)(atoi(argv[2]));
}
