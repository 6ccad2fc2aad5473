/* weft replay */
#include "run/replay.h"
#include "cli/command.h"
#include "cli/ending.h"
#include "cli/progress.h"
#include "join/open.h"
#include "model/error.h"
#include "model/units.h"
#include "run/launcher.h"
#include "run/memory_share.h"
#include "run/verdict.h"

static char *output;
static gboolean quiet;
static gboolean under_gdb;
static gboolean holds;
static char *until;
static char *patience;
static FunctionFilter functions;

static const GOptionEntry options[] = {
    {"gdb", 0, 0, G_OPTION_ARG_NONE, &under_gdb, "Load the command into gdb, where each `run` replays it",
     NULL},
    {"until", 0, 0, G_OPTION_ARG_FILENAME, &until, "Stop every thread at this time of the recording", "TIME"},
    {"hold", 0, 0, G_OPTION_ARG_NONE, &holds,
     "Where the replay stops, leave the program standing until Ctrl-C", NULL},
    {"patience", 0, 0, G_OPTION_ARG_FILENAME, &patience,
     "How long the program may take no step (3s, and 10 to 100 times the recorded pause)", "DURATION"},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
     "Record the replay here, replacing any file of that name", "FILE"},
    {"functions", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &functions.only,
     "With -o, record only the instrumented functions that match; may be repeated", "PATTERN"},
    {"quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Say nothing if the replay matches the recording", NULL},
    G_OPTION_ENTRY_NULL,
};

static void tell(const char *text) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line; line++)
        say("%s", *line);
}

static gboolean read_options(char **args, ReplayOptions *replay, int64_t *until_ns, GError **error) {
    char **command = *args ? args + 1 + (g_strcmp0(args[1], "--") == 0) : args;
    if (!*command)
        return fail_usage(error, "name a trace and the command: weft replay TRACE -- COMMAND [ARGUMENT...]");
    if (launcher_place(&(JobPlace){0}))
        return fail_usage(error, "put Weft outside the launcher: weft replay TRACE -- mpirun ...");
    if (output && is_same_file(output, *args))
        return fail_usage(error, "-o %s would replace the trace that is to be replayed", output);
    if (under_gdb && holds)
        return fail_usage(error, "give --gdb or --hold; gdb itself stops the program");
    g_autofree char *gdb = under_gdb ? g_find_program_in_path("gdb") : NULL;
    if (under_gdb && !gdb)
        return fail(error, "--gdb needs gdb, which is not on the PATH");
    *replay =
        (ReplayOptions){.recording = {.command = command,
                                      .output = output,
                                      .buffer_bytes = memory_share_for_buffers(),
                                      .functions = functions,
                                      .scheduler = output ? SCHEDULER_FULL : SCHEDULER_OFF,
                                      .sample_period_ns = output ? 1000000000 / DEFAULT_SAMPLE_RATE : 0},
                        .under_gdb = under_gdb,
                        .holds = holds,
                        .tell = tell};
    return (!until || time_parse(until, until_ns, error)) &&
           (!patience || duration_parse(patience, &replay->patience_ns, error));
}

static int run(Analysis *unused, char **args, GError **error) {
    (void)unused;
    ReplayOptions replay;
    int64_t until_ns = INT64_MAX;
    if (!read_options(args, &replay, &until_ns, error))
        return 0;
    g_autoptr(Trace) trace = open_together((const char *[]){*args, NULL}, error);
    if (trace && until && until_ns > trace->end_ns)
        return fail_usage(error, "--until %s is past the end of %s, at %s", until, *args,
                          duration_text(trace->end_ns).text);
    progress_start("reading");
    g_autoptr(Analysis) analysis = trace ? analysis_new(trace, trace_whole(trace)) : NULL;
    g_autoptr(Script) script = analysis ? script_new(analysis, until_ns, error) : NULL;
    progress_stop();
    if (!script)
        return 0;
    g_autofree char *caveats = verdict_caveats(script);
    if (caveats && !quiet)
        tell(caveats);
    g_auto(Recorded) recorded = {0};
    ReplayOutcome outcome;
    if (!replay_run(script, &replay, &recorded, &outcome, error))
        return 0;
    ending_shield();
    if (output && recorded.incomplete)
        say("%s lacks the end of the run: %s", output, recorded.incomplete->message);
    uint32_t threads = script->track_count - 1;
    if (outcome == REPLAY_MATCHED && !quiet)
        say("replayed %s step%s of %s thread%s with no difference%s%s",
            count_text((int64_t)script->calls).text, plural((int64_t)script->calls), count_text(threads).text,
            plural(threads), output ? " -> " : "", output ?: "");
    if (outcome == REPLAY_DEPARTED)
        return 1;
    return outcome == REPLAY_ARRIVED && (until || holds) ? 0 : ending_pass_on(recorded.wait_status);
}

const Command replay_command = {
    .name = "replay",
    .arguments = "TRACE -- COMMAND [ARGUMENT...]",
    .purpose = "Run a command again in the recorded order",
    .details =
        "Threads take locks, wake, match messages and get chunks as they did in the trace. Input is not\n"
        "replayed, so give the command the same. Its exit status is passed on. If it departs from the\n"
        "recording, Weft ends it, names the first difference and exits with 1.\n\n"
        "Examples:\n"
        "  weft replay server.weft -- ./server\n"
        "  weft replay crash.weft --gdb -- ./server-O0\n"
        "  weft replay job.weft --until 1.5s --hold -- mpirun -n 4 ./solver\n"
        "  weft replay server.weft -o detail.weft -- ./server-instrumented\n",
    .options = options,
    .command_position = 2,
    .run = run,
};
