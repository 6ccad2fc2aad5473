#include "interpose/mpi_inside.h"

#include "probe/port/linux/sys.h"

enum {
    /* A longer gap between two polls may hold the program's own work. */
    SHORT_GAP_PER_MS = 1000,
    /* A streak goes on while that work is less than this part of it. */
    WORK_SHARE = 8,
    /* How often a streak reads its CPU time, which tells work in a gap from being preempted there. */
    CHECKS_PER_MS = 20,
    /* Polls are made in haste at this pace, as many at a time as there have been, within these limits. */
    HASTY_POLLS_PER_MS = 5000,
    FEWEST_HASTY = 8,
    MOST_HASTY = 128,
    /* One that succeeds may have spent long copying a message, which only then looks like a gap. */
    LAST_GAP_SHARE = 2,
    END_WORDS = 3
};

__thread Inside weft_inside;

static uint32_t take_streak(void) {
    uint32_t site = __atomic_exchange_n(&weft_inside.streak.site, 0, __ATOMIC_RELAXED);
    weft_inside.streak.hasty = 0;
    weft_thread.interlude = NULL;
    return site;
}

static void end_streak(void) {
    uint32_t site = take_streak();
    if (!site)
        return;
    const WireWord args[] = {0, weft_inside.streak.failures};
    uint32_t code = wire_code(site, SHAPE_END, END_WORDS - 1);
    uint32_t gate = weft_enter_write();
    bool written = gate != GATE_BUSY &&
                   writer_try(&weft_thread.writers[STREAM_THREAD], weft_inside.streak.last_ticks, code, args);
    weft_leave_write(gate);
    if (!written)
        weft_emit_slowly(code, args);
}

bool weft_mpi_before_event(void) {
    if (!weft_inside.frame) {
        end_streak();
        return true;
    }
    if ((uintptr_t)__builtin_frame_address(0) < weft_inside.frame)
        return false;
    /* The call is no longer on the stack: an error handler has left it by an exception or a jump. */
    weft_inside.frame = 0;
    take_streak();
    weft_unwind(weft_inside.in_span, false);
    return true;
}

static uint64_t thread_cpu_ns(void) {
    struct timespec time = {0};
    SYS(clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
    return clock_timespec_ns(&time);
}

WIRE_INLINE uint64_t now_ticks(void) {
    return clock_ticks(weft_state.pool->use_counter);
}

static bool bears_long_gap(Streak *streak, uint64_t ticks, unsigned share) {
    uint64_t work_ticks = ticks - streak->last_ticks;
    if (streak->checked_cpu_ns) {
        double cpu_ms = (double)(thread_cpu_ns() - streak->checked_cpu_ns) / 1e6;
        uint64_t cpu_ticks = (uint64_t)(cpu_ms * (double)weft_state.pool->ticks_per_ms);
        work_ticks = cpu_ticks < work_ticks ? cpu_ticks : work_ticks;
    }
    streak->work_ticks += work_ticks;
    return streak->work_ticks * share < ticks - streak->first_ticks;
}

WIRE_INLINE bool streak_goes_on(Streak *streak, const MpiCall *call) {
    uint64_t ticks = now_ticks();
    uint64_t hasty_polls = streak->failures - streak->timed_failures + (call->polled != NULL);
    uint64_t short_ticks =
        weft_state.pool->ticks_per_ms / SHORT_GAP_PER_MS + 2 * hasty_polls * streak->pace_ticks;
    return ticks - streak->last_ticks < short_ticks ||
           bears_long_gap(streak, ticks, call->polled ? LAST_GAP_SHARE : WORK_SHARE);
}

void weft_mpi_begin_waiting(MpiCall *call) {
    if (!call->function->polls) {
        CALL_BEGIN(call->site, call->group->object, ROLE_WAIT);
        return;
    }
    Streak *streak = &weft_inside.streak;
    if (streak->site && streak_goes_on(streak, call))
        return;
    uint32_t site = call_find_site(call);
    CALL_BEGIN(site, call->group->object, ROLE_POLL);
    uint64_t ticks = now_ticks();
    *streak = (Streak){.site = site, .first_ticks = ticks, .last_ticks = ticks, .checked_ticks = ticks};
}

WIRE_INLINE bool end_would_fit(uint64_t ticks) {
    const Writer *writer = &weft_thread.writers[STREAM_THREAD];
    return writer_used(writer) + END_WORDS <= writer->capacity &&
           ticks - writer->base_ticks <= WIRE_HALF_MASK;
}

/* An END can bear an earlier time only in the chunk and on the base time that the writer has now. Writing a
 * control event that says nothing, and is as long as the END, renews whichever is used up. */
static void make_room_for_end(Streak *streak) {
    uint32_t site = take_streak();
    for (int tries = 0; tries < 2 && !end_would_fit(now_ticks()); tries++)
        weft_control(CONTROL_UNWIND, NUMBERS(0), TEXTS(""));
    streak->last_ticks = now_ticks();
    streak->site = site;
    inside_enter(true);
    inside_leave();
}

void weft_mpi_poll_failed(const MpiCall *call) {
    Streak *streak = &weft_inside.streak;
    uint64_t ticks = now_ticks();
    streak->failures++;
    streak->pace_ticks = (ticks - streak->last_ticks) / (streak->failures - streak->timed_failures);
    streak->timed_failures = streak->failures;
    if (WIRE_UNLIKELY((ticks - streak->checked_ticks) * CHECKS_PER_MS > weft_state.pool->ticks_per_ms)) {
        streak->checked_cpu_ns = thread_cpu_ns();
        streak->checked_ticks = ticks = now_ticks();
    }
    streak->last_ticks = ticks;
    if (WIRE_UNLIKELY(!end_would_fit(ticks)) && weft_thread.writers[STREAM_THREAD].chunk)
        make_room_for_end(streak);
    bool is_fast = streak->pace_ticks * HASTY_POLLS_PER_MS < weft_state.pool->ticks_per_ms;
    uint64_t hasty = streak->site && is_fast && streak->failures >= FEWEST_HASTY ? streak->failures : 0;
    streak->hasty = hasty < MOST_HASTY ? (uint32_t)hasty : MOST_HASTY;
    streak->entry = 2 * call->row + call->profiling;
    streak->caller = call->caller;
    streak->real = call->real;
}

uint64_t weft_mpi_stop_waiting(MpiCall *call) {
    if (!call->function->polls)
        return 0;
    call->site = take_streak();
    return weft_inside.streak.failures;
}
