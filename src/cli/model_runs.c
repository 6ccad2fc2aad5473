#include "cli/model_runs.h"

#include "cli/command.h"
#include "cli/filing.h"
#include "cli/printer.h"
#include "experiment/views.h"
#include "model/error.h"
#include "render/rows.h"
#include "serve/experiments.h"

typedef enum View {
    VIEW_TIME,
    VIEW_OVERHEAD,
    VIEW_FUNCTION,
    VIEW_INTERPRETATION,
    VIEW_COUNT
} View;

static const char *const view_names[] = {"time", "overhead", "function", "interpretation"};

typedef struct Modelling {
    const RunsQuestion *question;
    const char *name;     /* of the experiment, or null */
    unsigned named_views; /* a bit for each */
    double efficiency;
    Archive *archive;
    Study *study;
    const StudyPoint *focus;
    GPtrArray *shown; /* the one run to show, whole; null if none succeeded */
    Table *forecasts; /* or null */
} Modelling;

static void clear_modelling(Modelling *modelling) {
    g_clear_pointer(&modelling->forecasts, table_free);
    g_clear_pointer(&modelling->shown, g_ptr_array_unref);
    g_clear_pointer(&modelling->study, study_free);
    g_clear_pointer(&modelling->archive, archive_close);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Modelling, clear_modelling)

static bool take_view(Modelling *modelling, const char *word) {
    for (View view = 0; view < VIEW_COUNT; view++) {
        if (g_str_equal(word, view_names[view])) {
            modelling->named_views |= 1U << view;
            return true;
        }
    }
    return false;
}

static gboolean read_question(Modelling *modelling, GError **error) {
    const RunsQuestion *question = modelling->question;
    /* In `--db function`, the option stands by itself. */
    if (filing.database && take_view(modelling, filing.database))
        g_clear_pointer(&filing.database, g_free);
    for (char **word = question->words; *word; word++) {
        if (take_view(modelling, *word))
            continue;
        if (!modelling->name)
            modelling->name = *word;
        else
            return fail_usage(error, "'%s' is not a view; choose time, overhead, function or interpretation",
                              *word);
    }
    if (question->page &&
        (modelling->named_views || question->at->values->len > 0 || question->as_json || question->run))
        return fail_usage(
            error, "the page holds every view and point, so --html takes no view, --at, --run or --json");
    if (question->rows < 0)
        return fail_usage(error, "--rows cannot be negative");
    return !question->efficiency || share_parse(question->efficiency, &modelling->efficiency, error);
}

/* Without a name, it is that of the run that was asked for, or else of the latest. */
static gboolean read_study(Modelling *modelling, GError **error) {
    g_autoptr(GPtrArray) heads = NULL;
    const char *name = modelling->name;
    if (!name) {
        if (!(heads = archive_read_some(modelling->archive, (RunChoice){.id = modelling->question->run}, 0,
                                        error)))
            return FALSE;
        name = ((const RunRecord *)heads->pdata[heads->len - 1])->experiment;
    }
    g_autoptr(GPtrArray) runs =
        archive_read_some(modelling->archive, (RunChoice){name}, WITH_ACCOUNTS, error);
    if (!runs)
        return FALSE;
    if (heads && heads->len > runs->len)
        say("this is the latest experiment, %s; --name chooses another", name);
    const Study *study = modelling->study = study_new(runs);
    modelling->focus = study_focus(study, modelling->question->at) ?: study_focus(study, NULL);
    int64_t id = modelling->question->run ?: modelling->focus ? point_typical_run(modelling->focus)->id : 0;
    return !id || (modelling->shown =
                       archive_read_some(modelling->archive, (RunChoice){.id = id}, WITH_ALL_PARTS, error));
}

static bool wants(const Modelling *modelling, View view) {
    return !modelling->named_views || modelling->named_views >> view & 1;
}

/* A parameter that --at leaves out has the value of the point that the views speak of. */
static gboolean complete_point(const Modelling *modelling, GError **error) {
    const Study *study = modelling->study;
    Setting *at = modelling->question->at;
    for (guint i = 0; i < at->values->len; i++) {
        if (g_ptr_array_find_with_equal_func(study->axes, at->names->pdata[i], g_str_equal, NULL))
            continue;
        g_autofree char *example =
            modelling->focus ? place_label(study, modelling->focus->at) : g_strdup("p=1");
        return fail_usage(error, "%s has no parameter '%s'; its points are such as %s", study->name,
                          (char *)at->names->pdata[i], example);
    }
    if (!wants(modelling, VIEW_FUNCTION))
        return at->values->len == 0 || study_focus(study, at) ||
               fail_usage(error, "no run was made at that point; the view `function` predicts it");
    for (guint axis = 0; modelling->focus && at->values->len > 0 && axis < study->axes->len; axis++) {
        const char *name = study->axes->pdata[axis];
        if (setting_has(at, name) || !study_varies(study, axis) || isnan(modelling->focus->at[axis]))
            continue;
        setting_add(at, name, modelling->focus->at[axis]);
        g_autofree char *value = parameter_text(modelling->focus->at[axis]);
        say("predicting at %s=%s; --at chooses another value", name, value);
    }
    return TRUE;
}

/* Too many parameters are an error only if a formula is what was asked for. */
static gboolean fit(Modelling *modelling, GError **error) {
    const RunsQuestion *question = modelling->question;
    g_autoptr(Measurements) measurements = study_measurements(modelling->study);
    bool is_needed = question->at->values->len > 0 || (question->as_json && !modelling->named_views);
    if (!wants(modelling, VIEW_FUNCTION))
        return TRUE;
    modelling->forecasts =
        forecast_table(measurements, question->at, question->as_json ? DIGITS_IN_JSON : DIGITS_IN_TEXT,
                       is_needed ? error : NULL);
    return modelling->forecasts || !is_needed;
}

static Report *make_view(const Modelling *modelling, View view) {
    Report *report = report_new(view_names[view]);
    report->rows_asked = (size_t)modelling->question->rows;
    const RunRecord *run = modelling->shown ? modelling->shown->pdata[0] : NULL;
    g_autoptr(GPtrArray) charts = view == VIEW_FUNCTION ? study_charts(modelling->study) : NULL;
    if (view == VIEW_TIME && run)
        time_view(run, !modelling->question->as_json, report);
    if (view == VIEW_OVERHEAD)
        overhead_view(modelling->study, report);
    if (view == VIEW_OVERHEAD && run)
        costs_view(run, report);
    if (view == VIEW_FUNCTION && modelling->question->at->values->len > 0)
        predict_speedup(modelling->study, modelling->focus, modelling->question->at, report);
    if (view == VIEW_FUNCTION)
        function_view(modelling->study, charts, modelling->forecasts, report);
    if (view == VIEW_INTERPRETATION)
        interpretation_view(modelling->study, modelling->focus, modelling->efficiency, report);
    return report;
}

static void print_views(const Modelling *modelling) {
    Printer printer = printer_begin(modelling->question->as_json);
    for (View view = 0; view < VIEW_COUNT; view++) {
        if (!wants(modelling, view))
            continue;
        g_autoptr(Report) report = make_view(modelling, view);
        printer_add(&printer, report);
    }
    printer_end(&printer);
}

gboolean model_runs(const RunsQuestion *question, GError **error) {
    g_auto(Modelling) modelling = {question, filing.name, .efficiency = DEFAULT_EFFICIENCY};
    if (!read_question(&modelling, error) || !(modelling.archive = filing_open(false, error)))
        return FALSE;
    if (question->page)
        return experiments_write_page(archive_address(filing.database), modelling.name, modelling.efficiency,
                                      question->page, error);
    if (!read_study(&modelling, error) || !complete_point(&modelling, error) || !fit(&modelling, error))
        return FALSE;
    if (question->as_json && !modelling.named_views)
        rows_print(stdout, ROWS_JSON, modelling.forecasts);
    else
        print_views(&modelling);
    return TRUE;
}
