#include "fuzz.h"

#include "analysis/workers.h"
#include "files/scratch.h"
#include "files/sorter.h"
#include "import/import.h"
#include "store/walker.h"

#include <sys/mman.h>
#include <unistd.h>

const char *__asan_default_options(void);
Sorter *__real_sorter_new(size_t run_bytes);
Sorter *__wrap_sorter_new(size_t run_bytes);
void __wrap_workers_run(guint worker_count, size_t job_count, Job job, void *context);

/* Most of a short run goes into ASan's bookkeeping for large allocations, which these two cut down. */
const char *__asan_default_options(void) {
    return "clear_shadow_mmap_threshold=100000000";
}

Sorter *__wrap_sorter_new(size_t run_bytes) {
    return __real_sorter_new(MIN(run_bytes, 64 << 10));
}

/* Workers take turns on one thread, so that an input always takes the same path. */
void __wrap_workers_run(guint worker_count, size_t job_count, Job job, void *context) {
    for (size_t i = 0; i < job_count; i++)
        job(context, (guint)(i % worker_count), i);
}

FuzzFile fuzz_file(const void *data, size_t size) {
    int fd = memfd_create("fuzz", MFD_CLOEXEC);
    g_assert_true(scratch_write(fd, data, size, NULL));
    return (FuzzFile){fd, descriptor_path(fd)};
}

void fuzz_file_clear(FuzzFile *file) {
    close(file->fd);
}

static void walk(Trace *trace, const TraceThread *thread, Lane lane, int64_t from_ns) {
    g_autoptr(Walker) walker = walker_new(trace, thread, lane, from_ns, INT64_MAX, OPS_ALL);
    uint32_t depth = 0;
    for (const Step *step; (step = walker_next(walker));) {
        depth -= step_shape(step) == SHAPE_END;
        g_assert_cmpuint(step->depth, ==, depth);
        g_assert_cmpint(step->time, >=, step_start(step));
        depth += step_shape(step) == SHAPE_BEGIN;
    }
    g_assert_cmpuint(depth, ==, 0);
}

void fuzz_walk(Trace *trace) {
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceThread *thread = trace->threads->pdata[i];
        for (Lane lane = 0; lane < LANE_COUNT; lane++) {
            const TraceTrack *track = &thread->tracks[lane];
            if (!track->runs)
                continue;
            walk(trace, thread, lane, 0);
            walk(trace, thread, lane, track->first_ns / 2 + track->last_ns / 2);
        }
    }
}

void fuzz_check_written(Trace *trace) {
    g_assert_nonnull(trace);
    g_assert_cmpint(trace->ending, ==, TRACE_FINISHED);
    fuzz_walk(trace);
    g_autoptr(GArray) damage = trace_find_damage(trace);
    g_assert_cmpuint(damage->len, ==, 0);
}

StoreWriter *fuzz_writer_new(const FuzzFile *file) {
    return store_writer_new(dup(file->fd));
}

void fuzz_writer_finish(StoreWriter *writer, const FuzzFile *file) {
    g_assert_true(store_writer_finish(writer, NULL));
    g_autoptr(Trace) trace = trace_open(file->path.text, NULL);
    fuzz_check_written(trace);
}

void fuzz_import(const FuzzFile *file) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Trace) trace = import_open(file->path.text, &error);
    g_assert_true(!trace != !error);
    if (trace && trace->original_fd >= 0)
        fuzz_check_written(trace);
}
