#include "analysis/costs/poll_cost.h"

#include "wire/mpi.h"

/* Polls that follow each other this fast are only counted. A slower one reads the clock twice. */
#define LONGEST_HASTY_POLL_NS 200
#define EVENTS_A_HASTY_POLL 0.4
#define EVENTS_A_TIMED_POLL 2.0

/* In events. */
typedef struct NodePolls {
    float in_work;
    float in_wait;
} NodePolls;

double polls_as_events(const Step *end) {
    double dur_ns = (double)(end->time - step_start(end));
    /* No poll takes under a nanosecond, which bounds a damaged count. */
    double polls = step_has_result(end) ? MIN((double)step_arg(end, RETURN_FAILURES), dur_ns) : 0;
    return polls * (dur_ns < polls * LONGEST_HASTY_POLL_NS ? EVENTS_A_HASTY_POLL : EVENTS_A_TIMED_POLL);
}

static void add_streaks(const Graph *graph, uint32_t thread, NodePolls *polls) {
    g_autoptr(Walker) walker = walker_new(graph->trace, graph_thread(graph, thread), LANE_PROGRAM, 0,
                                          INT64_MAX, OP_BIT(OP_MPI_CALL));
    for (const Step *step; (step = walker_next(walker));) {
        float events = step_shape(step) == SHAPE_END ? (float)polls_as_events(step) : 0;
        if (events == 0)
            continue;
        int64_t middle_ns = step->time - (step->time - step_start(step)) / 2;
        const Node *node = graph_node_at(graph, thread, middle_ns);
        NodePolls *own = &polls[node - graph->nodes];
        *(middle_ns > node->arrive_ns ? &own->in_wait : &own->in_work) += events;
    }
}

static void *find_polls(Analysis *analysis) {
    const Graph *graph = graph_of(analysis);
    NodePolls *polls = g_new0(NodePolls, graph->node_count);
    for (uint32_t thread = 0; thread < graph->thread_count; thread++)
        add_streaks(graph, thread, polls);
    return polls;
}

void remove_polls(Analysis *analysis, uint32_t thread, double each_event_ns, Demand *demands) {
    static const SharedResult kind = {find_polls, g_free};
    const NodePolls *polls = analysis_result(analysis, &kind);
    const Graph *graph = graph_of(analysis);
    for (uint32_t i = graph->first_node[thread]; i < graph->first_node[thread + 1]; i++) {
        const Node *node = &graph->nodes[i];
        /* A folded graph's work also holds the streaks that waited for other ranks. */
        double working_ns = each_event_ns * polls[i].in_work * (1 - node->folded_share);
        double waiting = each_event_ns * polls[i].in_wait / (double)MAX(node_wait_ns(node), 1);
        demands[i].cpu_ns = (float)MAX(demands[i].cpu_ns - working_ns, 0);
        demands[i].wait_ns *= (float)MAX(1 - waiting, 0);
    }
}
