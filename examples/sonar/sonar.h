/* An active sonar made of four programs that share one CPU, listed by falling priority:
 *
 *     timer -> acquire -> pings -> beamform -> beams -> detect -> contacts -> display <- its own clock
 *                 |                                                              |
 *                 +------------------------- the chart --------------------------+
 *
 * The launcher, sonar.c, makes the queues and the chart and hands them over as open descriptors.
 */
#ifndef SONAR_H
#define SONAR_H

#include <mqueue.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define MS INT64_C(1000000)
#define SECOND (1000 * MS)
#define PING_PERIOD_NS (20 * MS)

enum {
    HYDROPHONES = 8, /* in a line, half a wavelength apart */
    SAMPLES = 96,    /* in each hydrophone's record of one ping */
    PULSE_SAMPLES = 16,
    BEAMS = 9,
    PINGS_PER_FRAME = 10
};

enum {
    FD_CHART = 3,
    FD_PINGS,
    FD_BEAMS,
    FD_CONTACTS
};

/* Samples are complex, with the carrier removed. */
typedef float _Complex Sample;

typedef struct Ping {
    int number;
    Sample samples[HYDROPHONES][SAMPLES];
} Ping;

typedef struct Beams {
    int number;
    Sample echoes[BEAMS][SAMPLES];
} Beams;

typedef struct Contact {
    double bearing_degrees;
    double range_m;
    double strength_db;
} Contact;

/* What the programs share in memory. Only `pings_sent` changes once they run. */
typedef struct Chart {
    pthread_mutex_t lock;
    int pings_sent;
    int ping_count;
    int64_t first_ping_ns; /* on CLOCK_MONOTONIC */
} Chart;

/* Prints what failed, and errno's text, and exits. */
_Noreturn void die(const char *what);

/* Maps the chart. The caller will be killed if it outlives the launcher or the planned run. */
Chart *join_sonar(void);

int64_t clock_ns(clockid_t clock);
struct timespec timespec_of(int64_t ns);

/* An empty message says that no more will come, and `receive` then returns false. */
void post(mqd_t queue, const void *message, size_t size);
bool receive(mqd_t queue, void *message, size_t size);

/* A sample of the transmitted pulse, a rising chirp. */
Sample pulse(int sample);

/* The phase at one hydrophone of a wave from the bearing with this sine. */
Sample arrival(int hydrophone, double sine);

/* The sine of the bearing at which a beam points. `beam` may lie between two beams. */
double beam_sine(double beam);

#endif
