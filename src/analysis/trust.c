#include "analysis/trust.h"

#include "analysis/gaps.h"
#include "analysis/sections.h"
#include "analysis/sources.h"
#include "model/units.h"

/* A probe can hide behind the program's own cache misses, or stall several of them. These are the extremes of
 * its real cost, as multiples of its cost alone. */
#define PROBE_AT_BEST 0.05
#define PROBE_AT_WORST 3.3

#define MOST_ADDED_IF_GOOD 0.05
#define LEAST_ADDED_IF_INVALID 0.5
#define LEAST_LOST_IF_INVALID 0.25

enum {
    ROWS_IN_TEXT = 5
};

const char *verdict_name(Verdict verdict) {
    static const char *const names[] = {"good", "suspect", "invalid"};
    return names[verdict];
}

static int64_t saturated(double number) {
    return (int64_t)CLAMP(number, 0, (double)MAX_TICKS);
}

static double count_stalls(Trace *trace, const TraceThread *thread, int64_t *stalls) {
    double stall_ns = 0;
    g_autoptr(Walker) walker = walker_new(trace, thread, LANE_PROGRAM, 0, INT64_MAX, OP_BIT(OP_STALL));
    for (const Step *step; (step = walker_next(walker));) {
        *stalls += step_shape(step) == SHAPE_END;
        stall_ns += (double)(step->time - step_start(step));
    }
    return stall_ns;
}

/* Threads that ran side by side paid side by side, so the run is likely to have paid as much as its costliest
 * thread, or the average core. At worst they all paid one after another. */
static void estimate_cost(Trace *trace, Trust *trust) {
    double event_ns = (double)trust->event_cost_ps / 1000;
    double costliest_ns = 0;
    double stall_ns = 0;
    double cpu_ns = 0;
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceThread *thread = trace->threads->pdata[i];
        double stalled_ns = count_stalls(trace, thread, &trust->stalls);
        costliest_ns = MAX(costliest_ns, (double)thread->tracks[LANE_PROGRAM].events * event_ns + stalled_ns);
        stall_ns += stalled_ns;
        cpu_ns += (double)MAX(thread->record.cpu_ns, 0);
    }
    double measured_ns = (double)trust->measured_ns;
    double probe_ns = (double)trace->events * event_ns;
    double busy_cores = MAX(cpu_ns / MAX(measured_ns, 1), 1);
    double likely_ns = MAX(costliest_ns, probe_ns / busy_cores);
    double least_ns = (PROBE_AT_BEST * probe_ns + stall_ns) / MAX(trace->threads->len, 1);
    trust->probe_ns = saturated(probe_ns);
    trust->stall_ns = saturated(stall_ns);
    trust->corrected_ns = saturated(measured_ns - likely_ns);
    trust->corrected_low_ns = saturated(measured_ns - PROBE_AT_WORST * probe_ns - stall_ns);
    trust->corrected_high_ns = saturated(measured_ns - least_ns);
}

/* What tracing added, as a share of an untraced time. */
static double added_share(const Trust *trust, int64_t untraced_ns) {
    return (double)(trust->measured_ns - untraced_ns) / (double)MAX(untraced_ns, 1);
}

static ShortText added_text(const Trust *trust, int64_t untraced_ns) {
    double share = added_share(trust, untraced_ns);
    return share > 10 ? (ShortText){"over 1,000%"} : share_text(share);
}

static G_GNUC_PRINTF(3, 4) void doubt(Trust *trust, Verdict verdict, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_ptr_array_add(trust->reasons, g_strdup_vprintf(format, args));
    va_end(args);
    trust->verdict = MAX(trust->verdict, verdict);
}

static void judge_losses(Analysis *analysis, Trust *trust) {
    Trace *trace = analysis->trace;
    const GArray *gaps = gaps_of(analysis);
    const GArray *damage = trace->damage;
    double lost = 0;
    double unreadable = 0;
    for (guint i = 0; i < gaps->len; i++)
        lost += (double)g_array_index(gaps, TraceGap, i).lost;
    for (guint i = 0; i < damage->len; i++)
        unreadable += (double)g_array_index(damage, TraceGap, i).lost;
    trust->lost = saturated(lost);
    double made_up = (double)trace_fact_number(trace, FACT_STAND_INS, 0) +
                     (double)trace_fact_number(trace, FACT_CUT_SPANS, 0);
    trust->events = saturated((double)trace->events - made_up - unreadable);

    double lost_share = lost / MAX(lost + (double)trust->events, 1);
    if (trust->lost > 0)
        doubt(trust, lost_share > LEAST_LOST_IF_INVALID ? VERDICT_INVALID : VERDICT_SUSPECT,
              "%s event%s lost (%s)", count_text(trust->lost).text, plural(trust->lost),
              share_text(lost_share).text);
    if (damage->len > 0)
        doubt(trust, VERDICT_SUSPECT, "the file is damaged in %u place%s", damage->len, plural(damage->len));
    int64_t bad_chunks = trace_fact_number(trace, FACT_BAD_CHUNKS, 0);
    if (bad_chunks > 0)
        doubt(trust, VERDICT_SUSPECT, "the program overwrote %s of Weft's buffers",
              count_text(bad_chunks).text);
    g_autofree char *missing_end = missing_end_text(trace);
    if (trace->ending == TRACE_CUT)
        doubt(trust, VERDICT_SUSPECT, "%s", missing_end);
}

static void judge_blind_spots(const Trace *trace, Trust *trust) {
    guint count = trace->blind_spots->len;
    if (count == 0)
        return;
    const BlindSpot *first = &g_array_index(trace->blind_spots, BlindSpot, 0);
    g_autofree char *others = count > 1 ? g_strdup_printf(" and %u more", count - 1) : g_strdup("");
    doubt(trust, trace->threads->len == 0 ? VERDICT_INVALID : VERDICT_SUSPECT, "not seen: %s (%s)%s",
          first->what, first->why, others);
}

static void judge_cost(Trust *trust) {
    if (added_share(trust, trust->corrected_high_ns) > LEAST_ADDED_IF_INVALID)
        doubt(trust, VERDICT_INVALID, "tracing added at least %s",
              added_text(trust, trust->corrected_high_ns).text);
    else if (added_share(trust, trust->corrected_low_ns) > MOST_ADDED_IF_GOOD)
        doubt(trust, VERDICT_SUSPECT, "tracing added about %s, and at worst %s",
              added_text(trust, trust->corrected_ns).text, added_text(trust, trust->corrected_low_ns).text);
}

static char *join_reasons(const Trust *trust) {
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < trust->reasons->len; i++)
        g_string_append_printf(text, "%s%s", i > 0 ? "; " : "", (const char *)trust->reasons->pdata[i]);
    return g_string_free(text, FALSE);
}

static char *write_headline(const Trust *trust) {
    g_autofree char *reasons = join_reasons(trust);
    if (trust->verdict != VERDICT_GOOD)
        return g_strdup_printf("%s: %s", verdict_name(trust->verdict), reasons);
    if (trust->event_cost_ps == 0)
        return g_strdup("good: nothing lost, though the cost of tracing was not measured");
    double added = added_share(trust, trust->corrected_ns);
    if (added < 0.001)
        return g_strdup("good: tracing added under 0.1%, nothing lost");
    return g_strdup_printf("good: tracing added about %s, nothing lost", share_text(added).text);
}

static void *assess(Analysis *analysis) {
    Trace *trace = analysis->trace;
    Trust *trust = g_new(Trust, 1);
    *trust = (Trust){.event_cost_ps = MAX(trace_fact_number(trace, FACT_EVENT_COST, 0), 0),
                     .measured_ns = trace->end_ns,
                     .reasons = g_ptr_array_new_with_free_func(g_free)};
    estimate_cost(trace, trust);
    judge_losses(analysis, trust);
    judge_blind_spots(trace, trust);
    judge_cost(trust);
    trust->headline = write_headline(trust);
    return trust;
}

static void free_trust(void *data) {
    Trust *trust = data;
    g_ptr_array_unref(trust->reasons);
    g_free(trust->headline);
    g_free(trust);
}

const Trust *trust_of(Analysis *analysis) {
    static const SharedResult result = {assess, free_trust};
    return analysis_result(analysis, &result);
}

static const Column columns[] = {{"events", UNIT_COUNT},           {"lost", UNIT_COUNT},
                                 {"measured_time", UNIT_DURATION}, {"corrected_time", UNIT_DURATION},
                                 {"corrected_low", UNIT_DURATION}, {"corrected_high", UNIT_DURATION},
                                 {"verdict", UNIT_TEXT},           {"reasons", UNIT_TEXT},
                                 {"probe_time", UNIT_DURATION},    {"stall_time", UNIT_DURATION}};

static Table *trust_table(const Trust *trust) {
    Table *table = TABLE_NEW(columns);
    g_autofree char *reasons = join_reasons(trust);
    TABLE_ADD(table, integer_value(trust->events), integer_value(trust->lost),
              integer_value(trust->measured_ns), integer_value(trust->corrected_ns),
              integer_value(trust->corrected_low_ns), integer_value(trust->corrected_high_ns),
              text_value(verdict_name(trust->verdict)), text_value(reasons), integer_value(trust->probe_ns),
              integer_value(trust->stall_ns));
    return table;
}

static Rows *open_trust(Analysis *analysis, const Selection *selection) {
    (void)selection;
    return rows_of_table(trust_table(trust_of(analysis)), TRUE);
}

const Source trust_source = {"trust", columns, G_N_ELEMENTS(columns), NULL, NULL, open_trust};

static void report_cost(const Trust *trust, Report *report) {
    report_value(report, "event_cost_ps", integer_if(trust->event_cost_ps > 0, trust->event_cost_ps));
    if (trust->event_cost_ps == 0)
        return;
    report_line(report, "A probe alone costs %.1f ns here, which makes %s in all.",
                (double)trust->event_cost_ps / 1000, duration_text(trust->probe_ns).text);
    if (trust->stalls > 0)
        report_line(
            report, "Threads waited %s for the collector, %s time%s; a larger --buffers would shorten that.",
            duration_text(trust->stall_ns).text, count_text(trust->stalls).text, plural(trust->stalls));
    if (added_share(trust, trust->corrected_low_ns) >= 0.005)
        report_line(report, "The run took %s. Untraced it would take about %s, and between %s and %s.",
                    duration_text(trust->measured_ns).text, duration_text(trust->corrected_ns).text,
                    duration_text(trust->corrected_low_ns).text,
                    duration_text(trust->corrected_high_ns).text);
}

static void report_repairs(const Trace *trace, Report *report) {
    static const struct {
        const char *fact;
        const char *text;
    } repairs[] = {{FACT_CUT_SPANS, "Spans closed because their own end never came"},
                   {FACT_UNMATCHED_ENDS, "Ends dropped because no such span was open"},
                   {FACT_BACKWARD_STEPS, "Events moved later because the clock stepped back"},
                   {FACT_BAD_CHUNKS, "Buffers given up because the program had overwritten them"}};
    for (size_t i = 0; i < G_N_ELEMENTS(repairs); i++) {
        int64_t count = trace_fact_number(trace, repairs[i].fact, 0);
        report_value(report, repairs[i].fact, integer_value(count));
        if (count > 0)
            report_line(report, "%s: %s.", repairs[i].text, count_text(count).text);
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
    const Trace *trace = analysis->trace;
    const Trust *trust = trust_of(analysis);
    g_autoptr(Table) row = trust_table(trust);
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        report_value(report, columns[i].name, table_row(row, 0)[i]);
    report_value(report, "file", text_value(endings[trace->ending]));
    report_line(report, "Trust is %s.", trust->headline);
    report_line(report, "%s event%s recorded, %s lost.", count_text(trust->events).text,
                plural(trust->events), count_text(trust->lost).text);
    g_autofree char *missing_end = missing_end_text(trace);
    if (trace->ending == TRACE_GROWING)
        report_line(report, "More will come: %s.", missing_end);
    report_cost(trust, report);
    report_repairs(trace, report);
    Selection whole = trace_whole(trace);
    report_table(report, "gaps", "Gaps", gaps_table(analysis, &whole), ROWS_IN_TEXT);
    report_table(report, "blind_spots", "Not seen", blind_spot_table(trace), ROWS_IN_TEXT);
}
