/* Reads /proc/self/maps. Slow, so callers cache the answer. Signal-safe. */
#ifndef WEFT_PROBE_MAPS_H
#define WEFT_PROBE_MAPS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct Mapping {
    uintptr_t start;
    uintptr_t end;
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    bool shared;
    char path[768];
} Mapping;

#pragma GCC visibility push(hidden)

/* Reads each mapping into `mapping` until `stop` returns true for one, and says whether it did. */
bool weft_search_mappings(Mapping *mapping, bool (*stop)(const Mapping *mapping, void *context),
                          void *context);

bool weft_find_mapping(uintptr_t address, Mapping *mapping);

#pragma GCC visibility pop

#endif
