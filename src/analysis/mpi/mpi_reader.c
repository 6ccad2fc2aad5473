#include "analysis/mpi/mpi_reader.h"

#include "analysis/io/routes.h"
#include "store/merge.h"

enum {
    STEPS_AT_A_TIME = 512,
    /* Requests that were freed never finish, so beyond this the oldest are given up. */
    MOST_PENDING = 1 << 18,
    MOST_HELD = 1 << 18,
    GONE = START_KIND_COUNT /* the kind of a pending operation that has finished */
};

/* Operations that are under way, by number. Those before `first` have all finished. */
typedef struct Pending {
    Operation *items;
    size_t first;
    size_t end;
    size_t capacity;
    size_t live;
} Pending;

typedef struct Caller {
    uint32_t depth;   /* of MPI calls */
    Pending *pending; /* has the operation that the outermost call began, if any */
    uint64_t number;
    MpiCall call;
} Caller;

typedef struct Held {
    bool is_call;
    MpiCall call;
    Operation operation;
    Party at;
} Held;

struct MpiReader {
    const MpiWorld *world;
    const MpiListener *listener;
    void *context;
    const GPtrArray *threads;
    Caller *callers; /* for each of `threads` */
    Walker *walker;  /* for a rank of one thread */
    Merge *merge;
    Pending receives;
    Pending others;
    GQueue held;
    uint64_t obstacle;    /* the pending receive for which the first is held */
    uint64_t latest_held; /* the highest number among the held receives */
    IdMap counts[2];      /* of the channels without recorded serials: receives, and the rest */
    uint64_t last_object;
    uint32_t last_communicator;
};

static void pending_compact(Pending *pending) {
    size_t kept = 0;
    for (size_t i = pending->first; i < pending->end; i++) {
        if (pending->items[i].kind != GONE)
            pending->items[kept++] = pending->items[i];
    }
    pending->first = 0;
    pending->end = kept;
    pending->capacity = MAX(pending->capacity, 2 * kept + 16);
    pending->items = g_renew(Operation, pending->items, pending->capacity);
}

/* Makes a place for it. Threads may record their starts a little out of order. */
static Operation *pending_add(Pending *pending, uint64_t number) {
    if (pending->end == pending->capacity)
        pending_compact(pending);
    size_t at = pending->end++;
    for (; at > pending->first && pending->items[at - 1].number > number; at--)
        pending->items[at] = pending->items[at - 1];
    pending->live++;
    return &pending->items[at];
}

static Operation *pending_find(const Pending *pending, uint64_t number) {
    if (pending->live == 0)
        return NULL;
    Operation *first = pending->items + pending->first;
    size_t count = pending->end - pending->first;
    size_t at = first->number == number ? 0 : COUNT_EARLY(i, count, first[i].number < number);
    return at < count && first[at].number == number && first[at].kind != GONE ? &first[at] : NULL;
}

static void pending_remove(Pending *pending, Operation *operation) {
    operation->kind = GONE;
    if (--pending->live == 0)
        pending->first = pending->end = 0;
    while (pending->live > 0 && pending->items[pending->first].kind == GONE)
        pending->first++;
}

static bool took_message(const Operation *operation) {
    return operation->flags & FINISHED_RECEIVE;
}

/* A receive that was posted before this one, and may yet turn out to have had a message of its channel. */
static const Operation *rival_of(const MpiReader *reader, const Operation *receive) {
    const Pending *pending = &reader->receives;
    for (size_t i = pending->first; i < pending->end && pending->items[i].number < receive->number; i++) {
        const Operation *other = &pending->items[i];
        if (other->kind != GONE && other->communicator == receive->communicator &&
            (other->peer == PEER_ANY || other->peer == receive->peer) &&
            (other->tag == TAG_ANY || other->tag == receive->tag))
            return other;
    }
    return NULL;
}

static void release_held(MpiReader *reader) {
    for (Held *held; (held = g_queue_peek_head(&reader->held));) {
        const Operation *rival =
            !held->is_call && took_message(&held->operation) ? rival_of(reader, &held->operation) : NULL;
        if (rival && reader->held.length < MOST_HELD) {
            reader->obstacle = rival->number;
            return;
        }
        held->operation.flags |= rival ? OPERATION_UNSURE : 0;
        if (held->is_call)
            reader->listener->call(reader->context, &held->call);
        else
            reader->listener->finish(reader->context, &held->operation, &held->at);
        g_free(g_queue_pop_head(&reader->held));
    }
    reader->latest_held = 0;
}

/* The receives of its channel that were posted after it and finished first each had the next message. */
static void reorder_serials(MpiReader *reader, Operation *receive) {
    for (GList *link = receive->number < reader->latest_held ? reader->held.head : NULL; link;
         link = link->next) {
        Operation *other = &((Held *)link->data)->operation;
        if (took_message(other) && other->number > receive->number && other->peer == receive->peer &&
            other->tag == receive->tag && other->communicator == receive->communicator) {
            other->serial++;
            receive->serial--;
        }
    }
    reader->latest_held = MAX(reader->latest_held, receive->number);
}

static void hold(MpiReader *reader, const Held *held) {
    g_queue_push_tail(&reader->held, g_memdup2(held, sizeof *held));
    if (reader->held.length == 1 || reader->held.length >= MOST_HELD ||
        !pending_find(&reader->receives, reader->obstacle))
        release_held(reader);
}

/* `pending` has the operation, or is null if its start was not seen. */
static void finish(MpiReader *reader, Pending *pending, Operation *operation, const Party *at) {
    if (G_LIKELY(reader->held.length == 0 && !(took_message(operation) && rival_of(reader, operation)))) {
        reader->listener->finish(reader->context, operation, at);
        if (pending)
            pending_remove(pending, operation);
        return;
    }
    if (took_message(operation))
        reorder_serials(reader, operation);
    Held held = {.operation = *operation, .at = *at};
    if (pending)
        pending_remove(pending, operation);
    hold(reader, &held);
}

static void give_up_oldest(MpiReader *reader, Pending *pending) {
    Operation *oldest = &pending->items[pending->first];
    oldest->flags |= OPERATION_UNFINISHED;
    finish(reader, pending, oldest, &(Party){0});
}

static inline uint32_t communicator_of(MpiReader *reader, uint64_t object) {
    if (G_UNLIKELY(object != reader->last_object)) {
        reader->last_object = object;
        reader->last_communicator = mpi_communicator_of(reader->world, object);
    }
    return reader->last_communicator;
}

static uint64_t *count_of(MpiReader *reader, const Operation *operation) {
    uint64_t key = operation_is_collective(operation)
                       ? channel_key(operation->communicator, PEER_NONE, 0)
                       : channel_key(operation->communicator, operation->peer, operation->tag);
    return idmap_at(&reader->counts[operation->kind != START_RECEIVE], key);
}

static inline int64_t bytes_of(uint64_t word) {
    return (int64_t)MIN(word, UINT64_C(1) << 48);
}

/* The site of an INSTANT has no place in the program. */
static inline Party party_in_call(const Caller *caller, const Step *step) {
    return (Party){step->thread, step->time, step->ordinal,
                   caller->depth ? caller->call.start.site : step->site};
}

static void start(MpiReader *reader, Caller *caller, const Step *step) {
    uint64_t kind = step_arg(step, START_KIND) & START_KIND_MASK;
    uint32_t communicator = communicator_of(reader, step_arg(step, START_OBJECT));
    if (kind >= START_KIND_COUNT || communicator == NOT_IN_TRACE)
        return;
    Pending *pending = kind == START_RECEIVE ? &reader->receives : &reader->others;
    if (G_UNLIKELY(pending->live == MOST_PENDING))
        give_up_oldest(reader, pending);
    uint64_t number = step_arg(step, START_OPERATION);
    Operation *operation = pending_add(pending, number);
    operation->number = number;
    operation->start = party_in_call(caller, step);
    operation->serial = step_arg(step, START_SERIAL);
    operation->bytes = bytes_of(step_arg(step, START_BYTES));
    operation->object = (uint32_t)step_arg(step, START_OBJECT);
    operation->communicator = communicator;
    operation->peer = (int32_t)step_arg(step, START_PEER);
    operation->tag = (int64_t)step_arg(step, START_TAG);
    operation->kind = (uint16_t)kind;
    operation->flags = 0;
    if (step_shape(step) == SHAPE_BEGIN && caller->depth == 1) {
        caller->call.may_wait = !(step_arg(step, START_KIND) & STARTED_ONLY);
        operation->flags = caller->call.may_wait ? OPERATION_BLOCKING : 0;
        caller->number = number;
        caller->pending = pending;
    }
    if (kind == START_RECEIVE)
        return;
    if (G_UNLIKELY(operation->serial == 0))
        operation->serial = ++*count_of(reader, operation);
    reader->listener->start(reader->context, operation);
}

/* Takes in the words of a finish. */
static void complete(MpiReader *reader, Operation *operation, const Step *step) {
    uint16_t flags = (uint8_t)step_arg(step, FINISH_FLAGS);
    uint16_t of_receive = FINISHED_RECEIVE | FINISHED_PROBE;
    operation->flags |= operation->kind == START_RECEIVE ? flags : flags & ~of_receive;
    if (!(operation->flags & of_receive))
        return;
    operation->peer = (int32_t)step_arg(step, FINISH_PEER);
    operation->tag = (int64_t)step_arg(step, FINISH_TAG);
    operation->bytes = bytes_of(step_arg(step, FINISH_BYTES));
    operation->serial = step_arg(step, FINISH_SERIAL);
    if (G_UNLIKELY(operation->serial == 0))
        operation->serial =
            took_message(operation) ? ++*count_of(reader, operation) : *count_of(reader, operation) + 1;
}

/* A probe has no start, and a receive may have lost its own. */
static void finish_without_start(MpiReader *reader, const Caller *caller, const Step *step, uint64_t object) {
    Operation operation = {step_arg(step, FINISH_OPERATION),
                           caller->depth ? caller->call.start : party_of(step), .object = (uint32_t)object,
                           .communicator = communicator_of(reader, object), .kind = START_RECEIVE};
    if (operation.communicator == NOT_IN_TRACE)
        return;
    complete(reader, &operation, step);
    Party at = party_in_call(caller, step);
    if (operation.flags & (FINISHED_RECEIVE | FINISHED_PROBE))
        finish(reader, NULL, &operation, &at);
}

static void finish_request(MpiReader *reader, const Caller *caller, const Step *step) {
    uint64_t number = step_arg(step, FINISH_OPERATION);
    uint64_t flags = step_arg(step, FINISH_FLAGS);
    Pending *pending = flags & FINISHED_RECEIVE ? &reader->receives : &reader->others;
    Operation *operation = flags & FINISHED_PROBE ? NULL : pending_find(pending, number);
    if (!operation && !(flags & (FINISHED_RECEIVE | FINISHED_PROBE)))
        operation = pending_find(pending = &reader->receives, number);
    if (!operation) {
        finish_without_start(reader, caller, step, step_arg(step, FINISH_OBJECT));
        return;
    }
    complete(reader, operation, step);
    Party at = party_in_call(caller, step);
    finish(reader, pending, operation, &at);
}

static void finish_with_call(MpiReader *reader, const Caller *caller, const Step *step) {
    bool is_refused =
        (int64_t)step_arg(step, FINISH_RESULT) < 0 && !(step_arg(step, FINISH_FLAGS) & FINISHED_RECEIVE);
    Operation *operation =
        caller->call.may_wait || is_refused ? pending_find(caller->pending, caller->number) : NULL;
    if (!operation)
        return;
    if (is_refused)
        operation->flags |= OPERATION_REFUSED;
    else if (step->origin == STEP_RECORDED)
        complete(reader, operation, step);
    else
        operation->flags |= OPERATION_UNFINISHED;
    Party at = party_of(step);
    finish(reader, caller->pending, operation, &at);
}

static void begin_call(Caller *caller, const Step *step) {
    uint64_t role = step->op == OP_MPI_CALL ? step_arg(step, CALL_ROLE) : ROLE_LOCAL;
    caller->pending = NULL;
    caller->call.start = party_of(step);
    caller->call.object = (uint32_t)step_arg(step, CALL_OBJECT);
    caller->call.window_bytes =
        role == ROLE_PUT || role == ROLE_GET ? bytes_of(step_arg(step, CALL_BYTES)) : 0;
    /* Of a call that began in a part that was not read, the kind is known but not the operation. */
    caller->call.may_wait = role == ROLE_WAIT || role == ROLE_POLL || role == ROLE_EPOCH ||
                            (step->origin != STEP_RECORDED && step->op != OP_MPI_CALL);
}

static void end_call(MpiReader *reader, Caller *caller, const Step *step) {
    if (caller->pending)
        finish_with_call(reader, caller, step);
    else if (step->op == OP_MPI_MESSAGE && step_arg(step, FINISH_FLAGS))
        finish_without_start(reader, caller, step, caller->call.object);
    caller->call.end_ns = step->time;
    caller->call.end_ordinal = step->ordinal + (step->origin != STEP_RECORDED);
    caller->call.open = step->origin == STEP_OPEN;
    if (G_LIKELY(reader->held.length == 0))
        reader->listener->call(reader->context, &caller->call);
    else
        hold(reader, &(Held){.is_call = true, .call = caller->call});
}

static inline void take_step(MpiReader *reader, Caller *caller, const Step *step) {
    WireShape shape = step_shape(step);
    if (shape == SHAPE_END) {
        if (caller->depth == 1)
            end_call(reader, caller, step);
        caller->depth--;
        return;
    }
    if (shape == SHAPE_BEGIN && caller->depth++ == 0)
        begin_call(caller, step);
    if (step->op == OP_MPI_FINISH)
        finish_request(reader, caller, step);
    else if (step->op != OP_MPI_CALL && step->origin == STEP_RECORDED)
        start(reader, caller, step);
}

MpiReader *mpi_reader_new(const MpiWorld *world, uint32_t rank, const MpiListener *listener, void *context) {
    MpiReader *reader = g_new(MpiReader, 1);
    GPtrArray *threads = mpi_rank(world, rank)->threads;
    *reader = (MpiReader){world,
                          listener,
                          context,
                          threads,
                          g_new0(Caller, threads->len),
                          .last_communicator = mpi_communicator_of(world, 0)};
    if (threads->len == 1)
        reader->walker = walker_new(world->trace, threads->pdata[0], LANE_PROGRAM, 0, INT64_MAX, OPS_MPI);
    else
        reader->merge =
            merge_new(world->trace, &(Selection){0, INT64_MAX, threads}, 1 << LANE_PROGRAM, OPS_MPI);
    return reader;
}

void mpi_reader_free(MpiReader *reader) {
    g_clear_pointer(&reader->walker, walker_free);
    g_clear_pointer(&reader->merge, merge_free);
    g_queue_clear_full(&reader->held, g_free);
    g_free(reader->receives.items);
    g_free(reader->others.items);
    idmap_clear(&reader->counts[0]);
    idmap_clear(&reader->counts[1]);
    g_free(reader->callers);
    g_free(reader);
}

bool mpi_reader_advance(MpiReader *reader) {
    for (int left = STEPS_AT_A_TIME; left > 0; left--) {
        const Step *step = reader->walker ? walker_next(reader->walker) : merge_next(reader->merge);
        if (G_UNLIKELY(!step)) {
            while (reader->receives.live > 0)
                give_up_oldest(reader, &reader->receives);
            while (reader->others.live > 0)
                give_up_oldest(reader, &reader->others);
            return false;
        }
        take_step(reader, &reader->callers[thread_place(reader->threads, step->thread)], step);
    }
    return true;
}
