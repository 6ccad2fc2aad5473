#include "interpose/memo.h"

enum {
    MEMO_SETS = 1 << 13,
    MEMO_WAYS = 4
};

/* An entry has the high half of a hash above its value, so one load or store is all of it. */
static uint64_t sets[MEMO_SETS][MEMO_WAYS];

static uint64_t *entry_of(uint64_t hash) {
    uint64_t *set = sets[hash % MEMO_SETS];
    for (int way = 0; way < MEMO_WAYS; way++) {
        uint64_t entry = __atomic_load_n(&set[way], __ATOMIC_RELAXED);
        if (entry == 0 || (entry ^ hash) >> 32 == 0)
            return &set[way];
    }
    return &set[hash / MEMO_SETS % MEMO_WAYS];
}

uint32_t weft_recall(uint64_t hash) {
    /* Pairs with weft_remember: an object's description is committed before anyone uses its id. */
    uint64_t entry = __atomic_load_n(entry_of(hash), __ATOMIC_ACQUIRE);
    return (entry ^ hash) >> 32 == 0 ? (uint32_t)entry : 0;
}

void weft_remember(uint64_t hash, uint32_t value) {
    __atomic_store_n(entry_of(hash), hash >> 32 << 32 | value, __ATOMIC_RELEASE);
}
