/* libc's generic entries, syscall and prctl: futexes, thread names and sandboxes. */
#include "interpose/descriptors.h"
#include "interpose/fp.h"
#include "interpose/priorities.h"
#include "interpose/thunk.h"
#include "interpose/wrap.h"

#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

typedef long (*Syscall)(long, ...);

static const Wrapped futex_wait = {.name = "futex_wait", .op = OP_WAIT};
static const Wrapped futex_wake = {.name = "futex_wake", .op = OP_WAKE};

static Syscall real_syscall(void);

static const Wrapped *futex_call(long operation) {
    switch (operation & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
    case FUTEX_WAIT_REQUEUE_PI:
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
        return &futex_wait;
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
    case FUTEX_WAKE_OP:
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
    case FUTEX_CMP_REQUEUE_PI:
    case FUTEX_UNLOCK_PI:
        return &futex_wake;
    default:
        return NULL;
    }
}

static uint32_t futex_detail(int operation, uint32_t value) {
    /* The word of the usual futex lock is 0 when free, 1 when taken, and this when others want it too. */
    enum {
        CONTENDED = 2
    };
    int command = operation & FUTEX_CMD_MASK;
    if (futex_call(operation) == &futex_wake)
        return command == FUTEX_UNLOCK_PI ? 1 : value;
    return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 || value == CONTENDED ? FUTEX_LIKE_LOCK : 0;
}

static long trace_futex(long number, void *word, long operation, long value, long timeout, long word2,
                        long value3) {
    const Wrapped *call = futex_call((int)operation);
    uint32_t site = call_site(call, __builtin_return_address(0), __builtin_dwarf_cfa());
    WireSlot *slot = site ? weft_object(word, OBJECT_FUTEX, site, !(operation & FUTEX_PRIVATE_FLAG)) : NULL;
    bool in_lock = site && call == &futex_wait &&
                   weft_is_called_by_lock(__builtin_return_address(0), __builtin_dwarf_cfa());
    CALL_BEGIN(site, slot_id(slot), in_lock ? FUTEX_IN_LOCK : futex_detail((int)operation, (uint32_t)value),
               object_next(slot));
    long result = real_syscall()(number, word, operation, value, timeout, word2, value3);
    CALL_END(site, errno_result(result), call == &futex_wait ? object_next(slot) : 0);
    return result;
}

static void stop_because(const char *reason) {
    weft_control(CONTROL_BLIND_SPOT, NULL, TEXTS(program_invocation_short_name, reason));
    weft_fp_disarm();
    weft_stop();
}

/* A filter may kill the process for any system call that it does not expect, and so for the recorder's. */
static void stop_for_sandbox(void) {
    stop_because("it entered a seccomp sandbox, where recording could kill it");
}

static void before_prctl(const long *args) {
    if ((int)args[0] == PR_SET_SECCOMP && ((int)args[1] == SECCOMP_MODE_STRICT || args[2] != 0))
        stop_for_sandbox();
    if ((int)args[0] == PR_SET_TSC && (int)args[1] == PR_TSC_SIGSEGV)
        stop_because("it forbade itself to read the CPU's counter");
}

/* libuv, for one, closes descriptors this way. */
static void before_close(const long *args) {
    if (args[0] == SYS_close || args[0] == SYS_dup3)
        forget_descriptor((int)args[args[0] == SYS_close ? 1 : 2]);
    if (args[0] == SYS_close_range && weft_ready())
        weft_forget_descriptors((unsigned)args[1], (unsigned)args[2]);
}

THUNK(NONE, syscall) {
    before_close(args);
    if (args[0] == SYS_futex && futex_call((int)args[2]))
        return (void *)trace_futex;
    if (args[0] == SYS_sched_setattr)
        return (void *)weft_trace_sched_setattr;
    if (args[0] == SYS_rt_sigprocmask && args[2] != 0)
        weft_fp_disarm();
    if (args[0] == SYS_prctl)
        before_prctl(args + 1);
    /* Libraries probe for seccomp with calls that are bound to fail. */
    if (args[0] == SYS_seccomp && (((int)args[1] == SECCOMP_SET_MODE_STRICT && (int)args[2] == 0) ||
                                   ((int)args[1] == SECCOMP_SET_MODE_FILTER && args[3] != 0)))
        stop_for_sandbox();
    return wrapped_real(&wrapped_syscall);
}

static Syscall real_syscall(void) {
    return (Syscall)wrapped_real(&wrapped_syscall);
}

static int trace_set_name(int option, const char *name);

THUNK(NONE, prctl) {
    before_prctl(args);
    return (int)args[0] == PR_SET_NAME ? (void *)trace_set_name : wrapped_real(&wrapped_prctl);
}

static int trace_set_name(int option, const char *name) {
    int result = ((__typeof__(&prctl))wrapped_real(&wrapped_prctl))(option, name, 0, 0, 0);
    if (result == 0 && weft_ready()) {
        /* The kernel reads 15 bytes at most, so the name need not end. */
        char kept[16] = {0};
        for (size_t i = 0; i < sizeof kept - 1 && name[i]; i++)
            kept[i] = name[i];
        weft_control(CONTROL_THREAD_NAME, NUMBERS(weft_thread.origin.id), TEXTS(kept));
    }
    return result;
}
