#include "analysis/waits/sync_causes.h"

enum {
    /* A semaphore that is posted this far ahead holds nobody up, so its older posts are only counted. */
    MOST_POSTS_KEPT = 1 << 16
};

typedef struct Lock {
    Mark last; /* the acquisition while it is held exclusively, and otherwise the last release */
    Mark *exclusive_release; /* kept once readers have used the lock */
    int64_t held_since_ns;
    uint32_t sequence; /* of the last acquisition */
    bool held;
} Lock;

/* Any other object that threads wait on. */
typedef struct Gate {
    GQueue waiters; /* that no wake has been meant for yet */
    GQueue posts;   /* of Mark, not yet consumed */
    int64_t count;  /* a barrier's, or the part of a semaphore's value that has no post */
    Mark last_wake;
    uint32_t last_wake_sequence;
    Waiter *last_woken;
} Gate;

static void free_gate(void *data) {
    Gate *gate = data;
    g_queue_clear_full(&gate->posts, g_free);
    g_free(gate);
}

void sync_causes_clear(SyncCauses *causes) {
    dense_map_clear(&causes->locks);
    idmap_clear_full(&causes->gates, free_gate);
}

static Gate *gate_of(SyncCauses *causes, uint32_t object) {
    Gate *gate = idmap_get_pointer(&causes->gates, object);
    if (G_UNLIKELY(!gate))
        idmap_set_pointer(&causes->gates, object, gate = g_new0(Gate, 1));
    return gate;
}

/* Sequence numbers wrap around. */
static bool is_before(uint32_t first, uint32_t second) {
    return (int32_t)(second - first) > 0;
}

void sync_release(SyncCauses *causes, uint32_t id, const Mark *at, int64_t held_since_ns, bool shared) {
    Lock *lock = dense_map_record(&causes->locks, id, sizeof(Lock));
    /* The next holder has been seen already: this release is late by a tie or a skewed clock. */
    if (lock->held && lock->last.thread != at->thread && held_since_ns <= lock->held_since_ns &&
        held_since_ns < at->time_ns)
        return;
    lock->last = *at;
    lock->held_since_ns = held_since_ns;
    lock->held = false;
    if (!shared && lock->exclusive_release)
        *lock->exclusive_release = *at;
}

Handover sync_acquire(SyncCauses *causes, uint32_t id, const Mark *at, uint32_t sequence, bool shared) {
    Lock *lock = dense_map_record(&causes->locks, id, sizeof(Lock));
    Handover handover = {lock->last, lock->held_since_ns, sequence == lock->sequence + 1};
    if (lock->held)
        handover.release.time_ns = at->time_ns; /* Its holder's release is stamped later, or was lost. */
    if (shared && !lock->exclusive_release) {
        lock->exclusive_release = arena_alloc(&causes->locks.memory, sizeof(Mark));
        *lock->exclusive_release = handover.release;
    }
    if (shared && !lock->held)
        handover.release = *lock->exclusive_release;
    /* Readers may be numbered in any order, but any other lock has had a holder that was not seen. */
    if (!handover.proven && (lock->held || !lock->exclusive_release))
        handover.release = (Mark){0};
    lock->sequence = sequence;
    lock->held = !shared;
    if (!shared) {
        lock->last = *at;
        lock->held_since_ns = at->time_ns;
    }
    return handover;
}

void sync_create(SyncCauses *causes, uint32_t object, int64_t count) {
    if (count > 0)
        gate_of(causes, object)->count = MIN(count, UINT32_MAX);
}

void sync_post(SyncCauses *causes, uint32_t semaphore, const Mark *at) {
    Gate *gate = gate_of(causes, semaphore);
    g_queue_push_tail(&gate->posts, g_memdup2(at, sizeof *at));
    if (gate->posts.length > MOST_POSTS_KEPT) {
        g_free(g_queue_pop_head(&gate->posts));
        gate->count++;
    }
}

Mark sync_take(SyncCauses *causes, uint32_t semaphore, int64_t blocked_at_ns) {
    Gate *gate = gate_of(causes, semaphore);
    if (blocked_at_ns >= 0) {
        /* Whatever came earlier had been taken, unless it is the only post: that one was on its way. */
        gate->count = 0;
        while (gate->posts.length > 1 && ((const Mark *)gate->posts.head->data)->time_ns < blocked_at_ns)
            g_free(g_queue_pop_head(&gate->posts));
    }
    if (gate->count > 0) {
        gate->count--;
        return (Mark){0};
    }
    g_autofree Mark *post = g_queue_pop_head(&gate->posts);
    return post ? *post : (Mark){0};
}

static void dequeue(Gate *gate, Waiter *waiter) {
    if (g_steal_pointer(&waiter->link.data))
        g_queue_unlink(&gate->waiters, &waiter->link);
}

static void end_round(SyncCauses *causes, Gate *gate) {
    const Waiter *last = gate->waiters.tail->data;
    for (const GList *link = gate->waiters.head; link; link = link->next) {
        if (is_before(last->sequence, ((const Waiter *)link->data)->sequence))
            last = link->data;
    }
    causes->rounds++;
    while (gate->waiters.head) {
        Waiter *waiter = gate->waiters.head->data;
        waiter->cause = last->arrival;
        waiter->round = causes->rounds;
        dequeue(gate, waiter);
    }
}

void sync_enter(SyncCauses *causes, Waiter *waiter, uint32_t object, const Mark *at, uint32_t sequence,
                bool is_barrier) {
    Gate *gate = gate_of(causes, object);
    *waiter = (Waiter){.link = {.data = waiter}, .object = object, .sequence = sequence, .arrival = *at};
    g_queue_push_tail_link(&gate->waiters, &waiter->link);
    if (is_barrier && gate->waiters.length == gate->count)
        end_round(causes, gate);
}

void sync_wake(SyncCauses *causes, uint32_t object, const Mark *at, uint32_t sequence, int64_t most) {
    Gate *gate = gate_of(causes, object);
    gate->last_wake = *at;
    gate->last_wake_sequence = sequence;
    gate->last_woken = NULL;
    for (GList *link = gate->waiters.head, *next; link && most > 0; link = next) {
        Waiter *waiter = link->data;
        next = link->next;
        if (sequence && waiter->sequence && !is_before(waiter->sequence, sequence))
            continue;
        waiter->cause = *at;
        dequeue(gate, waiter);
        if (--most == 0)
            gate->last_woken = waiter;
    }
}

Mark sync_last_wake(SyncCauses *causes, uint32_t object) {
    return gate_of(causes, object)->last_wake;
}

uint32_t sync_waiter_count(SyncCauses *causes, uint32_t object) {
    return gate_of(causes, object)->waiters.length;
}

static void leave(Gate *gate, Waiter *waiter) {
    dequeue(gate, waiter);
    if (gate->last_woken == waiter)
        gate->last_woken = NULL;
}

void sync_leave_woken(SyncCauses *causes, Waiter *waiter, uint32_t sequence) {
    Gate *gate = gate_of(causes, waiter->object);
    leave(gate, waiter);
    if (waiter->cause.thread || !is_before(waiter->sequence, gate->last_wake_sequence) ||
        !is_before(gate->last_wake_sequence, sequence))
        return;
    /* Waiters are presumed to wake in order. This one overtook another, which is then still waiting. */
    waiter->cause = gate->last_wake;
    Waiter *overtaken = g_steal_pointer(&gate->last_woken);
    if (overtaken) {
        overtaken->cause = (Mark){0};
        overtaken->link.data = overtaken;
        g_queue_push_head_link(&gate->waiters, &overtaken->link);
    }
}

void sync_leave_barrier(SyncCauses *causes, Waiter *waiter) {
    Gate *gate = gate_of(causes, waiter->object);
    if (!waiter->link.data)
        return;
    bool all_were_seen = gate->count == 0;
    if (all_were_seen)
        end_round(causes, gate);
    /* Otherwise an arrival is missing, and it may have been the last. */
    while (gate->waiters.head)
        dequeue(gate, gate->waiters.head->data);
}

void sync_give_up(SyncCauses *causes, Waiter *waiter) {
    leave(gate_of(causes, waiter->object), waiter);
    waiter->cause = (Mark){0};
}
