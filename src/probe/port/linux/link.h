/* How a traced process reaches its collector. No descriptor stays open, and no wait is unbounded. */
#ifndef WEFT_PROBE_LINK_H
#define WEFT_PROBE_LINK_H

#include "wire/pool.h"

#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Maps the pool that POOL_VARIABLE names. Null outside a recording. */
const WirePool *weft_link_map_pool(void);

/* The value that POOL_VARIABLE had then. */
const char *weft_link_address(void);

/* Whether the user's filters keep a function. Without an answer it is kept. */
bool weft_link_keeps_function(const char *module_path, uint64_t address);

#pragma GCC visibility pop

#endif
