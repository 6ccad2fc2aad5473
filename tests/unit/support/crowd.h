/* A made-up run of threads that wait for each other in every way, with ties in time, timeouts, spurious
 * wake-ups and lost events. The same seed always gives the same trace. */
#ifndef WEFT_TESTS_CROWD_H
#define WEFT_TESTS_CROWD_H

#include <stdbool.h>
#include <stdint.h>

/* Returns the path of a temporary trace, which the caller removes and frees. */
char *crowd_write(uint32_t seed, uint32_t turns, bool has_traffic);

#endif
