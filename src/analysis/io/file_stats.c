#include "analysis/io/file_stats.h"

#include "analysis/io/ledger.h"
#include "analysis/sources.h"
#include "model/search.h"
#include "store/names.h"
#include "wire/io.h"

#include <errno.h>

/* Boyer and Moore's vote: it ends on the value that most of a sequence has, if there is one. */
typedef struct Vote {
    int64_t value;
    int64_t lead;
    int64_t hits; /* since it took the lead */
} Vote;

typedef struct Ballots {
    Vote size;
    Vote site;
    int64_t moves; /* calls that moved any bytes */
} Ballots;

typedef struct Entry {
    FileStats stats;
    Ballots reads;
    Ballots writes;
} Entry;

typedef struct Pass {
    Trace *trace;
    GPtrArray *entries;
    GHashTable *by_name;
    IdMap by_object;
} Pass;

bool io_is_peek(const Trace *trace, const Step *step) {
    Call call = step_call(step);
    WireObjectKind kind = (WireObjectKind)trace_object(trace, call.object)->kind;
    return step->op == OP_READ && (call.outcome & TRANSFER_ASIDE) && kind != OBJECT_QUEUE &&
           kind != OBJECT_TIMER;
}

static void vote(Vote *vote, int64_t value) {
    if (vote->lead == 0 && vote->value != value)
        *vote = (Vote){.value = value};
    vote->lead += vote->value == value ? 1 : -1;
    vote->hits += vote->value == value;
}

static Entry *entry_of(Pass *pass, uint32_t object) {
    Entry *entry = idmap_get_pointer(&pass->by_object, object);
    if (entry)
        return entry;
    const char *name = trace_object_name(pass->trace, object);
    entry = g_hash_table_lookup(pass->by_name, name);
    if (!entry) {
        entry = g_new0(Entry, 1);
        entry->stats.path = name;
        entry->stats.kind = (WireObjectKind)trace_object(pass->trace, object)->kind;
        g_hash_table_insert(pass->by_name, (void *)name, entry);
        g_ptr_array_add(pass->entries, entry);
    }
    idmap_set_pointer(&pass->by_object, object, entry);
    return entry;
}

static void add_time(int64_t *sum_ns, int64_t ns) {
    *sum_ns += MIN(ns, INT64_MAX - *sum_ns);
}

static void add_transfer(TransferStats *stats, Ballots *ballots, const Step *step, int64_t bytes,
                         int64_t ns) {
    stats->first_ns = stats->calls++ ? MIN(stats->first_ns, step_start(step)) : step_start(step);
    stats->last_ns = MAX(stats->last_ns, step->time);
    add_time(&stats->time_ns, ns);
    stats->has_other_threads |= stats->thread && stats->thread != step->thread;
    vote(&ballots->site, step->site);
    stats->busiest_site = (uint32_t)ballots->site.value;
    if (step->site == stats->busiest_site)
        stats->thread = step->thread;
    if (bytes == 0)
        return;
    stats->bytes += bytes;
    ballots->moves++;
    vote(&ballots->size, bytes);
    stats->typical_bytes =
        ballots->size.hits * 2 >= ballots->moves ? ballots->size.value : stats->bytes / ballots->moves;
    if ((uint64_t)step_call(step).detail < SMALL_TRANSFER_BYTES) {
        stats->small_calls++;
        add_time(&stats->small_time_ns, ns);
    }
}

static void add_call(Pass *pass, const Step *step, const Selection *selection) {
    uint32_t object = io_object(step);
    if (!object || trace_object(pass->trace, object)->kind == OBJECT_TIMER)
        return;
    Entry *entry = entry_of(pass, object);
    FileStats *stats = &entry->stats;
    int64_t result = step_has_result(step) ? step_call(step).result : 0;
    int64_t ns = MIN(io_duration_ns(step), selection_overlap_ns(selection, step_start(step), step->time));
    add_time(&stats->time_ns, ns);
    stats->failures += result < 0 && result != -EAGAIN && result != -EINPROGRESS && step->op != OP_SEEK;
    stats->opens += step->op == OP_OPEN;
    if (step->op == OP_READ) {
        int64_t bytes = io_is_peek(pass->trace, step) ? 0 : transfer_bytes(result);
        add_transfer(&stats->reads, &entry->reads, step, bytes, ns);
    } else if (step->op == OP_WRITE) {
        add_transfer(&stats->writes, &entry->writes, step, transfer_bytes(result), ns);
    } else if (step->op == OP_SYNC) {
        stats->syncs++;
        add_time(&stats->sync_time_ns, ns);
    }
}

static int by_falling_time(const void *a, const void *b) {
    int64_t first = (*(const FileStats *const *)a)->time_ns;
    int64_t second = (*(const FileStats *const *)b)->time_ns;
    return COMPARE(second, first);
}

static void *compute(Analysis *analysis) {
    Pass pass = {analysis->trace, g_ptr_array_new_with_free_func(g_free),
                 .by_name = g_hash_table_new(g_str_hash, g_str_equal)};
    Rows *rows = step_rows_new(analysis->trace, &analysis->selection, LANE_PROGRAM, OPS_OF_IO, NULL);
    while (rows->next(rows))
        add_call(&pass, ((StepRows *)rows)->step, &analysis->selection);
    rows->free(rows);
    g_hash_table_unref(pass.by_name);
    idmap_clear(&pass.by_object);
    g_ptr_array_sort(pass.entries, by_falling_time);
    return pass.entries;
}

const GPtrArray *file_stats(Analysis *analysis) {
    static const SharedResult kind = {compute, (GDestroyNotify)g_ptr_array_unref};
    return analysis_result(analysis, &kind);
}
