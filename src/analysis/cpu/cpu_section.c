/* The section `cpu`. */
#include "analysis/cpu/cpu_use.h"
#include "analysis/sections.h"
#include "model/cpu_list.h"
#include "model/units.h"

#include <math.h>

enum {
    ROWS = 10,
    CORE_ROWS = 64
};

typedef struct Strip {
    char text[CORE_SLICES + 1];
} Strip;

/* A character for each slice: a dot for nothing, 1 to 9 for tenths of `whole`, and # for all of it. */
static Strip strip_of(const int64_t *slices, int64_t whole) {
    Strip strip = {{0}};
    for (int i = 0; i < CORE_SLICES; i++) {
        long tenths = lround(10.0 * (double)slices[i] / (double)MAX(whole, 1));
        strip.text[i] = ".123456789#"[slices[i] > 0 ? CLAMP(tenths, 1, 10) : 0];
    }
    return strip;
}

static double share_of(int64_t part, int64_t whole) {
    return whole > 0 ? (double)part / (double)whole : 0;
}

static void report_overview(const CpuUse *cores, Report *report) {
    const ThreadUse *total = &cores->total;
    int cpus = CPU_COUNT(&cores->allowed);
    g_autofree char *list = cpu_list_text(&cores->allowed);
    report_line(report,
                "The threads kept %.2f of %d CPU%s (%s) busy: they ran for %s and waited %s for a CPU, with "
                "%s switches and %s migration%s.",
                share_of(total->times.ns[STATE_RUNNING], cores->to_ns - cores->from_ns), cpus, plural(cpus),
                list, duration_text(total->times.ns[STATE_RUNNING]).text,
                duration_text(total->times.ns[STATE_READY]).text, count_text(total->switches).text,
                count_text(total->migrations).text, plural(total->migrations));
    report_value(report, "affinity", text_value(list));
    report_value(report, "running", integer_value(total->times.ns[STATE_RUNNING]));
    report_value(report, "ready", integer_value(total->times.ns[STATE_READY]));
    report_value(report, "switches", integer_value(total->switches));
    report_value(report, "migrations", integer_value(total->migrations));
    report_value(report, "wakeups", integer_value(cores->wakeups));
    report_value(report, "crossing_wakeups", integer_value(cores->crossing_wakeups));
}

/* These are known only for the whole run. */
static void report_machine(const Trace *trace, const CpuUse *cores, Report *report) {
    int64_t throttled_ns = trace_fact_number(trace, FACT_THROTTLED, 0);
    int64_t stolen_ns = trace_fact_number(trace, FACT_STOLEN, 0);
    int64_t others_ns = other_programs_ns(trace);
    if (cores->quota > 0)
        report_line(report, "The cgroup's quota of %.2g CPUs held them back for %s of the whole run.",
                    cores->quota, duration_text(throttled_ns).text);
    /* The kernel's totals come in steps of 10 ms. */
    if (others_ns > MAX(trace->end_ns / 10, 30000000))
        report_line(report, "Other programs used about %.1f CPUs during the run.",
                    share_of(others_ns, trace->end_ns));
    if (stolen_ns > trace->end_ns / 100)
        report_line(
            report,
            "The host did not run this virtual machine's CPUs for %s, which may show as running or ready.",
            duration_text(stolen_ns).text);
    report_value(report, "quota", cores->quota > 0 ? real_value(cores->quota) : NULL_VALUE);
    report_value(report, "throttled", integer_value(throttled_ns));
    report_value(report, "stolen", integer_value(stolen_ns));
    report_value(report, "other_programs", integer_value(others_ns));
}

static void report_cores(const CpuUse *cores, Report *report) {
    static const Column columns[] = {
        {"cpu", UNIT_ID}, {"running", UNIT_DURATION}, {"use", UNIT_SHARE}, {"over_time", UNIT_TEXT}};
    static const CoreLoad unused = {0};
    Table *table = TABLE_NEW(columns);
    int64_t most_ns = 0;
    for (guint cpu = 0; cpu < MAX(cores->cpus->len, CPU_SETSIZE); cpu++) {
        const CoreLoad *core = cpu < cores->cpus->len ? &g_array_index(cores->cpus, CoreLoad, cpu) : &unused;
        if (core->running_ns == 0 && !(cpu < CPU_SETSIZE && CPU_ISSET(cpu, &cores->allowed)))
            continue;
        most_ns = MAX(most_ns, core->running_ns);
        Strip strip = strip_of(core->slices_ns, cores->slice_ns);
        TABLE_ADD(table, integer_value(cpu), integer_value(core->running_ns),
                  real_value(share_of(core->running_ns, cores->to_ns - cores->from_ns)),
                  text_value(strip.text));
    }
    double balance =
        share_of(cores->total.times.ns[STATE_RUNNING] / MAX(CPU_COUNT(&cores->allowed), 1), most_ns);
    report_value(report, "balance", real_value(MIN(balance, 1)));
    if (CPU_COUNT(&cores->allowed) > 1)
        report_line(report, "Balance: the average CPU did %s as much as the busiest.",
                    share_text(MIN(balance, 1)).text);
    if (cores->wakeups > 0)
        report_line(report, "%s of %s wake-ups between threads crossed CPUs.",
                    count_text(cores->crossing_wakeups).text, count_text(cores->wakeups).text);
    g_autofree char *title =
        g_strdup_printf("Use of each CPU, in tenths, %s a character", duration_text(cores->slice_ns).text);
    report_table(report, "cores", title, table, CORE_ROWS);
}

static void report_threads(const CpuUse *cores, Report *report) {
    static const Column columns[] = {
        {"thread", UNIT_ID},      {"name", UNIT_TEXT},         {"running", UNIT_DURATION},
        {"ready", UNIT_DURATION}, {"blocked", UNIT_DURATION},  {"sleeping", UNIT_DURATION},
        {"switches", UNIT_COUNT}, {"preemptions", UNIT_COUNT}, {"migrations", UNIT_COUNT}};
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < cores->threads->len; i++) {
        const ThreadUse *use = &g_array_index(cores->threads, ThreadUse, i);
        const int64_t *ns = use->times.ns;
        TABLE_ADD(table, integer_value(use->thread->id), text_value(use->thread->record.name),
                  integer_value(ns[STATE_RUNNING]), integer_value(ns[STATE_READY]),
                  integer_value(ns[STATE_BLOCKED]), integer_value(ns[STATE_SLEEPING]),
                  integer_value(use->switches), integer_if(cores->total.preemptions > 0, use->preemptions),
                  integer_value(use->migrations));
    }
    table_sort_descending(table, 2);
    report_table(report, "threads", "Threads", table, ROWS);
}

static void report_placements(const Trace *trace, const CpuUse *cores, Report *report) {
    static const Column columns[] = {
        {"thread", UNIT_ID}, {"name", UNIT_TEXT}, {"cpu", UNIT_ID}, {"running", UNIT_DURATION}};
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < cores->placements.list->len; i++) {
        const Tally *tally = &g_array_index(cores->placements.list, Tally, i);
        const TraceThread *thread = trace_thread(trace, (int64_t)(tally->key >> 32));
        TABLE_ADD(table, integer_value(thread->id), text_value(thread->record.name),
                  integer_value((uint32_t)tally->key), integer_value(tally->ns));
    }
    table_sort_descending(table, 3);
    report_table(report, "thread_by_core", "Each thread's time on each CPU", table, ROWS);
}

static void report_preemptors(const Trace *trace, const CpuUse *cores, Report *report) {
    static const Column columns[] = {{"kind", UNIT_TEXT},
                                     {"thread", UNIT_ID},
                                     {"name", UNIT_TEXT},
                                     {"preemptions", UNIT_COUNT},
                                     {"waited", UNIT_DURATION}};
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < cores->preemptors.list->len; i++) {
        const Tally *tally = &g_array_index(cores->preemptors.list, Tally, i);
        Actor actor = actor_unpack(tally->key);
        TABLE_ADD(table, text_value(actor_kind_name(actor.kind) ?: "untraced"),
                  integer_if(actor.kind == ACTOR_THREAD, actor.id), text_value(actor_name(trace, actor)),
                  integer_value(tally->count), integer_value(tally->ns));
    }
    table_sort_descending(table, 4);
    report_table(report, "preemptors",
                 "Who took a running thread's CPU (waited: until it ran again, whoever ran meanwhile)", table,
                 ROWS / 2);
}

static void report_migrations(const CpuUse *cores, Report *report) {
    static const Column route_columns[] = {
        {"from_cpu", UNIT_ID}, {"to_cpu", UNIT_ID}, {"migrations", UNIT_COUNT}};
    static const Column slice_columns[] = {{"start", UNIT_TIME}, {"migrations", UNIT_COUNT}};
    static const Column strip_columns[] = {{"most", UNIT_COUNT}, {"over_time", UNIT_TEXT}};
    Table *routes = TABLE_NEW(route_columns);
    for (guint i = 0; i < cores->routes.list->len; i++) {
        const Tally *tally = &g_array_index(cores->routes.list, Tally, i);
        TABLE_ADD(routes, integer_value((int64_t)(tally->key >> 32)), integer_value((uint32_t)tally->key),
                  integer_value(tally->count));
    }
    table_sort_descending(routes, 2);
    report_table(report, "migration_routes", "Migrations", routes, ROWS / 2);

    Table *slices = TABLE_NEW(slice_columns);
    int64_t most = 0;
    for (int i = 0; i < CORE_SLICES; i++) {
        TABLE_ADD(slices, integer_value(cores->from_ns + i * cores->slice_ns),
                  integer_value(cores->migration_slices[i]));
        most = MAX(most, cores->migration_slices[i]);
    }
    report_table(report, "migration_histogram", "Migrations over time", slices, 0);
    Table *histogram = TABLE_NEW(strip_columns);
    Strip strip = strip_of(cores->migration_slices, most);
    TABLE_ADD(histogram, integer_value(most), text_value(strip.text));
    report_table(report, NULL, "Migrations over time, in tenths of the most in one character", histogram,
                 most > 0);
}

void cpu_section(Analysis *analysis, Report *report) {
    const Trace *trace = analysis->trace;
    SchedulerAccess access = scheduler_access(trace);
    const Fact *fact = trace_fact(trace, FACT_SCHEDULER);
    report_value(report, "access", text_value(scheduler_access_name(access)));
    if (access == SCHEDULER_OFF) {
        report_line(report, "This trace holds nothing of the scheduler%s%s.", fact ? ": " : "",
                    fact ? fact->text : "");
        return;
    }
    if (access == SCHEDULER_COARSE)
        report_line(report, "These figures are coarse, from polls that miss most migrations: %s.",
                    fact->text);
    if (analysis->selection.from_ns == analysis->selection.to_ns) {
        report_moment(analysis, report);
        return;
    }
    const CpuUse *cores = cpu_use_of(analysis);
    report_overview(cores, report);
    if (access == SCHEDULER_OWN)
        report_line(report, "A wait for a CPU after a wake-up counts as blocked: %s.", fact->text);
    report_machine(trace, cores, report);
    report_cores(cores, report);
    report_threads(cores, report);
    report_placements(trace, cores, report);
    report_preemptors(trace, cores, report);
    report_migrations(cores, report);
    report_core_traffic(analysis, report);
}
