/* weft record */
#include "cli/command.h"
#include "cli/deadlines.h"
#include "cli/ending.h"
#include "cli/filing.h"
#include "cli/record_live.h"
#include "cli/record_repeat.h"
#include "cli/record_summary.h"
#include "cli/record_view.h"
#include "model/error.h"
#include "model/units.h"
#include "run/memory_share.h"
#include "run/rank.h"
#include "tui/shared_terminal.h"

enum {
    FEWEST_BUFFER_BYTES = 64 << 10,
    MOST_BUFFER_BYTES = 1 << 30,
    HIGHEST_SAMPLE_RATE = 10000
};

static char *output;
static gboolean quiet;
static gboolean wait_for_descendants;
static FunctionFilter functions;
static int depth;
static gboolean calibrate;
static char *budget;
static char *buffers;
static gboolean system_clock;
static char *scheduler;
static gboolean with_view;
static gboolean with_top;
static int sample_rate = DEFAULT_SAMPLE_RATE;

static const GOptionEntry options[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
     "Write the trace here, replacing any file of that name", "FILE"},
    {"quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Skip the summary and its analysis", NULL},
    {"wait", 0, 0, G_OPTION_ARG_NONE, &wait_for_descendants,
     "Record until every descendant has ended, or Ctrl-C", NULL},
    {"functions", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &functions.only,
     "Record only the instrumented functions that match; may be repeated", "PATTERN"},
    {"skip-functions", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &functions.skip,
     "Leave out the instrumented functions that match; may be repeated", "PATTERN"},
    {"depth", 0, 0, G_OPTION_ARG_INT, &depth, "Leave out functions inside more than N - 1 recorded ones",
     "N"},
    {"calibrate", 0, 0, G_OPTION_ARG_NONE, &calibrate,
     "Measure what probes cost in place, with short stretches that only count events", NULL},
    {"budget", 0, 0, G_OPTION_ARG_FILENAME, &budget,
     "Only count the busiest probes, so that the rest take this share of a thread's time, such as 2%",
     "SHARE"},
    {"buffers", 0, 0, G_OPTION_ARG_FILENAME, &buffers,
     "The most memory for events on their way to the file (72M, or a sixteenth of a memory limit)", "SIZE"},
    {"system-clock", 0, 0, G_OPTION_ARG_NONE, &system_clock,
     "Read CLOCK_MONOTONIC in place of the CPU's counter", NULL},
    {"scheduler", 0, 0, G_OPTION_ARG_FILENAME, &scheduler,
     "Watch the scheduler at this level, not the best available: full, own, coarse or off", "LEVEL"},
    {"sample-rate", 0, 0, G_OPTION_ARG_INT, &sample_rate,
     "Stack samples in each second that a thread runs (199); 0 takes none", "HZ"},
    DEADLINE_OPTION,
    FILING_OPTIONS,
    LIVE_OPTIONS,
    REPEAT_OPTIONS,
    {"top", 0, 0, G_OPTION_ARG_NONE, &with_top,
     "Show the dashboard meanwhile, and the command's output afterwards", NULL},
    {"view", 0, 0, G_OPTION_ARG_NONE, &with_view, "Follow the recording in the browser", NULL},
    G_OPTION_ENTRY_NULL,
};

static gboolean read_scheduler_options(RecordingOptions *recording, GError **error) {
    if (sample_rate < 0 || sample_rate > HIGHEST_SAMPLE_RATE)
        return fail_usage(error, "--sample-rate takes from 0 to %d", HIGHEST_SAMPLE_RATE);
    recording->sample_period_ns = sample_rate ? 1000000000 / sample_rate : 0;
    recording->insist_on_scheduler = scheduler != NULL;
    for (int access = SCHEDULER_FULL; access >= SCHEDULER_OFF; access--) {
        recording->scheduler = (SchedulerAccess)access;
        if (!scheduler || g_str_equal(scheduler, scheduler_access_name(recording->scheduler)))
            return TRUE;
    }
    return fail_usage(error, "--scheduler takes full, own, coarse or off");
}

static gboolean read_options(char **args, RecordingOptions *recording, GError **error) {
    int64_t buffer_bytes = memory_share_for_buffers();
    if (!*args)
        return fail_usage(error, "name a command to trace: weft record -- COMMAND [ARGUMENT...]");
    double budget_share = 0;
    if (budget && !share_parse(budget, &budget_share, error))
        return FALSE;
    if (budget && calibrate)
        return fail_usage(error, "--calibrate compares counting with timing, so it cannot go with --budget");
    if (depth < 0)
        return fail_usage(error, "--depth cannot be negative");
    if (buffers && !bytes_parse(buffers, &buffer_bytes, error))
        return FALSE;
    if (buffer_bytes < FEWEST_BUFFER_BYTES || buffer_bytes > MOST_BUFFER_BYTES)
        return fail_usage(error, "--buffers takes from 64k to 1G");
    *recording = (RecordingOptions){.command = args,
                                    .output = output,
                                    .wait_for_descendants = wait_for_descendants,
                                    .system_clock = system_clock,
                                    .calibrate = calibrate,
                                    .budget = budget_share,
                                    .buffer_bytes = (uint32_t)buffer_bytes,
                                    .function_depth = (uint32_t)depth,
                                    .functions = functions};
    return read_scheduler_options(recording, error) && live_options_read(recording, error);
}

static void tell_news(const char *message) {
    say("%s", message);
}

static gboolean prepare_displays(RecordingOptions *recording, bool is_rank, GError **error) {
    if (is_rank && (with_top || with_view || recording->pause_on_notes || recording->pause_on_miss))
        return fail_usage(
            error, "--top, --view and --pause-on need Weft outside the launcher: weft record -- mpirun ...");
    if (with_top && with_view)
        return fail_usage(error,
                          "give --top or --view; `weft view` can follow the trace from another terminal");
    recording->on_news = quiet || is_rank ? NULL : tell_news;
    recording->on_start = with_view ? record_view_start : with_top ? shared_terminal_show : NULL;
    if (with_top)
        return (recording->start_context = shared_terminal_open(error)) != NULL;
    return !with_view || record_view_prepare(error);
}

static int run(Analysis *unused, char **args, GError **error) {
    (void)unused;
    RecordingOptions recording;
    g_auto(Recorded) recorded = {0};
    g_autoptr(GHashTable) deadlines = deadlines_read(error);
    if (!deadlines || !read_options(args, &recording, error))
        return 0;
    recording.deadlines = deadlines;
    JobPlace place;
    bool is_launched = launcher_place(&place);
    bool is_rank = is_launched && output;
    if (is_launched && filing.name)
        return fail_usage(
            error, "--name needs Weft outside the launcher; or record with -o, and then: weft runs add");
    if (!filing_check(error))
        return 0;
    if (is_launched && !output && !quiet && place.rank == 0)
        say("each rank gets a trace of its own; with -o they make one");
    int status = 0;
    if (!repeat_begin_run(&recording, is_launched || with_top || with_view, &status, error) ||
        !prepare_displays(&recording, is_rank, error))
        return status;
    gboolean has_run =
        is_rank ? rank_run(&recording, place, &recorded, error) : recording_run(&recording, &recorded, error);
    if (with_top)
        shared_terminal_close(recording.start_context);
    if (!has_run)
        return 0;
    ending_shield();
    if (repeat_end_run(&recorded))
        return 0;
    if (recorded.incomplete)
        say("%s lacks the end of the run: %s", recorded.path, recorded.incomplete->message);
    for (char **left = recorded.left_running; left && *left; left++)
        say("%s is still running and no longer traced%s", *left,
            wait_for_descendants ? "" : "; --wait follows it to its end");
    if (!is_rank)
        deadlines_check_recorded(deadlines, recorded.path);
    if (is_rank && !quiet && place.rank == 0)
        say("%" G_GINT64_FORMAT " ranks -> %s; when the job has ended, run: weft report %s", place.size,
            output, output);
    g_autoptr(GError) unfiled = NULL;
    if (filing.name && !filing_add_trace(recorded.path, quiet, &unfiled))
        say("the run is not in the database: %s; `weft runs add` adds its trace later", unfiled->message);
    if (!is_rank && !quiet)
        record_summary(recorded.path);
    if (with_view)
        record_view_linger();
    return ending_pass_on(recorded.wait_status);
}

const Command record_command = {
    .name = "record",
    .arguments = "-- COMMAND [ARGUMENT...]",
    .purpose = "Trace a command and all its descendants",
    .details = "The command's input, output and exit status are untouched; Weft speaks on standard error.\n"
               "Without -o the trace is named after the command, and never replaces a file.\n\n"
               "Examples:\n"
               "  weft record -- pigz -k headers.tar\n"
               "  weft record -o build.weft -- make -j8\n"
               "  mpirun -n 64 weft record -o job.weft -- ./solver\n"
               "  weft record --wait -- ./daemon\n"
               "  weft record --until-fail 1000 --shake -- ./flaky-test\n"
               "  weft record --ring 16M -- ./server\n"
               "  weft record --pause-on 'pass 3' --view -- ./solver\n"
               "  weft record --skip-functions 'std::*' --depth 6 -- ./instrumented\n",
    .options = options,
    .command_position = 1,
    .run = run,
};
