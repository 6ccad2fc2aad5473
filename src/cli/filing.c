#include "cli/filing.h"

#include "analysis/events/describe.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "experiment/connection.h"
#include "experiment/grid.h"
#include "experiment/outbox.h"
#include "join/open.h"
#include "model/error.h"
#include "model/units.h"

FilingOptions filing;
gboolean filing_as_baseline;

gboolean filing_take_database(G_GNUC_UNUSED const char *option, const char *value, G_GNUC_UNUSED void *data,
                              G_GNUC_UNUSED GError **error) {
    g_free(filing.database);
    filing.database = g_strdup(value);
    return filing.names_database = TRUE;
}

char **filing_take_first(char **args) {
    if (filing.database || !*args || !names_database(*args))
        return args;
    filing_take_database(NULL, *args, NULL, NULL);
    return args + 1;
}

Archive *filing_open(bool creates, GError **error) {
    const char *address = archive_address(filing.database);
    g_autofree char *outbox = outbox_path(address);
    bool has_outbox = is_server_address(address) && g_file_test(outbox, G_FILE_TEST_EXISTS);
    Archive *archive = archive_open(address, creates || has_outbox, error);
    g_autoptr(GError) failure = NULL;
    guint count = 0;
    if (archive && !outbox_deliver(address, archive, &count, &failure))
        say("the runs in %s go on waiting: %s", outbox, failure->message);
    if (count > 0)
        say("added %u run%s that had been waiting for %s", count, plural(count), address);
    return archive;
}

/* A single run has one value of each parameter, given apart or as in p=4,W=1e6. */
static gboolean read_params(Setting *setting, GError **error) {
    if (!setting_parse(setting, filing.params, error))
        return FALSE;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (guint i = 0; i < setting->values->len; i++) {
        g_autofree char *pair = g_strdup_printf("%s=%.17g", (char *)setting->names->pdata[i],
                                                g_array_index(setting->values, double, i));
        g_strv_builder_add(builder, pair);
    }
    g_auto(GStrv) pairs = g_strv_builder_end(builder);
    g_auto(Grid) grid = {0};
    return grid_parse(&grid, pairs, error);
}

gboolean filing_check(GError **error) {
    if (!filing.name)
        return !(filing.names_database || filing.params || filing.keeps_arguments || filing_as_baseline) ||
               fail_usage(error, "name the experiment that the run belongs to, with --name");
    g_auto(Setting) setting = {0};
    if (!check_experiment_name(filing.name, error) || !read_params(&setting, error))
        return FALSE;
    g_autoptr(GError) failure = NULL;
    g_autoptr(Archive) archive = filing_open(true, &failure);
    if (archive || failure->domain == SERVER_AWAY)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

gboolean filing_add(RunRecord *run, GError **error) {
    static bool has_explained;
    g_autoptr(GError) failure = NULL;
    g_autoptr(Archive) archive = filing_open(true, &failure);
    if (archive && archive_add(archive, &run, 1, &failure))
        return TRUE;
    const char *address = archive_address(filing.database);
    g_autofree char *outbox = outbox_path(address);
    if (!outbox_keep(address, run, error)) {
        g_prefix_error(error, "%s; nor can the run be kept: ", failure->message);
        return FALSE;
    }
    run->id = 0;
    if (!has_explained) {
        say("%s", failure->message);
        say("runs are kept in %s, and the next command that reaches the database adds them", outbox);
    }
    return has_explained = true;
}

char *filing_run_text(const RunRecord *run) {
    g_autofree char *label = run_label(run);
    g_autofree char *marks = marks_text(run->marks);
    GString *text = g_string_new(label);
    g_string_append_printf(text, ": %s", duration_text(run->wall_ns).text);
    if (*marks)
        g_string_append_printf(text, " (%s)", marks);
    if (run->wait_status != 0)
        describe_wait_status(g_string_append(text, ", it "), (int)run->wait_status);
    return g_string_free(text, FALSE);
}

gboolean filing_add_trace(const char *path, bool is_quiet, GError **error) {
    g_auto(Setting) setting = {0};
    progress_start("measuring the run");
    g_autoptr(Trace) trace = read_params(&setting, error) ? open_any(path, error) : NULL;
    RunLabel label = {filing.name, &setting, filing_as_baseline, filing.keeps_arguments};
    g_autoptr(RunRecord) run = trace ? measure_run(trace, &label) : NULL;
    progress_stop();
    if (!run || !filing_add(run, error))
        return FALSE;
    g_autofree char *text = filing_run_text(run);
    if (!is_quiet && run->id != 0)
        say("run %" G_GINT64_FORMAT " of %s in %s: %s", run->id, run->experiment,
            archive_address(filing.database), text);
    return TRUE;
}
