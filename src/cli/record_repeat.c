#include "cli/record_repeat.h"

#include "cli/command.h"
#include "cli/ending.h"
#include "model/error.h"
#include "model/units.h"
#include "run/child.h"
#include "run/relay.h"
#include "run/stopping.h"
#include "wire/clock.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    HUNG_GRACE_NS = 2000000000
};

RepeatTexts repeat_texts;

static guint64 runs;
static guint64 run_number;
static Relay relay;
static const RecordingOptions *current;
static const char *requested_output;
static char *earlier_trace; /* the file that it names, which only a run that fails may replace */

static gboolean read_count(const char *text, const char *option, guint64 *count, GError **error) {
    return !text || g_ascii_string_to_unsigned(text, 10, 1, UINT32_MAX, count, NULL) ||
           fail_usage(error, "%s takes a number from 1 to %u", option, UINT32_MAX);
}

static gboolean read_options(bool is_watched, guint64 *seed, int64_t *limit_ns, GError **error) {
    const RepeatTexts *texts = &repeat_texts;
    if (texts->seed && !texts->shakes)
        return fail_usage(error, "--seed needs --shake");
    if (texts->hang_after && !texts->runs)
        return fail_usage(error, "--hang-after needs --until-fail");
    if (texts->runs && is_watched)
        return fail_usage(error, "--until-fail goes with neither --top nor --view, and outside any launcher");
    *seed = texts->shakes ? (guint64)g_random_int_range(1, 1000000) : 0;
    return read_count(texts->runs, "--until-fail", &runs, error) &&
           read_count(texts->seed, "--seed", seed, error) &&
           (!texts->hang_after || duration_parse(texts->hang_after, limit_ns, error));
}

static void signal_program(int number) {
    g_autoptr(GArray) pids = program_pids();
    for (guint i = 0; i < pids->len; i++)
        kill(g_array_index(pids, pid_t, i), number);
}

/* Returns false if the time ran out first. `is_interrupted` is set if the user asked the run to end. */
static bool await_run(pid_t pid, const sigset_t *signals, int64_t limit_ns, int *status,
                      bool *is_interrupted) {
    int64_t end_ns = (int64_t)clock_monotonic_ns() + limit_ns;
    while (waitpid(pid, status, WNOHANG) == 0) {
        int64_t left_ns = MAX(end_ns - (int64_t)clock_monotonic_ns(), 0);
        struct timespec left = {left_ns / 1000000000, left_ns % 1000000000};
        siginfo_t info;
        int number = sigtimedwait(signals, &info, limit_ns && !*is_interrupted ? &left : NULL);
        if (number < 0 && errno == EAGAIN)
            return false;
        if (number > 0 && number != SIGCHLD) {
            relay_pass(&relay, &info, pid);
            *is_interrupted = true;
        }
    }
    return true;
}

/* A program that hangs may be past heeding SIGTERM, and a script does not pass it on. Returns the run's wait
 * status. */
static int end_hung_run(pid_t pid, const sigset_t *signals) {
    /* What outlives the run becomes this process's child, and so can still be found. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    kill(pid, SIGTERM);
    int status = 0;
    while (!await_run(pid, signals, HUNG_GRACE_NS, &status, &(bool){false}))
        signal_program(SIGKILL);
    signal_program(SIGKILL);
    return status;
}

static void spare_earlier_trace(RecordingOptions *recording) {
    static char *beside;
    if (!recording->output || !g_file_test(recording->output, G_FILE_TEST_IS_REGULAR) ||
        access(recording->output, W_OK) != 0)
        return;
    requested_output = recording->output;
    earlier_trace = realpath(recording->output, NULL);
    recording->output = beside = g_strdup_printf("%s.%d", earlier_trace, getpid());
}

gboolean repeat_begin_run(RecordingOptions *recording, bool is_watched, int *status, GError **error) {
    guint64 seed = 0;
    int64_t limit_ns = 0;
    if (!read_options(is_watched, &seed, &limit_ns, error))
        return FALSE;
    current = recording;
    recording->shake_seed = (uint32_t)seed;
    if (!runs)
        return TRUE;
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    for (const int *number = (const int[]){SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, 0}; *number; number++)
        sigaddset(&signals, *number);
    sigprocmask(SIG_BLOCK, &signals, &before);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    for (run_number = 1; run_number <= runs; run_number++) {
        lseek(STDIN_FILENO, input_start, SEEK_SET);
        pid_t pid = fork();
        if (pid < 0)
            return fail(error, "cannot start run %" G_GUINT64_FORMAT ": %s", run_number, g_strerror(errno));
        if (pid == 0) {
            prctl(PR_SET_PDEATHSIG, SIGTERM);
            signal(SIGCHLD, on_child);
            sigprocmask(SIG_SETMASK, &before, NULL);
            spare_earlier_trace(recording);
            return TRUE;
        }
        relay_start(&relay);
        bool is_cut_short = false;
        int wait_status = 0;
        if (!await_run(pid, &signals, limit_ns, &wait_status, &is_cut_short)) {
            say("run %" G_GUINT64_FORMAT " has taken %s, so it counts as hung", run_number,
                duration_text(limit_ns).text);
            wait_status = end_hung_run(pid, &signals);
            is_cut_short = true;
        }
        relay_end(&relay);
        if (wait_status != 0 || is_cut_short) {
            *status = ending_pass_on(wait_status) ?: 1;
            return FALSE;
        }
        recording->shake_seed = seed ? recording->shake_seed % UINT32_MAX + 1 : 0;
    }
    say("%s run%s passed, so no trace is kept", count_text((int64_t)runs).text, plural((int64_t)runs));
    return FALSE;
}

bool repeat_end_run(Recorded *recorded) {
    if (!runs)
        return false;
    if (recorded->wait_status == 0 && !child_interruption()) {
        if (g_file_test(recorded->path, G_FILE_TEST_IS_REGULAR) &&
            !g_file_test(recorded->path, G_FILE_TEST_IS_SYMLINK))
            unlink(recorded->path);
        return true;
    }
    if (earlier_trace && rename(recorded->path, earlier_trace) == 0) {
        g_free(recorded->path);
        recorded->path = g_strdup(requested_output);
    }
    g_autofree char *seed =
        current->shake_seed ? g_strdup_printf(", shaken with --seed %u,", current->shake_seed) : g_strdup("");
    g_autofree char *command = command_line(current->command);
    g_autofree char *path = command_line((char *[]){recorded->path, NULL});
    say("run %" G_GUINT64_FORMAT "%s %s; to see it again: weft replay %s -- %s", run_number, seed,
        child_interruption() ? "was ended" : "failed", path, command);
    return false;
}
