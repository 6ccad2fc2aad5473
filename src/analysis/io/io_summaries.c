#include "analysis/io/io_summaries.h"

#include "analysis/io/file_stats.h"
#include "analysis/io/ledger.h"
#include "model/search.h"
#include "store/merge.h"
#include "store/names.h"

enum {
    MOST_LIFETIMES = 10000,
    LEAST_REGION_SHIFT = 12
};

#define OPS_ON_FILES (OPS_OF_IO & ~OP_BIT(OP_CONNECT) & ~OP_BIT(OP_ACCEPT))

/* The last transfers in one direction. */
typedef struct Trail {
    int64_t count;
    int64_t start;
    int64_t end;
    int64_t strides[2];
    int64_t unconfirmed; /* jumps at the start, which count as strided once a stride repeats */
} Trail;

typedef struct Use {
    IoLifetime lifetime;
    IoFile *file;
    GHashTable *trails; /* two for each thread, since threads that share a file each keep their own pattern */
} Use;

typedef struct Pass {
    Trace *trace;
    const Selection *selection;
    IoSummaries *summaries;
    GHashTable *files; /* by path */
    GHashTable *uses;  /* those that are not closed, by process, descriptor and object */
} Pass;

static void add_to(int64_t *sum, int64_t more) {
    *sum += MIN(more, INT64_MAX - *sum);
}

static void add_totals(IoTotals *to, IoTotals more) {
    to->calls += more.calls;
    add_to(&to->bytes, more.bytes);
    add_to(&to->time_ns, more.time_ns);
}

static IoTotals *side_of(IoTraffic *traffic, WireOp op) {
    return op == OP_READ ? &traffic->reads : &traffic->writes;
}

static int by_falling_time(const void *a, const void *b) {
    const IoLifetime *first = a;
    const IoLifetime *second = b;
    return COMPARE(second->time_ns, first->time_ns) ?: COMPARE(first->start_ns, second->start_ns);
}

static void keep_costliest(GArray *lifetimes) {
    g_array_sort(lifetimes, by_falling_time);
    g_array_set_size(lifetimes, MIN(lifetimes->len, MOST_LIFETIMES));
}

static void end_use(Pass *pass, const Use *use) {
    GArray *lifetimes = pass->summaries->lifetimes;
    pass->summaries->lifetime_count++;
    if (g_array_append_val(lifetimes, use->lifetime)->len == 2 * MOST_LIFETIMES)
        keep_costliest(lifetimes);
}

static void free_use(void *use) {
    g_hash_table_unref(((Use *)use)->trails);
    g_free(use);
}

static Use *begin_use(Pass *pass, const Step *step, const char *path) {
    IoFile *file = g_hash_table_lookup(pass->files, path);
    if (!file) {
        file = g_memdup2(&(IoFile){path, .region_shift = LEAST_REGION_SHIFT}, sizeof *file);
        g_hash_table_insert(pass->files, (void *)path, file);
        g_ptr_array_add(pass->summaries->files, file);
    }
    Use use = {{path, step->thread->process, MAX(step_start(step), pass->selection->from_ns)},
               file,
               g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return g_memdup2(&use, sizeof use);
}

static void count_step(IoSteps *steps, const IoSteps *step) {
    steps->sequential += step->sequential;
    steps->strided += step->strided;
    steps->random += step->random;
    if (step->strided > 0 && steps->stride_lead == 0)
        steps->stride = step->stride;
    if (step->strided > 0)
        steps->stride_lead += steps->stride == step->stride ? 1 : -1;
}

static IoSteps take_step(Trail *trail, int64_t position, int64_t bytes) {
    IoSteps step = {.stride = position - trail->start};
    if (trail->count > 0 && position == trail->end) {
        step.sequential = 1;
    } else if (trail->count > 0) {
        gboolean repeats =
            step.stride != 0 && (step.stride == trail->strides[0] || step.stride == trail->strides[1]);
        step.strided = repeats ? 1 + trail->unconfirmed : 0;
        step.random = 1 - step.strided;
        trail->unconfirmed = !repeats && trail->strides[0] == 0;
        trail->strides[1] = trail->strides[0];
        trail->strides[0] = step.stride;
    }
    trail->count++;
    trail->start = position;
    trail->end = position + bytes;
    return step;
}

static void add_to_pattern(Use *use, const Step *step, int64_t position, int64_t bytes) {
    void *key = GSIZE_TO_POINTER(2 * (gsize)step->thread->index + (step->op == OP_READ));
    Trail *trail = g_hash_table_lookup(use->trails, key);
    if (!trail)
        g_hash_table_insert(use->trails, key, trail = g_new0(Trail, 1));
    IoSteps taken = take_step(trail, position, bytes);
    count_step(&use->lifetime.steps, &taken);
    count_step(step->op == OP_READ ? &use->file->read_steps : &use->file->write_steps, &taken);
}

static void double_regions(IoFile *file) {
    for (int i = 0; i < IO_REGIONS; i++) {
        IoTraffic old = file->regions[i];
        file->regions[i] = (IoTraffic){0};
        add_totals(&file->regions[i / 2].reads, old.reads);
        add_totals(&file->regions[i / 2].writes, old.writes);
    }
    file->region_shift++;
}

/* A call and its time count where it starts, and its bytes where they lie. */
static void add_to_regions(IoFile *file, WireOp op, int64_t position, IoTotals call) {
    int64_t end = position + call.bytes;
    file->regions = file->regions ?: g_new0(IoTraffic, IO_REGIONS);
    while ((end - 1) >> file->region_shift >= IO_REGIONS)
        double_regions(file);
    for (; position < end; position += call.bytes, call = (IoTotals){0}) {
        int64_t region = position >> file->region_shift;
        call.bytes = MIN(end, (region + 1) << file->region_shift) - position;
        add_totals(side_of(&file->regions[region], op), call);
    }
}

static void add_transfer(Pass *pass, Use *use, const Step *step, IoTotals totals) {
    IoSummaries *summaries = pass->summaries;
    Call call = step_call(step);
    int size_class = 0;
    while (size_class + 1 < IO_SIZE_CLASSES &&
           (uint64_t)call.detail >= (uint64_t)io_size_class_start(size_class + 1))
        size_class++;
    int64_t window = MAX(step_start(step) - pass->selection->from_ns, 0) / summaries->window_ns;
    add_totals(side_of(&summaries->sizes[size_class], step->op), totals);
    add_totals(side_of(&summaries->windows[MIN(window, IO_WINDOWS - 1)], step->op), totals);
    add_totals(side_of(&use->lifetime.traffic, step->op), totals);
    if (totals.bytes == 0 || call.sequence == 0 || call.sequence > INT64_MAX / 4 ||
        totals.bytes > INT64_MAX / 4)
        return;
    add_to_pattern(use, step, (int64_t)call.sequence - 1, totals.bytes);
    add_to_regions(use->file, step->op, (int64_t)call.sequence - 1, totals);
}

static void add_call(Pass *pass, const Step *step) {
    uint32_t object = io_object(step);
    int64_t result = step_has_result(step) ? step_call(step).result : 0;
    if (trace_object(pass->trace, object)->kind != OBJECT_FILE)
        return;
    bool moves = step->op == OP_READ || step->op == OP_WRITE;
    IoTotals totals = {
        1, moves ? transfer_bytes(result) : 0,
        MIN(io_duration_ns(step), selection_overlap_ns(pass->selection, step_start(step), step->time))};
    add_totals(&pass->summaries->operations[step->op], totals);
    if (step->op == OP_OPEN && result < 0)
        return;
    gsize descriptor = (gsize)MAX(step->op == OP_OPEN ? result : step_call(step).extra, 0);
    void *key = GSIZE_TO_POINTER((gsize)step->thread->process->id << 44 ^ descriptor << 28 ^ object);
    Use *use = g_hash_table_lookup(pass->uses, key);
    if (use && step->op == OP_OPEN)
        end_use(pass, use);
    if (!use || step->op == OP_OPEN)
        g_hash_table_insert(pass->uses, key,
                            use = begin_use(pass, step, trace_object_name(pass->trace, object)));
    use->lifetime.end_ns = step->time;
    use->lifetime.seeks += step->op == OP_SEEK;
    add_to(&use->lifetime.time_ns, totals.time_ns);
    add_to(&use->file->time_ns, totals.time_ns);
    if (moves)
        add_transfer(pass, use, step, totals);
    if (step->op == OP_CLOSE) {
        end_use(pass, use);
        g_hash_table_remove(pass->uses, key);
    }
}

static int files_by_falling_time(const void *a, const void *b) {
    int64_t first = (*(const IoFile *const *)a)->time_ns;
    int64_t second = (*(const IoFile *const *)b)->time_ns;
    return COMPARE(second, first);
}

static void free_file(void *file) {
    g_free(((IoFile *)file)->regions);
    g_free(file);
}

IoSummaries *io_summaries_new(Analysis *analysis) {
    IoSummaries *summaries = g_new(IoSummaries, 1);
    *summaries = (IoSummaries){.window_ns = analysis_duration_ns(analysis) / IO_WINDOWS + 1,
                               .lifetimes = g_array_new(FALSE, FALSE, sizeof(IoLifetime)),
                               .files = g_ptr_array_new_with_free_func(free_file)};
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) uses = g_hash_table_new_full(NULL, NULL, NULL, free_use);
    Pass pass = {analysis->trace, &analysis->selection, summaries, files, uses};
    g_autoptr(Merge) merge = merge_new(pass.trace, pass.selection, 1 << LANE_PROGRAM, OPS_ON_FILES);
    for (const Step *step; (step = merge_next(merge));) {
        if (step_shape(step) != SHAPE_BEGIN)
            add_call(&pass, step);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, uses);
    for (void *use; g_hash_table_iter_next(&each, NULL, &use);)
        end_use(&pass, use);
    keep_costliest(summaries->lifetimes);
    g_ptr_array_sort(summaries->files, files_by_falling_time);
    return summaries;
}

void io_summaries_free(IoSummaries *summaries) {
    g_array_unref(summaries->lifetimes);
    g_ptr_array_unref(summaries->files);
    g_free(summaries);
}
