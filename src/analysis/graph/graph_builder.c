#include "analysis/graph/graph_builder.h"

#include "model/search.h"

/* A wait as the pass gave it. */
typedef struct Draft {
    int64_t start_ns;
    int64_t end_ns;
    uint64_t ordinal;
    int64_t io_ns;
    uint32_t object;
    uint32_t site;
    uint32_t number; /* among all drafts */
    float folded_ns;
    float brief_ns;
    uint8_t kind;
    bool blocked;
    bool open;
    bool timed_out;
} Draft;

/* A moment that ended a draft. */
typedef struct Point {
    int64_t time_ns;
    uint64_t ordinal;
    int64_t io_ns;
    uint32_t object;
    uint32_t site;
    uint32_t draft;
    float held_ns;
} Point;

typedef struct ThreadDrafts {
    Draft start;
    GArray *waits;     /* of Draft, ending with its END */
    GArray *points;    /* of Point */
    GArray *mpi_waits; /* of Draft, likewise; null without any */
} ThreadDrafts;

/* What a draft turns into. */
typedef struct Link {
    uint32_t node;
    uint32_t cause;
    uint32_t peer; /* a draft */
} Link;

struct Builder {
    Graph *graph;
    ThreadDrafts *threads;
    GArray *links; /* of Link, for each draft */
    IdMap rounds;  /* 1 + the first draft of each */
    size_t point_count;
    /* The last node that was placed. */
    uint64_t ordinal;
    int64_t io_ns;
};

static Link *link_of(const Builder *builder, uint32_t draft) {
    return &g_array_index(builder->links, Link, draft);
}

static void join_round(Builder *builder, uint64_t round, uint32_t draft) {
    uint64_t *first = idmap_at(&builder->rounds, round);
    if (*first == 0)
        *first = draft + 1;
    Link *before = link_of(builder, (uint32_t)*first - 1);
    link_of(builder, draft)->peer = before->peer;
    before->peer = draft;
}

static void take_wait(Builder *builder, const Wait *wait, GArray *drafts) {
    Draft draft = {wait->start_ns, wait->end.time_ns,   wait->end.ordinal, wait->end.io_ns, wait->object,
                   wait->end.site, builder->links->len, wait->folded_ns,   wait->brief_ns,  wait->kind,
                   wait->blocked,  wait->open,          wait->timed_out};
    g_array_append_vals(builder->links, &(Link){NO_NODE, NO_NODE, NO_NODE}, 1);
    if (wait->kind == NODE_START)
        builder->threads[wait->end.thread->index].start = draft;
    else
        g_array_append_val(drafts, draft);
    if (wait->round)
        join_round(builder, wait->round, draft.number);
    const Mark *cause = &wait->cause;
    if (!cause->thread)
        return;
    /* The end of a thread that was killed is only noticed later, so what it caused dates it better. */
    Point point = {MIN(cause->time_ns, draft.end_ns),
                   cause->ordinal,
                   cause->io_ns,
                   wait->object,
                   cause->site,
                   draft.number,
                   cause->held_ns};
    g_array_append_val(builder->threads[cause->thread->index].points, point);
    builder->point_count++;
}

void graph_builder_take(const Wait *wait, void *builder) {
    take_wait(builder, wait, ((Builder *)builder)->threads[wait->end.thread->index].waits);
}

void graph_builder_take_mpi(const Wait *wait, void *builder) {
    ThreadDrafts *thread = &((Builder *)builder)->threads[wait->end.thread->index];
    if (!thread->mpi_waits)
        thread->mpi_waits = g_array_new(FALSE, FALSE, sizeof(Draft));
    take_wait(builder, wait, thread->mpi_waits);
}

static int compare_points(const void *a, const void *b) {
    const Point *first = a;
    const Point *second = b;
    if (first->ordinal != second->ordinal)
        return first->ordinal < second->ordinal ? -1 : 1;
    return COMPARE(first->time_ns, second->time_ns);
}

/* Appends a node, no earlier than the one before it. */
static uint32_t place(Builder *builder, uint32_t thread, const Draft *draft) {
    Graph *graph = builder->graph;
    Node *node = &graph->nodes[graph->node_count];
    int64_t arrive_ns = draft->kind == NODE_START ? draft->start_ns : MAX(draft->start_ns, node[-1].leave_ns);
    uint64_t ordinal = draft->kind == NODE_START ? 0
                       : draft->kind == NODE_END ? graph_thread(graph, thread)->tracks[LANE_PROGRAM].events
                                                 : draft->ordinal + 1;
    *node = (Node){.arrive_ns = arrive_ns,
                   .leave_ns = MAX(draft->end_ns, arrive_ns),
                   .thread = thread,
                   .cause = NO_NODE,
                   .peer = NO_NODE,
                   .object = draft->object,
                   .site = draft->site,
                   .events = (uint32_t)MIN(ordinal - MIN(builder->ordinal, ordinal), UINT32_MAX),
                   .kind = draft->kind,
                   .blocked = draft->blocked,
                   .open = draft->open,
                   .timed_out = draft->timed_out};
    if (node_work_ns(node) > 0 && draft->io_ns > builder->io_ns)
        node->io_share = MIN((float)(draft->io_ns - builder->io_ns) / (float)node_work_ns(node), 1.0F);
    builder->ordinal = MAX(builder->ordinal, ordinal);
    builder->io_ns = MAX(builder->io_ns, draft->io_ns);
    return graph->node_count++;
}

/* Places the points that come before a wait. One inside it, as from a signal handler, moves to its start. */
static const Point *place_points(Builder *builder, uint32_t thread, const Point *point, const Point *end,
                                 const Draft *wait) {
    uint32_t node = NO_NODE;
    for (; point < end && point->ordinal < wait->ordinal; point++) {
        int64_t time_ns = wait->kind == NODE_END ? point->time_ns : MIN(point->time_ns, wait->start_ns);
        if (node == NO_NODE || compare_points(point - 1, point) != 0)
            node = place(builder, thread,
                         &(Draft){time_ns, time_ns, point->ordinal, point->io_ns, point->object, point->site,
                                  .kind = NODE_POINT});
        builder->graph->nodes[node].held_ns = point->held_ns;
        link_of(builder, point->draft)->cause = node;
    }
    return point;
}

/* Spreads what each draft says of the time since the one before over the work in between. */
static void share_out(const Builder *builder, uint32_t start, const GArray *drafts) {
    Node *from = &builder->graph->nodes[start + 1];
    for (guint i = 0; i < drafts->len; i++) {
        const Draft *draft = &g_array_index(drafts, Draft, i);
        Node *end = &builder->graph->nodes[link_of(builder, draft->number)->node + 1];
        float work_ns = 0;
        for (const Node *node = from; draft->folded_ns + draft->brief_ns > 0 && node < end; node++)
            work_ns += (float)node_work_ns(node);
        for (Node *node = from; work_ns > 0 && node < end; node++) {
            node->folded_share = MIN(node->folded_share + draft->folded_ns / work_ns, 1.0F);
            node->mpi_share = MIN(node->mpi_share + draft->brief_ns / work_ns, 1.0F);
        }
        from = end;
    }
}

/* Takes the earlier of the next drafts from the two passes. MPI's END is not placed. */
static Draft next_draft(const Draft **own, const Draft **mpi) {
    bool is_mpi = *mpi && (*mpi)->kind != NODE_END && (*mpi)->ordinal < (*own)->ordinal;
    return *(*(is_mpi ? mpi : own))++;
}

static void thread_drafts_clear(ThreadDrafts *thread) {
    g_clear_pointer(&thread->waits, g_array_unref);
    g_clear_pointer(&thread->points, g_array_unref);
    g_clear_pointer(&thread->mpi_waits, g_array_unref);
}

static void place_thread(Builder *builder, uint32_t index) {
    ThreadDrafts *thread = &builder->threads[index];
    builder->ordinal = 0;
    builder->io_ns = 0;
    link_of(builder, thread->start.number)->node = place(builder, index, &thread->start);
    g_array_sort(thread->points, compare_points);
    const Point *point = &g_array_index(thread->points, Point, 0);
    const Point *end = point + thread->points->len;
    uint32_t node = NO_NODE;
    const Draft *own = &g_array_index(thread->waits, Draft, 0);
    const Draft *mpi = thread->mpi_waits ? &g_array_index(thread->mpi_waits, Draft, 0) : NULL;
    for (Draft wait = thread->start; wait.kind != NODE_END;) {
        wait = next_draft(&own, &mpi);
        point = place_points(builder, index, point, end, &wait);
        if (wait.kind == NODE_END && point < end)
            wait.start_ns = wait.end_ns = point->time_ns;
        link_of(builder, wait.number)->node = node = place(builder, index, &wait);
    }
    for (; point < end; point++)
        link_of(builder, point->draft)->cause = node;
    if (builder->graph->quantum_ns > 0)
        share_out(builder, builder->graph->first_node[index], thread->waits);
    if (mpi) {
        link_of(builder, mpi->number)->node = node;
        share_out(builder, builder->graph->first_node[index], thread->mpi_waits);
    }
    thread_drafts_clear(thread);
}

static void link_nodes(const Builder *builder) {
    Node *nodes = builder->graph->nodes;
    for (guint i = 0; i < builder->links->len; i++) {
        const Link *link = link_of(builder, i);
        Node *node = &nodes[link->node];
        if (link->cause != NO_NODE && nodes[link->cause].leave_ns <= node->leave_ns)
            node->cause = link->cause;
        if (link->peer != NO_NODE)
            node->peer = link_of(builder, link->peer)->node;
    }
}

/* Follows each thread until it needs a node of another, and then that one. A cause that would close a cycle,
 * which only tied or damaged times can give, is dropped. */
static void sort_nodes(Graph *graph) {
    g_autofree uint32_t *next = g_memdup2(graph->first_node, graph->thread_count * sizeof *next);
    g_autofree uint32_t *goals = g_new(uint32_t, graph->thread_count);
    g_autofree bool *has_goal = g_new0(bool, graph->thread_count);
    graph->order = g_new(uint32_t, graph->node_count);
    uint32_t sorted = 0;
    for (uint32_t first = 0; first < graph->thread_count; first++) {
        goals[0] = graph->first_node[first + 1] - 1;
        for (uint32_t depth = 1; depth > 0;) {
            uint32_t thread = graph->nodes[goals[depth - 1]].thread;
            has_goal[thread] = next[thread] <= goals[depth - 1];
            if (!has_goal[thread]) {
                depth--;
                continue;
            }
            Node *node = &graph->nodes[next[thread]];
            const Node *cause = graph_cause(graph, node);
            if (!cause || node->cause < next[cause->thread])
                graph->order[sorted++] = next[thread]++;
            else if (has_goal[cause->thread])
                node->cause = NO_NODE;
            else
                goals[depth++] = node->cause;
        }
    }
}

Builder *graph_builder_new(Graph *graph) {
    Builder *builder = g_new(Builder, 1);
    *builder =
        (Builder){graph, g_new(ThreadDrafts, graph->thread_count), g_array_new(FALSE, FALSE, sizeof(Link))};
    for (uint32_t i = 0; i < graph->thread_count; i++)
        builder->threads[i] = (ThreadDrafts){.waits = g_array_new(FALSE, FALSE, sizeof(Draft)),
                                             .points = g_array_new(FALSE, FALSE, sizeof(Point))};
    return builder;
}

void graph_builder_abandon(Builder *builder) {
    for (uint32_t i = 0; i < builder->graph->thread_count; i++)
        thread_drafts_clear(&builder->threads[i]);
    idmap_clear(&builder->rounds);
    g_array_unref(builder->links);
    g_free(builder->threads);
    g_free(builder);
}

void graph_builder_finish(Builder *builder) {
    Graph *graph = builder->graph;
    idmap_clear(&builder->rounds);
    graph->nodes = g_new(Node, builder->links->len + builder->point_count);
    for (uint32_t i = 0; i < graph->thread_count; i++) {
        graph->first_node[i] = graph->node_count;
        place_thread(builder, i);
    }
    graph->first_node[graph->thread_count] = graph->node_count;
    link_nodes(builder);
    graph_builder_abandon(builder);
    sort_nodes(graph);
}
