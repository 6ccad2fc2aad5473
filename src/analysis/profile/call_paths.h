/* Numbers the call paths of a profile, in fixed memory. Any number of threads may use it at once.
 *
 * A path is a parent and a name. A name that calls itself directly stays on its path. A path is numbered the
 * first time that it is asked for, or else never, so whatever is counted under a number is complete.
 */
#ifndef WEFT_ANALYSIS_PROFILE_CALL_PATHS_H
#define WEFT_ANALYSIS_PROFILE_CALL_PATHS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    PATH_UNLISTED, /* stands for all that are too deep, or came when there was no room */
    PATH_ROOT,
    MAX_PATH_DEPTH = 128,
    PATH_BITS = 16,
    MAX_PATHS = 1 << PATH_BITS,
    PATH_NAME_BITS = 24,
    PATH_SLOT_BITS = PATH_BITS + 2
};

typedef struct CallPath {
    uint32_t parent; /* always a lower number */
    uint32_t name;
    uint32_t depth; /* 1 under the root */
} CallPath;

typedef struct CallPaths {
    uint64_t *slots; /* a parent and a name, above the path that they lead to; 0 if free */
    CallPath *paths;
    uint32_t count;
    uint32_t used_slots;
    bool full;
    bool any_too_deep;
    GMutex lock; /* for adding */
} CallPaths;

CallPaths *call_paths_new(void);
void call_paths_free(CallPaths *paths);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallPaths, call_paths_free)

/* What call_paths_child calls for a path that it did not find. */
uint32_t call_paths_add(CallPaths *paths, uint32_t parent, uint32_t name);

static inline uint64_t path_key(uint32_t parent, uint32_t name) {
    return (uint64_t)parent << PATH_NAME_BITS | name;
}

/* The key's slot, or the free one where it belongs. */
static inline uint64_t path_probe(uint64_t *slots, uint64_t key, uint64_t **slot) {
    for (size_t at = key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PATH_SLOT_BITS);;
         at = (at + 1) % (1 << PATH_SLOT_BITS)) {
        uint64_t entry = __atomic_load_n(*slot = &slots[at], __ATOMIC_RELAXED);
        if (G_LIKELY(entry >> PATH_BITS == key) || entry == 0)
            return entry;
    }
}

static inline uint32_t call_paths_child(CallPaths *paths, uint32_t parent, uint32_t name) {
    if (parent == PATH_UNLISTED)
        return PATH_UNLISTED;
    /* It pairs with the store in call_paths_add: once it is full, every slot is seen as it will stay. */
    bool full = __atomic_load_n(&paths->full, __ATOMIC_ACQUIRE);
    uint64_t *slot;
    uint64_t entry = path_probe(paths->slots, path_key(parent, name), &slot);
    return G_LIKELY(entry || full) ? (uint32_t)(entry % MAX_PATHS) : call_paths_add(paths, parent, name);
}

#endif
