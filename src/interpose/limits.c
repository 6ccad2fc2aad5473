/* A program that limits its own address space, which the pool must not use up. */
#include "interpose/wrap.h"

#include "probe/port/linux/retreat.h"

#include <sys/resource.h>
#include <sys/single_threaded.h>

/* Another thread, or an interrupted write, could be using a chunk, and then the pool has to stay. */
static void after_limit(int resource) {
    if (resource != RLIMIT_AS || !__libc_single_threaded || !weft_ready() || weft_thread.gate == GATE_BUSY ||
        !weft_pool_crowds_program())
        return;
    weft_control(CONTROL_BLIND_SPOT, NULL, TEXTS(program_invocation_short_name, POOL_CROWDS_PROGRAM));
    weft_give_up_chunks();
}

#define WRAP_LIMIT(name, parameters, arguments) \
    WRAP(NONE, int, name, UNPACK parameters) { \
        int result = REAL(name) arguments; \
        if (result == 0 && limit) \
            after_limit((int)resource); \
        return result; \
    }

WRAP_LIMIT(setrlimit, (__rlimit_resource_t resource, const struct rlimit *limit), (resource, limit))
WRAP_LIMIT(setrlimit64, (__rlimit_resource_t resource, const struct rlimit64 *limit), (resource, limit))
WRAP_LIMIT(prlimit, (pid_t pid, __rlimit_resource_t resource, const struct rlimit *limit, struct rlimit *old),
           (pid, resource, limit, old))
WRAP_LIMIT(prlimit64,
           (pid_t pid, __rlimit_resource_t resource, const struct rlimit64 *limit, struct rlimit64 *old),
           (pid, resource, limit, old))
