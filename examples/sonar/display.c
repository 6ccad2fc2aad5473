/* Draws a line for each frame. It keeps the chart locked while it draws, and that is the sonar's flaw. */
#include "sonar.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Drawing starts just before the frame's last ping, so every frame meets the flaw. A real system would meet
 * it only now and then. */
#define LEAD_NS (3 * MS)
#define DRAW_CPU_NS (5 * MS)

enum {
    WIDTH = 41
};

/* Stands for a slow screen. */
static void refresh_screen(void) {
    int64_t until_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + DRAW_CPU_NS;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns) {
    }
}

/* Returns the count of pings that the picture shows. */
static int draw_chart(Chart *chart, const Contact *contact, char *picture) {
    pthread_mutex_lock(&chart->lock);
    int pings = chart->pings_sent;
    memset(picture, '.', WIDTH);
    if (contact->range_m > 0)
        picture[lround((contact->bearing_degrees + 90) / 180 * (WIDTH - 1))] = '#';
    refresh_screen();
    pthread_mutex_unlock(&chart->lock);
    return pings;
}

int main(void) {
    Chart *chart = join_sonar();
    Contact contact = {0};
    for (int ping = PINGS_PER_FRAME - 1; ping < chart->ping_count; ping += PINGS_PER_FRAME) {
        struct timespec due = timespec_of(chart->first_ping_ns + ping * PING_PERIOD_NS - LEAD_NS);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        while (receive(FD_CONTACTS, &contact, sizeof contact)) {
        }
        char picture[WIDTH + 1] = {0};
        printf("ping %4d  ", draw_chart(chart, &contact, picture));
        if (contact.range_m > 0)
            printf("%s  %+5.1f deg  %4.1f m  %2.0f dB\n", picture, contact.bearing_degrees, contact.range_m,
                   contact.strength_db);
        else
            printf("%s  no contact\n", picture);
        fflush(stdout);
    }
    return 0;
}
