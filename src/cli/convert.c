/* weft convert */
#include "cli/command.h"
#include "cli/progress.h"
#include "export/export.h"
#include "export/record_tables.h"
#include "import/limits.h"
#include "import/sddf.h"
#include "store/redact.h"

static gboolean keeps_private;

static const GOptionEntry options[] = {
    {"keep-private", 0, 0, G_OPTION_ARG_NONE, &keeps_private,
     "Leave the command's arguments and the names of other programs in another tool's format", NULL},
    G_OPTION_ENTRY_NULL,
};

/* A mistake in the name is caught before the inputs are read. */
static gboolean check(char **args, GError **error) {
    return exporter_for(args[g_strv_length(args) - 1], error) != NULL;
}

static int run(Analysis *analysis, char **args, GError **error) {
    g_auto(GStrv) inputs = g_strdupv(args);
    g_autofree char *path = g_steal_pointer(&inputs[g_strv_length(inputs) - 1]);
    const Exporter *exporter = exporter_for(path, error);
    if (!exporter->is_private && !keeps_private)
        trace_redact(analysis->trace);
    gboolean is_sddf = exporter == &sddf_exporter || exporter == &sddfb_exporter;
    gboolean keeps_records = exporter == &weft_exporter || (is_sddf && trace_is_sddf(analysis->trace)) ||
                             (exporter == &csv_exporter && csv_record_table(analysis, path));
    if (trace_has_sddf(analysis->trace) && !keeps_records)
        say("%s gets the events of %s, and not the tables of its records, which a .weft file keeps", path,
            analysis->trace->path);
    const char *excess = import_excess(analysis->selection.threads->len, analysis->trace->sites->len, 0);
    if (excess && (is_sddf || exporter == &trace_event_exporter || exporter == &otf2_exporter))
        say("%s may have more %s, past which Weft does not read it back", path, excess);
    progress_start("writing");
    export_trace(exporter, analysis, path, (const char *const *)inputs, error);
    return 0;
}

const Command convert_command = {
    .name = "convert",
    .arguments = "IN... OUT",
    .purpose = "Change a trace's format, join several, or cut one",
    .details =
        "OUT's extension chooses the format. Several inputs become one trace, with their clocks aligned by\n"
        "the messages between them.\n\n"
        "Examples:\n"
        "  weft convert server.weft server.json\n"
        "  weft convert client.weft server.weft both.weft\n"
        "  weft convert --from 2s --to 2.5s --threads 'worker*' server.weft slow.weft\n",
    .options = options,
    .reads_trace = TRUE,
    .check_joining = check,
    .run = run,
};
