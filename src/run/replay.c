#include "run/replay.h"

#include "analysis/order/hazards.h"
#include "collect/pids.h"
#include "files/scratch.h"
#include "run/child.h"
#include "run/stopping.h"
#include "run/verdict.h"
#include "store/names.h"
#include "wire/clock.h"
#include "wire/notice.h"

#include <sys/wait.h>
#include <unistd.h>

#define MS INT64_C(1000000)

enum {
    LOOK_MS = 20,
    /* A replay may be silent for this long, and for so many times as long as the recording was there. */
    LEAST_PATIENCE_MS = 3000,
    SLOWDOWN = 10,
    BUSY_SLOWDOWN = 100, /* while a thread computes, which is that much slower at -O0 or with probes */
    ARRIVAL_GRACE_MS = 200,
    ENDING_GRACE_MS = 2000,
    PLACE_WAIT_MS = 2000
};

/* Watches the plan from a thread of its own. */
typedef struct Referee {
    Script *script;
    const ReplayOptions *options;
    const char *trace_path;
    GThread *thread;
    GAsyncQueue *dismissal;
    bool is_dismissed;
    ReplayOutcome outcome;
    uint64_t progress;
    int64_t moved_ns;
    int64_t computed_ns; /* when a thread was last seen to run between two steps */
} Referee;

typedef struct Census {
    uint64_t progress;
    uint32_t unfinished; /* tracks with steps left */
    uint32_t held;       /* by a gate */
    uint32_t coasting;   /* past their last step, and not yet at another gate */
    uint32_t pid;        /* of some live thread, a held one if there is any */
} Census;

/* Returns false once the command has ended. */
static bool rest(Referee *referee, int64_t ms) {
    referee->is_dismissed =
        referee->is_dismissed || g_async_queue_timeout_pop(referee->dismissal, (guint64)ms * 1000);
    return !referee->is_dismissed;
}

static Census take_census(const Script *script) {
    Census census = {0};
    for (uint32_t track = 1; track < script->track_count; track++) {
        const TrackState *state = &plan_states(script->plan)[track];
        uint64_t done = __atomic_load_n(&state->steps_done, __ATOMIC_RELAXED);
        uint32_t standing = __atomic_load_n(&state->standing, __ATOMIC_RELAXED);
        uint64_t steps = script->tracks[track].end_step - script->tracks[track].first_step;
        bool is_held = standing == STANDS_WAITING || standing == STANDS_PARKED;
        census.progress += (done << 32) + __atomic_load_n(&state->repeats_done, __ATOMIC_RELAXED) +
                           __atomic_load_n(&state->arrivals, __ATOMIC_RELAXED) - (standing == STANDS_UNBORN);
        census.unfinished += done < steps;
        census.held += is_held;
        census.coasting += steps > 0 && standing == STANDS_RUNNING;
        if (is_held || (standing == STANDS_RUNNING && !census.held))
            census.pid = state->pid;
    }
    return census;
}

/* How long the recording went without a step where the replay now is. */
static int64_t recorded_silence_ns(const Script *script) {
    uint32_t track = verdict_laggard(script, true);
    if (track) {
        uint64_t done = plan_states(script->plan)[track].steps_done;
        int64_t since_ns = done ? script_step(script, track, done - 1).time_ms * MS : 0;
        return MAX(script_step(script, track, done).time_ms * MS - since_ns, 0);
    }
    int64_t last_ns = 0;
    for (track = 1; track < script->track_count; track++) {
        uint64_t steps = script->tracks[track].end_step - script->tracks[track].first_step;
        last_ns = MAX(last_ns, script_step(script, track, steps - 1).time_ms * MS);
    }
    return MIN(script->until_ns, script->analysis->trace->end_ns) - last_ns;
}

/* The signal that ended the recorded run from outside, or 0. */
static int outside_signal(const Script *script) {
    if (script->end_request)
        return script->end_request;
    const Trace *trace = script->analysis->trace;
    int status = (int)trace_fact_number(trace, FACT_WAIT_STATUS, 0);
    bool was_killed = WIFSIGNALED(status) && !signal_is_crash(WTERMSIG(status));
    int64_t number = was_killed ? WTERMSIG(status) : trace_fact_number(trace, FACT_INTERRUPTED, 0);
    return number > 0 && number < NSIG ? (int)number : 0;
}

/* `gated` goes to the processes that have a track and `other` to the rest, such as launchers. Only
 * descendants get either, whatever the plan says. */
static void signal_program(const Script *script, int gated, int other) {
    g_auto(IdMap) has_track = {0};
    for (uint32_t track = 0; track < script->track_count; track++)
        *idmap_at(&has_track, plan_states(script->plan)[track].pid) = 1;
    g_autoptr(GArray) pids = program_pids();
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        kill(pid, idmap_get(&has_track, (uint64_t)pid) ? gated : other);
    }
}

/* Whether the kernel has a thread of one of these standings in a state, given by its letter in lower case. */
static bool has_thread(const Script *script, unsigned standings, char letter) {
    for (uint32_t track = 1; track < script->track_count; track++) {
        const TrackState *state = &plan_states(script->plan)[track];
        if ((standings >> (state->standing & 7) & 1) &&
            g_ascii_tolower(pids_thread_state((pid_t)state->pid, (pid_t)state->tid)) == letter)
            return true;
    }
    return false;
}

static bool is_stopped_in_debugger(const Script *script) {
    return has_thread(script, STANDINGS_ALIVE, 't');
}

/* Where the departing thread is, by the replay's own trace. While that grows, a site's line may be still to
 * come. */
static char *find_departure(const Referee *referee, bool needs_line) {
    const PlanState *state = &referee->script->plan->state;
    g_autoptr(Trace) trace = trace_open(referee->trace_path, NULL);
    for (guint id = trace ? trace->sites->len : 0; id-- > 0;) {
        const Site *site = trace_site(trace, id);
        if (state->departure == DEPARTS_BY_CRASH ? site->op == OP_SIGNAL
                                                 : g_str_equal(site->name, DEPARTURE_NOTE))
            return site_has_place(site) && (site->line || !needs_line) ? g_strdup(trace_site_label(trace, id))
                                                                       : NULL;
    }
    return NULL;
}

static char *describe_departure(const Referee *referee) {
    g_autofree char *place = NULL;
    bool may_come = !referee->is_dismissed && referee->script->plan->state.departed_call[0];
    for (int ms = 0; may_come && ms < PLACE_WAIT_MS && !(place = find_departure(referee, true));
         ms += LOOK_MS)
        g_usleep((gulong)LOOK_MS * 1000);
    place = place ?: find_departure(referee, false);
    return verdict_departure(referee->script, place);
}

static bool has_departed(const Script *script) {
    /* Pairs with the departing thread's store. */
    return __atomic_load_n(&script->plan->state.departure, __ATOMIC_ACQUIRE) != DEPARTS_NOT;
}

static bool has_stalled(Referee *referee, int64_t now_ns) {
    int64_t silence_ns = now_ns - referee->moved_ns;
    if (referee->options->patience_ns)
        return silence_ns > referee->options->patience_ns;
    if (silence_ns < LEAST_PATIENCE_MS * MS / 2)
        return false;
    if (has_thread(referee->script, 1 << STANDS_RUNNING, 'r'))
        referee->computed_ns = now_ns;
    int slowdown = now_ns - referee->computed_ns < LEAST_PATIENCE_MS * MS / 2 ? BUSY_SLOWDOWN : SLOWDOWN;
    return silence_ns > LEAST_PATIENCE_MS * MS + slowdown * recorded_silence_ns(referee->script);
}

/* How long threads get after the last step, to come to where the recording ended. A deadlock only has to show
 * that it holds, however long it lasted there. */
static int64_t settling_ns(const Script *script, const Census *census) {
    if (!script_is_cut_by_user(script) && deadlocks_of(script->analysis)->list->len > 0)
        return ARRIVAL_GRACE_MS * MS;
    return census->held && !census->coasting ? 0 : ARRIVAL_GRACE_MS * MS + recorded_silence_ns(script);
}

/* Why the replay cannot go on, or null. It sets the outcome. */
static char *find_reason_to_stop(Referee *referee, const Census *census) {
    const Script *script = referee->script;
    referee->outcome = REPLAY_DEPARTED;
    if (has_departed(script))
        return describe_departure(referee);
    int64_t now_ns = (int64_t)clock_monotonic_ns();
    if (census->progress != referee->progress || !census->pid || is_stopped_in_debugger(script))
        referee->moved_ns = now_ns;
    referee->progress = census->progress;
    int64_t silence_ns = now_ns - referee->moved_ns;
    bool ends_here = !census->unfinished && (script->until_ns != INT64_MAX || outside_signal(script));
    if (ends_here && silence_ns > settling_ns(script, census)) {
        char *escape = verdict_escape(script);
        referee->outcome = escape ? REPLAY_DEPARTED : REPLAY_ARRIVED;
        return escape ?: verdict_arrival(script);
    }
    if (!ends_here && has_stalled(referee, now_ns))
        return verdict_stall(script, silence_ns);
    referee->outcome = REPLAY_MATCHED;
    return NULL;
}

/* A departing thread traps by itself. Once the user goes on, the program runs freely. */
static void hand_to_debugger(Referee *referee, const Census *census) {
    PlanState *state = &referee->script->plan->state;
    __atomic_store_n(&state->is_told, true, __ATOMIC_RELAXED);
    if (state->departure)
        return;
    g_autoptr(GArray) pids = program_pids();
    for (guint i = 0; i < pids->len; i++) {
        if (g_array_index(pids, pid_t, i) == (pid_t)state->first_pid && census->pid)
            kill((pid_t)state->first_pid, SIGTRAP);
    }
    for (int ms = 0; ms < ENDING_GRACE_MS && !is_stopped_in_debugger(referee->script) && rest(referee, 1);
         ms++)
        continue;
    __atomic_store_n(&state->is_lifted, true, __ATOMIC_RELAXED);
}

/* A program that takes the signal in hand is left to tidy up, for about as long as it did. */
static void end_as_recorded(Referee *referee) {
    const Script *script = referee->script;
    signal_program(script, outside_signal(script), outside_signal(script));
    if (!script->end_request)
        return;
    __atomic_store_n(&script->plan->state.is_lifted, true, __ATOMIC_RELAXED);
    rest(referee, (script->analysis->trace->end_ns - script->until_ns) / MS);
}

static void end_program(Referee *referee) {
    const Script *script = referee->script;
    if (referee->options->holds) {
        signal_program(script, SIGSTOP, 0);
        referee->options->tell("the program stands still for a debugger to attach to; Ctrl-C ends it");
        while (!child_interruption() && rest(referee, LOOK_MS))
            continue;
    }
    bool ends_as_recorded =
        referee->outcome == REPLAY_ARRIVED && !script_is_cut_by_user(script) && !referee->options->holds;
    if (ends_as_recorded)
        end_as_recorded(referee);
    else
        signal_program(script, SIGKILL, SIGTERM);
    while (rest(referee, ENDING_GRACE_MS))
        signal_program(script, SIGKILL, SIGKILL);
}

static void *watch(void *context) {
    Referee *referee = context;
    PlanState *state = &referee->script->plan->state;
    while (rest(referee, LOOK_MS)) {
        if (child_interruption() && !referee->options->under_gdb)
            __atomic_store_n(&state->is_lifted, true, __ATOMIC_RELAXED);
        if (__atomic_load_n(&state->is_told, __ATOMIC_RELAXED) ||
            __atomic_load_n(&state->is_lifted, __ATOMIC_RELAXED))
            continue;
        /* Unless the program is to stay, its departure is told once the replay's trace is whole. */
        if (has_departed(referee->script) && !referee->options->under_gdb && !referee->options->holds) {
            end_program(referee);
            break;
        }
        Census census = take_census(referee->script);
        g_autofree char *reason = find_reason_to_stop(referee, &census);
        if (!reason)
            continue;
        referee->options->tell(reason);
        if (referee->options->under_gdb)
            hand_to_debugger(referee, &census);
        else
            end_program(referee);
    }
    return NULL;
}

static void start_watching(void *context, const char *path) {
    Referee *referee = context;
    referee->trace_path = path;
    referee->moved_ns = (int64_t)clock_monotonic_ns();
    referee->thread = g_thread_new("referee", watch, referee);
}

/* Only the program gets Weft's variables, and neither gdb nor its shell. */
static GStrv gdb_command(char **command, const Launch *launch) {
    g_auto(GStrv) own = g_environ_unsetenv(g_get_environ(), POOL_VARIABLE);
    g_autofree void *storage = g_malloc(weft_launch_environment_bytes(launch, own));
    g_autoptr(GString) wrapper = g_string_new("set exec-wrapper env");
    for (char *const *variable = weft_launch_environment(launch, own, storage); *variable; variable++) {
        g_autofree char *quoted = g_shell_quote(*variable);
        if (!g_strv_contains((const char *const *)own, *variable))
            g_string_append_printf(wrapper, " %s", quoted);
    }
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "gdb", "-q", "-ex", wrapper->str, "--args", NULL);
    g_strv_builder_addv(words, (const char **)command);
    return g_strv_builder_end(words);
}

static ReplayOutcome judge_ending(const Referee *referee, int wait_status) {
    if (referee->outcome != REPLAY_MATCHED)
        return referee->outcome;
    if (!has_departed(referee->script) && (referee->options->under_gdb || child_interruption()))
        return REPLAY_LEFT;
    g_autofree char *difference = has_departed(referee->script)
                                      ? describe_departure(referee)
                                      : verdict_ending(referee->script, wait_status);
    if (difference)
        referee->options->tell(difference);
    return difference ? REPLAY_DEPARTED : REPLAY_MATCHED;
}

gboolean replay_run(Script *script, const ReplayOptions *options, Recorded *recorded, ReplayOutcome *outcome,
                    GError **error) {
    const Trace *trace = script->analysis->trace;
    RecordingOptions recording = options->recording;
    /* Even a trace that nobody wants is what finds the source line of a departure. */
    int scratch = recording.output ? -1 : scratch_open(error);
    if (!recording.output && scratch < 0)
        return FALSE;
    ShortText scratch_path = descriptor_path(scratch);
    g_autoptr(GAsyncQueue) dismissal = g_async_queue_new();
    Referee referee = {.script = script, .options = options, .dismissal = dismissal};
    script->plan->is_recorded = recording.output != NULL;
    script->plan->is_debugged = options->under_gdb;
    recording.output = recording.output ?: scratch_path.text;
    recording.plan_path = script->plan_path;
    recording.shake_seed = (uint32_t)trace_fact_number(trace, FACT_SHAKE_SEED, 0);
    recording.wait_for_descendants = trace->blind_spots->len == 0;
    recording.debugger = options->under_gdb ? gdb_command : NULL;
    recording.on_start = start_watching;
    recording.start_context = &referee;
    gboolean has_run = recording_run(&recording, recorded, error);
    if (referee.thread) {
        g_async_queue_push(dismissal, &referee);
        g_thread_join(referee.thread);
    }
    if (has_run)
        *outcome = judge_ending(&referee, recorded->wait_status);
    __atomic_store_n(&script->plan->state.is_lifted, true, __ATOMIC_RELAXED);
    close(scratch);
    return has_run;
}
