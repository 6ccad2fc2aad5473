/* What the programs of the sonar have in common. */
#include "sonar.h"

#include <complex.h>
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    GRACE_S = 20
};

void die(const char *what) {
    fprintf(stderr, "%s: %s: %s\n", program_invocation_short_name, what, strerror(errno));
    exit(1);
}

Chart *join_sonar(void) {
    Chart *chart = mmap(NULL, sizeof *chart, PROT_READ | PROT_WRITE, MAP_SHARED, FD_CHART, 0);
    if (chart == MAP_FAILED)
        die("start me through `sonar`; no chart");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm((unsigned)(chart->ping_count * PING_PERIOD_NS / SECOND) * 2 + GRACE_S);
    return chart;
}

int64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

struct timespec timespec_of(int64_t ns) {
    return (struct timespec){.tv_sec = ns / SECOND, .tv_nsec = ns % SECOND};
}

void post(mqd_t queue, const void *message, size_t size) {
    if (mq_send(queue, message, size, 0) != 0)
        die("mq_send");
}

bool receive(mqd_t queue, void *message, size_t size) {
    ssize_t length = mq_receive(queue, message, size, NULL);
    if (length < 0 && errno != EAGAIN)
        die("mq_receive");
    return length > 0;
}

Sample pulse(int sample) {
    return (Sample)cexp(I * M_PI * sample * (sample - PULSE_SAMPLES) / PULSE_SAMPLES);
}

Sample arrival(int hydrophone, double sine) {
    return (Sample)cexp(I * M_PI * (hydrophone - (HYDROPHONES - 1) / 2.0) * sine);
}

double beam_sine(double beam) {
    return (2 * beam - (BEAMS - 1)) / (BEAMS + 1);
}
