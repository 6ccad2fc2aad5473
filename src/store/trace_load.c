#include "store/trace_load.h"

#include "model/scheduler.h"
#include "store/block.h"
#include "store/record_codec.h"

#include <sys/file.h>

typedef struct Loader {
    Trace *trace;
    ZSTD_DCtx *decompressor;
    Bytes block;
    Bytes records;
    GHashTable *param_positions;
    IdMap latest_counted;
} Loader;

static void set_site(Trace *trace, const Site *site) {
    if (site->id < 0 || site->id >= WIRE_MAX_SITES)
        return;
    if (site->id >= trace->sites->len)
        g_ptr_array_set_size(trace->sites, (int)site->id + 1);
    g_free(trace->sites->pdata[site->id]);
    Site *copy = trace->sites->pdata[site->id] = g_memdup2(site, sizeof *site);
    if (copy->op < 0 || copy->op >= OP_COUNT)
        copy->op = OP_NONE;
    trace->site_ops[site->id] = (uint8_t)copy->op;
}

/* The entry with an id, zeroed if it is new. */
static void *entry_for(GPtrArray *entries, IdMap *by_id, int64_t id, size_t size) {
    uint64_t *entry = idmap_at(by_id, (uint64_t)id);
    if (!*entry) {
        *entry = (uintptr_t)g_malloc0(size);
        g_ptr_array_add(entries, (void *)(uintptr_t)*entry);
    }
    return (void *)(uintptr_t)*entry;
}

static TraceThread *thread_for(Trace *trace, uint32_t id) {
    TraceThread *thread = entry_for(trace->threads, &trace->threads_by_id, id, sizeof *thread);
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
    uint64_t *latest =
        idmap_at(&loader->latest_counted, (uint64_t)record->thread << 32 | (uint32_t)record->site);
    if (*latest == 0 || g_array_index(counted, Counted, *latest - 1).start_ticks != record->start_ticks)
        *latest = g_array_set_size(counted, counted->len + 1)->len;
    g_array_index(counted, Counted, *latest - 1) = *record;
}

static void set_object(Trace *trace, const Object *record) {
    Object *object = entry_for(trace->objects, &trace->objects_by_id, record->id, sizeof *object);
    *object = *record;
    if (object->kind < 0 || object->kind >= OBJECT_KIND_COUNT)
        object->kind = OBJECT_UNKNOWN;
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
        idmap_set_pointer(&trace->object_names, (uint64_t)record->as_ObjectName.id,
                          record->as_ObjectName.name);
        break;
    case RECORD_PROCESS:
        *(Process *)entry_for(trace->processes, &trace->processes_by_id, record->as_Process.id,
                              sizeof(Process)) = record->as_Process;
        break;
    case RECORD_THREAD:
        thread_for(trace, (uint32_t)record->as_Thread.id)->record = record->as_Thread;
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
        g_hash_table_replace(trace->facts, (char *)record->as_Fact.key,
                             g_memdup2(&record->as_Fact, sizeof(Fact)));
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
        add_record(loader, (RecordType)record_read(&reader, &record, loader->trace->texts), &record);
    }
    return !reader.bad;
}

/* Null for a lane that a later version added. */
static GArray *runs_for(Trace *trace, TrackId id) {
    if (id.lane >= LANE_COUNT)
        return NULL;
    TraceTrack *track = &thread_for(trace, id.thread)->tracks[id.lane];
    if (!track->runs)
        track->runs = g_array_sized_new(FALSE, TRUE, sizeof(Run), 1);
    return track->runs;
}

static bool add_scanned_block(Trace *trace, ByteReader payload, Extent extent) {
    BlockView view;
    if (!block_view(payload, &view))
        return false;
    GArray *runs = runs_for(trace, view.track);
    if (!runs)
        return true;
    Run *run = runs->len > 0 ? &g_array_index(runs, Run, runs->len - 1) : NULL;
    if (run && (view.info.first_ticks < run->last_ticks ||
                view.info.first_ordinal < run->last.first_ordinal + run->last.count))
        return false;
    if (!run || run->block_count == MAX_RUN_BLOCKS) {
        run = &g_array_index(g_array_set_size(runs, runs->len + 1), Run, runs->len - 1);
        run->track = view.track;
    }
    view.info.extent = extent;
    run_add(run, &view.info);
    return true;
}

static void scan(Loader *loader) {
    Trace *trace = loader->trace;
    /* A writer holds this lock for as long as it lives. */
    trace->ending = flock(trace->fd, LOCK_SH | LOCK_NB) == 0 ? TRACE_CUT : TRACE_GROWING;
    ByteReader payload;
    Extent extent;
    BlockType type;
    for (uint64_t offset = sizeof(FileHeader);
         (type = block_find(trace->fd, offset, trace->file_size, &loader->block, &payload, &extent)) !=
         BLOCK_NONE;
         offset = extent.offset + extent.size) {
        if (extent.offset != offset)
            trace_report_damage(trace, offset, (TraceGap){0});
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
    return (first > second) - (first < second);
}

static int compare_runs(const void *a, const void *b) {
    return compare_extents(&((const Run *)a)->extent, &((const Run *)b)->extent);
}

/* Without one of its runs the index would hide intact blocks, which a scan finds. */
static bool runs_are_intact(Loader *loader, const GArray *runs) {
    ByteReader payload;
    for (guint i = 0; i < runs->len; i++) {
        if (block_read(loader->trace->fd, g_array_index(runs, Run, i).extent, &loader->block, &payload) !=
            BLOCK_RUN)
            return false;
    }
    return true;
}

static bool load_through_index(Loader *loader) {
    Trace *trace = loader->trace;
    g_autoptr(GArray) extents = g_array_new(FALSE, FALSE, sizeof(Extent));
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(Run));
    if (!read_directories(loader, &(Directory){extents, runs}) || !runs_are_intact(loader, runs))
        return false;
    g_array_sort(extents, compare_extents);
    g_array_sort(runs, compare_runs);
    for (guint i = 0; i < extents->len; i++) {
        Extent extent = g_array_index(extents, Extent, i);
        ByteReader payload;
        if (block_read(trace->fd, extent, &loader->block, &payload) != BLOCK_RECORDS ||
            !load_records(loader, payload))
            trace_report_damage(trace, extent.offset, (TraceGap){0});
    }
    for (guint i = 0; i < runs->len; i++) {
        const Run *run = &g_array_index(runs, Run, i);
        GArray *track_runs = runs_for(trace, run->track);
        if (track_runs)
            g_array_append_vals(track_runs, run, 1);
    }
    return true;
}

static int64_t ns_of(const Trace *trace, int64_t clock, int64_t ticks) {
    return clock_map_ns(idmap_get_pointer(&trace->clocks, (uint64_t)clock), ticks);
}

/* A recorded start is worked back from the thread's CPU time, which for the command includes Weft's own steps
 * before the exec. The kernel's first word on the thread is exact. */
static bool kernel_saw_start(const Trace *trace, const TraceThread *thread) {
    enum {
        LONGEST_LAUNCH_NS = 5000000
    };
    const TraceTrack *kernel = &thread->tracks[LANE_SCHEDULER];
    const TraceTrack *program = &thread->tracks[LANE_PROGRAM];
    return trace_fact_number(trace, FACT_SCHEDULER, SCHEDULER_OFF) >= SCHEDULER_OWN && kernel->runs &&
           (!program->runs || kernel->first_ns <= program->first_ns) &&
           kernel->first_ns - thread->start_ns < LONGEST_LAUNCH_NS;
}

static void settle_thread(Trace *trace, TraceThread *thread) {
    static const Process unknown = {.name = "", .executable = "", .command = "", .host = ""};
    const Thread *record = &thread->record;
    thread->process = idmap_get_pointer(&trace->processes_by_id, (uint64_t)record->process) ?: &unknown;
    thread->start_ns = ns_of(trace, record->clock, record->start_ticks);
    thread->end_ns = record->ending == THREAD_RUNNING ? 0 : ns_of(trace, record->clock, record->end_ticks);
    for (TraceTrack *track = thread->tracks; track < thread->tracks + LANE_COUNT; track++) {
        if (!track->runs)
            continue;
        const Run *runs = (const Run *)track->runs->data;
        for (guint i = 0; i < track->runs->len; i++)
            track->events += runs[i].events;
        track->clock = idmap_get_pointer(&trace->clocks, runs->track.clock);
        track->first_ns = clock_map_ns(track->clock, runs[0].first_ticks);
        track->last_ns = clock_map_ns(track->clock, runs[track->runs->len - 1].last_ticks);
        thread->start_ns = MIN(thread->start_ns, track->first_ns);
        thread->end_ns = MAX(thread->end_ns, track->last_ns);
    }
    if (kernel_saw_start(trace, thread))
        thread->start_ns = thread->tracks[LANE_SCHEDULER].first_ns;
    thread->end_ns = MAX(thread->end_ns, thread->start_ns);
    thread->first_event = trace->events;
    trace->events += thread->tracks[LANE_PROGRAM].events;
    trace->end_ns = MAX(trace->end_ns, thread->end_ns);
}

static int compare_threads(const void *a, const void *b) {
    uint32_t first = (*(TraceThread *const *)a)->id;
    uint32_t second = (*(TraceThread *const *)b)->id;
    return (first > second) - (first < second);
}

/* Works out whatever needs the clocks, which are complete only now. */
static void settle(Trace *trace) {
    int64_t whole_until_ns = trace_fact_number(trace, FACT_WHOLE_UNTIL, 0);
    trace->end_ns = CLAMP(whole_until_ns, 0, MAX_TICKS);
    g_ptr_array_sort(trace->threads, compare_threads);
    for (guint i = 0; i < trace->threads->len; i++)
        settle_thread(trace, trace->threads->pdata[i]);
    for (guint i = 0; i < trace->threads->len; i++) {
        TraceThread *thread = trace->threads->pdata[i];
        thread->index = i;
        if (thread->record.ending == THREAD_RUNNING)
            thread->end_ns = trace->end_ns;
    }
    for (guint i = 0; i < trace->counted->len; i++) {
        Counted *record = &g_array_index(trace->counted, Counted, i);
        record->start_ticks = ns_of(trace, record->clock, record->start_ticks);
        record->end_ticks = ns_of(trace, record->clock, record->end_ticks);
        record->clock = CLOCK_OF_TRACE;
        record->count = CLAMP(record->count, 0, INT64_MAX >> 16);
    }
    for (guint i = 0; i < trace->gap_records->len; i++) {
        const Gap *record = &g_array_index(trace->gap_records, Gap, i);
        TraceGap gap = {(uint32_t)record->thread, ns_of(trace, record->clock, record->start_ticks),
                        ns_of(trace, record->clock, record->end_ticks), (uint64_t)record->lost,
                        record->reason};
        g_array_append_val(trace->gaps, gap);
    }
}

void trace_load(Trace *trace) {
#define X(id, op, name) set_site(trace, &(Site){SITE_##id, OP_##op, name, "", "", 0, "", 0});
    WIRE_BUILTIN_SITES(X)
#undef X
    Loader loader = {trace, ZSTD_createDCtx(), .param_positions = g_hash_table_new(g_str_hash, g_str_equal)};
    if (!load_through_index(&loader))
        scan(&loader);
    settle(trace);
    ZSTD_freeDCtx(loader.decompressor);
    bytes_clear(&loader.block);
    bytes_clear(&loader.records);
    g_hash_table_unref(loader.param_positions);
    idmap_clear(&loader.latest_counted);
}
