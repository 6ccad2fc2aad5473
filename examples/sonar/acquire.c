/* On each tick of a timer, samples the hydrophones, passes the ping on and logs it on the chart. The sea is
 * simulated: noise, and the echo of one target that closes in from the left. */
#include "sonar.h"

#include <complex.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    PINGS_PER_PASS = 200 /* of the target */
};

static Sample noise(void) {
    return (Sample)(drand48() - 0.5 + I * (drand48() - 0.5)) * 2;
}

static void sample_hydrophones(Ping *ping) {
    double progress = (double)(ping->number % PINGS_PER_PASS) / PINGS_PER_PASS;
    double sine = progress - 0.5;
    int delay = (int)(70 - 40 * progress);
    for (int h = 0; h < HYDROPHONES; h++) {
        for (int s = 0; s < SAMPLES; s++)
            ping->samples[h][s] = noise();
        for (int s = 0; s < PULSE_SAMPLES; s++)
            ping->samples[h][delay + s] += pulse(s) * arrival(h, sine);
    }
}

static void log_ping(Chart *chart) {
    pthread_mutex_lock(&chart->lock);
    chart->pings_sent++;
    pthread_mutex_unlock(&chart->lock);
}

int main(void) {
    Chart *chart = join_sonar();
    struct itimerspec schedule = {.it_value = timespec_of(chart->first_ping_ns),
                                  .it_interval = timespec_of(PING_PERIOD_NS)};
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    if (timer < 0 || timerfd_settime(timer, TFD_TIMER_ABSTIME, &schedule, NULL) != 0)
        die("timer");

    static Ping ping = {.number = -1};
    while (ping.number + 1 < chart->ping_count) {
        uint64_t ticks;
        if (read(timer, &ticks, sizeof ticks) != sizeof ticks)
            die("timer");
        ping.number += (int)ticks;
        sample_hydrophones(&ping);
        post(FD_PINGS, &ping, sizeof ping);
        log_ping(chart);
    }
    post(FD_PINGS, "", 0);
    return 0;
}
