/* The hooks that -finstrument-functions calls, with the filters by name and depth. */
#include "interpose/wrap.h"

#include "probe/port/linux/counting.h"
#include "probe/port/linux/link.h"

/* The id of a function that the filters leave out. */
#define FILTERED_OUT UINT32_MAX

static __attribute__((noinline)) bool passes_filters(const void *function) {
    char path[sizeof((PoolRequest){0}).path];
    uint64_t address;
    return !weft_module_path(function, path, sizeof path, &address) ||
           weft_link_keeps_function(path, address);
}

uint32_t weft_function_site(const void *function) {
    WireSlot *slot = table_slot(&weft_state.process->sites, site_key(KEY_FUNCTION, (uintptr_t)function));
    if (!slot)
        return SITE_LOST;
    uint32_t site = slot_id(slot);
    if (site)
        return site;
    if (weft_state.pool->filter_functions && !passes_filters(function))
        site = FILTERED_OUT;
    else
        site = weft_define_site(OP_FUNCTION, weft_place_of(function), (SiteText){.name = ""});
    slot_publish(slot, site);
    return site ? site : SITE_LOST;
}

/* Counts the function in or out, and says whether it is within the limit on depth. */
WIRE_INLINE bool within_depth(WireShape shape) {
    uint32_t limit = weft_state.pool->function_depth;
    return limit == 0 ||
           (shape == SHAPE_BEGIN ? weft_thread.function_depth++ : --weft_thread.function_depth) < limit;
}

static __attribute__((noinline)) void function_event_slowly(const void *function, WireShape shape) {
    if (!weft_ready())
        return;
    uint32_t site = weft_function_site(function);
    if (site == FILTERED_OUT || !within_depth(shape) || weft_tally(site, shape))
        return;
    if (shape == SHAPE_BEGIN ? !count_begin_in_stretch((void *)((uintptr_t)function | COUNTED_FUNCTION))
                             : !weft_thread.in_stretch || !weft_count_end_(counting_state()))
        weft_emit(wire_code(site, shape, 0), NULL);
}

/* Without filters an exit needs no site to be counted, and nor does an entry in a stretch. */
WIRE_INLINE bool is_counted_at_once(const void *function, WireShape shape) {
    struct weft_counting *counting = weft_thread.unfiltered_counting;
    return counting && (shape == SHAPE_END
                            ? weft_count_end_(counting)
                            : weft_count_begin_(counting, (void *)((uintptr_t)function | COUNTED_FUNCTION)));
}

/* Every other way out is a tail call, so that the hot paths need no stack frame. */
WIRE_INLINE void function_event(const void *function, WireShape shape) {
    if (is_counted_at_once(function, shape))
        return;
    RecorderProcess *process = weft_state.process;
    const WireSlot *slot =
        weft_thread.gate == process->epoch ? table_peek(&process->sites, (uintptr_t)function) : NULL;
    uint32_t site = slot ? slot_id(slot) : 0;
    if (site == FILTERED_OUT)
        return;
    if (shape == SHAPE_BEGIN && weft_thread.unfiltered_counting && tally_if_count_only(site)) {
        weft_thread.unfiltered_counting->depth++;
        return;
    }
    if (WIRE_UNLIKELY(!site || weft_thread.tallies || weft_state.pool->function_depth ||
                      !weft_try_emit(wire_code(site, shape, 0), NULL)))
        function_event_slowly(function, shape);
}

EXPORT void enter_function(void *function, void *caller) __asm__("__cyg_profile_func_enter");
EXPORT void exit_function(void *function, void *caller) __asm__("__cyg_profile_func_exit");

void enter_function(void *function, void *caller) {
    (void)caller;
    function_event(function, SHAPE_BEGIN);
}

void exit_function(void *function, void *caller) {
    (void)caller;
    function_event(function, SHAPE_END);
}
