/* Memory for very many small records that are freed together, and for tables of many megabytes. */
#ifndef WEFT_MODEL_ARENA_H
#define WEFT_MODEL_ARENA_H

#include <glib.h>

/* A zeroed Arena is empty. It belongs to one thread at a time. */
typedef struct Arena {
    GSList *chunks;
    char *next;
    size_t room;
    size_t size;
} Arena;

/* Zeroed and aligned for 64-bit numbers. It stays where it is until the arena is cleared. */
void *arena_alloc(Arena *arena, size_t size);

void arena_clear(Arena *arena);

/* As g_malloc0_n, but a large table gets huge pages: scattered over small ones, it costs more in page faults
 * and address translation than in use. */
void *large_alloc(size_t count, size_t size);

#endif
