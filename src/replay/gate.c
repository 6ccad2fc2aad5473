/* A thread's way along its track: steps, turns, and departures. */
#include "replay/gate.h"

#include "probe/port/linux/sys.h"
#include "probe/port/linux/text.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>

enum {
    SPINS = 100,
    YIELDS = 40,
    SLOW_YIELDS_A_MS = 2,
    WAITS_WITHOUT_YIELD = 32,
    SLEEPS_FOR_PACE = 10,
    NAP_NS = 2000000,
    LONGEST_SLEEP_NS = 100000000, /* after which a thread looks whether the gates have been lifted */
    CROWD = 128,                  /* of sleepers, for each of which that sleep is as long again */
    NS_A_SECOND = 1000000000,
    WINDOW_BYTES = 1 << 20, /* of steps, which are let go of once they are read */
    TRAIL_BYTES = 4 << 20
};

Gates weft_gates;
__thread Gate weft_gate;

static bool is_from_ignored_library(const GatedCall *call) {
    struct dl_find_object found;
    const void *caller = call->frame ? weft_caller_outside_runtime(call->caller, call->frame) : call->caller;
    return _dl_find_object((void *)caller, &found) == 0 && plan_ignores_library(found.dlfo_link_map->l_name);
}

static __attribute__((noinline)) uint32_t find_traits(const GatedCall *call) {
    static const struct {
        char part[12];
        uint32_t traits;
    } parts[] = {{"mtx_", TRAIT_C11 | TRAIT_MUTEX}, {"cnd_", TRAIT_C11},         {"thrd_", TRAIT_C11},
                 {"sem_", TRAIT_SEMAPHORE},         {"_barrier", TRAIT_BARRIER}, {"_mutex", TRAIT_MUTEX},
                 {"_timed", TRAIT_TIMED},           {"_clock", TRAIT_CLOCKED}};
    const char *name = call->wrapped->name;
    uint32_t traits = TRAIT_KNOWN | (uint16_t)plan_name_hash(name);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        traits |= strstr(name, parts[i].part) ? parts[i].traits : 0;
    if (is_from_ignored_library(call))
        return traits | TRAIT_IGNORED;
    return traits | (weft_gates.shake_seed ? 0 : TRAIT_PLAIN);
}

uint32_t weft_gate_enter(const Wrapped *wrapped, uint32_t site, const void *caller, const void *frame) {
    weft_gate.call.wrapped = NULL;
    if (!site)
        return 0;
    if (weft_gate.epoch != weft_thread.epoch)
        weft_gate_attach();
    if (!weft_gates.process)
        return site;
    GatedCall call = {wrapped, caller, frame, weft_gates.process->traits[site]};
    if (!call.traits || site == SITE_LOST)
        weft_gates.process->traits[site] = call.traits = find_traits(&call);
    if (call.traits & TRAIT_IGNORED)
        return site;
    if (weft_gates.shake_seed && wrapped->op != OP_UNLOCK)
        weft_shake();
    weft_gate.call = call;
    return site;
}

/* A program must not wait for ever because `weft replay` was killed. Its pid lasts until it is reaped, and
 * the pool does not tell under an emulator. */
static bool stays_closed(void) {
    Plan *plan = weft_gates.plan;
    if (pool_is_over(weft_state.pool) || SYS(kill, plan->referee_pid, 0) == -ESRCH)
        __atomic_store_n(&plan->state.is_lifted, true, __ATOMIC_RELAXED);
    return gate_is_closed();
}

static void count_sleeper(int change) {
    __atomic_add_fetch(&weft_gates.plan->state.sleepers, change, __ATOMIC_RELAXED);
}

static uint32_t crowds(void) {
    return __atomic_load_n(&weft_gates.plan->state.sleepers, __ATOMIC_RELAXED) / CROWD;
}

/* Thousands of threads that each woke ten times a second would leave no CPU for the one whose turn it is. */
static struct timespec longest_sleep(void) {
    long ns = LONGEST_SLEEP_NS * (1L + crowds());
    return (struct timespec){ns / NS_A_SECOND, ns % NS_A_SECOND};
}

static bool sleep_for(long ns) {
    SYS(nanosleep, &(struct timespec){.tv_nsec = ns});
    return stays_closed();
}

bool weft_gate_nap(void) {
    return sleep_for(NAP_NS);
}

void weft_gate_park(bool may_cancel) {
    gate_stand(STANDS_PARKED);
    for (long ns = NAP_NS; sleep_for(ns); ns = ns < LONGEST_SLEEP_NS ? 2 * ns : ns) {
        if (may_cancel)
            pthread_testcancel();
    }
}

static void leave_note(const GatedCall *call) {
    static const Wrapped note = {.name = DEPARTURE_NOTE, .op = OP_NOTE};
    uint32_t site = call->wrapped ? call_site(&note, call->caller, call->frame) : 0;
    if (site)
        weft_emit(wire_code(site, SHAPE_INSTANT, 0), NULL);
}

bool weft_gate_report(DepartureKind kind, int peer, int tag) {
    Plan *plan = weft_gates.plan;
    PlanState *state = &plan->state;
    if (!gate_is_closed() || __atomic_exchange_n(&state->departing, 1, __ATOMIC_RELAXED))
        return false;
    leave_note(&weft_gate.call);
    Text name = text_start(state->departed_call, sizeof state->departed_call);
    text_add(&name, weft_gate.call.wrapped ? weft_gate.call.wrapped->name : "");
    state->departed_track = (uint32_t)(weft_gate.track - plan_tracks(plan));
    state->departed_pid = weft_state.process->pid;
    state->departed_peer = peer;
    state->departed_tag = tag;
    /* Pairs with the referee's load, after which it reads the fields above. */
    __atomic_store_n(&state->departure, kind, __ATOMIC_RELEASE);
    return true;
}

void weft_gate_depart(DepartureKind kind, int peer, int tag) {
    Plan *plan = weft_gates.plan;
    PlanState *state = &plan->state;
    if (!weft_gate_report(kind, peer, tag))
        weft_gate_park(false);
    while (weft_gate_nap() && !(plan->is_debugged && __atomic_load_n(&state->is_told, __ATOMIC_RELAXED)))
        continue;
    if (!gate_is_closed())
        return;
    SYS(tgkill, weft_state.process->pid, weft_thread.tid, SIGTRAP);
    __atomic_store_n(&state->is_lifted, true, __ATOMIC_RELAXED);
}

/* Creating a thread is a step. So one that the recording lacks was made there too, but had not yet started
 * when its process ended. */
static bool was_cut_off(void) {
    if (weft_gate.track == plan_tracks(weft_gates.plan))
        return weft_thread.tid != weft_state.process->pid && weft_thread.origin.creator;
    return weft_gate.step == weft_gate.end && weft_gate.track->ending == TRACK_CUT_OFF;
}

static __attribute__((noinline)) const PlanStep *refuse(void) {
    if (was_cut_off())
        weft_gate_park(false);
    else
        weft_gate_depart(DEPARTS_BY_CALL, 0, 0);
    return NULL;
}

const PlanStep *weft_gate_expect(PlanStepKind kind) {
    if (!weft_gate.call.wrapped || !gate_is_closed())
        return NULL;
    if (WIRE_UNLIKELY(weft_gate.pace_turn || gate_is_at_pace()))
        weft_gate_end_pace();
    const PlanStep *step = weft_gate.step;
    if (WIRE_LIKELY(step != weft_gate.end && step->kind == kind &&
                    step->call == (uint16_t)weft_gate.call.traits))
        return step;
    return refuse();
}

const PlanStep *weft_gate_continue(void) {
    const PlanStep *step = weft_gate.step;
    if (step != weft_gate.end && (step->kind == PLAN_RETAKE || step->kind == PLAN_WOKEN))
        return step;
    weft_gate_park(false);
    return NULL;
}

void weft_gate_bind(const PlanStep *step, const void *address) {
    const void **known = &weft_gates.process->addresses[step->object];
    const void *before = __atomic_load_n(known, __ATOMIC_RELAXED);
    if (WIRE_LIKELY(before == address))
        return;
    if (before && plan_fixed_objects(weft_gates.plan)[step->object])
        weft_gate_depart(DEPARTS_BY_OBJECT, 0, 0);
    __atomic_store_n(known, address, __ATOMIC_RELAXED);
}

/* Each turn has a bell, so that handing one on wakes only the thread that has the next. */
static uint32_t *bell_of(uint32_t object, uint32_t turn) {
    return &weft_gates.plan->state.bells[((table_hash(object) >> 32) + turn) % PLAN_BELLS];
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}

/* A stretch that ended earlier can depend on this one in a way that the recording does not show. */
static bool gives_up(const PlanStep *step, int timeouts) {
    uint32_t *is_unpaced = &weft_gates.plan->state.is_unpaced;
    if (step->kind == PLAN_PACE && timeouts == SLEEPS_FOR_PACE)
        __atomic_store_n(is_unpaced, true, __ATOMIC_RELAXED);
    return !stays_closed() || (step->kind == PLAN_PACE && __atomic_load_n(is_unpaced, __ATOMIC_RELAXED));
}

static bool spins_until_turn(const PlanStep *step) {
    for (int i = 0; i < SPINS; i++) {
        relax();
        if (gate_has_turn(step))
            return true;
    }
    return false;
}

/* Yielding is far cheaper than sleeping while all threads wait in turn. But a thread that computes keeps the
 * CPU for its whole slice, whereas a sleeper would get it back when woken. */
static bool yields_until_turn(const PlanStep *step) {
    if (weft_gate.waits_without_yield > 0) {
        weft_gate.waits_without_yield--;
        return false;
    }
    for (int i = 0; i < YIELDS && !crowds() && !weft_gate.waits_without_yield; i++) {
        uint64_t before_ticks = weft_port_ticks();
        SYS(sched_yield);
        if ((weft_port_ticks() - before_ticks) * SLOW_YIELDS_A_MS > weft_state.pool->ticks_per_ms)
            weft_gate.waits_without_yield = WAITS_WITHOUT_YIELD;
        if (gate_has_turn(step))
            return true;
    }
    return false;
}

static __attribute__((noinline)) void wait_for_turn(const PlanStep *step) {
    if (spins_until_turn(step) || yields_until_turn(step))
        return;
    uint32_t *bell = bell_of(step->object, step->turn);
    gate_stand(STANDS_WAITING);
    count_sleeper(1);
    for (int timeouts = 0;;) {
        /* Either this store is seen by weft_gate_hand_on, or its store is seen here. */
        __atomic_store_n(bell, 1, __ATOMIC_SEQ_CST);
        if (gate_has_turn(step))
            break;
        struct timespec most = longest_sleep();
        bool has_timed_out = SYS(futex, bell, FUTEX_WAIT, 1, &most) == -ETIMEDOUT;
        if (gate_has_turn(step) || (has_timed_out && gives_up(step, ++timeouts)))
            break;
    }
    count_sleeper(-1);
    gate_stand(STANDS_RUNNING);
}

void weft_gate_await(const PlanStep *step) {
    if (WIRE_UNLIKELY(!gate_has_turn(step)))
        wait_for_turn(step);
}

void weft_gate_hand_on(uint32_t object, uint32_t turn) {
    __atomic_store_n(&plan_objects(weft_gates.plan)[object].turns_done, turn, __ATOMIC_SEQ_CST);
    uint32_t *bell = bell_of(object, turn + 1);
    if (WIRE_UNLIKELY(__atomic_load_n(bell, __ATOMIC_SEQ_CST))) {
        __atomic_store_n(bell, 0, __ATOMIC_SEQ_CST);
        SYS(futex, bell, FUTEX_WAKE, INT32_MAX);
    }
}

/* A fault maps the whole of a large page of the file, and so can bring back steps from earlier windows. */
static void let_go_before(uintptr_t next) {
    uintptr_t read_bytes = next - (uintptr_t)weft_gates.steps;
    uintptr_t bytes = read_bytes < TRAIL_BYTES ? read_bytes : TRAIL_BYTES;
    SYS(madvise, next - bytes, bytes, MADV_DONTNEED);
}

void weft_gate_advance(void) {
    TrackState *state = weft_gate.state;
    if (state->repeats_done < plan_repeats(weft_gate.step)) {
        __atomic_store_n(&state->repeats_done, state->repeats_done + 1, __ATOMIC_RELAXED);
        return;
    }
    __atomic_store_n(&state->repeats_done, 0, __ATOMIC_RELAXED);
    __atomic_store_n(&state->steps_done, state->steps_done + 1, __ATOMIC_RELAXED);
    uintptr_t next = (uintptr_t)++weft_gate.step;
    if (WIRE_UNLIKELY(next % WINDOW_BYTES == 0))
        let_go_before(next);
    if (WIRE_UNLIKELY(weft_gate.step == weft_gate.end))
        __atomic_add_fetch(&plan_states(weft_gates.plan)[weft_gate.track->leader].finished_tracks, 1,
                           __ATOMIC_RELAXED);
}

void weft_gate_pass(void) {
    const PlanStep *step = weft_gate.step;
    bool is_last_of_run = weft_gate.state->repeats_done == plan_repeats(step);
    weft_gate_advance();
    if (is_last_of_run && step->kind <= PLAN_WOKEN && step->turn)
        weft_gate_hand_on(step->object, step->turn + step->repeats);
}

static void pass_pace(void) {
    if (!__atomic_load_n(&weft_gates.plan->state.is_unpaced, __ATOMIC_RELAXED)) {
        weft_gate_await(weft_gate.step);
        weft_gate.pace_turn = weft_gate.step->turn;
    }
    weft_gate.releases = 0;
    weft_gate_advance();
}

void weft_gate_begin_pace(void) {
    if (++weft_gate.releases == weft_gate.step->result)
        pass_pace();
}

void weft_gate_end_pace(void) {
    if (gate_is_at_pace())
        pass_pace();
    if (weft_gate.pace_turn)
        weft_gate_hand_on(0, weft_gate.pace_turn);
    weft_gate.pace_turn = 0;
}
