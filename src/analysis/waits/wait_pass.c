#include "analysis/waits/wait_pass.h"

#include "analysis/io/matcher.h"
#include "analysis/io/routes.h"
#include "analysis/losses.h"
#include "analysis/waits/launchers.h"
#include "analysis/waits/life_causes.h"
#include "analysis/waits/openmp_waits.h"
#include "analysis/waits/sync_causes.h"
#include "model/board.h"
#include "store/merge.h"
#include "wire/mpi.h"

#include <errno.h>
#include <sys/wait.h>

enum {
    MOST_NESTED_WAITERS = 2,
    STEPS_AT_A_TIME = 512
};

typedef struct ThreadPass {
    uint32_t open_calls; /* of OPS_THAT_WAIT; only the outermost is a wait, so that no time counts twice */
    Waiter waiters[MOST_NESTED_WAITERS];
    Mark inner_cause; /* of the last call inside the open one */
    int64_t io_ns;
    int64_t last_wait_ns; /* when its last wait ended */
    Vigil vigil;
} ThreadPass;

struct WaitPass {
    Trace *trace;
    ThreadPass *threads;
    SyncCauses sync;
    LifeCauses life;
    Losses losses;
    LockSigns *signs; /* or null */
    Matcher *matcher; /* made when it is first needed */
    size_t orders_left;
    bool orders_dropped;
    WaitFunction *function;
    void *data;
    /* With a query, it reads only some legs of the trace. */
    const WaitQuery *query;
    GArray *legs;
    guint next_leg;
    int64_t to_ns; /* of this leg */
    Merge *merge;
};

/* The step in hand, and what all its handlers need. */
typedef struct Event {
    const Step *step;
    ThreadPass *thread;
    Mark at;
    Call call;
} Event;

static WireObjectKind kind_of(const WaitPass *pass, uint32_t object) {
    return (WireObjectKind)trace_object(pass->trace, object)->kind;
}

static bool succeeded(const Event *event) {
    return step_has_result(event->step) && event->call.result >= 0;
}

static bool is_brief(const Wait *wait) {
    return wait->end.time_ns - wait->start_ns < BRIEF_NS && !wait->open;
}

/* The true cause may be among events that were lost since the presumed one. */
static Mark unless_lost(const WaitPass *pass, Mark cause) {
    return losses_since(&pass->losses, cause.time_ns) ? (Mark){0} : cause;
}

static Wait wait_of(const Event *event, NodeKind kind) {
    const Step *step = event->step;
    return (Wait){.end = event->at,
                  .start_ns = step_start(step),
                  .object = event->call.object,
                  .kind = kind,
                  .blocked = step_shape(step) == SHAPE_END,
                  .open = step->origin == STEP_OPEN,
                  .timed_out = step_has_result(step) && event->call.result == -ETIMEDOUT};
}

static void give(WaitPass *pass, ThreadPass *thread, Wait wait) {
    if (wait.cause.thread == wait.end.thread && wait.kind != NODE_BARRIER)
        wait.cause = (Mark){0};
    /* Nothing says why a thread of MPI's library ends, so whoever waited for it would keep its recorded pace.
     */
    if (wait.cause.thread && wait.cause.thread->record.rank == RANK_LIBRARY)
        wait.cause = (Mark){0};
    if (thread->open_calls > 0) {
        if (wait.blocked && wait.cause.thread)
            thread->inner_cause = wait.cause;
        return;
    }
    if (!wait.blocked) {
        if (!wait.cause.thread)
            return;
        if (pass->orders_left == 0) {
            pass->orders_dropped = true;
            return;
        }
        pass->orders_left--;
        wait.start_ns = wait.end.time_ns;
    }
    wait.start_ns = CLAMP(wait.start_ns, MIN(thread->last_wait_ns, wait.end.time_ns), wait.end.time_ns);
    thread->last_wait_ns = wait.end.time_ns;
    pass->function(&wait, pass->data);
}

static Waiter *waiter_of(const Event *event) {
    uint32_t depth = event->thread->open_calls;
    return depth < MOST_NESTED_WAITERS ? &event->thread->waiters[depth] : NULL;
}

static void release(WaitPass *pass, const Event *event, uint32_t lock) {
    const Hold *hold = event->step->released;
    Mark at = event->at;
    if (hold) {
        at.site = hold->site;
        at.held_ns = (float)(at.time_ns - hold->start);
    }
    sync_release(&pass->sync, lock, &at, hold ? hold->start : at.time_ns, hold && hold->shared);
}

static Handover acquire(WaitPass *pass, const Event *event, uint32_t lock) {
    if (event->call.sequence == 0)
        return (Handover){0};
    Handover handover = sync_acquire(&pass->sync, lock, &event->at, (uint32_t)event->call.sequence,
                                     event->step->op == OP_READ_LOCK);
    if (!handover.proven)
        handover.release = unless_lost(pass, handover.release);
    return handover;
}

static void end_lock(WaitPass *pass, const Event *event) {
    Mark release = acquire(pass, event, event->call.object).release;
    if (step_shape(event->step) == SHAPE_INSTANT && (release.thread == event->at.thread || !release.thread))
        return;
    WireObjectKind kind = kind_of(pass, event->call.object);
    Wait wait = wait_of(event, kind == OBJECT_RWLOCK     ? NODE_RWLOCK
                               : kind == OBJECT_SPINLOCK ? NODE_SPINLOCK
                                                         : NODE_MUTEX);
    wait.cause = release;
    give(pass, event->thread, wait);
}

static Mark leave_gate(WaitPass *pass, const Event *event, bool woken, uint64_t sequence) {
    Waiter *waiter = waiter_of(event);
    if (!waiter)
        return (Mark){0};
    if (woken)
        sync_leave_woken(&pass->sync, waiter, (uint32_t)sequence);
    else
        sync_give_up(&pass->sync, waiter);
    return unless_lost(pass, waiter->cause);
}

/* A thread that is signalled must still retake the mutex. A long hold in its way is a wait of its own. */
static void end_cond_wait(WaitPass *pass, const Event *event) {
    Wait wait = wait_of(event, NODE_COND);
    wait.cause = leave_gate(pass, event, succeeded(event), event->call.outcome);
    Wait retake = wait_of(event, NODE_MUTEX);
    retake.object = (uint32_t)event->call.detail;
    Handover handover = acquire(pass, event, retake.object);
    retake.cause = handover.release;
    retake.start_ns = MAX(wait.cause.time_ns, handover.held_since_ns);
    retake.timed_out = false;
    retake.blocked = wait.cause.thread && retake.cause.thread && retake.cause.thread != event->at.thread &&
                     retake.cause.time_ns - retake.start_ns >= BRIEF_NS;
    if (retake.blocked)
        wait.end.time_ns = MAX(retake.start_ns, wait.start_ns);
    give(pass, event->thread, wait);
    if (retake.blocked || retake.cause.thread != wait.cause.thread)
        give(pass, event->thread, retake);
}

static void end_barrier_wait(WaitPass *pass, const Event *event, Wait *wait) {
    Waiter *waiter = waiter_of(event);
    if (!waiter || !succeeded(event)) {
        leave_gate(pass, event, false, 0);
        return;
    }
    sync_leave_barrier(&pass->sync, waiter);
    wait->cause = unless_lost(pass, waiter->cause);
    wait->round = wait->cause.thread ? waiter->round : 0;
}

static void end_openmp_wait(WaitPass *pass, const Event *event) {
    OpenmpWaits waits = openmp_waits(&pass->sync, waiter_of(event), &event->call,
                                     step_has_result(event->step), wait_of(event, NODE_BARRIER));
    for (Wait *wait = waits.parts; wait < waits.parts + waits.count; wait++) {
        wait->cause = unless_lost(pass, wait->cause);
        wait->round = wait->cause.thread ? wait->round : 0;
        give(pass, event->thread, *wait);
    }
}

static void end_wait(WaitPass *pass, const Event *event) {
    WireObjectKind kind = kind_of(pass, event->call.object);
    if (is_openmp_wait(kind, &event->call) && step_shape(event->step) == SHAPE_END && waiter_of(event)) {
        end_openmp_wait(pass, event);
        return;
    }
    Wait wait = wait_of(event, kind == OBJECT_SEMAPHORE ? NODE_SEMAPHORE
                               : kind == OBJECT_BARRIER ? NODE_BARRIER
                               : kind == OBJECT_FUTEX   ? NODE_FUTEX
                                                        : NODE_USER);
    if (kind == OBJECT_SEMAPHORE) {
        if (succeeded(event))
            wait.cause =
                unless_lost(pass, sync_take(&pass->sync, wait.object, wait.blocked ? wait.start_ns : -1));
    } else if (!wait.blocked) {
        return;
    } else if (kind == OBJECT_BARRIER) {
        end_barrier_wait(pass, event, &wait);
    } else {
        wait.cause = leave_gate(pass, event, succeeded(event), event->call.sequence);
        /* A futex whose value had changed already did not block. */
        wait.blocked = event->call.result != -EAGAIN;
        if (!wait.cause.thread && kind == OBJECT_USER && event->thread->open_calls == 0)
            wait.cause = event->thread->inner_cause;
    }
    give(pass, event->thread, wait);
}

static void wake(WaitPass *pass, const Event *event) {
    const Call *call = &event->call;
    uint64_t sequence = step_shape(event->step) == SHAPE_BEGIN ? (uint64_t)call->extra : call->sequence;
    if (kind_of(pass, call->object) == OBJECT_SEMAPHORE)
        sync_post(&pass->sync, call->object, &event->at);
    else
        sync_wake(&pass->sync, call->object, &event->at, (uint32_t)sequence, call->detail);
}

static void end_wait_for_end(WaitPass *pass, const Event *event) {
    const Call *call = &event->call;
    Wait wait = wait_of(event, event->step->op == OP_JOIN ? NODE_JOIN : NODE_CHILD);
    if (succeeded(event) && wait.kind == NODE_JOIN)
        wait.cause = life_end_of_thread(trace_thread_of_object(pass->trace, call->object));
    else if (succeeded(event) && call->sequence && !WIFSTOPPED(call->outcome) && !WIFCONTINUED(call->outcome))
        wait.cause = life_end_of_child(&pass->life, wait.end.thread, (int64_t)call->sequence);
    else if (succeeded(event) && !call->sequence && !is_brief(&wait))
        wait.cause = life_latest_child_end(&pass->life, wait.end.thread, wait.start_ns);
    wait.blocked &= !is_brief(&wait) || (wait.cause.thread && wait.cause.time_ns > wait.start_ns);
    give(pass, event->thread, wait);
}

static Mark traffic_cause(WaitPass *pass, const Event *event) {
    if (!(OP_BIT(event->step->op) & OPS_RELEASED_BY_TRAFFIC))
        return (Mark){0};
    /* A matcher reads far beyond the legs, so it is not made for a call that nobody asked about. */
    bool is_inner = event->thread->open_calls > 0;
    if (pass->query && !(is_inner ? pass->query->calls & OPS_OF_IO : query_wants(pass->query, event->step)))
        return (Mark){0};
    if (!pass->matcher)
        pass->matcher = matcher_new(pass->trace);
    Party party;
    if (!matcher_cause(pass->matcher, event->step, &party))
        return (Mark){0};
    return (Mark){party.thread, party.time, party.ordinal, .site = party.site};
}

/* A call whose cause came before it began had no need to wait, however long it took. */
static bool had_to_wait(const Wait *wait) {
    return wait->blocked && (wait->cause.thread ? wait->cause.time_ns > wait->start_ns : !is_brief(wait));
}

/* Shells and build tools learn of a child's end through a signal. */
static void end_poll(WaitPass *pass, const Event *event) {
    const Call *call = &event->call;
    bool is_poll = event->step->op == OP_POLL;
    Wait wait = wait_of(event, !is_poll ? NODE_SIGNAL : call->detail == 0 ? NODE_TIMER : NODE_POLL);
    if (is_poll)
        wait.object = (uint32_t)call->outcome;
    if (is_poll && step_has_result(event->step) && call->result == 0)
        wait.timed_out = true;
    else if (is_poll && kind_of(pass, wait.object) == OBJECT_TIMER)
        wait.kind = NODE_TIMER;
    else if (call->result == -EINTR || (!is_poll && (call->result == SIGCHLD || call->result == 0)))
        wait.cause = life_latest_child_end(&pass->life, wait.end.thread, wait.start_ns);
    if (wait.cause.thread)
        wait.kind = NODE_CHILD;
    else if (wait.kind == NODE_POLL && wait.object)
        wait.cause = traffic_cause(pass, event);
    wait.blocked = had_to_wait(&wait);
    give(pass, event->thread, wait);
}

static void end_io(WaitPass *pass, const Event *event) {
    Wait wait = wait_of(event, NODE_IO);
    WireOp op = event->step->op;
    wait.object = io_object(event->step);
    const Object *object = trace_object(pass->trace, wait.object);
    if (object->kind == OBJECT_TIMER) {
        wait.kind = NODE_TIMER;
    } else if (object_is_channel(object)) {
        wait.cause = traffic_cause(pass, event);
        if (op == OP_READ || op == OP_ACCEPT)
            wait.kind = op == OP_READ ? NODE_MESSAGE : NODE_POLL;
        else if (op == OP_WRITE && (wait.cause.thread || wait.open || object_is_board_channel(object)))
            wait.kind = NODE_FULL;
    }
    /* A copy between descriptors is one call inside another, and either may have waited. */
    const Mark *inner = &event->thread->inner_cause;
    if (wait.blocked && event->thread->open_calls == 0 && inner->thread &&
        inner->time_ns > wait.cause.time_ns) {
        wait.cause = *inner;
        wait.kind = op == OP_READ ? NODE_FULL : NODE_MESSAGE;
    }
    wait.blocked = had_to_wait(&wait);
    if (!wait.blocked && event->thread->open_calls == 0)
        wait.end.io_ns = event->thread->io_ns += wait.end.time_ns - wait.start_ns;
    give(pass, event->thread, wait);
}

static void receive(WaitPass *pass, const Event *event) {
    Wait wait = {.end = event->at, .cause = traffic_cause(pass, event), .kind = NODE_MESSAGE};
    give(pass, event->thread, wait);
}

static void end_gap(WaitPass *pass, const Event *event) {
    Wait wait = {.end = event->at, .kind = NODE_GAP, .blocked = true};
    wait.start_ns = losses_gap_start(&pass->losses, event->at.thread, event->at.time_ns);
    give(pass, event->thread, wait);
}

static void begin_call(WaitPass *pass, const Event *event) {
    WireOp op = event->step->op;
    const Call *call = &event->call;
    if (op == OP_COND_WAIT && event->step->origin == STEP_RECORDED)
        release(pass, event, (uint32_t)call->detail);
    Waiter *waiter = op == OP_COND_WAIT || op == OP_WAIT ? waiter_of(event) : NULL;
    WireObjectKind kind = waiter ? kind_of(pass, call->object) : OBJECT_UNKNOWN;
    if (waiter && (kind != OBJECT_SEMAPHORE || op == OP_COND_WAIT))
        sync_enter(&pass->sync, waiter, call->object, &event->at, (uint32_t)call->extra,
                   kind == OBJECT_BARRIER);
    if (event->thread->open_calls++ == 0)
        event->thread->inner_cause.thread = NULL;
}

static void end_call(WaitPass *pass, const Event *event) {
    switch (event->step->op) {
    case OP_LOCK:
    case OP_READ_LOCK:
        end_lock(pass, event);
        break;
    case OP_COND_WAIT:
        if (step_shape(event->step) == SHAPE_END)
            end_cond_wait(pass, event);
        break;
    case OP_WAIT:
        end_wait(pass, event);
        break;
    case OP_JOIN:
    case OP_WAIT_CHILD:
        end_wait_for_end(pass, event);
        break;
    case OP_POLL:
    case OP_SIGNAL_WAIT:
        end_poll(pass, event);
        break;
    case OP_SLEEP:
    case OP_STALL: {
        Wait wait = wait_of(event, event->step->op == OP_SLEEP ? NODE_TIMER : NODE_STALL);
        wait.object = 0;
        wait.blocked &= wait.kind == NODE_STALL || event->call.detail != 0 || !is_brief(&wait);
        give(pass, event->thread, wait);
        break;
    }
    default:
        end_io(pass, event);
    }
}

static void keep_vigil(WaitPass *pass, ThreadPass *thread, const Mark *at) {
    Wait wait;
    if (vigil_wait(&thread->vigil, at, &wait))
        give(pass, thread, wait);
}

static void take_step(WaitPass *pass, const Step *step) {
    ThreadPass *thread = &pass->threads[step->thread->index];
    WireShape shape = step_shape(step);
    /* An END that was not recorded has no ordinal of its own, but comes after its BEGIN. */
    uint64_t ordinal = step->ordinal + (shape == SHAPE_END && step->origin != STEP_RECORDED);
    Event event = {step,
                   thread,
                   {step->thread, step->time, ordinal, thread->io_ns, .site = step->site},
                   step_call(step)};
    if (G_UNLIKELY(thread->vigil.last))
        keep_vigil(pass, thread, &event.at);
    if (OP_BIT(step->op) & OPS_OF_LIFE)
        life_step(&pass->life, step, &event.at);
    if (pass->signs && (step->op == OP_WAIT || step->op == OP_WAKE))
        lock_signs_add(pass->signs, step, kind_of(pass, event.call.object));
    if (step->op == OP_UNLOCK) {
        if (shape == SHAPE_INSTANT ? event.call.sequence == 0 : succeeded(&event))
            release(pass, &event, event.call.object);
    } else if (OP_BIT(step->op) & OPS_THAT_WAIT) {
        thread->open_calls -= shape == SHAPE_END && thread->open_calls > 0;
        if (shape == SHAPE_BEGIN)
            begin_call(pass, &event);
        else
            end_call(pass, &event);
    } else if (step->op == OP_WAKE && shape != SHAPE_END) {
        wake(pass, &event);
    } else if (step->op == OP_CREATE) {
        sync_create(&pass->sync, event.call.object, event.call.detail);
    } else if (step->op == OP_RECEIVE) {
        receive(pass, &event);
    } else if (step->op == OP_GAP) {
        end_gap(pass, &event);
    }
}

static void start_threads(WaitPass *pass, int64_t before_ns) {
    while (pass->life.next_start_ns < before_ns) {
        Wait start = life_next_start(&pass->life);
        pass->function(&start, pass->data);
    }
}

static void recall_counts(WaitPass *pass, int64_t before_ns) {
    Selection past = {0, before_ns - 1, pass->trace->threads};
    g_autoptr(Merge) merge = merge_new(pass->trace, &past, 1 << LANE_PROGRAM, OP_BIT(OP_CREATE));
    for (const Step *step; (step = merge_next(merge));)
        sync_create(&pass->sync, step_call(step).object, step_call(step).detail);
}

static void begin_leg(WaitPass *pass, const Leg *leg) {
    g_clear_pointer(&pass->merge, merge_free);
    sync_causes_clear(&pass->sync);
    g_free(pass->threads);
    const GPtrArray *threads = pass->trace->threads;
    pass->threads = g_new0(ThreadPass, threads->len);
    for (guint i = 0; leg->to_ns == INT64_MAX && i < threads->len; i++) {
        const TraceThread *thread = threads->pdata[i];
        if (thread->record.rank == RANK_LAUNCHER)
            pass->threads[i].vigil = vigil_of(pass->trace, thread);
    }
    if (leg->has_barriers)
        recall_counts(pass, leg->from_ns);
    Selection selection = leg_selection(pass->trace, leg);
    pass->merge = merge_new(pass->trace, &selection, 1 << LANE_PROGRAM, OPS_OF_WAIT_PASS);
    pass->to_ns = leg->to_ns;
}

static WaitPass *pass_new(WaitPass settings, const Leg *first, GArray *damage) {
    WaitPass *pass = g_memdup2(&settings, sizeof settings);
    life_causes_init(&pass->life, pass->trace);
    losses_init_with(&pass->losses, pass->trace, damage);
    begin_leg(pass, first);
    return pass;
}

WaitPass *wait_pass_new(Trace *trace, const WaitQuery *query, WaitFunction *function, void *data) {
    bool are_intact = false;
    GArray *legs = wait_legs(trace, query, &are_intact);
    return pass_new(
        (WaitPass){trace, .function = function, .data = data, .query = query, .legs = legs, .next_leg = 1},
        &g_array_index(legs, Leg, 0),
        are_intact ? g_array_new(FALSE, FALSE, sizeof(TraceGap)) : trace_find_damage(trace));
}

void wait_pass_free(WaitPass *pass) {
    merge_free(pass->merge);
    g_clear_pointer(&pass->legs, g_array_unref);
    sync_causes_clear(&pass->sync);
    life_causes_clear(&pass->life);
    losses_clear(&pass->losses);
    g_clear_pointer(&pass->matcher, matcher_free);
    g_free(pass->threads);
    g_free(pass);
}

static void end_threads(WaitPass *pass) {
    start_threads(pass, INT64_MAX);
    for (guint i = 0; i < pass->trace->threads->len; i++) {
        Wait end = {.end = life_end_of_thread(pass->trace->threads->pdata[i]), .kind = NODE_END};
        end.start_ns = end.end.time_ns;
        end.end.io_ns = pass->threads[i].io_ns;
        Mark last = end.end;
        last.ordinal = last.thread->tracks[LANE_PROGRAM].events;
        keep_vigil(pass, &pass->threads[i], &last);
        pass->function(&end, pass->data);
    }
}

/* Says whether there is another. */
static bool end_leg(WaitPass *pass) {
    if (pass->to_ns == INT64_MAX)
        end_threads(pass);
    if (!pass->legs || pass->next_leg == pass->legs->len)
        return false;
    begin_leg(pass, &g_array_index(pass->legs, Leg, pass->next_leg++));
    return true;
}

bool wait_pass_advance(WaitPass *pass) {
    for (int left = STEPS_AT_A_TIME; left > 0; left--) {
        const Step *step = merge_next(pass->merge);
        if (!step || step->time > pass->to_ns)
            return end_leg(pass);
        start_threads(pass, step->time);
        losses_advance(&pass->losses, step->time);
        take_step(pass, step);
    }
    return true;
}

bool wait_pass(Trace *trace, size_t most_orders, LockSigns *signs, WaitFunction *function, void *data) {
    g_autoptr(WaitPass) pass = pass_new(
        (WaitPass){trace, .signs = signs, .orders_left = most_orders, .function = function, .data = data},
        &(Leg){0, INT64_MAX}, trace_find_damage(trace));
    while (wait_pass_advance(pass))
        continue;
    return !pass->orders_dropped;
}
