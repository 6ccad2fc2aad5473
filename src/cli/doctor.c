/* weft doctor */
#include "cli/command.h"
#include "model/error.h"
#include "render/json.h"
#include "render/terminal.h"
#include "run/checkup.h"

static gboolean as_json;
static gboolean as_subject;

static const GOptionEntry options[] = {
    {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print an array with an object for each check", NULL},
    {CHECKUP_SUBJECT_OPTION, 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &as_subject, "", NULL},
    G_OPTION_ENTRY_NULL,
};

static const char *const health_names[] = {
    [HEALTH_OK] = "ok", [HEALTH_LIMITED] = "limited", [HEALTH_BROKEN] = "broken"};

static void print_json(const GArray *checks) {
    static const Column columns[] = {
        {"check", UNIT_TEXT}, {"status", UNIT_TEXT}, {"found", UNIT_TEXT}, {"fix", UNIT_TEXT}};
    yajl_gen json = json_new(stdout);
    yajl_gen_array_open(json);
    for (guint i = 0; i < checks->len; i++) {
        const Check *check = &g_array_index(checks, Check, i);
        json_row(json, columns, G_N_ELEMENTS(columns),
                 (Value[]){text_value(check->name), text_value(health_names[check->health]),
                           text_value(check->found), text_value(check->fix)});
    }
    yajl_gen_array_close(json);
    yajl_gen_free(json);
}

static void print_text(const Check *check) {
    static const char *const colours[] = {
        [HEALTH_OK] = "\033[32m", [HEALTH_LIMITED] = "\033[33m", [HEALTH_BROKEN] = "\033[31m"};
    enum {
        DETAIL_INDENT = 9
    };
    gboolean in_colour = terminal_has_colour(stdout);
    printf("%s%-*s%s%s\n", in_colour ? colours[check->health] : "", DETAIL_INDENT,
           health_names[check->health], in_colour ? STYLE_PLAIN : "", check->name);
    terminal_print_line(stdout, DETAIL_INDENT, NULL, check->found);
    g_autofree char *fix = check->fix ? g_strconcat("Fix: ", check->fix, NULL) : NULL;
    if (fix)
        terminal_print_line(stdout, DETAIL_INDENT, STYLE_BOLD, fix);
}

static int run(Analysis *unused, char **args, GError **error) {
    (void)unused;
    if (*args)
        return fail_usage(error, "weft doctor takes no arguments");
    if (as_subject) {
        checkup_be_subject();
        return 0;
    }
    g_autoptr(GArray) checks = checkup_run();
    Health worst = HEALTH_OK;
    for (guint i = 0; i < checks->len; i++) {
        const Check *check = &g_array_index(checks, Check, i);
        worst = MAX(worst, check->health);
        if (!as_json)
            print_text(check);
    }
    if (as_json)
        print_json(checks);
    return worst == HEALTH_BROKEN;
}

const Command doctor_command = {
    .name = "doctor",
    .arguments = "",
    .purpose = "Show what this machine allows, and the fix for each gap",
    .details = "It makes a short trial recording and changes nothing. The exit status is 1 only if Weft "
               "cannot record.\n\n"
               "Examples:\n"
               "  weft doctor\n"
               "  weft doctor --json\n",
    .options = options,
    .run = run,
};
