#include "analysis/graph/pools.h"

#include "analysis/graph/roles.h"

enum {
    MOST_HABITS = 32,   /* a worker meets its queue among its first few locks */
    MOST_TASKS = 200000 /* beyond about this many, tasks that follow one another count as one */
};

/* A thread's holds of one lock from one site. */
typedef struct Habit {
    uint32_t thread;
    uint32_t role;
    uint32_t lock;
    uint32_t site;
    uint64_t count;
    int64_t last_start_ns;
    int64_t last_task_ns; /* the hold before the last, which found none left */
    int64_t gave_up_ns;   /* when the last ended, with any waits for a condition inside it */
} Habit;

struct PoolFinder {
    Analysis *analysis;
    const Graph *graph;
    GArray *chief_habits; /* of the threads that might be workers */
    Habit habits[MOST_HABITS];
    uint32_t habit_count;
    Habit *latest;
};

PoolFinder *pool_finder_new(Analysis *analysis) {
    PoolFinder *finder = g_new0(PoolFinder, 1);
    finder->analysis = analysis;
    finder->graph = graph_of(analysis);
    finder->chief_habits = g_array_new(FALSE, FALSE, sizeof(Habit));
    return finder;
}

void pool_finder_free(PoolFinder *finder) {
    g_array_unref(finder->chief_habits);
    g_free(finder);
}

static bool is_habit(const Habit *habit, const Hold *hold) {
    return habit->lock == hold->lock && habit->site == hold->site;
}

static Habit *habit_of(PoolFinder *finder, const Hold *hold) {
    for (uint32_t i = 0; i < finder->habit_count; i++) {
        if (is_habit(&finder->habits[i], hold))
            return &finder->habits[i];
    }
    if (finder->habit_count == MOST_HABITS)
        return NULL;
    finder->habits[finder->habit_count] = (Habit){.lock = hold->lock, .site = hold->site};
    return &finder->habits[finder->habit_count++];
}

void pool_finder_see(PoolFinder *finder, const Step *release) {
    const Hold *hold = release->released;
    bool follows_a_wait = trace_site(finder->graph->trace, hold->site)->op == OP_COND_WAIT;
    Habit *habit = follows_a_wait ? finder->latest : habit_of(finder, hold);
    if (!habit || habit->lock != hold->lock)
        return;
    habit->gave_up_ns = release->time;
    finder->latest = habit;
    if (follows_a_wait)
        return;
    habit->count++;
    habit->last_task_ns = habit->last_start_ns;
    habit->last_start_ns = hold->start;
}

/* A barrier ties work to its thread. */
static bool meets_a_barrier(const Graph *graph, uint32_t thread) {
    for (const Node *node = graph_first(graph, thread); node != graph_last(graph, thread); node++) {
        if (node->peer != NO_NODE)
            return true;
    }
    return false;
}

void pool_finder_end_thread(PoolFinder *finder, uint32_t thread) {
    Habit chief = {0};
    for (uint32_t i = 0; i < finder->habit_count; i++) {
        if (finder->habits[i].count > chief.count)
            chief = finder->habits[i];
    }
    finder->habit_count = 0;
    finder->latest = NULL;
    if (chief.count < 2 || meets_a_barrier(finder->graph, thread))
        return;
    chief.thread = thread;
    chief.role = roles_of(finder->analysis)->of_thread[thread];
    g_array_append_val(finder->chief_habits, chief);
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_habits(const void *first, const void *second) {
    const Habit *a = first;
    const Habit *b = second;
    return ORDER(a->lock, b->lock) ?: ORDER(a->site, b->site) ?: ORDER(a->role, b->role);
}

static int compare_tasks(const void *first, const void *second) {
    const PoolTask *a = first;
    const PoolTask *b = second;
    return ORDER(a->pool, b->pool) ?: ORDER(a->start_ns, b->start_ns);
}

/* Threads with fixed shares tend to make equal numbers of rounds, and to stop while others have some left. */
static bool shared_their_work(const Habit *members, uint32_t count) {
    bool counts_differ = false;
    int64_t last_task_ns = 0;
    int64_t gave_up_ns = INT64_MAX;
    for (uint32_t i = 0; i < count; i++) {
        counts_differ |= members[i].count != members[0].count;
        last_task_ns = MAX(last_task_ns, members[i].last_task_ns);
        gave_up_ns = MIN(gave_up_ns, members[i].gave_up_ns);
    }
    return counts_differ && last_task_ns <= gave_up_ns;
}

/* A task begins when its thread asks for the lock. */
static PoolTask task_at(const Graph *graph, uint32_t thread, int64_t taken_ns) {
    const Node *node = graph_node_at(graph, thread, taken_ns);
    int64_t start_ns = MIN(taken_ns, node->arrive_ns);
    float done_ns = (float)MAX(start_ns - node_work_start_ns(node), 0);
    return (PoolTask){.start_ns = start_ns,
                      .node = (uint32_t)(node - graph->nodes),
                      .slice = {done_ns / (float)MAX(node_work_ns(node), 1), 1, false}};
}

static void add_tasks(Pools *pools, const Graph *graph, const Habit *member, int64_t spacing_ns) {
    GArray *tasks = pools->tasks;
    g_autoptr(Walker) walker = walker_new(graph->trace, graph_thread(graph, member->thread), LANE_PROGRAM, 0,
                                          INT64_MAX, OPS_ON_HOLDS);
    int64_t due_ns = 0;
    for (const Step *step; (step = walker_next(walker));) {
        if (!step->released || !is_habit(member, step->released) || step->released->start < due_ns)
            continue;
        PoolTask task = task_at(graph, member->thread, step->released->start);
        if (graph->nodes[task.node].kind == NODE_START)
            continue;
        task.pool = pools->of_thread[member->thread];
        PoolTask *before = tasks->len ? &g_array_index(tasks, PoolTask, tasks->len - 1) : NULL;
        if (before && before->node == task.node)
            before->slice = (Slice){before->slice.from, task.slice.from, true};
        g_array_append_val(tasks, task);
        due_ns = step->released->start + spacing_ns;
    }
}

static void index_tasks(Pools *pools) {
    g_array_sort(pools->tasks, compare_tasks);
    for (guint i = pools->tasks->len; i-- > 0;) {
        const PoolTask *task = &g_array_index(pools->tasks, PoolTask, i);
        g_array_index(pools->first_tasks, uint32_t, task->pool) = i;
        *idmap_at(&pools->first_in_node, task->node) = i + 1;
    }
}

Pools *pools_new(PoolFinder *finder) {
    const Graph *graph = finder->graph;
    GArray *habits = finder->chief_habits;
    Pools *pools = g_new(Pools, 1);
    *pools = (Pools){.tasks = g_array_new(FALSE, FALSE, sizeof(PoolTask)),
                     .first_tasks = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
                     .of_thread = g_new0(uint32_t, graph->thread_count)};
    int64_t spacing_ns = graph->trace->end_ns / MAX(MOST_TASKS / MAX(habits->len, 1), 1) + 1;
    g_array_sort(habits, compare_habits);
    for (guint first = 0, count; first < habits->len; first += count) {
        const Habit *members = &g_array_index(habits, Habit, first);
        for (count = 1; first + count < habits->len && compare_habits(members, members + count) == 0;)
            count++;
        if (!shared_their_work(members, count))
            continue;
        for (guint i = 0; i < count; i++) {
            pools->of_thread[members[i].thread] = pools->first_tasks->len;
            add_tasks(pools, graph, &members[i], spacing_ns);
        }
        g_array_set_size(pools->first_tasks, pools->first_tasks->len + 1);
    }
    index_tasks(pools);
    if (pools->tasks->len == 0)
        g_clear_pointer(&pools, pools_free);
    return pools;
}

void pools_free(Pools *pools) {
    g_array_unref(pools->tasks);
    g_array_unref(pools->first_tasks);
    g_free(pools->of_thread);
    idmap_clear(&pools->first_in_node);
    g_free(pools);
}
