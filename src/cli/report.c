/* weft report */
#include "analysis/findings/findings.h"
#include "analysis/order/ending.h"
#include "analysis/sections.h"
#include "cli/command.h"
#include "cli/deadlines.h"
#include "cli/mpi_team.h"
#include "cli/printer.h"
#include "cli/progress.h"
#include "model/error.h"
#include "render/layout.h"
#include "render/terminal.h"
#include "serve/page.h"

/* How much of a section the default report shows. One that is not listed shows its sentences, if it has rows.
 */
static const struct {
    const char *name;
    size_t tables;
    gboolean without_rows;
} digests[] = {{"trust", 3, TRUE}, {"summary", 1, TRUE},  {"findings", 0, TRUE}, {"mpi", 2, FALSE},
               {"path", 2, FALSE}, {"profile", 2, FALSE}, {"realtime", 2, FALSE}};

enum {
    TABLES_OF_EVIDENCE = 2 /* of the section that the first finding points to */
};

#define SECTION_NAME(name, purpose) " " #name
#define SECTION_HELP(name, purpose) "  " #name ": " purpose "\n"

static gboolean as_json;
static char *rows_text;
static char *html_path;
static gboolean keeps_private;

static const GOptionEntry options[] = {
    {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object, with a member for each section",
     NULL},
    {"rows", 0, 0, G_OPTION_ARG_FILENAME, &rows_text, "Show this many rows of each table, or all", "N"},
    {"html", 0, 0, G_OPTION_ARG_FILENAME, &html_path,
     "Write every section and a reduced timeline as one page of at most 5 MB", "FILE"},
    {"keep-private", 0, 0, G_OPTION_ARG_NONE, &keeps_private,
     "Leave arguments, folders, addresses and the names of hosts and other programs in that page", NULL},
    DEADLINE_OPTION,
    G_OPTION_ENTRY_NULL,
};

static gboolean read_rows(size_t *rows, GError **error) {
    guint64 number = g_strcmp0(rows_text, "all") == 0 ? G_MAXINT : 0;
    if (rows_text && !number && !g_ascii_string_to_unsigned(rows_text, 10, 1, G_MAXINT, &number, NULL))
        return fail_usage(error, "--rows takes a number from 1 up, or all, and not '%s'", rows_text);
    *rows = number;
    return TRUE;
}

static Report *work_out(Analysis *analysis, const Section *section, size_t rows, gboolean is_brief) {
    g_autofree char *doing = g_strconcat("working out the section ", section->name, NULL);
    Report *report = report_new(section->name);
    report->rows_asked = rows;
    report->is_brief = is_brief;
    progress_start(doing);
    section->fill(analysis, report);
    progress_stop_for_output();
    return report;
}

/* Says whether the default report shows the section at all. */
static gboolean abridge(Analysis *analysis, Report *report) {
    if (strcmp(report->name, "ending") == 0)
        return ending_matters(analysis);
    for (size_t i = 0; i < G_N_ELEMENTS(digests); i++) {
        if (strcmp(digests[i].name, report->name) == 0) {
            report->most_tables = digests[i].tables;
            return digests[i].without_rows || layout_has_rows(report);
        }
    }
    const GArray *findings = findings_of(analysis);
    if (findings->len > 0 && strcmp(g_array_index(findings, Finding, 0).section, report->name) == 0)
        report->most_tables = TABLES_OF_EVIDENCE;
    return layout_has_rows(report);
}

static int write_page(Analysis *analysis, char **args, GError **error) {
    if (!html_path)
        return fail_usage(error, "--keep-private is only for --html");
    if (*args || as_json || rows_text)
        return fail_usage(error, "--html writes every section, and takes neither --json nor --rows");
    progress_start("working out the page");
    page_write(analysis, html_path, keeps_private, error);
    return 0;
}

static int write_report(Analysis *analysis, char **args, GError **error) {
    if (!deadlines_apply(analysis, error))
        return 0;
    if (html_path || keeps_private)
        return write_page(analysis, args, error);
    for (char **name = args; *name; name++) {
        if (!section_named(*name))
            return fail_usage(error, "'%s' is not a section; choose from:" SECTIONS(SECTION_NAME), *name);
    }
    size_t rows;
    if (!read_rows(&rows, error))
        return 0;
    Printer printer = printer_begin(as_json);
    gboolean is_brief = !*args && rows == 0 && !as_json;
    for (const Section *section = report_sections; section->name; section++) {
        if (*args && !g_strv_contains((const char *const *)args, section->name))
            continue;
        g_autoptr(Report) report = work_out(analysis, section, rows, is_brief);
        if (!is_brief || abridge(analysis, report))
            printer_add(&printer, report);
    }
    printer_end(&printer);
    if (is_brief) {
        fputs(printer.has_text ? "\n" : "", stdout);
        terminal_print_line(stdout, 0, STYLE_DIM, "For more, name a section:" SECTIONS(SECTION_NAME));
    }
    return 0;
}

/* The page reads tables and the timeline, and a corrected trace was worked out alone, so neither is shared.
 */
static int run(Analysis *analysis, char **args, GError **error) {
    TeamPart part = mpi_team_begin(analysis->trace, !html_path && !analysis->recorded, error);
    int status = 0;
    /* Only the speaker fails: at another's failure mpirun would kill it before it has said why. */
    g_autoptr(GError) unsaid = NULL;
    if (part == PART_SILENT)
        write_report(analysis, args, &unsaid);
    else if (part == PART_SPEAKER || part == PART_ALONE)
        status = write_report(analysis, args, error);
    mpi_team_end();
    return status;
}

const Command report_command = {
    .name = "report",
    .arguments = "TRACE [SECTION...]",
    .purpose = "Say where the time went",
    .details = "Sections, all in brief by default:\n" SECTIONS(
        SECTION_HELP) "\nExamples:\n"
                      "  weft report app.weft\n"
                      "  weft report app.weft locks --from 1.5s --to 2s\n"
                      "  weft report app.weft profile --threads 2-5 --rows 40\n"
                      "  weft report app.weft --json\n"
                      "  weft report app.weft --html report.html\n"
                      "  mpirun -n 8 weft report large.weft\n",
    .options = options,
    .reads_trace = TRUE,
    .run = run,
};
