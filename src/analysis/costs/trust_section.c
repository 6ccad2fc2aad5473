/* The section `trust`: the verdict, what tracing cost whom, and what to change. */
#include "analysis/costs/board_trust.h"
#include "analysis/costs/perturbation.h"
#include "analysis/costs/trust.h"
#include "analysis/events/counted.h"
#include "analysis/events/states.h"
#include "analysis/gaps.h"
#include "analysis/sections.h"
#include "model/units.h"
#include "store/names.h"
#include "store/site_counts.h"

#include <math.h>

/* Text passes over a cost below this share of the run. */
#define SHARE_WORTH_TELLING 0.01

enum {
    ROWS_IN_TEXT = 5,
    MOST_SITES = 100
};

#define COST_COLUMN(NAME, text) {text, UNIT_DURATION},

typedef struct CoreCosts {
    double ns[COST_KIND_COUNT + 1]; /* the last is the collector's */
} CoreCosts;

static void add_cost_row(Table *table, Value first, Value second, const double *ns) {
    Value row[COST_KIND_COUNT + 4] = {first, second};
    double total_ns = 0;
    for (size_t i = 0; i <= COST_KIND_COUNT; i++) {
        row[3 + i] = integer_if(!isnan(ns[i]), isnan(ns[i]) ? 0 : llround(ns[i]));
        total_ns += isnan(ns[i]) ? 0 : ns[i];
    }
    row[2] = integer_value(llround(total_ns));
    table_add(table, row);
}

static CoreCosts *core_costs(GArray *cores, int cpu) {
    if ((guint)cpu >= cores->len)
        g_array_set_size(cores, (guint)cpu + 1);
    return &g_array_index(cores, CoreCosts, cpu);
}

/* Shares a thread's costs among the cores as its running time is. Returns how long the collector kept it off
 * them. */
static double spread_over_cores(Trace *trace, const TraceThread *thread, const ThreadCosts *costs,
                                GArray *cores) {
    g_autoptr(GArray) running = g_array_new(FALSE, TRUE, sizeof(CoreCosts));
    g_autoptr(States) states = states_new(trace, thread, 0, INT64_MAX);
    double running_ns = 0;
    double displaced_ns = 0;
    for (const StateInterval *interval; (interval = states_next(states));) {
        if (interval->cpu == NO_CPU)
            continue;
        core_costs(running, interval->cpu)->ns[0] += (double)interval->running_ns;
        running_ns += (double)interval->running_ns;
        if (interval->preempted && interval->by.kind == ACTOR_WEFT) {
            core_costs(cores, interval->cpu)->ns[COST_KIND_COUNT] += (double)interval->ready_ns;
            displaced_ns += (double)interval->ready_ns;
        }
    }
    for (guint cpu = 0; running_ns > 0 && cpu < running->len; cpu++) {
        double share = core_costs(running, (int)cpu)->ns[0] / running_ns;
        /* A thread that waits for the collector takes no core. */
        for (CostKind kind = 0; kind < COST_KIND_COUNT; kind++)
            core_costs(cores, (int)cpu)->ns[kind] += kind == COST_BUFFER_WAITS ? 0 : share * costs->ns[kind];
    }
    return displaced_ns;
}

static void report_cost_tables(Analysis *analysis, Report *report, size_t rows_in_text) {
    static const Column thread_columns[] = {{"thread", UNIT_ID},
                                            {"name", UNIT_TEXT},
                                            {"total", UNIT_DURATION},
                                            COST_KINDS(COST_COLUMN){"collector", UNIT_DURATION}};
    static const Column core_columns[] = {{"cpu", UNIT_ID},
                                          {"of_run", UNIT_SHARE},
                                          {"total", UNIT_DURATION},
                                          COST_KINDS(COST_COLUMN){"collector", UNIT_DURATION}};
    Trace *trace = analysis->trace;
    const Perturbation *perturbation = perturbation_of(analysis);
    /* Only the kernel's own events say who took a CPU. */
    double unknown = scheduler_access(trace) == SCHEDULER_FULL ? 0 : NAN;
    Table *by_thread = TABLE_NEW(thread_columns);
    g_autoptr(GArray) cores = g_array_new(FALSE, TRUE, sizeof(CoreCosts));
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceThread *thread = trace->threads->pdata[i];
        CoreCosts costs;
        memcpy(costs.ns, perturbation->threads[i].ns, sizeof perturbation->threads[i].ns);
        costs.ns[COST_KIND_COUNT] =
            spread_over_cores(trace, thread, &perturbation->threads[i], cores) + unknown;
        add_cost_row(by_thread, integer_value(thread->id), text_value(thread->record.name), costs.ns);
    }
    Table *by_core = TABLE_NEW(core_columns);
    for (guint cpu = 0; cpu < cores->len; cpu++) {
        CoreCosts *costs = core_costs(cores, (int)cpu);
        costs->ns[COST_KIND_COUNT] += unknown;
        if (costs->ns[COST_PROBES] + costs->ns[COST_KERNEL_EVENTS] == 0)
            continue;
        add_cost_row(by_core, integer_value(cpu), NULL_VALUE, costs->ns);
        Value *row = table_row(by_core, table_row_count(by_core) - 1);
        row[1] = real_value((double)row[2].integer / (double)MAX(trace->end_ns, 1));
    }
    table_sort_descending(by_thread, 2);
    table_sort_descending(by_core, 2);
    report_table(report, "cost_by_thread", "What tracing took from each thread", by_thread, rows_in_text);
    report_table(report, "cost_by_core", "And on each core", by_core, rows_in_text);
}

static void report_costliest_sites(Analysis *analysis, Report *report, size_t rows_in_text) {
    static const Column columns[] = {
        {"cost", UNIT_DURATION}, {"events", UNIT_COUNT}, {"name", UNIT_TEXT}, {"site", UNIT_TEXT}};
    Trace *trace = analysis->trace;
    double event_ns = perturbation_of(analysis)->total.ns[COST_PROBES] / (double)MAX(trace->events, 1);
    g_autofree uint64_t *events = events_by_site(trace);
    Table *table = TABLE_NEW(columns);
    for (uint32_t site = SITE_FIRST_FREE; site < trace->sites->len; site++) {
        if (events[site] > trace->events / MOST_SITES && !site_is_rest(trace_site(trace, site)))
            TABLE_ADD(table, integer_value(llround((double)events[site] * event_ns)),
                      integer_value((int64_t)events[site]), text_value(trace_site_name(trace, site)),
                      text_value(trace_site_place(trace, site)));
    }
    table_sort_descending(table, 1);
    report_table(report, "costliest_sites", "The sites that cost most", table, rows_in_text);
}

static bool probes_cost_much(const ThreadCosts *costs) {
    return costs->ns[COST_PROBES] >= (other_costs_ns(costs) + costs->ns[COST_POLLS]) / 2;
}

static void report_advice(const Perturbation *perturbation, int64_t collector_ns, const Trust *trust,
                          Report *report) {
    const ThreadCosts *total = &perturbation->total;
    double others_ns = other_costs_ns(total);
    if (!trust->is_perturbed)
        return;
    if (probes_cost_much(total))
        report_line(report,
                    "To cost less, record with --budget 2%%, or leave out the sites below (--skip-functions, "
                    "--depth, or fewer probes).%s",
                    perturbation->calibrated ? "" : " To know the cost better, record with --calibrate.");
    if (total->ns[COST_KERNEL_EVENTS] > MAX(others_ns / 3, SHARE_WORTH_TELLING * (double)trust->measured_ns))
        report_line(report,
                    "Threads switch so often that recording it shows; --scheduler coarse avoids that.");
    if (total->start_up_ns > others_ns / 3 && total->start_up_ns > total->ns[COST_PROBES])
        report_line(report, "Each process pays to join the recording, which shows when they are this short.");
    if (total->ns[COST_POLLS] > others_ns + total->ns[COST_PROBES])
        report_line(report,
                    "Each poll of MPI passes through Weft, which shows if the program works between them.");
    if ((double)collector_ns > others_ns + total->ns[COST_PROBES] + total->ns[COST_POLLS])
        report_line(report,
                    "The collector's %s of CPU is most of the cost; it shows less in a longer run, or with a "
                    "CPU to spare.",
                    duration_text(collector_ns).text);
    report_line(report, "--corrected shows any report with these costs taken out.");
}

static void report_cost(Analysis *analysis, const Trust *trust, Report *report) {
    const Trace *trace = analysis->trace;
    const Perturbation *perturbation = perturbation_of(analysis);
    double in_place_ns = perturbation->total.ns[COST_PROBES] / (double)MAX(trace->events, 1);
    report_value(report, "event_cost_ps", integer_if(trust->event_cost_ps > 0, trust->event_cost_ps));
    report_value(report, "event_cost_in_place_ps",
                 integer_if(perturbation->calibrated, llround(in_place_ns * 1000)));
    report_value(report, "collector_cpu_time",
                 integer_value(trace_fact_number(trace, FACT_COLLECTOR_CPU, 0)));
    bool is_board = trace_is_of_board(trace);
    if (is_board)
        report_board(trace, report);
    if (trust->event_cost_ps == 0)
        return;
    g_autofree char *in_place = g_strdup_printf(", and %.1f ns in this program", in_place_ns);
    if (!report->is_brief && !is_board)
        report_line(report,
                    "A probe costs %.1f ns alone%s, which makes %s in all. The collector used %s of CPU.",
                    (double)trust->event_cost_ps / 1000, perturbation->calibrated ? in_place : "",
                    duration_text(trust->probe_ns).text,
                    duration_text(trace_fact_number(trace, FACT_COLLECTOR_CPU, 0)).text);
    if (trace_fact(trace, FACT_CALIBRATED) && !perturbation->calibrated)
        report_line(report, "Events were too few or too sparse for --calibrate to measure in place.");
    if (perturbation->stalls > 0)
        report_line(report,
                    "Threads waited %s for the collector, %s time%s; a larger --buffers would shorten that.",
                    duration_text(trust->stall_ns).text, count_text(perturbation->stalls).text,
                    plural(perturbation->stalls));
    bool shows = (double)(trust->measured_ns - trust->corrected_low_ns) >=
                 SHARE_WORTH_TELLING * (double)trust->measured_ns;
    if (shows) {
        g_autofree char *untraced = trust_untraced_text(trust);
        report_line(report, "The run took %s. Untraced it would take %s.",
                    duration_text(trust->measured_ns).text, untraced);
    }
    if (!is_board)
        report_advice(perturbation, trace_fact_number(trace, FACT_COLLECTOR_CPU, 0), trust, report);
    if (!report->is_brief)
        report_cost_tables(analysis, report, ROWS_IN_TEXT);
    if (!report->is_brief || (trust->is_perturbed && probes_cost_much(&perturbation->total)))
        report_costliest_sites(analysis, report, ROWS_IN_TEXT);
}

static void report_scheduler(const Trace *trace, Report *report) {
    static const char *const meanings[] = {"none were recorded",
                                           "CPU and run-queue times were polled, without switch times",
                                           "the program's own switches, without who woke or preempted it",
                                           "every switch, with who woke and who preempted"};
    const Fact *fact = trace_fact(trace, FACT_SCHEDULER);
    SchedulerAccess access = scheduler_access(trace);
    report_value(report, "scheduler", text_value(scheduler_access_name(access)));
    if (fact && !(report->is_brief && access == SCHEDULER_FULL))
        report_line(report, "Scheduler events are %s: %s%s%s%s.", scheduler_access_name(access),
                    meanings[access], *fact->text ? " (" : "", fact->text, *fact->text ? ")" : "");
}

static void report_clocks(const Trace *trace, const Trust *trust, Report *report) {
    if (!trace_fact(trace, FACT_CLOCK_ERROR) || trust->clock_error_ns < 0)
        return;
    double drift_ppm = (double)trace_fact_number(trace, FACT_CLOCK_DRIFT, 0) / 1000;
    g_autofree char *drift =
        drift_ppm > 0 ? g_strdup_printf(", after correcting a drift of %.1f ppm", drift_ppm) : NULL;
    report_line(report, "Clocks were aligned by their messages, each to within %s of the first%s.",
                duration_text(trust->clock_error_ns).text, drift ?: "");
}

static void report_repairs(const Trace *trace, Report *report) {
    for (const Repair *repair = trust_repairs; repair->fact; repair++) {
        int64_t count = trace_fact_number(trace, repair->fact, 0);
        report_value(report, repair->fact, integer_value(count));
        if (count > 0)
            report_line(report, "%s: %s.", repair->text, count_text(count).text);
    }
}

static Table *blind_spot_table(const Trace *trace) {
    static const Column blind_spot_columns[] = {{"what", UNIT_TEXT}, {"why", UNIT_TEXT}};
    Table *table = TABLE_NEW(blind_spot_columns);
    for (guint i = 0; i < trace->blind_spots->len; i++) {
        const BlindSpot *spot = &g_array_index(trace->blind_spots, BlindSpot, i);
        TABLE_ADD(table, text_value(spot->what), text_value(spot->why));
    }
    return table;
}

void trust_section(Analysis *analysis, Report *report) {
    static const char *const endings[] = {"finished", "growing", "cut"};
    report_value(report, "corrected", integer_value(analysis->recorded != NULL));
    if (analysis->recorded) {
        report_line(report, "Other sections show the run as it would likely have been untraced; this one is "
                            "about the recording.");
        analysis = analysis->recorded;
    }
    const Trace *trace = analysis->trace;
    const Trust *trust = trust_of(analysis);
    g_autoptr(Table) row = trust_table(trust);
    for (size_t i = 0; i < row->column_count; i++)
        report_value(report, row->columns[i].name, table_row(row, 0)[i]);
    report_value(report, "file", text_value(endings[trace->ending]));
    report_line(report, "Trust is %s.", trust->headline);
    const char *bound = trust->is_lost_exact ? "" : trust->lost > 0 ? "at least " : "an unknown number";
    report_line(report, "%s event%s recorded, %s%s lost.", count_text(trust->events).text,
                plural(trust->events), bound,
                trust->is_lost_exact || trust->lost > 0 ? count_text(trust->lost).text : "");
    g_autofree char *missing_end = missing_end_text(trace);
    if (trace->ending == TRACE_GROWING)
        report_line(report, "More will come: %s.", missing_end);
    report_scheduler(trace, report);
    report_clocks(trace, trust, report);
    report_repairs(trace, report);
    report_cost(analysis, trust, report);
    Selection whole = trace_whole(trace);
    report_table(report, "gaps", "Gaps", gaps_table(analysis, &whole), ROWS_IN_TEXT);
    report_table(report, "counted", "Counted and not timed, to keep the budget",
                 counted_table(analysis->trace, &whole, FALSE), ROWS_IN_TEXT);
    report_table(report, "blind_spots", "Not seen", blind_spot_table(trace), ROWS_IN_TEXT);
}
