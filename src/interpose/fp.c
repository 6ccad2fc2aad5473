/* The watched exceptions are unmasked in MXCSR alone, since unmasking x87's changes results. At a trap they
 * are masked for one single step of the instruction, which gives its usual result and its true flags.
 *
 * feenableexcept unmasks in both units, so x87's control word tells which traps the program itself wants.
 */
#include "interpose/fp.h"

#include "interpose/signals.h"
#include "probe/port/linux/sys.h"
#include "wire/notice.h"

#if defined(__x86_64__)

#include <dlfcn.h>
#include <fenv.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

enum {
    ALL_FLAGS = 0x3f,
    MASK_SHIFT = 7,
    SINGLE_STEP = 0x100,
    SIMD_TRAP = 19,
    LOGGED_OF_A_SITE = 10,
    COUNTED_SITES = 1 << 14
};

#define TRAP_SIGNALS (UINT64_C(1) << (SIGFPE - 1) | UINT64_C(1) << (SIGTRAP - 1))

static uint32_t watched;

static __thread struct {
    const void *stepping; /* the instruction, or null */
    uint32_t site;
    uint32_t flags_before;
    /* Unmasked, underflow also traps and raises its flag for an exact result. This is what the flag should
     * be. */
    uint32_t underflow_flag;
    uint64_t believed_blocked; /* of TRAP_SIGNALS, which must really stay open */
} fp __attribute__((tls_model("initial-exec")));

/* By site, in memory that a fork wipes as it does the sites. */
typedef struct SiteCount {
    uint64_t count;
    uint32_t flags;
} SiteCount;

static SiteCount *counts;

static uint32_t unmasked(uint32_t control) {
    return control & ~(watched << MASK_SHIFT);
}

static void unmask(void) {
    uint32_t control = __builtin_ia32_stmxcsr();
    fp.underflow_flag = control & FP_FLAG_UNDERFLOW;
    __builtin_ia32_ldmxcsr(unmasked(control));
}

void weft_fp_arm(void) {
    if (!watched || weft_state.stopped)
        return;
    uint64_t signals = TRAP_SIGNALS;
    uint64_t before = 0;
    SYS(rt_sigprocmask, SIG_UNBLOCK, &signals, &before, sizeof signals);
    fp.believed_blocked |= before & TRAP_SIGNALS;
    fp.stepping = NULL;
    unmask();
}

void weft_fp_rearm(void) {
    if (!watched || !(__builtin_ia32_stmxcsr() & watched << MASK_SHIFT))
        return;
    uint64_t believed_blocked = fp.believed_blocked;
    weft_fp_arm();
    fp.believed_blocked = believed_blocked;
}

static uint32_t only_weft_wants(uint32_t x87_control) {
    return watched & x87_control;
}

void weft_fp_disarm(void) {
    if (!watched)
        return;
    uint16_t x87_control;
    __asm__ volatile("fnstcw %0" : "=m"(x87_control));
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | only_weft_wants(x87_control) << MASK_SHIFT);
}

void weft_fp_start(void) {
    if (!weft_state.pool->fp_exceptions || !(counts = weft_map_private(COUNTED_SITES * sizeof *counts)))
        return;
    watched = weft_state.pool->fp_exceptions;
    weft_always_catch(SIGFPE);
    weft_always_catch(SIGTRAP);
    weft_fp_arm();
}

static bool is_in_library(const void *address) {
    struct dl_find_object found;
    return weft_is_in_runtime(address) || (_dl_find_object((void *)address, &found) == 0 &&
                                           (strstr(found.dlfo_link_map->l_name, "/libm.so.") ||
                                            strstr(found.dlfo_link_map->l_name, "/libmvec.so.")));
}

static bool is_power_of_ten(uint64_t number) {
    while (number % 10 == 0)
        number /= 10;
    return number == 1;
}

static void record_exception(uint32_t site, uint32_t flags) {
    uint64_t count = 1;
    if (site < COUNTED_SITES) {
        count = __atomic_add_fetch(&counts[site].count, 1, __ATOMIC_RELAXED);
        __atomic_fetch_or(&counts[site].flags, flags, __ATOMIC_RELAXED);
    }
    if (count <= LOGGED_OF_A_SITE)
        EMIT(site, SHAPE_INSTANT, flags, count, count < LOGGED_OF_A_SITE ? FP_ONE : FP_LAST_ONE);
    else if (is_power_of_ten(count))
        EMIT(site, SHAPE_INSTANT, flags, count, FP_SO_FAR);
}

void weft_fp_report_totals(void) {
    for (uint32_t site = 0; watched && site < COUNTED_SITES && site <= weft_state.process->last_site;
         site++) {
        if (counts[site].count > LOGGED_OF_A_SITE)
            EMIT(site, SHAPE_INSTANT, counts[site].flags, counts[site].count, FP_IN_ALL);
    }
}

static void begin_step(ucontext_t *context) {
    static const Wrapped exception = {.name = "floating-point exception", .op = OP_FP};
    struct _libc_fpstate *unit = context->uc_mcontext.fpregs;
    uint32_t own = only_weft_wants(unit->cwd);
    fp.stepping = weft_interrupted_address(context);
    fp.site = weft_ready() ? instruction_site(&exception, weft_interrupted_place(context, is_in_library)) : 0;
    fp.flags_before = unit->mxcsr & ALL_FLAGS;
    if (own & FP_FLAG_UNDERFLOW)
        fp.flags_before &= ~(uint32_t)FP_FLAG_UNDERFLOW | fp.underflow_flag;
    unit->mxcsr = (unit->mxcsr & ~(uint32_t)ALL_FLAGS) | own << MASK_SHIFT;
    context->uc_mcontext.gregs[REG_EFL] |= SINGLE_STEP;
}

static void end_step(ucontext_t *context) {
    struct _libc_fpstate *unit = context->uc_mcontext.fpregs;
    uint32_t raised = unit->mxcsr & watched;
    unit->mxcsr |= fp.flags_before;
    if (!weft_state.stopped && !pool_is_over(weft_state.pool))
        unit->mxcsr = unmasked(unit->mxcsr);
    context->uc_mcontext.gregs[REG_EFL] &= ~(greg_t)SINGLE_STEP;
    fp.underflow_flag = unit->mxcsr & FP_FLAG_UNDERFLOW;
    fp.stepping = NULL;
    if (raised && fp.site)
        record_exception(fp.site, raised);
}

bool weft_fp_take(const siginfo_t *info, ucontext_t *context) {
    if (!watched || info->si_code <= 0)
        return false;
    if (info->si_signo == SIGTRAP && info->si_code == TRAP_TRACE && fp.stepping) {
        end_step(context);
        return true;
    }
    if (info->si_signo != SIGFPE || context->uc_mcontext.gregs[REG_TRAPNO] != SIMD_TRAP)
        return false;
    /* An instruction that traps again with Weft's exceptions masked has raised one of the program's. */
    bool is_programs = fp.stepping == weft_interrupted_address(context);
    (is_programs ? end_step : begin_step)(context);
    return !is_programs;
}

typedef int (*MaskFunction)(int, const sigset_t *, sigset_t *);

static int change_mask(MaskFunction real, int how, const sigset_t *set, sigset_t *old) {
    if (!watched)
        return real(how, set, old);
    uint64_t before = fp.believed_blocked;
    uint64_t named = set ? set->__val[0] & TRAP_SIGNALS : 0;
    sigset_t open = set ? *set : (sigset_t){0};
    open.__val[0] &= how == SIG_UNBLOCK ? UINT64_MAX : ~TRAP_SIGNALS;
    int result = real(how, set ? &open : NULL, old);
    if (result == 0 && old)
        old->__val[0] |= before;
    if (result == 0 && set)
        fp.believed_blocked = how == SIG_BLOCK     ? before | named
                              : how == SIG_UNBLOCK ? before & ~named
                                                   : named;
    return result;
}

WRAP(NONE, int, sigprocmask, int how, const sigset_t *set, sigset_t *old) {
    return change_mask(REAL(sigprocmask), how, set, old);
}

WRAP(NONE, int, pthread_sigmask, int how, const sigset_t *set, sigset_t *old) {
    return change_mask(REAL(pthread_sigmask), how, set, old);
}

/* Most programs never load libm, and a plugin may load it where RTLD_NEXT does not look. */
static void *libm_function(Wrapped *wrapped) {
    if (!wrapped_real(wrapped))
        wrapped->real = dlsym(dlopen("libm.so.6", RTLD_LAZY), wrapped->name);
    return wrapped->real;
}

/* A handler starts with everything masked, and must stay so while it blocks the traps' signals. */
static bool can_trap(void) {
    uint64_t blocked = 0;
    return !(__builtin_ia32_stmxcsr() & watched << MASK_SHIFT) ||
           (!weft_state.stopped && SYS(rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof blocked) == 0 &&
            !(blocked & TRAP_SIGNALS));
}

/* These may mask what Weft has unmasked, or change the flags. */
#define WRAP_ENVIRONMENT(name, parameters, arguments) \
    EXPORT int name parameters { \
        static Wrapped wrapped = {NULL, #name, NULL, OP_NONE}; \
        int result = ((__typeof__(&(name)))libm_function(&wrapped))arguments; \
        if (watched && can_trap()) \
            unmask(); \
        return result; \
    }

WRAP_ENVIRONMENT(fesetenv, (const fenv_t *environment), (environment))
WRAP_ENVIRONMENT(feupdateenv, (const fenv_t *environment), (environment))
WRAP_ENVIRONMENT(feholdexcept, (fenv_t * environment), (environment))
WRAP_ENVIRONMENT(fesetmode, (const femode_t *mode), (mode))
WRAP_ENVIRONMENT(fedisableexcept, (int exceptions), (exceptions))
WRAP_ENVIRONMENT(feclearexcept, (int exceptions), (exceptions))
WRAP_ENVIRONMENT(fesetexcept, (int exceptions), (exceptions))
WRAP_ENVIRONMENT(fesetexceptflag, (const fexcept_t *flags, int exceptions), (flags, exceptions))

#else

void weft_fp_start(void) {
}

void weft_fp_arm(void) {
}

void weft_fp_rearm(void) {
}

void weft_fp_disarm(void) {
}

bool weft_fp_take(const siginfo_t *info, ucontext_t *context) {
    (void)info;
    (void)context;
    return false;
}

void weft_fp_report_totals(void) {
}

#endif
