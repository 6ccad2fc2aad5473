/* Runs are sorted by radix. While one is filled, a second thread sorts and spills the one before. The
 * last stays in memory, and is merged with what the file gives. */
#include "files/sorter.h"

#include "files/spill.h"

enum {
    DIGIT_BITS = 11,
    DIGIT_VALUES = 1 << DIGIT_BITS,
    PREFETCH_DISTANCE = 16
};

typedef struct MemoryRun {
    SortEntry *entries;
    SortEntry *spare; /* as long as `entries`, for sorting them */
    size_t count;
    char *bytes;
    size_t byte_count;
} MemoryRun;

struct Sorter {
    size_t run_bytes;
    MemoryRun run;
    MemoryRun full; /* the spiller's */
    GThread *spiller;
    Spill *spill; /* null while everything fits in one run */
    gboolean is_giving;
    size_t next;              /* of `run` */
    const SortEntry *spilled; /* the spill's next, or null once it has ended */
    gboolean needs_spilled;
    SortedItem item;
};

/* Only the pages that are used take memory. */
static MemoryRun new_run(size_t run_bytes) {
    size_t most_entries = run_bytes / (2 * sizeof(SortEntry)) + 1;
    return (MemoryRun){g_new(SortEntry, most_entries), g_new(SortEntry, most_entries), 0,
                       g_malloc(run_bytes)};
}

static void clear_run(MemoryRun *run) {
    g_free(run->entries);
    g_free(run->spare);
    g_free(run->bytes);
    *run = (MemoryRun){0};
}

Sorter *sorter_new(size_t run_bytes) {
    return g_memdup2(&(Sorter){run_bytes, new_run(run_bytes)}, sizeof(Sorter));
}

void sorter_free(Sorter *sorter) {
    g_clear_pointer(&sorter->spiller, g_thread_join);
    g_clear_pointer(&sorter->spill, spill_free);
    clear_run(&sorter->run);
    clear_run(&sorter->full);
    g_free(sorter);
}

static void sort_by_digit(MemoryRun *run, int key, uint64_t least, int shift) {
    uint32_t starts[DIGIT_VALUES + 1] = {0};
    SortEntry *from = run->entries;
    SortEntry *to = run->spare;
    size_t count = run->count;
    for (size_t i = 0; i < count; i++)
        starts[(((uint64_t)from[i].keys[key] - least) >> shift) % DIGIT_VALUES + 1]++;
    for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[(((uint64_t)from[i].keys[key] - least) >> shift) % DIGIT_VALUES]++] = from[i];
    run->entries = to;
    run->spare = from;
}

static void sort_by_key(MemoryRun *run, int key) {
    int64_t least = INT64_MAX;
    int64_t most = INT64_MIN;
    gboolean is_ordered = TRUE;
    for (size_t i = 0; i < run->count; i++) {
        int64_t value = run->entries[i].keys[key];
        is_ordered &= value >= most;
        least = MIN(least, value);
        most = MAX(most, value);
    }
    uint64_t range = is_ordered ? 0 : (uint64_t)most - (uint64_t)least;
    for (int shift = 0; shift < 64 && range >> shift > 0; shift += DIGIT_BITS)
        sort_by_digit(run, key, (uint64_t)least, shift);
}

static void sort_run(MemoryRun *run) {
    size_t ordered = 1;
    while (ordered < run->count && !entry_precedes(&run->entries[ordered], &run->entries[ordered - 1]))
        ordered++;
    for (int key = 1; ordered < run->count && key >= 0; key--)
        sort_by_key(run, key);
}

static const char *bytes_at(const MemoryRun *run, size_t index) {
    if (index + PREFETCH_DISTANCE < run->count)
        __builtin_prefetch(run->bytes + run->entries[index + PREFETCH_DISTANCE].offset);
    return run->bytes + run->entries[index].offset;
}

/* It works on a copy, since the original shares a cache line with the run that is being filled. */
static void *spill_full_run(void *data) {
    const Sorter *sorter = data;
    MemoryRun run = sorter->full;
    Spill *spill = sorter->spill;
    sort_run(&run);
    for (size_t i = 0; i < run.count; i++)
        spill_add(spill, &run.entries[i], bytes_at(&run, i));
    spill_end_run(spill);
    return NULL;
}

static void hand_over(Sorter *sorter) {
    g_clear_pointer(&sorter->spiller, g_thread_join);
    MemoryRun empty = sorter->spill ? sorter->full : new_run(sorter->run_bytes);
    sorter->spill = sorter->spill ?: spill_new();
    sorter->full = sorter->run;
    sorter->run = (MemoryRun){empty.entries, empty.spare, 0, empty.bytes};
    sorter->spiller = g_thread_new("spill", spill_full_run, sorter);
}

void *sorter_add(Sorter *sorter, int64_t key, int64_t tie, size_t size) {
    MemoryRun *run = &sorter->run;
    size_t room = padded_size(size);
    if (G_UNLIKELY((run->count + 1) * 2 * sizeof(SortEntry) + run->byte_count + room > sorter->run_bytes)) {
        hand_over(sorter);
        run->bytes = g_realloc(run->bytes, MAX(sorter->run_bytes, room));
    }
    run->entries[run->count++] = (SortEntry){{key, tie}, (uint32_t)run->byte_count, (uint32_t)size};
    char *bytes = run->bytes + run->byte_count;
    run->byte_count += room;
    if (room > size)
        memset(bytes + room - 8, 0, 8);
    return bytes;
}

static void begin_giving(Sorter *sorter) {
    sorter->is_giving = TRUE;
    sort_run(&sorter->run);
    g_clear_pointer(&sorter->run.spare, g_free);
    g_clear_pointer(&sorter->spiller, g_thread_join);
    clear_run(&sorter->full);
    sorter->needs_spilled = sorter->spill != NULL;
}

static const SortedItem *give(Sorter *sorter, const SortEntry *entry, const void *bytes) {
    sorter->item = (SortedItem){entry->keys[0], entry->keys[1], bytes, entry->size};
    return &sorter->item;
}

const SortedItem *sorter_next(Sorter *sorter) {
    if (G_UNLIKELY(!sorter->is_giving))
        begin_giving(sorter);
    if (sorter->needs_spilled && !(sorter->spilled = spill_next(sorter->spill)) &&
        !sorter_check(sorter, NULL))
        sorter->next = sorter->run.count;
    const SortEntry *spilled = sorter->spilled;
    const SortEntry *kept = sorter->next < sorter->run.count ? &sorter->run.entries[sorter->next] : NULL;
    sorter->needs_spilled = spilled && !(kept && entry_precedes(kept, spilled));
    if (sorter->needs_spilled)
        return give(sorter, spilled, spilled + 1);
    return kept ? give(sorter, kept, bytes_at(&sorter->run, sorter->next++)) : NULL;
}

gboolean sorter_check(const Sorter *sorter, GError **error) {
    return !sorter->spill || spill_check(sorter->spill, error);
}
