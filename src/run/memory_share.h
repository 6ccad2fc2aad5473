/* Keeps a recording's memory from costing the command its life. */
#ifndef WEFT_RUN_MEMORY_SHARE_H
#define WEFT_RUN_MEMORY_SHARE_H

#include <stdint.h>

/* The most for the pool, unless the user says otherwise. */
uint32_t memory_share_for_buffers(void);

/* Makes this process the one that the kernel kills if memory runs out. A child would inherit that, so call
 * this after the command has started, and undo it before starting any other. */
void memory_share_yield(void);
void memory_share_restore(void);

#endif
