#include "analysis/costs/board_trust.h"

#include "model/units.h"

/* The board times a record without arguments. A small core hides little of that behind other work, and a hook
 * with its arguments takes up to twice as long. */
#define RECORD_AT_BEST 0.8
#define RECORD_AT_WORST 2.0

static int64_t count_of(const Trace *trace, const char *key) {
    return CLAMP(trace_fact_number(trace, key, 0), 0, MAX_TICKS);
}

bool board_event_cost(const Trace *trace, const TraceThread *thread, EventCost *cost) {
    g_autofree char *key = g_strdup_printf(FACT_PROBE_TIME "%u", thread->id);
    if (!trace_is_of_board(trace) || (trace_fact(trace, FACT_RECORD_COST) && !trace_fact(trace, key)))
        return false;
    double ns = (double)count_of(trace, key) / (double)MAX(thread->tracks[LANE_PROGRAM].events, 1);
    *cost = (EventCost){RECORD_AT_BEST * ns, ns, RECORD_AT_WORST * ns, 0};
    return true;
}

static void report_costs(const Trace *trace, Report *report) {
    int64_t record_ps =
        count_of(trace, trace_fact(trace, FACT_RECORD_COST) ? FACT_RECORD_COST : FACT_EVENT_COST);
    int64_t draining_ns = count_of(trace, FACT_DRAINING);
    if (record_ps == 0) {
        report_line(report,
                    "The board's clock is too coarse to measure what a probe costs, or does not run.");
        return;
    }
    if (report->is_brief)
        return;
    report_line(report,
                "The board measured a probe at %s. Its probes and hooks wrote %s records, in the mode %s.",
                duration_text(record_ps / 1000).text, count_text(count_of(trace, FACT_BOARD)).text,
                trace_fact(trace, FACT_BOARD)->text);
    report_line(report, "They masked interrupts for %s in all: usually for %s, and for %s at the longest.",
                duration_text(count_of(trace, FACT_MASKED)).text,
                duration_text(count_of(trace, FACT_MASKED_USUAL) / 1000).text,
                duration_text(count_of(trace, FACT_MASKED_LONGEST) / 1000).text);
    if (count_of(trace, FACT_LINK_BYTES) > 0)
        report_line(report, "Sending %s down the link took the board %s, of which %s was idle time.",
                    bytes_text(count_of(trace, FACT_LINK_BYTES)).text, duration_text(draining_ns).text,
                    duration_text(MAX(draining_ns - count_of(trace, FACT_COLLECTOR_CPU), 0)).text);
}

static void report_count(const Trace *trace, Report *report, const char *key, const char *text) {
    if (count_of(trace, key) > 0)
        report_line(report, "%s: %s.", text, count_text(count_of(trace, key)).text);
}

void report_board(const Trace *trace, Report *report) {
    static const char *const keys[] = {
        FACT_MASKED,      FACT_MASKED_USUAL, FACT_MASKED_LONGEST, FACT_DRAINING,      FACT_LINK_BYTES,
        FACT_LINK_DAMAGE, FACT_LINK_SKIPPED, FACT_RESETS,         FACT_EVENTS_BEFORE, FACT_EVENTS_AFTER};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        report_value(report, keys[i], integer_value(count_of(trace, keys[i])));
    report_costs(trace, report);
    int64_t places = count_of(trace, FACT_LINK_DAMAGE);
    if (places > 0)
        report_line(report, "In %s place%s the link brought damaged frames or other bytes, %s in all.",
                    count_text(places).text, plural(places),
                    bytes_text(count_of(trace, FACT_LINK_SKIPPED)).text);
    report_count(trace, report, FACT_RESETS, "Times that the firmware started again, as a new process");
    report_count(trace, report, FACT_EVENTS_BEFORE,
                 "Events before the trace begins, when the host was not listening");
    report_count(trace, report, FACT_EVENTS_AFTER,
                 "Events after the trace's end, when the buffers were full");
    if (trace->gaps->len > 0 && g_str_equal(trace_fact(trace, FACT_BOARD)->text, "stream") && places == 0)
        report_line(report, "To lose less, drain more often or faster, or raise WEFT_BUFFER_BYTES.");
}
