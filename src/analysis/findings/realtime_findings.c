/* The findings `priority-inversion` and `deadline-miss`. */
#include "analysis/costs/board_trust.h"
#include "analysis/findings/findings.h"
#include "analysis/realtime/inversions.h"
#include "analysis/realtime/misses.h"
#include "store/names.h"

static Finding inversion_finding(Trace *trace, const Inversion *inversion) {
    bool is_mutex = trace_object(trace, inversion->lock)->kind == OBJECT_MUTEX;
    return (Finding){.kind = "priority-inversion",
                     .subject = g_strdup(trace_object_name(trace, inversion->lock)),
                     .cost_ns = inversion->total_ns,
                     .evidence = inversion_text(trace, inversion),
                     .remedy =
                         g_strdup_printf("%s, or shorten the hold from %s.",
                                         trace_is_of_board(trace) ? "Use a mutex with priority inheritance"
                                         : is_mutex ? "Give the mutex the protocol PTHREAD_PRIO_INHERIT"
                                                    : "Use a mutex with the protocol PTHREAD_PRIO_INHERIT",
                                         trace_site_label(trace, inversion->holder_site)),
                     .section = "realtime",
                     .from_ns = inversion->start_ns,
                     .to_ns = inversion->start_ns + inversion->wait_ns,
                     .thread = inversion->waiter};
}

static const char *miss_remedy(const Miss *miss) {
    switch (miss->part) {
    case PART_LATENCY:
    case PART_READY:
        return miss->blame == BLAME_PROGRAM
                   ? "Give it a higher priority than the thread that ran instead, or another CPU."
                   : "Give it a real-time priority above the machine's other work, or a CPU of its own.";
    case PART_LOCK:
        return "Hold that lock for less time, or hand the data over without it.";
    case PART_WAIT:
        return "Move that wait to another thread.";
    default:
        return "Shorten the longest cycles, move their extra work to another thread, or allow more time.";
    }
}

/* Several threads may run tasks of one name. */
static GHashTable *names_of_several(const GArray *summaries) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTable *repeated = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < summaries->len; i++) {
        char *name = (char *)g_array_index(summaries, MissSummary, i).stats->task->name;
        if (!g_hash_table_add(seen, name))
            g_hash_table_add(repeated, name);
    }
    return repeated;
}

static Finding miss_finding(Trace *trace, GHashTable *repeated, const MissSummary *summary) {
    const char *name = summary->stats->task->name;
    g_autofree char *label =
        g_hash_table_contains(repeated, name)
            ? g_strdup_printf("%s (thread %u)", name, summary->worst_charged.job.thread->id)
            : g_strdup(name);
    const TaskStats *stats = summary->stats;
    const Miss *worst = &summary->worst_charged;
    g_autofree char *why = miss_text(trace, stats, worst);
    return (Finding){.kind = "deadline-miss",
                     .subject = g_strdup(name),
                     .cost_ns = summary->late_ns,
                     .evidence = g_strdup_printf(
                         "%s missed its deadline of %s in %s of %s jobs. The worst was %s late: %s.", label,
                         duration_text(stats->allowed_ns).text, count_text((int64_t)summary->charged).text,
                         count_text((int64_t)stats->jobs).text, duration_text(miss_late_ns(worst)).text, why),
                     .remedy = g_strdup(miss_remedy(worst)),
                     .section = "realtime",
                     .from_ns = worst->job.released_ns,
                     .to_ns = worst->job.finish_ns,
                     .thread = worst->job.thread};
}

void realtime_findings(Analysis *analysis, GArray *findings) {
    const GArray *inversions = inversions_of(analysis);
    for (guint i = 0; i < inversions->len; i++) {
        Finding finding = inversion_finding(analysis->trace, &g_array_index(inversions, Inversion, i));
        g_array_append_val(findings, finding);
    }
    const GArray *summaries = miss_summaries_of(analysis);
    g_autoptr(GHashTable) repeated = names_of_several(summaries);
    for (guint i = 0; i < summaries->len; i++) {
        const MissSummary *summary = &g_array_index(summaries, MissSummary, i);
        if (summary->charged > 0) {
            Finding finding = miss_finding(analysis->trace, repeated, summary);
            g_array_append_val(findings, finding);
        }
    }
}
