/* The table `locks`, which has a row for each lock and so needs none of the groups of lock_stats.h. */
#include "analysis/events/holds.h"
#include "analysis/graph/lock_stats.h"
#include "analysis/graph/wait_stream.h"
#include "analysis/sources.h"
#include "store/names.h"

static const Column columns[] = {
    {"id", UNIT_ID},
    {"name", UNIT_TEXT},
    {"kind", UNIT_TEXT},
    {"acquisitions", UNIT_COUNT},
    {"contended", UNIT_COUNT},
    {"wait_time", UNIT_DURATION},
    {"hold_time", UNIT_DURATION},
};

typedef struct Lock {
    LockUse use;
    uint32_t object;
} Lock;

typedef struct Locks {
    Trace *trace;
    const GArray *all;
} Locks;

static inline LockUse *use_of(GArray *locks, DenseMap *positions, uint32_t object) {
    uint64_t *position = dense_map_at(positions, object);
    *position = *position ?: g_array_append_vals(locks, &(Lock){.object = object}, 1)->len;
    return &g_array_index(locks, Lock, *position - 1).use;
}

static void *find_locks(Analysis *analysis) {
    const Selection *selection = &analysis->selection;
    GArray *locks = g_array_new(FALSE, FALSE, sizeof(Lock));
    g_auto(DenseMap) positions = {0};
    g_autoptr(WaitStream) waits = wait_stream_of_locks(analysis, selection);
    for (const BlockedWait *wait; (wait = wait_stream_next(waits));) {
        if (!kind_is_lock(wait->kind))
            continue;
        LockUse *use = use_of(locks, &positions, wait->object);
        use->contended++;
        add_lock_time(&use->wait_ns, selection_overlap_ns(selection, wait->start_ns, wait->end_ns));
    }
    for (guint i = 0; i < selection->threads->len; i++) {
        g_auto(HoldReader) reader;
        hold_reader_init(&reader, analysis->trace, selection->threads->pdata[i], selection->from_ns,
                         selection->to_ns);
        for (HoldEvent event; hold_reader_next(&reader, &event);) {
            LockUse *use = use_of(locks, &positions, event.hold.lock);
            if (event.acquired)
                use->acquisitions++;
            else
                add_lock_time(&use->hold_ns, selection_overlap_ns(selection, event.hold.start, event.end_ns));
        }
    }
    return locks;
}

static void fill_row(void *context, size_t row, Value *values) {
    const Locks *locks = context;
    const Lock *lock = &g_array_index(locks->all, Lock, row);
    const Value filled[G_N_ELEMENTS(columns)] = {
        integer_value(lock->object),
        text_value(trace_object_name(locks->trace, lock->object)),
        text_value(object_kind_name((WireObjectKind)trace_object(locks->trace, lock->object)->kind)),
        integer_value(lock->use.acquisitions),
        integer_value(lock->use.contended),
        integer_value(lock->use.wait_ns),
        integer_value(lock->use.hold_ns)};
    memcpy(values, filled, sizeof filled);
}

static int64_t lowest_id_first(void *locks, size_t row) {
    return -(int64_t)g_array_index(((const Locks *)locks)->all, Lock, row).object;
}

static Rows *open_locks(Analysis *analysis, const Selection *selection) {
    (void)selection;
    static const SharedResult kind = {find_locks, (GDestroyNotify)g_array_unref};
    const GArray *all = analysis_result(analysis, &kind);
    ComputedRows rows = {all->len, fill_row, g_memdup2(&(Locks){analysis->trace, all}, sizeof(Locks)), g_free,
                         lowest_id_first};
    return rows_of_table(table_new_computed(columns, G_N_ELEMENTS(columns), rows), TRUE);
}

const Source locks_source = {"locks", columns, G_N_ELEMENTS(columns), NULL, NULL, open_locks};
