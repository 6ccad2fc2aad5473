/* weft diff */
#include "analysis/gaps.h"
#include "cli/command.h"
#include "cli/filing.h"
#include "cli/printer.h"
#include "cli/progress.h"
#include "compare/comparison.h"
#include "join/open.h"
#include "model/error.h"
#include "model/job_folder.h"

#include <glob.h>

static char *fail_above;
static gboolean as_json;

static const GOptionEntry options[] = {
    {"fail-above", 0, 0, G_OPTION_ARG_FILENAME, &fail_above,
     "Fail if B is slower by more than this share, such as 5%, and by more than the noise", "SHARE"},
    {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object", NULL},
    DATABASE_OPTION,
    G_OPTION_ENTRY_NULL,
};

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(glob_t, globfree)

static gboolean is_one_trace(const char *path) {
    g_autoptr(GArray) parts = job_part_ranks(path, NULL);
    return parts ? parts->len > 0 : g_file_test(path, G_FILE_TEST_EXISTS) || !strpbrk(path, "*?[");
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const Param *)a)->name, ((const Param *)b)->name);
}

static char *setting_of(const Trace *trace) {
    g_autoptr(GArray) params = g_array_copy(trace->params);
    g_array_sort(params, compare_names);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < params->len; i++) {
        const Param *param = &g_array_index(params, Param, i);
        double value;
        memcpy(&value, &param->bits, sizeof value);
        g_string_append_printf(text, "%s%s=%.15g", i ? " " : "", param->name, value);
    }
    return g_string_free(text, FALSE);
}

/* A run that did not get to its end would pass for a fast one. */
static gboolean add_trace(Comparison *comparison, Side side, const char *path, gboolean by_setting,
                          GError **error) {
    g_autoptr(Trace) trace = open_any(path, error);
    if (!trace)
        return FALSE;
    g_autofree char *missing_end = missing_end_text(trace);
    if (missing_end)
        return fail(error, "%s cannot be compared: %s", path, missing_end);
    if (trace_fact_number(trace, FACT_WAIT_STATUS, 0) != 0) {
        if (fail_above)
            return fail(error, "the command of %s failed, so its time says nothing about the build", path);
        say("the command of %s failed", path);
    }
    g_autoptr(Analysis) analysis = analysis_new(trace, trace_whole(trace));
    g_autofree char *setting = by_setting ? setting_of(trace) : g_strdup("");
    comparison_add(comparison, side, setting, digest_of(analysis));
    return TRUE;
}

static gboolean add_traces(Comparison *comparison, Side side, const char *name, gboolean by_setting,
                           GError **error) {
    if (is_one_trace(name))
        return add_trace(comparison, side, name, by_setting, error);
    g_autoptr(GString) pattern = g_string_new(name);
    if (g_file_test(name, G_FILE_TEST_IS_DIR)) {
        for (const char *special = "\\*?["; *special; special++)
            g_string_replace(pattern, (char[]){*special, 0}, (char[]){'\\', *special, 0}, 0);
        g_string_append(pattern, "/*.weft");
    }
    g_auto(glob_t) found = {0};
    if (glob(pattern->str, 0, NULL, &found) != 0)
        return fail(error, "no trace matches %s", pattern->str);
    for (char **path = found.gl_pathv; *path; path++) {
        if (!add_trace(comparison, side, *path, by_setting, error))
            return FALSE;
    }
    return TRUE;
}

static int compare_params(const void *a, const void *b) {
    return strcmp(((const RunParam *)a)->name, ((const RunParam *)b)->name);
}

static gboolean add_experiment(Comparison *comparison, Side side, const char *name, GError **error) {
    g_autoptr(Archive) archive = filing_open(false, error);
    g_autoptr(GPtrArray) runs = archive
                                    ? archive_read_some(archive, (RunChoice){name},
                                                        WITH_PART(PART_PARAM) | WITH_PART(PART_TOTAL), error)
                                    : NULL;
    for (guint i = 0; runs && i < runs->len; i++) {
        RunRecord *run = runs->pdata[i];
        g_array_sort(run->params, compare_params);
        g_autofree char *params = run_params_text(run);
        g_autofree char *setting = g_strconcat(params, run->is_baseline ? " (baseline)" : "", NULL);
        if (run->marks & MARK_FAILED) {
            if (fail_above && side == SIDE_AFTER)
                return fail(error,
                            "run %" G_GINT64_FORMAT
                            " of %s failed; delete it if that was not the build's fault",
                            run->id, name);
            say("run %" G_GINT64_FORMAT " of %s failed, and is left out", run->id, name);
            continue;
        }
        Digest *digest = digest_new(run->wall_ns);
        FOR_EACH_ROW (const RunTotal, total, run->totals)
            digest_add(digest, total->kind, total->name, total->ns);
        comparison_add(comparison, side, setting, digest);
    }
    return runs != NULL;
}

static int run(G_GNUC_UNUSED Analysis *analysis, char **args, GError **error) {
    double limit = 0;
    /* In `--db A B`, the option stands by itself. */
    g_autofree char *first = filing.database && g_strv_length(args) == 1 && !names_database(filing.database)
                                 ? g_steal_pointer(&filing.database)
                                 : NULL;
    char *both[] = {first, args[0], NULL};
    args = first ? both : args;
    if (g_strv_length(args) != 2)
        return fail_usage(error, "name two %s: weft diff A B",
                          filing.names_database ? "experiments" : "traces, folders or quoted patterns");
    if (fail_above && !share_parse(fail_above, &limit, error))
        return 0;
    progress_start("reading");
    g_autoptr(Comparison) comparison = comparison_new();
    gboolean by_setting = !is_one_trace(args[0]) || !is_one_trace(args[1]);
    for (Side side = SIDE_BEFORE; side <= SIDE_AFTER; side++) {
        if (!(filing.names_database ? add_experiment(comparison, side, args[side], error)
                                    : add_traces(comparison, side, args[side], by_setting, error)))
            return 0;
    }
    progress_stop();
    g_autoptr(Report) report = report_new("diff");
    double slowdown;
    if (!comparison_report(comparison, report, &slowdown, error))
        return 0;
    Printer printer = printer_begin(as_json);
    printer_add(&printer, report);
    printer_end(&printer);
    fflush(stdout);
    if (fail_above && slowdown > limit)
        return fail(error, "%s is %s slower than %s, and the limit is %s", args[1], share_text(slowdown).text,
                    args[0], fail_above);
    return 0;
}

const Command diff_command = {
    .name = "diff",
    .arguments = "A B",
    .purpose = "Say whether B is slower than A, and what explains it",
    .details = "Each is a trace, a folder of traces, or a quoted pattern; with --db, an experiment.\n"
               "Several runs of each measure the "
               "noise.\n\n"
               "Examples:\n"
               "  weft diff before.weft after.weft\n"
               "  weft diff 'main-*.weft' 'branch-*.weft' --fail-above 5%\n"
               "  weft diff sort-v1 sort-v2 --db\n",
    .options = options,
    .run = run,
};
