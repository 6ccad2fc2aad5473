#include "store/trace_load.h"

#include "model/search.h"
#include "store/block.h"
#include "store/follow.h"
#include "store/pages.h"
#include "store/record_codec.h"

#include <sys/file.h>
#include <sys/stat.h>

enum {
    MOST_BYTES_OF_SHORT_RUN = 256
};

struct Loader {
    Trace *trace;
    ZSTD_DCtx *decompressor;
    Bytes block;
    Bytes records;
    Record latest[RECORD_TYPE_COUNT];
    GHashTable *param_positions;
    IdMap latest_counted;
    IdMap latest_counted_ticks;
    uint64_t scanned_bytes; /* up to the end of the last intact block */
    int64_t loaded_us;      /* when that came */
};

/* A reader that follows the trace may have asked for a name before its record came. */
static void forget_text(IdMap *texts, uint64_t key) {
    if (idmap_get(texts, key))
        *idmap_at(texts, key) = 0;
}

static void set_site(Trace *trace, const Site *site) {
    if (site->id < 0 || site->id >= WIRE_MAX_SITES)
        return;
    if (site->id >= trace->sites->len)
        g_ptr_array_set_size(trace->sites, (int)site->id + 1);
    Site *copy = trace->sites->pdata[site->id] =
        trace->sites->pdata[site->id] ?: arena_alloc(&trace->records, sizeof(Site));
    *copy = *site;
    forget_text(&trace->site_texts, (uint64_t)site->id << 1);
    forget_text(&trace->site_texts, (uint64_t)site->id << 1 | 1);
    idmap_clear(&trace->object_texts);
    if (copy->op < 0 || copy->op >= OP_COUNT)
        copy->op = OP_NONE;
    trace->site_ops[site->id] = (uint8_t)copy->op;
    trace->own_ops |= site->id >= SITE_FIRST_FREE ? OP_BIT(copy->op) : 0;
    trace->all_ops |= OP_BIT(copy->op);
}

/* The entry with an id, zeroed if it is new. */
static void *entry_for(Trace *trace, GPtrArray *entries, DenseMap *by_id, int64_t id, size_t size) {
    uint64_t *entry = dense_map_at(by_id, (uint64_t)id);
    if (!*entry) {
        *entry = (uintptr_t)arena_alloc(&trace->records, size);
        g_ptr_array_add(entries, (void *)(uintptr_t)*entry);
    }
    return (void *)(uintptr_t)*entry;
}

static TraceThread *thread_for(Trace *trace, uint32_t id) {
    TraceThread *thread = entry_for(trace, trace->threads, &trace->threads_by_id, id, sizeof *thread);
    if (!thread->record.name)
        thread->record = (Thread){.id = id, .name = "", .start_ticks = MAX_TICKS, .cpu_ns = -1, .rank = -1};
    thread->id = id;
    return thread;
}

static void add_clock_pair(Trace *trace, const ClockPair *pair) {
    if (pair->clock == CLOCK_OF_TRACE)
        return;
    if (!idmap_get(&trace->clocks, (uint64_t)pair->clock))
        idmap_set_pointer(&trace->clocks, (uint64_t)pair->clock, clock_map_new());
    clock_map_add(idmap_get_pointer(&trace->clocks, (uint64_t)pair->clock), pair->ticks, pair->ns);
}

static void set_param(Loader *loader, const Param *param) {
    GArray *params = loader->trace->params;
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(loader->param_positions, param->name));
    if (position == 0) {
        position = g_array_set_size(params, params->len + 1)->len;
        g_hash_table_insert(loader->param_positions, (char *)param->name, GUINT_TO_POINTER(position));
    }
    g_array_index(params, Param, position - 1) = *param;
}

/* Only a site's latest stretch on a thread can still be growing. */
static void set_counted(Loader *loader, const Counted *record) {
    GArray *counted = loader->trace->counted;
    uint64_t key = (uint64_t)record->thread << 32 | (uint32_t)record->site;
    uint64_t *latest = idmap_at(&loader->latest_counted, key);
    uint64_t *latest_ticks = idmap_at(&loader->latest_counted_ticks, key);
    if (*latest == 0 || *latest_ticks != (uint64_t)record->start_ticks)
        *latest = g_array_set_size(counted, counted->len + 1)->len;
    *latest_ticks = (uint64_t)record->start_ticks;
    g_array_index(counted, Counted, *latest - 1) = *record;
}

static void set_object(Trace *trace, const Object *record) {
    Object *object = entry_for(trace, trace->objects, &trace->objects_by_id, record->id, sizeof *object);
    *object = *record;
    if (object->kind < 0 || object->kind >= OBJECT_KIND_COUNT)
        object->kind = OBJECT_UNKNOWN;
    forget_text(&trace->object_texts, (uint64_t)record->id);
}

static void set_thread(Trace *trace, const Thread *record) {
    thread_for(trace, (uint32_t)record->id)->record = *record;
    idmap_clear(&trace->object_texts);
}

static void set_fact(Trace *trace, const Fact *record) {
    Fact *fact = g_hash_table_lookup(trace->facts, record->key);
    if (!fact)
        g_hash_table_insert(trace->facts, (char *)record->key, fact = g_new(Fact, 1));
    *fact = *record;
}

static void add_record(Loader *loader, RecordType type, const Record *record) {
    Trace *trace = loader->trace;
    switch (type) {
    case RECORD_SITE:
        if (record->as_Site.id >= SITE_FIRST_FREE)
            set_site(trace, &record->as_Site);
        break;
    case RECORD_OBJECT:
        set_object(trace, &record->as_Object);
        break;
    case RECORD_OBJECT_NAME:
        *dense_map_at(&trace->object_names, (uint64_t)record->as_ObjectName.id) =
            (uintptr_t)record->as_ObjectName.name;
        break;
    case RECORD_PROCESS:
        *(Process *)entry_for(trace, trace->processes, &trace->processes_by_id, record->as_Process.id,
                              sizeof(Process)) = record->as_Process;
        break;
    case RECORD_THREAD:
        set_thread(trace, &record->as_Thread);
        break;
    case RECORD_CLOCK_PAIR:
        add_clock_pair(trace, &record->as_ClockPair);
        break;
    case RECORD_COUNTED:
        set_counted(loader, &record->as_Counted);
        break;
    case RECORD_GAP:
        g_array_append_val(trace->gap_records, record->as_Gap);
        break;
    case RECORD_BLIND_SPOT:
        g_array_append_val(trace->blind_spots, record->as_BlindSpot);
        break;
    case RECORD_PARAM:
        set_param(loader, &record->as_Param);
        break;
    case RECORD_FACT:
        set_fact(trace, &record->as_Fact);
        break;
    case RECORD_TYPE_COUNT:
        break;
    }
}

static bool load_records(Loader *loader, ByteReader payload) {
    if (!records_decompress(loader->decompressor, payload, &loader->records))
        return false;
    ByteReader reader = reader_of(&loader->records);
    while (reader.at < reader.end && !reader.bad) {
        Record record;
        add_record(loader, (RecordType)record_read(&reader, &record, loader->trace->texts, loader->latest),
                   &record);
    }
    return !reader.bad;
}

/* Null for a lane that a later version added. */
static TraceTrack *track_for(Trace *trace, TrackId id) {
    return id.lane < LANE_COUNT ? &thread_for(trace, id.thread)->tracks[id.lane] : NULL;
}

static Run *add_run(TraceTrack *track, const Run *run) {
    if ((track->run_count & (track->run_count - 1)) == 0)
        track->runs = g_renew(Run, track->runs, MAX((size_t)track->run_count * 2, 1));
    track->events += run->events;
    track->runs[track->run_count] = *run;
    return &track->runs[track->run_count++];
}

static bool add_scanned_block(Trace *trace, ByteReader payload, Extent extent) {
    BlockView view = {.track = track_id_read(&payload)};
    view.info = block_info_read(&payload, &(BlockInfo){0});
    if (payload.bad)
        return false;
    TraceTrack *track = track_for(trace, view.track);
    if (!track)
        return true;
    Run *run = track->runs ? &track->runs[track->run_count - 1] : NULL;
    if (run && (view.info.first_ticks < run->last_ticks ||
                view.info.first_ordinal < run->last.first_ordinal + run->last.count))
        return false;
    if (!run || run->block_count == MAX_RUN_BLOCKS)
        run = add_run(track, &(Run){.track = view.track});
    view.info.extent = extent;
    run_add(run, &view.info);
    track->events += view.info.count;
    return true;
}

/* What a live writer has just appended is not worth verifying twice: events are verified when they are read.
 */
static BlockType next_block(Loader *loader, ByteReader *payload, Extent *extent) {
    const Trace *trace = loader->trace;
    if (trace->ending == TRACE_GROWING && block_peek(trace->fd, loader->scanned_bytes, trace->file_size,
                                                     &loader->block, payload, extent) == BLOCK_EVENTS)
        return BLOCK_EVENTS;
    return block_find(trace->fd, loader->scanned_bytes, trace->file_size, &loader->block, payload, extent);
}

static void scan(Loader *loader) {
    Trace *trace = loader->trace;
    /* A writer holds this lock for as long as it lives, so a size taken after the lock is final. */
    trace->ending = flock(trace->fd, LOCK_SH | LOCK_NB) == 0 ? TRACE_CUT : TRACE_GROWING;
    struct stat status;
    if (fstat(trace->fd, &status) == 0)
        trace->file_size = (uint64_t)status.st_size;
    ByteReader payload;
    Extent extent;
    BlockType type;
    while ((type = next_block(loader, &payload, &extent)) != BLOCK_NONE) {
        if (extent.offset != loader->scanned_bytes)
            trace_report_damage(trace, loader->scanned_bytes, (TraceGap){0});
        loader->scanned_bytes = extent.offset + extent.size;
        if ((type == BLOCK_RECORDS && !load_records(loader, payload)) ||
            (type == BLOCK_EVENTS && !add_scanned_block(trace, payload, extent)))
            trace_report_damage(trace, extent.offset, (TraceGap){0});
        if (type == BLOCK_TRAILER)
            trace->ending = TRACE_FINISHED;
    }
}

typedef struct Directory {
    GArray *record_extents;
    GArray *runs;
} Directory;

/* Returns the extent of the directory before this one, which is at offset 0 if there is none. */
static Extent read_directory(ByteReader *payload, Directory *directory) {
    Extent previous = extent_read(payload);
    ByteReader extents = read_sized(payload);
    while (extents.at < extents.end && !extents.bad) {
        Extent extent = extent_read(&extents);
        g_array_append_val(directory->record_extents, extent);
    }
    ByteReader runs = read_sized(payload);
    while (runs.at < runs.end && !runs.bad) {
        Run run = run_read(&runs);
        g_array_append_val(directory->runs, run);
    }
    payload->bad |= extents.bad || runs.bad;
    return previous;
}

static bool read_directories(Loader *loader, Directory *directory) {
    const Trace *trace = loader->trace;
    ByteReader payload;
    Extent extent = {trace->file_size - TRAILER_BYTES, TRAILER_BYTES};
    if (trace->file_size < TRAILER_BYTES ||
        block_read(trace->fd, extent, &loader->block, &payload) != BLOCK_TRAILER)
        return false;
    memcpy(&extent.size, payload.at, sizeof extent.size);
    if (extent.size >= extent.offset)
        return false;
    for (extent.offset -= extent.size; extent.offset != 0;) {
        if (block_read(trace->fd, extent, &loader->block, &payload) != BLOCK_DIRECTORY)
            return false;
        Extent previous = read_directory(&payload, directory);
        if (payload.bad || previous.offset + previous.size > extent.offset)
            return false;
        extent = previous;
    }
    return true;
}

static int compare_extents(const void *a, const void *b) {
    uint64_t first = ((const Extent *)a)->offset;
    uint64_t second = ((const Extent *)b)->offset;
    return COMPARE(first, second);
}

static int compare_runs(const void *a, const void *b) {
    return compare_extents(&((const Run *)a)->extent, &((const Run *)b)->extent);
}

/* Every pass over 100,000 short threads would otherwise read as many runs again. */
static void keep_if_short(Run *run, ByteReader payload) {
    size_t size = (size_t)(payload.end - payload.at);
    if (run->block_count == 1) {
        BlockInfo only = block_info_read(&payload, &(BlockInfo){0});
        run->last = payload.bad ? run->last : only;
    } else if (size <= MOST_BYTES_OF_SHORT_RUN) {
        bytes_put(&run->blocks, payload.at, size);
    }
}

/* Without one of its runs the index would hide intact blocks, which a scan finds. */
static bool read_runs(Loader *loader, GArray *runs) {
    for (guint i = 0; i < runs->len; i++) {
        Run *run = &g_array_index(runs, Run, i);
        ByteReader payload;
        if (pages_read_block(loader->trace, run->extent, &loader->block, &payload) != BLOCK_RUN)
            return false;
        keep_if_short(run, payload);
    }
    return true;
}

static void clear_run(void *run) {
    bytes_clear(&((Run *)run)->blocks);
}

static bool load_through_index(Loader *loader) {
    Trace *trace = loader->trace;
    g_autoptr(GArray) extents = g_array_new(FALSE, FALSE, sizeof(Extent));
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(Run));
    g_array_set_clear_func(runs, clear_run);
    if (!read_directories(loader, &(Directory){extents, runs}))
        return false;
    g_array_sort(extents, compare_extents);
    g_array_sort(runs, compare_runs);
    if (!read_runs(loader, runs))
        return false;
    for (guint i = 0; i < extents->len; i++) {
        Extent extent = g_array_index(extents, Extent, i);
        ByteReader payload;
        if (block_read(trace->fd, extent, &loader->block, &payload) != BLOCK_RECORDS ||
            !load_records(loader, payload))
            trace_report_damage(trace, extent.offset, (TraceGap){0});
    }
    for (guint i = 0; i < runs->len; i++) {
        Run *run = &g_array_index(runs, Run, i);
        TraceTrack *track = track_for(trace, run->track);
        if (track) {
            add_run(track, run);
            run->blocks = (Bytes){0};
        }
    }
    return true;
}

void loader_free(Loader *loader) {
    ZSTD_freeDCtx(loader->decompressor);
    bytes_clear(&loader->block);
    bytes_clear(&loader->records);
    g_hash_table_unref(loader->param_positions);
    idmap_clear(&loader->latest_counted);
    idmap_clear(&loader->latest_counted_ticks);
    g_free(loader);
}

static void finish_loading(Trace *trace) {
    trace_settle(trace);
    trace->loader->loaded_us = g_get_monotonic_time();
    if (trace->ending != TRACE_GROWING)
        g_clear_pointer(&trace->loader, loader_free);
}

void trace_load(Trace *trace) {
#define X(id, op, name) set_site(trace, &(Site){SITE_##id, OP_##op, name, "", "", 0, "", 0, ""});
    WIRE_BUILTIN_SITES(X)
#undef X
    Loader *loader = trace->loader = g_new(Loader, 1);
    *loader = (Loader){trace, ZSTD_createDCtx(), .param_positions = g_hash_table_new(g_str_hash, g_str_equal),
                       .scanned_bytes = sizeof(FileHeader)};
    if (!load_through_index(loader))
        scan(loader);
    finish_loading(trace);
}

bool trace_follow(Trace *trace) {
    if (trace->ending != TRACE_GROWING)
        return false;
    uint64_t scanned_bytes = trace->loader->scanned_bytes;
    scan(trace->loader);
    if (trace->ending == TRACE_GROWING && trace->loader->scanned_bytes == scanned_bytes)
        return false;
    finish_loading(trace);
    return true;
}

bool trace_has_news(const Trace *trace) {
    struct stat status;
    return trace->ending == TRACE_GROWING &&
           (flock(trace->fd, LOCK_SH | LOCK_NB) == 0 ||
            (fstat(trace->fd, &status) == 0 && (uint64_t)status.st_size != trace->file_size));
}

int64_t trace_whole_until(const Trace *trace) {
    /* A writer with nothing to add leaves out its checkpoints, which are otherwise closer than this. */
    enum {
        STILL_US = 130000
    };
    if (trace->ending != TRACE_GROWING ||
        (g_get_monotonic_time() - trace->loader->loaded_us > STILL_US && !trace_has_news(trace)))
        return trace->end_ns;
    return CLAMP(trace_fact_number(trace, FACT_WHOLE_UNTIL, 0), 0, trace->end_ns);
}
