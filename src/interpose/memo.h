/* A cache of fixed size from hashes to numbers, for what a program can make without end: paths, addresses
 * and the tags of epoll. It may forget. It survives a fork, as object ids and epoll sets do. Signal-safe.
 */
#ifndef WEFT_INTERPOSE_MEMO_H
#define WEFT_INTERPOSE_MEMO_H

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Gives 0 for a hash that it does not know. */
uint32_t weft_recall(uint64_t hash);
void weft_remember(uint64_t hash, uint32_t value);

#pragma GCC visibility pop

static inline uint64_t hash_number(uint64_t hash, uint64_t number) {
    hash = (hash ^ hash >> 31) * UINT64_C(0xbf58476d1ce4e5b9) + number + 1;
    hash = (hash ^ hash >> 29) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3) + (hash >> 47);
    return hash_number(hash, count);
}

#endif
