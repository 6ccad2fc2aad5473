/* Calls after which an address may come to mean something else. */
#include "interpose/helpers.h"
#include "interpose/wrap.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/shm.h>

WRAP(NONE, int, dlclose, void *handle) {
    int result = REAL(dlclose)(handle);
    if (weft_ready()) {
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
