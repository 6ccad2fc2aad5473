#include "analysis/realtime/task_stats.h"

#include "model/histogram.h"

#include <math.h>

typedef struct Series {
    Histogram histogram;
    uint64_t count;
    double sum_ns;
    int64_t best_ns;
    int64_t worst_ns;
} Series;

typedef struct Tallies {
    Series measures[MEASURE_COUNT];
    Series normal[PART_COUNT];
    Series missed_running;
    int64_t last_delay_ns; /* from the last job's release to its start, or -1 */
} Tallies;

const char *measure_name(Measure measure) {
#define X(NAME, text) text,
    static const char *const names[] = {MEASURES(X)};
#undef X
    return names[measure];
}

int64_t job_latency_ns(const Job *job) {
    return job->knows_release && job->parts_ns[PART_BACKLOG] == 0 ? job->parts_ns[PART_LATENCY] : -1;
}

static void series_add(Series *series, int64_t ns) {
    if (ns < 0)
        return;
    series->histogram.counts[histogram_bucket((uint64_t)ns)]++;
    series->best_ns = series->count++ ? MIN(series->best_ns, ns) : ns;
    series->worst_ns = MAX(series->worst_ns, ns);
    series->sum_ns += (double)ns;
}

static int64_t percentile(const Series *series, double share) {
    uint64_t rank = (uint64_t)ceil(share * (double)series->count);
    int64_t ns = rank >= series->count ? series->worst_ns : histogram_value(&series->histogram, rank);
    return CLAMP(ns, series->best_ns, series->worst_ns);
}

static Spread spread_of(const Series *series) {
    return (Spread){series->count,
                    series->best_ns,
                    llround(series->sum_ns / (double)MAX(series->count, 1)),
                    percentile(series, 0.5),
                    percentile(series, 0.9),
                    percentile(series, 0.99),
                    series->worst_ns};
}

static void add_selected(TaskStats *stats, Tallies *tallies, const Job *job) {
    stats->jobs++;
    stats->misses += job->missed;
    stats->skipped += job->skipped;
    stats->preemptions += job->preemptions;
    int64_t allowed_ns = job_allowed_ns(job);
    if (job->deadline_ns != 0 && (stats->allowed_ns == 0 || allowed_ns < stats->allowed_ns))
        stats->allowed_ns = allowed_ns;
    series_add(&tallies->measures[MEASURE_LATENCY], job_latency_ns(job));
    int64_t delay_ns = job->knows_release && stats->task->period_ns ? job->start_ns - job->released_ns : -1;
    if (delay_ns >= 0 && tallies->last_delay_ns >= 0)
        series_add(&tallies->measures[MEASURE_JITTER], ABS(delay_ns - tallies->last_delay_ns));
    tallies->last_delay_ns = delay_ns;
    if (job->finished) {
        series_add(&tallies->measures[MEASURE_EXECUTION], job->parts_ns[PART_RUNNING]);
        series_add(&tallies->measures[MEASURE_RESPONSE], job->finish_ns - job->released_ns);
    }
}

static TaskStats measure_task(Analysis *analysis, const Task *task) {
    TaskStats stats = {.task = task};
    g_autofree Tallies *tallies = g_new0(Tallies, 1);
    tallies->last_delay_ns = -1;
    g_autoptr(Jobs) jobs = jobs_new(analysis, task);
    for (const Job *job; (job = jobs_next(jobs));) {
        if (job_is_selected(job, &analysis->selection))
            add_selected(&stats, tallies, job);
        if (job->missed)
            series_add(&tallies->missed_running, job->parts_ns[PART_RUNNING]);
        for (JobPart part = 0; job->finished && !job->missed && part < PART_COUNT; part++)
            series_add(&tallies->normal[part], job->parts_ns[part]);
    }
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++)
        stats.spreads[measure] = spread_of(&tallies->measures[measure]);
    for (JobPart part = 0; part < PART_COUNT; part++)
        stats.normal_ns[part] = percentile(&tallies->normal[part], 0.5);
    stats.normal_jobs = tallies->normal[PART_RUNNING].count;
    stats.extra_running_ns =
        llround(tallies->missed_running.sum_ns -
                (double)tallies->missed_running.count * (double)stats.normal_ns[PART_RUNNING]);
    return stats;
}

static void *measure_tasks(Analysis *analysis) {
    const GArray *tasks = tasks_of(analysis);
    GArray *all = g_array_new(FALSE, FALSE, sizeof(TaskStats));
    for (guint i = 0; i < tasks->len; i++) {
        TaskStats stats = measure_task(analysis, &g_array_index(tasks, Task, i));
        g_array_append_val(all, stats);
    }
    return all;
}

const GArray *task_stats_of(Analysis *analysis) {
    static const SharedResult stats = {measure_tasks, (GDestroyNotify)g_array_unref};
    return analysis_result(analysis, &stats);
}
