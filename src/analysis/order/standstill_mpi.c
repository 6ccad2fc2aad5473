/* What the ranks that hang in MPI are waiting for. An operation whose other end has been started needs
 * nobody: it is only slow. */
#include "analysis/mpi/mpi_reader.h"
#include "analysis/order/hazards.h"
#include "analysis/order/standstill.h"
#include "analysis/workers.h"
#include "store/names.h"

enum {
    /* A shorter transfer whose two ends are there is over, though a call that waits for more has not said so.
     */
    SLOW_TRANSFER_BYTES = 1 << 20
};

/* The last operation of a channel, or on a communicator. */
typedef struct Latest {
    uint64_t serial;
    int64_t bytes;
    uint32_t communicator;
    uint32_t site;
    int32_t peer;
    int32_t tag;
    uint32_t sender;
} Latest;

typedef struct RankEnd {
    IdMap sends; /* by channel_key, 1 + a position in `latest`; collectives have no peer */
    GArray *latest;
    IdMap received;     /* by channel_key, the highest serial */
    GArray *unfinished; /* of Operation */
    GArray *unread;     /* of Latest: the channels to this rank that have a message in them */
    IdMap open_calls;   /* thread -> 1 + the start of the call that it never left */
    uint32_t need;      /* for any of its threads to go on */
} RankEnd;

typedef struct Hang {
    const MpiWorld *world;
    Standstill *standstill;
    RankEnd *ranks;
    GArray **members; /* of each communicator, as ranks; null where there are none */
    IdMap groups;     /* 1 + the need of a communicator's members, or of those that a collective lacks */
} Hang;

static uint64_t key_of(const Operation *operation) {
    return operation_is_collective(operation)
               ? channel_key(operation->communicator, PEER_NONE, 0)
               : channel_key(operation->communicator, operation->peer, operation->tag);
}

static void note_start(void *context, Operation *operation) {
    RankEnd *end = context;
    uint64_t *place = idmap_at(&end->sends, key_of(operation));
    if (*place == 0)
        *place = g_array_set_size(end->latest, end->latest->len + 1)->len;
    g_array_index(end->latest, Latest, *place - 1) =
        (Latest){operation->serial,
                 operation->bytes,
                 operation->communicator,
                 operation->start.site,
                 operation_is_collective(operation) ? PEER_NONE : operation->peer,
                 .tag = operation->tag};
}

static void note_finish(void *context, const Operation *operation, G_GNUC_UNUSED const Party *at) {
    RankEnd *end = context;
    if (operation->flags & OPERATION_UNFINISHED) {
        g_array_append_vals(end->unfinished, operation, 1);
    } else if (operation->flags & FINISHED_RECEIVE) {
        uint64_t *serial = idmap_at(&end->received, key_of(operation));
        *serial = MAX(*serial, operation->serial);
    }
}

static void note_call(void *context, const MpiCall *call) {
    RankEnd *end = context;
    if (call->open && call->may_wait)
        *idmap_at(&end->open_calls, call->start.thread->id) = (uint64_t)call->start.time + 1;
}

static void read_rank(void *context, G_GNUC_UNUSED guint worker, size_t rank) {
    static const MpiListener listener = {note_start, note_finish, note_call};
    Hang *hang = context;
    RankEnd *end = &hang->ranks[rank];
    end->latest = g_array_new(FALSE, FALSE, sizeof(Latest));
    end->unread = g_array_new(FALSE, FALSE, sizeof(Latest));
    end->unfinished = g_array_new(FALSE, FALSE, sizeof(Operation));
    g_autoptr(MpiReader) reader = mpi_reader_new(hang->world, (uint32_t)rank, &listener, end);
    while (mpi_reader_advance(reader))
        continue;
}

static uint32_t peer_of(const Hang *hang, uint32_t rank, int32_t number) {
    return mpi_rank_numbered(hang->world, mpi_rank(hang->world, rank)->job, number);
}

static uint64_t received_from(const Hang *hang, uint32_t receiver, uint32_t sender, uint32_t communicator,
                              int32_t tag) {
    uint64_t key = channel_key(communicator, mpi_rank(hang->world, sender)->number, tag);
    return idmap_get(&hang->ranks[receiver].received, key);
}

static void add_rank(Hang *hang, uint32_t rank, const Blocked *threads) {
    RankEnd *end = &hang->ranks[rank];
    const GPtrArray *own = mpi_rank(hang->world, rank)->threads;
    end->need = standstill_add(hang->standstill, NEEDS_ANY);
    for (guint i = 0; i < own->len; i++) {
        const TraceThread *thread = own->pdata[i];
        if (thread->record.ending != THREAD_EXITED || threads[thread->index].op != OP_NONE)
            standstill_link(hang->standstill, end->need, thread->index);
    }
    for (guint i = 0; i < end->latest->len; i++) {
        Latest sent = g_array_index(end->latest, Latest, i);
        uint32_t receiver = peer_of(hang, rank, sent.peer);
        sent.sender = rank;
        if (receiver != NOT_IN_TRACE &&
            sent.serial > received_from(hang, receiver, rank, sent.communicator, sent.tag))
            g_array_append_val(hang->ranks[receiver].unread, sent);
    }
}

static void find_members(Hang *hang) {
    const Trace *trace = hang->world->trace;
    g_auto(IdMap) ranks = {0};
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceThread *thread = trace->threads->pdata[i];
        if (hang->world->rank_of_thread[i] != NOT_IN_TRACE)
            *idmap_at(&ranks, (uint64_t)thread->process->id) = hang->world->rank_of_thread[i] + 1;
    }
    for (guint i = 0; i < trace->objects->len; i++) {
        const Object *object = trace->objects->pdata[i];
        uint32_t communicator = mpi_communicator_of(hang->world, (uint64_t)object->id);
        uint32_t rank = (uint32_t)idmap_get(&ranks, (uint64_t)object->process) - 1;
        if (communicator == NOT_IN_TRACE || rank == NOT_IN_TRACE)
            continue;
        if (!hang->members[communicator])
            hang->members[communicator] = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        g_array_append_val(hang->members[communicator], rank);
    }
}

/* A member that is in another collective in its place has not come either. */
static bool has_come(const Hang *hang, uint32_t rank, const Operation *collective) {
    const RankEnd *end = &hang->ranks[rank];
    uint64_t place = idmap_get(&end->sends, key_of(collective));
    const Latest *latest = place ? &g_array_index(end->latest, Latest, place - 1) : NULL;
    if (!latest || latest->serial != collective->serial)
        return latest && latest->serial > collective->serial;
    return strcmp(trace_site_name(hang->world->trace, latest->site),
                  trace_site_name(hang->world->trace, collective->start.site)) == 0;
}

/* The members that a collective lacks, or without one, any member. */
static uint32_t need_of_members(Hang *hang, uint32_t communicator, const Operation *collective) {
    uint64_t name = collective ? g_str_hash(trace_site_name(hang->world->trace, collective->start.site)) : 0;
    uint64_t *known = idmap_at(&hang->groups,
                               hash_pair(hash_pair(communicator, collective ? collective->serial : 0), name));
    if (*known)
        return (uint32_t)*known - 1;
    bool needs_all =
        collective && (collective->kind == START_BARRIER || collective->kind == START_ALL_TO_ALL);
    uint32_t need = standstill_add(hang->standstill, needs_all ? NEEDS_ALL : NEEDS_ANY);
    *known = need + 1;
    const GArray *members = hang->members[communicator];
    if (!members || (!needs_all && members->len < mpi_communicator(hang->world, communicator)->size))
        return need;
    for (guint i = 0; i < members->len; i++) {
        uint32_t rank = g_array_index(members, uint32_t, i);
        if (!collective || !has_come(hang, rank, collective))
            standstill_link(hang->standstill, need, hang->ranks[rank].need);
    }
    return need;
}

static bool accepts(const Operation *receive, uint32_t communicator, int32_t source, int32_t tag) {
    return receive->kind == START_RECEIVE && receive->communicator == communicator &&
           (receive->peer == PEER_ANY || receive->peer == source) &&
           (receive->tag == TAG_ANY || receive->tag == tag);
}

/* The length of the message if both of its ends have been started, and otherwise -1. */
static int64_t matched_bytes(const Hang *hang, uint32_t rank, const Operation *operation) {
    const GArray *unread = hang->ranks[rank].unread;
    for (guint i = 0; operation->kind == START_RECEIVE && i < unread->len; i++) {
        const Latest *sent = &g_array_index(unread, Latest, i);
        if (accepts(operation, sent->communicator, mpi_rank(hang->world, sent->sender)->number, sent->tag))
            return sent->bytes;
    }
    uint32_t peer = peer_of(hang, rank, operation->peer);
    if (operation->kind == START_RECEIVE || operation_is_collective(operation) || peer == NOT_IN_TRACE)
        return -1;
    if (operation->kind == START_BUFFERED_SEND ||
        operation->serial <= received_from(hang, peer, rank, operation->communicator, operation->tag))
        return 0;
    const GArray *posted = hang->ranks[peer].unfinished;
    for (guint i = 0; i < posted->len; i++) {
        if (accepts(&g_array_index(posted, Operation, i), operation->communicator,
                    mpi_rank(hang->world, rank)->number, operation->tag))
            return operation->bytes;
    }
    return -1;
}

static uint32_t need_of(Hang *hang, uint32_t rank, const Operation *operation) {
    if (operation_is_collective(operation))
        return need_of_members(hang, operation->communicator, operation);
    if (operation->peer == PEER_ANY)
        return need_of_members(hang, operation->communicator, NULL);
    uint32_t peer = peer_of(hang, rank, operation->peer);
    return peer == NOT_IN_TRACE ? standstill_add(hang->standstill, NEEDS_ALL) : hang->ranks[peer].need;
}

static char *awaited_text(const Operation *operation) {
    if (operation_is_collective(operation))
        return NULL;
    g_autofree char *tag = operation->tag == TAG_ANY
                               ? g_strdup("any tag")
                               : g_strdup_printf("tag %" G_GINT64_FORMAT, operation->tag);
    if (operation->kind != START_RECEIVE)
        return g_strdup_printf("rank %d to receive its message with %s", operation->peer, tag);
    return operation->peer == PEER_ANY
               ? g_strdup_printf("a message with %s from any rank", tag)
               : g_strdup_printf("a message with %s from rank %d", tag, operation->peer);
}

/* The trace does not say which requests a call was given, so any of the rank's might end it. */
static void link_operations(Hang *hang, uint32_t rank, Blocked *blocked, uint32_t need) {
    const GArray *unfinished = hang->ranks[rank].unfinished;
    bool is_wait = blocked->op == OP_MPI_CALL;
    guint lacking = 0;
    for (guint i = 0; i < unfinished->len; i++) {
        const Operation *operation = &g_array_index(unfinished, Operation, i);
        bool is_own =
            operation->start.thread == blocked->thread && operation->start.time >= blocked->since_ns;
        if (!is_own && (!is_wait || (operation->flags & OPERATION_BLOCKING)))
            continue;
        int64_t bytes = matched_bytes(hang, rank, operation);
        if (bytes >= SLOW_TRANSFER_BYTES)
            standstill_link(hang->standstill, need, standstill_add(hang->standstill, NEEDS_ALL));
        if (bytes >= 0)
            continue;
        standstill_link(hang->standstill, need, need_of(hang, rank, operation));
        g_free(blocked->awaited);
        blocked->awaited = lacking++ == 0 ? awaited_text(operation) : NULL;
    }
}

static void link_thread(Hang *hang, Blocked *blocked) {
    uint32_t rank = hang->world->rank_of_thread[blocked->thread->index];
    if (idmap_get(&hang->ranks[rank].open_calls, blocked->thread->id) != (uint64_t)blocked->since_ns + 1)
        return;
    uint32_t need = standstill_add(hang->standstill, NEEDS_ANY);
    standstill_link(hang->standstill, blocked->thread->index, need);
    uint32_t communicator = mpi_communicator_of(hang->world, blocked->call.object);
    /* A probe has no start to say whose message it wants. */
    if (!strstr(trace_site_name(hang->world->trace, blocked->site), "robe"))
        link_operations(hang, rank, blocked, need);
    else if (communicator != NOT_IN_TRACE)
        standstill_link(hang->standstill, need, need_of_members(hang, communicator, NULL));
}

static bool hangs_in_mpi(const MpiWorld *world, const Blocked *blocked) {
    return (OP_BIT(blocked->op) & OPS_MPI) && blocked->until_ns - blocked->since_ns >= LONG_WAIT_NS &&
           (blocked->op != OP_MPI_CALL || blocked->call.detail == ROLE_WAIT) &&
           world->rank_of_thread[blocked->thread->index] != NOT_IN_TRACE;
}

static void clear_hang(Hang *hang) {
    for (RankEnd *end = hang->ranks; end < hang->ranks + hang->world->ranks->len; end++) {
        idmap_clear(&end->sends);
        idmap_clear(&end->received);
        idmap_clear(&end->open_calls);
        g_array_unref(end->latest);
        g_array_unref(end->unfinished);
        g_array_unref(end->unread);
    }
    for (guint i = 0; i < hang->world->communicators->len; i++)
        g_clear_pointer(&hang->members[i], g_array_unref);
    g_free(hang->ranks);
    g_free(hang->members);
    idmap_clear(&hang->groups);
}

void standstill_add_mpi(Standstill *standstill, Analysis *analysis, Blocked *threads) {
    const MpiWorld *world = mpi_world_of(analysis);
    guint count = analysis->trace->threads->len;
    guint first = 0;
    while (first < count && !hangs_in_mpi(world, &threads[first]))
        first++;
    if (first == count)
        return;
    Hang hang = {world, standstill, g_new0(RankEnd, world->ranks->len),
                 .members = g_new0(GArray *, world->communicators->len)};
    workers_run(workers_for(world->ranks->len), world->ranks->len, read_rank, &hang);
    find_members(&hang);
    for (uint32_t rank = 0; rank < world->ranks->len; rank++)
        add_rank(&hang, rank, threads);
    for (guint i = first; i < count; i++) {
        if (hangs_in_mpi(world, &threads[i]))
            link_thread(&hang, &threads[i]);
    }
    clear_hang(&hang);
}
