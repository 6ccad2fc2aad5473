/* What a wait of OpenMP is in the wait graph. wire/openmp.h says how one is recorded. */
#ifndef WEFT_ANALYSIS_WAITS_OPENMP_WAITS_H
#define WEFT_ANALYSIS_WAITS_OPENMP_WAITS_H

#include "analysis/waits/sync_causes.h"
#include "model/state.h"
#include "wire/openmp.h"

/* A worker's last wait in a region is two: at the barrier until the last thread has come, and then idle. */
typedef struct OpenmpWaits {
    Wait parts[2];
    size_t count;
} OpenmpWaits;

/* Of an OP_WAIT on an object of this kind. */
static inline bool is_openmp_wait(WireObjectKind kind, const Call *call) {
    return call->detail != 0 && (kind == OBJECT_BARRIER || kind == OBJECT_USER);
}

static inline Wait at_barrier(const Waiter *waiter, Wait wait) {
    wait.kind = NODE_BARRIER;
    wait.cause = waiter->cause;
    wait.round = waiter->round;
    return wait;
}

/* A thread that finds its task made, or its children done, has not had to wait. */
static inline Wait for_task(Mark wake, Wait wait) {
    wait.kind = NODE_TASK;
    wait.cause = wake;
    wait.blocked =
        wait.open || (wake.thread && wake.thread != wait.end.thread && wake.time_ns > wait.start_ns);
    return wait;
}

static inline Wait in_pool(Mark wake, Wait wait) {
    wait.kind = NODE_IDLE;
    wait.cause = wake;
    return wait;
}

/* Takes the waiter from its gate. `whole` is the call from beginning to end, and `ended` says whether it has
 * a result. */
static inline OpenmpWaits openmp_waits(SyncCauses *causes, Waiter *waiter, const Call *call, bool ended,
                                       Wait whole) {
    WireOpenmpWait kind = call->detail & OPENMP_KIND_MASK;
    /* The workers of a nested team may end before the thread that forked them is seen to pass. */
    if (!ended && kind == OPENMP_WAITS_IN_POOL &&
        sync_waiter_count(causes, call->object) == call->detail >> OPENMP_KIND_BITS)
        sync_leave_barrier(causes, waiter);
    if (ended && call->result == OPENMP_PASSED && kind == OPENMP_WAITS_AT_BARRIER) {
        sync_leave_barrier(causes, waiter);
        return (OpenmpWaits){{at_barrier(waiter, whole)}, 1};
    }
    Wait barrier = at_barrier(waiter, whole);
    sync_give_up(causes, waiter);
    Mark wake = ended && call->outcome ? sync_last_wake(causes, (uint32_t)call->outcome) : (Mark){0};
    if (kind == OPENMP_WAITS_IN_POOL && barrier.round) {
        barrier.end.time_ns = whole.start_ns =
            CLAMP(barrier.cause.time_ns, whole.start_ns, whole.end.time_ns);
        barrier.open = false;
        whole.open = !ended;
        return (OpenmpWaits){{barrier, in_pool(wake, whole)}, 2};
    }
    if (!ended && kind != OPENMP_WAITS_FOR_TASKS)
        return (OpenmpWaits){{barrier}, 1};
    return (OpenmpWaits){
        {call->result == OPENMP_CALLED_TO_REGION ? in_pool(wake, whole) : for_task(wake, whole)}, 1};
}

#endif
