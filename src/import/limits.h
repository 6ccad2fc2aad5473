/* How much an import may hold. Every format has the same limits, which docs/formats.md states. */
#ifndef WEFT_IMPORT_LIMITS_H
#define WEFT_IMPORT_LIMITS_H

#include "wire/event.h"

#include <stddef.h>

enum {
    MOST_IMPORTED_THREADS = 250000,
    MOST_IMPORTED_NAMES = 2000000,
    MOST_IMPORTED_BYTES = 256 << 20
};

_Static_assert(4 * MOST_IMPORTED_NAMES < WIRE_MAX_SITES, "a region of OTF2 may become four sites");

/* What there is too much of, to follow "more", or null. */
static inline const char *import_excess(size_t threads, size_t names, size_t name_bytes) {
    if (threads > MOST_IMPORTED_THREADS)
        return "threads than the limit of 250,000";
    if (names > MOST_IMPORTED_NAMES || name_bytes > MOST_IMPORTED_BYTES)
        return "different names than the limit of 2,000,000 or 256 MB";
    return NULL;
}

#endif
