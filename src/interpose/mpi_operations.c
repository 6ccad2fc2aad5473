#include "interpose/mpi_operations.h"

enum {
    /* A program that gives every message a tag of its own must not make the maps grow for ever. */
    MOST_CHANNELS = 1 << 18,
    WORDS_AHEAD = 48,
    /* No library makes a send of this size wait for its receive. */
    ALWAYS_EAGER_BYTES = 64
};

static uint64_t last_operation;
static uint32_t channel_count;

static uint32_t instant_site(WireOp op) {
    static uint32_t sites[OP_COUNT];
    uint32_t site = __atomic_load_n(&sites[op], __ATOMIC_ACQUIRE);
    if (WIRE_LIKELY(site))
        return site;
    const char *name = op == OP_MPI_FINISH ? "MPI finish" : "MPI start";
    site = weft_ready() ? weft_define_site(op, (Place){0}, (SiteText){.name = name}) : 0;
    __atomic_store_n(&sites[op], site, __ATOMIC_RELEASE);
    return site;
}

/* With LOCK_TABLES. Null for a channel that is not counted. */
WIRE_INLINE uint64_t *channel_serial(Group *group, bool sends, int peer, int64_t tag) {
    if (peer < 0 || tag < 0)
        return NULL;
    uint64_t key = (uint64_t)(2 + sends) << 62 | (uint64_t)peer << 31 | (uint64_t)tag;
    uint64_t *serial = map_find(&group->channels, key);
    if (WIRE_LIKELY(serial) || channel_count == MOST_CHANNELS || group->channels_dropped) {
        group->channels_dropped |= !serial;
        return serial;
    }
    serial = weft_map_claim(&group->channels, key);
    channel_count += serial != NULL;
    return serial;
}

WIRE_INLINE uint64_t count_on_channel(Group *group, bool sends, int peer, int64_t tag, int change) {
    mpi_lock(LOCK_TABLES);
    uint64_t *serial = channel_serial(group, sends, peer, tag);
    uint64_t counted = serial ? (*serial += (uint64_t)change) + (change == 0) : 0;
    mpi_unlock(LOCK_TABLES);
    return counted;
}

void weft_mpi_forget_channels(Group *group) {
    channel_count -= group->channels.count;
    weft_map_clear(&group->channels);
}

uint64_t weft_mpi_next_operation(void) {
    return weft_mpi.threaded ? __atomic_add_fetch(&last_operation, 1, __ATOMIC_RELAXED) : ++last_operation;
}

/* The collector was the last to have a chunk's lines, and a message's own stores queue behind those of its
 * event. So the lines for the next events are fetched while the call is in progress. */
WIRE_INLINE void fetch_ahead(void) {
    const Writer *writer = &weft_thread.writers[STREAM_THREAD];
    const WireWord *ahead =
        (const WireWord *)((uintptr_t)writer->chunk + sizeof(WireChunk)) + writer_used(writer) + WORDS_AHEAD;
#if defined(__x86_64__)
    __asm__("prefetchw (%0)\nprefetchw 64(%0)" : : "r"(ahead));
#else
    __builtin_prefetch(ahead, 1);
    __builtin_prefetch(ahead + 8, 1);
#endif
}

WIRE_INLINE void start(Operation *operation, uint32_t site, unsigned flags) {
    Group *group = operation->group;
    if (!group)
        return;
    operation->number = weft_mpi_next_operation();
    uint64_t serial = 0;
    if (operation_is_send(operation))
        serial = count_on_channel(group, true, operation->peer, operation->tag, 1);
    else if (operation->kind != START_RECEIVE && group->identity)
        serial = ++group->collectives;
    WireShape shape = site ? SHAPE_BEGIN : SHAPE_INSTANT;
    if (!site)
        site = instant_site(operation->kind < START_BARRIER ? OP_MPI_MESSAGE : OP_MPI_COLLECTIVE);
    CALL_EVENT_(site, shape, group->object, operation->kind | flags, (WireWord)operation->peer,
                (WireWord)operation->tag, operation->bytes, operation->number, serial);
    fetch_ahead();
}

void weft_mpi_start(Operation *operation, uint32_t site, unsigned flags) {
    start(operation, site, flags);
}

void weft_mpi_retract(const Operation *operation) {
    if (operation->group && operation_is_send(operation))
        count_on_channel(operation->group, true, operation->peer, operation->tag, -1);
}

void weft_mpi_abandon(const Operation *operation) {
    if (operation->group && operation->kind == START_RECEIVE)
        count_on_channel(operation->group, false, operation->peer, operation->tag, 1);
}

WIRE_INLINE void describe_arrival(const Operation *operation, const Outcome *outcome, WireWord *words) {
    int peer = operation->peer;
    int64_t tag = operation->tag;
    bool wildcard = peer == PEER_ANY || tag == TAG_ANY;
    words[FINISH_FLAGS] |=
        (peer == PEER_ANY ? FINISHED_ANY_SOURCE : 0) | (tag == TAG_ANY ? FINISHED_ANY_TAG : 0);
    if (outcome->status) {
        Status status = read_status(outcome->status);
        peer = peer == PEER_ANY ? group_world_rank(operation->group, status.source) : peer;
        tag = tag == TAG_ANY ? status.tag : tag;
        words[FINISH_BYTES] = status.bytes;
    }
    words[FINISH_FLAGS] |=
        (outcome->only_seen ? FINISHED_PROBE : FINISHED_RECEIVE) | (wildcard ? FINISHED_WILDCARD : 0);
    words[FINISH_PEER] = (WireWord)peer;
    words[FINISH_TAG] = (WireWord)tag;
    words[FINISH_SERIAL] = count_on_channel(operation->group, false, peer, tag, !outcome->only_seen);
}

WIRE_INLINE void finish(const Operation *operation, const Outcome *outcome, uint32_t site) {
    WireWord words[FINISH_WORDS] = {[FINISH_OBJECT] = operation->group ? operation->group->object : 0,
                                    [FINISH_OPERATION] = operation->number,
                                    [FINISH_FLAGS] = outcome->error ? FINISHED_FAILED : 0,
                                    [FINISH_INDEX] = (WireWord)outcome->index};
    /* A message that was too long for its buffer has been taken all the same. */
    bool arrived = !outcome->error || weft_mpi_error_class(outcome->error) == weft_mpi.abi.error_truncate;
    if (outcome->may_be_cancelled && outcome->status && read_status(outcome->status).cancelled)
        words[FINISH_FLAGS] |= FINISHED_CANCELLED;
    else if (operation->group && operation->kind == START_RECEIVE && arrived)
        describe_arrival(operation, outcome, words);
    /* No fence is needed here: the library runs more instructions between seeing a message and returning
     * than a CPU has in flight, so the clock cannot be read before the message was sent. */
    if (site) {
        words[FINISH_RESULT] = outcome->error ? error_result(outcome->error) : words[FINISH_BYTES];
        weft_emit(wire_code(site, SHAPE_END, FINISH_INDEX), words);
    } else if ((site = instant_site(OP_MPI_FINISH))) {
        weft_emit(wire_code(site, SHAPE_INSTANT, FINISH_WORDS), words);
    }
}

void weft_mpi_finish(const Operation *operation, const Outcome *outcome) {
    finish(operation, outcome, 0);
}

/* The END of a call that cannot have waited for another rank. */
WIRE_INLINE int end_unfenced(const MpiCall *call, int result) {
    if (WIRE_UNLIKELY(result != 0))
        return call_end(call, result);
    weft_emit(wire_code(call->site, SHAPE_END, 0), NULL);
    return 0;
}

static int prepare(MpiCall *call, Operation *operation) {
    int result = weft_mpi_timed(call, ROLE_LOCAL);
    if (result != 0)
        return result;
    /* Persistent collectives and partitioned transfers are paired as they are made, whenever they start. */
    Group *own = NULL;
    if (operation->group && operation->kind >= START_BARRIER) {
        own = weft_mpi_derive_group(operation->group, START_BARRIER, 0, call->site);
    } else if (operation->group && call_has(call, 'P')) {
        bool sends = operation_is_send(operation);
        uint64_t pair = mix((uint64_t)(sends ? weft_mpi.rank : operation->peer),
                            (uint64_t)(sends ? operation->peer : weft_mpi.rank));
        own = weft_mpi_derive_group(operation->group, mix(pair, (uint64_t)operation->tag), 2, call->site);
    }
    operation->group = own ? own : operation->group;
    weft_mpi_remember(call, (Request){.operation = *operation, .persistent = true});
    if (own)
        group_release(own);
    return 0;
}

static int post(MpiCall *call, Operation *operation) {
    bool is_message = operation->kind < START_BARRIER;
    if (is_message)
        mpi_lock(LOCK_POSTING);
    weft_mpi_start(operation, call->site, STARTED_ONLY);
    int result = weft_mpi_proceed(call);
    if (result != 0)
        weft_mpi_retract(operation);
    if (is_message)
        mpi_unlock(LOCK_POSTING);
    if (result == 0)
        weft_mpi_remember(call, (Request){.operation = *operation, .active = true});
    return end_unfenced(call, result);
}

/* Which of two threads' blocking calls MPI took first cannot be seen from outside. So each is posted under
 * the lock, and then waited for, which MPI defines to be the same. */
static int post_and_wait(MpiCall *call, Operation *operation, void *status) {
    Handle request = 0;
    const long *args = call->args;
    mpi_lock(LOCK_POSTING);
    weft_mpi_start(operation, call->site, 0);
    int result = weft_mpi_proceed_as(
        call, call->row + ROWS_TO_NONBLOCKING,
        (long[MAX_PARAMETERS]){args[0], args[1], args[2], args[3], args[4], args[5], (long)&request});
    if (result != 0)
        weft_mpi_retract(operation);
    mpi_unlock(LOCK_POSTING);
    return result ? result
                  : weft_mpi_proceed_as(call, ROW_Wait, (long[MAX_PARAMETERS]){(long)&request, (long)status});
}

static int block(MpiCall *call, Operation *operation) {
    StatusRoom spare;
    void *status = operation->kind == START_RECEIVE ? call_status(call, &spare) : &spare;
    int result;
    if (weft_mpi.threaded && operation->kind < START_BARRIER && weft_mpi_may_split_call(operation->group)) {
        result = post_and_wait(call, operation, status);
    } else {
        start(operation, call->site, 0);
        result = weft_mpi_proceed(call);
        if (result != 0)
            weft_mpi_retract(operation);
    }
    if (operation->kind == START_SEND && operation->bytes <= ALWAYS_EAGER_BYTES)
        return end_unfenced(call, result);
    if (operation->kind != START_RECEIVE)
        return call_end(call, result);
    finish(operation, &(Outcome){.status = status, .error = result}, call->site);
    return result;
}

int weft_mpi_perform(MpiCall *call, Operation *operation) {
    if (call_has(call, 'Q'))
        return prepare(call, operation);
    if (operation->group)
        return call_has(call, 'q') ? post(call, operation) : block(call, operation);
    int result = weft_mpi_proceed_quietly(call);
    if (result == 0)
        weft_mpi_remember(call, (Request){.active = true});
    return result;
}
