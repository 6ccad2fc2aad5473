/* Picks the command, parses its options, and turns its outcome into a message and an exit status. */
#include "analysis/budget.h"
#include "analysis/costs/correction.h"
#include "analysis/gaps.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "cli/selection.h"
#include "cli/usage.h"
#include "join/open.h"
#include "model/error.h"
#include "model/units.h"
#include "render/terminal.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>

void say(const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    g_autoptr(GString) line = g_string_new("weft: ");
    terminal_append(line, message);
    progress_stop();
    fprintf(stderr, "%s\n", line->str);
}

/* Only damage that the command came across is known, so that a narrow window need not read the rest. */
static void say_what_is_missing(const Trace *trace) {
    fflush(stdout);
    g_autofree char *missing_end = missing_end_text(trace);
    if (missing_end)
        say("%s: %s", trace->path, missing_end);
    guint places = trace->damage->len;
    uint64_t lost = 0;
    for (guint i = 0; i < places; i++)
        lost += g_array_index(trace->damage, TraceGap, i).lost;
    if (places > 0)
        say("%s is damaged in %u place%s, and %s%s are missing; the table `gaps` lists them", trace->path,
            places, plural(places), lost ? count_text((int64_t)lost).text : "",
            lost ? " events" : "some events or names");
}

/* Whoever started Weft may ignore SIGPIPE, but a reader that has seen enough is no error. */
void end_quietly_on_closed_pipe(void) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGPIPE);
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}

/* A trace is named after its program, so the one is easily given for the other. */
static void suggest_trace_of(const char *path, GError **error) {
    g_autofree char *file = g_path_get_basename(path);
    g_autofree char *trace = g_strconcat(file, ".weft", NULL);
    if (!g_file_test(trace, G_FILE_TEST_EXISTS))
        return;
    g_autoptr(GError) failure = g_steal_pointer(error);
    g_set_error(error, failure->domain, failure->code, "%s. Did you mean %s?", failure->message, trace);
}

static int run_on_trace(const Command *command, char **args, GError **error) {
    if (!*args)
        return fail_usage(error, "name a trace: weft %s %s", command->name, command->arguments);
    guint count = command->check_joining ? g_strv_length(args) - 1 : 1;
    if (count == 0)
        return fail_usage(error, "name the output too: weft %s %s", command->name, command->arguments);
    if (command->check_joining && !command->check_joining(args, error))
        return 0;
    g_autofree const char **paths = memcpy(g_new0(char *, count + 1), args, count * sizeof *args);
    args += command->check_joining ? 0 : 1 + (g_strcmp0(args[1], "--") == 0);
    if (!budget_check(error))
        return 0;
    end_quietly_on_closed_pipe();
    progress_start("reading");
    gboolean corrected = selection_is_corrected();
    g_autoptr(Trace) trace = open_together(paths, error);
    if (!trace && count == 1)
        suggest_trace_of(paths[0], error);
    g_autoptr(Trace) original = trace && corrected ? open_together(paths, error) : NULL;
    g_autoptr(Analysis) recorded = original ? analysis_new(original, trace_whole(original)) : NULL;
    gboolean ready = corrected ? recorded && trace_correct(trace, recorded, error) : trace != NULL;
    g_autoptr(Analysis) analysis = ready ? selection_analysis(trace, error) : NULL;
    if (analysis)
        analysis->recorded = recorded;
    int status = analysis ? command->run(analysis, args, error) : 0;
    progress_stop();
    if (analysis)
        say_what_is_missing(original ?: trace);
    return status;
}

static int run_command(Usage usage, char **argv, GError **error) {
    const Command *command = usage.command;
    g_auto(GStrv) parsed = g_strdupv(argv);
    if (!usage_parse(usage, &parsed, error))
        return 0;
    char **args = parsed + 1 + (g_strcmp0(parsed[1], "--") == 0);
    if (!command->run) {
        g_autoptr(GString) names = g_string_new(NULL);
        for (const Command *part = command->parts; part->name; part++)
            g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "", part->name);
        return fail_usage(error, "after `weft %s`, name one of: %s", command->name, names->str);
    }
    return command->reads_trace ? run_on_trace(command, args, error) : command->run(NULL, args, error);
}

static int fail_on_command(const char *word, GError **error) {
    return fail_usage(error, "'%s' is not a command; see `weft --help`", word);
}

static int help(char **args, GError **error) {
    Usage usage;
    gboolean wants_manual = g_strcmp0(*args, "--man") == 0;
    int taken = usage_find(args += wants_manual, &usage);
    if (g_strcmp0(*args, "--complete") == 0)
        completion_print(args + 1);
    else if (*args && taken == 0)
        return fail_on_command(*args, error);
    else if (wants_manual)
        manual_print(usage.parent ?: usage.command);
    else if (taken > 0)
        return run_command(usage, (char *[]){*args, "--help", NULL}, error);
    else
        usage_print_overview(stdout);
    return 0;
}

static int dispatch(char **argv, GError **error) {
    if (g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, argv[0]))
        return help(argv + 1, error);
    if (strcmp(argv[0], "--version") == 0) {
        puts("weft " WEFT_VERSION);
        return 0;
    }
    Usage usage;
    int taken = usage_find(argv, &usage);
    return taken > 0 ? run_command(usage, argv + taken - 1, error) : fail_on_command(argv[0], error);
}

static int status_of(const GError *error) {
    static const int statuses[] = {
        [ERROR_FAILED] = 1, [ERROR_USAGE] = 2, [ERROR_CANNOT_EXECUTE] = 126, [ERROR_NO_COMMAND] = 127};
    return error->domain == WEFT_ERROR ? statuses[error->code] : 1;
}

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "");
    if (argc < 2) {
        usage_print_overview(stderr);
        return 2;
    }
    g_autoptr(GError) error = NULL;
    int status = dispatch(argv + 1, &error);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        g_set_error(&error, WEFT_ERROR, ERROR_FAILED, "cannot write the output: %s", g_strerror(errno));
    if (error)
        say("%s", error->message);
    return error ? status_of(error) : status;
}
