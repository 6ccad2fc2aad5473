/* The analysis runs on a thread of its own and hands over each line as it has it. When its time is up the
 * command ends without it, so a large trace never keeps the user waiting. */
#include "cli/record_summary.h"

#include "analysis/costs/cores.h"
#include "analysis/costs/trust.h"
#include "analysis/events/skips.h"
#include "analysis/findings/findings.h"
#include "analysis/order/ending.h"
#include "cli/command.h"
#include "model/units.h"
#include "render/terminal.h"

enum {
    MOST_FINDINGS = 3,
    MOST_BLIND_SPOTS = 3,
    MOST_LAST_STATES = 8,
    SHORTEST_RUN_NS = 10000000,
    /* A little under a second, or a tenth of a longer run. */
    LEAST_PATIENCE_US = 800000,
    RUNS_PER_PATIENCE = 12,
    /* What the threads were doing at a crash or a Ctrl-C is worth a longer wait. */
    ENDING_PATIENCE_US = 5000000
};

typedef struct Summary {
    Trace *trace;
    char *path;         /* as a shell takes it */
    GAsyncQueue *lines; /* an empty one follows those on the ending, and another comes last */
    guint deadlocks_told;
} Summary;

static G_GNUC_PRINTF(2, 3) void add_line(Summary *summary, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_async_queue_push(summary->lines, g_strdup_vprintf(format, args));
    va_end(args);
}

static void add_blind_spots(Summary *summary) {
    const GArray *spots = summary->trace->blind_spots;
    for (guint i = 0; i < MIN(spots->len, MOST_BLIND_SPOTS); i++) {
        const BlindSpot *spot = &g_array_index(spots, BlindSpot, i);
        add_line(summary, "weft: not traced: %s: %s", spot->what, spot->why);
    }
    if (spots->len > MOST_BLIND_SPOTS)
        add_line(summary, "weft: and %u more; see weft report %s trust", spots->len - MOST_BLIND_SPOTS,
                 summary->path);
}

static void list_findings(Summary *summary, const GArray *findings) {
    for (guint i = 0; i < MIN(findings->len, MOST_FINDINGS); i++) {
        const Finding *finding = &g_array_index(findings, Finding, i);
        bool was_told = i < summary->deadlocks_told && strcmp(finding->kind, "deadlock") == 0;
        add_line(summary, "  %u. %s", i + 1, was_told ? "The deadlock above." : finding->evidence);
        add_line(summary, "     %s", finding->remedy);
        add_line(summary, "     weft report %s %s", summary->path, finding->section);
    }
}

static bool is_healthy(Analysis *analysis, const GArray *findings) {
    return findings->len == 0 && ending_of(analysis)->cause != ENDING_CRASH;
}

static void add_findings(Summary *summary, Analysis *analysis) {
    const GArray *findings = findings_of(analysis);
    g_autofree char *healthy = is_healthy(analysis, findings) ? healthy_text(analysis) : NULL;
    if (healthy)
        add_line(summary, "weft: %s", healthy);
    list_findings(summary, findings);
}

/* A run that is too short to be slow can still be wrong. */
static void add_faults(Summary *summary, Analysis *analysis) {
    g_autoptr(GArray) findings = findings_new();
    races_findings(analysis, findings);
    if (is_healthy(analysis, findings))
        add_line(summary, "weft: nothing to fix in so short a run");
    list_findings(summary, findings);
}

static void add_ending(Summary *summary, Analysis *analysis) {
    const Ending *ending = ending_of(analysis);
    if (ending->cause != ENDING_CRASH && ending->cause != ENDING_INTERRUPT)
        return;
    add_line(summary, "weft: %s", ending->headline);
    summary->deadlocks_told = MIN(ending->deadlocks->len, MOST_FINDINGS);
    for (guint i = 0; i < summary->deadlocks_told; i++)
        add_line(summary, "weft: %s", (const char *)ending->deadlocks->pdata[i]);
    for (guint i = 0; i < MIN(ending->states->len, MOST_LAST_STATES); i++) {
        g_autofree char *line = last_state_text(ending, ending->states->pdata[i]);
        add_line(summary, "  %s", line);
    }
    if (ending->states->len > MOST_LAST_STATES)
        add_line(summary, "  and %u more; see weft report %s ending", ending->states->len - MOST_LAST_STATES,
                 summary->path);
}

static void *analyse(void *data) {
    Summary *summary = data;
    g_autoptr(Analysis) analysis = analysis_new(summary->trace, trace_whole(summary->trace));
    add_ending(summary, analysis);
    g_async_queue_push(summary->lines, g_strdup(""));
    g_autofree char *skips = skips_text(analysis);
    if (skips)
        add_line(summary, "weft: %s", skips);
    add_blind_spots(summary);
    add_line(summary, "weft: trust %s", trust_of(analysis)->headline);
    if (summary->trace->end_ns < SHORTEST_RUN_NS) {
        add_faults(summary, analysis);
    } else {
        g_autofree char *cores = cores_sentence(cores_of(analysis));
        add_line(summary, "weft: %s", cores);
        add_findings(summary, analysis);
    }
    g_async_queue_push(summary->lines, g_strdup(""));
    return NULL;
}

/* False if the time ran out first. */
static gboolean print_lines(Summary *summary, int64_t deadline_us) {
    for (;;) {
        int64_t left_us = MAX(deadline_us - g_get_monotonic_time(), 0);
        g_autofree char *line = g_async_queue_timeout_pop(summary->lines, (guint64)left_us);
        if (!line || !*line)
            return line != NULL;
        g_autoptr(GString) safe = g_string_new(NULL);
        terminal_append(safe, line);
        fprintf(stderr, "%s\n", safe->str);
    }
}

static char *quoted_for_shell(const char *path) {
    const char *plain = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+-./_";
    return path[strspn(path, plain)] ? g_shell_quote(path) : g_strdup(path);
}

void record_summary(const char *path) {
    int64_t start_us = g_get_monotonic_time();
    /* An analysis that ran out of time goes on using it until the process ends. */
    static Summary summary;
    Trace *trace = trace_open(path, NULL);
    if (!trace)
        return;
    int64_t events = trust_recorded_events(trace);
    say("%s, %s thread%s, %s event%s, %s -> %s", duration_text(trace->end_ns).text,
        count_text(trace->threads->len).text, plural(trace->threads->len), rounded_count_text(events).text,
        plural(events), bytes_text((int64_t)trace->file_size).text, path);
    summary = (Summary){trace, quoted_for_shell(path), .lines = g_async_queue_new_full(g_free)};
    int64_t patience_us = MAX(LEAST_PATIENCE_US, trace->end_ns / 1000 / RUNS_PER_PATIENCE);
    GThread *thread = g_thread_try_new("summary", analyse, &summary, NULL);
    if (!thread || !print_lines(&summary, start_us + MAX(patience_us, ENDING_PATIENCE_US)) ||
        !print_lines(&summary, start_us + patience_us)) {
        if (trace->gaps->len > 0)
            say("the trace has gaps, where events were lost");
        say("the diagnosis takes longer; see weft report %s", summary.path);
        return;
    }
    g_thread_join(thread);
    g_async_queue_unref(summary.lines);
    g_free(summary.path);
    trace_close(trace);
}
