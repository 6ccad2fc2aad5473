/* Turns each ping into a fan of beams, and compresses the pulse in each with a matched filter. */
#include "sonar.h"

#include <complex.h>

/* Shifts the hydrophones' phases so that sound from the beam's bearing adds up. */
static void steer(const Ping *ping, int beam, Sample *sum) {
    for (int h = 0; h < HYDROPHONES; h++) {
        Sample weight = conjf(arrival(h, beam_sine(beam))) / HYDROPHONES;
        for (int s = 0; s < SAMPLES; s++)
            sum[s] += ping->samples[h][s] * weight;
    }
}

static void match_pulse(const Sample *sum, Sample *echoes) {
    for (int p = 0; p < PULSE_SAMPLES; p++) {
        Sample weight = conjf(pulse(p)) / PULSE_SAMPLES;
        for (int s = 0; s + p < SAMPLES; s++)
            echoes[s] += sum[s + p] * weight;
    }
}

int main(void) {
    join_sonar();
    Ping ping;
    while (receive(FD_PINGS, &ping, sizeof ping)) {
        Beams beams = {.number = ping.number};
        for (int beam = 0; beam < BEAMS; beam++) {
            Sample sum[SAMPLES] = {0};
            steer(&ping, beam, sum);
            match_pulse(sum, beams.echoes[beam]);
        }
        post(FD_BEAMS, &beams, sizeof beams);
    }
    post(FD_BEAMS, "", 0);
    return 0;
}
