/* mlockall, which the pool must not make fail. */
#include "interpose/wrap.h"

#include "probe/port/linux/maps.h"
#include "probe/port/linux/sys.h"

#include <sys/mman.h>

static bool cannot_lock(const Mapping *mapping, void *flags) {
    uintptr_t pool = (uintptr_t)weft_state.pool;
    bool is_kernels = (intptr_t)mapping->start < 0;
    if (is_kernels || (mapping->start >= pool && mapping->start < pool + weft_state.pool->bytes))
        return false;
    size_t bytes = mapping->end - mapping->start;
    if (SYS(mlock2, mapping->start, bytes, MLOCK_ONFAULT) != 0)
        return true;
    /* mlockall too ignores the pages that cannot be brought in. */
    if (!(*(const int *)flags & MCL_ONFAULT))
        SYS(mlock, mapping->start, bytes);
    return false;
}

/* The kernel holds the whole address space against the limit on locked memory. If that fails, the
 * program's own mappings may still fit. */
WRAP(NONE, int, mlockall, int flags) {
    int saved_errno = errno;
    int result = REAL(mlockall)(flags);
    if (result == 0 || errno != ENOMEM || !weft_ready())
        return result;
    if (weft_search_mappings(&(Mapping){0}, cannot_lock, &flags)) {
        SYS(munlockall);
        return result;
    }
    errno = saved_errno;
    return flags & MCL_FUTURE ? REAL(mlockall)(flags & ~MCL_CURRENT) : 0;
}
