/* `lock-contention`, for locks whose holds are recorded and for those that a program builds itself. */
#include "analysis/costs/built_locks.h"
#include "analysis/costs/idle_holds.h"
#include "analysis/costs/prediction.h"
#include "analysis/findings/search.h"
#include "analysis/graph/holder_work.h"
#include "analysis/graph/lock_stats.h"
#include "model/units.h"
#include "store/names.h"

#define LEAST_OWN_SHARE_OF_HOLDS 0.25

/* Each finding takes a pass over the run, and in a hang every thread may hold a costly lock. */
enum {
    MOST_HELD_LOCKS = 20
};

static const Node *longest_wait_for(const Search *search, const LockGroup *group, const LockStats *stats,
                                    uint32_t *waiters) {
    const Node *longest = NULL;
    int64_t longest_ns = 0;
    const Node *last = NULL;
    for (const Node *node = search->graph->nodes; node < search->graph->nodes + search->graph->node_count;
         node++) {
        int64_t ns = selection_overlap_ns(&search->analysis->selection, node->arrive_ns, node->leave_ns);
        if (ns == 0 || !node_is_lock(node) || lock_group_of(stats, node->object) != group)
            continue;
        *waiters += !last || last->thread != node->thread;
        last = node;
        if (ns > longest_ns) {
            longest = node;
            longest_ns = ns;
        }
    }
    return longest;
}

static void report_lock(Search *search, const LockStats *stats, const LockGroup *group, double cost_ns) {
    uint32_t waiters = 0;
    const Node *longest = longest_wait_for(search, group, stats, &waiters);
    if (!longest || is_held_while_idle(search->graph, longest))
        return;
    Trace *trace = search->analysis->trace;
    GString *evidence = g_string_new(NULL);
    if (group->lock_count > 1)
        g_string_printf(evidence, "The busiest of %s locks named ", count_text(group->lock_count).text);
    g_string_append_printf(
        evidence, "%s is held for %s of the run", group->name,
        share_text(MIN((double)busiest_lock(stats, group)->hold_ns / search->run_ns, 1)).text);
    const LockSite *top = top_holding_site(stats, group);
    if (top)
        g_string_append_printf(evidence, ", %s from %s",
                               top->ns * 2 > group->use.hold_ns ? "mostly" : "most of all",
                               trace_site_label(trace, top->site));
    g_string_append_printf(evidence, "; %u thread%s %s%s behind it, for %s in all.", waiters, plural(waiters),
                           longest->kind == NODE_SPINLOCK ? "spin" : "queue", waiters == 1 ? "s" : "",
                           duration_text(group->use.wait_ns).text);
    const char *function = holder_main_function(search->analysis, group);
    if (function)
        g_string_append_printf(evidence, " Its holders mostly run %s.", function);
    /* Holds that are shorter than a wake-up cost by changing hands, and shortening them gains little. */
    bool is_brief = group->use.hold_ns < group->use.acquisitions * 1000;
    Finding finding = {
        "lock-contention",
        g_strdup(group->name),
        whole_ns(cost_ns),
        g_string_free(evidence, FALSE),
        g_strdup(is_brief ? "Its holds are brief, so take it less often: batch the updates, or give "
                            "each thread its own data."
                          : "Move work out from under it, or split the data among several locks."),
        .section = "locks",
        .from_ns = longest->arrive_ns,
        .to_ns = longest->leave_ns,
        .thread = graph_thread(search->graph, longest->thread)};
    if (is_brief) {
        add_finding(search, finding, "With half the waiting", run_less(search, cost_ns / 2));
        return;
    }
    g_autoptr(Change) change = change_new(search->analysis);
    change_lock(change, group->name, 2);
    add_finding(search, finding, "Holding it half as long", change_predict(change));
}

static double lock_cost_ns(const Search *search, double lost_ns, double exclusive_ns, double wait_ns) {
    /* On a crowded machine its waits look like waits for a CPU, but no run is shorter than its holds. */
    double least_ns = exclusive_ns - search->busy_ns / search->cores->usable;
    /* With n threads in the queue on average, the run can at best be n + 1 times as fast. */
    double queued = wait_ns / search->run_ns;
    return MIN(MAX(lost_ns / search->cores->usable, least_ns), search->run_ns * queued / (queued + 1));
}

/* No group of locks costs more than was waited for it, and this is far cheaper to tell than their holds. */
static bool may_have_costly_lock(const Search *search) {
    const Graph *graph = search->graph;
    g_auto(IdMap) name_hashes = {0};
    g_auto(IdMap) waits_by_name = {0};
    uint64_t most_ns = 0;
    double folded_ns = 0;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        folded_ns += graph->quantum_ns > 0 ? (double)node_work_ns(node) * node->folded_share : 0;
        if (!node_is_lock(node) || !node->blocked)
            continue;
        uint64_t *hash = idmap_at(&name_hashes, node->object);
        *hash = *hash ?: g_str_hash(trace_object_name(graph->trace, node->object));
        uint64_t waited_ns = *idmap_at(&waits_by_name, *hash) += (uint64_t)node_wait_ns(node);
        most_ns = MAX(most_ns, waited_ns);
    }
    return (double)most_ns + folded_ns >= search->least_ns;
}

static int64_t weigh_cost(void *costs_ns, size_t group) {
    return whole_ns(((const double *)costs_ns)[group]);
}

static void find_held_locks(Search *search) {
    if (!may_have_costly_lock(search))
        return;
    const LockStats *stats = lock_stats_of(search->analysis);
    g_auto(IdMap) lost_by_group = {0};
    for (guint i = 0; i < stats->locks->len; i++) {
        const LockStat *lock = &g_array_index(stats->locks, LockStat, i);
        if (lock_group_at(stats, lock->group)->use.contended > 0)
            *idmap_at(&lost_by_group, lock->group) += idmap_get(&search->cores->lock_costs, lock->object);
    }
    g_autofree double *costs_ns = g_new(double, stats->groups->len);
    for (guint i = 0; i < stats->groups->len; i++) {
        const LockGroup *group = lock_group_at(stats, i);
        /* A lock that is hardly held but by preempted threads is not at fault. */
        double own_share = 1 - (double)group->preempted_ns / (double)MAX(group->use.hold_ns, 1);
        double lost_ns = (double)idmap_get(&lost_by_group, i) * MIN(own_share / LEAST_OWN_SHARE_OF_HOLDS, 1);
        costs_ns[i] = lock_cost_ns(search, lost_ns, (double)busiest_lock(stats, group)->exclusive_ns,
                                   (double)group->use.wait_ns);
    }
    g_auto(Ranking) ranking = {stats->groups->len, weigh_cost, costs_ns};
    for (size_t place = 0; place < MIN(ranking.count, MOST_HELD_LOCKS); place++) {
        guint i = (guint)ranking_at(&ranking, place);
        if (costs_ns[i] >= search->least_ns)
            report_lock(search, stats, lock_group_at(stats, i), costs_ns[i]);
    }
}

static void report_built_lock(Search *search, const BuiltLock *lock, double cost_ns) {
    const Node *longest = lock->longest;
    bool is_runtimes = longest->kind == NODE_COND;
    GString *evidence = g_string_new(NULL);
    g_string_printf(evidence, "%s%s is held or wanted for %s of the run; %u thread%s wait%s for it",
                    is_runtimes       ? ""
                    : longest->parked ? "The "
                                      : "The lock built on ",
                    lock->name, share_text(MIN(lock->used_ns / search->run_ns, 1)).text, lock->waiters,
                    plural(lock->waiters), lock->waiters == 1 ? "s" : "");
    const char *place = trace_site_label(search->analysis->trace, longest->site);
    if (!is_runtimes && !strstr(lock->name, place))
        g_string_append_printf(evidence, ", longest in %s", place);
    g_string_append_printf(evidence, ", for %s in all.", duration_text(whole_ns(lock->wait_ns)).text);
    Finding finding = {
        "lock-contention",
        g_strdup(lock->name),
        whole_ns(cost_ns),
        g_string_free(evidence, FALSE),
        g_strdup(
            is_runtimes && !longest->parked
                ? "Only one thread runs Python code at a time: use processes, or do the work in a library "
                  "that releases the lock."
                : REMEDY_FOR_UNSEEN_HOLDS),
        .section = "waits",
        .from_ns = longest->arrive_ns,
        .to_ns = longest->leave_ns,
        .thread = graph_thread(search->graph, longest->thread)};
    add_finding(search, finding, "With no queue", run_less(search, cost_ns));
}

static void find_built_locks(Search *search) {
    g_autoptr(GArray) locks = built_locks(search->analysis);
    for (guint i = 0; i < locks->len; i++) {
        const BuiltLock *lock = &g_array_index(locks, BuiltLock, i);
        double exclusive_ns = MIN(lock->exclusive_ns, MIN(lock->used_ns, search->busy_ns));
        double cost_ns = lock_cost_ns(search, lock->lost_ns, exclusive_ns, lock->wait_ns + lock->waking_ns);
        if (cost_ns >= search->least_ns && !is_held_while_idle(search->graph, lock->longest))
            report_built_lock(search, lock, cost_ns);
    }
}

void find_locks(Search *search) {
    find_held_locks(search);
    find_built_locks(search);
}
