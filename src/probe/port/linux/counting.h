/* Events that are counted in place of being timed. Signal-safe.
 *
 * Under --calibrate a busy thread now and then runs a short stretch in which its probes only count down,
 * inline. The stretch's pace, beside that of the recorded events around it, is what probes really cost
 * there. Anything that must be recorded meanwhile first records the spans that are open unrecorded.
 *
 * Under --budget a busy thread keeps a tally for each site in a chunk, where the collector reads the counts
 * and says which sites are to be counted only.
 */
#ifndef WEFT_PROBE_COUNTING_H
#define WEFT_PROBE_COUNTING_H

#include "probe/port/linux/recorder.h"

#include <weft.h>

/* Marks an entry of weft_counting.open that is a function's address, not a struct weft_site. */
#define COUNTED_FUNCTION (UINT64_C(1) << 63)

#pragma GCC visibility push(hidden)

/* Makes the program's own copy of `weft_counting` the one in use, unless one is in use already. */
void weft_adopt_counting(struct weft_counting *counting);

/* To call when the thread has filled a large chunk in `ticks`, outside any write. */
void weft_consider_counting(uint64_t ticks);

/* In a stretch whose countdown has run out or is too deep: says whether counting can go on. */
bool weft_renew_countdown(void);

/* In a stretch: records the beginnings of the spans that are open unrecorded. */
void weft_reveal_spans(void);

void weft_end_stretch(void);

/* The rest of weft_tally. */
bool weft_tally_nested(uint32_t site, WireShape shape);

/* The sites of what weft_counting.open holds, from probes.c and from the function hooks, which only the
 * preloaded library has. */
uint32_t weft_region_site(struct weft_site *site);
__attribute__((weak)) uint32_t weft_function_site(const void *function);

#pragma GCC visibility pop

WIRE_INLINE struct weft_counting *counting_state(void) {
    return (struct weft_counting *)((char *)__builtin_thread_pointer() + weft_state.counting_offset);
}

/* Counts `events` events if the thread is in a stretch, and says whether it did. */
WIRE_INLINE bool count_in_stretch(int32_t events) {
    if (WIRE_LIKELY(!weft_thread.in_stretch) || (counting_state()->left <= 0 && !weft_renew_countdown()))
        return false;
    counting_state()->left -= events;
    return true;
}

WIRE_INLINE bool count_begin_in_stretch(void *what) {
    return weft_thread.in_stretch && (weft_count_begin_(counting_state(), what) ||
                                      (weft_renew_countdown() && weft_count_begin_(counting_state(), what)));
}

WIRE_INLINE bool tally_if_count_only(uint32_t site) {
    WireTally *tallies = weft_thread.tallies;
    if (!tallies || site >= POOL_TALLIES || !__atomic_load_n(&tallies[site].count_only, __ATOMIC_RELAXED))
        return false;
    __atomic_store_n(&tallies[site].count, tallies[site].count + 1, __ATOMIC_RELAXED);
    return true;
}

/* Says whether the event was counted under a budget, and so is not to be recorded. */
WIRE_INLINE bool weft_tally(uint32_t site, WireShape shape) {
    if (WIRE_LIKELY(!weft_thread.tallies))
        return false;
    if (shape == SHAPE_END)
        return weft_count_end_(counting_state()) || weft_tally_nested(site, shape);
    if (!tally_if_count_only(site))
        return shape == SHAPE_BEGIN && weft_tally_nested(site, shape);
    counting_state()->depth += shape == SHAPE_BEGIN;
    return true;
}

#endif
