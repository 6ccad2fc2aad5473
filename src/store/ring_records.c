/* A record waits, encoded, under the key by which a later one replaces it. */
#include "model/search.h"
#include "store/record_codec.h"
#include "store/ring_parts.h"

#include <xxhash.h>

enum {
    KEY_TYPE_SHIFT = 56,
    /* What a program makes first tends to last, and may be used again after a long rest. What it has just
     * made may not have been used yet. */
    RECORDS_ALWAYS_KEPT = 8192,
    FEWEST_RECORDS_TO_SWEEP = 16384,
    RING_BYTES_A_RECORD = 1024, /* a sweep decodes the whole ring, so a large one is swept less often */
    TABLE_BYTES_A_RECORD = 128  /* what malloc, the table and a sweep's own lists add */
};

typedef struct KeptRecord {
    uint64_t key;
    uint64_t serial;
    int64_t arrived_ns;
    size_t size;
    uint8_t bytes[];
} KeptRecord;

static uint64_t make_key(RecordType type, uint64_t identity) {
    return (uint64_t)type << KEY_TYPE_SHIFT | (identity & ((UINT64_C(1) << KEY_TYPE_SHIFT) - 1));
}

static uint64_t hash_text(const char *text) {
    return XXH3_64bits(text, strlen(text));
}

static uint64_t identity_of(const EventRing *ring, RecordType type, const void *record) {
    switch (type) {
    case RECORD_SITE:
    case RECORD_OBJECT:
    case RECORD_OBJECT_NAME:
    case RECORD_PROCESS:
    case RECORD_THREAD:
        return (uint64_t) * (const int64_t *)record;
    case RECORD_FACT:
        return hash_text(((const Fact *)record)->key);
    case RECORD_PARAM:
        return hash_text(((const Param *)record)->name);
    default:
        return ring->records_seen;
    }
}

void ring_records_init(EventRing *ring) {
    ring->records = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
}

void ring_records_add(EventRing *ring, RecordType type, const void *record) {
    uint64_t key = make_key(type, identity_of(ring, type, record));
    if (idmap_get(&ring->saved_keys, key)) {
        ring->next->record(ring->next, type, record);
        ring->passed_records = true;
        return;
    }
    ring->scratch.size = 0;
    record_put(&ring->scratch, type, record);
    KeptRecord *kept = g_malloc(sizeof *kept + ring->scratch.size);
    int64_t now_ns =
        ring->pairs->len > 0 ? g_array_index(ring->pairs, ClockPair, ring->pairs->len - 1).ns : 0;
    *kept = (KeptRecord){key, ring->records_seen++, now_ns, ring->scratch.size};
    memcpy(kept->bytes, ring->scratch.data, kept->size);
    if (g_hash_table_replace(ring->records, &kept->key, kept) && type != RECORD_SITE)
        ring->unbilled_bytes += sizeof *kept + kept->size + TABLE_BYTES_A_RECORD;
}

void ring_records_forget_thread(EventRing *ring, uint32_t thread) {
    g_hash_table_remove(ring->records, &(uint64_t){make_key(RECORD_THREAD, thread)});
}

bool ring_records_has_object(const EventRing *ring, uint64_t id) {
    return g_hash_table_contains(ring->records, &(uint64_t){make_key(RECORD_OBJECT, id)});
}

bool ring_records_are_many(const EventRing *ring) {
    return g_hash_table_size(ring->records) >
           ring->records_after_sweep +
               MAX(FEWEST_RECORDS_TO_SWEEP, (ring->bytes + ring->record_bytes) / RING_BYTES_A_RECORD);
}

static RecordType read_kept(const KeptRecord *kept, Record *record, GStringChunk *texts) {
    ByteReader reader = {.at = kept->bytes, .end = kept->bytes + kept->size};
    g_string_chunk_clear(texts);
    return (RecordType)record_read(&reader, record, texts, NULL);
}

typedef struct Sweep {
    EventRing *ring;
    int64_t until_ns;
    const IdMap *objects_in_use; /* null to keep every object */
    IdMap processes_in_use;
    GStringChunk *texts;
} Sweep;

static bool is_before(const Sweep *sweep, int64_t clock, int64_t ticks) {
    return ticks > 0 && ring_ns_of(sweep->ring, clock, ticks) < sweep->until_ns;
}

static gboolean is_thread_gone(G_GNUC_UNUSED void *key, void *value, void *context) {
    Sweep *sweep = context;
    Record record;
    if (((KeptRecord *)value)->key >> KEY_TYPE_SHIFT != RECORD_THREAD)
        return FALSE;
    read_kept(value, &record, sweep->texts);
    const Thread *thread = &record.as_Thread;
    if (thread->ending != THREAD_RUNNING && is_before(sweep, thread->clock, thread->end_ticks) &&
        !idmap_get(&sweep->ring->saved_threads, (uint64_t)thread->id))
        return TRUE;
    *idmap_at(&sweep->processes_in_use, (uint64_t)thread->process) = true;
    return FALSE;
}

/* A program has only so many locks with symbols. */
static bool is_variable(const Object *object) {
    return object->kind >= OBJECT_MUTEX && object->kind <= OBJECT_USER && *object->name;
}

static bool is_unused(const Sweep *sweep, const KeptRecord *kept, int64_t object) {
    return sweep->objects_in_use && kept->serial >= RECORDS_ALWAYS_KEPT &&
           kept->serial + RECORDS_ALWAYS_KEPT < sweep->ring->records_seen &&
           !idmap_get(sweep->objects_in_use, (uint64_t)object);
}

static gboolean is_unneeded(G_GNUC_UNUSED void *key, void *value, void *context) {
    Sweep *sweep = context;
    const KeptRecord *kept = value;
    Record record;
    switch (read_kept(kept, &record, sweep->texts)) {
    case RECORD_GAP:
        return is_before(sweep, record.as_Gap.clock, record.as_Gap.end_ticks);
    case RECORD_COUNTED:
        return is_before(sweep, record.as_Counted.clock, record.as_Counted.end_ticks);
    case RECORD_PROCESS:
        return kept->arrived_ns < sweep->until_ns &&
               !idmap_get(&sweep->processes_in_use, (uint64_t)record.as_Process.id);
    case RECORD_OBJECT:
        return !is_variable(&record.as_Object) && is_unused(sweep, kept, record.as_Object.id);
    case RECORD_OBJECT_NAME:
        return is_unused(sweep, kept, record.as_ObjectName.id);
    default:
        return FALSE;
    }
}

static void sweep_until(EventRing *ring, int64_t until_ns, const IdMap *objects_in_use) {
    Sweep sweep = {ring, until_ns, objects_in_use, .texts = g_string_chunk_new(1024)};
    g_hash_table_foreach_remove(ring->records, is_thread_gone, &sweep);
    g_hash_table_foreach_remove(ring->records, is_unneeded, &sweep);
    g_string_chunk_free(sweep.texts);
    idmap_clear(&sweep.processes_in_use);
}

void ring_records_sweep(EventRing *ring, const IdMap *objects_in_use) {
    sweep_until(ring, ring->dropped_until_ns, objects_in_use);
    ring->records_after_sweep = g_hash_table_size(ring->records);
}

static int compare_serials(const void *a, const void *b) {
    uint64_t first = ((const KeptRecord *)a)->serial;
    uint64_t second = ((const KeptRecord *)b)->serial;
    return COMPARE(first, second);
}

void ring_records_save(EventRing *ring) {
    sweep_until(ring, ring->horizon.ns, NULL);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1024);
    g_autoptr(GList) in_order = g_list_sort(g_hash_table_get_values(ring->records), compare_serials);
    for (const GList *link = in_order; link; link = link->next) {
        const KeptRecord *kept = link->data;
        Record record;
        RecordType type = read_kept(kept, &record, texts);
        if (type == RECORD_PROCESS && kept->arrived_ns < ring->horizon.ns)
            record.as_Process.joining_ns = 0;
        if (type == RECORD_SITE || type == RECORD_OBJECT)
            *idmap_at(&ring->saved_keys, kept->key) = true;
        if (type == RECORD_THREAD)
            *idmap_at(&ring->saved_threads, (uint64_t)record.as_Thread.id) = true;
        ring->next->record(ring->next, type, &record);
    }
    g_hash_table_remove_all(ring->records);
    ring->records_after_sweep = 0;
}
