/* How a libc function is wrapped.
 *
 *     WRAP(SLEEP, int, usleep, useconds_t us) {
 *         uint32_t site = SITE(usleep);
 *         CALL_BEGIN(site, 0, us * 1000);
 *         int result = REAL(usleep)(us);
 *         CALL_END(site, errno_result(result));
 *         return result;
 *     }
 *
 * SITE is 0 when the thread is not being recorded, and the CALL_ macros then do nothing and evaluate
 * nothing. A wrapper may run before any constructor, in a signal handler and in the child of a vfork, so it
 * allocates nothing, takes no lock, and leaves errno as the real function did. It reads memory behind an
 * argument only where the real function has, or would crash too.
 */
#ifndef WEFT_INTERPOSE_WRAP_H
#define WEFT_INTERPOSE_WRAP_H

#include "probe/port/linux/objects.h"

#include <errno.h>

typedef struct Wrapped {
    _Alignas(32) void *real;
    const char *name;
    const char *version; /* of the real symbol; null for the default */
    WireOp op;
} Wrapped;

#define EXPORT __attribute__((visibility("default")))

/* Every wrapped function is listed in one section, from which all are resolved at start-up. */
#define WRAPPED_AS(identifier, op, name, version) \
    static Wrapped wrapped_##identifier \
        __attribute__((section("weft_wrapped"), used)) = {NULL, name, version, OP_##op}
#define WRAPPED(op, name) WRAPPED_AS(name, op, #name, NULL)

#define WRAP(op, type, name, ...) \
    WRAPPED(op, name); \
    EXPORT type name(__VA_ARGS__); \
    EXPORT type name(__VA_ARGS__)

#define REAL(name) ((__typeof__(&(name)))wrapped_real(&wrapped_##name))
#define SITE(name) call_site(&wrapped_##name, __builtin_return_address(0), __builtin_dwarf_cfa())

#define CALL_EVENT_(site, shape, ...) \
    do { \
        if (site) \
            EMIT(site, shape, __VA_ARGS__); \
    } while (0)
#define CALL_BEGIN(site, ...) CALL_EVENT_(site, SHAPE_BEGIN, __VA_ARGS__)
#define CALL_INSTANT(site, ...) CALL_EVENT_(site, SHAPE_INSTANT, __VA_ARGS__)
/* The fence keeps the end of a wait from being stamped before the event that ended it. */
#define CALL_END(site, ...) \
    do { \
        clock_fence(); \
        CALL_EVENT_(site, SHAPE_END, __VA_ARGS__); \
    } while (0)

/* Strips the parentheses from a list of parameters that was passed as one macro argument. */
#define UNPACK(...) __VA_ARGS__

#pragma GCC visibility push(hidden)

void *weft_resolve(Wrapped *wrapped);

/* `frame` is the caller's stack pointer, from which callers inside libc and libstdc++ are stepped over. It
 * may be null to take `caller` as it is. */
uint32_t weft_find_call_site(const Wrapped *wrapped, const void *caller, const void *frame);

/* The first return address, from `caller` outwards, that is not in a runtime library. */
const void *weft_caller_outside_runtime(const void *caller, const void *frame);

/* Whether one of the frames up to there is a HELPER_OF_LOCK. */
bool weft_is_called_by_lock(const void *caller, const void *frame);

#pragma GCC visibility pop

WIRE_INLINE void *wrapped_real(Wrapped *wrapped) {
    void *real = __atomic_load_n(&wrapped->real, __ATOMIC_RELAXED);
    return WIRE_LIKELY(real) ? real : weft_resolve(wrapped);
}

WIRE_INLINE uint32_t call_site(const Wrapped *wrapped, const void *caller, const void *frame) {
    if (!weft_ready())
        return 0;
    WireSlot *slot = table_peek(&weft_state.process->sites, site_key((uintptr_t)wrapped, (uintptr_t)caller));
    uint32_t site = slot ? slot_id(slot) : 0;
    return WIRE_LIKELY(site) ? site : weft_find_call_site(wrapped, caller, frame);
}

/* A call's result as events hold it, for functions that set errno and for those that return the error. */
WIRE_INLINE WireWord errno_result(long result) {
    return (WireWord)(result < 0 ? -(long)errno : result);
}

WIRE_INLINE WireWord error_result(int error) {
    return (WireWord) - (long)error;
}

#endif
