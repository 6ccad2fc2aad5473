/* A flat map from 64-bit keys to 64-bit values, for loops too hot for a GHashTable.
 *
 * A zeroed IdMap is empty. A key that was never set has the value 0, and no key is ever removed.
 */
#ifndef WEFT_MODEL_IDMAP_H
#define WEFT_MODEL_IDMAP_H

#include <glib.h>
#include <stdint.h>

typedef struct IdMapEntry {
    uint64_t inverted_key; /* 0 in a free entry */
    uint64_t value;
} IdMapEntry;

typedef struct IdMap {
    IdMapEntry *entries;
    size_t mask;
    size_t count;
    uint64_t value_of_last_key; /* the one key that cannot be inverted to something other than 0 */
} IdMap;

void idmap_clear(IdMap *map);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(IdMap, idmap_clear)

/* Frees the values too, in a map of pointers. */
void idmap_clear_full(IdMap *map, GDestroyNotify free_value);

/* Where a key's value is kept, until the next key is added. */
uint64_t *idmap_at(IdMap *map, uint64_t key);

static inline IdMapEntry *idmap_probe(const IdMap *map, uint64_t key) {
    uint64_t hash = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    size_t at = hash >> 32 & map->mask;
    while (map->entries[at].inverted_key != ~key && map->entries[at].inverted_key != 0)
        at = (at + 1) & map->mask;
    return &map->entries[at];
}

static inline uint64_t idmap_get(const IdMap *map, uint64_t key) {
    if (G_UNLIKELY(key == UINT64_MAX))
        return map->value_of_last_key;
    return map->entries ? idmap_probe(map, key)->value : 0;
}

static inline void *idmap_get_pointer(const IdMap *map, uint64_t key) {
    return (void *)(uintptr_t)idmap_get(map, key);
}

static inline void idmap_set_pointer(IdMap *map, uint64_t key, const void *value) {
    *idmap_at(map, key) = (uintptr_t)value;
}

#endif
