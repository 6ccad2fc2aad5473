#include "analysis/gaps.h"

#include "analysis/sources.h"
#include "model/units.h"

static const Column columns[] = {{"thread", UNIT_ID},
                                 {"start", UNIT_TIME},
                                 {"dur", UNIT_DURATION},
                                 {"lost", UNIT_COUNT},
                                 {"reason", UNIT_TEXT}};

static int compare_starts(const void *a, const void *b) {
    int64_t first = ((const TraceGap *)a)->start_ns;
    int64_t second = ((const TraceGap *)b)->start_ns;
    return (first > second) - (first < second);
}

static void *find_gaps(Analysis *analysis) {
    GArray *gaps = trace_find_damage(analysis->trace);
    g_array_append_vals(gaps, analysis->trace->gaps->data, analysis->trace->gaps->len);
    g_array_sort(gaps, compare_starts);
    return gaps;
}

const GArray *gaps_of(Analysis *analysis) {
    static const SharedResult result = {find_gaps, (GDestroyNotify)g_array_unref};
    return analysis_result(analysis, &result);
}

/* Damage that cannot be placed may concern any thread at any time. */
static gboolean touches(const TraceGap *gap, const Selection *selection) {
    return (gap->thread == 0 || selection_has_thread(selection, gap->thread)) &&
           (gap->end_ns == 0 || (gap->start_ns <= selection->to_ns && gap->end_ns >= selection->from_ns));
}

static int64_t whole_until_ns(const Trace *trace) {
    return CLAMP(trace_fact_number(trace, FACT_WHOLE_UNTIL, 0), 0, trace->end_ns);
}

bool gaps_are_all_counted(Analysis *analysis) {
    const Trace *trace = analysis->trace;
    const GArray *gaps = gaps_of(analysis);
    bool has_overwriting = false;
    for (guint i = 0; i < gaps->len; i++) {
        const TraceGap *gap = &g_array_index(gaps, TraceGap, i);
        bool is_overwriting = g_str_equal(gap->reason, GAP_OF_OVERWRITING);
        if (g_str_equal(gap->reason, GAP_OF_CUT) || (is_overwriting && gap->lost == 0))
            return false;
        has_overwriting |= is_overwriting;
    }
    for (guint i = 0; i < trace->damage->len; i++) {
        if (g_array_index(trace->damage, TraceGap, i).lost == 0)
            return false;
    }
    return trace->ending != TRACE_CUT &&
           (has_overwriting || trace_fact_number(trace, FACT_BAD_CHUNKS, 0) == 0);
}

Table *gaps_table(Analysis *analysis, const Selection *selection) {
    const GArray *gaps = gaps_of(analysis);
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < gaps->len; i++) {
        const TraceGap *gap = &g_array_index(gaps, TraceGap, i);
        if (touches(gap, selection))
            TABLE_ADD(table, integer_if(gap->thread != 0, gap->thread),
                      integer_if(gap->end_ns != 0, gap->start_ns),
                      integer_if(gap->end_ns != 0, MAX(gap->end_ns - gap->start_ns, 0)),
                      integer_if(gap->lost != 0, (int64_t)gap->lost), text_value(gap->reason));
    }
    int64_t whole_ns = whole_until_ns(analysis->trace);
    if (analysis->trace->ending == TRACE_CUT && selection->to_ns >= whole_ns)
        TABLE_ADD(table, NULL_VALUE, integer_value(whole_ns), NULL_VALUE, NULL_VALUE, text_value(GAP_OF_CUT));
    return table;
}

char *missing_end_text(const Trace *trace) {
    if (trace->ending == TRACE_FINISHED)
        return NULL;
    ShortText whole = duration_text(whole_until_ns(trace));
    return trace->ending == TRACE_GROWING
               ? g_strdup_printf("the file is still being written, and is whole up to time %s", whole.text)
               : g_strdup_printf("the file is cut short: whatever came after time %s may be missing",
                                 whole.text);
}

static Rows *open_gaps(Analysis *analysis, const Selection *selection) {
    return rows_of_table(gaps_table(analysis, selection), TRUE);
}

const Source gaps_source = {"gaps", columns, G_N_ELEMENTS(columns), NULL, NULL, open_gaps};
