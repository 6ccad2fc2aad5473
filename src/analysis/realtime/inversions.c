#include "analysis/realtime/inversions.h"

#include "analysis/events/timeline.h"
#include "analysis/graph/graph.h"
#include "store/names.h"
#include "store/walker.h"

enum {
    /* Less than this may be an interrupt, or the kernel on its way to lending a priority. */
    LEAST_INVERSION_NS = 200 * 1000,
    LONGEST_CHAIN = 4
};

typedef struct Search {
    Analysis *analysis;
    const Graph *graph;
    Rivals *rivals;
    IdMap bounded; /* mutexes that inherit priority or have a ceiling */
    Timeline holders[LONGEST_CHAIN];
    Inversion wait;     /* the one being looked at */
    int64_t longest_ns; /* of its inverted stretches */
} Search;

static void find_bounded_locks(Search *search) {
    Trace *trace = search->analysis->trace;
    for (guint i = 0; i < trace->threads->len; i++) {
        g_autoptr(Walker) walker =
            walker_new(trace, trace->threads->pdata[i], LANE_PROGRAM, 0, INT64_MAX, OP_BIT(OP_CREATE));
        for (const Step *step; (step = walker_next(walker));) {
            Call call = step_call(step);
            if (call.detail != 0 && trace_object(trace, call.object)->kind == OBJECT_MUTEX)
                *idmap_at(&search->bounded, call.object) = true;
        }
    }
}

/* An untraced program's priority is unknown, but only an ordinary holder must give way to an ordinary one. */
static void weigh_stretch(Search *search, const Node *release, Stretch stretch) {
    Inversion *wait = &search->wait;
    const TraceThread *holder = graph_thread(search->graph, release->thread);
    Rival rival = rivals_during(search->rivals, holder, stretch, priority_urgency(wait->waiter_priority));
    const char *intruder = rival.thread && rival.thread != wait->waiter ? rival.thread->record.name : NULL;
    if (!rival.thread && stretch.preempted_by.kind == ACTOR_PROGRAM &&
        priority_urgency(priority_highest(search->analysis, holder)) == 0) {
        intruder = actor_name(search->analysis->trace, stretch.preempted_by);
        rival.all_ns = stretch.to_ns - stretch.from_ns;
    }
    if (!intruder)
        return;
    wait->inverted_ns += rival.all_ns;
    if (rival.all_ns <= search->longest_ns)
        return;
    search->longest_ns = rival.all_ns;
    wait->holder = holder;
    wait->holder_site = release->site;
    wait->intruder = intruder;
    wait->knows_intruder_priority = rival.thread != NULL;
    wait->intruder_priority = rival.priority;
}

static bool waited_within(const Graph *graph, const Node *release, Stretch whole) {
    for (const Node *node = graph_node_at(graph, release->thread, whole.from_ns); node < release; node++) {
        if (node->blocked && node->arrive_ns < whole.to_ns)
            return true;
    }
    return false;
}

/* The kernel adds to a thread's time in the run queue only when that ends, and a holder may exit before a
 * poll shows it. Then it is enough that the holder was in no call that waits. */
static void weigh_coarsely(Search *search, Timeline *holder, const Node *release, Stretch whole) {
    int64_t ready_ns = 0;
    int64_t polled_ns = whole.from_ns;
    FOR_EACH_INTERVAL(interval, holder, whole.from_ns, whole.to_ns) {
        ready_ns += interval->ready_ns;
        polled_ns = interval->end_ns;
        whole.cpu = interval->cpu;
    }
    bool ended_unpolled = polled_ns < whole.to_ns || polled_ns >= holder->thread->end_ns;
    bool was_ready =
        ready_ns >= LEAST_INVERSION_NS || (ended_unpolled && !waited_within(search->graph, release, whole));
    if (was_ready && whole.cpu != NO_CPU)
        weigh_stretch(search, release, whole);
}

static void weigh_exactly(Search *search, Timeline *holder, const Node *release, Stretch whole) {
    Stretch ready = {0};
    FOR_EACH_INTERVAL(interval, holder, whole.from_ns, whole.to_ns) {
        if (interval->state == STATE_READY) {
            ready = (Stretch){MAX(interval->start_ns, whole.from_ns), MIN(interval->end_ns, whole.to_ns),
                              interval->cpu, .preempted_by = interval->preempted ? interval->by : (Actor){0}};
        } else if (ready.to_ns != 0) {
            /* A woken thread has no CPU until it runs. */
            ready.cpu = ready.cpu == NO_CPU ? interval->cpu : ready.cpu;
            if (ready.cpu != NO_CPU)
                weigh_stretch(search, release, ready);
            ready.to_ns = 0;
        }
    }
}

/* Looks at the thread that ended a wait, within a stretch, and at those that it waited for in turn. */
static void follow_holder(Search *search, const Node *wait, Stretch whole, int depth) {
    const Graph *graph = search->graph;
    const Node *release = graph_cause(graph, wait);
    if (!release || depth == LONGEST_CHAIN)
        return;
    whole.from_ns = MAX(whole.from_ns, wait->arrive_ns);
    whole.to_ns = MIN(whole.to_ns, release->leave_ns);
    Timeline *holder = &search->holders[depth];
    if (holder->thread != graph_thread(graph, release->thread)) {
        timeline_clear(holder);
        *holder = (Timeline){.trace = graph->trace, .thread = graph_thread(graph, release->thread)};
    }
    (scheduler_access(graph->trace) == SCHEDULER_COARSE ? weigh_coarsely : weigh_exactly)(search, holder,
                                                                                          release, whole);
    for (const Node *node = graph_node_at(graph, release->thread, whole.from_ns);
         node < release && node->arrive_ns < whole.to_ns; node++) {
        if (node_is_lock(node) && node->blocked)
            follow_holder(search, node, whole, depth + 1);
    }
}

static void add_wait(GArray *inversions, IdMap *places, Inversion wait) {
    uint64_t *place = idmap_at(places, wait.lock);
    if (*place == 0)
        *place = g_array_append_val(inversions, wait)->len;
    Inversion *all = &g_array_index(inversions, Inversion, *place - 1);
    wait.count = ++all->count;
    wait.total_ns = all->total_ns += wait.inverted_ns;
    if (wait.inverted_ns >= all->inverted_ns)
        *all = wait;
}

static void search_thread(Search *search, const TraceThread *thread, GArray *inversions) {
    const Selection *selection = &search->analysis->selection;
    g_autoptr(Priorities) priorities = priorities_new(search->analysis, thread);
    g_auto(IdMap) places = {0};
    for (const Node *node = graph_node_at(search->graph, thread->index, selection->from_ns);
         node->kind != NODE_END && node->arrive_ns <= selection->to_ns; node++) {
        if (!node_is_lock(node) || node_wait_ns(node) < LEAST_INVERSION_NS ||
            idmap_get(&search->bounded, node->object))
            continue;
        Priority priority = priorities_at(priorities, node->arrive_ns);
        if (priority_urgency(priority) == 0)
            continue;
        search->wait = (Inversion){node->object, thread, .start_ns = node->arrive_ns,
                                   .wait_ns = node_wait_ns(node), .waiter_priority = priority};
        search->longest_ns = 0;
        follow_holder(search, node, (Stretch){node->arrive_ns, node->leave_ns, .cpu = NO_CPU}, 0);
        search->wait.inverted_ns = MIN(search->wait.inverted_ns, search->wait.wait_ns);
        if (search->wait.inverted_ns >= LEAST_INVERSION_NS)
            add_wait(inversions, &places, search->wait);
    }
}

static void *find_inversions(Analysis *analysis) {
    GArray *inversions = g_array_new(FALSE, FALSE, sizeof(Inversion));
    g_autoptr(Rivals) rivals = rivals_new(analysis);
    Search search = {analysis, .rivals = rivals};
    for (guint i = 0; i < analysis->selection.threads->len; i++) {
        const TraceThread *thread = analysis->selection.threads->pdata[i];
        if (priority_urgency(priority_highest(analysis, thread)) == 0)
            continue;
        if (!search.graph) {
            search.graph = graph_of(analysis);
            find_bounded_locks(&search);
        }
        search_thread(&search, thread, inversions);
    }
    for (guint i = 0; i < inversions->len; i++) {
        Inversion *inversion = &g_array_index(inversions, Inversion, i);
        g_autoptr(Priorities) priorities = priorities_new(analysis, inversion->holder);
        inversion->holder_priority = priorities_at(priorities, inversion->start_ns);
    }
    for (size_t i = 0; i < LONGEST_CHAIN; i++)
        timeline_clear(&search.holders[i]);
    idmap_clear(&search.bounded);
    return inversions;
}

const GArray *inversions_of(Analysis *analysis) {
    static const SharedResult inversions = {find_inversions, (GDestroyNotify)g_array_unref};
    return analysis_result(analysis, &inversions);
}

char *inversion_text(Trace *trace, const Inversion *inversion) {
    return g_strdup_printf(
        "%s (%s) waited %s for %s, because %s (%s) kept the holder %s (%s) from running for %s%s. It "
        "happened %s time%s, worst at %s.",
        inversion->waiter->record.name, priority_text(inversion->waiter_priority).text,
        duration_text(inversion->wait_ns).text, trace_object_name(trace, inversion->lock),
        inversion->intruder,
        inversion->knows_intruder_priority ? priority_text(inversion->intruder_priority).text
                                           : "another program",
        inversion->holder->record.name, priority_text(inversion->holder_priority).text,
        scheduler_access(trace) == SCHEDULER_COARSE ? "at least " : "",
        duration_text(inversion->inverted_ns).text, count_text((int64_t)inversion->count).text,
        plural((int64_t)inversion->count), time_text(inversion->start_ns).text);
}
