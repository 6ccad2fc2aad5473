/* An IdMap for keys that mostly come in runs, as the ids of threads and objects do.
 *
 * Neighbouring keys share a page. So a million of them take a third of the memory, and a pass in their order
 * stays in the cache. Scattered keys take five times the memory. A zeroed DenseMap is empty.
 */
#ifndef WEFT_MODEL_DENSE_MAP_H
#define WEFT_MODEL_DENSE_MAP_H

#include "model/arena.h"
#include "model/idmap.h"

enum {
    DENSE_PAGE_KEYS = 16
};

typedef struct DenseMap {
    IdMap pages;
    Arena memory; /* anything else that is to last as long as the map may come from here too */
} DenseMap;

static inline void dense_map_clear(DenseMap *map) {
    idmap_clear(&map->pages);
    arena_clear(&map->memory);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DenseMap, dense_map_clear)

/* Where a key's value is kept, until the map is cleared. */
static inline uint64_t *dense_map_at(DenseMap *map, uint64_t key) {
    uint64_t *page = idmap_get_pointer(&map->pages, key / DENSE_PAGE_KEYS);
    if (G_UNLIKELY(!page)) {
        page = arena_alloc(&map->memory, DENSE_PAGE_KEYS * sizeof *page);
        idmap_set_pointer(&map->pages, key / DENSE_PAGE_KEYS, page);
    }
    return &page[key % DENSE_PAGE_KEYS];
}

static inline uint64_t dense_map_get(const DenseMap *map, uint64_t key) {
    const uint64_t *page = idmap_get_pointer(&map->pages, key / DENSE_PAGE_KEYS);
    return page ? page[key % DENSE_PAGE_KEYS] : 0;
}

static inline void *dense_map_get_pointer(const DenseMap *map, uint64_t key) {
    return (void *)(uintptr_t)dense_map_get(map, key);
}

/* In a map of pointers: the key's record, which starts zeroed and lasts as long as the map. */
static inline void *dense_map_record(DenseMap *map, uint64_t key, size_t size) {
    uint64_t *record = dense_map_at(map, key);
    if (G_UNLIKELY(!*record))
        *record = (uintptr_t)arena_alloc(&map->memory, size);
    return (void *)(uintptr_t)*record;
}

#endif
