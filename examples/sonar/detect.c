/* Finds the strongest echo of each ping. Once a frame it refines that echo's bearing and reports a contact.
 */
#include "sonar.h"

#include <complex.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define THRESHOLD_DB 13.0
#define METRES_PER_SAMPLE 0.15
/* Longer than a ping's period, which does no harm while acquire can preempt it. */
#define REFINE_CPU_NS (25 * MS)

typedef struct Peak {
    int beam;
    int sample;
    double strength_db; /* above the mean of the whole fan */
} Peak;

static double power(Sample sample) {
    return crealf(sample * conjf(sample));
}

static Peak find_peak(const Beams *beams) {
    Peak peak = {0};
    double total = 0;
    for (int beam = 0; beam < BEAMS; beam++) {
        for (int s = 0; s < SAMPLES; s++) {
            total += power(beams->echoes[beam][s]);
            if (power(beams->echoes[beam][s]) > power(beams->echoes[peak.beam][peak.sample]))
                peak = (Peak){.beam = beam, .sample = s};
        }
    }
    peak.strength_db = 10 * log10(power(beams->echoes[peak.beam][peak.sample]) * BEAMS * SAMPLES / total);
    return peak;
}

/* How well a target at this bearing explains what all the beams heard at the peak's range. */
static double fit(const Beams *beams, Peak peak, double sine) {
    Sample agreement = 0;
    double norm = 0;
    for (int beam = 0; beam < BEAMS; beam++) {
        Sample expected = 0;
        for (int h = 0; h < HYDROPHONES; h++)
            expected += arrival(h, sine - beam_sine(beam));
        agreement += beams->echoes[beam][peak.sample] * conjf(expected);
        norm += power(expected);
    }
    return power(agreement) / norm;
}

/* It searches for a fixed CPU time, so that the example behaves alike on every machine. */
static double refine_bearing(const Beams *beams, Peak peak) {
    double best_sine = 0;
    double best_fit = 0;
    int64_t until_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + REFINE_CPU_NS;
    for (int trial = 1; trial % 16 != 0 || clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns; trial++) {
        double sine = beam_sine(peak.beam + drand48() - 0.5);
        double trial_fit = fit(beams, peak, sine);
        if (trial_fit > best_fit) {
            best_fit = trial_fit;
            best_sine = sine;
        }
    }
    return asin(best_sine) * 180 / M_PI;
}

int main(void) {
    join_sonar();
    Beams beams;
    while (receive(FD_BEAMS, &beams, sizeof beams)) {
        Peak peak = find_peak(&beams);
        if (peak.strength_db < THRESHOLD_DB || beams.number % PINGS_PER_FRAME != PINGS_PER_FRAME - 1)
            continue;
        Contact contact = {refine_bearing(&beams, peak), peak.sample * METRES_PER_SAMPLE, peak.strength_db};
        /* A contact is dropped if the display has fallen behind. */
        if (mq_send(FD_CONTACTS, (const char *)&contact, sizeof contact, 0) != 0 && errno != EAGAIN)
            die("mq_send");
    }
    return 0;
}
