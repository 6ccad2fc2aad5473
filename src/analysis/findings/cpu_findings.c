/* The findings `oversubscription` and `migration-thrash`. */
#include "analysis/costs/board_trust.h"
#include "analysis/cpu/cpu_use.h"
#include "analysis/findings/remedies.h"
#include "model/cpu_list.h"
#include "model/units.h"

/* A slice is crowded when this many threads want each CPU. */
#define CROWDED 1.4
#define LEAST_CROWDED_SHARE 0.3

enum {
    SHORTEST_CROWDING_NS = 20000000,
    FEWEST_THRASHING_MIGRATIONS = 50,
    LONGEST_THRASHING_STAY_NS = 5000000
};

typedef struct Crowding {
    int64_t dur_ns;
    double runnable_ns;
    int worst_slice;
} Crowding;

static Crowding measure_crowding(const CpuUse *cores, double capacity) {
    Crowding crowding = {0};
    for (int slice = 0; slice < CORE_SLICES; slice++) {
        int64_t runnable_ns = cores->runnable_slices_ns[slice];
        if (runnable_ns > cores->runnable_slices_ns[crowding.worst_slice])
            crowding.worst_slice = slice;
        if ((double)runnable_ns < CROWDED * capacity * (double)cores->slice_ns)
            continue;
        crowding.dur_ns += cores->slice_ns;
        crowding.runnable_ns += (double)runnable_ns;
    }
    return crowding;
}

/* Where other programs hold the CPUs, even a thread with little to do is ready for much of its life. This is
 * the share of the program's wish for CPUs that would be left if no thread had to wait for one. */
static double own_share_of_demand(const CpuUse *cores) {
    double own_ns = 0;
    for (guint i = 0; i < cores->threads->len; i++) {
        const int64_t *ns = g_array_index(cores->threads, ThreadUse, i).times.ns;
        double unhindered_ns = (double)(ns[STATE_RUNNING] + ns[STATE_BLOCKED] + ns[STATE_SLEEPING]);
        own_ns += (double)ns[STATE_RUNNING] * (1 + (double)ns[STATE_READY] / MAX(unhindered_ns, 1));
    }
    const int64_t *ns = cores->total.times.ns;
    return MAX(own_ns, 1) / (double)MAX(ns[STATE_RUNNING] + ns[STATE_READY], 1);
}

static const ThreadUse *greediest(const CpuUse *cores) {
    const ThreadUse *uses = (const ThreadUse *)cores->threads->data;
    const ThreadUse *most = uses;
    for (const ThreadUse *use = uses; use < uses + cores->threads->len; use++) {
        if (use->times.ns[STATE_RUNNING] + use->times.ns[STATE_READY] >
            most->times.ns[STATE_RUNNING] + most->times.ns[STATE_READY])
            most = use;
    }
    return most;
}

static char *crowding_remedy(bool quota_binds, double capacity, double wanted) {
    const char *more = quota_binds ? "Raise the quota" : "Give it more CPUs";
    int fitting = MAX((int)capacity, 1);
    if (wanted < CROWDED * fitting)
        return g_strdup_printf("%s.", more);
    return g_strdup_printf(
        "%s, or keep to %d busy thread%s, which helps if they spin or wait for each other.", more, fitting,
        plural(fitting));
}

static void find_oversubscription(const Trace *trace, const CpuUse *cores, GArray *findings) {
    int cpus = CPU_COUNT(&cores->allowed);
    int64_t throttled_ns = trace_fact_number(trace, FACT_THROTTLED, 0);
    bool quota_binds = cores->quota > 0 && cores->quota < cpus && throttled_ns > 0;
    double capacity = quota_binds ? cores->quota : cpus;
    g_autofree char *others = other_programs_text(trace);
    double own_share = others ? own_share_of_demand(cores) : 1;
    Crowding crowding = measure_crowding(cores, capacity / own_share);
    double share = (double)crowding.dur_ns / (double)(cores->slice_ns * CORE_SLICES);
    if (cpus == 0 || crowding.dur_ns < SHORTEST_CROWDING_NS || share < LEAST_CROWDED_SHARE)
        return;
    double wanted = own_share * crowding.runnable_ns / (double)crowding.dur_ns;
    g_autofree char *list = cpu_list_text(&cores->allowed);
    g_autofree char *limit =
        quota_binds ? g_strdup_printf("the cgroup's quota is %.2g CPUs and held them back for %s", capacity,
                                      duration_text(throttled_ns).text)
                    : g_strdup_printf("their affinity allows %d CPU%s (%s)", cpus, plural(cpus), list);
    int64_t from_ns = cores->from_ns + crowding.worst_slice * cores->slice_ns;
    Finding finding = {.kind = "oversubscription",
                       .subject = g_strdup(greediest(cores)->thread->process->name),
                       .cost_ns = (int64_t)((double)crowding.dur_ns * (1 - capacity / wanted)),
                       .evidence = g_strdup_printf(
                           "For %s of the run %.1f threads wanted a CPU at once, but %s%s%s.",
                           share_text(share).text, wanted, limit, others ? ", and " : "", others ?: ""),
                       .remedy = crowding_remedy(quota_binds, capacity, wanted),
                       .section = "cpu",
                       .from_ns = from_ns,
                       .to_ns = from_ns + cores->slice_ns,
                       .thread = greediest(cores)->thread};
    g_array_append_val(findings, finding);
}

/* To wake up on whichever CPU is idle is healthy. To be moved with work in hand, or nearly every time, is
 * not. */
static bool thrashes(const ThreadUse *use) {
    return use->migrations >= FEWEST_THRASHING_MIGRATIONS &&
           use->times.ns[STATE_RUNNING] / use->migrations < LONGEST_THRASHING_STAY_NS &&
           (use->forced_migrations > use->switches / 3 ||
            use->migrations > use->switches - use->switches / 10);
}

static void find_thrashing(const CpuUse *cores, GArray *findings) {
    const ThreadUse *worst = NULL;
    int count = 0;
    for (guint i = 0; i < cores->threads->len; i++) {
        const ThreadUse *use = &g_array_index(cores->threads, ThreadUse, i);
        count += thrashes(use);
        if (thrashes(use) && (!worst || use->migrations > worst->migrations))
            worst = use;
    }
    if (!worst)
        return;
    g_autofree char *waited =
        worst->migration_wait_ns > 0
            ? g_strdup_printf(", and waited %s for those moves", duration_text(worst->migration_wait_ns).text)
            : g_strdup("");
    g_autofree char *others =
        count > 1 ? g_strdup_printf(" %d threads move like this.", count) : g_strdup("");
    Finding finding = {
        .kind = "migration-thrash",
        .subject = g_strdup(worst->thread->record.name),
        .cost_ns = worst->migration_wait_ns,
        .evidence = g_strdup_printf("%s changed CPU %s times, once in each %s of running%s.%s",
                                    worst->thread->record.name, count_text(worst->migrations).text,
                                    duration_text(worst->times.ns[STATE_RUNNING] / worst->migrations).text,
                                    waited, others),
        .remedy = g_strdup(
            "Pin it to one CPU, or stop changing its affinity; each move also leaves its caches behind."),
        .section = "cpu",
        .from_ns = MAX(worst->thread->start_ns, cores->from_ns),
        .to_ns = MIN(worst->thread->end_ns, cores->to_ns),
        .thread = worst->thread};
    g_array_append_val(findings, finding);
}

void cpu_findings(Analysis *analysis, GArray *findings) {
    const CpuUse *cores = cpu_use_of(analysis);
    if (cores->threads->len == 0)
        return;
    /* Firmware is designed to have tasks wait for their core; what matters there is a missed deadline. */
    if (!trace_is_of_board(analysis->trace))
        find_oversubscription(analysis->trace, cores, findings);
    find_thrashing(cores, findings);
}
