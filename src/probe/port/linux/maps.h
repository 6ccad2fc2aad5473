/* Looks an address up in /proc/self/maps. Slow, so callers cache the answer. Signal-safe. */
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

__attribute__((visibility("hidden"))) bool weft_find_mapping(uintptr_t address, Mapping *mapping);

#endif
