#include "model/idmap.h"

#include "model/arena.h"

enum {
    FIRST_CAPACITY = 16
};

void idmap_clear(IdMap *map) {
    g_free(map->entries);
    *map = (IdMap){0};
}

void idmap_clear_full(IdMap *map, GDestroyNotify free_value) {
    for (size_t i = 0; map->entries && i <= map->mask; i++) {
        if (map->entries[i].value)
            free_value((void *)(uintptr_t)map->entries[i].value);
    }
    if (map->value_of_last_key)
        free_value((void *)(uintptr_t)map->value_of_last_key);
    idmap_clear(map);
}

static void grow(IdMap *map) {
    g_autofree IdMapEntry *old = map->entries;
    size_t old_capacity = old ? map->mask + 1 : 0;
    size_t capacity = MAX(old_capacity * 2, FIRST_CAPACITY);
    map->entries = large_alloc(capacity, sizeof(IdMapEntry));
    map->mask = capacity - 1;
    for (size_t i = 0; i < old_capacity; i++) {
        if (old[i].inverted_key)
            *idmap_probe(map, ~old[i].inverted_key) = old[i];
    }
}

uint64_t *idmap_at(IdMap *map, uint64_t key) {
    if (key == UINT64_MAX)
        return &map->value_of_last_key;
    if (!map->entries || map->count * 3 >= map->mask * 2)
        grow(map);
    IdMapEntry *entry = idmap_probe(map, key);
    if (!entry->inverted_key) {
        entry->inverted_key = ~key;
        map->count++;
    }
    return &entry->value;
}
