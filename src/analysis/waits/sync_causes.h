/* Which unlock, signal, post or arrival ends a wait on a synchronisation object. Events are fed in order of
 * time, and their sequence numbers decide where times tie or are slightly out of order. */
#ifndef WEFT_ANALYSIS_WAITS_SYNC_CAUSES_H
#define WEFT_ANALYSIS_WAITS_SYNC_CAUSES_H

#include "analysis/waits/wait_pass.h"

typedef struct SyncCauses {
    DenseMap locks;
    IdMap gates;
    uint64_t rounds;
} SyncCauses;

/* A thread's place in the queue of a condition, futex, barrier or user's object. The caller owns it. */
typedef struct Waiter {
    GList link; /* its data is the Waiter while it is queued */
    uint32_t object;
    uint32_t sequence; /* at entry */
    Mark arrival;
    Mark cause;
    uint64_t round;
} Waiter;

typedef struct Handover {
    Mark release;          /* that let the thread have the lock; none if that is unknown */
    int64_t held_since_ns; /* the start of the hold that it ended */
    bool proven;           /* by the sequence numbers, whatever was lost */
} Handover;

void sync_causes_clear(SyncCauses *causes);

void sync_release(SyncCauses *causes, uint32_t lock, const Mark *at, int64_t held_since_ns, bool shared);
Handover sync_acquire(SyncCauses *causes, uint32_t lock, const Mark *at, uint32_t sequence, bool shared);

/* `count` is a semaphore's value, or the number of threads that a barrier waits for. */
void sync_create(SyncCauses *causes, uint32_t object, int64_t count);

void sync_post(SyncCauses *causes, uint32_t semaphore, const Mark *at);

/* The post that a wait consumed. `blocked_at_ns` is when the thread found the semaphore empty, or -1. */
Mark sync_take(SyncCauses *causes, uint32_t semaphore, int64_t blocked_at_ns);

void sync_enter(SyncCauses *causes, Waiter *waiter, uint32_t object, const Mark *at, uint32_t sequence,
                bool is_barrier);
void sync_wake(SyncCauses *causes, uint32_t object, const Mark *at, uint32_t sequence, int64_t most);
Mark sync_last_wake(SyncCauses *causes, uint32_t object);
uint32_t sync_waiter_count(SyncCauses *causes, uint32_t object);

/* Every entry is followed by one of these, after which the Waiter has its cause, if there is one. */
void sync_leave_woken(SyncCauses *causes, Waiter *waiter, uint32_t sequence);
void sync_leave_barrier(SyncCauses *causes, Waiter *waiter);
void sync_give_up(SyncCauses *causes, Waiter *waiter);

#endif
