#include "analysis/graph/wait_stream.h"

#include "analysis/mpi/mpi_pass.h"
#include "model/board.h"

struct WaitStream {
    Trace *trace;
    WaitQuery query;
    /* From the graph, if there is one, come the waits of which it has all. */
    const Graph *graph;
    bool takes_own;
    bool takes_mpi;
    guint next_thread;
    const Node *node;
    BlockedWait wait;
    /* The passes give the others. */
    WaitPass *pass;
    const Mail *mail;
    guint next_rank;
    MpiPass *mpi_pass;
    GArray *found; /* of BlockedWait */
    guint next_found;
};

BlockedWait blocked_wait_of(const Graph *graph, const Node *node) {
    const Node *cause = graph_cause(graph, node);
    return (BlockedWait){node - graph->nodes,
                         graph_thread(graph, node->thread),
                         cause ? graph_thread(graph, cause->thread) : NULL,
                         node->arrive_ns,
                         graph_released_ns(graph, node),
                         node->leave_ns,
                         node->object,
                         node->site,
                         node->kind,
                         node->open,
                         node->timed_out};
}

static void take_wait(const Wait *wait, void *data) {
    WaitStream *stream = data;
    const Selection *selection = &stream->query.selection;
    const TraceThread *thread = wait->end.thread;
    if (!wait->blocked || wait->kind == NODE_GAP || wait->end.time_ns < selection->from_ns ||
        wait->start_ns > selection->to_ns || !selection_has_thread(selection, thread->id))
        return;
    /* Ids go on from those of the graph's nodes. One event may end a wait for a mutex and one other. */
    uint64_t event =
        thread->first_event + thread->index + MIN(wait->end.ordinal, thread->tracks[LANE_PROGRAM].events);
    uint64_t first_id = stream->graph ? stream->graph->node_count : 0;
    BlockedWait found = {(int64_t)(first_id + event * NODE_KIND_COUNT + wait->kind),
                         thread,
                         wait->cause.thread,
                         wait->start_ns,
                         wait->cause.thread ? CLAMP(wait->cause.time_ns, wait->start_ns, wait->end.time_ns)
                                            : wait->end.time_ns,
                         wait->end.time_ns,
                         wait->object,
                         wait->end.site,
                         wait->kind,
                         wait->open,
                         wait->timed_out};
    g_array_append_val(stream->found, found);
}

static void take_call(void *stream, const Outcome *outcome) {
    Wait wait = outcome_wait(outcome);
    take_wait(&wait, stream);
}

static WaitStream *stream_new(Analysis *analysis, const Graph *graph, WaitQuery query, bool with_mpi) {
    WaitStream *stream = g_new(WaitStream, 1);
    *stream = (WaitStream){analysis->trace,
                           query,
                           graph,
                           .takes_own = graph && graph->quantum_ns == 0,
                           .takes_mpi = graph && with_mpi && graph->mpi_quantum_ns == 0,
                           .found = g_array_new(FALSE, FALSE, sizeof(BlockedWait))};
    if (!stream->takes_own)
        stream->pass = wait_pass_new(analysis->trace, &stream->query, take_wait, stream);
    if (with_mpi && !stream->takes_mpi)
        stream->mail = mail_of(analysis);
    return stream;
}

WaitStream *wait_stream_new(Analysis *analysis, const Selection *selection, bool with_mpi) {
    return stream_new(analysis, graph_of(analysis), (WaitQuery){*selection, OPS_THAT_WAIT}, with_mpi);
}

/* MPI's calls are matched from the start in any case, and only the graph keeps their waits from overlapping a
 * stall inside them. */
WaitStream *wait_stream_of_events(Analysis *analysis, const Selection *selection) {
    if (mpi_world_of(analysis)->ranks->len > 0)
        return wait_stream_new(analysis, selection, true);
    return stream_new(analysis, NULL, (WaitQuery){*selection, OPS_THAT_WAIT}, false);
}

WaitStream *wait_stream_of_locks(Analysis *analysis, const Selection *selection) {
    OpSet calls = OP_BIT(OP_LOCK) | OP_BIT(OP_READ_LOCK) | OP_BIT(OP_COND_WAIT);
    return stream_new(analysis, graph_if_made(analysis), (WaitQuery){*selection, calls}, false);
}

void wait_stream_free(WaitStream *stream) {
    g_clear_pointer(&stream->pass, wait_pass_free);
    g_clear_pointer(&stream->mpi_pass, mpi_pass_free);
    g_array_unref(stream->found);
    g_free(stream);
}

static const Node *next_node(WaitStream *stream) {
    const Selection *selection = &stream->query.selection;
    for (;;) {
        if (stream->node && stream->node->kind != NODE_END && stream->node->arrive_ns <= selection->to_ns) {
            stream->node++;
        } else if (stream->next_thread < selection->threads->len) {
            const TraceThread *thread = selection->threads->pdata[stream->next_thread++];
            stream->node = graph_node_at(stream->graph, thread->index, selection->from_ns);
        } else {
            return NULL;
        }
        const Node *node = stream->node;
        if (node->blocked && node->kind != NODE_GAP && node->arrive_ns <= selection->to_ns &&
            (node_is_mpi(node) ? stream->takes_mpi : stream->takes_own))
            return node;
    }
}

static bool advance_passes(WaitStream *stream) {
    static const OutcomeListener listener = {.call = take_call};
    if (stream->pass) {
        if (!wait_pass_advance(stream->pass))
            g_clear_pointer(&stream->pass, wait_pass_free);
    } else if (stream->mpi_pass) {
        if (!mpi_pass_advance(stream->mpi_pass))
            g_clear_pointer(&stream->mpi_pass, mpi_pass_free);
    } else if (stream->mail && stream->next_rank < stream->mail->world->ranks->len) {
        uint32_t rank = stream->next_rank++;
        if (rank_is_selected(mpi_rank(stream->mail->world, rank), &stream->query.selection))
            stream->mpi_pass = mpi_pass_new(stream->mail, rank, &listener, stream);
    } else {
        return false;
    }
    return true;
}

static const BlockedWait *next_wait(WaitStream *stream) {
    const Node *node = stream->graph ? next_node(stream) : NULL;
    if (node) {
        stream->wait = blocked_wait_of(stream->graph, node);
        return &stream->wait;
    }
    while (stream->next_found == stream->found->len) {
        g_array_set_size(stream->found, stream->next_found = 0);
        if (!advance_passes(stream))
            return NULL;
    }
    return &g_array_index(stream->found, BlockedWait, stream->next_found++);
}

const BlockedWait *wait_stream_next(WaitStream *stream) {
    const BlockedWait *wait;
    do
        wait = next_wait(stream);
    while (wait && wait->kind == NODE_SIGNAL && site_is_rest(trace_site(stream->trace, wait->site)));
    return wait;
}
