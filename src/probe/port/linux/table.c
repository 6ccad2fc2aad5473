#include "probe/port/linux/table.h"

#include "probe/port/linux/sys.h"

#include <sys/mman.h>

enum {
    LEVEL_PROBES = 4,
    FIXED_PROBES = 64
};

void *weft_map_private(size_t bytes) {
    long address =
        SYS(mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address < 0)
        return NULL;
    SYS(madvise, address, bytes, MADV_WIPEONFORK);
    return (void *)address;
}

static size_t level_slots(int level) {
    return (size_t)TABLE_FIRST_STRIDE << (TABLE_FIRST_BITS + 2 * level);
}

static WireSlot *level_of(SlotTable *table, int level) {
    WireSlot *slots = __atomic_load_n(&table->levels[level], __ATOMIC_ACQUIRE);
    if (slots)
        return slots;
    size_t bytes = level_slots(level) * sizeof(WireSlot);
    WireSlot *fresh = weft_map_private(bytes);
    if (!fresh || __atomic_compare_exchange_n(&table->levels[level], &slots, fresh, false, __ATOMIC_ACQ_REL,
                                              __ATOMIC_ACQUIRE))
        return fresh;
    SYS(munmap, fresh, bytes);
    return slots;
}

static WireSlot *probe(WireSlot *slots, size_t mask, size_t first, int probes, uint64_t key) {
    for (int i = 0; i < probes; i++) {
        WireSlot *slot = &slots[(first + (size_t)i) & mask];
        uint64_t found = __atomic_load_n(&slot->key, __ATOMIC_RELAXED);
        if (found == 0 &&
            __atomic_compare_exchange_n(&slot->key, &found, key, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            return slot;
        if (found == key)
            return slot;
    }
    return NULL;
}

WireSlot *weft_table_claim(SlotTable *table, uint64_t key) {
    for (int level = 0; level < TABLE_LEVELS; level++) {
        WireSlot *slots = level_of(table, level);
        if (!slots)
            return NULL;
        size_t line = table_hash(key) >> (64 - TABLE_FIRST_BITS - 2 * level);
        WireSlot *slot = probe(slots, level_slots(level) - 1, line * TABLE_FIRST_STRIDE, LEVEL_PROBES, key);
        if (slot)
            return slot;
    }
    return NULL;
}

WireSlot *weft_slots_claim(WireSlot *slots, uint32_t mask, uint64_t key) {
    return probe(slots, mask, table_hash(key) >> 32, FIXED_PROBES, key);
}

void weft_table_each(SlotTable *table, void (*visit)(WireSlot *slot, void *context), void *context) {
    for (int level = 0; level < TABLE_LEVELS; level++) {
        WireSlot *slots = __atomic_load_n(&table->levels[level], __ATOMIC_ACQUIRE);
        for (size_t i = 0; slots && i < level_slots(level); i++) {
            if (__atomic_load_n(&slots[i].key, __ATOMIC_RELAXED))
                visit(&slots[i], context);
        }
    }
}
