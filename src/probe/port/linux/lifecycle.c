/* Starts processes and threads in the recording, and ends them. */
#include "probe/port/linux/counting.h"
#include "probe/port/linux/link.h"
#include "probe/port/linux/retreat.h"
#include "probe/port/linux/sys.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static RecorderProcess no_process;

Recorder weft_state = {.process = &no_process};
__thread RecorderThread weft_thread = {.gate = GATE_SLOW};

static pthread_key_t exit_key;
static bool has_exit_key;

static uint64_t thread_cpu_ns(void) {
    struct timespec time = {0};
    SYS(clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
    return clock_timespec_ns(&time);
}

void weft_report_thread_end(bool process_exits) {
    if (!weft_ready())
        return;
    weft_end_stretch();
    weft_control(CONTROL_THREAD_END, NUMBERS(thread_cpu_ns(), process_exits), NULL);
}

/* Asks to be called again until libc's last round, so that the program's own destructors come first. */
static void end_thread(void *value) {
    RecorderThread *thread = &weft_thread;
    if (++thread->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
        pthread_setspecific(exit_key, value);
        return;
    }
    if (!weft_ready())
        return;
    uint64_t signals = sys_block_signals();
    weft_report_thread_end(false);
    thread->ended = true;
    thread->tallies = NULL;
    thread->gate = GATE_SLOW;
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        weft_writer_close(&thread->writers[stream]);
    sys_restore_signals(signals);
}

static void report_process(uint64_t cpu_before_ns) {
    char executable[512];
    sys_read_link("/proc/self/exe", executable, sizeof executable);
    char command[512];
    sys_read_command(command, sizeof command);
    weft_control(CONTROL_PROCESS, NUMBERS(SYS(getppid), thread_cpu_ns() - cpu_before_ns),
                 TEXTS(executable, command));
}

static void report_thread(void) {
    char name[16] = {0};
    SYS(prctl, PR_GET_NAME, name);
    int priority = 0;
    SYS(sched_getparam, 0, &priority);
    const ThreadOrigin *origin = &weft_thread.origin;
    weft_control(
        CONTROL_THREAD,
        NUMBERS(origin->creator, origin->ordinal, SYS(sched_getscheduler, 0), priority, thread_cpu_ns()),
        TEXTS(name));
}

ThreadOrigin weft_next_child(void) {
    RecorderThread *thread = &weft_thread;
    return (ThreadOrigin){.id = weft_new_id(), .creator = thread->origin.id, .ordinal = ++thread->children};
}

static void start_thread(uint32_t epoch) {
    RecorderThread *thread = &weft_thread;
    ThreadOrigin origin = thread->origin;
    if (thread->in_stretch || thread->tallies)
        *counting_state() = (struct weft_counting){0};
    /* A thread that started in another epoch is the copy that a fork made. */
    if (thread->epoch != 0)
        origin = (ThreadOrigin){.creator = origin.id, .ordinal = thread->children};
    if (origin.id == 0)
        origin.id = weft_new_id();
    *thread = (RecorderThread){.gate = GATE_SLOW,
                               .epoch = epoch,
                               .tid = (uint32_t)SYS(gettid),
                               .origin = origin,
                               .function_depth = thread->function_depth,
                               .handler_position = UINT64_MAX};
    report_thread();
    if (has_exit_key)
        pthread_setspecific(exit_key, thread);
}

static bool join_recording(void) {
    const WirePool *pool = weft_link_map_pool();
    RecorderProcess *process = pool ? weft_map_private(sizeof *process) : NULL;
    if (!process) {
        weft_stop();
        return false;
    }
    has_exit_key = pthread_key_create(&exit_key, end_thread) == 0;
    process->starting = 1;
    weft_state.pool = pool;
    weft_state.claims = (WireClaims *)((char *)pool + pool->claims_offset);
    __atomic_store_n(&weft_state.process, process, __ATOMIC_RELEASE);
    return true;
}

static bool start_process(void) {
    /* Whoever loses this race goes unrecorded until the winner is done: waiting could hang the program. */
    if (__atomic_exchange_n(&weft_state.process->starting, 1, __ATOMIC_ACQUIRE))
        return false;
    uint64_t cpu_before_ns = thread_cpu_ns();
    if (!weft_state.pool && !join_recording())
        return false;
    RecorderProcess *process = weft_state.process;
    struct stat namespace = {0};
    SYS(newfstatat, AT_FDCWD, "/proc/self/ns/pid", &namespace, 0);
    process->pid = (uint32_t)SYS(getpid);
    process->pid_namespace = (uint32_t) namespace.st_ino;
    process->last_site = SITE_FIRST_FREE - 1;
    /* Pairs with the acquiring load in weft_prepare: other threads can now see the fields above. */
    __atomic_store_n(&process->epoch, weft_new_id() * 2, __ATOMIC_RELEASE);
    start_thread(process->epoch);
    report_process(cpu_before_ns);
    return true;
}

static bool start(void) {
    /* A sanitizer can call wrapped functions before libc has set up the environment. */
    if (!weft_state.pool && !environ)
        return false;
    uint64_t signals = sys_block_signals();
    uint32_t epoch = weft_state.process->epoch;
    bool started = epoch != 0 || start_process();
    if (epoch != 0 && weft_thread.epoch != epoch)
        start_thread(epoch);
    sys_restore_signals(signals);
    return started;
}

bool weft_prepare(void) {
    if (__atomic_load_n(&weft_state.stopped, __ATOMIC_RELAXED))
        return false;
    RecorderThread *thread = &weft_thread;
    uint32_t epoch = __atomic_load_n(&weft_state.process->epoch, __ATOMIC_ACQUIRE);
    if ((epoch == 0 || thread->epoch != epoch) && !start())
        return false;
    if (thread->shares_storage && SYS(gettid) != thread->tid)
        return false;
    if (thread->may_be_vfork_child) {
        if (SYS(getpid) != weft_state.process->pid)
            return false;
        thread->may_be_vfork_child = false;
    }
    if (thread->interlude)
        return thread->interlude();
    if (thread->gate != GATE_BUSY && weft_state.pool->use_counter && !thread->ended && !thread->in_stretch &&
        !thread->shares_storage)
        thread->gate = thread->epoch;
    return true;
}

void weft_stop(void) {
    __atomic_store_n(&weft_state.stopped, true, __ATOMIC_RELAXED);
    /* No gate equals this, so every thread leaves the hot path. */
    __atomic_store_n(&weft_state.process->epoch, 0, __ATOMIC_RELAXED);
}

void weft_after_fork(void) {
    if (!weft_state.pool || weft_state.stopped)
        return;
    /* A handler forked in the middle of a write, which the child will finish in its parent's chunk. */
    if (weft_thread.gate == GATE_BUSY) {
        weft_disown_pool();
        return;
    }
    /* Emulators accept MADV_WIPEONFORK and ignore it. */
    if (weft_state.process->pid != SYS(getpid))
        memset(weft_state.process, 0, sizeof *weft_state.process);
    weft_prepare();
}

void weft_before_vfork(void) {
    if (!weft_ready())
        return;
    weft_thread.may_be_vfork_child = true;
    if (weft_thread.gate != GATE_BUSY)
        weft_thread.gate = GATE_SLOW;
}

void weft_before_sharing_storage(void) {
    weft_before_vfork();
    weft_thread.shares_storage = true;
}

bool weft_borrow_vfork_parent(void) {
    if (weft_ready() || !weft_thread.may_be_vfork_child || weft_thread.shares_storage)
        return false;
    weft_thread.may_be_vfork_child = false;
    return weft_ready();
}
