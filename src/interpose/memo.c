#include "interpose/memo.h"

enum {
    FIRST_SETS = 1 << 8,
    LATER_SETS = 1 << 13,
    WAYS = 4
};

/* An entry has the high half of a hash above its value, so one load or store is all of it. Most processes
 * never get past the first sets, and so touch only a few pages. */
static uint64_t first_sets[FIRST_SETS][WAYS];
static uint64_t later_sets[LATER_SETS][WAYS];

static uint64_t *entry_in(uint64_t set[WAYS], uint64_t hash) {
    for (int way = 0; way < WAYS; way++) {
        uint64_t entry = __atomic_load_n(&set[way], __ATOMIC_RELAXED);
        if (entry == 0 || (entry ^ hash) >> 32 == 0)
            return &set[way];
    }
    return NULL;
}

static uint64_t *entry_of(uint64_t hash) {
    uint64_t *later = later_sets[hash % LATER_SETS];
    return entry_in(first_sets[hash % FIRST_SETS], hash)
               ?: entry_in(later, hash) ?: &later[hash / LATER_SETS % WAYS];
}

uint32_t weft_recall(uint64_t hash) {
    /* Pairs with weft_remember: an object's description is committed before anyone uses its id. */
    uint64_t entry = __atomic_load_n(entry_of(hash), __ATOMIC_ACQUIRE);
    return (entry ^ hash) >> 32 == 0 ? (uint32_t)entry : 0;
}

void weft_remember(uint64_t hash, uint32_t value) {
    __atomic_store_n(entry_of(hash), hash >> 32 << 32 | value, __ATOMIC_RELEASE);
}
