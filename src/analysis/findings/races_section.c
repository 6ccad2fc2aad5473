/* The findings about order, and the section `races` that gives each in full. */
#include "analysis/findings/findings.h"
#include "analysis/gaps.h"
#include "analysis/order/hazards.h"
#include "analysis/order/lock_nesting.h"
#include "analysis/sections.h"
#include "model/scheduler.h"
#include "model/units.h"
#include "store/names.h"

enum {
    MOST_FINDINGS_OF_A_KIND = 10,
    HAZARDS_IN_TEXT = 10,
    ACTS_IN_TEXT = 12,
    MARGIN_NS = 1000 /* around an example in the timeline */
};

static const char *const kind_names[] = {
#define X(NAME, text) text,
    HAZARD_KINDS(X)
#undef X
};

static bool is_selected(const Hazard *hazard, const Selection *selection) {
    for (guint i = 0; i < hazard->acts->len; i++) {
        const Act *act = &g_array_index(hazard->acts, Act, i);
        if (act->time_ns <= selection->to_ns && act->end_ns >= selection->from_ns &&
            selection_has_thread(selection, act->thread->id))
            return true;
    }
    return false;
}

/* An inversion that has struck is told as the deadlock. */
static bool has_struck(const Hazard *hazard, IdMap *deadlocked) {
    bool all_are = hazard->kind == HAZARD_LOCK_ORDER || hazard->kind == HAZARD_ADDRESS_ORDER;
    for (guint i = 0; i < hazard->locks->len; i++) {
        uint64_t *is_deadlocked = idmap_at(deadlocked, g_array_index(hazard->locks, uint32_t, i));
        *is_deadlocked |= hazard->kind == HAZARD_DEADLOCK;
        all_are &= *is_deadlocked != 0;
    }
    return all_are;
}

static int compare_gravest_first(const void *a, const void *b) {
    return (int)(*(const Hazard *const *)a)->kind - (int)(*(const Hazard *const *)b)->kind;
}

/* Corrected times may no longer respect every order, so the trace is checked as it was recorded. */
static GPtrArray *hazards_of(Analysis *asking, bool is_thorough, GPtrArray *caveats) {
    Analysis *analysis = asking->recorded ?: asking;
    bool wants_cycles = caveats || analysis_duration_ns(analysis) == analysis->trace->end_ns ||
                        selection_may_nest_in_a_cycle(analysis->trace, &analysis->selection);
    const Hazards *sources[] = {deadlocks_of(analysis), unordered_accesses_of(analysis),
                                wants_cycles ? lock_cycles_of(analysis) : NULL,
                                message_races_of(analysis, is_thorough)};
    GPtrArray *hazards = g_ptr_array_new();
    g_auto(IdMap) deadlocked = {0};
    for (size_t source = 0; source < G_N_ELEMENTS(sources); source++) {
        if (!sources[source])
            continue;
        const GPtrArray *list = sources[source]->list;
        for (guint i = 0; i < list->len; i++) {
            if (is_selected(list->pdata[i], &analysis->selection) && !has_struck(list->pdata[i], &deadlocked))
                g_ptr_array_add(hazards, list->pdata[i]);
        }
        if (caveats)
            g_ptr_array_extend(caveats, sources[source]->caveats, NULL, NULL);
    }
    g_ptr_array_sort(hazards, compare_gravest_first);
    return hazards;
}

static Finding finding_of(const Trace *trace, const Hazard *hazard) {
    const Act *last = &g_array_index(hazard->acts, Act, hazard->acts->len - 1);
    Finding finding = {kind_names[hazard->kind],
                       g_strdup(hazard->subject),
                       hazard->cost_ns,
                       g_strdup(hazard->evidence),
                       g_strdup(hazard->remedy),
                       .section = "races",
                       .from_ns = INT64_MAX,
                       .thread = trace_thread(trace, last->thread->id),
                       .is_fault = hazard->kind <= HAZARD_LOCK_ORDER};
    for (guint i = 0; i < hazard->acts->len; i++) {
        const Act *act = &g_array_index(hazard->acts, Act, i);
        finding.from_ns = MIN(finding.from_ns, MAX(act->time_ns - MARGIN_NS, 0));
        finding.to_ns = MAX(finding.to_ns, MIN(act->end_ns + MARGIN_NS, trace->end_ns));
    }
    return finding;
}

void races_findings(Analysis *analysis, GArray *findings) {
    g_autoptr(GPtrArray) hazards = hazards_of(analysis, false, NULL);
    guint counts[G_N_ELEMENTS(kind_names)] = {0};
    for (guint i = 0; i < hazards->len; i++) {
        const Hazard *hazard = hazards->pdata[i];
        /* Those that need not be faults get one finding of each sort, and the section has the rest. */
        if (counts[hazard->kind]++ >= (hazard->kind > HAZARD_LOCK_ORDER ? 1 : MOST_FINDINGS_OF_A_KIND))
            continue;
        Finding finding = finding_of(analysis->trace, hazard);
        g_array_append_val(findings, finding);
    }
}

static Table *hazard_table(const GPtrArray *hazards) {
    static const Column columns[] = {{"position", UNIT_ID}, {"kind", UNIT_TEXT},     {"subject", UNIT_TEXT},
                                     {"count", UNIT_COUNT}, {"evidence", UNIT_TEXT}, {"remedy", UNIT_TEXT}};
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < hazards->len; i++) {
        const Hazard *hazard = hazards->pdata[i];
        TABLE_ADD(table, integer_value(i + 1), text_value(kind_names[hazard->kind]),
                  text_value(hazard->subject), integer_value(hazard->count), text_value(hazard->evidence),
                  text_value(hazard->remedy));
    }
    return table;
}

static Table *act_table(Trace *trace, const GPtrArray *hazards) {
    static const Column columns[] = {{"position", UNIT_ID},
                                     {"thread", UNIT_ID},
                                     {"time", UNIT_TIME},
                                     {"site", UNIT_TEXT},
                                     {"what", UNIT_TEXT}};
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < hazards->len; i++) {
        const GArray *acts = ((const Hazard *)hazards->pdata[i])->acts;
        for (const Act *act = (const Act *)acts->data; act < (const Act *)acts->data + acts->len; act++)
            TABLE_ADD(table, integer_value(i + 1), integer_value(act->thread->id),
                      integer_value(act->time_ns), text_value(trace_site_place(trace, act->site)),
                      text_value(act->text));
    }
    return table;
}

static Table *caveat_table(const GPtrArray *caveats) {
    static const Column columns[] = {{"unchecked", UNIT_TEXT}};
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < caveats->len; i++)
        TABLE_ADD(table, text_value(caveats->pdata[i]));
    return table;
}

static void tell_hazard(Report *report, const Hazard *hazard, guint position) {
    g_autofree char *extent =
        hazard->cost_ns > 0 ? g_strdup_printf(", for %s", duration_text(hazard->cost_ns).text)
        : hazard->count > 1 ? g_strdup_printf(", %s times", count_text(hazard->count).text)
                            : g_strdup("");
    report_line(report, "%u. %s: %s%s", position, kind_names[hazard->kind], hazard->subject, extent);
    guint shown = (guint)MIN(hazard->acts->len, report_rows(report, ACTS_IN_TEXT));
    for (guint i = 0; i < shown; i++) {
        const Act *act = &g_array_index(hazard->acts, Act, i);
        report_line(report, "   At %s: %s.", time_text(act->time_ns).text, act->text);
    }
    if (shown < hazard->acts->len)
        report_line(report, "   And %s more; `--rows all` shows the whole cycle.",
                    count_text(hazard->acts->len - shown).text);
    report_line(report, "   %s", hazard->remedy);
}

static bool lost_own_events(Analysis *analysis) {
    const GArray *gaps = gaps_of(analysis);
    for (guint i = 0; i < gaps->len; i++) {
        if (strcmp(g_array_index(gaps, TraceGap, i).reason, GAP_OF_KERNEL) != 0)
            return true;
    }
    return false;
}

void races_section(Analysis *analysis, Report *report) {
    g_autoptr(GPtrArray) caveats = g_ptr_array_new();
    g_autoptr(GPtrArray) hazards = hazards_of(analysis, !report->is_brief, caveats);
    /* The default report has told each as a finding already. */
    guint shown = report->is_brief ? 0 : (guint)MIN(hazards->len, report_rows(report, HAZARDS_IN_TEXT));
    for (guint i = 0; i < shown; i++)
        tell_hazard(report, hazards->pdata[i], i + 1);
    if (report->is_brief && hazards->len > 0)
        report_line(report, "%s hazard%s of order; the section races gives each step with its time.",
                    count_text(hazards->len).text, plural(hazards->len));
    else if (shown < hazards->len)
        report_line(report, "And %s more; `--rows all` shows them all.",
                    count_text(hazards->len - shown).text);
    bool has_marks = trace_has_op(analysis->trace, OP_BIT(OP_ACCESS));
    if (hazards->len == 0)
        report_line(report, "No deadlock, no inversion of locks%s was found.",
                    has_marks ? ", no race of messages and no unordered access" : " and no race of messages");
    if (!has_marks && !report->is_brief)
        report_line(report, "Data races were not looked for: mark accesses with WEFT_READ and WEFT_WRITE.");
    if (lost_own_events(analysis))
        report_line(report,
                    "Events were lost. Nothing was judged across a gap, so races may have been missed.");
    report_table(report, "unchecked", "", caveat_table(caveats), caveats->len);
    report_table(report, "hazards", "Hazards", hazard_table(hazards), 0);
    report_table(report, "steps", "Steps", act_table(analysis->trace, hazards), 0);
}
