/* weft report */
#include "analysis/sections.h"
#include "cli/command.h"
#include "model/error.h"
#include "render/json.h"
#include "render/terminal.h"

typedef struct Section {
    const char *name;
    void (*fill)(Analysis *analysis, Report *report);
} Section;

static const Section sections[] = {
#define X(name, purpose) {#name, name##_section},
    SECTIONS(X)
#undef X
};

#define SECTION_NAME(name, purpose) " " #name
#define SECTION_HELP(name, purpose) "  " #name ": " purpose "\n"

static gboolean as_json;

static const GOptionEntry options[] = {
    {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object, with a member for each section",
     NULL},
    G_OPTION_ENTRY_NULL,
};

static gboolean is_section(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        if (strcmp(name, sections[i].name) == 0)
            return TRUE;
    }
    return FALSE;
}

static int run(Analysis *analysis, char **args, GError **error) {
    for (char **name = args; *name; name++) {
        if (!is_section(*name))
            return fail_usage(error, "'%s' is not a section; choose from:" SECTIONS(SECTION_NAME), *name);
    }
    yajl_gen json = as_json ? json_new(stdout) : NULL;
    if (json)
        yajl_gen_map_open(json);
    const char *separator = "";
    for (const Section *section = sections; section < sections + G_N_ELEMENTS(sections); section++) {
        if (!section->fill || (*args && !g_strv_contains((const char *const *)args, section->name)))
            continue;
        g_autoptr(Report) report = report_new(section->name);
        section->fill(analysis, report);
        if (json) {
            json_report(json, report);
        } else {
            fputs(separator, stdout);
            terminal_print_report(stdout, report);
            separator = "\n";
        }
    }
    if (json) {
        yajl_gen_map_close(json);
        yajl_gen_free(json);
    }
    return 0;
}

const Command report_command = {
    .name = "report",
    .arguments = "TRACE [SECTION...]",
    .purpose = "Say where the time went",
    .details = "Sections, all by default:\n" SECTIONS(
        SECTION_HELP) "\nExamples:\n"
                      "  weft report app.weft\n"
                      "  weft report app.weft locks --from 1.5s --to 2s\n"
                      "  weft report app.weft profile --json\n",
    .options = options,
    .reads_trace = TRUE,
    .run = run,
};
