/* Sorts any number of items in about 130 MB, with a temporary file for the rest. It belongs to one thread.
 *
 * Items come back by `key`, then by `tie`, and then in the order in which they were added. Input that is
 * already in order costs only the copying. The last run keeps its memory until the sorter is freed.
 */
#ifndef WEFT_FILES_SORTER_H
#define WEFT_FILES_SORTER_H

#include <glib.h>
#include <stdint.h>

typedef struct Sorter Sorter;

typedef struct SortedItem {
    int64_t key;
    int64_t tie;
    const void *bytes; /* aligned to 8 */
    size_t size;
} SortedItem;

enum {
    SORTER_RUN_BYTES = 64 << 20
};

/* `run_bytes` is what it sorts in memory at a time: usually SORTER_RUN_BYTES. */
Sorter *sorter_new(size_t run_bytes);
void sorter_free(Sorter *sorter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sorter, sorter_free)

/* Returns where the item's bytes go, aligned to 8. They must be written before the next call. An item has
 * less than 2 GB. */
void *sorter_add(Sorter *sorter, int64_t key, int64_t tie, size_t size);

/* The next item, which lasts until the next call, or null at the end or on a failure. Nothing may be added
 * after the first call. */
const SortedItem *sorter_next(Sorter *sorter);

/* Once sorter_next has given null: FALSE, with the reason, if items were lost because the temporary file
 * failed. */
gboolean sorter_check(const Sorter *sorter, GError **error);

#endif
