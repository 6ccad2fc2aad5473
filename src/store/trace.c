/* A trace's lifetime and lookups. trace_load.c fills it. */
#include "store/trace.h"

#include "model/error.h"
#include "model/state.h"
#include "store/cursor.h"
#include "store/trace_load.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static void clear_thread(void *data) {
    TraceThread *thread = data;
    for (TraceTrack *track = thread->tracks; track < thread->tracks + LANE_COUNT; track++) {
        for (uint32_t i = 0; i < track->run_count; i++)
            bytes_clear(&track->runs[i].blocks);
        g_free(track->runs);
    }
}

static Trace *trace_new(const char *path) {
    static uint64_t opened;
    Trace *trace = g_new0(Trace, 1);
    trace->serial = __atomic_add_fetch(&opened, 1, __ATOMIC_RELAXED);
    trace->path = g_strdup(path);
    trace->original_fd = -1;
    trace->threads = g_ptr_array_new_with_free_func(clear_thread);
    trace->processes = g_ptr_array_new();
    trace->objects = g_ptr_array_new();
    trace->sites = g_ptr_array_new();
    trace->gaps = g_array_new(FALSE, FALSE, sizeof(TraceGap));
    trace->blind_spots = g_array_new(FALSE, FALSE, sizeof(BlindSpot));
    trace->params = g_array_new(FALSE, FALSE, sizeof(Param));
    trace->counted = g_array_new(FALSE, FALSE, sizeof(Counted));
    trace->site_ops = site_ops_new();
    trace->facts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    trace->texts = g_string_chunk_new(64 << 10);
    trace->gap_records = g_array_new(FALSE, FALSE, sizeof(Gap));
    trace->damage = g_array_new(FALSE, FALSE, sizeof(TraceGap));
    trace_widen(trace);
    g_mutex_init(&trace->lock);
    return trace;
}

void trace_close(Trace *trace) {
    if (trace->fd >= 0)
        close(trace->fd);
    if (trace->original_fd >= 0)
        close(trace->original_fd);
    g_clear_pointer(&trace->loader, loader_free);
    g_free(trace->path);
    g_ptr_array_unref(trace->threads);
    g_ptr_array_unref(trace->processes);
    g_ptr_array_unref(trace->objects);
    g_ptr_array_unref(trace->sites);
    g_array_unref(trace->gaps);
    g_array_unref(trace->blind_spots);
    g_array_unref(trace->params);
    g_array_unref(trace->counted);
    g_free(trace->site_ops);
    arena_clear(&trace->records);
    dense_map_clear(&trace->threads_by_id);
    dense_map_clear(&trace->processes_by_id);
    dense_map_clear(&trace->objects_by_id);
    dense_map_clear(&trace->object_names);
    idmap_clear_full(&trace->clocks, (GDestroyNotify)clock_map_free);
    g_hash_table_unref(trace->facts);
    g_string_chunk_free(trace->texts);
    g_array_unref(trace->gap_records);
    g_mutex_clear(&trace->lock);
    idmap_clear(&trace->site_texts);
    idmap_clear(&trace->object_texts);
    idmap_clear(&trace->damaged_offsets);
    g_array_unref(trace->damage);
    g_free(trace);
}

static gboolean open_file(Trace *trace, GError **error) {
    struct stat status;
    trace->fd = open(trace->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (trace->fd < 0 || fstat(trace->fd, &status) != 0)
        return fail(error, "cannot open %s: %s", trace->path, g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(error, "%s is %s, not a trace file", trace->path,
                    S_ISDIR(status.st_mode) ? "a directory" : "a pipe or device");
    trace->file_size = (uint64_t)status.st_size;
    if (trace->file_size == 0)
        return fail(error, "%s is empty, not a trace; `weft record` makes one", trace->path);

    FileHeader header = {0};
    ssize_t size = pread(trace->fd, &header, sizeof header, 0);
    if (memcmp(header.magic, FILE_MAGIC, sizeof header.magic) == 0 && size == sizeof header)
        return header.version <= FILE_VERSION ||
               fail(error, "%s has format version %u, and this Weft reads up to version %d; use a newer Weft",
                    trace->path, header.version, FILE_VERSION);
    if (size > 0 && memcmp(header.magic, FILE_MAGIC, MIN((size_t)size, sizeof header.magic)) == 0)
        return fail(error, "%s is cut short inside its header, so it holds no events", trace->path);
    if (size > 4 && memcmp(header.magic, FILE_MAGIC, 4) == 0 && strchr("\r\n", header.magic[4]))
        return fail(error, "%s was copied as text, which changed its bytes; copy it again in binary mode",
                    trace->path);
    return fail(error, "%s is not a Weft trace; `weft record` makes one", trace->path);
}

Trace *trace_open(const char *path, GError **error) {
    g_autoptr(Trace) trace = trace_new(path);
    if (!open_file(trace, error))
        return NULL;
    trace_load(trace);
    return g_steal_pointer(&trace);
}

NarrowedTrace *trace_narrow(Trace *trace, int64_t from_ns, int64_t to_ns) {
    trace->reach_from_ns = from_ns;
    trace->reach_to_ns = MIN(to_ns, MAX_TICKS);
    return trace;
}

void trace_widen(NarrowedTrace *trace) {
    trace->reach_from_ns = 0;
    trace->reach_to_ns = INT64_MAX;
}

const Site *trace_site(const Trace *trace, uint32_t id) {
    static const Site unknown = {
        .name = "(unknown)", .function = "", .file = "", .module = "", .category = ""};
    const Site *site = id < trace->sites->len ? trace->sites->pdata[id] : NULL;
    return site ? site : &unknown;
}

const Object *trace_object(const Trace *trace, uint32_t id) {
    static const Object unknown = {.name = ""};
    const Object *object = dense_map_get_pointer(&trace->objects_by_id, id);
    return object ? object : &unknown;
}

const TraceThread *trace_thread(const Trace *trace, int64_t id) {
    return dense_map_get_pointer(&trace->threads_by_id, (uint64_t)id);
}

const TraceThread *trace_thread_of_object(const Trace *trace, uint32_t id) {
    const Object *object = trace_object(trace, id);
    return object->kind == OBJECT_THREAD ? trace_thread(trace, object->identity) : NULL;
}

const Fact *trace_fact(const Trace *trace, const char *key) {
    return g_hash_table_lookup(trace->facts, key);
}

void trace_report_damage(Trace *trace, uint64_t offset, TraceGap gap) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->lock);
    if ((*idmap_at(&trace->damaged_offsets, offset))++ > 0)
        return;
    g_autofree char *reason = g_strdup_printf("the file is damaged at byte %" G_GUINT64_FORMAT, offset);
    gap.reason = g_string_chunk_insert(trace->texts, reason);
    g_array_append_val(trace->damage, gap);
}

static void verify_track(BlockCursor *cursor, int64_t from_ns, int64_t to_ns) {
    const TraceTrack *track = cursor->track;
    if (!track->runs || track->first_ns > to_ns || track->last_ns < from_ns)
        return;
    block_cursor_seek(cursor, from_ns);
    BlockView view;
    for (const BlockInfo *info;
         (info = block_cursor_peek(cursor)) && clock_map_ns(track->clock, info->first_ticks) <= to_ns;
         block_cursor_advance(cursor))
        block_cursor_load(cursor, &view);
}

static void verify_blocks(Trace *trace, int64_t from_ns, int64_t to_ns) {
    if (__atomic_load_n(&trace->verified_size, __ATOMIC_ACQUIRE) == trace->file_size)
        return;
    for (guint i = 0; i < trace->threads->len; i++) {
        for (Lane lane = 0; lane < LANE_COUNT; lane++) {
            g_auto(BlockCursor) cursor = block_cursor(trace, trace->threads->pdata[i], lane);
            verify_track(&cursor, from_ns, to_ns);
        }
    }
}

bool trace_seems_intact(Trace *trace, int64_t from_ns, int64_t to_ns) {
    verify_blocks(trace, from_ns, to_ns);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->lock);
    return trace->damage->len == 0;
}

GArray *trace_find_damage(Trace *trace) {
    bool is_narrowed = trace->reach_to_ns != INT64_MAX;
    if (!is_narrowed) {
        verify_blocks(trace, 0, INT64_MAX);
        __atomic_store_n(&trace->verified_size, trace->file_size, __ATOMIC_RELEASE);
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->lock);
    return g_array_copy(trace->damage);
}
