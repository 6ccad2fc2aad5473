/* weft sweep */
#include "cli/command.h"
#include "cli/filing.h"
#include "experiment/connection.h"
#include "experiment/grid.h"
#include "experiment/outbox.h"
#include "experiment/recipe.h"
#include "model/error.h"
#include "model/units.h"
#include "run/child.h"
#include "run/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/wait.h>

enum {
    DEFAULT_REPEAT = 3
};

static int repeat = DEFAULT_REPEAT;
static char *baseline;
static char *kept_traces;
static char *record_options;
static gboolean shows_output;
static gboolean is_dry;
static gboolean is_quiet;

static const GOptionEntry options[] = {
    PARAM_OPTION("A parameter and its values, as in p=1,2,4 or p=1..8; may be repeated", "NAME=VALUES"),
    {"repeat", 0, 0, G_OPTION_ARG_INT, &repeat, "How many runs each point is to have (3)", "N"},
    NAME_OPTION("The experiment's name (that of the program)"),
    DATABASE_OPTION,
    {"baseline", 0, 0, G_OPTION_ARG_FILENAME, &baseline,
     "The sequential program to compare with, in place of the runs with p=1", "COMMAND"},
    {"traces", 0, 0, G_OPTION_ARG_FILENAME, &kept_traces, "Keep each run's trace in this folder", "FOLDER"},
    {"record", 0, 0, G_OPTION_ARG_FILENAME, &record_options, "Options for weft record, as in '--budget 2%'",
     "OPTIONS"},
    {"show-output", 0, 0, G_OPTION_ARG_NONE, &shows_output, "Let the runs write to standard output", NULL},
    {"dry-run", 'n', 0, G_OPTION_ARG_NONE, &is_dry, "Only print the commands that are still to run", NULL},
    {"quiet", 'q', 0, G_OPTION_ARG_NONE, &is_quiet, "Speak only of what goes wrong", NULL},
    ARGUMENTS_OPTION,
    G_OPTION_ENTRY_NULL,
};

typedef struct Sweep {
    Grid grid;
    char **command;
    GStrv baseline;
    GStrv record_options;
    char *recipe;
    char *baseline_recipe; /* or null */
    char *folder;          /* of the traces */
    guint failed;
    guint marked;
} Sweep;

static volatile sig_atomic_t interruption;
static volatile GPid recorder;
static Relay relay;

static void clear_sweep(Sweep *sweep) {
    if (sweep->folder && !kept_traces)
        g_rmdir(sweep->folder);
    grid_clear(&sweep->grid);
    g_strfreev(sweep->baseline);
    g_strfreev(sweep->record_options);
    g_free(sweep->recipe);
    g_free(sweep->baseline_recipe);
    g_free(sweep->folder);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sweep, clear_sweep)

static void on_signal(int number, siginfo_t *info, G_GNUC_UNUSED void *context) {
    int saved_errno = errno;
    interruption = number;
    relay_pass(&relay, info, recorder);
    errno = saved_errno;
}

static void take_signals(void) {
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    relay_start(&relay);
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        struct sigaction before;
        if (sigaction(endings[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(endings[i], &action, NULL);
    }
    signal(SIGCHLD, SIG_DFL);
}

static gboolean split_words(const char *option, const char *text, GStrv *words, GError **error) {
    g_autoptr(GError) failure = NULL;
    return !text || g_shell_parse_argv(text, NULL, words, &failure) ||
           fail_usage(error, "%s: %s", option, failure->message);
}

static gboolean check_commands(const Sweep *sweep, GError **error) {
    if (!grid_check_commands(&sweep->grid, sweep->command, sweep->baseline, error))
        return FALSE;
    for (char **word = sweep->command; *word; word++) {
        if (grid_lacks_mark(&sweep->grid, *word))
            say("no -p gives %s a value, so the command gets it as it is", *word);
    }
    char path[PATH_MAX];
    char **commands[] = {sweep->command, sweep->baseline};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (commands[i] && !strchr(*commands[i], '{') && !child_find(*commands[i], path, sizeof path, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_options(Sweep *sweep, GError **error) {
    if (!*sweep->command)
        return fail_usage(error, "name a command: weft sweep -p p=1,2,4 -- ./program {p}");
    if (repeat < 1)
        return fail_usage(error, "--repeat takes a number from 1");
    return (!filing.name || check_experiment_name(filing.name, error)) &&
           grid_parse(&sweep->grid, filing.params, error) &&
           split_words("--baseline", baseline, &sweep->baseline, error) &&
           split_words("--record", record_options, &sweep->record_options, error) &&
           check_commands(sweep, error);
}

/* While a server is away, only the runs that wait for it are known. Leaves null if there can be none. */
static gboolean open_earlier(Archive **archive, GError **error) {
    const char *address = archive_address(filing.database);
    if (is_dry && !is_server_address(address) && !g_file_test(address, G_FILE_TEST_EXISTS))
        return TRUE;
    if ((*archive = filing_open(true, error)) || (*error)->domain != SERVER_AWAY)
        return *archive != NULL;
    g_clear_error(error);
    say("the server is away, so any runs that it has already will be made again");
    g_autofree char *outbox = outbox_path(address);
    *archive = archive_open(outbox, false, NULL);
    return TRUE;
}

/* Runs of another command or build must neither count as made, nor be averaged with these. So where no name
 * was given, this takes the first that is free of them. */
static GPtrArray *earlier_runs(Sweep *sweep, GError **error) {
    g_autoptr(Archive) archive = NULL;
    if (!open_earlier(&archive, error))
        return NULL;
    sweep->recipe = recipe_of(sweep->command);
    sweep->baseline_recipe = sweep->baseline ? recipe_of(sweep->baseline) : NULL;
    g_autofree char *stem = filing.name ? NULL : program_name_in(sweep->command);
    for (guint number = 1;; number++) {
        if (stem) {
            g_free(filing.name);
            filing.name = number > 1 ? g_strdup_printf("%s-%u", stem, number) : g_strdup(stem);
        }
        if (!check_experiment_name(filing.name, error))
            return NULL;
        g_autoptr(GPtrArray) runs = archive
                                        ? archive_read(archive, (RunChoice){filing.name},
                                                       WITH_PART(PART_PARAM) | WITH_PART(PART_RECIPE), error)
                                        : g_ptr_array_new();
        bool is_other = runs && has_other_recipe(runs, false, sweep->recipe);
        if (!runs || (!is_other && !has_other_recipe(runs, true, sweep->baseline_recipe))) {
            if (runs && number > 1 && !is_quiet)
                say("%s is of another command or build, so this experiment is %s", stem, filing.name);
            return g_steal_pointer(&runs);
        }
        if (!stem) {
            g_set_error(error, WEFT_ERROR, ERROR_FAILED,
                        "%s has runs of another %s or build; give these another --name, or delete those with "
                        "`weft runs delete --name`",
                        filing.name, is_other ? "command" : "baseline");
            return NULL;
        }
    }
}

static GStrv command_of(const Sweep *sweep, const Errand *errand) {
    return errand_command(errand, &sweep->grid, errand->is_baseline ? sweep->baseline : sweep->command);
}

/* Each run has a recorder of its own, since one takes over its process's signals and streams. */
static gboolean record(const Sweep *sweep, const Errand *errand, const char *path, GError **error) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    if (!self)
        return FALSE;
    g_auto(GStrv) command = command_of(sweep, errand);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, self, "record", "-q", "-o", path, NULL);
    if (sweep->record_options)
        g_strv_builder_addv(builder, (const char **)sweep->record_options);
    g_strv_builder_add(builder, "--");
    g_strv_builder_addv(builder, (const char **)command);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    GPid pid;
    if (!g_spawn_async(NULL, words, NULL,
                       G_SPAWN_DO_NOT_REAP_CHILD | (shows_output ? 0 : G_SPAWN_STDOUT_TO_DEV_NULL), NULL,
                       NULL, &pid, error))
        return FALSE;
    recorder = pid;
    if (interruption)
        kill(pid, interruption);
    waitpid(pid, NULL, 0);
    recorder = 0;
    return TRUE;
}

static char *trace_path(const Sweep *sweep, const Errand *errand) {
    g_autoptr(GString) stem = g_string_new(errand->is_baseline ? "baseline" : "run");
    for (guint i = 0; i < errand->setting.values->len; i++) {
        g_autofree char *value = parameter_text(g_array_index(errand->setting.values, double, i));
        g_string_append_printf(stem, "-%s=%s", (char *)errand->setting.names->pdata[i], value);
    }
    for (guint number = 1;; number++) {
        g_autofree char *path = g_strdup_printf("%s/%.200s-%u.weft", sweep->folder, stem->str, number);
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&path);
    }
}

/* Returns null without an error if it was interrupted. */
static RunRecord *make_run(const Sweep *sweep, const Errand *errand, GError **error) {
    g_autofree char *path = trace_path(sweep, errand);
    if (!record(sweep, errand, path, error))
        return NULL;
    if (!interruption && !g_file_test(path, G_FILE_TEST_EXISTS)) {
        g_set_error(error, WEFT_ERROR, ERROR_FAILED, "the run could not be recorded, so the sweep ends here");
        return NULL;
    }
    g_autoptr(Trace) trace = interruption ? NULL : trace_open(path, error);
    if (!kept_traces || !trace)
        g_unlink(path);
    RunLabel label = {filing.name, &errand->setting, errand->is_baseline, filing.keeps_arguments};
    RunRecord *run = trace ? measure_run(trace, &label) : NULL;
    if (run)
        run_set_recipe(run, errand->is_baseline ? sweep->baseline_recipe : sweep->recipe);
    return run;
}

static void tell_progress(const RunRecord *run, guint done, guint count, int64_t start_us) {
    if (is_quiet && !(run->marks & MARK_FAILED))
        return;
    g_autofree char *text = filing_run_text(run);
    int64_t left_us = (g_get_monotonic_time() - start_us) / done * (count - done);
    g_autofree char *left = left_us < 5 * G_USEC_PER_SEC
                                ? g_strdup("")
                                : g_strdup_printf("; about %s left", duration_text(left_us * 1000).text);
    say("[%*u/%u] %s%s", (int)strlen(count_text(count).text), done, count, text, left);
}

static gboolean make_folder(Sweep *sweep, GError **error) {
    sweep->folder = kept_traces
                        ? g_strdup(kept_traces)
                        : g_build_filename(g_getenv("TMPDIR") ?: "/var/tmp", "weft-sweep-XXXXXX", NULL);
    return (kept_traces ? g_mkdir_with_parents(sweep->folder, 0777) == 0
                        : g_mkdtemp(sweep->folder) != NULL) ||
           fail(error, "cannot make the folder %s for the traces: %s", sweep->folder, g_strerror(errno));
}

static void make_runs(Sweep *sweep, const GPtrArray *order, GError **error) {
    take_signals();
    int64_t start_us = g_get_monotonic_time();
    guint done = 0;
    while (done < order->len && !interruption) {
        g_autoptr(RunRecord) run = make_run(sweep, order->pdata[done], error);
        if (!run || !filing_add(run, error))
            break;
        sweep->failed += (run->marks & MARK_FAILED) != 0;
        sweep->marked += run->marks != 0;
        tell_progress(run, ++done, order->len, start_us);
    }
    relay_end(&relay);
    if (interruption)
        say("interrupted after %u of %u runs; the same command goes on from here", done, order->len);
}

static void print_commands(const Sweep *sweep, const GPtrArray *order) {
    for (guint i = 0; i < order->len; i++) {
        g_auto(GStrv) command = command_of(sweep, order->pdata[i]);
        g_autofree char *line = g_strjoinv(" ", command);
        puts(line);
    }
}

static void say_next_step(const Sweep *sweep) {
    if (sweep->failed > 0)
        say("%u run%s failed; the same command tries those points again", sweep->failed,
            plural(sweep->failed));
    if (is_quiet)
        return;
    if (sweep->marked > sweep->failed)
        say("crowded: more processors than cores; perturbed: slowed by tracing; disturbed: kept from its "
            "cores");
    g_autofree char *database = g_shell_quote(archive_address(filing.database));
    g_autofree char *name = g_shell_quote(filing.name);
    say("see weft model --db %s --name %s, or weft view --db %s", database, name, database);
}

static int run(G_GNUC_UNUSED Analysis *analysis, char **args, GError **error) {
    g_auto(Sweep) sweep = {.command = args};
    g_autoptr(GPtrArray) errands = read_options(&sweep, error)
                                       ? grid_errands(&sweep.grid, baseline != NULL, (guint)repeat, error)
                                       : NULL;
    g_autoptr(GPtrArray) earlier = errands ? earlier_runs(&sweep, error) : NULL;
    if (!earlier)
        return 0;
    guint kept = errands_discount(errands, earlier);
    g_autoptr(GPtrArray) order = errands_shuffled(errands);
    if (kept > 0 && !is_quiet)
        say("%s has %u of these %u runs already%s", filing.name, kept, kept + order->len,
            order->len > 0 ? "" : "; for new ones, give another --name or a higher --repeat");
    if (is_dry) {
        print_commands(&sweep, order);
        return 0;
    }
    if (make_folder(&sweep, error))
        make_runs(&sweep, order, error);
    if (!*error && !interruption)
        say_next_step(&sweep);
    return interruption ? 128 + interruption : sweep.failed > 0;
}

const Command sweep_command = {
    .name = "sweep",
    .arguments = "-- COMMAND [ARGUMENT...]",
    .purpose = "Run a command over a grid of parameters, to learn how it scales",
    .details = "{NAME} in the command stands for a parameter's value. p counts the processors, and W is the\n"
               "problem's size. Runs that the experiment has already are not made again.\n\n"
               "Examples:\n"
               "  weft sweep -p p=1,2,4 -p W=1e5,1e6 --repeat 5 --name sort -- ./sort {p} {W}\n"
               "  weft sweep -p p=1..8 --baseline './serial' -- env OMP_NUM_THREADS={p} ./solver\n"
               "  weft sweep -p p=2,4,8 --db mysql://ci@dbhost/perf --name job -- mpirun -n {p} ./job\n",
    .options = options,
    .command_position = 1,
    .run = run,
};
