/* What to say of a run without findings: where its time went, and so what would still help. */
#include "analysis/costs/cores.h"
#include "analysis/costs/critical_path.h"
#include "analysis/costs/places.h"
#include "analysis/costs/trust.h"
#include "analysis/events/states.h"
#include "analysis/findings/remedies.h"
#include "analysis/graph/lock_stats.h"
#include "analysis/io/file_stats.h"
#include "analysis/profile/profile_samples.h"
#include "analysis/realtime/task_stats.h"
#include "model/units.h"

#define LEAST_SHARE_TO_TELL 0.25
#define LEAST_SHARE_OF_PLACE 0.1
#define LEAST_SHARE_UNDER_LOCK 0.75

enum {
    MOST_PLACES = 2
};

typedef struct Hotspot {
    const char *name;
    double ns;
} Hotspot;

/* Fills `top` with the names that have most of the critical path's work, and returns all of that work. */
static double find_hotspots(Analysis *analysis, Hotspot top[MOST_PLACES]) {
    const GPtrArray *places = places_of(analysis);
    g_auto(IdMap) by_name = {0};
    double all_ns = 0;
    for (guint i = 0; i < places->len; i++) {
        const Place *place = places->pdata[i];
        all_ns += place->self.ns[COST_PATH];
        if (place->kind != PLACE_UNNAMED)
            *idmap_at(&by_name, (uintptr_t)place->name) += (uint64_t)whole_ns(place->self.ns[COST_PATH]);
    }
    for (Hotspot *spot = top; spot < top + MOST_PLACES; spot++) {
        for (guint i = 0; i < places->len; i++) {
            const char *name = ((const Place *)places->pdata[i])->name;
            double ns = (double)idmap_get(&by_name, (uintptr_t)name);
            *spot = ns > spot->ns ? (Hotspot){name, ns} : *spot;
        }
        *idmap_at(&by_name, (uintptr_t)spot->name) = 0;
    }
    return MAX(all_ns, 1);
}

static bool was_kept_from_cores(const Cores *cores) {
    return cores->ns[USE_CPU] > LEAST_SHARE_TO_TELL * cores->available_ns;
}

/* Threads that share a core seldom wait for a lock, though on more cores they would do little else. */
static const char *lock_over_work(Analysis *analysis) {
    const Cores *cores = cores_of(analysis);
    if (!was_kept_from_cores(cores))
        return NULL;
    const LockStats *stats = lock_stats_of(analysis);
    for (guint i = 0; i < stats->groups->len; i++) {
        const LockGroup *group = lock_group_at(stats, i);
        if ((double)busiest_lock(stats, group)->exclusive_ns > LEAST_SHARE_UNDER_LOCK * cores->ns[USE_WORK])
            return group->name;
    }
    return NULL;
}

static void tell_work(Analysis *analysis, bool is_all, GString *text) {
    const Cores *cores = cores_of(analysis);
    Hotspot top[MOST_PLACES] = {0};
    double all_ns = find_hotspots(analysis, top);
    bool is_spread = top[0].ns < LEAST_SHARE_OF_PLACE * all_ns;
    g_autofree char *first = is_spread ? NULL : function_text(top[0].name);
    if (is_spread)
        g_string_append(text, "; no one function sets its pace");
    else
        g_string_append_printf(text, "; %s of the work that sets its pace is in %s",
                               share_text(top[0].ns / all_ns).text, first);
    if (top[0].ns < all_ns / 2 && top[1].ns >= LEAST_SHARE_OF_PLACE * all_ns) {
        g_autofree char *second = function_text(top[1].name);
        g_string_append_printf(text, " and %s in %s", share_text(top[1].ns / all_ns).text, second);
    }
    bool is_parallel = cores->parallel_ns > cores->ns[USE_WORK] / 2;
    const char *lock = is_parallel ? lock_over_work(analysis) : NULL;
    if (lock)
        g_string_append_printf(
            text, "; most of its work is under %s, so more cores will not help (see section locks)", lock);
    else
        g_string_append_printf(text, ", so %sless work%s%s will help", is_all ? "only " : "",
                               top[0].ns < all_ns / 2 ? "" : " there",
                               is_parallel ? " or more cores" : ", or threads to share it,");
}

static void tell_io(Analysis *analysis, double share, GString *text) {
    g_string_append_printf(text, "; I/O takes %s of the run", share_text(share).text);
    const GPtrArray *files = file_stats(analysis);
    const FileStats *first = NULL;
    int64_t all_ns = 0;
    for (guint i = 0; i < files->len; i++) {
        const FileStats *file = files->pdata[i];
        /* The time on a pipe or socket is a wait for the other end. */
        if (file->kind != OBJECT_FILE)
            continue;
        first = first ?: file;
        all_ns = MIN(all_ns + file->time_ns, MAX_TICKS);
    }
    if (first && first->time_ns > all_ns / 2)
        g_string_append_printf(text, ", most of it on %s", first->path);
    g_string_append(text, " (see section io)");
}

/* Says whether it has any. */
static bool tell_tasks(Analysis *analysis, GString *text) {
    const GArray *tasks = task_stats_of(analysis);
    TaskStats sum = {0};
    int64_t worst_ns = 0;
    for (guint i = 0; i < tasks->len; i++) {
        const TaskStats *stats = &g_array_index(tasks, TaskStats, i);
        sum.jobs += stats->jobs;
        sum.misses += stats->misses;
        worst_ns = MAX(worst_ns,
                       stats->spreads[MEASURE_LATENCY].count ? stats->spreads[MEASURE_LATENCY].worst_ns : 0);
    }
    if (sum.jobs == 0)
        return false;
    g_string_append_printf(text, "; its %u task%s ran %s job%s, ", tasks->len, plural(tasks->len),
                           count_text((int64_t)sum.jobs).text, plural((int64_t)sum.jobs));
    if (sum.misses > 0)
        g_string_append_printf(text, "of which the system made %s late",
                               count_text((int64_t)sum.misses).text);
    else
        g_string_append(text, "none of them late");
    if (worst_ns > 0)
        g_string_append_printf(text, ", and the slowest wake-up took %s", duration_text(worst_ns).text);
    g_string_append(text, " (see section realtime)");
    return true;
}

static void tell_healthy(Analysis *analysis, GString *text) {
    const CriticalPath *path = critical_path_of(analysis);
    const int64_t *waits = path->wait_ns;
    double run_ns = (double)MAX(analysis_duration_ns(analysis), 1);
    double least_ns = MAX(LEAST_SHARE_TO_TELL * (run_ns - (double)path->ready_ns), 1);
    g_string_append(text, "nothing to fix");
    bool has_tasks = tell_tasks(analysis, text);
    double io_ns = (double)waits[NODE_IO];
    double outside_ns = (double)waits[NODE_MESSAGE] + (double)waits[NODE_FULL] + (double)waits[NODE_POLL] +
                        (double)waits[NODE_SIGNAL];
    double timer_ns = (double)waits[NODE_TIMER];
    double pacing_ns = 0;
    for (uint32_t i = 0; i < graph_of(analysis)->thread_count; i++)
        pacing_ns += (double)path->work_ns[i];
    if (cores_of(analysis)->ns[USE_WORK] > least_ns && pacing_ns > LEAST_SHARE_OF_PLACE * least_ns)
        tell_work(analysis, MAX(io_ns, MAX(outside_ns, timer_ns)) <= least_ns, text);
    if (io_ns > least_ns)
        tell_io(analysis, io_ns / run_ns, text);
    if (timer_ns > least_ns && !has_tasks)
        g_string_append_printf(text, "; it sleeps for %s of the run (see section path)",
                               share_text(timer_ns / run_ns).text);
    if (outside_ns > least_ns && !has_tasks)
        g_string_append_printf(
            text, "; it waits for the outside world or a timeout for %s of the run (see section waits)",
            share_text(outside_ns / run_ns).text);
}

/* Whether most of the waits that no call shows are of the kind that the kernel makes for a device. The
 * parent of a vfork waits in the same way, but its child ends that. */
static bool unseen_is_disk(Analysis *analysis) {
    const Selection *window = &analysis->selection;
    double disk_ns = 0;
    double unseen_ns = 0;
    for (guint i = 0; i < window->threads->len; i++) {
        const TraceThread *thread = window->threads->pdata[i];
        const double *own_ns = cores_of(analysis)->threads[thread->index].own_ns;
        g_autoptr(States) states = states_new(analysis->trace, thread, window->from_ns, window->to_ns);
        states_ignore_sleeps(states);
        for (const StateInterval *interval; (interval = states_next(states));)
            disk_ns += interval->uninterruptible && interval->by.kind != ACTOR_THREAD
                           ? (double)selection_overlap_ns(window, interval->start_ns, interval->end_ns)
                           : 0;
        disk_ns -= own_ns[USE_IO];
        unseen_ns += own_ns[USE_UNSEEN];
    }
    return disk_ns > unseen_ns / 2;
}

static void tell_unseen(Analysis *analysis, GString *text) {
    g_string_append(
        text, unseen_is_disk(analysis)
                  ? "no finding; it waits for the disk outside reads and writes, as in stat, a folder's "
                    "listing or a page fault"
                  : "no finding, but Weft cannot see what its threads wait for, so there may be a fault");
    double share = 0;
    const char *function = most_sampled_function(analysis, &share);
    g_autofree char *name = function ? function_text(function) : NULL;
    if (name)
        g_string_append_printf(text, "; %s of its CPU time is in %s (see section profile)",
                               share_text(share).text, name);
}

/* For how long before the end all the threads that were left had been waiting for one another. */
static int64_t stalled_ns(Analysis *analysis) {
    const Graph *graph = graph_of(analysis);
    int64_t from_ns = 0;
    bool is_waiting = false;
    for (uint32_t i = 0; i < graph->thread_count; i++) {
        const Node *end = graph_last(graph, i);
        bool is_stuck = end[-1].open && end[-1].kind >= NODE_MUTEX && end[-1].kind <= NODE_CHILD;
        is_waiting |= is_stuck && end[-1].kind < NODE_JOIN;
        from_ns = MAX(from_ns, is_stuck ? end[-1].arrive_ns : end->leave_ns);
    }
    return is_waiting ? selection_overlap_ns(&analysis->selection, from_ns, analysis->trace->end_ns) : 0;
}

char *healthy_text(Analysis *analysis) {
    const Cores *cores = cores_of(analysis);
    const Trace *trace = analysis->trace;
    GString *text = g_string_new(NULL);
    int64_t stall_ns = stalled_ns(analysis);
    if ((double)stall_ns > LEAST_SHARE_TO_TELL * (double)analysis_duration_ns(analysis))
        g_string_printf(text,
                        "no finding, but for its last %s every thread waited for another, as after a lost "
                        "wake-up (see section ending)",
                        duration_text(stall_ns).text);
    else if ((trace->blind_spots->len > 0 && trust_recorded_events(trace) == 0) ||
             cores->ns[USE_UNSEEN] > LEAST_SHARE_TO_TELL * (cores->available_ns - cores->ns[USE_CPU]))
        tell_unseen(analysis, text);
    else
        tell_healthy(analysis, text);
    g_autofree char *others = other_programs_text(trace);
    if (was_kept_from_cores(cores))
        g_string_append_printf(text, "; its threads were often kept from the cores%s%s (see section cpu)",
                               others ? ", since " : "", others ?: "");
    if (graph_of(analysis)->mpi && cores->ns[USE_COMMUNICATION] > LEAST_SHARE_TO_TELL * cores->available_ns)
        g_string_append_printf(text,
                               "; but communication takes %s of the cores, so fewer or smaller messages, or "
                               "work while they travel, would help (see section mpi)",
                               share_text(cores->ns[USE_COMMUNICATION] / cores->available_ns).text);
    return g_string_free(text, FALSE);
}
