/* Both ends of whatever passes are filed under one key, and sorted. Each key's departures then come first,
 * and its arrivals are counted off against them.
 */
#include "join/passages.h"

#include "analysis/losses.h"
#include "analysis/mpi/messages.h"
#include "files/sorter.h"
#include "store/merge.h"
#include "wire/io.h"
#include "wire/mpi.h"

#include <xxhash.h>

typedef enum Medium {
    MEDIUM_STREAM,  /* a byte arrives after the write that holds it began */
    MEDIUM_CHANNEL, /* the same, with a byte for each message */
    MEDIUM_BARRIER  /* nobody leaves before the last has come */
} Medium;

typedef struct End {
    Moment moment;
    int64_t bytes;
    Medium medium;
    bool arrives;
} End;

typedef struct Filing {
    Trace *trace;
    Sorter *sorter;
    IdMap connections; /* how many a socket's identity has had */
    IdMap barriers;    /* the key of the one that a thread is in */
} Filing;

static void file_end(Filing *filing, uint64_t key, End end) {
    *(End *)sorter_add(filing->sorter, (int64_t)key, end.arrives, sizeof end) = end;
}

static uint64_t pair_key(Medium medium, uint64_t first, uint64_t second) {
    return XXH3_64bits_withSeed((const uint64_t[]){first, second}, 2 * sizeof first, medium);
}

/* Only a connection that was seen from its start has bytes that can be counted. */
static void file_transfer(Filing *filing, const Step *step) {
    Call call = step_call(step);
    const Object *socket = trace_object(filing->trace, call.object);
    uint64_t connection = idmap_get(&filing->connections, (uint64_t)socket->identity);
    if (socket->kind != OBJECT_STREAM_SOCKET || !connection || call.result <= 0 ||
        (call.outcome & TRANSFER_ASIDE))
        return;
    bool arrives = step->op == OP_READ;
    file_end(filing,
             pair_key(MEDIUM_STREAM, (uint64_t)(arrives ? socket->identity : socket->peer), connection),
             (End){{step->thread, arrives ? step->time : step_start(step)},
                   MIN(call.result, INT32_MAX),
                   MEDIUM_STREAM,
                   arrives});
}

static void count_connection(Filing *filing, const Step *step) {
    const Object *socket = trace_object(filing->trace, (uint32_t)step_call(step).outcome);
    if (identity_kind((uint64_t)socket->identity) == IDENTITY_NETWORK)
        ++*idmap_at(&filing->connections, (uint64_t)socket->identity);
}

static void file_handoff(Filing *filing, const Step *step) {
    const char *name = trace_site(filing->trace, step->site)->name;
    file_end(filing, pair_key(MEDIUM_CHANNEL, XXH3_64bits(name, strlen(name)), step_arg(step, 0)),
             (End){{step->thread, step->time}, 1, MEDIUM_CHANNEL, step->op == OP_RECEIVE});
}

/* A reduction to all is a barrier too, unless it is of nothing. Other exchanges may leave members out. */
static bool holds_all_members(const Trace *trace, const Step *step) {
    uint64_t kind = step_arg(step, START_KIND);
    return step_arg(step, START_SERIAL) != 0 &&
           (kind == START_BARRIER || (kind == START_ALL_TO_ALL && step_arg(step, START_BYTES) > 0 &&
                                      g_str_equal(trace_site(trace, step->site)->name, "MPI_Allreduce")));
}

static void file_collective(Filing *filing, const Step *step) {
    uint64_t *key = idmap_at(&filing->barriers, step->thread->id);
    bool leaves = step_shape(step) == SHAPE_END;
    if (!leaves) {
        const Object *communicator = trace_object(filing->trace, (uint32_t)step_arg(step, START_OBJECT));
        *key = step_shape(step) == SHAPE_BEGIN && holds_all_members(filing->trace, step)
                   ? pair_key(MEDIUM_BARRIER, (uint64_t)communicator->identity, step_arg(step, START_SERIAL))
                   : 0;
    }
    if (*key && (!leaves || (step_has_result(step) && step_call(step).result >= 0)))
        file_end(filing, *key, (End){{step->thread, step->time}, 0, MEDIUM_BARRIER, leaves});
}

static void file_ends(Trace *trace, Sorter *sorter) {
    Losses losses;
    losses_init(&losses, trace);
    OpSet counted = OP_BIT(OP_READ) | OP_BIT(OP_WRITE) | OP_BIT(OP_CONNECT) | OP_BIT(OP_ACCEPT) |
                    OP_BIT(OP_SEND) | OP_BIT(OP_RECEIVE);
    /* What is counted off goes wrong after a loss. */
    int64_t lossless_until_ns = losses.next_ns;
    losses_clear(&losses);
    Filing filing = {trace, sorter};
    Selection whole = trace_whole(trace);
    g_autoptr(Merge) merge = merge_new(trace, &whole, 1 << LANE_PROGRAM, counted | OP_BIT(OP_MPI_COLLECTIVE));
    for (const Step *step; (step = merge_next(merge));) {
        if (step->op == OP_MPI_COLLECTIVE)
            file_collective(&filing, step);
        else if (!step_has_result(step) || step->time >= lossless_until_ns)
            continue;
        else if (step->op == OP_READ || step->op == OP_WRITE)
            file_transfer(&filing, step);
        else if (step->op == OP_SEND || step->op == OP_RECEIVE)
            file_handoff(&filing, step);
        else
            count_connection(&filing, step);
    }
    idmap_clear(&filing.connections);
    idmap_clear(&filing.barriers);
}

/* The ends under one key. */
typedef struct Group {
    const PassageVisitor *visitor;
    GArray *departures; /* of End, whose `bytes` count all that left before it too */
    guint next;
    int64_t arrived_bytes;
    bool is_ambiguous; /* several clocks sent, so their order is unknown */
} Group;

static End *departure_at(const Group *group, guint index) {
    return &g_array_index(group->departures, End, index);
}

static uint32_t clock_of(const Group *group, const End *end) {
    return group->visitor->clock_of(group->visitor->context, end->moment.thread);
}

static void depart(Group *group, End end) {
    End *last = group->departures->len ? departure_at(group, group->departures->len - 1) : NULL;
    bool is_same_clock = last && clock_of(group, last) == clock_of(group, &end);
    if (end.medium == MEDIUM_BARRIER && is_same_clock) {
        last->moment = last->moment.ns > end.moment.ns ? last->moment : end.moment;
        return;
    }
    group->is_ambiguous |= last && !is_same_clock;
    end.bytes += last ? last->bytes : 0;
    g_array_append_val(group->departures, end);
}

/* Tying every member to a few that change with each barrier keeps the work linear in their number. */
static void leave_barrier(Group *group, const End *end) {
    enum {
        TIED_TO = 8
    };
    const PassageVisitor *visitor = group->visitor;
    guint count = group->departures->len;
    for (guint i = 0; i < MIN(count, TIED_TO); i++)
        visitor->passage(visitor->context, departure_at(group, group->next++ % count)->moment, end->moment);
}

static void arrive(Group *group, const End *end) {
    group->arrived_bytes += end->bytes;
    while (group->next < group->departures->len &&
           departure_at(group, group->next)->bytes < group->arrived_bytes)
        group->next++;
    if (group->next < group->departures->len && !group->is_ambiguous)
        group->visitor->passage(group->visitor->context, departure_at(group, group->next)->moment,
                                end->moment);
}

static void visit_mpi_messages(Trace *trace, const PassageVisitor *visitor) {
    g_autoptr(Analysis) analysis = analysis_new(trace, trace_whole(trace));
    g_autoptr(MpiMessages) messages = mpi_messages_new(analysis);
    for (const Message *message; (message = mpi_messages_next(messages));) {
        if (message->sender.thread && message->receiver.thread && message->exact)
            visitor->passage(visitor->context, (Moment){message->sender.thread, message->sender.time},
                             (Moment){message->receiver.thread, message->receiver.time});
    }
}

gboolean each_passage(Trace *trace, const PassageVisitor *visitor, GError **error) {
    visit_mpi_messages(trace, visitor);
    g_autoptr(Sorter) sorter = sorter_new(SORTER_RUN_BYTES);
    g_autoptr(GArray) departures = g_array_new(FALSE, FALSE, sizeof(End));
    file_ends(trace, sorter);
    Group group = {visitor, departures};
    int64_t key = 0;
    for (const SortedItem *item; (item = sorter_next(sorter)); key = item->key) {
        const End *end = item->bytes;
        if (item->key != key)
            group = (Group){visitor, g_array_set_size(departures, 0)};
        if (!end->arrives)
            depart(&group, *end);
        else
            (end->medium == MEDIUM_BARRIER ? leave_barrier : arrive)(&group, end);
    }
    return sorter_check(sorter, error);
}
