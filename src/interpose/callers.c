/* Steps over the frames of runtime libraries, so that a call made for the program by stdio or std::thread
 * gets the program's own line.
 *
 * The unwinder takes microseconds, so the size of each runtime frame that it passes is remembered by return
 * address, and later walks are a few loads.
 */
#include "interpose/helpers.h"
#include "interpose/openmp_runtimes.h"
#include "interpose/signals.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <unwind.h>

enum {
    MAX_FRAMES = 40,
    /* Ids of KEY_FRAME slots. A runtime frame's `sequence` is its size, once that is known to be fixed. */
    FRAME_OF_PROGRAM = 1,
    FRAME_OF_RUNTIME,
    FRAME_OF_HELPER,
    FRAME_OF_LOCK /* a helper too */
};

/* In place of the size of a thread's first frame. */
#define OUTERMOST UINT32_MAX

bool weft_is_in_runtime(const void *address) {
    static const char *const libraries[] = {
        "/libc.so.", "/libstdc++.so.", "/libc++.so.", "/libglib-2.0.so.", "/libweft-preload",
        /* MPI's bindings for Fortran and C++. */
        "/libmpi_mpifh", "/libmpi_usempi", "/libmpi_cxx.so.", "/libmpichfort.so.", "/libmpifort.so.",
        "/libmpichcxx.so.", "/libmpicxx.so."};
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        if (strstr(found.dlfo_link_map->l_name, libraries[i]))
            return true;
    }
    return weft_is_language_runtime(found.dlfo_link_map->l_name);
}

static __attribute__((noinline)) void classify_frame(WireSlot *slot, const void *address) {
    __atomic_store_n(&slot->sequence, 0, __ATOMIC_RELAXED);
    if (weft_is_in_runtime(address)) {
        slot_publish(slot, FRAME_OF_RUNTIME);
        return;
    }
    Helper helper = weft_returns_to_helper(address);
    slot_publish(slot, helper == HELPER_OF_LOCK ? FRAME_OF_LOCK
                       : helper                 ? FRAME_OF_HELPER
                                                : FRAME_OF_PROGRAM);
}

/* The slot of a return address in a runtime library or a helper; null for any other. */
WIRE_INLINE WireSlot *runtime_frame(const void *address) {
    WireSlot *slot = table_slot(&weft_state.process->sites, site_key(KEY_FRAME, (uintptr_t)address));
    if (WIRE_UNLIKELY(slot && !slot_id(slot)))
        classify_frame(slot, address);
    return slot && slot_id(slot) >= FRAME_OF_RUNTIME ? slot : NULL;
}

typedef struct Walk {
    const void *caller; /* where the walk starts, and then its answer */
    WireSlot *below;    /* the frame that the unwinder has just left */
    uintptr_t below_stack;
    uintptr_t below_frame_pointer;
    int frames;
    bool in_lock;
} Walk;

static void remember_size(Walk *walk, struct _Unwind_Context *context) {
#if defined(__x86_64__)
    enum {
        DWARF_RBP = 6
    };
    uintptr_t stack = _Unwind_GetCFA(context);
    /* A frame that is addressed through rbp may hold an alloca, and so has no one size. Helpers have none. */
    if (walk->below &&
        (slot_id(walk->below) >= FRAME_OF_HELPER ||
         walk->below_frame_pointer + 2 * sizeof(void *) != stack) &&
        ((const uintptr_t *)stack)[-1] == _Unwind_GetIP(context))
        __atomic_store_n(&walk->below->sequence, (uint32_t)(stack - walk->below_stack), __ATOMIC_RELAXED);
    walk->below_stack = stack;
    walk->below_frame_pointer = _Unwind_GetGR(context, DWARF_RBP);
#else
    (void)walk;
    (void)context;
#endif
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *argument) {
    Walk *walk = argument;
    int is_signal_frame = 0;
    const void *address = (const void *)_Unwind_GetIPInfo(context, &is_signal_frame);
    if (!address && walk->below)
        __atomic_store_n(&walk->below->sequence, OUTERMOST, __ATOMIC_RELAXED);
    if (!address || is_signal_frame || ++walk->frames > MAX_FRAMES)
        return _URC_END_OF_STACK;
    if (!walk->below && address != walk->caller)
        return _URC_NO_REASON;
    remember_size(walk, context);
    walk->below = runtime_frame(address);
    walk->in_lock |= walk->below && slot_id(walk->below) == FRAME_OF_LOCK;
    if (walk->below)
        return _URC_NO_REASON;
    walk->caller = address;
    return _URC_END_OF_STACK;
}

WIRE_INLINE const void *find_caller(const void *caller, const void *frame, bool *in_lock) {
    const void *address = caller;
    for (int frames = 0; frames < MAX_FRAMES; frames++) {
        const WireSlot *slot = runtime_frame(address);
        if (!slot)
            return address;
        *in_lock |= slot_id(slot) == FRAME_OF_LOCK;
        uint32_t size = __atomic_load_n(&slot->sequence, __ATOMIC_RELAXED);
        if (size == OUTERMOST)
            return caller;
        if (size == 0)
            break;
        frame = (const char *)frame + size;
        address = ((const void *const *)frame)[-1];
    }
    Walk walk = {.caller = caller};
    _Unwind_Backtrace(visit_frame, &walk);
    *in_lock = walk.in_lock;
    return walk.caller;
}

const void *weft_caller_outside_runtime(const void *caller, const void *frame) {
    return find_caller(caller, frame, &(bool){false});
}

bool weft_is_called_by_lock(const void *caller, const void *frame) {
    bool in_lock = false;
    find_caller(caller, frame, &in_lock);
    return in_lock;
}
