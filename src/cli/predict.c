/* weft predict */
#include "analysis/costs/prediction.h"
#include "analysis/costs/trust.h"
#include "cli/command.h"
#include "model/error.h"
#include "render/json.h"
#include "render/layout.h"

#include <math.h>

#define SLOWEST_FACTOR 0.001

static char **faster;
static int cores;
static gboolean as_json;

static const GOptionEntry options[] = {
    {"faster", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &faster,
     "Make a region, function, lock's hold, thread or program this many times faster; may be repeated",
     "NAME=FACTOR"},
    {"cores", 0, 0, G_OPTION_ARG_INT, &cores, "Run the same threads on this many cores", "N"},
    {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print {\"measured\": ns, \"predicted\": ns}", NULL},
    G_OPTION_ENTRY_NULL,
};

static int64_t change_threads(Analysis *analysis, Change *change, const char *name, double factor,
                              gboolean by_program) {
    guint64 id = 0;
    g_ascii_string_to_unsigned(name, 10, 1, UINT32_MAX, &id, NULL);
    int64_t found_ns = 0;
    for (guint i = 0; i < analysis->selection.threads->len; i++) {
        const TraceThread *thread = analysis->selection.threads->pdata[i];
        if (by_program ? strcmp(thread->process->name, name) == 0
                       : thread->id == id || strcmp(thread->record.name, name) == 0)
            found_ns += change_thread(change, thread, factor);
    }
    return found_ns;
}

/* In the order in which a name without a prefix is tried. */
typedef enum Kind {
    KIND_SPAN,
    KIND_LOCK,
    KIND_THREAD,
    KIND_PROGRAM,
    KIND_SAMPLED,
    KIND_COUNT
} Kind;

static const char *const prefixes[] = {"span:", "lock:", "thread:", "program:", "sampled:"};

static int64_t change_kind(Analysis *analysis, Change *change, Kind kind, const char *name, double factor) {
    switch (kind) {
    case KIND_SPAN:
        return change_span(change, name, factor);
    case KIND_LOCK:
        return change_lock(change, name, factor);
    case KIND_SAMPLED:
        return change_sampled_function(change, name, factor);
    default:
        return change_threads(analysis, change, name, factor, kind == KIND_PROGRAM);
    }
}

static gboolean parse_factor(const char *text, double *factor) {
    char *rest;
    *factor = g_ascii_strtod(text, &rest);
    rest += strspn(rest, " ");
    return rest != text && (!*rest || g_ascii_strcasecmp(rest, "x") == 0) && *factor >= SLOWEST_FACTOR;
}

static gboolean apply(Analysis *analysis, Change *change, const char *wish, Report *report, GError **error) {
    static const char *const findings[] = {"takes", "is held for", "lives for", "has threads that live for",
                                           "was sampled for"};
    const char *equals = strrchr(wish, '=');
    double factor;
    if (!equals || !parse_factor(equals + 1, &factor))
        return fail_usage(error, "--faster %s: write NAME=FACTOR, as in solve=2 or solve=1.5; inf removes it",
                          wish);
    g_autofree char *name = g_strstrip(g_strndup(wish, (size_t)(equals - wish)));
    for (int with_prefix = 0; with_prefix <= 1; with_prefix++) {
        for (Kind kind = 0; kind < KIND_COUNT; kind++) {
            if (with_prefix && !g_str_has_prefix(name, prefixes[kind]))
                continue;
            const char *bare = with_prefix ? name + strlen(prefixes[kind]) : name;
            int64_t found_ns = change_kind(analysis, change, kind, bare, factor);
            if (found_ns == 0)
                continue;
            report_line(report, "%s%s %s %s in all, and is made %g times %s.", prefixes[kind], bare,
                        findings[kind], duration_text(found_ns).text, factor < 1 ? 1 / factor : factor,
                        factor < 1 ? "slower" : "faster");
            return TRUE;
        }
    }
    return fail(
        error,
        "no region, function, lock, thread or program named '%s' took any time; `weft report %s profile "
        "locks` lists them",
        name, analysis->trace->path);
}

static void print_json(int64_t measured_ns, int64_t predicted_ns) {
    static const Column columns[] = {{"measured", UNIT_DURATION}, {"predicted", UNIT_DURATION}};
    yajl_gen json = json_new(stdout);
    json_row(json, columns, G_N_ELEMENTS(columns),
             (Value[]){integer_value(measured_ns), integer_value(predicted_ns)});
    yajl_gen_free(json);
}

static int run(Analysis *analysis, char **args, GError **error) {
    if ((!faster && cores == 0) || cores < 0)
        return fail_usage(error, "say what is to change, with --faster NAME=FACTOR or --cores N");
    g_autoptr(Change) change = change_new(analysis);
    g_autoptr(Report) report = report_new("prediction");
    char **lists[] = {faster, args};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (char **wish = lists[i]; wish && *wish; wish++) {
            if (!apply(analysis, change, *wish, report, error))
                return 0;
        }
    }
    if (cores > 0) {
        change_cores(change, (uint32_t)cores);
        report_line(report, "The same threads run on %d core%s.", cores, plural(cores));
    }
    int64_t measured_ns = analysis->trace->end_ns;
    int64_t predicted_ns = change_predict(change);
    const Trust *trust = trust_of(analysis);
    if (trust->verdict != VERDICT_GOOD)
        say("trust %s", trust->headline);
    if (as_json) {
        print_json(measured_ns, predicted_ns);
        return 0;
    }
    double gain = 1 - (double)predicted_ns / (double)MAX(measured_ns, 1);
    if (fabs(gain) < 0.01)
        report_line(report, "The run would still take about %s: this is not what holds it up.",
                    duration_text(predicted_ns).text);
    else
        report_line(report, "The run would take about %s in place of %s: %s %s.",
                    duration_text(predicted_ns).text, duration_text(measured_ns).text,
                    share_text(fabs(gain)).text, gain > 0 ? "less" : "more");
    layout_print_report(stdout, report);
    return 0;
}

const Command predict_command = {
    .name = "predict",
    .arguments = "TRACE --faster NAME=FACTOR...",
    .purpose = "Say how long the run would take if part of it were faster",
    .details =
        "NAME is looked for among spans (regions, functions and calls), locks, threads (by name or id),\n"
        "programs and sampled functions, in that order. A prefix picks one: span:, lock:, thread:,\n"
        "program: or sampled:. A selection limits what is changed; the time is still the whole run's.\n\n"
        "Examples:\n"
        "  weft predict server.weft --faster cache_lock=2\n"
        "  weft predict pipeline.weft --faster gzip=3 sort=1.5 --json\n"
        "  weft predict build.weft --cores 8\n",
    .options = options,
    .reads_trace = TRUE,
    .run = run,
};
