/* Gathers and ranks the findings: the table `findings`, and the report's section of that name. */
#include "analysis/findings/findings.h"

#include "analysis/costs/blame.h"
#include "analysis/costs/cores.h"
#include "analysis/findings/remedies.h"
#include "analysis/graph/roles.h"
#include "analysis/mpi/mpi_world.h"
#include "analysis/sections.h"
#include "analysis/sources.h"
#include "model/units.h"

#define LEAST_SHARE_OF_SPINNING 0.25

enum {
    FINDINGS_IN_TEXT = 30,
    THREADS_IN_TEXT = 8
};

static void clear_finding(void *data) {
    Finding *finding = data;
    g_free(finding->subject);
    g_free(finding->evidence);
    g_free(finding->remedy);
}

GArray *findings_new(void) {
    GArray *findings = g_array_new(FALSE, FALSE, sizeof(Finding));
    g_array_set_clear_func(findings, clear_finding);
    return findings;
}

static int64_t weight_of(const Finding *finding) {
    return finding->is_fault ? INT64_MAX : finding->cost_ns;
}

static int compare_costliest_first(const void *a, const void *b) {
    int64_t first = weight_of(a);
    int64_t second = weight_of(b);
    return (first < second) - (first > second);
}

/* A null subject stands for any. */
static gboolean has_finding(const GArray *findings, const char *kind, const char *subject) {
    for (guint i = 0; i < findings->len; i++) {
        const Finding *other = &g_array_index(findings, Finding, i);
        if (strcmp(other->kind, kind) == 0 && (!subject || strcmp(other->subject, subject) == 0))
            return TRUE;
    }
    return FALSE;
}

/* The runtime allocates each on one thread, and frees it on another. */
static gboolean has_small_tasks(const GArray *findings) {
    for (guint i = 0; i < findings->len; i++) {
        const Finding *other = &g_array_index(findings, Finding, i);
        if (g_str_equal(other->kind, "fine-grain") && g_str_has_prefix(other->subject, OPENMP_TASK_PREFIX))
            return TRUE;
    }
    return FALSE;
}

/* Of serial or uneven work. */
static gboolean is_only_apparent(const GArray *findings, const Finding *finding, bool is_serial) {
    for (guint i = 0; i < findings->len; i++) {
        const Finding *other = &g_array_index(findings, Finding, i);
        if ((is_serial && other->seems_serial) ||
            (other->uneven_region && (g_str_equal(finding->subject, other->uneven_region) ||
                                      g_str_equal(finding->subject, other->subject))))
            return TRUE;
    }
    return FALSE;
}

/* The waits of such a run show only that it hung. */
static gboolean is_mostly_deadlocked(Analysis *analysis, const GArray *findings) {
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = &g_array_index(findings, Finding, i);
        if (finding->is_fault && finding->cost_ns > analysis->trace->end_ns / 3)
            return TRUE;
    }
    return FALSE;
}

/* The wait graph's findings leave out waiting for a CPU, so they overlap the scheduler's only around locks
 * and wake-ups, which a crowd slows. A priority inversion is the better account of the same waits. And
 * threads that queue for a lock are woken over and over, so they seem to want CPUs, which would not help them
 * unless they spin. */
static gboolean is_explained_by_another(Analysis *analysis, const GArray *findings, const Finding *finding) {
    if (strcmp(finding->kind, "lock-contention") == 0)
        return has_finding(findings, "priority-inversion", finding->subject) ||
               (g_str_equal(finding->subject, LOCK_OF_MALLOC) && has_small_tasks(findings));
    if (strcmp(finding->kind, "fine-grain") == 0)
        return has_finding(findings, "oversubscription", NULL);
    bool is_serial = strcmp(finding->kind, "serial-section") == 0;
    if (is_serial || strcmp(finding->kind, "load-imbalance") == 0)
        return is_only_apparent(findings, finding, is_serial);
    return strcmp(finding->kind, "oversubscription") == 0 && has_finding(findings, "lock-contention", NULL) &&
           cores_of(analysis)->spin_ns < LEAST_SHARE_OF_SPINNING * cores_of(analysis)->ns[USE_WORK];
}

static void *compute(Analysis *analysis) {
    GArray *findings = findings_new();
#define X(name) name##_findings(analysis, findings);
    FINDERS(X)
#undef X
    gboolean hung = is_mostly_deadlocked(analysis, findings);
    for (guint i = findings->len; i-- > 0;) {
        const Finding *finding = &g_array_index(findings, Finding, i);
        if ((hung && !finding->is_fault && finding->cost_ns > 0) ||
            is_explained_by_another(analysis, findings, finding))
            g_array_remove_index(findings, i);
    }
    g_array_sort(findings, compare_costliest_first);
    return findings;
}

const GArray *findings_of(Analysis *analysis) {
    static const SharedResult kind = {compute, (GDestroyNotify)g_array_unref};
    return analysis_result(analysis, &kind);
}

static const Column columns[] = {
    {"position", UNIT_ID},  {"kind", UNIT_TEXT},     {"subject", UNIT_TEXT}, {"cost", UNIT_DURATION},
    {"text", UNIT_TEXT},    {"evidence", UNIT_TEXT}, {"remedy", UNIT_TEXT},  {"predicted", UNIT_DURATION},
    {"section", UNIT_TEXT}, {"from", UNIT_TIME},     {"to", UNIT_TIME},      {"thread", UNIT_ID},
};

static Table *finding_table(const GArray *findings) {
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = &g_array_index(findings, Finding, i);
        g_autofree char *text = g_strjoin(" ", finding->evidence, finding->remedy, NULL);
        TABLE_ADD(table, integer_value(i + 1), text_value(finding->kind), text_value(finding->subject),
                  integer_value(finding->cost_ns), text_value(text), text_value(finding->evidence),
                  text_value(finding->remedy), integer_if(finding->predicted_ns > 0, finding->predicted_ns),
                  text_value(finding->section), integer_value(finding->from_ns),
                  integer_value(finding->to_ns),
                  finding->thread ? integer_value(finding->thread->id) : NULL_VALUE);
    }
    return table;
}

static Rows *open_findings(Analysis *analysis, const Selection *selection) {
    (void)selection;
    return rows_of_table(finding_table(findings_of(analysis)), TRUE);
}

const Source findings_source = {"findings", columns, G_N_ELEMENTS(columns), NULL, NULL, open_findings};

/* Takes over the text. An imported trace may have had another library in the place of MPI. */
static char *in_own_words(const Trace *trace, char *text) {
    g_autofree char *general = text;
    GString *own = g_string_new(general);
    g_string_replace(own, "MPI", message_library(trace), 1);
    return g_string_free(own, FALSE);
}

static Table *use_table(const Trace *trace, const Cores *cores) {
    static const Column use_columns[] = {{"time", UNIT_DURATION}, {"share", UNIT_SHARE}, {"use", UNIT_TEXT}};
    Table *table = TABLE_NEW(use_columns);
    for (CoreUse use = 0; use < USE_COUNT; use++) {
        g_autofree char *name = in_own_words(trace, g_strdup(core_use_text(use)));
        if (cores->ns[use] >= 1 || use == USE_WORK)
            TABLE_ADD(table, integer_value(whole_ns(cores->ns[use])),
                      real_value(cores->ns[use] / MAX(cores->available_ns, 1)), text_value(name));
    }
    return table;
}

/* X(NAME, column) for the uses that a thread's own time can have. */
#define OWN_USES(X) \
    X(WORK, "useful") \
    X(LOCKS, "locks") \
    X(IMBALANCE, "imbalance") \
    X(COMMUNICATION, "communication") \
    X(IO, "io") X(CPU, "cpu_wait") X(WEFT, "weft") X(UNSEEN, "unseen") X(IDLE, "idle")

static Table *thread_table(Analysis *analysis, const Cores *cores) {
#define X(NAME, column) {column, UNIT_SHARE},
    static const Column thread_columns[] = {
        {"id", UNIT_ID}, {"work", UNIT_DURATION}, {"life", UNIT_DURATION}, OWN_USES(X){"thread", UNIT_TEXT}};
#undef X
    Table *table = TABLE_NEW(thread_columns);
    for (guint i = 0; i < analysis->selection.threads->len; i++) {
        const TraceThread *thread = analysis->selection.threads->pdata[i];
        const double *ns = cores->threads[thread->index].own_ns;
        double life_ns = 0;
        for (CoreUse use = 0; use < USE_COUNT; use++)
            life_ns += ns[use];
        if (life_ns == 0)
            continue;
#define X(NAME, column) real_value(ns[USE_##NAME] / life_ns),
        TABLE_ADD(table, integer_value(thread->id), integer_value(whole_ns(ns[USE_WORK])),
                  integer_value(whole_ns(life_ns)),
                  OWN_USES(X) text_value(roles_of(analysis)->thread_labels[thread->index]));
#undef X
    }
    table_sort_descending(table, 1);
    return table;
}

static void report_no_account(const Trace *trace, Report *report, const GArray *findings) {
    static const char verdict[] =
        "This trace does not say when threads waited, so it cannot say where the cores went";
    report_line(report, "%s.", verdict);
    if (trace->threads->len > 0)
        report_line(report, "Its profile has the time of each kind of span.");
    report_value(report, "verdict", text_value(verdict));
    report_table(report, "findings", "", finding_table(findings), 0);
}

void findings_section(Analysis *analysis, Report *report) {
    const GArray *findings = findings_of(analysis);
    if (trace_fact(analysis->trace, FACT_NO_WAITS) && findings->len == 0) {
        report_no_account(analysis->trace, report, findings);
        return;
    }
    const Cores *cores = cores_of(analysis);
    g_autofree char *verdict = in_own_words(analysis->trace, cores_sentence(cores));
    report_line(report, "%s.", verdict);
    report_value(report, "verdict", text_value(verdict));
    report_value(report, "core_count", integer_value(cores->count));
    g_autofree char *healthy = findings->len == 0 ? healthy_text(analysis) : NULL;
    if (healthy)
        report_line(report, "There is %s.", healthy);
    guint told = (guint)MIN(findings->len, MAX(report->rows_asked, FINDINGS_IN_TEXT));
    for (guint i = 0; i < told; i++) {
        const Finding *finding = &g_array_index(findings, Finding, i);
        g_autofree char *cost =
            g_strconcat(", which costs about ", duration_text(finding->cost_ns).text, NULL);
        report_line(report, "%u. %s%s (see section %s): %s", i + 1, finding->kind,
                    finding->cost_ns > 0 ? cost : "", finding->section, finding->evidence);
        report_line(report, "   %s", finding->remedy);
    }
    if (told < findings->len)
        report_line(report, "There are %s more in the table findings (--rows).",
                    count_text(findings->len - told).text);
    g_autofree char *folding = folding_text(analysis);
    if (folding)
        report_line(report, "%s", folding);
    report_table(report, "findings", "", finding_table(findings), 0);
    report_table(report, "cores", "Where the cores went:", use_table(analysis->trace, cores), USE_COUNT);
    report_table(report, "threads", "Each thread's own time:", thread_table(analysis, cores),
                 THREADS_IN_TEXT);
}
