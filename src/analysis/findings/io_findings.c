/* `small-io`: reads, writes or syncs that move too little at a time. */
#include "analysis/findings/search.h"
#include "analysis/io/file_stats.h"
#include "model/units.h"
#include "store/names.h"

/* On a pipe or socket, the rest of a small call's time is waiting for the other end. */
#define MOST_NS_OF_SMALL_CALL 3000.0

enum {
    FEWEST_SMALL_CALLS = 1000,
    FEWEST_SMALL_SYNCS = 100,
    MOST_BYTES_A_SMALL_SYNC = 65536
};

/* The calls were preempted as much as the rest of their thread, and threads may make them side by side. */
static double io_cost_ns(const Search *search, const TraceThread *caller, double spent_ns) {
    const ThreadUse *thread = &search->cores->threads[caller->index];
    double active_ns = thread->busy_ns + thread->own_ns[USE_IO];
    return MIN(spent_ns * active_ns / MAX(active_ns + thread->own_ns[USE_CPU], 1), active_ns);
}

static void find_small_transfers(Search *search, const FileStats *file, const TransferStats *calls,
                                 const char *verb) {
    if (calls->small_calls < FEWEST_SMALL_CALLS || !calls->thread)
        return;
    double spent_ns = (double)calls->small_time_ns;
    if (file->kind != OBJECT_FILE)
        spent_ns = MIN(spent_ns, (double)calls->small_calls * MOST_NS_OF_SMALL_CALL);
    double cost_ns = io_cost_ns(search, calls->thread, spent_ns);
    if (cost_ns < search->least_ns)
        return;
    /* A pipe or socket is named after a place, which may be this one. */
    const char *place = trace_site_label(search->analysis->trace, calls->busiest_site);
    g_autofree char *from = strstr(file->path, place) ? NULL : g_strconcat(", from ", place, NULL);
    Finding finding = {"small-io",
                       g_strdup(file->path),
                       whole_ns(cost_ns),
                       g_strdup_printf("%s%s %s %s %s times, about %s at a time%s; those calls take %s.",
                                       search->roles->thread_labels[calls->thread->index],
                                       calls->has_other_threads ? ", with other threads," : "", verb,
                                       file->path, count_text(calls->small_calls).text,
                                       bytes_text(calls->typical_bytes).text, from ?: "",
                                       duration_text(whole_ns(spent_ns)).text),
                       g_strdup("Buffer the data and move it in large blocks."),
                       .section = "io",
                       .from_ns = calls->first_ns,
                       .to_ns = calls->last_ns,
                       .thread = calls->thread};
    add_finding(search, finding, "With 64 kB at a time", run_less(search, cost_ns));
}

/* One commit may sync a journal, a folder and the data, so all files count together. */
static void find_small_syncs(Search *search, const GPtrArray *files) {
    const FileStats *chief = NULL;
    double syncs = 0;
    double sync_ns = 0;
    double bytes = 0;
    for (guint i = 0; i < files->len; i++) {
        const FileStats *file = files->pdata[i];
        syncs += (double)file->syncs;
        sync_ns += (double)file->sync_time_ns;
        bytes += file->syncs > 0 ? (double)file->writes.bytes : 0;
        if (file->syncs > 0 && file->writes.thread && (!chief || file->sync_time_ns > chief->sync_time_ns))
            chief = file;
    }
    if (!chief || syncs < FEWEST_SMALL_SYNCS || bytes > syncs * MOST_BYTES_A_SMALL_SYNC)
        return;
    const TransferStats *writes = &chief->writes;
    /* Syncs in the background cost the run nothing. */
    double cost_ns = MIN(io_cost_ns(search, writes->thread, sync_ns), (double)search->path->wait_ns[NODE_IO]);
    if (cost_ns < search->least_ns)
        return;
    Finding finding = {"small-io",
                       g_strdup(chief->path),
                       whole_ns(cost_ns),
                       g_strdup_printf("%s syncs %s%s %s times, after about %s each; those calls take %s.",
                                       search->roles->thread_labels[writes->thread->index], chief->path,
                                       (double)chief->syncs < syncs ? " and other files" : "",
                                       count_text(whole_ns(syncs)).text,
                                       bytes_text(whole_ns(bytes / syncs)).text,
                                       duration_text(whole_ns(sync_ns)).text),
                       g_strdup("Sync less often, as by putting many changes in one transaction."),
                       .section = "io",
                       .from_ns = writes->first_ns,
                       .to_ns = writes->last_ns,
                       .thread = writes->thread};
    add_finding(search, finding, "With a tenth as many", run_less(search, 0.9 * cost_ns));
}

void find_small_io(Search *search) {
    const GPtrArray *files = file_stats(search->analysis);
    for (guint i = 0; i < files->len; i++) {
        const FileStats *file = files->pdata[i];
        find_small_transfers(search, file, &file->reads, "reads");
        find_small_transfers(search, file, &file->writes, "writes to");
    }
    find_small_syncs(search, files);
}
