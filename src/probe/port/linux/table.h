/* A lock-free map from 64-bit keys to slots that never move, in memory that a fork wipes.
 *
 * It grows by adding larger levels, never by rehashing, and never forgets a key. Signal-safe.
 */
#ifndef WEFT_PROBE_TABLE_H
#define WEFT_PROBE_TABLE_H

#include "wire/pool.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    TABLE_LEVELS = 6,
    TABLE_FIRST_BITS = 12,
    /* A key hashes to a cache line of slots, so that threads rarely write sequence numbers to the same one.
     */
    TABLE_FIRST_STRIDE = 4
};

typedef struct SlotTable {
    WireSlot *levels[TABLE_LEVELS];
} SlotTable;

#pragma GCC visibility push(hidden)

/* Zeroed memory that a fork wipes, or null. */
void *weft_map_private(size_t bytes);

/* The slot of a key, which must not be 0, made if need be. Null when the table cannot grow. */
WireSlot *weft_table_claim(SlotTable *table, uint64_t key);

/* The same for a fixed array of `mask` + 1 slots. */
WireSlot *weft_slots_claim(WireSlot *slots, uint32_t mask, uint64_t key);

void weft_table_each(SlotTable *table, void (*visit)(WireSlot *slot, void *context), void *context);

#pragma GCC visibility pop

WIRE_INLINE uint64_t table_hash(uint64_t key) {
    return key * UINT64_C(0x9e3779b97f4a7c15);
}

WIRE_INLINE uint32_t slot_id(const WireSlot *slot) {
    /* Pairs with slot_publish: the id's definition is committed to some chunk before anyone uses the id. */
    return __atomic_load_n(&slot->id, __ATOMIC_ACQUIRE);
}

WIRE_INLINE void slot_publish(WireSlot *slot, uint32_t id) {
    __atomic_store_n(&slot->id, id, __ATOMIC_RELEASE);
}

/* The key's slot if it is in the first place to look, else null. */
WIRE_INLINE WireSlot *table_peek(SlotTable *table, uint64_t key) {
    WireSlot *first = __atomic_load_n(&table->levels[0], __ATOMIC_ACQUIRE);
    if (WIRE_UNLIKELY(!first))
        return NULL;
    WireSlot *slot = first + (table_hash(key) >> (64 - TABLE_FIRST_BITS)) * TABLE_FIRST_STRIDE;
    return WIRE_LIKELY(__atomic_load_n(&slot->key, __ATOMIC_RELAXED) == key) ? slot : NULL;
}

WIRE_INLINE WireSlot *table_slot(SlotTable *table, uint64_t key) {
    WireSlot *slot = table_peek(table, key);
    return WIRE_LIKELY(slot) ? slot : weft_table_claim(table, key);
}

#endif
