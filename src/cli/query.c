/* weft query */
#include "cli/command.h"
#include "model/error.h"
#include "query/database.h"
#include "render/rows.h"

static char *format_name;

static const GOptionEntry options[] = {
    {"format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, "table (the default), csv or json", "FORMAT"},
    G_OPTION_ENTRY_NULL,
};

typedef struct Output {
    RowFormat format;
    RowPrinter *printer;
} Output;

static void begin_result(void *context, const Column *columns, size_t column_count) {
    Output *output = context;
    output->printer = row_printer_new(stdout, output->format, columns, column_count);
}

static gboolean print_row(void *context, const Value *row) {
    row_printer_add(((Output *)context)->printer, row);
    return !ferror(stdout);
}

static void end_result(void *context) {
    row_printer_finish(((Output *)context)->printer);
}

static gboolean parse_format(RowFormat *format, GError **error) {
    static const char *const names[] = {[ROWS_TABLE] = "table", [ROWS_CSV] = "csv", [ROWS_JSON] = "json"};
    for (*format = 0; *format < G_N_ELEMENTS(names); ++*format) {
        if (!format_name || g_ascii_strcasecmp(format_name, names[*format]) == 0)
            return TRUE;
    }
    return fail_usage(error, "'%s' is not a format; choose table, csv or json", format_name);
}

static int run(Analysis *analysis, char **args, GError **error) {
    Output output = {0};
    if (!parse_format(&output.format, error))
        return 0;
    if (!args[0] || args[1])
        return fail_usage(error, "give the SQL as one argument, in quotes");
    g_autoptr(Database) database = database_new(analysis);
    database_run(database, args[0], &(ResultHandler){begin_result, print_row, end_result, &output}, error);
    return 0;
}

const Command query_command = {
    .name = "query",
    .arguments = "TRACE [SQL]",
    .purpose = "Run SQL over a trace's tables",
    .details = "Times are nanoseconds from the start of the trace.\n\n"
               "Examples:\n"
               "  weft query app.weft 'SELECT name, count(*), sum(dur) FROM spans GROUP BY name'\n"
               "  weft query app.weft --format csv 'SELECT * FROM threads' > threads.csv\n",
    .options = options,
    .reads_trace = TRUE,
    .run = run,
};
