#include "analysis/profile/call_paths.h"

CallPaths *call_paths_new(void) {
    CallPaths *paths = g_new(CallPaths, 1);
    *paths = (CallPaths){.slots = g_new0(uint64_t, 1 << PATH_SLOT_BITS),
                         .paths = g_new0(CallPath, MAX_PATHS),
                         .count = PATH_ROOT + 1};
    g_mutex_init(&paths->lock);
    return paths;
}

void call_paths_free(CallPaths *paths) {
    g_mutex_clear(&paths->lock);
    g_free(paths->slots);
    g_free(paths->paths);
    g_free(paths);
}

static void set_slot(CallPaths *paths, uint64_t key, uint32_t path) {
    uint64_t *slot;
    path_probe(paths->slots, key, &slot);
    __atomic_store_n(slot, key << PATH_BITS | path, __ATOMIC_RELAXED);
    paths->used_slots++;
}

uint32_t call_paths_add(CallPaths *paths, uint32_t parent, uint32_t name) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&paths->lock);
    uint64_t *slot;
    uint64_t entry = path_probe(paths->slots, path_key(parent, name), &slot);
    if (entry || paths->full)
        return (uint32_t)(entry % MAX_PATHS);

    uint32_t path = PATH_UNLISTED;
    if (paths->paths[parent].depth < MAX_PATH_DEPTH) {
        path = paths->count;
        paths->paths[path] = (CallPath){parent, name, paths->paths[parent].depth + 1};
        __atomic_store_n(&paths->count, path + 1, __ATOMIC_RELAXED);
        set_slot(paths, path_key(path, name), path);
    } else {
        __atomic_store_n(&paths->any_too_deep, true, __ATOMIC_RELAXED);
    }
    set_slot(paths, path_key(parent, name), path);
    if (paths->count == MAX_PATHS || paths->used_slots >= 2 * MAX_PATHS)
        __atomic_store_n(&paths->full, true, __ATOMIC_RELEASE);
    return path;
}
