#include "run/recording.h"

#include "collect/collector.h"
#include "collect/pids.h"
#include "model/error.h"
#include "probe/port/linux/launch.h"
#include "run/child.h"
#include "run/memory_share.h"
#include "run/preload.h"
#include "run/probe_cost.h"
#include "run/steering.h"
#include "run/trace_file.h"
#include "store/writer.h"
#include "wire/clock.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct Recording {
    const RecordingOptions *options;
    char program[PATH_MAX];
    char *library;
    ProgramCheck check;
    KernelEvents *kernel_events;
    Handover *handover;
    Pool *pool;
    StoreWriter *writer;
    Sink *file;
    Steering *steering;
    Sink *sink; /* the steering's */
    int64_t cpu_before_ns;
    Collector *collector;
    Child child;
} Recording;

static void recording_clear(Recording *recording) {
    child_restore_signals();
    g_clear_pointer(&recording->handover, handover_free);
    g_clear_pointer(&recording->pool, pool_free);
    g_clear_pointer(&recording->kernel_events, kernel_events_free);
    g_free(recording->library);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Recording, recording_clear)

gboolean is_same_file(const char *first, const char *second) {
    struct stat a;
    struct stat b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static gboolean open_kernel_events(Recording *recording, GError **error) {
    const RecordingOptions *options = recording->options;
    recording->kernel_events = kernel_events_open(options->scheduler, options->sample_period_ns);
    if (options->insist_on_scheduler && recording->kernel_events->access < options->scheduler)
        return fail(error, "--scheduler=%s is not available: %s", scheduler_access_name(options->scheduler),
                    recording->kernel_events->why_no_more);
    return TRUE;
}

char *command_line(char **words) {
    GString *line = g_string_new(NULL);
    for (; *words; words++) {
        bool is_plain = **words && !strpbrk(*words, " \t\n\\\"'`$&|;<>()*?[]{}#~!");
        g_autofree char *word = is_plain ? g_strdup(*words) : g_shell_quote(*words);
        g_string_append_printf(line, "%s%s", line->len ? " " : "", word);
    }
    return g_string_free(line, FALSE);
}

/* Everything that can fail without harm comes before an existing file is replaced. */
static gboolean prepare(Recording *recording, GError **error) {
    const RecordingOptions *options = recording->options;
    if (!child_find(options->command[0], recording->program, sizeof recording->program, error))
        return FALSE;
    if (options->output && is_same_file(options->output, recording->program))
        return fail_usage(error, "-o %s would replace the program that is to be traced", options->output);
    recording->library =
        options->plan_path || options->shake_seed ? gated_preload_path(error) : preload_path(error);
    if (!recording->library || !open_kernel_events(recording, error) ||
        !(recording->handover = handover_new(&options->functions, error)) ||
        !(recording->pool = pool_new(handover_name(recording->handover), options->buffer_bytes, error)))
        return FALSE;
    recording->check = weft_check_program(recording->program, recording->library);
    WirePool *settings = pool_settings(recording->pool);
    settings->fp_exceptions = options->fp_exceptions;
    settings->saves_on_crash = options->ring_bytes > 0;
    settings->shake_seed = options->shake_seed;
    g_strlcpy(settings->plan_path, options->plan_path ?: "", sizeof settings->plan_path);
    settings->calibrate = options->calibrate;
    settings->function_depth = options->function_depth;
    settings->filter_functions = options->functions.only || options->functions.skip;
    return TRUE;
}

/* Of a few readings, the one that two of the monotonic clock bracket most tightly. */
static int64_t origin_on(clockid_t clock, const Timebase *timebase) {
    uint64_t tightest_ns = UINT64_MAX;
    uint64_t origin_ns = 0;
    for (int round = 0; round < 4; round++) {
        struct timespec reading;
        uint64_t before_ns = clock_monotonic_ns();
        clock_gettime(clock, &reading);
        uint64_t width_ns = clock_monotonic_ns() - before_ns;
        if (width_ns < tightest_ns) {
            tightest_ns = width_ns;
            origin_ns = clock_timespec_ns(&reading) - (before_ns + width_ns / 2 - timebase->origin_ns);
        }
    }
    return (int64_t)origin_ns;
}

static void record_origins(Sink *sink, const Timebase *timebase) {
    sink_fact(sink, FACT_MONOTONIC_ORIGIN, (int64_t)timebase->origin_ns, NULL);
    sink_fact(sink, FACT_REALTIME_ORIGIN, origin_on(CLOCK_REALTIME, timebase), NULL);
    sink_fact(sink, FACT_BOOTTIME_ORIGIN, origin_on(CLOCK_BOOTTIME, timebase), NULL);
    sink_fact(sink, FACT_TAI_ORIGIN, origin_on(CLOCK_TAI, timebase), NULL);
}

/* What is known at the start goes straight to the file, where a ring would hold it back. */
static void start_trace(Recording *recording, int fd) {
    bool use_counter = !recording->options->system_clock && timebase_counter_is_stable();
    recording->writer = store_writer_new(fd);
    Sink *sink = recording->file = store_writer_sink(recording->writer);
    recording->steering = steering_new(recording->options, recording->pool, sink, fd);
    recording->sink = steering_sink(recording->steering);
    g_autofree char *command = command_line(recording->options->command);
    sink_fact(sink, FACT_COMMAND, 0, command);
    trace_file_note_deadlines(sink, recording->options->deadlines);
    cpu_set_t cpus;
    sink_fact(sink, FACT_CPUS, sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE,
              NULL);
    if (recording->check.blind_spot)
        SINK_RECORD(sink, BLIND_SPOT, &(BlindSpot){recording->program, recording->check.blind_spot});

    sink_fact(sink, FACT_STARTED, g_get_real_time(), NULL);
    Timebase timebase = timebase_start(use_counter);
    record_origins(recording->sink, &timebase);
    /* This also gives the timebase an interval over which to measure the counter's rate. */
    int64_t event_ps = probe_cost_ps(use_counter);
    sink_fact(sink, FACT_EVENT_COST, event_ps, NULL);
    sink_fact(sink, FACT_SYSTEM_CALL_COST, system_call_cost_ps(pool_fd(recording->pool)), NULL);
    recording->collector = collector_new(recording->pool, recording->sink, timebase);
    if (recording->options->calibrate)
        sink_fact(sink, FACT_CALIBRATED, 1, NULL);
    if (recording->options->shake_seed)
        sink_fact(sink, FACT_SHAKE_SEED, recording->options->shake_seed, NULL);
    if (recording->options->budget > 0)
        collector_keep_budget(recording->collector,
                              recording->options->budget * 1000 / (double)MAX(event_ps, 1));
    sink->checkpoint(sink, 0);
}

static gboolean start_command(Recording *recording, GError **error) {
    g_autofree char *address = handover_address(recording->handover, pool_fd(recording->pool));
    Launch launch = {recording->library, address, recording->check.preload};
    const RecordingOptions *options = recording->options;
    g_auto(GStrv) debugger = options->debugger ? options->debugger(options->command, &launch) : NULL;
    launch.preload &= !debugger;
    return child_launch(&recording->child, debugger ?: options->command, &launch, recording->pool, error);
}

/* The other end of a pipe must see the command close its end, which it cannot while Weft holds a copy. */
static void give_up_standard_streams(void) {
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; null > STDERR_FILENO && fd <= STDOUT_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) == 0)
            dup2(null, fd);
    }
    close(null);
}

static int64_t own_cpu_ns(void) {
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    return (int64_t)clock_timespec_ns(&cpu);
}

static void start_collecting(Recording *recording, const LaunchedRanks *ranks) {
    recording->cpu_before_ns = own_cpu_ns();
    give_up_standard_streams();
    memory_share_yield();
    /* libdw would fetch debug information over the network, and send the program's build ids there. */
    g_unsetenv("DEBUGINFOD_URLS");
    handover_start(recording->handover, pool_fd(recording->pool));
    collector_watch_scheduler(recording->collector, recording->kernel_events, recording->child.pid);
    steering_start(recording->steering, recording->collector, ranks);
}

static bool is_over(const Recording *recording) {
    const Child *child = &recording->child;
    return child->ended &&
           !(recording->options->wait_for_descendants && child->descendants_left && !child_stop_requested());
}

static void collect(Recording *recording) {
    do
        child_poll(&recording->child, recording->collector);
    while (!is_over(recording) && steering_work(recording->steering));
}

static void record_outcome(Recording *recording, Recorded *recorded) {
    Sink *file = recording->file;
    recorded->left_running = recording->child.descendants_left ? pids_running_children() : NULL;
    for (char **left = recorded->left_running; left && *left; left++)
        SINK_RECORD(file, BLIND_SPOT, &(BlindSpot){*left, "it was still running when the recording ended"});
    sink_fact(file, FACT_WAIT_STATUS, recording->child.wait_status, NULL);
    if (child_interruption())
        sink_fact(file, FACT_INTERRUPTED, child_interruption(), NULL);
}

/* `is_early` says that --duration ended the recording before the command. */
static void finish_trace(Recording *recording, Recorded *recorded, bool is_early) {
    steering_stop(recording->steering);
    if (is_early)
        pool_close(recording->pool);
    if (recording->cpu_before_ns)
        sink_fact(recording->sink, FACT_COLLECTOR_CPU, own_cpu_ns() - recording->cpu_before_ns, NULL);
    if (collector_finish(recording->collector) == 0 && !recording->check.blind_spot && !is_early)
        SINK_RECORD(recording->file, BLIND_SPOT,
                    &(BlindSpot){recording->program,
                                 "it ended without loading Weft's library, or could not map the buffers"});
    bool ended_badly = WIFSIGNALED(recording->child.wait_status) || child_interruption();
    if (!steering_finish(recording->steering, ended_badly) || is_early)
        sink_fact(recording->file, FACT_OUTLIVED, 1, NULL);
    if (!is_early)
        record_outcome(recording, recorded);
    store_writer_finish(recording->writer, &recorded->incomplete);
    steering_free(recording->steering);
    memory_share_restore();
}

/* The command runs on untraced, and its exit status is still passed on. */
static void see_out(Recording *recording, const char *path) {
    g_clear_pointer(&recording->kernel_events, kernel_events_free);
    g_autofree char *news =
        g_strdup_printf("--duration is over and %s is complete; the program runs on", path);
    if (recording->options->on_news && !recording->child.ended)
        recording->options->on_news(news);
    child_await(&recording->child, false);
}

gboolean recording_run(const RecordingOptions *options, Recorded *recorded, GError **error) {
    child_take_signals();
    g_auto(Recording) recording = {.options = options};
    if (!prepare(&recording, error))
        return FALSE;
    int fd = trace_file_create(options->output, options->command[0], &recorded->path, error);
    if (fd < 0)
        return FALSE;
    start_trace(&recording, fd);
    gboolean started = start_command(&recording, error);
    if (started) {
        start_collecting(&recording, NULL);
        if (options->on_start)
            options->on_start(options->start_context, recorded->path);
        collect(&recording);
    }
    bool is_early = started && !is_over(&recording);
    finish_trace(&recording, recorded, is_early);
    if (is_early)
        see_out(&recording, recorded->path);
    recorded->wait_status = recording.child.wait_status;
    if (!started && g_file_test(recorded->path, G_FILE_TEST_IS_REGULAR))
        unlink(recorded->path);
    return started;
}

static bool serve_members(Recording *recording, Members *members) {
    while (members_serve(members, recording->collector, recording->kernel_events, recording->file)) {
        if (members_take_end_request(members))
            steering_resume(recording->steering);
        if (!steering_work(recording->steering))
            return false;
    }
    return true;
}

void recording_serve(const RecordingOptions *options, Members *members) {
    child_take_signals();
    g_auto(Recording) recording = {.options = options};
    g_auto(Recorded) recorded = {0};
    int fd = prepare(&recording, &recorded.incomplete)
                 ? trace_file_create(options->output, NULL, &recorded.path, &recorded.incomplete)
                 : -1;
    if (fd >= 0) {
        start_trace(&recording, fd);
        g_autofree char *address = handover_address(recording.handover, pool_fd(recording.pool));
        members_open(members, address);
        child_wake_on_signals(recording.pool);
        start_collecting(&recording, members_ranks(members));
        bool is_early = !serve_members(&recording, members);
        recording.child.wait_status = members_wait_status(members);
        finish_trace(&recording, &recorded, is_early);
    }
    members_free(members, recorded.incomplete);
}

void recorded_clear(Recorded *recorded) {
    g_free(recorded->path);
    g_strfreev(recorded->left_running);
    g_clear_error(&recorded->incomplete);
}
