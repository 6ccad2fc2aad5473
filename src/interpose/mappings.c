/* Calls after which an address may come to mean something else. */
#include "interpose/helpers.h"
#include "interpose/wrap.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/shm.h>

static int read_unloadings(struct dl_phdr_info *info, size_t size, void *count) {
    (void)size;
    *(uint64_t *)count = info->dlpi_subs;
    return 1;
}

static uint64_t unloadings(void) {
    uint64_t count = 0;
    dl_iterate_phdr(read_unloadings, &count);
    return count;
}

/* Forgetting searches whole tables, so it is left out when the call only dropped a reference. */
WRAP(NONE, int, dlclose, void *handle) {
    uint64_t before = unloadings();
    int result = REAL(dlclose)(handle);
    if (unloadings() != before && weft_ready()) {
        weft_forget_unloaded_helpers();
        weft_forget_unloaded();
    }
    return result;
}

WRAP(NONE, int, munmap, void *address, size_t bytes) {
    int result = REAL(munmap)(address, bytes);
    weft_forget_mappings();
    return result;
}

WRAP(NONE, int, shmdt, const void *address) {
    int result = REAL(shmdt)(address);
    weft_forget_mappings();
    return result;
}
