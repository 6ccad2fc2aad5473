/* Skips, and the table `skips`. */
#include "analysis/events/skips.h"

#include "analysis/events/notices.h"
#include "analysis/sources.h"
#include "model/search.h"
#include "model/units.h"
#include "store/merge.h"

static Skip *skip_at(const GArray *skips, guint index) {
    return &g_array_index(skips, Skip, index);
}

static void clear_skip(void *skip) {
    g_free(((Skip *)skip)->reason);
}

static void add_mark(GArray *skips, const Step *step) {
    uint64_t kind = step_arg(step, 0);
    int64_t length_ns = (int64_t)MIN(step_arg(step, 1), MAX_TICKS);
    Skip *last = skips->len > 0 ? skip_at(skips, skips->len - 1) : NULL;
    if (kind == MARK_RESUMED && last && last->is_pause && last->length_ns == 0) {
        last->length_ns = length_ns;
        last->paused_until_ns = MIN(last->paused_until_ns + length_ns, MAX_TICKS);
    } else if (kind == MARK_PAUSED || kind == MARK_UNKEPT) {
        Skip skip = {step->time, length_ns, last ? last->paused_until_ns : 0, kind == MARK_PAUSED,
                     mark_text(step)};
        g_array_append_val(skips, skip);
    }
}

static void *find_skips(Analysis *analysis) {
    GArray *skips = g_array_new(FALSE, FALSE, sizeof(Skip));
    g_array_set_clear_func(skips, clear_skip);
    if (!trace_fact(analysis->trace, FACT_MARKED))
        return skips;
    Selection whole = trace_whole(analysis->trace);
    g_autoptr(Merge) merge = merge_new(analysis->trace, &whole, 1 << LANE_PROGRAM, OP_BIT(OP_MARK));
    for (const Step *step; (step = merge_next(merge));)
        add_mark(skips, step);
    return skips;
}

const GArray *skips_of(Analysis *analysis) {
    static const SharedResult result = {find_skips, (GDestroyNotify)g_array_unref};
    return analysis_result(analysis, &result);
}

static int64_t paused_before(const GArray *skips, guint index) {
    return index > 0 ? skip_at(skips, index - 1)->paused_until_ns : 0;
}

/* How many skips are over by a time of the trace, or by one that includes the pauses. */
static guint count_before(const GArray *skips, int64_t ns, bool includes_pauses) {
    return (guint)COUNT_EARLY(i, skips->len,
                              skip_at(skips, (guint)i)->time_ns +
                                      (includes_pauses ? skip_at(skips, (guint)i)->paused_until_ns : 0) <
                                  ns);
}

int64_t skips_with_pauses(const GArray *skips, int64_t time_ns) {
    return time_ns + paused_before(skips, count_before(skips, time_ns, false));
}

int64_t skips_without_pauses(const GArray *skips, int64_t elapsed_ns) {
    guint count = count_before(skips, elapsed_ns, true);
    int64_t time_ns = elapsed_ns - paused_before(skips, count);
    return count < skips->len ? MIN(time_ns, skip_at(skips, count)->time_ns) : time_ns;
}

bool skips_pause_touches(const GArray *skips, int64_t start_ns, int64_t end_ns) {
    for (guint i = count_before(skips, start_ns - PAUSE_STARTING_NS, false);
         i < skips->len && skip_at(skips, i)->time_ns <= end_ns + PAUSE_STOPPING_NS; i++) {
        if (skip_at(skips, i)->is_pause)
            return true;
    }
    return false;
}

static int64_t total_ns(const GArray *skips, bool of_pauses, guint *count) {
    int64_t ns = 0;
    *count = 0;
    for (guint i = 0; i < skips->len; i++) {
        if (skip_at(skips, i)->is_pause == of_pauses) {
            ns = MIN(ns + skip_at(skips, i)->length_ns, MAX_TICKS);
            ++*count;
        }
    }
    return ns;
}

char *skips_text(Analysis *analysis) {
    const GArray *skips = skips_of(analysis);
    if (skips->len == 0)
        return NULL;
    guint pauses;
    guint unkept;
    int64_t paused_ns = total_ns(skips, true, &pauses);
    int64_t unkept_ns = total_ns(skips, false, &unkept);
    GString *text = g_string_new("times leave out ");
    if (pauses > 0)
        g_string_append_printf(text, "%s pause%s", count_text(pauses).text, plural(pauses));
    if (paused_ns > 0)
        g_string_append_printf(text, " of %s%s", duration_text(paused_ns).text, pauses > 1 ? " in all" : "");
    if (unkept > 0)
        g_string_append_printf(text, "%s%s whose events were not kept", pauses > 0 ? ", and " : "",
                               duration_text(unkept_ns).text);
    return g_string_free(text, FALSE);
}

void skips_report(Analysis *analysis, Report *report) {
    guint count;
    report_value(report, "paused_time", integer_value(total_ns(skips_of(analysis), true, &count)));
    report_value(report, "unkept_time", integer_value(total_ns(skips_of(analysis), false, &count)));
    g_autofree char *text = skips_text(analysis);
    if (text)
        report_line(report, "All %s; the table `skips` says where.", text);
}

static const Column columns[] = {
    {"time", UNIT_TIME}, {"dur", UNIT_DURATION}, {"kind", UNIT_TEXT}, {"reason", UNIT_TEXT}};

static Rows *open_skips(Analysis *analysis, const Selection *selection) {
    const GArray *skips = skips_of(analysis);
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < skips->len; i++) {
        const Skip *skip = skip_at(skips, i);
        if (skip->time_ns >= selection->from_ns && skip->time_ns <= selection->to_ns)
            TABLE_ADD(table, integer_value(skip->time_ns), integer_if(skip->length_ns > 0, skip->length_ns),
                      text_value(skip->is_pause ? "pause" : "unkept"), text_value(skip->reason));
    }
    return rows_of_table(table, TRUE);
}

const Source skips_source = {"skips", columns, G_N_ELEMENTS(columns), NULL, NULL, open_skips};
