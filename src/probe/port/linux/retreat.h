/* Ways to leave a recording where staying in it would harm the program or the trace. Signal-safe. */
#ifndef WEFT_PROBE_RETREAT_H
#define WEFT_PROBE_RETREAT_H

#include <stdbool.h>

#define POOL_CROWDS_PROGRAM \
    "its limit on memory (ulimit -v) leaves no room for the buffers; try a smaller --buffers"

#pragma GCC visibility push(hidden)

/* Whether the pool is more than its share of the present limit on address space. */
bool weft_pool_crowds_program(void);

/* Stops, and unmaps the chunks. No thread may be in the middle of a write. */
void weft_give_up_chunks(void);

/* Stops, and puts private memory in the pool's place, where an interrupted write can finish harmlessly. */
void weft_disown_pool(void);

#pragma GCC visibility pop

#endif
