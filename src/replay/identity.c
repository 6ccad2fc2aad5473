/* Which track a thread has, and the gates at the ends of threads and processes. */
#include "replay/gate.h"

#include "interpose/fp.h"
#include "interpose/mpi_helpers.h"
#include "probe/port/linux/alerts.h"
#include "probe/port/linux/sys.h"
#include "probe/port/linux/text.h"
#include "wire/mpi.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    COMMAND_BYTES = 512, /* as many as a trace keeps */
    NAPS_BEFORE_CRASH = 500
};

#define PID_KEY(pid) (UINT64_C(1) << 32 | (uint64_t)(pid))

static pthread_key_t end_key;
static __thread int end_rounds __attribute__((tls_model("initial-exec")));

static void *map_file(const char *path, int access) {
    int fd = sys_open(path, access);
    long bytes = SYS(lseek, fd, 0, SEEK_END);
    long address = SYS(mmap, NULL, bytes, PROT_READ | (access == O_RDWR ? PROT_WRITE : 0), MAP_SHARED, fd, 0);
    SYS(close, fd);
    if (address < 0)
        return NULL;
    SYS(madvise, address, bytes, MADV_DONTDUMP);
    return (void *)address;
}

uint32_t weft_launched_rank(void) {
    const char *rank = NULL;
#define X(rank_name, size_name) rank = rank ?: getenv(rank_name);
    LAUNCHER_VARIABLES(X)
#undef X
    return rank ? (uint32_t)text_take_number(&rank, 10) : 0;
}

static uint32_t command_hash(void) {
    char command[COMMAND_BYTES];
    sys_read_command(command, sizeof command);
    return plan_name_hash(command);
}

static WireSlot *live_slot(uint64_t key) {
    static WireSlot spare;
    return weft_slots_claim(plan_live(weft_gates.plan), weft_gates.plan->live_mask, key) ?: &spare;
}

static uint32_t first_child(uint32_t parent, uint32_t ordinal) {
    const PlanTrack *tracks = plan_tracks(weft_gates.plan);
    uint32_t low = 1;
    for (uint32_t high = weft_gates.plan->tracks; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (tracks[middle].parent != parent ? tracks[middle].parent < parent
                                            : tracks[middle].ordinal < ordinal)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Takes the first track of that birth which nobody has, and whose command is this one unless that is 0. */
static uint32_t claim(uint32_t parent_track, uint32_t ordinal, uint32_t command) {
    Plan *plan = weft_gates.plan;
    const PlanTrack *tracks = plan_tracks(plan);
    uint32_t parent = tracks[parent_track].thread;
    for (uint32_t i = first_child(parent, ordinal);
         i < plan->tracks && tracks[i].parent == parent && tracks[i].ordinal == ordinal; i++) {
        uint32_t unborn = STANDS_UNBORN;
        if ((!command || tracks[i].command == command) &&
            __atomic_compare_exchange_n(&plan_states(plan)[i].standing, &unborn, STANDS_RUNNING, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            return i;
    }
    return 0;
}

/* A debugger can run the program again, which then starts from the first step. */
static void rewind_if_run_again(Plan *plan) {
    if (plan->is_debugged && plan->state.first_pid && SYS(kill, plan->state.first_pid, 0) == -ESRCH)
        memset(&plan->state, 0, (size_t)((char *)plan_tracks(plan) - (char *)&plan->state));
    if (!plan->state.first_pid)
        plan->state.first_pid = weft_state.process->pid;
}

static uint32_t find_track_of_program(void) {
    uint32_t before_exec = slot_id(live_slot(PID_KEY(weft_state.process->pid)));
    if (before_exec)
        return before_exec;
    uint32_t parent = slot_id(live_slot(PID_KEY(SYS(getppid))));
    if (!parent)
        rewind_if_run_again(weft_gates.plan);
    uint32_t ordinal = parent ? 0 : weft_launched_rank();
    uint32_t command = command_hash();
    return claim(parent, ordinal, command) ?: claim(parent, ordinal, 0) ?: claim(parent, 0, command);
}

static uint32_t find_track(void) {
    const ThreadOrigin *origin = &weft_thread.origin;
    if (!origin->creator && weft_thread.tid == weft_state.process->pid)
        return find_track_of_program();
    uint32_t parent = origin->creator ? slot_id(live_slot(origin->creator)) : weft_gates.process->leader;
    return parent ? claim(parent, origin->creator ? origin->ordinal : PLAN_UNANNOUNCED, 0) : 0;
}

/* Asks to be called again, so that the program's own destructors come first. */
static void end_thread(void *value) {
    if (++end_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
        pthread_setspecific(end_key, value);
        return;
    }
    if (!gate_is_closed())
        return;
    weft_gate.call.wrapped = NULL;
    weft_gate_end_pace();
    if (weft_gate.step != weft_gate.end)
        weft_gate_depart(DEPARTS_BY_RETURN, 0, 0);
    else if (weft_gates.plan->is_cut && weft_gate.track->ending == TRACK_CUT_OFF)
        weft_gate_park(false);
    gate_stand(STANDS_ENDED);
}

static void attach_if_recorded(void) {
    if (weft_ready() && weft_gate.epoch != weft_thread.epoch)
        weft_gate_attach();
}

static void open_gates(void) {
    Plan *plan = weft_state.pool->plan_path[0] ? map_file(weft_state.pool->plan_path, O_RDWR) : NULL;
    weft_gates.steps = plan ? map_file(plan->steps_path, O_RDONLY) : NULL;
    weft_gates.process = weft_map_private(sizeof(GatedProcess) + (plan ? plan->objects : 0) * sizeof(void *));
    weft_gates.shake_seed = weft_state.pool->shake_seed;
    if (!weft_gates.steps || !weft_gates.process || pthread_key_create(&end_key, end_thread) != 0)
        return;
    weft_gates.plan = plan;
    weft_gates.is_mute = !plan->is_recorded;
}

/* A launcher has no track. Before its exec it was a program such as `env`, which may have taken a rank's. */
static void give_track_back(void) {
    uint32_t index = slot_id(live_slot(PID_KEY(weft_state.process->pid)));
    if (index)
        __atomic_store_n(&plan_states(weft_gates.plan)[index].standing, STANDS_UNBORN, __ATOMIC_RELAXED);
}

void weft_gate_attach(void) {
    weft_gate = (Gate){.epoch = weft_thread.epoch};
    if (!weft_gates.process)
        open_gates();
    Plan *plan = weft_gates.plan;
    if (!plan)
        return;
    bool is_launcher = weft_mpi_hides(OP_LOCK, NULL);
    if (is_launcher)
        give_track_back();
    uint32_t index = is_launcher ? 0 : find_track();
    if (weft_thread.tid == weft_state.process->pid) {
        weft_gates.process->leader = index;
        slot_publish(live_slot(PID_KEY(weft_thread.tid)), index);
    }
    if (is_launcher)
        return;
    if (index)
        slot_publish(live_slot(weft_thread.origin.id), index);
    const PlanTrack *track = weft_gate.track = &plan_tracks(plan)[index];
    TrackState *state = weft_gate.state = &plan_states(plan)[index];
    state->pid = weft_state.process->pid;
    state->tid = weft_thread.tid;
    weft_gate.step = weft_gates.steps + track->first_step + state->steps_done;
    weft_gate.end = weft_gates.steps + track->end_step;
    pthread_setspecific(end_key, &end_key);
}

__attribute__((constructor(102))) static void start_gates(void) {
    int saved_errno = errno;
    attach_if_recorded();
    pthread_atfork(attach_if_recorded, NULL, NULL);
    errno = saved_errno;
}

INTERCEPT(void, weft_after_fork, void) {
    ungated_weft_after_fork();
    attach_if_recorded();
}

/* This is the last that a new thread does before its own routine. */
INTERCEPT(void, weft_fp_arm, void) {
    ungated_weft_fp_arm();
    attach_if_recorded();
    if (weft_gates.shake_seed && weft_ready())
        weft_shake();
}

static bool has_busy_siblings(void) {
    Plan *plan = weft_gates.plan;
    uint32_t leader = weft_gate.track->leader;
    return __atomic_load_n(&plan_states(plan)[leader].finished_tracks, __ATOMIC_RELAXED) <
           plan_tracks(plan)[leader].busy_tracks;
}

/* The other threads get as far as they had when the recorded process exited. */
static void before_exit(void) {
    weft_gate.call.wrapped = NULL;
    if (weft_gate.step != weft_gate.end)
        weft_gate_depart(DEPARTS_BY_EXIT, 0, 0);
    else if (weft_gate.track->ending == TRACK_CUT_OFF && !weft_thread.ended)
        weft_gate_park(false);
    gate_stand(STANDS_WAITING);
    while (has_busy_siblings() && weft_gate_nap())
        continue;
    gate_stand(STANDS_ENDED);
    slot_publish(live_slot(PID_KEY(weft_state.process->pid)), 0);
    weft_gate.track = NULL;
}

INTERCEPT(void, weft_report_thread_end, bool process_exits) {
    if (weft_ready() && weft_gate.epoch == weft_thread.epoch && gate_is_closed())
        before_exit();
    ungated_weft_report_thread_end(process_exits);
}

/* The same before a crash, but not for long, since the thread may hold a lock that the others need. */
static void before_crash(void) {
    TrackEnd ending = weft_gate.track->ending;
    weft_gate.call.wrapped = NULL;
    if (weft_gate.step != weft_gate.end || (ending != TRACK_CRASHED && ending != TRACK_CUT_OFF)) {
        weft_gate_report(DEPARTS_BY_CRASH, 0, 0);
        return;
    }
    for (int i = 0; i < NAPS_BEFORE_CRASH && has_busy_siblings(); i++)
        weft_gate_nap();
}

INTERCEPT(uint32_t, weft_alert, WireAlert alert, const char *text) {
    if (alert == ALERT_CRASH && gate_is_closed())
        before_crash();
    return ungated_weft_alert(alert, text);
}
