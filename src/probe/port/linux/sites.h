/* Gives sites and modules their ids, and describes each to the collector at its first use.
 *
 * Ids belong to one process. Two threads may race to describe a site; the collector merges the twins.
 * Call these only on a thread that weft_ready accepted. Signal-safe.
 */
#ifndef WEFT_PROBE_SITES_H
#define WEFT_PROBE_SITES_H

#include "probe/port/linux/recorder.h"

/* Keys of the table of sites carry a tag above the address. Wrapped calls use multiples of 8. */
enum {
    KEY_TAG_SHIFT = 48,
    KEY_FUNCTION = 0,
    KEY_MODULE = 1,
    KEY_THREAD = 2,
    KEY_NAME = 3,
    KEY_FRAME = 4
};

WIRE_INLINE uint64_t site_key(uintptr_t tag, uintptr_t address) {
    return (uint64_t)tag << KEY_TAG_SHIFT | (address & ((UINT64_C(1) << KEY_TAG_SHIFT) - 1));
}

/* A place in a loaded file. */
typedef struct Place {
    uint32_t module; /* 0 if the address is in none */
    uint64_t address;
} Place;

typedef struct SiteText {
    const char *name;
    const char *function;
    const char *file;
    uint64_t line;
} SiteText;

#pragma GCC visibility push(hidden)

Place weft_place_of(const volatile void *address);

/* Copies the path of the loaded file that holds an address, and gives the address within that file. */
bool weft_module_path(const void *address, char *path, size_t size, uint64_t *file_address);

/* Describes a new site. Returns 0 if the description could not be written. */
uint32_t weft_define_site(WireOp op, Place place, SiteText text);

/* The site of a name that is made at run time. */
uint32_t weft_named_site(WireOp op, const char *name);

/* Forgets what was known about addresses that no loaded file holds any more. */
void weft_forget_unloaded(void);

#pragma GCC visibility pop

#endif
