#include "probe/port/linux/counting.h"

#include <string.h>

enum {
    STRETCH_EVENTS = 8192,
    COUNTDOWN_EVENTS = 512, /* between looks at the clock, in case the program has slowed down */
    DENSE_FILL_MS =
        64, /* probes that take longer than this to fill a large chunk cost too little to matter */
    EARLY_STRETCHES = 24,
    EARLY_INTERVAL = 3, /* in chunks */
    LATER_INTERVAL = 24,
    SLOWDOWN_TO_GIVE_UP = 4
};

/* The recorder's own copy, for a program without probes. */
__attribute__((visibility("default"))) __thread struct weft_counting weft_counting;

static bool counting_is_chosen;

void weft_adopt_counting(struct weft_counting *counting) {
    if (!__atomic_exchange_n(&counting_is_chosen, true, __ATOMIC_RELAXED))
        weft_state.counting_offset = (char *)counting - (char *)__builtin_thread_pointer();
}

static void mark_stretch(WireWord counted_events) {
    weft_emit_slowly(wire_code(SITE_STRETCH, SHAPE_INSTANT, 1), &counted_events);
}

static void begin_stretch(uint64_t fill_ticks) {
    RecorderThread *thread = &weft_thread;
    mark_stretch(0);
    thread->stretch.counted = 0;
    thread->stretch.deadline_ticks = weft_port_ticks() + fill_ticks * SLOWDOWN_TO_GIVE_UP;
    thread->in_stretch = true;
    thread->gate = GATE_SLOW;
    counting_state()->left = COUNTDOWN_EVENTS;
}

static void bank_countdown(int32_t left) {
    weft_thread.stretch.counted += (uint32_t)(COUNTDOWN_EVENTS - counting_state()->left);
    counting_state()->left = left;
}

void weft_end_stretch(void) {
    if (!weft_thread.in_stretch)
        return;
    bank_countdown(0);
    weft_reveal_spans();
    weft_thread.in_stretch = false;
    if (weft_thread.stretch.counted > 0)
        mark_stretch(weft_thread.stretch.counted);
}

bool weft_renew_countdown(void) {
    if (weft_thread.gate == GATE_BUSY || !weft_ready() || !weft_thread.in_stretch)
        return false;
    if (counting_state()->depth >= WEFT_COUNTED_DEPTH_)
        weft_reveal_spans();
    if (counting_state()->left > 0)
        return true;
    bank_countdown(COUNTDOWN_EVENTS);
    if (weft_thread.stretch.counted >= STRETCH_EVENTS ||
        weft_port_ticks() > weft_thread.stretch.deadline_ticks)
        weft_end_stretch();
    return weft_thread.in_stretch;
}

void weft_reveal_spans(void) {
    struct weft_counting *counting = counting_state();
    uint32_t depth = counting->depth;
    counting->depth = 0;
    /* They were counted as two events each, and both will now be recorded. */
    weft_thread.stretch.counted -= 2 * (int32_t)depth;
    for (uint32_t i = 0; i < depth && i < WEFT_COUNTED_DEPTH_; i++) {
        uintptr_t what = (uintptr_t)counting->open[i];
        uint32_t site = what & COUNTED_FUNCTION ? weft_function_site((const void *)(what & ~COUNTED_FUNCTION))
                                                : weft_region_site((struct weft_site *)what);
        weft_emit_slowly(wire_code(site, SHAPE_BEGIN, 0), NULL);
    }
}

void weft_consider_counting(uint64_t ticks) {
    RecorderThread *thread = &weft_thread;
    const WirePool *pool = weft_state.pool;
    if (!pool->calibrate && !pool->keep_tallies)
        return;
    weft_adopt_counting(&weft_counting);
    if (!pool->filter_functions && !pool->function_depth)
        thread->unfiltered_counting = counting_state();
    if (pool->keep_tallies && !thread->tallies)
        thread->tallies = weft_open_tallies();
    if (!pool->calibrate || thread->in_stretch || ticks > DENSE_FILL_MS * pool->ticks_per_ms)
        return;
    uint32_t fills = thread->stretch.dense_fills++;
    if (fills % (fills < EARLY_STRETCHES * EARLY_INTERVAL ? EARLY_INTERVAL : LATER_INTERVAL) == 0)
        begin_stretch(ticks);
}

/* `depth` counts the unrecorded spans inside the innermost recorded one, so it is put aside while another
 * recorded span is open inside them. */
bool weft_tally_nested(uint32_t site, WireShape shape) {
    CountedNesting *nesting = &weft_thread.nesting;
    struct weft_counting *counting = counting_state();
    if (shape == SHAPE_END) {
        if (nesting->levels > 0 && --nesting->recorded == 0) {
            counting->depth = weft_thread.outer_nesting[--nesting->levels].counted;
            nesting->recorded = weft_thread.outer_nesting[nesting->levels].recorded;
        }
        return false;
    }
    if (counting->depth > 0 && nesting->levels == COUNTED_LEVELS) {
        weft_thread.tallies[site < POOL_TALLIES ? site : SITE_LOST].count++;
        counting->depth++;
        return true;
    }
    if (counting->depth > 0) {
        weft_thread.outer_nesting[nesting->levels].counted = counting->depth;
        weft_thread.outer_nesting[nesting->levels++].recorded = nesting->recorded;
        counting->depth = 0;
        nesting->recorded = 0;
    }
    nesting->recorded++;
    return false;
}
