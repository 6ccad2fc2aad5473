#include "experiment/stretches.h"

#include "analysis/costs/cores.h"
#include "analysis/events/states.h"
#include "store/names.h"
#include "store/walker.h"

typedef struct Cutter {
    const Graph *graph;
    const StretchListener *listener;
    bool talks;
    Walker *phases;
    const Step *step; /* that ends the present phase; null after the last */
    PhaseName phase;
    States *states;
    const StateInterval *interval; /* the first that is not over; null after the last */
    IdMap names;                   /* by site */
    PhaseName computing;
    PhaseName talking;
    PhaseName io;
    PhaseName waiting;
} Cutter;

static void next_phase(Cutter *cutter) {
    Trace *trace = cutter->graph->trace;
    const Step *step = cutter->step = cutter->phases ? walker_next(cutter->phases) : NULL;
    if (!step)
        return;
    if (!idmap_get(&cutter->names, step->site))
        idmap_set_pointer(&cutter->names, step->site,
                          trace_intern(trace, trace_site_name(trace, step->site)));
    uint64_t kind = step_arg(step, 0);
    cutter->phase = (PhaseName){idmap_get_pointer(&cutter->names, step->site),
                                kind <= PHASE_IDLE ? (PhaseKind)kind : PHASE_WORK, true};
}

static void end_phase(Cutter *cutter) {
    if (cutter->listener->phase_end)
        cutter->listener->phase_end(cutter->listener->context, cutter->phase,
                                    (int64_t)step_arg(cutter->step, 1), (int64_t)step_arg(cutter->step, 2));
    next_phase(cutter);
}

static void give(const Cutter *cutter, Stretch stretch, PhaseName phase, double share, double busy,
                 double no_core) {
    stretch.phase = phase;
    stretch.share = share;
    stretch.busy_share = phase.kind == PHASE_IDLE ? 0 : busy;
    stretch.no_core_share = no_core;
    if (share > 0)
        cutter->listener->stretch(cutter->listener->context, &stretch);
}

/* The graph has one share for all of a node's work, which may span many phases. Where the scheduler tells
 * when the thread was ready, the stretch is cut there. */
static double cut_at_scheduler(Cutter *cutter, Stretch *stretch) {
    double share = stretch->node->ready_share;
    while (share > 0 && cutter->interval && cutter->interval->end_ns <= stretch->start_ns)
        cutter->interval = states_next(cutter->states);
    const StateInterval *interval = cutter->interval;
    if (share <= 0 || share >= 1 || !interval || interval->coarse)
        return share;
    bool is_known = interval->start_ns <= stretch->start_ns;
    stretch->end_ns = MIN(stretch->end_ns, is_known ? interval->end_ns : interval->start_ns);
    return is_known ? interval->state == STATE_READY : share;
}

static void give_work(const Cutter *cutter, Stretch stretch, double ready) {
    const Node *node = stretch.node;
    double scale = node->ready_share < 1 ? (1 - ready) / (1 - node->ready_share) : 0;
    if (cutter->step) {
        give(cutter, stretch, cutter->phase, 1, scale * node_busy_share(node), ready);
        return;
    }
    double busy = scale * MIN(node->cpu_share, node_busy_share(node));
    double talk = MIN((1 - ready) * (node->mpi_share + (cutter->talks ? node->io_share : 0)), busy);
    give(cutter, stretch, cutter->talking, talk, talk, 0);
    give(cutter, stretch, cutter->computing, 1 - talk, busy - talk, ready);
}

static bool carries_data(const Node *node) {
    return node->kind == NODE_MESSAGE || node->kind == NODE_FULL ||
           (node_is_mpi(node) && node->kind <= NODE_COLLECTIVE);
}

static void give_rest(const Cutter *cutter, Stretch stretch) {
    const Node *node = stretch.node;
    bool has_cause = node->cause != NO_NODE;
    double late = has_cause || node_is_mpi(node) ? late_wake_share(cutter->graph, node) : 0;
    bool is_outside = !has_cause && node->kind >= NODE_MESSAGE && node->kind <= NODE_GAP;
    if (cutter->step) {
        bool is_busy =
            !node->blocked || is_outside || carries_data(node) || cutter->phase.kind == PHASE_COMMUNICATE;
        give(cutter, stretch, cutter->phase, 1, is_busy ? 1 - late : 0, late);
    } else if (carries_data(node) && (!is_outside || !node->blocked)) {
        give(cutter, stretch, cutter->talking, 1, 1 - late, late);
    } else {
        PhaseName phase = node->kind == NODE_IO ? cutter->io
                          : node->blocked       ? cutter->waiting
                                                : cutter->computing;
        give(cutter, stretch, phase, 1, 1 - late, late);
    }
}

static void cut(Cutter *cutter, const Node *node, StretchPart part, int64_t from_ns, int64_t to_ns) {
    while (from_ns < to_ns) {
        while (cutter->step && cutter->step->time <= from_ns)
            end_phase(cutter);
        Stretch stretch = {node, part, .start_ns = from_ns,
                           .end_ns = cutter->step ? MIN(cutter->step->time, to_ns) : to_ns};
        double ready = part == STRETCH_WORK ? cut_at_scheduler(cutter, &stretch) : 0;
        if (part == STRETCH_WORK)
            give_work(cutter, stretch, ready);
        else if (part == STRETCH_REST)
            give_rest(cutter, stretch);
        else
            give(cutter, stretch, cutter->step ? cutter->phase : cutter->waiting, 1, 0, 0);
        from_ns = stretch.end_ns;
    }
}

void walk_stretches(const Graph *graph, uint32_t thread, bool talks, const StretchListener *listener) {
    Trace *trace = graph->trace;
    bool has_phases = memchr(trace->site_ops, OP_PHASE, trace->sites->len) != NULL;
    g_autoptr(Walker) phases = has_phases ? walker_new(trace, graph_thread(graph, thread), LANE_PROGRAM, 0,
                                                       INT64_MAX, OP_BIT(OP_PHASE))
                                          : NULL;
    Cutter cutter = {
        graph,
        listener,
        talks,
        phases,
        .computing = {trace_intern(trace, has_phases ? "outside phases" : "computing"), PHASE_WORK},
        .talking = {trace_intern(trace, "communicating"), PHASE_COMMUNICATE},
        .io = {trace_intern(trace, "I/O"), PHASE_WORK},
        .waiting = {trace_intern(trace, "waiting"), PHASE_IDLE}};
    g_autoptr(States) states = cutter.states = states_new(trace, graph_thread(graph, thread), 0, INT64_MAX);
    states_ignore_sleeps(states);
    cutter.interval = states_next(states);
    next_phase(&cutter);
    for (const Node *node = graph_first(graph, thread) + 1; node <= graph_last(graph, thread); node++) {
        int64_t released_ns = node->cause == NO_NODE ? node->arrive_ns : graph_released_ns(graph, node);
        cut(&cutter, node, STRETCH_WORK, node_work_start_ns(node), node->arrive_ns);
        cut(&cutter, node, STRETCH_HELD_UP, node->arrive_ns, released_ns);
        cut(&cutter, node, STRETCH_REST, released_ns, node->leave_ns);
    }
    while (cutter.step)
        end_phase(&cutter);
    idmap_clear(&cutter.names);
}
