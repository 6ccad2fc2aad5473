#include "analysis/graph/lock_stats.h"

#include "analysis/events/holds.h"
#include "analysis/events/states.h"
#include "analysis/graph/graph.h"
#include "analysis/graph/wait_stream.h"
#include "model/search.h"
#include "store/names.h"

enum {
    SHORTEST_PREEMPTION_NS = 50000
};

/* The statistics, and what is needed only while they are gathered. The maps give 1 + a position. */
typedef struct Tally {
    LockStats *stats;
    Trace *trace;
    GHashTable *groups_by_name;
    IdMap
        holding_sites; /* by group and site, for all but a group's first, which is its `top_holding` so far */
    IdMap waiting_sites;
} Tally;

static LockGroup *group_at(const Tally *tally, uint32_t position) {
    return &g_array_index(tally->stats->groups, LockGroup, position);
}

static __attribute__((noinline)) guint add_lock(Tally *tally, uint32_t object) {
    LockStats *stats = tally->stats;
    const char *name = trace_object_name(tally->trace, object);
    guint group = GPOINTER_TO_UINT(g_hash_table_lookup(tally->groups_by_name, name));
    if (group == 0) {
        group =
            g_array_append_vals(stats->groups, &(LockGroup){.name = name, .busiest = stats->locks->len}, 1)
                ->len;
        g_hash_table_insert(tally->groups_by_name, (char *)name, GUINT_TO_POINTER(group));
    }
    group_at(tally, group - 1)->lock_count++;
    return g_array_append_vals(stats->locks, &(LockStat){.object = object, .group = group - 1}, 1)->len;
}

static inline LockStat *lock_of(Tally *tally, uint32_t object) {
    uint64_t *lock = dense_map_at(&tally->stats->by_object, object);
    *lock = *lock ?: add_lock(tally, object);
    return &g_array_index(tally->stats->locks, LockStat, *lock - 1);
}

static guint add_site(GArray *sites, uint32_t group, uint32_t id) {
    return g_array_append_vals(sites, &(LockSite){.site = id, .group = group}, 1)->len;
}

static LockSite *site_in(GArray *sites, IdMap *positions, uint32_t group, uint32_t id) {
    uint64_t *position = idmap_at(positions, (uint64_t)group * WIRE_MAX_SITES + id);
    *position = *position ?: add_site(sites, group, id);
    return &g_array_index(sites, LockSite, *position - 1);
}

static inline LockSite *holding_site(Tally *tally, uint32_t group, uint32_t id) {
    GArray *sites = tally->stats->holding_sites;
    uint32_t *position = &group_at(tally, group)->top_holding;
    *position = *position ?: add_site(sites, group, id);
    LockSite *first = &g_array_index(sites, LockSite, *position - 1);
    return first->site == id ? first : site_in(sites, &tally->holding_sites, group, id);
}

static inline void count_at_site(LockSite *site, int64_t count, int64_t ns) {
    site->count += count;
    site->longest_ns = MAX(site->longest_ns, ns);
    add_lock_time(&site->ns, ns);
}

/* A thread's time without a CPU, summed up to the end of each stretch of it. */
typedef struct Preemption {
    int64_t start_ns;
    int64_t end_ns;
    int64_t total_ns;
} Preemption;

static GArray *find_preemptions(Trace *trace, const TraceThread *thread) {
    GArray *found = g_array_new(FALSE, FALSE, sizeof(Preemption));
    g_autoptr(States) states = states_new(trace, thread, 0, INT64_MAX);
    int64_t total_ns = 0;
    for (const StateInterval *interval; (interval = states_next(states));) {
        if (interval->state != STATE_READY)
            continue;
        total_ns += interval->end_ns - interval->start_ns;
        g_array_append_vals(found, &(Preemption){interval->start_ns, interval->end_ns, total_ns}, 1);
    }
    return found;
}

static int64_t preempted_until(const GArray *preemptions, int64_t time_ns) {
    size_t begun =
        COUNT_EARLY(i, preemptions->len, g_array_index(preemptions, Preemption, i).start_ns < time_ns);
    const Preemption *last = begun ? &g_array_index(preemptions, Preemption, begun - 1) : NULL;
    return last ? last->total_ns - MAX(last->end_ns - time_ns, 0) : 0;
}

/* Waking a waiter often costs the holder its CPU, so an average over its work would understate this. */
static double preempted_share(Analysis *analysis, const TraceThread *thread, GArray **preemptions,
                              const HoldEvent *event) {
    int64_t start_ns = event->hold.start;
    if (scheduler_access(analysis->trace) < SCHEDULER_OWN)
        return graph_ready_share(graph_of(analysis), thread->index, start_ns, event->end_ns);
    if (!*preemptions)
        *preemptions = find_preemptions(analysis->trace, thread);
    return (double)(preempted_until(*preemptions, event->end_ns) - preempted_until(*preemptions, start_ns)) /
           (double)(event->end_ns - start_ns);
}

static void count_holds(Tally *tally, Analysis *analysis, const TraceThread *thread) {
    g_autoptr(GArray) preemptions = NULL;
    const Selection *selection = &analysis->selection;
    g_auto(HoldReader) reader;
    hold_reader_init(&reader, analysis->trace, thread, selection->from_ns, selection->to_ns);
    for (HoldEvent event; hold_reader_next(&reader, &event);) {
        int64_t ns = event.acquired ? 0 : selection_overlap_ns(selection, event.hold.start, event.end_ns);
        int64_t preempted_ns =
            ns < SHORTEST_PREEMPTION_NS
                ? 0
                : (int64_t)((double)ns * preempted_share(analysis, thread, &preemptions, &event));
        LockStat *lock = lock_of(tally, event.hold.lock);
        add_lock_time(&lock->hold_ns, ns);
        add_lock_time(&lock->exclusive_ns, event.hold.shared ? 0 : ns - preempted_ns);
        LockGroup *group = group_at(tally, lock->group);
        group->use.acquisitions += event.acquired;
        add_lock_time(&group->use.hold_ns, ns);
        add_lock_time(&group->preempted_ns, preempted_ns);
        if (event.acquired || ns > 0)
            count_at_site(holding_site(tally, lock->group, event.hold.site), event.acquired, ns);
    }
}

static void count_waits(Tally *tally, Analysis *analysis, WaitStream *stream) {
    for (const BlockedWait *wait; (wait = wait_stream_next(stream));) {
        if (!kind_is_lock(wait->kind))
            continue;
        int64_t ns = selection_overlap_ns(&analysis->selection, wait->start_ns, wait->end_ns);
        uint32_t group = lock_of(tally, wait->object)->group;
        group_at(tally, group)->use.contended++;
        add_lock_time(&group_at(tally, group)->use.wait_ns, ns);
        count_at_site(site_in(tally->stats->waiting_sites, &tally->waiting_sites, group, wait->site), 1, ns);
    }
}

static void find_leaders(const Tally *tally) {
    const LockStats *stats = tally->stats;
    for (guint i = 0; i < stats->locks->len; i++) {
        const LockStat *lock = &g_array_index(stats->locks, LockStat, i);
        LockGroup *group = group_at(tally, lock->group);
        if (lock->hold_ns > busiest_lock(stats, group)->hold_ns)
            group->busiest = i;
    }
    for (guint i = 0; i < stats->holding_sites->len; i++) {
        const LockSite *site = &g_array_index(stats->holding_sites, LockSite, i);
        LockGroup *group = group_at(tally, site->group);
        if (site->ns > g_array_index(stats->holding_sites, LockSite, group->top_holding - 1).ns)
            group->top_holding = i + 1;
    }
}

static void *compute(Analysis *analysis) {
    LockStats *stats = g_new(LockStats, 1);
    *stats =
        (LockStats){g_array_new(FALSE, FALSE, sizeof(LockStat)), g_array_new(FALSE, FALSE, sizeof(LockGroup)),
                    g_array_new(FALSE, FALSE, sizeof(LockSite)), g_array_new(FALSE, FALSE, sizeof(LockSite))};
    Tally tally = {stats, analysis->trace, g_hash_table_new(g_str_hash, g_str_equal)};
    /* What finding the waits takes for a while is given back before the tallies grow. */
    g_autoptr(WaitStream) waits = wait_stream_of_locks(analysis, &analysis->selection);
    const GPtrArray *threads = analysis->selection.threads;
    for (guint i = 0; i < threads->len; i++)
        count_holds(&tally, analysis, threads->pdata[i]);
    count_waits(&tally, analysis, waits);
    find_leaders(&tally);
    g_hash_table_unref(tally.groups_by_name);
    idmap_clear(&tally.holding_sites);
    idmap_clear(&tally.waiting_sites);
    return stats;
}

static void free_stats(void *data) {
    LockStats *stats = data;
    g_array_unref(stats->locks);
    g_array_unref(stats->groups);
    g_array_unref(stats->holding_sites);
    g_array_unref(stats->waiting_sites);
    dense_map_clear(&stats->by_object);
    g_free(stats);
}

const LockStats *lock_stats_of(Analysis *analysis) {
    static const SharedResult kind = {compute, free_stats};
    return analysis_result(analysis, &kind);
}
