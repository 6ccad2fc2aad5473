#include "probe/port/linux/objects.h"

#include "probe/port/linux/maps.h"

enum {
    CACHED_MAPPINGS = 8
};

/* A mapping that the thread has looked up. Each thread keeps its own, so there is nothing to lock. */
typedef struct CachedMapping {
    uintptr_t start;
    uintptr_t end;
    uint64_t key_at_start; /* 0 for private memory */
} CachedMapping;

static uint32_t unmappings;

static __thread struct {
    uint32_t unmappings;
    uint32_t next;
    CachedMapping entries[CACHED_MAPPINGS];
} cache __attribute__((tls_model("initial-exec")));

/* Set once any thread has looked a mapping up, so that other programs' munmap writes no shared line. */
static bool mappings_cached;

void weft_forget_mappings(void) {
    if (__atomic_load_n(&mappings_cached, __ATOMIC_RELAXED))
        __atomic_add_fetch(&unmappings, 1, __ATOMIC_RELAXED);
}

static __attribute__((noinline)) CachedMapping look_up_mapping(uintptr_t address) {
    __atomic_store_n(&mappings_cached, true, __ATOMIC_RELAXED);
    Mapping mapping;
    if (!weft_find_mapping(address, &mapping))
        return (CachedMapping){.start = address, .end = address + 1};
    uint64_t file = table_hash(table_hash(mapping.device + 1) ^ mapping.inode) | 1;
    return (CachedMapping){mapping.start, mapping.end, mapping.shared ? file + mapping.offset : 0};
}

/* What an address is to every process that maps it, or 0 if only this process can. */
static uint64_t shared_key(uintptr_t address) {
    uint32_t now = __atomic_load_n(&unmappings, __ATOMIC_RELAXED);
    if (cache.unmappings != now) {
        for (int i = 0; i < CACHED_MAPPINGS; i++)
            cache.entries[i].end = 0;
        cache.unmappings = now;
    }
    int i = 0;
    while (i < CACHED_MAPPINGS && (address < cache.entries[i].start || address >= cache.entries[i].end))
        i++;
    if (i == CACHED_MAPPINGS) {
        i = (int)(cache.next++ % CACHED_MAPPINGS);
        cache.entries[i] = look_up_mapping(address);
    }
    const CachedMapping *mapping = &cache.entries[i];
    return mapping->key_at_start ? mapping->key_at_start + (address - mapping->start) : 0;
}

static WireSlot *slot_at(uintptr_t address, bool may_be_shared) {
    if (address == 0)
        return NULL;
    uint64_t key = may_be_shared ? shared_key(address) : 0;
    WireSlot *slot =
        key ? weft_slots_claim(weft_state.claims->shared, weft_state.pool->shared_mask, key) : NULL;
    return slot ? slot : table_slot(&weft_state.process->objects, address);
}

static void describe(uint32_t id, WireObjectKind kind, uint32_t site, Place place, ObjectText text) {
    weft_control(CONTROL_OBJECT,
                 NUMBERS(id, kind, site, place.module, place.address, text.identity, text.peer),
                 TEXTS(text.name));
}

uint32_t weft_define_object(WireObjectKind kind, uint32_t site, ObjectText text) {
    uint32_t id = weft_new_id();
    describe(id, kind, site, (Place){0}, text);
    return id;
}

WireSlot *weft_find_object(const volatile void *address, WireObjectKind kind, uint32_t site,
                           bool may_be_shared) {
    static WireSlot nameless;
    WireSlot *slot = slot_at((uintptr_t)address, may_be_shared);
    if (!slot)
        return &nameless;
    uint32_t found = slot_id(slot);
    if ((int32_t)found > 0)
        return slot;
    uint32_t id = found ? found & ~OBJECT_UNDESCRIBED : weft_new_id();
    if (__atomic_compare_exchange_n(&slot->id, &found, id, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        describe(id, kind, site, weft_place_of(address), (ObjectText){0});
    return slot;
}

uint32_t weft_object_id_to_name(const volatile void *address) {
    WireSlot *slot = slot_at((uintptr_t)address, true);
    if (!slot)
        return 0;
    uint32_t found = slot_id(slot);
    if (found == 0)
        __atomic_compare_exchange_n(&slot->id, &found, weft_new_id() | OBJECT_UNDESCRIBED, false,
                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return slot_id(slot) & ~OBJECT_UNDESCRIBED;
}

void weft_forget_object(const volatile void *address, bool may_be_shared) {
    WireSlot *slot = slot_at((uintptr_t)address, may_be_shared);
    if (!slot)
        return;
    __atomic_store_n(&slot->sequence, 0, __ATOMIC_RELAXED);
    slot_publish(slot, 0);
}
