/* Pieces for loops that work on many values at once. */
#ifndef WEFT_STORE_VECTORS_H
#define WEFT_STORE_VECTORS_H

#include "model/clones.h"

#include <stddef.h>
#include <stdint.h>

typedef uint64_t Words4 __attribute__((vector_size(32), aligned(8), may_alias));

enum {
    FLAGS_PER_WORD = 64
};

/* A bit for each of up to 64 values, set where it has none of the bits of `mask`. */
static inline uint64_t flag_zeros(const uint32_t *values, size_t count, uint32_t mask) {
    uint64_t flags = 0;
    if (count < FLAGS_PER_WORD) {
        for (size_t i = 0; i < count; i++)
            flags |= (uint64_t)((values[i] & mask) == 0) << i;
        return flags;
    }
    for (int half = 0; half < FLAGS_PER_WORD; half += 32) {
        uint32_t bits = 0;
        for (int i = 0; i < 32; i++)
            bits |= (uint32_t)((values[half + i] & mask) == 0) << i;
        flags |= (uint64_t)bits << half;
    }
    return flags;
}

/* Clears the lowest of the flags, of which there must be one, and returns its position. */
static inline size_t take_flag(uint64_t *flags) {
    size_t position = (unsigned)__builtin_ctzll(*flags);
    *flags &= *flags - 1;
    return position;
}

#endif
