/* Findings from the wait graph. The cost of each is the core time lost to it, divided among the cores that
 * the program has threads for: about what the run would gain if those cores were kept busy instead. */
#include "analysis/built_locks.h"
#include "analysis/cores.h"
#include "analysis/critical_path.h"
#include "analysis/file_stats.h"
#include "analysis/findings.h"
#include "analysis/holder_work.h"
#include "analysis/lock_stats.h"
#include "analysis/places.h"
#include "analysis/prediction.h"
#include "analysis/remedies.h"
#include "analysis/roles.h"
#include "model/units.h"
#include "store/names.h"

#define LEAST_OWN_SHARE_OF_HOLDS 0.25
/* A thread that causes this much of its role's loss is named alone. */
#define LEAST_SHARE_OF_ONE 0.7
/* Serial code is only a finding in a program that does this share of its work in parallel. */
#define LEAST_PARALLEL_SHARE 0.03
/* A stage is only the bottleneck if it is at work for this share of its life. */
#define LEAST_LOAD_OF_BOTTLENECK 0.5
/* On a pipe or socket, the rest of a small call's time is waiting for the other end. */
#define MOST_NS_OF_SMALL_CALL 3000.0

enum {
    FEWEST_SMALL_CALLS = 1000
};

typedef struct Search {
    Analysis *analysis;
    const Graph *graph;
    const Cores *cores;
    const Roles *roles;
    const CriticalPath *path;
    GArray *findings;
    double run_ns;
    double busy_ns;  /* of all threads */
    double least_ns; /* that a finding must cost */
} Search;

/* What the threads of one role did and caused. */
typedef struct Culprit {
    uint32_t role;
    uint32_t worst; /* the thread that caused most */
    double lost_ns;
    double path_ns;
} Culprit;

static void add_finding(Search *search, Finding finding, const char *change, int64_t predicted_ns) {
    add_with_gain(search->analysis->trace, search->findings, finding, change, predicted_ns);
}

static int64_t run_less(const Search *search, double gain_ns) {
    return search->analysis->trace->end_ns - whole_ns(gain_ns);
}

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
    if (!longest)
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

static void find_locks(Search *search) {
    if (!may_have_costly_lock(search))
        return;
    const LockStats *stats = lock_stats_of(search->analysis);
    g_auto(IdMap) lost_by_group = {0};
    for (guint i = 0; i < stats->locks->len; i++) {
        const LockStat *lock = &g_array_index(stats->locks, LockStat, i);
        if (lock_group_at(stats, lock->group)->use.contended > 0)
            *idmap_at(&lost_by_group, lock->group) += idmap_get(&search->cores->lock_costs, lock->object);
    }
    for (guint i = 0; i < stats->groups->len; i++) {
        const LockGroup *group = lock_group_at(stats, i);
        /* A lock that is hardly held but by preempted threads is not at fault. */
        double own_share = 1 - (double)group->preempted_ns / (double)MAX(group->use.hold_ns, 1);
        double lost_ns = (double)idmap_get(&lost_by_group, i) * MIN(own_share / LEAST_OWN_SHARE_OF_HOLDS, 1);
        double cost_ns = lock_cost_ns(search, lost_ns, (double)busiest_lock(stats, group)->exclusive_ns,
                                      (double)group->use.wait_ns);
        if (cost_ns >= search->least_ns)
            report_lock(search, stats, group, cost_ns);
    }
}

static void report_built_lock(Search *search, const BuiltLock *lock, double cost_ns) {
    const Node *longest = lock->longest;
    GString *evidence = g_string_new(NULL);
    g_string_printf(evidence, "%s%s is held or wanted for %s of the run; %u thread%s wait%s for it",
                    lock->is_interpreters ? "" : "The lock built on ", lock->name,
                    share_text(MIN(lock->used_ns / search->run_ns, 1)).text, lock->waiters,
                    plural(lock->waiters), lock->waiters == 1 ? "s" : "");
    const char *place = trace_site_label(search->analysis->trace, longest->site);
    if (!lock->is_interpreters && !strstr(lock->name, place))
        g_string_append_printf(evidence, ", longest in %s", place);
    g_string_append_printf(evidence, ", for %s in all.", duration_text(whole_ns(lock->wait_ns)).text);
    Finding finding = {
        "lock-contention",
        g_strdup(lock->name),
        whole_ns(cost_ns),
        g_string_free(evidence, FALSE),
        g_strdup(
            lock->is_interpreters
                ? "Only one thread runs Python code at a time: use processes, or do the work in a library "
                  "that releases the lock."
                : "Move work out from under it, take it less often, or split the data among several locks."),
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
        if (cost_ns >= search->least_ns)
            report_built_lock(search, lock, cost_ns);
    }
}

/* The finding, without its texts. It shows best in the worst thread's costliest stretch of work. */
static Finding finding_on(const Search *search, const char *kind, const Culprit *culprit, const float *costs,
                          double cost_ns) {
    const Graph *graph = search->graph;
    uint32_t worst = graph->first_node[culprit->worst];
    for (uint32_t i = worst; i < graph->first_node[culprit->worst + 1]; i++)
        worst = costs[i] > costs[worst] ? i : worst;
    return (Finding){kind,
                     .cost_ns = whole_ns(cost_ns),
                     .section = "path",
                     .from_ns = node_work_start_ns(&graph->nodes[worst]),
                     .to_ns = graph->nodes[worst].arrive_ns,
                     .thread = graph_thread(graph, culprit->worst)};
}

/* ", mostly in ...", or nothing. */
static char *whereabouts(const Search *search, const Place *place, Cost cost, double lost_ns) {
    g_autofree char *text = place ? name_and_line(search->analysis->trace, place->name, place->site) : NULL;
    return place ? g_strdup_printf(", %s in %s",
                                   place->total.ns[cost] * 2 > lost_ns ? "mostly" : "much of it", text)
                 : g_strdup("");
}

static char *label_of(const Search *search, const Culprit *culprit) {
    return distinct_label(search->roles, search->analysis->trace, culprit->worst);
}

/* A name that the program chose says most, and a function says more than a thread's number. */
static char *subject_of(const Search *search, const Culprit *culprit, const Place *place,
                        bool prefer_thread) {
    const TraceThread *thread = graph_thread(search->graph, culprit->worst);
    bool is_other_program = strcmp(thread->process->name, graph_thread(search->graph, 0)->process->name) != 0;
    bool names_thread = has_own_name(thread) || (is_main_thread(thread) && is_other_program);
    if (place && !(names_thread && (prefer_thread || place->kind == PLACE_SAMPLED)))
        return g_strdup(place->name);
    return g_strdup(search->roles->thread_labels[culprit->worst]);
}

static void report_serial(Search *search, const Culprit *culprit, double cost_ns) {
    const Cores *cores = search->cores;
    const Graph *graph = search->graph;
    double most_ns = 0;
    for (uint32_t i = 0; i < graph->thread_count; i++)
        most_ns = MAX(most_ns, cores->threads[i].busy_ns);
    if (cores->parallel_ns < LEAST_PARALLEL_SHARE * cores->ns[USE_WORK] ||
        search->busy_ns - most_ns < LEAST_PARALLEL_SHARE * search->busy_ns)
        return;
    g_autoptr(Change) change = change_new(search->analysis);
    int64_t alone_ns = 0;
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        if (cores->serial_costs[i] <= 0 || search->roles->of_thread[node->thread] != culprit->role)
            continue;
        alone_ns +=
            selection_overlap_ns(&search->analysis->selection, node_work_start_ns(node), node->arrive_ns);
        change_stretch(change, graph_thread(graph, node->thread), node_work_start_ns(node), node->arrive_ns,
                       2);
    }
    const Place *place =
        place_to_blame(places_of(search->analysis), culprit->role, COST_SERIAL, culprit->lost_ns);
    g_autofree char *where = whereabouts(search, place, COST_SERIAL, culprit->lost_ns);
    bool is_one =
        cores->threads[culprit->worst].caused_ns[USE_SERIAL] > LEAST_SHARE_OF_ONE * culprit->lost_ns;
    g_autofree char *label = label_of(search, culprit);
    Finding finding = finding_on(search, "serial-section", culprit, cores->serial_costs, cost_ns);
    finding.subject = subject_of(search, culprit, place, false);
    finding.evidence = g_strdup_printf(
        "%s %s for %s, %s of the run%s.", is_one ? label : role_of(search->roles, culprit->worst)->label,
        is_one ? "runs alone" : "run one at a time", duration_text(alone_ns).text,
        share_text(MIN((double)alone_ns / search->run_ns, 1)).text, where);
    finding.remedy = g_strdup("Split that work among threads, or overlap it with the parallel part.");
    add_finding(search, finding, "With it twice as fast", change_predict(change));
}

static void report_imbalance(Search *search, const Culprit *culprit, double cost_ns) {
    const Place *place =
        place_to_blame(places_of(search->analysis), culprit->role, COST_UNEVEN, culprit->lost_ns);
    g_autofree char *where = whereabouts(search, place, COST_UNEVEN, culprit->lost_ns);
    const ThreadUse *worst = &search->cores->threads[culprit->worst];
    bool is_alone = worst->caused_ns[USE_IMBALANCE] > LEAST_SHARE_OF_ONE * culprit->lost_ns;
    g_autofree char *label = label_of(search, culprit);
    Finding finding = finding_on(search, "load-imbalance", culprit, search->cores->uneven_costs, cost_ns);
    finding.subject = subject_of(search, culprit, place, is_alone);
    GString *evidence = g_string_new(NULL);
    if (is_alone)
        g_string_printf(evidence, "%s is still at work when the others are done", label);
    else
        g_string_printf(evidence, "%s take turns at finishing late",
                        role_of(search->roles, culprit->worst)->label);
    if (is_alone && worst->late_stints > 1)
        g_string_append_printf(evidence, ", in %s rounds", count_text(worst->late_stints).text);
    g_string_append_printf(evidence, "%s; that leaves cores idle for %s in all.", where,
                           duration_text(whole_ns(culprit->lost_ns)).text);
    finding.evidence = g_string_free(evidence, FALSE);
    finding.remedy =
        g_strdup("Cut the work into smaller pieces that threads take as they go, the longest first.");
    add_finding(search, finding, "With the work spread evenly", run_less(search, cost_ns));
}

/* Threads of the same role that are nearly as busy make up the stage, and it can gain only until the busiest
 * other thread, or the number of cores, sets the pace. */
static void report_bottleneck(Search *search, const Culprit *culprit, double cost_ns) {
    const Graph *graph = search->graph;
    const ThreadUse *threads = search->cores->threads;
    double busy_ns = threads[culprit->worst].busy_ns;
    double next_ns = search->busy_ns / search->cores->count;
    g_autoptr(Change) change = change_new(search->analysis);
    uint32_t width = 0;
    for (uint32_t i = 0; i < graph->thread_count; i++) {
        if (search->roles->of_thread[i] == culprit->role && threads[i].busy_ns > 0.75 * busy_ns) {
            change_thread(change, graph_thread(graph, i), 2);
            width++;
        } else {
            next_ns = MAX(next_ns, threads[i].busy_ns);
        }
    }
    double life_ns = (double)selection_overlap_ns(&search->analysis->selection,
                                                  graph_first(graph, culprit->worst)->leave_ns,
                                                  graph_last(graph, culprit->worst)->leave_ns);
    double load = busy_ns / MAX(life_ns - threads[culprit->worst].own_ns[USE_CPU], 1);
    cost_ns = MIN(cost_ns, busy_ns - next_ns);
    if (cost_ns < search->least_ns || load < LEAST_LOAD_OF_BOTTLENECK)
        return;
    const Place *place =
        place_to_blame(places_of(search->analysis), culprit->role, COST_UNEVEN, culprit->lost_ns);
    g_autofree char *where = whereabouts(search, place, COST_UNEVEN, culprit->lost_ns);
    g_autofree char *label = label_of(search, culprit);
    g_autofree char *more = width > 1 ? g_strdup_printf(", with %u more like it,", width - 1) : g_strdup("");
    Finding finding =
        finding_on(search, "pipeline-bottleneck", culprit, search->cores->uneven_costs, cost_ns);
    finding.subject = subject_of(search, culprit, place, true);
    finding.section = "waits";
    finding.evidence = g_strdup_printf(
        "%s%s is the slowest stage: it is busy %s of the time%s, and the other stages wait for it.", label,
        more, share_text(MIN(load, 1)).text, where);
    finding.remedy =
        g_strdup("Make that stage faster, or run more copies of it; speeding up the others gains nothing.");
    add_finding(search, finding, "With it twice as fast", change_predict(change));
}

static void find_by_role(Search *search, CoreUse use, void (*report)(Search *, const Culprit *, double)) {
    guint count = search->roles->roles->len;
    g_autofree Culprit *culprits = g_new0(Culprit, count);
    const ThreadUse *threads = search->cores->threads;
    for (uint32_t i = 0; i < search->graph->thread_count; i++) {
        Culprit *culprit = &culprits[search->roles->of_thread[i]];
        if (culprit->lost_ns == 0 || threads[i].caused_ns[use] > threads[culprit->worst].caused_ns[use])
            culprit->worst = i;
        culprit->role = search->roles->of_thread[i];
        culprit->lost_ns += threads[i].caused_ns[use];
        culprit->path_ns += (double)search->path->work_ns[i];
    }
    for (const Culprit *culprit = culprits; culprit < culprits + count; culprit++) {
        /* Work that the end of the run did not wait for costs it nothing. */
        double cost_ns = MIN(culprit->lost_ns / search->cores->usable, culprit->path_ns);
        if (cost_ns >= search->least_ns)
            report(search, culprit, cost_ns);
    }
}

static void find_small_transfers(Search *search, const FileStats *file, const TransferStats *calls,
                                 const char *verb) {
    if (calls->small_calls < FEWEST_SMALL_CALLS || !calls->thread)
        return;
    double spent_ns = (double)calls->small_time_ns;
    if (file->kind != OBJECT_FILE)
        spent_ns = MIN(spent_ns, (double)calls->small_calls * MOST_NS_OF_SMALL_CALL);
    /* The calls were preempted as much as the rest of their thread, and threads may make them side by side.
     */
    const ThreadUse *thread = &search->cores->threads[calls->thread->index];
    double active_ns = thread->busy_ns + thread->own_ns[USE_IO];
    double cost_ns = MIN(spent_ns * active_ns / MAX(active_ns + thread->own_ns[USE_CPU], 1), active_ns);
    if (cost_ns < search->least_ns)
        return;
    Finding finding = {"small-io",
                       g_strdup(file->path),
                       whole_ns(cost_ns),
                       g_strdup_printf("%s %s %s %s times, about %s at a time, from %s; those calls take %s.",
                                       search->roles->thread_labels[calls->thread->index], verb, file->path,
                                       count_text(calls->small_calls).text,
                                       bytes_text(calls->typical_bytes).text,
                                       trace_site_label(search->analysis->trace, calls->busiest_site),
                                       duration_text(whole_ns(spent_ns)).text),
                       g_strdup("Buffer the data and move it in large blocks."),
                       .section = "io",
                       .from_ns = calls->first_ns,
                       .to_ns = calls->last_ns,
                       .thread = calls->thread};
    add_finding(search, finding, "With 64 kB at a time", run_less(search, cost_ns));
}

void graph_findings(Analysis *analysis, GArray *findings) {
    if (trace_fact(analysis->trace, FACT_NO_WAITS) || (double)analysis_duration_ns(analysis) < LEAST_COST_NS)
        return;
    Search search = {analysis,
                     graph_of(analysis),
                     cores_of(analysis),
                     roles_of(analysis),
                     critical_path_of(analysis),
                     findings,
                     .run_ns = (double)MAX(analysis_duration_ns(analysis), 1)};
    for (uint32_t i = 0; i < search.graph->thread_count; i++)
        search.busy_ns += search.cores->threads[i].busy_ns;
    /* Costs leave out the time that other programs took, so the run that they are held against does too. */
    double undisturbed_ns =
        MAX(search.run_ns - (double)search.path->ready_ns, search.busy_ns / search.cores->count);
    search.least_ns = MAX(LEAST_SHARE_OF_RUN * undisturbed_ns, LEAST_COST_NS);
    if (search.run_ns < search.least_ns)
        return;
    find_locks(&search);
    find_built_locks(&search);
    find_by_role(&search, USE_SERIAL, report_serial);
    find_by_role(&search, USE_IMBALANCE, report_imbalance);
    find_by_role(&search, USE_COMMUNICATION, report_bottleneck);
    const GPtrArray *files = file_stats(analysis);
    for (guint i = 0; i < files->len; i++) {
        const FileStats *file = files->pdata[i];
        find_small_transfers(&search, file, &file->reads, "reads");
        find_small_transfers(&search, file, &file->writes, "writes to");
    }
}
