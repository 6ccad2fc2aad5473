/* Measures what one bare event costs on this machine, by running the writer itself. Takes about 0.1 ms. */
#ifndef WEFT_RUN_PROBE_COST_H
#define WEFT_RUN_PROBE_COST_H

#include <stdbool.h>
#include <stdint.h>

int64_t probe_cost_ps(bool use_counter);

/* The same for the system call with which a wrapper finds a position in the file `fd`. */
int64_t system_call_cost_ps(int fd);

#endif
