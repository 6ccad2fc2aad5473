#include "model/arena.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SMALLEST_CHUNK_BYTES = 4 << 10,
    LARGEST_CHUNK_BYTES = 16 << 20,
    FEWEST_BYTES_FOR_HUGE_PAGES = 8 << 20
};

void *large_alloc(size_t count, size_t size) {
    char *memory = g_malloc0_n(count, size);
    if (count * size >= FEWEST_BYTES_FOR_HUGE_PAGES)
        madvise(memory - (uintptr_t)memory % (uintptr_t)getpagesize(), count * size, MADV_HUGEPAGE);
    return memory;
}

void *arena_alloc(Arena *arena, size_t size) {
    size += -size % sizeof(uint64_t);
    if (size > arena->room) {
        arena->room = MAX(size, CLAMP(arena->size, SMALLEST_CHUNK_BYTES, LARGEST_CHUNK_BYTES));
        arena->size += arena->room;
        arena->next = large_alloc(arena->room, 1);
        arena->chunks = g_slist_prepend(arena->chunks, arena->next);
    }
    arena->room -= size;
    arena->next += size;
    return arena->next - size;
}

void arena_clear(Arena *arena) {
    g_slist_free_full(arena->chunks, g_free);
    *arena = (Arena){0};
}
