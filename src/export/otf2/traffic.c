#include "export/otf2/traffic.h"

#include "analysis/mpi/messages.h"
#include "store/names.h"

typedef struct Started {
    uint64_t operation;
    uint64_t words[START_WORDS];
    OTF2_CollectiveOp collective;
} Started;

struct TrafficWriter {
    Analysis *analysis;
    const MpiWorld *world;
    GPtrArray *members; /* by communicator */
    IdMap positions;    /* 1 + the position, by communicator and rank */
    IdMap left_out;     /* the ends of messages whose other end is not selected */
    OTF2_EvtWriter *writer;
    GHashTable *requests; /* a set of Started */
    Step unwritten;       /* the BEGIN of `call`, while its thread is not null */
    Started call;         /* the open span's, if its operation is not 0 */
};

static uint64_t position_key(uint32_t communicator, uint64_t rank) {
    return (uint64_t)communicator << 32 | rank;
}

static int compare_words(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Both groups of an intercommunicator become one. */
static void find_members(TrafficWriter *traffic) {
    const MpiWorld *world = traffic->world;
    g_auto(IdMap) ranks_by_process = {0};
    for (guint i = 0; i < world->trace->threads->len; i++) {
        if (world->rank_of_thread[i] != NOT_IN_TRACE)
            *idmap_at(&ranks_by_process,
                      (uint64_t)((const TraceThread *)world->trace->threads->pdata[i])->process->id) =
                world->rank_of_thread[i] + 1;
    }
    for (guint i = 0; i < world->communicators->len; i++)
        g_ptr_array_add(traffic->members, g_array_new(FALSE, FALSE, sizeof(uint64_t)));
    for (guint i = 0; i < world->trace->objects->len; i++) {
        const Object *object = world->trace->objects->pdata[i];
        uint32_t communicator = mpi_communicator_of(world, (uint64_t)object->id);
        uint64_t rank = idmap_get(&ranks_by_process, (uint64_t)object->process);
        uint64_t member = (uint64_t)membership_position((uint64_t)object->peer) << 32 | (rank - 1);
        if (communicator != NOT_IN_TRACE && rank > 0 &&
            !(*idmap_at(&traffic->positions, position_key(communicator, rank - 1)))++)
            g_array_append_val(traffic->members->pdata[communicator], member);
    }
    for (guint i = 0; i < traffic->members->len; i++) {
        GArray *members = traffic->members->pdata[i];
        g_array_sort(members, compare_words);
        for (guint position = 0; position < members->len; position++) {
            uint64_t rank = g_array_index(members, uint64_t, position) &= UINT32_MAX;
            *idmap_at(&traffic->positions, position_key(i, rank)) = position + 1;
        }
    }
}

static gboolean is_selected(const Selection *selection, const Party *party) {
    return party->thread && party->time >= selection->from_ns && party->time <= selection->to_ns &&
           selection_has_thread(selection, party->thread->id);
}

/* Readers match messages by counting them, so a receive without its send would take another's. */
static void find_halves(TrafficWriter *traffic) {
    const Selection *selection = &traffic->analysis->selection;
    if (selection->from_ns == 0 && selection->threads->len == traffic->world->trace->threads->len)
        return;
    g_autoptr(MpiMessages) messages = mpi_messages_new(traffic->analysis);
    for (const Message *message; (message = mpi_messages_next(messages));) {
        if (is_selected(selection, &message->receiver) && !is_selected(selection, &message->sender))
            *idmap_at(&traffic->left_out, message->receiver.thread->first_event + message->receiver.ordinal) =
                TRUE;
    }
}

TrafficWriter *traffic_writer_new(Analysis *analysis) {
    TrafficWriter *traffic = g_new(TrafficWriter, 1);
    *traffic = (TrafficWriter){analysis, mpi_world_of(analysis),
                               g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                               .requests = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
    find_members(traffic);
    find_halves(traffic);
    return traffic;
}

void traffic_writer_free(TrafficWriter *traffic) {
    g_ptr_array_unref(traffic->members);
    idmap_clear(&traffic->positions);
    idmap_clear(&traffic->left_out);
    g_hash_table_unref(traffic->requests);
    g_free(traffic);
}

const GArray *traffic_writer_members(const TrafficWriter *traffic, uint32_t communicator) {
    return traffic->members->pdata[communicator];
}

void traffic_writer_begin_thread(TrafficWriter *traffic, OTF2_EvtWriter *writer) {
    traffic->writer = writer;
    traffic->call.operation = 0;
    traffic->unwritten.thread = NULL;
    g_hash_table_remove_all(traffic->requests);
}

/* OTF2_UNDEFINED_UINT32 for one that is not in the trace, which is also what a collective without a root has.
 */
static uint32_t position_of(const TrafficWriter *traffic, const Step *step, uint32_t communicator,
                            uint64_t peer) {
    const MpiWorld *world = traffic->world;
    uint32_t rank = mpi_rank_numbered(world, mpi_rank(world, world->rank_of_thread[step->thread->index])->job,
                                      (int32_t)peer);
    return (uint32_t)idmap_get(&traffic->positions, position_key(communicator, rank)) - 1;
}

static StartKind kind_of(const Started *started) {
    return started->words[START_KIND] & START_KIND_MASK;
}

/* FALSE if it can have no finish. */
static gboolean write_start(TrafficWriter *traffic, const Step *step, const Started *started) {
    const uint64_t *words = started->words;
    OTF2_EvtWriter *writer = traffic->writer;
    uint64_t time = (uint64_t)step->time;
    uint32_t communicator = mpi_communicator_of(traffic->world, words[START_OBJECT]);
    gboolean is_request = (words[START_KIND] & STARTED_ONLY) != 0;
    uint32_t peer = position_of(traffic, step, communicator, words[START_PEER]);
    if (communicator == NOT_IN_TRACE)
        return FALSE;
    if (kind_of(started) >= START_BARRIER && is_request)
        OTF2_EvtWriter_NonBlockingCollectiveRequest(writer, NULL, time, started->operation);
    else if (kind_of(started) >= START_BARRIER)
        OTF2_EvtWriter_MpiCollectiveBegin(writer, NULL, time);
    else if (kind_of(started) == START_RECEIVE && is_request)
        OTF2_EvtWriter_MpiIrecvRequest(writer, NULL, time, started->operation);
    else if (kind_of(started) == START_RECEIVE)
        return TRUE;
    else if (peer == OTF2_UNDEFINED_UINT32)
        return FALSE;
    else if (is_request)
        OTF2_EvtWriter_MpiIsend(writer, NULL, time, peer, communicator, (uint32_t)words[START_TAG],
                                words[START_BYTES], started->operation);
    else
        OTF2_EvtWriter_MpiSend(writer, NULL, time, peer, communicator, (uint32_t)words[START_TAG],
                               words[START_BYTES]);
    return TRUE;
}

static void settle_start(TrafficWriter *traffic, const Step *step, Started *started) {
    gboolean is_written = write_start(traffic, step, started);
    gboolean is_request = (started->words[START_KIND] & STARTED_ONLY) != 0;
    if (is_written && is_request)
        g_hash_table_add(traffic->requests, g_memdup2(started, sizeof *started));
    if (!is_written || is_request)
        started->operation = 0;
}

void traffic_writer_look_ahead(TrafficWriter *traffic, const Step *next) {
    if (!traffic->unwritten.thread)
        return;
    if (step_shape(next) == SHAPE_END && (int64_t)step_arg(next, FINISH_RESULT) < 0)
        traffic->call.operation = 0;
    else
        settle_start(traffic, &traffic->unwritten, &traffic->call);
    traffic->unwritten.thread = NULL;
}

static void add_start(TrafficWriter *traffic, const Step *step) {
    Started started = {step_arg(step, START_OPERATION)};
    for (uint32_t i = 0; i < START_WORDS; i++)
        started.words[i] = step_arg(step, i);
    if (kind_of(&started) >= START_BARRIER)
        started.collective =
            otf2_collective_of(trace_site_name(traffic->world->trace, step->site), kind_of(&started));
    if (step_shape(step) == SHAPE_INSTANT) {
        settle_start(traffic, step, &started);
        return;
    }
    traffic->call = started;
    traffic->unwritten = (Step){step->thread, step->time};
}

/* `request` is 0 for a receive that blocked, or whose start was not written. FALSE if it is left out. */
static gboolean write_receive(TrafficWriter *traffic, const Step *step, uint64_t request) {
    uint32_t communicator = mpi_communicator_of(traffic->world, step_call(step).object);
    uint32_t peer = position_of(traffic, step, communicator, step_arg(step, FINISH_PEER));
    uint32_t tag = (uint32_t)step_arg(step, FINISH_TAG);
    uint64_t bytes = step_arg(step, FINISH_BYTES);
    if (peer == OTF2_UNDEFINED_UINT32 ||
        idmap_get(&traffic->left_out, step->thread->first_event + step->ordinal))
        return FALSE;
    if (request)
        OTF2_EvtWriter_MpiIrecv(traffic->writer, NULL, (uint64_t)step->time, peer, communicator, tag, bytes,
                                request);
    else
        OTF2_EvtWriter_MpiRecv(traffic->writer, NULL, (uint64_t)step->time, peer, communicator, tag, bytes);
    return TRUE;
}

static void write_collective_end(TrafficWriter *traffic, const Step *step, const Started *started,
                                 uint64_t request) {
    const uint64_t *words = started->words;
    uint64_t time = (uint64_t)MIN(step->time, traffic->analysis->selection.to_ns);
    uint32_t communicator = mpi_communicator_of(traffic->world, words[START_OBJECT]);
    uint32_t root = position_of(traffic, step, communicator, words[START_PEER]);
    if (request)
        OTF2_EvtWriter_NonBlockingCollectiveComplete(traffic->writer, NULL, time, started->collective,
                                                     communicator, root, words[START_BYTES],
                                                     words[START_BYTES_IN], request);
    else
        OTF2_EvtWriter_MpiCollectiveEnd(traffic->writer, NULL, time, started->collective, communicator, root,
                                        words[START_BYTES], words[START_BYTES_IN]);
}

/* `started` is null if the start was not written. */
static void add_finish(TrafficWriter *traffic, const Step *step, const Started *started) {
    uint64_t request = started && (started->words[START_KIND] & STARTED_ONLY) ? started->operation : 0;
    uint64_t flags = step_arg(step, FINISH_FLAGS);
    if (started && kind_of(started) >= START_BARRIER) {
        write_collective_end(traffic, step, started, request);
        return;
    }
    if (((flags & FINISHED_RECEIVE) && write_receive(traffic, step, request)) || !request)
        return;
    if ((flags & FINISHED_CANCELLED) || kind_of(started) == START_RECEIVE)
        OTF2_EvtWriter_MpiRequestCancelled(traffic->writer, NULL, (uint64_t)step->time, request);
    else
        OTF2_EvtWriter_MpiIsendComplete(traffic->writer, NULL, (uint64_t)step->time, request);
}

void traffic_writer_add(TrafficWriter *traffic, const Step *step) {
    if (step->op == OP_MPI_CALL || traffic->world->rank_of_thread[step->thread->index] == NOT_IN_TRACE)
        return;
    if (step->op == OP_MPI_FINISH) {
        uint64_t operation = step_arg(step, FINISH_OPERATION);
        add_finish(traffic, step, g_hash_table_lookup(traffic->requests, &operation));
        g_hash_table_remove(traffic->requests, &operation);
    } else if (step_shape(step) == SHAPE_END) {
        add_finish(traffic, step, traffic->call.operation ? &traffic->call : NULL);
        traffic->call.operation = 0;
    } else if (step->origin == STEP_RECORDED) {
        add_start(traffic, step);
    }
}
