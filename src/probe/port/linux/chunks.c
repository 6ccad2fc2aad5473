/* The writer's port on Linux: takes chunks from the pool, and decides who waits when there are none. */
#include "probe/port/linux/recorder.h"
#include "probe/port/linux/sys.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <string.h>

enum {
    BUSY_FILL_MS = 20, /* a thread that fills a chunk this fast moves to large ones */
    TRIES_A_MS = 20,   /* for a chunk, while events are being lost */
    /* Naps double, since thousands of waiters that each look often would leave the collector no CPU. */
    FIRST_NAP_MS = 20,
    LONGEST_NAP_MS = 320,
    PATIENCE_MS = 1000, /* of naps without a heartbeat, after which a collector that lives counts as stuck */
    TURN_MS = 1,        /* more for each waiter, whose turn on a CPU may come before the collector's */
    FAULT_AROUND_BYTES = 64 * 1024
};

/* How deep into a ring's reserve a claim may reach. */
typedef enum Urgency {
    URGENCY_NONE,
    URGENCY_HOLDS_LOCK,
    URGENCY_CANNOT_WAIT
} Urgency;

/* One more than the heartbeat at which this process gave up waiting. */
static uint64_t gave_up_at;

static int waiters;

uint64_t weft_port_ticks(void) {
    return clock_ticks(weft_state.pool->use_counter);
}

void weft_wake_collector(void) {
    uint32_t *asleep = &weft_state.claims->collector_asleep;
    /* Pairs with pool_sleep: either the collector sees the claim before it sleeps, or this sees it asleep. */
    if (__atomic_load_n(asleep, __ATOMIC_SEQ_CST) && __atomic_exchange_n(asleep, 0, __ATOMIC_SEQ_CST))
        SYS(futex, asleep, FUTEX_WAKE, 1);
}

static WireChunk *claim(PoolSize size, Urgency urgency) {
    char *base = (char *)weft_state.pool;
    const WireRing *ring = &weft_state.pool->rings[size];
    const uint32_t *slots = (const uint32_t *)(base + ring->slots_offset);
    uint32_t *head = &weft_state.claims->rings[size].head;
    uint32_t untouchable = __atomic_load_n(&ring->reserve, __ATOMIC_RELAXED) *
                           (URGENCY_CANNOT_WAIT - urgency) / URGENCY_CANNOT_WAIT;

    uint32_t position = __atomic_load_n(head, __ATOMIC_ACQUIRE);
    for (;;) {
        /* Pairs with the collector's releasing store of `tail`: it is done with every chunk before it. */
        uint32_t available = __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE) - position;
        uint32_t offset = __atomic_load_n(&slots[position & ring->mask], __ATOMIC_RELAXED);
        bool usable = available > untouchable && available <= ring->mask + 1 && offset != 0;
        if (usable && !__atomic_compare_exchange_n(head, &position, position + 1, false, __ATOMIC_SEQ_CST,
                                                   __ATOMIC_ACQUIRE))
            continue;
        /* Only a head that the program has overwritten leads to a chunk in use. */
        if (usable && chunk_is_labelled((WireChunk *)(base + offset))) {
            position++;
            continue;
        }
        if (!usable || available <= __atomic_load_n(&ring->low, __ATOMIC_RELAXED))
            weft_wake_collector();
        return usable ? (WireChunk *)(base + offset) : NULL;
    }
}

static WriterGrant grant(PoolSize largest, Urgency urgency) {
    for (int size = largest; size >= POOL_SMALL; size--) {
        WireChunk *chunk = claim((PoolSize)size, urgency);
        if (!chunk)
            continue;
        /* A read maps the pages around it too, where each first write would take a fault of its own. */
        for (uint32_t end = pool_chunk_bytes((PoolSize)size); end >= FAULT_AROUND_BYTES;
             end -= FAULT_AROUND_BYTES)
            (void)((volatile char *)chunk)[end - 1];
        return (WriterGrant){.chunk = chunk, .capacity = pool_chunk_words((PoolSize)size)};
    }
    return (WriterGrant){0};
}

static bool is_real_time(void) {
    long policy = SYS(sched_getscheduler, 0) & ~SCHED_RESET_ON_FORK;
    return policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE;
}

static bool collector_can_help(uint32_t heartbeat) {
    const WirePool *pool = weft_state.pool;
    return !pool_is_over(pool) && !__atomic_load_n(&pool->exhausted, __ATOMIC_RELAXED) &&
           __atomic_load_n(&gave_up_at, __ATOMIC_RELAXED) != (uint64_t)heartbeat + 1;
}

static WriterGrant wait_for_grant(PoolSize size, Urgency urgency) {
    const uint32_t *heartbeat = &weft_state.pool->heartbeat;
    uint64_t since_ticks = weft_port_ticks();
    for (int nap_ms = FIRST_NAP_MS, silent_ms = 0;; nap_ms = nap_ms < LONGEST_NAP_MS ? 2 * nap_ms : nap_ms) {
        uint32_t beat = __atomic_load_n(heartbeat, __ATOMIC_ACQUIRE);
        __atomic_store_n(&weft_state.claims->writers_waiting, 1, __ATOMIC_SEQ_CST);
        WriterGrant granted = grant(size, urgency);
        granted.waited_since_ticks = since_ticks;
        if (granted.chunk || !collector_can_help(beat))
            return granted;
        struct timespec nap = {.tv_nsec = nap_ms * 1000000L};
        SYS(futex, heartbeat, FUTEX_WAIT, beat, &nap);
        silent_ms = __atomic_load_n(heartbeat, __ATOMIC_RELAXED) == beat ? silent_ms + nap_ms : 0;
        if (silent_ms >= PATIENCE_MS + TURN_MS * __atomic_load_n(&waiters, __ATOMIC_RELAXED))
            __atomic_store_n(&gave_up_at, (uint64_t)beat + 1, __ATOMIC_RELAXED);
    }
}

static WriterGrant obtain(PoolSize size, WireStream stream) {
    Urgency urgency = weft_thread.locks_held ? URGENCY_HOLDS_LOCK : URGENCY_NONE;
    WriterGrant granted = grant(size, urgency);
    if (granted.chunk)
        return granted;
    if (stream == STREAM_HANDLER || is_real_time())
        return grant(size, URGENCY_CANNOT_WAIT);
    if (!collector_can_help(__atomic_load_n(&weft_state.pool->heartbeat, __ATOMIC_RELAXED)))
        return granted;
    __atomic_fetch_add(&waiters, 1, __ATOMIC_RELAXED);
    granted = wait_for_grant(size, urgency);
    /* A collector that was killed has woken nobody. */
    if (__atomic_sub_fetch(&waiters, 1, __ATOMIC_RELAXED) > 0 && pool_is_over(weft_state.pool))
        SYS(futex, &weft_state.pool->heartbeat, FUTEX_WAKE, INT_MAX);
    return granted;
}

static bool any_chunk_is_free(void) {
    for (int size = 0; size < POOL_SIZES; size++) {
        if (__atomic_load_n(&weft_state.pool->rings[size].tail, __ATOMIC_RELAXED) !=
            __atomic_load_n(&weft_state.claims->rings[size].head, __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

/* While events are being lost, each one comes here, so a hopeless try must cost no system call. */
static bool is_hopeless(const Writer *writer) {
    if (writer->chunk || writer->lost.events == 0)
        return false;
    uint64_t now_ticks = weft_port_ticks();
    if (!any_chunk_is_free() ||
        now_ticks - weft_thread.last_try_ticks < weft_state.pool->ticks_per_ms / TRIES_A_MS)
        return true;
    weft_thread.last_try_ticks = now_ticks;
    return false;
}

static PoolSize size_for(const Writer *writer, WireStream stream) {
    uint64_t fill_ticks = weft_port_ticks() - weft_thread.chunk_opened_ticks;
    uint64_t busy_ticks = weft_state.pool->ticks_per_ms * BUSY_FILL_MS;
    if (writer->capacity == pool_chunk_words(POOL_LARGE))
        busy_ticks *= pool_chunk_bytes(POOL_LARGE) / pool_chunk_bytes(POOL_SMALL);
    return stream == STREAM_THREAD && writer->chunk && fill_ticks < busy_ticks ? POOL_LARGE : POOL_SMALL;
}

static WireLabel label_for(WireStream stream) {
    const RecorderThread *thread = &weft_thread;
    return (WireLabel){.thread = thread->origin.id,
                       .process = thread->epoch / 2,
                       .pid = weft_state.process->pid,
                       .tid = thread->tid,
                       .pid_namespace = weft_state.process->pid_namespace,
                       .stream = (uint16_t)stream,
                       .late = thread->ended};
}

WireTally *weft_open_tallies(void) {
    WireChunk *chunk = claim(POOL_LARGE, URGENCY_CANNOT_WAIT);
    if (!chunk)
        return NULL;
    memset(chunk->words, 0, POOL_TALLIES * sizeof(WireTally));
    WireLabel label = label_for(STREAM_TALLIES);
    chunk_open(chunk, &label);
    return (WireTally *)chunk->words;
}

void weft_port_refill(Writer *writer) {
    if (pool_is_over(weft_state.pool)) {
        weft_writer_close(writer);
        weft_stop();
        return;
    }
    if (is_hopeless(writer))
        return;

    /* A handler that jumped out of here would leave a chunk that nobody owns. */
    uint64_t signals = sys_block_signals();
    RecorderThread *thread = &weft_thread;
    WireStream stream = (WireStream)(writer - thread->writers);
    PoolSize size = size_for(writer, stream);
    if (writer->capacity == pool_chunk_words(POOL_LARGE))
        thread->filled_in_ticks = weft_port_ticks() - thread->chunk_opened_ticks;
    weft_writer_close(writer);
    WriterGrant granted = obtain(size, stream);
    if (granted.chunk) {
        weft_writer_open(writer, granted, label_for(stream));
        if (stream == STREAM_THREAD)
            thread->chunk_opened_ticks = weft_port_ticks();
    }
    sys_restore_signals(signals);
}
