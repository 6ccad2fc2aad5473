/* The answers that need the wait graph or the tasks: `overlays`, `crossings` and `wait`. */
#include "analysis/costs/critical_path.h"
#include "analysis/events/priorities.h"
#include "analysis/realtime/jobs.h"
#include "model/error.h"
#include "model/search.h"
#include "serve/answers.h"
#include "serve/core_finder.h"
#include "store/names.h"

enum {
    MOST_ARROWS = 3000,
    MOST_ARROWS_BY_CORE = 500, /* each of their ends may cost a block */
    NO_ROW = -1,
    FEWEST_PIXELS_BETWEEN_ARROWS = 4 /* that end on one thread */
};

/* The timeline's rows are threads, or cores where there is a CoreFinder. A thread that is not running at that
 * moment counts as being on the core that it gets next. */
static int64_t row_at(const Graph *graph, const Node *node, CoreFinder *cores) {
    const TraceThread *thread = graph_thread(graph, node->thread);
    if (!cores)
        return thread->id;
    const StateInterval *run = core_finder_run(cores, thread, node->leave_ns);
    return run ? run->cpu : NO_ROW;
}

static const char *object_of(const Graph *graph, const Node *node) {
    return node->object ? trace_object_name(graph->trace, node->object) : NULL;
}

static bool is_message(const Node *node) {
    return node->kind == NODE_MESSAGE || node->kind == NODE_RECEIVE;
}

static bool has_arrow(const Graph *graph, const Node *node, const Question *question) {
    const Node *cause = graph_cause(graph, node);
    return cause && cause->thread != node->thread && cause->leave_ns <= question->to &&
           node->kind != NODE_START_UP && (node->blocked || is_message(node) || node->kind == NODE_START) &&
           (selection_has_thread(&question->selection, graph_thread(graph, node->thread)->id) ||
            selection_has_thread(&question->selection, graph_thread(graph, cause->thread)->id));
}

static void write_arrow(Reply *reply, const Graph *graph, const Node *node, CoreFinder *cores) {
    const Node *cause = graph_cause(graph, node);
    int64_t from_row = row_at(graph, cause, cores), to_row = row_at(graph, node, cores);
    if (from_row == NO_ROW || to_row == NO_ROW)
        return;
    reply_object(reply, NULL);
    reply_text(reply, "kind", is_message(node) ? "message" : "wake");
    reply_integer(reply, "fromRow", from_row);
    reply_integer(reply, "fromTime", cause->leave_ns);
    reply_integer(reply, "toRow", to_row);
    reply_integer(reply, "toTime", node->leave_ns);
    reply_text(reply, "label", object_of(graph, node) ?: node_kind_name(node->kind));
    reply_end_object(reply);
}

/* Adds the nodes at which a thread's arrows end, at least `spacing_ns` apart. One may end after the window.
 */
static void find_arrows(GPtrArray *found, const Graph *graph, uint32_t thread, const Question *question,
                        int64_t spacing_ns) {
    const Node *node = graph_node_at(graph, thread, question->from);
    while (node != graph_last(graph, thread) && node_work_start_ns(node) <= question->to) {
        if (has_arrow(graph, node, question)) {
            g_ptr_array_add(found, (void *)node);
            node = MAX(node + 1, graph_node_at(graph, thread, node->leave_ns + spacing_ns));
        } else {
            node++;
        }
    }
}

/* Null if the whole graph has every wait, or no better one is to be had. */
static const Graph *closer_graph(Desk *desk, int64_t from_ns, int64_t to_ns) {
    return graph_is_folded(graph_of(desk_drawn(desk))) && desk->may_copy
               ? closeup_graph(&desk->closeup, desk->trace, from_ns, to_ns)
               : NULL;
}

static void write_arrows(Reply *reply, Desk *desk, const Question *question, CoreFinder *cores) {
    const Graph *graph = closer_graph(desk, question->from, question->to) ?: graph_of(desk_drawn(desk));
    int64_t spacing_ns =
        MIN(question_pixel_ns(question), graph->trace->end_ns / FEWEST_PIXELS_BETWEEN_ARROWS) *
        FEWEST_PIXELS_BETWEEN_ARROWS;
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    for (uint32_t thread = 0; thread < graph->thread_count; thread++)
        find_arrows(found, graph, thread, question, spacing_ns);
    reply_flag(reply, "folded", graph_is_folded(graph));
    reply_list(reply, "arrows");
    guint most = cores ? MOST_ARROWS_BY_CORE : MOST_ARROWS;
    for (guint i = 0; i < found->len; i += found->len / most + 1)
        write_arrow(reply, graph, found->pdata[i], cores);
    reply_end_list(reply);
}

static void write_stretch(Reply *reply, int64_t row, int64_t start_ns, int64_t end_ns) {
    tuple_integer(reply, row);
    tuple_integer(reply, start_ns);
    tuple_integer(reply, end_ns);
    tuple_end(reply);
}

/* Writes where the thread ran in a stretch, with at most one part for each pixel. */
static void write_stretch_by_core(Reply *reply, CoreFinder *cores, const TraceThread *thread,
                                  const PathStretch *stretch, const Question *question) {
    int64_t last_ns = MIN(stretch->end_ns, question->to);
    int64_t next_ns = MAX(stretch->start_ns, question->from) + 1;
    for (const StateInterval *run;
         next_ns - 1 <= last_ns && (run = core_finder_run(cores, thread, next_ns)) &&
         run->start_ns <= last_ns;
         next_ns = run->end_ns + MAX(question_pixel_ns(question), 1))
        write_stretch(reply, run->cpu, MAX(run->start_ns, stretch->start_ns),
                      MIN(run->end_ns, stretch->end_ns));
}

/* Of the stretches narrower than a pixel, it keeps one for each pixel. */
static void write_path(Reply *reply, Analysis *analysis, const Question *question, CoreFinder *cores) {
    const GArray *stretches = critical_path_of(analysis)->stretches;
    int64_t pixel_ns = question_pixel_ns(question), next_ns = question->from;
    reply_list(reply, "path");
    for (size_t i = COUNT_EARLY(k, stretches->len, g_array_index(stretches, PathStretch, k).end_ns < next_ns);
         i < stretches->len; i++) {
        const PathStretch *stretch = &g_array_index(stretches, PathStretch, i);
        if (stretch->start_ns > question->to)
            break;
        if (stretch->end_ns < next_ns)
            continue;
        const TraceThread *thread = analysis->trace->threads->pdata[stretch->thread];
        if (cores)
            write_stretch_by_core(reply, cores, thread, stretch, question);
        else
            write_stretch(reply, thread->id, stretch->start_ns, stretch->end_ns);
        next_ns = stretch->end_ns + pixel_ns;
    }
    reply_end_list(reply);
}

typedef struct Miss {
    const Task *task;
    const TraceThread *thread;
    int64_t start_ns;
    int64_t deadline_ns;
    int64_t end_ns;
} Miss;

static void *find_misses(Analysis *analysis) {
    GArray *misses = g_array_new(FALSE, FALSE, sizeof(Miss));
    const GArray *tasks = tasks_of(analysis);
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = &g_array_index(tasks, Task, i);
        g_autoptr(Jobs) jobs = jobs_new(analysis, task);
        for (const Job *job; (job = jobs_next(jobs));) {
            if (job->missed)
                g_array_append_vals(
                    misses, &(Miss){task, job->thread, job->released_ns, job->deadline_ns, job->finish_ns},
                    1);
        }
    }
    return misses;
}

static void write_misses(Reply *reply, Analysis *analysis, const Question *question) {
    static const SharedResult all_misses = {find_misses, (GDestroyNotify)g_array_unref};
    const GArray *misses = analysis_result(analysis, &all_misses);
    g_auto(IdMap) drawn = {0}; /* by thread and the pixel in which a miss ends */
    reply_list(reply, "misses");
    for (guint i = 0; i < misses->len; i++) {
        const Miss *miss = &g_array_index(misses, Miss, i);
        if (miss->start_ns > question->to || miss->end_ns < question->from ||
            !selection_has_thread(&question->selection, miss->thread->id))
            continue;
        int64_t pixel = (miss->end_ns - question->from) / question_pixel_ns(question);
        if (miss->end_ns <= question->to &&
            (*idmap_at(&drawn, (uint64_t)miss->thread->id << 32 | (uint64_t)pixel))++ > 0)
            continue;
        reply_object(reply, NULL);
        reply_integer(reply, "thread", miss->thread->id);
        reply_integer(reply, "start", miss->start_ns);
        reply_integer(reply, "deadline", miss->deadline_ns);
        reply_integer(reply, "end", miss->end_ns);
        reply_text(reply, "name", miss->task->name);
        reply_end_object(reply);
    }
    reply_end_list(reply);
}

static void write_priority(Reply *reply, const TraceThread *thread, int64_t time_ns, Priority priority) {
    reply_object(reply, NULL);
    reply_integer(reply, "thread", thread->id);
    reply_integer(reply, "time", time_ns);
    reply_text(reply, "text", priority_text(priority).text);
    reply_flag(reply, "inherited", priority.inherited);
    reply_end_object(reply);
}

/* A change is written unless the next comes before the window or within the pixel of the last one written. */
static void write_priorities(Reply *reply, Analysis *analysis, const TraceThread *thread,
                             const Question *question) {
    g_autoptr(Priorities) priorities = priorities_new(analysis, thread);
    int64_t time_ns, next_ns, free_ns = question->from;
    Priority priority, next;
    for (bool has_one = priorities_next(priorities, &time_ns, &priority);
         has_one && time_ns <= question->to;) {
        has_one = priorities_next(priorities, &next_ns, &next);
        if (!has_one || next_ns > free_ns) {
            write_priority(reply, thread, time_ns, priority);
            free_ns = MAX(time_ns, question->from) + question_pixel_ns(question);
        }
        if (has_one) {
            time_ns = next_ns;
            priority = next;
        }
    }
}

gboolean answer_overlays(Desk *desk, const Question *question, Reply *reply, GError **error) {
    const GPtrArray *threads = question->selection.threads;
    if (threads->len > MOST_ROWS_DRAWN)
        return fail(error, "overlays are for at most %d threads; list them in threads", MOST_ROWS_DRAWN);
    write_arrows(reply, desk, question, NULL);
    write_path(reply, desk_drawn(desk), question, NULL);
    write_misses(reply, desk_drawn(desk), question);
    reply_list(reply, "priorities");
    for (guint i = 0; i < threads->len; i++)
        write_priorities(reply, desk_drawn(desk), threads->pdata[i], question);
    reply_end_list(reply);
    return TRUE;
}

gboolean answer_crossings(Desk *desk, const Question *question, Reply *reply, G_GNUC_UNUSED GError **error) {
    g_autoptr(CoreFinder) cores = core_finder_new(desk->trace);
    write_arrows(reply, desk, question, cores);
    write_path(reply, desk_drawn(desk), question, cores);
    return TRUE;
}

/* The wait that covers the moment, or else the thread's last before it, or null. */
static const Node *last_wait(const Graph *graph, const Question *question) {
    uint32_t thread = trace_thread(graph->trace, question->thread)->index;
    const Node *node = graph_node_at(graph, thread, question->at);
    for (; !node->blocked || node->kind == NODE_GAP || node->arrive_ns > question->at; node--) {
        if (node == graph_first(graph, thread))
            return NULL;
    }
    return node;
}

gboolean answer_wait(Desk *desk, const Question *question, Reply *reply, G_GNUC_UNUSED GError **error) {
    const Graph *graph = graph_of(desk_drawn(desk));
    const Node *node = last_wait(graph, question);
    bool is_sure = !graph_is_folded(graph) || (node && node->leave_ns >= question->at);
    /* A wait that the whole graph lacks is shorter than its quantum. */
    int64_t quantum_ns = MAX(graph->quantum_ns, graph->mpi_quantum_ns);
    const Graph *closer = is_sure ? NULL : closer_graph(desk, question->at, question->at + quantum_ns);
    const Node *nearer = closer ? last_wait(closer, question) : NULL;
    if (nearer && closeup_holds(&desk->closeup, nearer)) {
        graph = closer;
        node = nearer;
        is_sure = !graph_is_folded(closer);
    }
    reply_flag(reply, "folded", !is_sure);
    if (!node) {
        reply_value(reply, "wait", NULL_VALUE);
        return TRUE;
    }
    const Node *cause = graph_cause(graph, node);
    reply_object(reply, "wait");
    reply_integer(reply, "thread", question->thread);
    reply_integer(reply, "start", node->arrive_ns);
    reply_integer(reply, "end", node->leave_ns);
    reply_text(reply, "kind", node_kind_name(node->kind));
    reply_text(reply, "object", object_of(graph, node));
    reply_text(reply, "site", trace_site_place(desk->trace, node->site));
    reply_value(reply, "releasedBy",
                cause ? integer_value(graph_thread(graph, cause->thread)->id) : NULL_VALUE);
    reply_value(reply, "releasedAt", integer_if(cause != NULL, graph_released_ns(graph, node)));
    reply_end_object(reply);
    return TRUE;
}
