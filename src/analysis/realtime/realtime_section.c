/* The section `realtime`. */
#include "analysis/realtime/inversions.h"
#include "analysis/realtime/misses.h"
#include "analysis/sections.h"
#include "store/names.h"

enum {
    TASKS_IN_TEXT = 12,
    MISSES_IN_TEXT = 5,
    INVERSIONS_IN_TEXT = 5,
    MISSES_COLUMN = 7,
    LATE_COLUMN = 3
};

static const Column task_columns[] = {
    {"name", UNIT_TEXT},         {"thread", UNIT_ID},         {"priority", UNIT_TEXT},
    {"period", UNIT_DURATION},   {"deadline", UNIT_DURATION}, {"jobs", UNIT_COUNT},
    {"preemptions", UNIT_COUNT}, {"misses", UNIT_COUNT},      {"skipped", UNIT_COUNT}};
static const Column time_columns[] = {
    {"name", UNIT_TEXT},     {"thread", UNIT_ID},     {"measure", UNIT_TEXT},
    {"best", UNIT_DURATION}, {"mean", UNIT_DURATION}, {"p50", UNIT_DURATION},
    {"p90", UNIT_DURATION},  {"p99", UNIT_DURATION},  {"worst", UNIT_DURATION}};
static const Column miss_columns[] = {{"name", UNIT_TEXT},
                                      {"thread", UNIT_ID},
                                      {"released", UNIT_TIME},
                                      {"late", UNIT_DURATION},
                                      {"cause", UNIT_TEXT}};
static const Column inversion_columns[] = {
    {"lock", UNIT_TEXT},   {"waiter", UNIT_TEXT},    {"holder", UNIT_TEXT},    {"preempted_by", UNIT_TEXT},
    {"count", UNIT_COUNT}, {"total", UNIT_DURATION}, {"worst", UNIT_DURATION}, {"worst_at", UNIT_TIME}};
static const Column thread_columns[] = {
    {"name", UNIT_TEXT}, {"thread", UNIT_ID}, {"policy", UNIT_TEXT}, {"priority", UNIT_ID}};

static void add_task(Analysis *analysis, const TaskStats *stats, Table *tasks, Table *times) {
    const Task *task = stats->task;
    ShortText priority = priority_text(priority_highest(analysis, task->thread));
    TABLE_ADD(tasks, text_value(task->name), integer_value(task->thread->id), text_value(priority.text),
              integer_if(task->period_ns != 0, task->period_ns),
              integer_if(stats->allowed_ns != 0, stats->allowed_ns), integer_value((int64_t)stats->jobs),
              integer_if(has_exact_states(analysis->trace, task->thread), (int64_t)stats->preemptions),
              integer_value((int64_t)stats->misses), integer_value((int64_t)stats->skipped));
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++) {
        const Spread *spread = &stats->spreads[measure];
        if (spread->count > 0)
            TABLE_ADD(times, text_value(task->name), integer_value(task->thread->id),
                      text_value(measure_name(measure)), integer_value(spread->best_ns),
                      integer_value(spread->mean_ns), integer_value(spread->p50_ns),
                      integer_value(spread->p90_ns), integer_value(spread->p99_ns),
                      integer_value(spread->worst_ns));
    }
}

static void report_limits(Analysis *analysis, Report *report) {
    const GArray *summaries = miss_summaries_of(analysis);
    int64_t excused = 0;
    for (guint i = 0; i < summaries->len; i++)
        excused += (int64_t)g_array_index(summaries, MissSummary, i).excused;
    if (excused > 0)
        report_line(report,
                    "No finding counts %s of the misses, which the machine or Weft caused, or which lost "
                    "records hide.",
                    count_text(excused).text);
    if (scheduler_access(analysis->trace) == SCHEDULER_COARSE)
        report_line(report, "The scheduler's record is coarse: preemption is estimated, and execution times "
                            "include the rest of it.");
    else if (scheduler_access(analysis->trace) == SCHEDULER_OFF)
        report_line(report,
                    "The trace has no record of the scheduler, so execution times include preemption.");
}

static void report_tasks(Analysis *analysis, Report *report) {
    const GArray *all = task_stats_of(analysis);
    Table *tasks = TABLE_NEW(task_columns);
    Table *times = TABLE_NEW(time_columns);
    int64_t jobs = 0;
    int64_t misses = 0;
    for (guint i = 0; i < all->len; i++) {
        const TaskStats *stats = &g_array_index(all, TaskStats, i);
        if (stats->jobs > 0)
            add_task(analysis, stats, tasks, times);
        jobs += (int64_t)stats->jobs;
        misses += (int64_t)stats->misses;
    }
    int64_t count = (int64_t)table_row_count(tasks);
    if (count == 0) {
        report_line(report, "No periodic task was found. --deadline NAME=DURATION makes one of a thread, "
                            "region or function.");
    } else {
        report_line(report, "%s task%s ran %s job%s, of which %s missed the deadline.",
                    count_text(count).text, plural(count), count_text(jobs).text, plural(jobs),
                    misses ? count_text(misses).text : "none");
        report_limits(analysis, report);
    }
    table_sort_descending(tasks, MISSES_COLUMN);
    report_value(report, "jobs", integer_value(jobs));
    report_value(report, "misses", integer_value(misses));
    report_table(report, "tasks", "Tasks", tasks, TASKS_IN_TEXT);
    report_table(report, "times", "Their times", times, (size_t)TASKS_IN_TEXT * MEASURE_COUNT);
}

static void report_misses(Analysis *analysis, Report *report) {
    const GArray *summaries = miss_summaries_of(analysis);
    Table *table = TABLE_NEW(miss_columns);
    for (guint i = 0; i < summaries->len; i++) {
        const MissSummary *summary = &g_array_index(summaries, MissSummary, i);
        const Task *task = summary->stats->task;
        for (const Miss *miss = summary->worst; miss < summary->worst + summary->worst_count; miss++) {
            g_autofree char *why = miss_text(analysis->trace, summary->stats, miss);
            TABLE_ADD(table, text_value(task->name), integer_value(miss->job.thread->id),
                      integer_value(miss->job.released_ns), integer_value(miss_late_ns(miss)),
                      text_value(why));
        }
    }
    table_sort_descending(table, LATE_COLUMN);
    report_table(report, "worst_misses", "The worst misses; the table jobs has them all", table,
                 MISSES_IN_TEXT);
}

static void report_inversions(Analysis *analysis, Report *report) {
    const GArray *inversions = inversions_of(analysis);
    Table *table = TABLE_NEW(inversion_columns);
    for (guint i = 0; i < inversions->len; i++) {
        const Inversion *inversion = &g_array_index(inversions, Inversion, i);
        TABLE_ADD(table, text_value(trace_object_name(analysis->trace, inversion->lock)),
                  text_value(inversion->waiter->record.name), text_value(inversion->holder->record.name),
                  text_value(inversion->intruder), integer_value((int64_t)inversion->count),
                  integer_value(inversion->total_ns), integer_value(inversion->inverted_ns),
                  integer_value(inversion->start_ns));
    }
    report_table(report, "inversions",
                 "Priority inversions, with the time for which the holder could not run", table,
                 INVERSIONS_IN_TEXT);
}

static void report_priorities(Analysis *analysis, Report *report) {
    Table *table = TABLE_NEW(thread_columns);
    for (guint i = 0; i < analysis->selection.threads->len; i++) {
        const TraceThread *thread = analysis->selection.threads->pdata[i];
        Priority highest = priority_highest(analysis, thread);
        if (priority_urgency(highest) > 0)
            TABLE_ADD(table, text_value(thread->record.name), integer_value(thread->id),
                      text_value(policy_name(highest.policy)), integer_value(highest.value));
    }
    table_sort_descending(table, G_N_ELEMENTS(thread_columns) - 1);
    report_table(report, "threads",
                 "Real-time threads, at their highest; the table priorities has each change", table,
                 TASKS_IN_TEXT);
    PriorityRefusal refusal = priority_refusal(analysis);
    if (refusal.thread)
        report_line(report,
                    "%s asked for the priority %s from %s and was refused. That needs CAP_SYS_NICE or a "
                    "higher `ulimit -r`.",
                    refusal.thread->record.name, priority_text(refusal.asked).text,
                    trace_site_label(analysis->trace, refusal.site));
}

void realtime_section(Analysis *analysis, Report *report) {
    report_tasks(analysis, report);
    report_misses(analysis, report);
    report_inversions(analysis, report);
    report_priorities(analysis, report);
}
