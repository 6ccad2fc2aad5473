/* The order that MPI's messages and collectives impose, and the messages that a wildcard could have taken.
 *
 * When a message is received, it is a rival of each earlier wildcard that fits it, took another rank's
 * message, and does not precede its send.
 */
#include "analysis/mpi/mpi_reader.h"
#include "analysis/order/precedence_parts.h"

enum {
    /* Requests that were freed never finish, and wildcards that precede every send never get a rival. */
    MOST_REQUESTS = 1 << 16,
    MOST_WILDCARDS = 1 << 12
};

typedef struct Send {
    Rival rival;
    VectorClock *clock;
    Stamp synchronous; /* what follows a synchronous send follows its match; zero for any other */
    uint64_t serial;
} Send;

typedef struct Channel {
    GQueue sends;
    uint32_t receiver;
    uint32_t communicator;
    int32_t source;
    int32_t tag;
} Channel;

typedef struct Request {
    uint64_t number;
    uint64_t serial;
    uint32_t communicator;
    uint32_t site;
    int32_t peer;
    int32_t tag;
    StartKind kind;
} Request;

typedef struct Collective {
    VectorClock *clock;
    uint32_t arrivals;
    uint32_t departures;
    bool has_root;
    uint64_t key;
} Collective;

/* A wildcard without a rival so far. */
typedef struct Candidate {
    Wildcard wildcard;
    Stamp synchronous;
    uint64_t number;
    uint32_t run; /* how many just before it took messages of the same source */
} Candidate;

struct MpiOrder {
    Precedence *precedence;
    const PrecedenceOptions *options;
    const MpiWorld *world;
    GQueue *requests;   /* of each rank, by number */
    uint64_t *blocking; /* of each thread: the number of the request that its present call began */
    GPtrArray *channels;
    IdMap channels_by_key;
    GHashTable *collectives;
    IdMap windows;      /* a clock for each */
    IdMap candidates;   /* a GArray for each receiver, communicator and tag asked for */
    bool is_misaligned; /* a send was cancelled, so serials no longer pair the ends of messages */
};

static uint64_t key_at(uint32_t receiver, uint32_t communicator, int32_t source, int32_t tag) {
    return channel_key(communicator, source, tag) + receiver * UINT64_C(0xc2b2ae3d27d4eb4f);
}

static uint32_t rank_of(const MpiOrder *order, const Step *step) {
    return order->world->rank_of_thread[step->thread->index];
}

static uint32_t peer_of(const MpiOrder *order, const Step *step, int32_t number) {
    return mpi_rank_numbered(order->world, mpi_rank(order->world, rank_of(order, step))->job, number);
}

/* The site of an INSTANT has no place in the program. */
static uint32_t call_site(const Step *step) {
    return step_shape(step) == SHAPE_INSTANT ? step->frame->site : step->site;
}

static void free_send(void *data) {
    vector_clock_unref(((Send *)data)->clock);
    g_free(data);
}

static void free_channel(void *channel) {
    g_queue_clear_full(&((Channel *)channel)->sends, free_send);
    g_free(channel);
}

static void free_collective(void *collective) {
    vector_clock_unref(((Collective *)collective)->clock);
    g_free(collective);
}

static Channel *channel_of(MpiOrder *order, Channel ends) {
    uint64_t key = key_at(ends.receiver, ends.communicator, ends.source, ends.tag);
    if (!idmap_get(&order->channels_by_key, key)) {
        g_ptr_array_add(order->channels, g_memdup2(&ends, sizeof ends));
        idmap_set_pointer(&order->channels_by_key, key, order->channels->pdata[order->channels->len - 1]);
    }
    return idmap_get_pointer(&order->channels_by_key, key);
}

static void push_candidate(GArray *stack, Candidate candidate) {
    if (stack->len == 2 * MOST_WILDCARDS)
        g_array_remove_range(stack, 0, MOST_WILDCARDS);
    const Candidate *top = stack->len ? &g_array_index(stack, Candidate, stack->len - 1) : NULL;
    candidate.run = top && top->wildcard.source == candidate.wildcard.source ? top->run + 1 : 0;
    g_array_append_val(stack, candidate);
}

static bool came_too_late(const MpiOrder *order, const Candidate *candidate, const Send *send) {
    return precedence_holds(order->precedence, candidate->wildcard.matched, send->clock) ||
           (candidate->synchronous.epoch &&
            precedence_holds(order->precedence, candidate->synchronous, send->clock));
}

/* A message goes to the first receive that was posted for it, so one that `claimed_by` asked for by its
 * source is no rival of later ones. Messages of one source never overtake each other. */
static void contest(MpiOrder *order, GArray *stack, int32_t source, const Send *send, uint64_t claimed_by) {
    guint at = stack ? stack->len : 0;
    while (at > 0) {
        const Candidate *candidate = &g_array_index(stack, Candidate, at - 1);
        if (precedence_holds(order->precedence, candidate->wildcard.matched, send->clock))
            return;
        if (candidate->wildcard.source == source) {
            at -= MIN(candidate->run + 1, at);
            continue;
        }
        at--;
        if (candidate->number > claimed_by || came_too_late(order, candidate, send))
            continue;
        order->options->on_race(order->options->context, &candidate->wildcard, &send->rival);
        g_array_remove_index(stack, at);
        for (guint i = at; i < stack->len; i++) {
            Candidate *moved = &g_array_index(stack, Candidate, i);
            moved->run = i > 0 && moved[-1].wildcard.source == moved->wildcard.source ? moved[-1].run + 1 : 0;
        }
    }
}

static void contest_all(MpiOrder *order, const Channel *channel, const Send *send, uint64_t claimed_by) {
    const int32_t tags[] = {channel->tag, TAG_ANY};
    for (size_t i = 0; i < G_N_ELEMENTS(tags) && !order->is_misaligned; i++) {
        uint64_t key = key_at(channel->receiver, channel->communicator, PEER_ANY, tags[i]);
        contest(order, idmap_get_pointer(&order->candidates, key), channel->source, send, claimed_by);
    }
}

static void add_candidate(MpiOrder *order, const Step *step, const Request *receive, const Send *send,
                          int32_t source) {
    uint64_t key = key_at(rank_of(order, step), receive->communicator, PEER_ANY, receive->tag);
    if (!idmap_get(&order->candidates, key))
        idmap_set_pointer(&order->candidates, key, g_array_new(FALSE, FALSE, sizeof(Candidate)));
    Wildcard wildcard = {step->thread,
                         precedence_stamp(order->precedence, step->thread),
                         step->time,
                         receive->site,
                         source,
                         send->rival.site,
                         receive->tag == TAG_ANY};
    push_candidate(idmap_get_pointer(&order->candidates, key),
                   (Candidate){wildcard, send->synchronous, .number = receive->number});
}

static void start_send(MpiOrder *order, const Step *step, const Request *request) {
    uint32_t receiver = peer_of(order, step, request->peer);
    if (receiver == NOT_IN_TRACE)
        return;
    Send send = {{step->thread, step->time, .site = request->site}, .serial = request->serial};
    if (request->kind == START_SYNCHRONOUS_SEND && order->options->on_race)
        send.synchronous = precedence_stamp(order->precedence, step->thread);
    precedence_release(order->precedence, step->thread, &send.clock);
    Channel ends = {G_QUEUE_INIT, receiver, request->communicator, (int32_t)step->thread->record.rank,
                    request->tag};
    g_queue_push_tail(&channel_of(order, ends)->sends, g_memdup2(&send, sizeof send));
}

/* If so, the receive that has finished took a later message than its serial says. */
static bool was_overtaken(const MpiOrder *order, const Channel *channel, uint64_t number) {
    for (const GList *link = order->requests[channel->receiver].head; link; link = link->next) {
        const Request *other = link->data;
        if (other->number >= number)
            break;
        if (other->kind == START_RECEIVE && other->communicator == channel->communicator &&
            (other->peer == PEER_ANY || other->peer == channel->source) &&
            (other->tag == TAG_ANY || other->tag == channel->tag))
            return true;
    }
    return false;
}

static void finish_receive(MpiOrder *order, const Step *step, const Request *receive) {
    Channel *channel = channel_of(order, (Channel){G_QUEUE_INIT, rank_of(order, step), receive->communicator,
                                                   (int32_t)step_arg(step, FINISH_PEER),
                                                   (int32_t)step_arg(step, FINISH_TAG)});
    uint64_t serial = step_arg(step, FINISH_SERIAL);
    Send *send;
    while ((send = g_queue_peek_head(&channel->sends)) && send->serial && send->serial < serial)
        free_send(g_queue_pop_head(&channel->sends));
    if (!send || (serial && send->serial > serial) || order->is_misaligned) {
        precedence_acquire_all(order->precedence, step->thread);
        return;
    }
    bool is_taken = step_arg(step, FINISH_FLAGS) & FINISHED_RECEIVE;
    const Send *latest = channel->sends.length > 1 && was_overtaken(order, channel, receive->number)
                             ? g_queue_peek_tail(&channel->sends)
                             : send;
    precedence_acquire(order->precedence, step->thread, latest->clock);
    if (order->options->on_race) {
        send->rival.taken_at = receive->site;
        contest_all(order, channel, send,
                    receive->peer == PEER_ANY || !is_taken ? UINT64_MAX : receive->number);
        if (receive->peer == PEER_ANY)
            add_candidate(order, step, receive, send, channel->source);
    }
    if (is_taken)
        free_send(g_queue_pop_head(&channel->sends));
}

static Collective *collective_of(MpiOrder *order, const Request *request) {
    uint64_t key = channel_key(request->communicator, 0, 0) + request->serial;
    Collective *collective = g_hash_table_lookup(order->collectives, &key);
    if (!collective) {
        collective = g_memdup2(&(Collective){.key = key}, sizeof *collective);
        g_hash_table_insert(order->collectives, &collective->key, collective);
    }
    return collective;
}

static bool is_another_root(const Step *step, const Request *request) {
    return request->peer >= 0 && request->peer != step->thread->record.rank;
}

static void start_collective(MpiOrder *order, const Step *step, const Request *request) {
    Collective *collective = collective_of(order, request);
    collective->arrivals++;
    if (request->kind == START_ONE_TO_ALL && is_another_root(step, request))
        return;
    collective->has_root |= request->kind == START_ONE_TO_ALL && request->peer >= 0;
    precedence_release(order->precedence, step->thread, &collective->clock);
}

static void finish_collective(MpiOrder *order, const Step *step, const Request *request) {
    Collective *collective = collective_of(order, request);
    uint32_t size = mpi_communicator(order->world, request->communicator)->size;
    bool needs_others = request->kind != START_ALL_TO_ONE || !is_another_root(step, request);
    if (needs_others && request->serial && (collective->has_root || collective->arrivals >= size))
        precedence_acquire(order->precedence, step->thread, collective->clock);
    else if (needs_others)
        precedence_acquire_all(order->precedence, step->thread);
    if (++collective->departures >= size)
        g_hash_table_remove(order->collectives, &collective->key);
}

/* The receive had been posted, but when is not known. */
static void finish_synchronous_send(MpiOrder *order, const Step *step, const Request *request) {
    uint32_t receiver = peer_of(order, step, request->peer);
    const GPtrArray *threads = receiver == NOT_IN_TRACE ? NULL : mpi_rank(order->world, receiver)->threads;
    VectorClock *clock = NULL;
    for (guint i = 0; threads && i < threads->len; i++)
        precedence_release(order->precedence, threads->pdata[i], &clock);
    if (!clock)
        precedence_acquire_all(order->precedence, step->thread);
    precedence_acquire(order->precedence, step->thread, clock);
    vector_clock_unref(clock);
}

static void start(MpiOrder *order, const Step *step) {
    Request request = {step_arg(step, START_OPERATION),
                       step_arg(step, START_SERIAL),
                       mpi_communicator_of(order->world, step_arg(step, START_OBJECT)),
                       call_site(step),
                       (int32_t)step_arg(step, START_PEER),
                       (int32_t)step_arg(step, START_TAG),
                       step_arg(step, START_KIND) & START_KIND_MASK};
    if (request.communicator == NOT_IN_TRACE)
        return;
    if (request.kind >= START_BARRIER)
        start_collective(order, step, &request);
    else if (request.kind != START_RECEIVE)
        start_send(order, step, &request);
    GQueue *requests = &order->requests[rank_of(order, step)];
    if (requests->length == MOST_REQUESTS)
        g_free(g_queue_pop_head(requests));
    g_queue_push_tail(requests, g_memdup2(&request, sizeof request));
    if (step_shape(step) == SHAPE_BEGIN && !(step_arg(step, START_KIND) & STARTED_ONLY))
        order->blocking[step->thread->index] = request.number + 1;
}

/* Requests mostly finish in the order of their starts, or at once. */
static Request *take_request(GQueue *requests, uint64_t number) {
    for (GList *front = requests->head, *back = requests->tail; front;
         front = front->next, back = back->prev) {
        GList *link = ((const Request *)front->data)->number == number ? front : back;
        Request *request = link->data;
        if (request->number == number) {
            g_queue_delete_link(requests, link);
            return request;
        }
    }
    return NULL;
}

/* A probe has no start, so its finish says what it asked for. */
static Request request_of_finish(const MpiOrder *order, const Step *step, uint64_t object) {
    uint64_t flags = step_arg(step, FINISH_FLAGS);
    return (Request){.number = step_arg(step, FINISH_OPERATION),
                     .communicator = mpi_communicator_of(order->world, object),
                     .site = call_site(step),
                     .peer = flags & FINISHED_ANY_SOURCE ? PEER_ANY : (int32_t)step_arg(step, FINISH_PEER),
                     .tag = flags & FINISHED_ANY_TAG ? TAG_ANY : (int32_t)step_arg(step, FINISH_TAG)};
}

static void finish(MpiOrder *order, const Step *step, uint64_t number, uint64_t object) {
    uint64_t flags = step_arg(step, FINISH_FLAGS);
    g_autofree Request *request =
        flags & FINISHED_PROBE ? NULL : take_request(&order->requests[rank_of(order, step)], number);
    if (step->origin != STEP_RECORDED)
        return;
    if (flags & FINISHED_CANCELLED) {
        order->is_misaligned |= !request || request->kind != START_RECEIVE;
    } else if (flags & (FINISHED_RECEIVE | FINISHED_PROBE)) {
        Request receive = request ? *request : request_of_finish(order, step, object);
        finish_receive(order, step, &receive);
    } else if (request && request->kind >= START_BARRIER) {
        finish_collective(order, step, request);
    } else if (request && request->kind == START_SYNCHRONOUS_SEND) {
        finish_synchronous_send(order, step, request);
    }
}

/* Ranks can signal through a window in ways that only its contents show, so each use orders them. */
static void use_window(MpiOrder *order, const Step *step) {
    Call call = step_call(step);
    if (call.detail < ROLE_PUT)
        return;
    VectorClock **clock = clock_at(&order->windows, mpi_communicator_of(order->world, call.object));
    precedence_acquire(order->precedence, step->thread, *clock);
    precedence_release(order->precedence, step->thread, clock);
}

void mpi_order_step(MpiOrder *order, const Step *step) {
    uint64_t *blocking = &order->blocking[step->thread->index];
    if (rank_of(order, step) == NOT_IN_TRACE)
        return;
    if (step->op == OP_MPI_CALL) {
        use_window(order, step);
    } else if (step->op == OP_MPI_FINISH) {
        finish(order, step, step_arg(step, FINISH_OPERATION), step_arg(step, FINISH_OBJECT));
    } else if (step_shape(step) != SHAPE_END) {
        if (step->origin == STEP_RECORDED)
            start(order, step);
    } else if (*blocking || step_arg(step, FINISH_FLAGS)) {
        finish(order, step, *blocking - 1, step_call(step).object);
        *blocking = 0;
    }
}

void mpi_order_end(MpiOrder *order) {
    for (guint i = 0; order->options->on_race && i < order->channels->len; i++) {
        const Channel *channel = order->channels->pdata[i];
        /* A receive that is still under way may have claimed it. */
        if (channel->sends.head && !was_overtaken(order, channel, UINT64_MAX))
            contest_all(order, channel, channel->sends.head->data, UINT64_MAX);
    }
}

MpiOrder *mpi_order_new(Analysis *analysis, Precedence *precedence, const PrecedenceOptions *options) {
    const MpiWorld *world = mpi_world_of(analysis);
    MpiOrder order = {precedence,
                      options,
                      world,
                      g_new0(GQueue, world->ranks->len),
                      g_new0(uint64_t, analysis->trace->threads->len),
                      g_ptr_array_new_with_free_func(free_channel),
                      .collectives =
                          g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_collective)};
    return g_memdup2(&order, sizeof order);
}

void mpi_order_free(MpiOrder *order) {
    for (guint i = 0; i < order->world->ranks->len; i++)
        g_queue_clear_full(&order->requests[i], g_free);
    g_free(order->requests);
    g_free(order->blocking);
    g_ptr_array_unref(order->channels);
    idmap_clear(&order->channels_by_key);
    g_hash_table_unref(order->collectives);
    idmap_clear_full(&order->windows, vector_clock_unref);
    idmap_clear_full(&order->candidates, (GDestroyNotify)g_array_unref);
    g_free(order);
}
