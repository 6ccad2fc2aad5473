#include "interpose/openmp_runtimes.h"

#include "interpose/helpers.h"
#include "interpose/wrap.h"

#include <dlfcn.h>
#include <string.h>

enum {
    MOST_RUNTIMES = 16
};

#define OPS_OF_WAITING \
    (OP_BIT(OP_CREATE) | OP_BIT(OP_DESTROY) | OP_BIT(OP_LOCK) | OP_BIT(OP_UNLOCK) | OP_BIT(OP_COND_WAIT) | \
     OP_BIT(OP_WAIT) | OP_BIT(OP_WAKE) | OP_BIT(OP_SLEEP))

typedef struct Extent {
    uintptr_t start;
    size_t bytes;
} Extent;

extern const char own_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char own_end[] __asm__("_etext") __attribute__((visibility("hidden")));

__asm__(".hidden _etext");

static Extent runtimes[MOST_RUNTIMES];
static uint32_t runtime_count;

bool weft_is_language_runtime(const char *path) {
    static const char names[][16] = {"/libgfortran", "/libifcore", "/libgomp",
                                     "/libomp.",     "/libomp-",   "/libiomp5"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strstr(path, names[i]))
            return true;
    }
    return false;
}

__attribute__((constructor(102))) static void notice_static_runtime(void) {
    if (weft_ready() && weft_program_holds(RUNTIME_OPENMP))
        weft_control(CONTROL_BLIND_SPOT, NULL,
                     TEXTS("OpenMP's regions and barriers",
                           "its runtime is linked statically into the program; link it as a shared library"));
}

static const Extent *runtime_at(uintptr_t address) {
    uint32_t count = __atomic_load_n(&runtime_count, __ATOMIC_RELAXED);
    for (const Extent *extent = runtimes; extent < runtimes + count && extent < runtimes + MOST_RUNTIMES;
         extent++) {
        size_t bytes = __atomic_load_n(&extent->bytes, __ATOMIC_ACQUIRE);
        if (bytes && address - extent->start < bytes)
            return extent;
    }
    return NULL;
}

void weft_add_openmp_runtime(const void *address) {
    struct dl_find_object found;
    if (runtime_at((uintptr_t)address) || _dl_find_object((void *)address, &found) != 0)
        return;
    uint32_t index = __atomic_fetch_add(&runtime_count, 1, __ATOMIC_RELAXED);
    if (index >= MOST_RUNTIMES)
        return;
    runtimes[index].start = (uintptr_t)found.dlfo_map_start;
    __atomic_store_n(&runtimes[index].bytes, (uintptr_t)found.dlfo_map_end - runtimes[index].start,
                     __ATOMIC_RELEASE);
}

bool weft_is_in_openmp_runtime(const void *address) {
    return ((const char *)address >= own_start && (const char *)address < own_end) ||
           runtime_at((uintptr_t)address);
}

/* The program's last call in a region may return straight to the runtime, which entered the region through a
 * pointer. The runtime's own calls name their function. */
static bool follows_call_by_name(const Extent *runtime, const uint8_t *caller) {
    int32_t word;
    memcpy(&word, caller - sizeof word, sizeof word);
#if defined(__x86_64__)
    bool is_relative = caller[-5] == 0xe8 || (caller[-6] == 0xff && caller[-5] == 0x15);
    return is_relative && (uintptr_t)caller + (uintptr_t)(intptr_t)word - runtime->start < runtime->bytes;
#else
    (void)runtime;
    return (uint32_t)word >> 26 == 0x25; /* BL */
#endif
}

bool weft_is_inner_openmp_call(WireOp op, const void *caller) {
    const Extent *runtime = OP_BIT(op) & OPS_OF_WAITING ? runtime_at((uintptr_t)caller) : NULL;
    return runtime && follows_call_by_name(runtime, caller);
}
