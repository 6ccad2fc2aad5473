/* The section `summary`. */
#include "analysis/events/activity.h"
#include "analysis/events/describe.h"
#include "analysis/events/skips.h"
#include "analysis/sections.h"
#include "model/board.h"
#include "model/text.h"
#include "model/units.h"
#include "store/names.h"

#include <sys/wait.h>

enum {
    THREADS_IN_TEXT = 8,
    PROGRAMS_IN_TEXT = 5,
    LONGEST_COMMAND_IN_TEXT = 200,
    IDLE_THREAD_RATIO = 50 /* of its time outside calls to its CPU time */
};

/* The selected threads of one program, or of all. */
typedef struct Usage {
    int64_t processes;
    int64_t threads;
    int64_t threads_with_cpu_time;
    int64_t cpu_ns;
} Usage;

static void add_usage(Usage *usage, const Activity *activity, gboolean is_new_process) {
    usage->processes += is_new_process;
    usage->threads++;
    usage->threads_with_cpu_time += activity->cpu_ns >= 0;
    usage->cpu_ns = MIN(usage->cpu_ns + MAX(activity->cpu_ns, 0), MAX_TICKS);
}

/* Also sums them all into `total`. */
static Table *program_table(const GArray *activities, Usage *total) {
    static const Column columns[] = {
        {"cpu_time", UNIT_DURATION}, {"processes", UNIT_COUNT}, {"threads", UNIT_COUNT}, {"name", UNIT_TEXT}};
    g_autoptr(GHashTable) usages = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_auto(IdMap) processes = {0};
    for (guint i = 0; i < activities->len; i++) {
        const Activity *activity = &g_array_index(activities, Activity, i);
        const Process *process = activity->thread->process;
        if (!g_hash_table_contains(usages, process->name)) {
            g_hash_table_insert(usages, (char *)process->name, g_new0(Usage, 1));
            g_ptr_array_add(names, (char *)process->name);
        }
        gboolean is_new = (*idmap_at(&processes, (uintptr_t)process))++ == 0;
        add_usage(g_hash_table_lookup(usages, process->name), activity, is_new);
        add_usage(total, activity, is_new);
    }
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < names->len; i++) {
        const Usage *usage = g_hash_table_lookup(usages, names->pdata[i]);
        TABLE_ADD(table, integer_if(usage->threads_with_cpu_time > 0, usage->cpu_ns),
                  integer_value(usage->processes), integer_value(usage->threads),
                  text_value(names->pdata[i]));
    }
    table_sort_descending(table, 0);
    return table;
}

/* The time between the runs of a board's interrupt or idle loop. */
static int64_t rest_ns(const Trace *trace, const Activity *activity) {
    return site_is_rest(trace_site(trace, activity->call_site)) ? activity->call_site_ns : 0;
}

static char *mostly_text(Trace *trace, const Activity *activity) {
    double life_ns = (double)MAX(activity->life_ns, 1);
    if (rest_ns(trace, activity) > 0)
        return g_strdup_printf("active for %s of the time",
                               share_text(1 - (double)rest_ns(trace, activity) / life_ns).text);
    int64_t own_ns = activity->life_ns - activity->calls_ns;
    if (activity->calls_ns > own_ns)
        return g_strdup_printf("%s in %s from %s", share_text((double)activity->call_site_ns / life_ns).text,
                               trace_site_name(trace, activity->call_site),
                               trace_site_label(trace, activity->call_site));
    if (activity->cpu_ns >= 0 && activity->cpu_ns < own_ns / IDLE_THREAD_RATIO)
        return g_strdup_printf("%s off the CPU, in no recorded call",
                               share_text((double)(own_ns - activity->cpu_ns) / life_ns).text);
    return g_strdup_printf("%s in its own code%s%s", share_text((double)own_ns / life_ns).text,
                           activity->function ? ", above all " : "", activity->function ?: "");
}

static Table *thread_table(Trace *trace, const GArray *activities) {
    static const Column columns[] = {{"cpu_time", UNIT_DURATION}, {"dur", UNIT_DURATION},
                                     {"in_calls", UNIT_DURATION}, {"id", UNIT_ID},
                                     {"name", UNIT_TEXT},         {"mostly", UNIT_TEXT}};
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < activities->len; i++) {
        const Activity *activity = &g_array_index(activities, Activity, i);
        g_autofree char *mostly =
            activity->life_ns > 0 && !trace_fact(trace, FACT_NO_WAITS) ? mostly_text(trace, activity) : NULL;
        TABLE_ADD(
            table, integer_if(activity->cpu_ns >= 0, activity->cpu_ns), integer_value(activity->life_ns),
            integer_value(activity->calls_ns - rest_ns(trace, activity)), integer_value(activity->thread->id),
            text_value(activity->thread->record.name), text_value(mostly));
    }
    table_sort_descending(table, 0);
    return table;
}

static void report_command(const Trace *trace, Report *report) {
    const Fact *command = trace_fact(trace, FACT_COMMAND);
    report_value(report, "command", text_value(command ? command->text : NULL));
    if (!command)
        return;
    g_autofree char *shown = text_shortened(command->text, LONGEST_COMMAND_IN_TEXT);
    report_line(report, "$ %s", shown);
}

static void report_run(const Trace *trace, Report *report) {
    int64_t started_us = trace_fact_number(trace, FACT_STARTED, -1);
    g_autoptr(GDateTime) started =
        started_us < 0 ? NULL : g_date_time_new_from_unix_local(started_us / G_USEC_PER_SEC);
    g_autofree char *iso_date = started ? g_date_time_format_iso8601(started) : NULL;
    g_autofree char *date = started ? g_date_time_format(started, " from %F %T %z") : NULL;
    const Fact *ending = trace_fact(trace, FACT_WAIT_STATUS);
    int status = ending ? (int)ending->number : 0;
    report_value(report, "started", text_value(iso_date));
    report_value(report, "duration", integer_value(trace->end_ns));
    report_value(report, "exit_status", integer_if(ending && WIFEXITED(status), WEXITSTATUS(status)));
    report_value(report, "signal", integer_if(ending && WIFSIGNALED(status), WTERMSIG(status)));

    g_autoptr(GString) outcome =
        g_string_new(trace->ending == TRACE_GROWING  ? "is still being recorded"
                     : trace_fact(trace, FACT_BOARD) ? "there the capture ends"
                                                     : "the trace does not say how it ended");
    if (ending)
        describe_wait_status(g_string_truncate(outcome, 0), status);
    const Fact *imported = trace_fact(trace, FACT_IMPORTED);
    if (imported && trace->threads->len == 0)
        report_line(report, "This %s has no thread's events; `weft query %s .tables` lists its tables.",
                    imported->text, trace->path);
    else if (imported)
        report_line(report, "It ran for %s, and was read from %s.", duration_text(trace->end_ns).text,
                    imported->text);
    else
        report_line(report, "It ran for %s%s, and %s.", duration_text(trace->end_ns).text, date ?: "",
                    outcome->str);
}

static void report_selection(const Analysis *analysis, Report *report) {
    const Selection *selection = &analysis->selection;
    const Trace *trace = analysis->trace;
    int64_t to_ns = MIN(selection->to_ns, MAX(trace->end_ns, selection->from_ns));
    report_value(report, "from", integer_value(selection->from_ns));
    report_value(report, "to", integer_value(to_ns));
    if (selection->from_ns > 0 || to_ns < trace->end_ns || selection->threads->len < trace->threads->len)
        report_line(report, "What follows is about %s of its %s threads, from %s to %s.",
                    count_text(selection->threads->len).text, count_text(trace->threads->len).text,
                    time_text(selection->from_ns).text, time_text(to_ns).text);
}

static void report_usage(const Analysis *analysis, const Usage *usage, Report *report) {
    int64_t cpus = trace_fact_number(analysis->trace, FACT_CPUS, 0);
    report_value(report, "processes", integer_value(usage->processes));
    report_value(report, "threads", integer_value(usage->threads));
    report_value(report, "events", integer_value((int64_t)analysis->trace->events));
    report_value(report, "cpu_time", integer_if(usage->threads_with_cpu_time > 0, usage->cpu_ns));
    report_value(report, "cpus", integer_if(cpus > 0, cpus));

    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s thread%s in %s process%s", count_text(usage->threads).text,
                    plural(usage->threads), count_text(usage->processes).text,
                    usage->processes == 1 ? "" : "es");
    int64_t dur_ns = analysis_duration_ns(analysis);
    int64_t unknown = usage->threads - usage->threads_with_cpu_time;
    if (usage->threads_with_cpu_time > 0)
        g_string_append_printf(line, " used %s of CPU time", duration_text(usage->cpu_ns).text);
    if (usage->threads_with_cpu_time > 0 && unknown > 0)
        g_string_append_printf(line, ", not counting %s whose time is unknown", count_text(unknown).text);
    else if (usage->threads_with_cpu_time > 0 && dur_ns > 0 && cpus > 0)
        g_string_append_printf(line, ": on average %.1f of %s CPU%s", (double)usage->cpu_ns / (double)dur_ns,
                               count_text(cpus).text, plural(cpus));
    report_line(report, "%s.", line->str);
}

void summary_section(Analysis *analysis, Report *report) {
    g_autoptr(GArray) activities = activities_of(analysis);
    Usage total = {0};
    Table *programs = program_table(activities, &total);
    report_command(analysis->trace, report);
    report_run(analysis->trace, report);
    skips_report(analysis, report);
    report_selection(analysis, report);
    report_usage(analysis, &total, report);
    report_table(report, "by_program", "Programs", programs,
                 table_row_count(programs) > 1 ? PROGRAMS_IN_TEXT : 0);
    report_table(report, "by_thread", "Threads", thread_table(analysis->trace, activities), THREADS_IN_TEXT);
}
