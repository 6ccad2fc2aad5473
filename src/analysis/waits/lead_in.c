#include "analysis/waits/lead_in.h"

#include "analysis/waits/life_causes.h"
#include "analysis/waits/openmp_waits.h"
#include "store/merge.h"

#include <errno.h>

typedef struct LockPast {
    const TraceThread *writer; /* that took it after a reader had been seen, and has yet to release it */
    uint32_t sequence;
    bool was_read;
    bool was_taken; /* exclusively */
    bool is_known;
} LockPast;

typedef struct SemaphorePast {
    int64_t take_ns; /* of the last */
    int64_t post_ns;
    bool is_known;
} SemaphorePast;

/* Of a condition, futex, barrier or user's object. */
typedef struct GatePast {
    uint32_t waiters;
    uint32_t veterans; /* those who entered before the leg, and so may have been woken already */
    int64_t last_veteran_ns;
    bool is_muddled; /* it was woken while it had veterans, and has not been empty since */
    bool was_woken;
    /* The sequence numbers seen, counted from the first. */
    uint32_t first_number;
    int32_t lowest;
    int32_t highest;
    int64_t numbers;
    bool has_unclear_order;
} GatePast;

typedef struct ThreadPast {
    uint32_t open_calls;
    bool doubts_inner_call;
} ThreadPast;

typedef struct Check {
    Trace *trace;
    Leg *leg;
    ThreadPast *threads;
    DenseMap locks;
    DenseMap semaphores;
    DenseMap gates;
    /* These four are by pid_key. */
    IdMap exits;
    IdMap exits_of_children;
    IdMap old_threads;       /* how many began before the leg */
    IdMap old_children_ends; /* 1 + the latest */
    bool has_census;
} Check;

static WireObjectKind kind_of(const Check *check, uint32_t object) {
    return (WireObjectKind)trace_object(check->trace, object)->kind;
}

static bool succeeded(const Step *step, const Call *call) {
    return step_has_result(step) && call->result >= 0;
}

/* This and the others that take a step say whether what the pass makes of it is sure. */
static bool acquire(Check *check, const Step *step, uint32_t id, uint32_t sequence) {
    if (sequence == 0)
        return true;
    LockPast *lock = dense_map_record(&check->locks, id, sizeof *lock);
    bool is_shared = step->op == OP_READ_LOCK;
    bool is_sure = lock->is_known || (lock->was_taken && !is_shared && sequence == lock->sequence + 1);
    WireObjectKind kind = kind_of(check, id);
    lock->sequence = sequence;
    lock->writer = lock->was_read && !is_shared ? step->thread : NULL;
    lock->was_read |= is_shared;
    lock->was_taken |= !is_shared;
    lock->is_known |= !is_shared && (kind == OBJECT_MUTEX || kind == OBJECT_SPINLOCK);
    return is_sure;
}

/* A reader's cause is the last release by a writer, however long ago. */
static void release(Check *check, const Step *step) {
    LockPast *lock = dense_map_get_pointer(&check->locks, step->released->lock);
    if (lock && lock->writer == step->thread && !step->released->shared)
        lock->is_known = true;
}

/* A thread that blocks, and then is the next to take a post, shows that there were no older ones. */
static bool take_post(Check *check, const Step *step, const Call *call) {
    if (!succeeded(step, call))
        return true;
    SemaphorePast *semaphore = dense_map_record(&check->semaphores, call->object, sizeof *semaphore);
    int64_t start_ns = step_start(step);
    semaphore->is_known |= step_shape(step) == SHAPE_END && start_ns >= check->leg->from_ns &&
                           semaphore->take_ns < start_ns && semaphore->post_ns >= start_ns;
    semaphore->take_ns = step->time;
    return semaphore->is_known;
}

static void count_number(GatePast *gate, uint32_t number) {
    gate->has_unclear_order |= number == 0;
    if (gate->numbers++ == 0)
        gate->first_number = number;
    int32_t offset = (int32_t)(number - gate->first_number);
    gate->lowest = MIN(gate->lowest, offset);
    gate->highest = MAX(gate->highest, offset);
}

/* With no number missing since its veterans came, nothing else has happened to it. */
static bool has_seen_all(const GatePast *gate) {
    return !gate->has_unclear_order && gate->numbers == (int64_t)gate->highest - gate->lowest + 1;
}

static void enter_gate(Check *check, const Step *step, const Call *call) {
    GatePast *gate = dense_map_record(&check->gates, call->object, sizeof *gate);
    gate->waiters++;
    count_number(gate, (uint32_t)call->extra);
    if (step->origin != STEP_RECORDED) {
        gate->has_unclear_order |= gate->veterans++ > 0 && gate->last_veteran_ns == step->time;
        gate->last_veteran_ns = step->time;
    }
    if (kind_of(check, call->object) == OBJECT_BARRIER) {
        gate->is_muddled |= gate->veterans > 0;
        check->leg->has_barriers = true;
    }
}

static void wake(Check *check, const Step *step, const Call *call) {
    if (kind_of(check, call->object) == OBJECT_SEMAPHORE) {
        SemaphorePast *semaphore = dense_map_record(&check->semaphores, call->object, sizeof *semaphore);
        semaphore->post_ns = step->time;
        return;
    }
    GatePast *gate = dense_map_record(&check->gates, call->object, sizeof *gate);
    count_number(gate, (uint32_t)(step_shape(step) == SHAPE_BEGIN ? (uint64_t)call->extra : call->sequence));
    gate->is_muddled |= gate->veterans > 0;
    gate->was_woken |= step->origin == STEP_RECORDED;
    gate->has_unclear_order |= step->origin != STEP_RECORDED;
}

static bool was_woken(const Check *check, uint32_t object) {
    const GatePast *gate = dense_map_get_pointer(&check->gates, object);
    return gate && gate->was_woken;
}

static bool leave_gate(Check *check, const Step *step, const Call *call) {
    GatePast *gate = dense_map_record(&check->gates, call->object, sizeof *gate);
    bool is_veteran = step_start(step) < check->leg->from_ns;
    bool is_clear = !is_veteran && !gate->is_muddled;
    count_number(gate, (uint32_t)(step->op == OP_COND_WAIT ? call->outcome : call->sequence));
    gate->veterans -= is_veteran;
    gate->is_muddled &= --gate->waiters > 0;
    WireObjectKind kind = kind_of(check, call->object);
    if (step->op == OP_WAIT && is_openmp_wait(kind, call))
        return (is_clear || kind != OBJECT_BARRIER) &&
               (!call->outcome || was_woken(check, (uint32_t)call->outcome));
    if (!succeeded(step, call))
        return true;
    return kind == OBJECT_BARRIER ? is_clear : (is_clear && gate->was_woken) || has_seen_all(gate);
}

static void take_census(Check *check) {
    for (guint i = 0; !check->has_census && i < check->trace->threads->len; i++) {
        const TraceThread *thread = check->trace->threads->pdata[i];
        if (thread->start_ns >= check->leg->from_ns)
            continue;
        ++*idmap_at(&check->old_threads, pid_key(thread, thread->process->pid));
        uint64_t *end = idmap_at(&check->old_children_ends, pid_key(thread, thread->process->parent_pid));
        *end = MAX(*end, (uint64_t)thread->end_ns + 1);
    }
    check->has_census = true;
}

/* An exit before the leg matters only if it chose among several threads. */
static bool knows_end_of_child(Check *check, const Step *step, int64_t pid) {
    if (idmap_get(&check->exits, pid_key(step->thread, pid)))
        return true;
    take_census(check);
    return idmap_get(&check->old_threads, pid_key(step->thread, pid)) <= 1;
}

static bool knows_latest_child(Check *check, const Step *step) {
    uint64_t key = pid_key(step->thread, step->thread->process->pid);
    if (idmap_get(&check->exits_of_children, key))
        return true;
    take_census(check);
    return (int64_t)idmap_get(&check->old_children_ends, key) <= step_start(step);
}

static bool end_call(Check *check, const Step *step, const Call *call) {
    bool is_span = step_shape(step) == SHAPE_END;
    switch (step->op) {
    case OP_LOCK:
    case OP_READ_LOCK:
        return acquire(check, step, call->object, (uint32_t)call->sequence);
    case OP_COND_WAIT: {
        if (!is_span)
            return true;
        bool knows_mutex = acquire(check, step, (uint32_t)call->detail, (uint32_t)call->sequence);
        return leave_gate(check, step, call) && (knows_mutex || !succeeded(step, call));
    }
    case OP_WAIT:
        if (kind_of(check, call->object) == OBJECT_SEMAPHORE)
            return take_post(check, step, call);
        return !is_span || leave_gate(check, step, call);
    case OP_WAIT_CHILD:
        return !succeeded(step, call) ||
               (call->sequence ? knows_end_of_child(check, step, (int64_t)call->sequence)
                               : knows_latest_child(check, step));
    case OP_POLL:
    case OP_SIGNAL_WAIT:
        return (step->op == OP_POLL && call->result != -EINTR) || knows_latest_child(check, step);
    default:
        return true;
    }
}

/* Some calls take over the cause of a call inside them, which may have come before the leg. */
static bool knows_inner_calls(const Check *check, const Step *step, const Call *call) {
    bool asks = (OP_BIT(step->op) & OPS_OF_IO) ||
                (step->op == OP_WAIT && kind_of(check, call->object) == OBJECT_USER);
    uint64_t next_ordinal =
        step->origin == STEP_RECORDED ? step->ordinal : step->thread->tracks[LANE_PROGRAM].events;
    if (!asks || next_ordinal == step->frame->ordinal + 1)
        return true;
    return step_start(step) >= check->leg->from_ns && !check->threads[step->thread->index].doubts_inner_call;
}

static bool take_step(Check *check, const WaitQuery *query, const Step *step) {
    ThreadPast *thread = &check->threads[step->thread->index];
    WireShape shape = step_shape(step);
    Call call = step_call(step);
    if (step->released)
        release(check, step);
    if (step->op == OP_WAKE && shape != SHAPE_END)
        wake(check, step, &call);
    if (step->op == OP_EXIT && step->origin != STEP_EARLIER) {
        *idmap_at(&check->exits, pid_key(step->thread, step->thread->process->pid)) = 1;
        *idmap_at(&check->exits_of_children, pid_key(step->thread, step->thread->process->parent_pid)) = 1;
    }
    if (!(OP_BIT(step->op) & OPS_THAT_WAIT))
        return true;
    if (shape == SHAPE_BEGIN) {
        thread->doubts_inner_call &= thread->open_calls++ > 0;
        if (step->op == OP_COND_WAIT ||
            (step->op == OP_WAIT && kind_of(check, call.object) != OBJECT_SEMAPHORE))
            enter_gate(check, step, &call);
        return true;
    }
    thread->open_calls -= shape == SHAPE_END;
    bool is_sure = end_call(check, step, &call);
    if (thread->open_calls > 0) {
        thread->doubts_inner_call |= !is_sure;
        return true;
    }
    return !query_wants(query, step) || (is_sure && knows_inner_calls(check, step, &call));
}

bool lead_in_suffices(Trace *trace, const WaitQuery *query, Leg *leg, int64_t *allowance) {
    Check check = {trace, leg, g_new0(ThreadPast, trace->threads->len)};
    Selection selection = leg_selection(trace, leg);
    g_autoptr(Merge) merge = merge_new(trace, &selection, 1 << LANE_PROGRAM, OPS_OF_WAIT_PASS);
    bool suffices = true;
    for (const Step *step; suffices && (step = merge_next(merge)) && step->time <= leg->to_ns;)
        suffices = --*allowance >= 0 && take_step(&check, query, step);
    g_free(check.threads);
    dense_map_clear(&check.locks);
    dense_map_clear(&check.semaphores);
    dense_map_clear(&check.gates);
    idmap_clear(&check.exits);
    idmap_clear(&check.exits_of_children);
    idmap_clear(&check.old_threads);
    idmap_clear(&check.old_children_ends);
    return suffices;
}
