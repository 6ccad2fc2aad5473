#include "analysis/costs/built_locks.h"

#include "analysis/costs/cores.h"
#include "analysis/waits/wait_pass.h"
#include "store/names.h"

/* A stretch in which a lock was known to be in use. */
typedef struct Use {
    int64_t from_ns;
    int64_t to_ns;
    uint64_t key;
} Use;

typedef struct Survey {
    Analysis *analysis;
    GArray *locks;
    IdMap by_name; /* these two give 1 + an index in `locks` */
    IdMap by_key;
    IdMap words; /* the key of the lock that was waited for on each object */
    GArray *uses;
    double busy_per_away; /* the time on a CPU of the thread in hand, over the rest of its life */
} Survey;

static int compare_uses(const void *a, const void *b) {
    const Use *first = a;
    const Use *second = b;
    return (first->key > second->key) - (first->key < second->key)
               ?: (first->from_ns > second->from_ns) - (first->from_ns < second->from_ns);
}

static BuiltLock *known_lock(const Survey *survey, uint64_t key) {
    uint64_t number = idmap_get(&survey->by_key, key);
    return number ? &g_array_index(survey->locks, BuiltLock, number - 1) : NULL;
}

static const char *lock_name(Trace *trace, const Node *node) {
    if (node->kind == NODE_COND)
        return node->parked ? "Java's synchronized lock" : "Python's global interpreter lock";
    g_autofree char *parked =
        node->parked ? g_strconcat("lock at ", trace_site_label(trace, node->site), NULL) : NULL;
    return trace_intern(trace, parked ?: trace_object_name(trace, node->object));
}

static BuiltLock *lock_of(Survey *survey, const Node *node) {
    uint64_t key = *idmap_at(&survey->words, node->object) = node_lock_key(node);
    if (!known_lock(survey, key)) {
        const char *name = lock_name(survey->analysis->trace, node);
        uint64_t *number = idmap_at(&survey->by_name, (uintptr_t)name);
        if (*number == 0)
            *number = g_array_append_vals(survey->locks, &(BuiltLock){name, node}, 1)->len;
        *idmap_at(&survey->by_key, key) = *number;
    }
    return known_lock(survey, key);
}

/* Preemption strikes at random, so the share of its time off the CPU that a thread spends at a lock is about
 * the share of its work that it does under it. */
static void add_use(Survey *survey, uint64_t key, int64_t from_ns, int64_t to_ns) {
    known_lock(survey, key)->exclusive_ns +=
        survey->busy_per_away * (double)selection_overlap_ns(&survey->analysis->selection, from_ns, to_ns);
    g_array_append_vals(survey->uses, &(Use){from_ns, to_ns, key}, 1);
}

static void take_up(Survey *survey, const TraceThread *thread) {
    int64_t life_ns = selection_overlap_ns(&survey->analysis->selection, thread->start_ns, thread->end_ns);
    double busy_ns = cores_of(survey->analysis)->threads[thread->index].busy_ns;
    survey->busy_per_away = busy_ns / MAX((double)life_ns - busy_ns, 1);
}

/* Says whether the thread waited for any. */
static bool add_waits(Survey *survey, const TraceThread *thread) {
    take_up(survey, thread);
    const Graph *graph = graph_of(survey->analysis);
    g_auto(IdMap) met = {0};
    for (const Node *node = graph_first(graph, thread->index); node <= graph_last(graph, thread->index);
         node++) {
        int64_t ns = selection_overlap_ns(&survey->analysis->selection, node->arrive_ns, node->leave_ns);
        if (!node->as_lock || ns == 0)
            continue;
        BuiltLock *lock = lock_of(survey, node);
        add_use(survey, node_lock_key(node), node->arrive_ns, node->leave_ns);
        lock->wait_ns += (double)ns + (double)node_work_ns(node) * node->folded_share;
        lock->longest = node_wait_ns(node) > node_wait_ns(lock->longest) ? node : lock->longest;
        lock->waiters += (*idmap_at(&met, (uintptr_t)lock->name))++ == 0;
    }
    return met.count > 0;
}

/* A hold shows from the end of a wait to the thread's own wake. Threads that share a CPU also queue inside
 * that wake, since the thread that it wakes takes the CPU. */
static void add_holds(Survey *survey, const TraceThread *thread) {
    const Selection *window = &survey->analysis->selection;
    take_up(survey, thread);
    g_autoptr(Walker) walker = walker_new(survey->analysis->trace, thread, LANE_PROGRAM, window->from_ns,
                                          window->to_ns, OP_BIT(OP_WAIT) | OP_BIT(OP_WAKE));
    Use hold = {0};
    for (const Step *step; (step = walker_next(walker));) {
        uint64_t key = idmap_get(&survey->words, step_call(step).object);
        BuiltLock *lock = step_shape(step) == SHAPE_BEGIN ? NULL : known_lock(survey, key);
        if (lock && step->op == OP_WAIT) {
            hold = (Use){step->time, .key = key};
        } else if (lock) {
            int64_t start_ns = step_shape(step) == SHAPE_END ? step_start(step) : step->time;
            int64_t from_ns = hold.key == key ? hold.from_ns : start_ns;
            lock->waking_ns += (double)selection_overlap_ns(window, start_ns, step->time);
            if (step->time - from_ns >= BRIEF_NS)
                add_use(survey, key, from_ns, step->time);
            hold.key = 0;
        }
    }
}

static void sum_uses(Survey *survey) {
    const GArray *uses = survey->uses;
    g_array_sort(survey->uses, compare_uses);
    for (guint i = 0; i < uses->len;) {
        uint64_t key = g_array_index(uses, Use, i).key;
        int64_t used_ns = 0;
        for (int64_t until_ns = 0; i < uses->len && g_array_index(uses, Use, i).key == key; i++) {
            const Use *use = &g_array_index(uses, Use, i);
            used_ns +=
                selection_overlap_ns(&survey->analysis->selection, MAX(use->from_ns, until_ns), use->to_ns);
            until_ns = MAX(until_ns, use->to_ns);
        }
        BuiltLock *lock = known_lock(survey, key);
        lock->used_ns = MAX(lock->used_ns, (double)used_ns);
        lock->lost_ns += (double)idmap_get(&cores_of(survey->analysis)->lock_costs, key);
    }
}

GArray *built_locks(Analysis *analysis) {
    g_autoptr(GArray) uses = g_array_new(FALSE, FALSE, sizeof(Use));
    Survey survey = {analysis, g_array_new(FALSE, FALSE, sizeof(BuiltLock)), .uses = uses};
    const GPtrArray *threads = analysis->selection.threads;
    g_autoptr(GPtrArray) waiters = g_ptr_array_new();
    for (guint i = 0; i < threads->len; i++) {
        const TraceThread *thread = threads->pdata[i];
        if (add_waits(&survey, thread))
            g_ptr_array_add(waiters, (void *)thread);
    }
    for (guint i = 0; i < waiters->len; i++)
        add_holds(&survey, waiters->pdata[i]);
    sum_uses(&survey);
    idmap_clear(&survey.by_name);
    idmap_clear(&survey.by_key);
    idmap_clear(&survey.words);
    return survey.locks;
}
