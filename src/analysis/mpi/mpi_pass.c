#include "analysis/mpi/mpi_pass.h"

#include "analysis/mpi/mpi_inbox.h"

enum {
    /* No MPI waits for the receiver of a message this small, unless its buffers have run full. */
    SURELY_EAGER_BYTES = 1024,
    /* It sets the rounds of collectives apart from those of barriers among threads. */
    ROUND_OF_MPI_SHIFT = 63
};

/* Something on another rank that one operation had to wait for, or may have. */
typedef struct Need {
    Party start;
    NodeKind kind;
    uint32_t object;
    uint64_t round;
    bool is_doubtful; /* it may have come during the call by chance */
} Need;

/* The finishes in a thread's present call. */
typedef struct Needs {
    Need latest;
    bool has_finish;
    int64_t first_ns;
    uint64_t first_ordinal;
    int64_t bytes;
    Party *others;
    size_t other_count;
    size_t other_capacity;
} Needs;

struct MpiPass {
    const Rank *rank;
    const OutcomeListener *listener;
    void *context;
    MpiReader *reader;
    Inbox *inbox;
    Needs *needs; /* for each of the rank's threads */
};

/* A wide load of what was just stored a member at a time would stall, and so would a plain assignment. */
static inline void party_copy(Party *to, const volatile Party *from) {
    to->thread = from->thread;
    to->time = from->time;
    to->ordinal = from->ordinal;
    to->site = from->site;
}

static void look_up_partner(void *context, Operation *operation) {
    MpiPass *pass = context;
    Needs *needs = &pass->needs[thread_place(pass->rank->threads, operation->start.thread)];
    needs->bytes = add_capped(needs->bytes, operation->bytes);
    if (!operation_is_collective(operation)) {
        operation->partner = inbox_receive_of(pass->inbox, operation);
        return;
    }
    Meeting meeting = inbox_meeting_of(pass->inbox, operation);
    bool is_rooted = operation->kind == START_ONE_TO_ALL || operation->kind == START_ALL_TO_ONE;
    operation->partner = is_rooted && operation->peer != pass->rank->number ? meeting.root : meeting.last;
    operation->arrivals = meeting.arrivals;
}

static inline void keep_as_other(Needs *needs, const Need *need) {
    if (!need->start.thread || need->is_doubtful)
        return;
    if (needs->other_count == needs->other_capacity)
        needs->others = g_renew(Party, needs->others, needs->other_capacity = 2 * needs->other_capacity + 8);
    party_copy(&needs->others[needs->other_count++], &need->start);
}

/* In an exchange, a peer posts its receive just after its send, which must not make it a late receiver. */
static inline bool outranks(const Need *need, const Need *other) {
    if (!need->start.thread || !other->start.thread)
        return need->start.thread || (!other->start.thread && need->kind != NODE_SEND);
    if (need->is_doubtful != other->is_doubtful && need->start.thread == other->start.thread)
        return other->is_doubtful;
    return need->start.time > other->start.time;
}

static inline void copy_need(Need *to, const Need *from) {
    party_copy(&to->start, &from->start);
    to->kind = from->kind;
    to->object = from->object;
    to->round = from->round;
    to->is_doubtful = from->is_doubtful;
}

static inline void add_need(Needs *needs, const Need *need) {
    if (!needs->has_finish) {
        needs->has_finish = true;
        copy_need(&needs->latest, need);
    } else if (outranks(need, &needs->latest)) {
        keep_as_other(needs, &needs->latest);
        copy_need(&needs->latest, need);
    } else {
        keep_as_other(needs, need);
    }
}

static inline void give_message(const MpiPass *pass, const Operation *operation, const Party *sender,
                                const Party *receiver, int64_t bytes) {
    /* The low bits set it apart from every identity, and from the channels of weft.h. */
    Message message = {.bytes = bytes,
                       .object = operation->object,
                       .channel = (uint64_t)operation->communicator << 8 | 1 << 7,
                       .tag = operation->tag,
                       .has_tag = true,
                       .exact = !(operation->flags & OPERATION_UNSURE)};
    party_copy(&message.sender, sender);
    party_copy(&message.receiver, receiver);
    if (pass->listener->message)
        pass->listener->message(pass->context, &message, operation);
}

static void finish_receive(const MpiPass *pass, const Operation *receive, const Party *at, Need *need) {
    int64_t bytes = receive->bytes;
    need->kind = NODE_RECEIVE;
    if (receive->flags & (FINISHED_RECEIVE | FINISHED_PROBE))
        need->start = inbox_send_of(pass->inbox, receive, &bytes);
    if (receive->flags & FINISHED_RECEIVE)
        give_message(pass, receive, &need->start, at, bytes);
}

static void finish_send(const MpiPass *pass, const Operation *send, Need *need) {
    need->kind = NODE_SEND;
    need->is_doubtful = send->kind != START_SYNCHRONOUS_SEND;
    if (G_UNLIKELY(!send->partner.thread) && !(send->flags & (FINISHED_CANCELLED | OPERATION_REFUSED)))
        give_message(pass, send, &send->start, &(Party){0}, send->bytes);
    bool is_eager =
        need->is_doubtful && !(send->flags & OPERATION_BLOCKING) && send->bytes <= SURELY_EAGER_BYTES;
    if (send->kind != START_BUFFERED_SEND && !is_eager)
        party_copy(&need->start, &send->partner);
}

static void finish_collective(const MpiPass *pass, const Operation *collective, Need *need) {
    bool is_root = collective->peer == pass->rank->number;
    bool needs_all = collective->kind == START_BARRIER || collective->kind == START_ALL_TO_ALL ||
                     collective->kind == START_SETUP;
    need->start = collective->partner;
    need->kind = collective->kind != START_SETUP ? NODE_COLLECTIVE
                 : collective->number == 1       ? NODE_START_UP
                                                 : NODE_SETUP;
    need->is_doubtful = !needs_all && collective->kind != (is_root ? START_ALL_TO_ONE : START_ONE_TO_ALL);
    if (needs_all && collective->flags & OPERATION_BLOCKING)
        need->round = channel_key(collective->communicator, (int32_t)(collective->serial >> 32),
                                  (int32_t)collective->serial) |
                      UINT64_C(1) << ROUND_OF_MPI_SHIFT;
}

static void take_finish(void *context, const Operation *operation, const Party *at) {
    MpiPass *pass = context;
    Need need = {.object = operation->object};
    if (operation_is_collective(operation))
        finish_collective(pass, operation, &need);
    else if (operation->kind == START_RECEIVE)
        finish_receive(pass, operation, at, &need);
    else
        finish_send(pass, operation, &need);
    bool is_unfinished = operation->flags & OPERATION_UNFINISHED;
    if (G_UNLIKELY(is_unfinished) && pass->listener->unfinished && (at->thread || need.kind != NODE_SEND))
        pass->listener->unfinished(pass->context, operation, at->site);
    if (!at->thread)
        return;
    Needs *needs = &pass->needs[thread_place(pass->rank->threads, at->thread)];
    if (operation->flags & FINISHED_RECEIVE)
        needs->bytes = add_capped(needs->bytes, operation->bytes);
    /* What is stamped after the finish was not needed, or comes from a clock that is ahead. */
    if (is_unfinished || need.start.time > at->time || (need.start.thread == at->thread && !need.round))
        need = (Need){.kind = need.kind, .object = need.object};
    if (!needs->has_finish) {
        needs->first_ns = at->time;
        needs->first_ordinal = at->ordinal;
    }
    add_need(needs, &need);
}

static void take_call(void *context, const MpiCall *call) {
    MpiPass *pass = context;
    Needs *needs = &pass->needs[thread_place(pass->rank->threads, call->start.thread)];
    Outcome outcome = {call, NODE_RECEIVE, call->object};
    outcome.bytes = add_capped(needs->bytes, call->window_bytes);
    needs->bytes = 0;
    if (needs->has_finish) {
        const Need *need = &needs->latest;
        outcome.kind = need->kind;
        outcome.object = need->object;
        outcome.others = needs->others;
        outcome.other_count = needs->other_count;
        outcome.round = need->round;
        if (!need->is_doubtful || need->start.time > call->start.time)
            party_copy(&outcome.cause, &need->start);
        needs->has_finish = false;
        needs->other_count = 0;
    }
    outcome.blocked = outcome_late_ns(&outcome) > 0 ||
                      (call->may_wait && (call->open || call->end_ns - call->start.time >= BRIEF_NS));
    bool is_order = !outcome.blocked && (outcome.cause.thread || outcome.other_count > 0);
    outcome.time_ns = is_order ? needs->first_ns : call->end_ns;
    outcome.ordinal = is_order ? needs->first_ordinal : call->end_ordinal;
    if (pass->listener->call)
        pass->listener->call(pass->context, &outcome);
}

MpiPass *mpi_pass_new(const Mail *mail, uint32_t rank, const OutcomeListener *listener, void *context) {
    static const MpiListener own = {look_up_partner, take_finish, take_call};
    MpiPass *pass = g_new(MpiPass, 1);
    *pass = (MpiPass){mpi_rank(mail->world, rank),
                      listener,
                      context,
                      mpi_reader_new(mail->world, rank, &own, pass),
                      inbox_new(mail, rank),
                      g_new0(Needs, mpi_rank(mail->world, rank)->threads->len)};
    return pass;
}

void mpi_pass_free(MpiPass *pass) {
    for (guint i = 0; i < pass->rank->threads->len; i++)
        g_free(pass->needs[i].others);
    g_free(pass->needs);
    inbox_free(pass->inbox);
    mpi_reader_free(pass->reader);
    g_free(pass);
}

bool mpi_pass_advance(MpiPass *pass) {
    return mpi_reader_advance(pass->reader);
}
