#include "probe/port/linux/retreat.h"

#include "probe/port/linux/recorder.h"
#include "probe/port/linux/sys.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

bool weft_pool_crowds_program(void) {
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    SYS(prlimit64, 0, RLIMIT_AS, NULL, &limit);
    return weft_state.pool && weft_state.pool->bytes > limit.rlim_cur / POOL_ADDRESS_SPACE_SHARE;
}

void weft_give_up_chunks(void) {
    const WirePool *pool = weft_state.pool;
    weft_stop();
    weft_thread.tallies = NULL;
    weft_thread.unfiltered_counting = NULL;
    uintptr_t page = getauxval(AT_PAGESZ);
    uintptr_t chunks = ((uintptr_t)&weft_state.claims->shared[pool->shared_mask + 1] + page - 1) & -page;
    SYS(munmap, chunks, (uintptr_t)pool + pool->bytes - chunks);
}

void weft_disown_pool(void) {
    WirePool *pool = (WirePool *)weft_state.pool;
    WirePool header = *pool;
    header.collector = POOL_OVER;
    weft_stop();
    if (SYS(mmap, pool, header.bytes, PROT_READ | PROT_WRITE,
            MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) >= 0)
        *pool = header;
}
