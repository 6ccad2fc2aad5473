#include "analysis/costs/trust.h"

#include "analysis/costs/perturbation.h"
#include "analysis/gaps.h"
#include "analysis/sources.h"
#include "model/scheduler.h"
#include "model/units.h"

#define MOST_ADDED_IF_GOOD 0.05
#define LEAST_ADDED_IF_INVALID 0.5
#define LEAST_LOST_IF_INVALID 0.25

/* Text gives a likely time only if its range is no wider than this share of it. */
#define WIDEST_RANGE_OF_A_POINT 0.5

const Repair trust_repairs[] = {
    {FACT_CUT_SPANS, "Spans closed because their own end never came"},
    {FACT_UNMATCHED_ENDS, "Ends dropped because no such span was open"},
    {FACT_BACKWARD_STEPS, "Events moved later because the clock stepped back"},
    {FACT_BAD_CHUNKS, "Places in the buffers that the program had overwritten"},
    {FACT_UNORDERED, "Records that came out of the order of time, and were sorted"},
    {FACT_MENDED, "Faults of syntax that were mended"},
    {FACT_SKIPPED, "Events left out for want of a usable time, thread or partner"},
    {FACT_STRAY_ENDS, "Ends that named no open span, and closed the innermost or were dropped"},
    {FACT_OVERLAPPING, "Spans that crossed another, and were moved to a row of their own"},
    {FACT_UNREAD, "Snapshots of objects, memory dumps and other events for which Weft has no table"},
    {FACT_SHORTENED, "Events whose arguments were shortened to 1,008 bytes"},
    {0}};

const char *verdict_name(Verdict verdict) {
    static const char *const names[] = {"good", "suspect", "invalid"};
    return names[verdict];
}

static int64_t saturated(double number) {
    return (int64_t)CLAMP(number, 0, (double)MAX_TICKS);
}

/* Drops the digits that the range leaves unknown. */
static int64_t rounded_to_range(const Perturbation *perturbation) {
    int64_t width_ns =
        MIN(perturbation->untraced_high_ns - perturbation->untraced_low_ns, perturbation->untraced_ns);
    int64_t unit_ns = 1;
    while (unit_ns <= width_ns / 100)
        unit_ns *= 10;
    int64_t rounded_ns = (perturbation->untraced_ns + unit_ns / 2) / unit_ns * unit_ns;
    return CLAMP(rounded_ns, perturbation->untraced_low_ns, perturbation->untraced_high_ns);
}

static void estimate_cost(Analysis *analysis, Trust *trust) {
    const Perturbation *perturbation = perturbation_of(analysis);
    trust->probe_ns = saturated(perturbation->total.ns[COST_PROBES]);
    trust->stall_ns = saturated(perturbation->total.ns[COST_BUFFER_WAITS]);
    trust->corrected_ns = rounded_to_range(perturbation);
    trust->corrected_low_ns = perturbation->untraced_low_ns;
    trust->corrected_high_ns = perturbation->untraced_high_ns;
}

static gboolean is_precise(const Trust *trust) {
    return (double)(trust->corrected_high_ns - trust->corrected_low_ns) <=
           WIDEST_RANGE_OF_A_POINT * (double)trust->corrected_ns;
}

char *trust_untraced_text(const Trust *trust) {
    ShortText low = duration_text(trust->corrected_low_ns);
    ShortText high = duration_text(trust->corrected_high_ns);
    if (!is_precise(trust))
        return g_strdup_printf("between %s and %s", low.text, high.text);
    return g_strdup_printf("about %s (%s to %s)", duration_text(trust->corrected_ns).text, low.text,
                           high.text);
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
    double kernel_lost = 0;
    for (guint i = 0; i < gaps->len; i++) {
        const TraceGap *gap = &g_array_index(gaps, TraceGap, i);
        *(strcmp(gap->reason, GAP_OF_KERNEL) == 0 ? &kernel_lost : &lost) += (double)gap->lost;
    }
    trust->kernel_lost = saturated(kernel_lost);
    for (guint i = 0; i < damage->len; i++)
        unreadable += (double)g_array_index(damage, TraceGap, i).lost;
    trust->lost = saturated(lost);
    trust->is_lost_exact = gaps_are_all_counted(analysis);
    trust->events = saturated((double)trust_recorded_events(trace) - unreadable);

    double lost_share = lost / MAX(lost + (double)trust->events, 1);
    if (trust->lost > 0)
        doubt(trust, lost_share > LEAST_LOST_IF_INVALID ? VERDICT_INVALID : VERDICT_SUSPECT,
              "%s%s event%s lost (%s)", trust->is_lost_exact ? "" : "at least ", count_text(trust->lost).text,
              plural(trust->lost), share_text(lost_share).text);
    if (trust->kernel_lost > 0)
        doubt(trust, VERDICT_SUSPECT, "the kernel lost %s of its scheduler records",
              count_text(trust->kernel_lost).text);
    if (damage->len > 0)
        doubt(trust, VERDICT_SUSPECT, "the file is damaged in %u place%s", damage->len, plural(damage->len));
    int64_t bad_chunks = trace_fact_number(trace, FACT_BAD_CHUNKS, 0);
    if (bad_chunks > 0)
        doubt(trust, VERDICT_SUSPECT, "%s in %s place%s", GAP_OF_OVERWRITING, count_text(bad_chunks).text,
              plural(bad_chunks));
    g_autofree char *missing_end = missing_end_text(trace);
    if (trace->ending == TRACE_CUT)
        doubt(trust, VERDICT_SUSPECT, "%s", missing_end);
}

static void judge_repairs(const Trace *trace, Trust *trust) {
    double repairs = 0;
    for (const Repair *repair = trust_repairs; repair->fact; repair++)
        repairs += (double)trace_fact_number(trace, repair->fact, 0);
    trust->repairs = saturated(repairs);
    int64_t skipped = trace_fact_number(trace, FACT_SKIPPED, 0);
    if (skipped > 0)
        doubt(trust, VERDICT_SUSPECT, "%s event%s could not be imported", count_text(skipped).text,
              plural(skipped));
}

static void judge_clocks(const Trace *trace, Trust *trust) {
    int64_t unbounded = trace_fact_number(trace, FACT_UNBOUNDED_CLOCKS, 0);
    trust->clock_error_ns = unbounded > 0 ? -1 : MAX(trace_fact_number(trace, FACT_CLOCK_ERROR, 0), 0);
    if (trace_fact_number(trace, FACT_CLOCKS_CONTRADICTED, 0)) {
        trust->clock_error_ns = -1;
        doubt(trust, VERDICT_SUSPECT,
              "no alignment of the clocks lets every message arrive after it was sent");
    } else if (unbounded > 0) {
        doubt(trust, VERDICT_SUSPECT,
              "%s clock%s could not be aligned, for want of messages in both directions",
              count_text(unbounded).text, plural(unbounded));
    }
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
    trust->is_perturbed = added_share(trust, trust->corrected_low_ns) > MOST_ADDED_IF_GOOD;
    if (!trust->is_perturbed)
        return;
    Verdict verdict = added_share(trust, trust->corrected_high_ns) > LEAST_ADDED_IF_INVALID ? VERDICT_INVALID
                                                                                            : VERDICT_SUSPECT;
    doubt(trust, verdict, "tracing added between %s and %s", added_text(trust, trust->corrected_high_ns).text,
          added_text(trust, trust->corrected_low_ns).text);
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
    estimate_cost(analysis, trust);
    judge_losses(analysis, trust);
    judge_repairs(trace, trust);
    judge_clocks(trace, trust);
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

int64_t trust_recorded_events(const Trace *trace) {
    return saturated((double)trace->events - (double)trace_fact_number(trace, FACT_STAND_INS, 0) -
                     (double)trace_fact_number(trace, FACT_CUT_SPANS, 0));
}

const Trust *trust_of(Analysis *analysis) {
    static const SharedResult result = {assess, free_trust};
    return analysis_result(analysis->recorded ?: analysis, &result);
}

static const Column columns[] = {{"events", UNIT_COUNT},           {"lost", UNIT_COUNT},
                                 {"measured_time", UNIT_DURATION}, {"corrected_time", UNIT_DURATION},
                                 {"corrected_low", UNIT_DURATION}, {"corrected_high", UNIT_DURATION},
                                 {"verdict", UNIT_TEXT},           {"reasons", UNIT_TEXT},
                                 {"probe_time", UNIT_DURATION},    {"stall_time", UNIT_DURATION},
                                 {"kernel_lost", UNIT_COUNT},      {"repairs", UNIT_COUNT},
                                 {"clock_error", UNIT_DURATION},   {"lost_is_exact", UNIT_COUNT}};

Table *trust_table(const Trust *trust) {
    Table *table = TABLE_NEW(columns);
    g_autofree char *reasons = join_reasons(trust);
    TABLE_ADD(table, integer_value(trust->events), integer_value(trust->lost),
              integer_value(trust->measured_ns), integer_value(trust->corrected_ns),
              integer_value(trust->corrected_low_ns), integer_value(trust->corrected_high_ns),
              text_value(verdict_name(trust->verdict)), text_value(reasons), integer_value(trust->probe_ns),
              integer_value(trust->stall_ns), integer_value(trust->kernel_lost),
              integer_value(trust->repairs), integer_if(trust->clock_error_ns >= 0, trust->clock_error_ns),
              integer_value(trust->is_lost_exact));
    return table;
}

static Rows *open_trust(Analysis *analysis, const Selection *selection) {
    (void)selection;
    return rows_of_table(trust_table(trust_of(analysis)), TRUE);
}

const Source trust_source = {"trust", columns, G_N_ELEMENTS(columns), NULL, NULL, open_trust};
