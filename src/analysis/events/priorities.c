/* Reading priorities, and the table `priorities`. */
#include "analysis/events/priorities.h"

#include "analysis/sources.h"
#include "store/merge.h"

#include <errno.h>
#include <sched.h>

#define COLUMNS(X) \
    X(THREAD, "thread", UNIT_ID) \
    X(TIME, "time", UNIT_TIME) \
    X(POLICY, "policy", UNIT_TEXT) \
    X(PRIORITY, "priority", UNIT_ID) \
    X(INHERITED, "inherited", UNIT_ID)
DEFINE_COLUMNS(COLUMNS);

enum {
    HIGHEST_FIXED_PRIORITY = 99,
    START_UP_NS = 20 * 1000 * 1000
};

typedef struct Change {
    int64_t time_ns;
    Priority priority;
} Change;

typedef struct Calls {
    IdMap changes; /* from a thread's id to a GArray of Change, in order */
    PriorityRefusal refusal;
} Calls;

struct Priorities {
    const GArray *calls; /* null without any */
    guint next_call;
    Walker *kernel;
    const Step *kernel_step;
    Change next; /* its time is INT64_MAX at the end */
    Priority current;
    bool round_robin; /* the last real-time policy that a call or the record gave */
};

int priority_urgency(Priority priority) {
    if (priority.policy == SCHED_FIFO || priority.policy == SCHED_RR)
        return CLAMP(priority.value, 1, HIGHEST_FIXED_PRIORITY);
    return priority.policy == SCHED_DEADLINE ? HIGHEST_FIXED_PRIORITY + 1 : 0;
}

const char *policy_name(int policy) {
    static const char *const names[] = {
        [SCHED_OTHER] = "normal", [SCHED_FIFO] = "fifo", [SCHED_RR] = "rr",
        [SCHED_BATCH] = "batch",  [SCHED_IDLE] = "idle", [SCHED_DEADLINE] = "deadline"};
    return (size_t)policy < G_N_ELEMENTS(names) && names[policy] ? names[policy] : "unknown";
}

ShortText priority_text(Priority priority) {
    ShortText text;
    const char *format = priority.value == 0 || priority.policy == SCHED_DEADLINE ? "%s"
                         : priority_urgency(priority) > 0                         ? "%s %d"
                                                                                  : "%s, nice %d";
    g_snprintf(text.text, sizeof text.text, format, policy_name(priority.policy), priority.value);
    return text;
}

static uint64_t tid_key(const TraceThread *in_namespace_of, uint64_t tid) {
    return (uint64_t)in_namespace_of->process->pid_namespace << 32 | (uint32_t)tid;
}

/* Gives each tid's threads in the order of their ids, since tids are reused. */
static void index_tids(const Trace *trace, IdMap *threads_by_tid) {
    for (guint i = trace->threads->len; i-- > 0;) {
        TraceThread *thread = trace->threads->pdata[i];
        uint64_t key = tid_key(thread, (uint64_t)thread->record.tid);
        idmap_set_pointer(threads_by_tid, key,
                          g_slist_prepend(idmap_get_pointer(threads_by_tid, key), thread));
    }
}

static const TraceThread *target_of(const IdMap *threads_by_tid, const Step *step) {
    uint64_t tid = step_call(step).sequence;
    if (tid == 0)
        return step->thread;
    for (GSList *link = idmap_get_pointer(threads_by_tid, tid_key(step->thread, tid)); link;
         link = link->next) {
        const TraceThread *thread = link->data;
        if (thread->start_ns <= step->time && step->time <= thread->end_ns)
            return thread;
    }
    return NULL;
}

static void add_call(Calls *calls, const IdMap *threads_by_tid, const Step *step) {
    Call call = step_call(step);
    Priority priority = {.policy = (int32_t)(call.detail >> 32), .value = (int32_t)call.detail};
    if (call.result == -EPERM && priority_urgency(priority) > 0 && !calls->refusal.thread)
        calls->refusal = (PriorityRefusal){step->thread, step->site, priority};
    const TraceThread *target = call.result == 0 ? target_of(threads_by_tid, step) : NULL;
    if (!target)
        return;
    GArray *changes = idmap_get_pointer(&calls->changes, target->id);
    if (!changes)
        idmap_set_pointer(&calls->changes, target->id, changes = g_array_new(FALSE, FALSE, sizeof(Change)));
    g_array_append_vals(changes, &(Change){step->time, priority}, 1);
}

static void *find_calls(Analysis *analysis) {
    Calls *calls = g_new0(Calls, 1);
    IdMap threads_by_tid = {0};
    index_tids(analysis->trace, &threads_by_tid);
    Selection whole = trace_whole(analysis->trace);
    g_autoptr(Merge) merge = merge_new(analysis->trace, &whole, 1 << LANE_PROGRAM, OP_BIT(OP_SET_PRIORITY));
    for (const Step *step; (step = merge_next(merge));) {
        if (step_has_result(step))
            add_call(calls, &threads_by_tid, step);
    }
    idmap_clear_full(&threads_by_tid, (GDestroyNotify)g_slist_free);
    return calls;
}

static void free_calls(void *calls) {
    idmap_clear_full(&((Calls *)calls)->changes, (GDestroyNotify)g_array_unref);
    g_free(calls);
}

static const SharedResult all_calls = {find_calls, free_calls};

PriorityRefusal priority_refusal(Analysis *analysis) {
    return ((const Calls *)analysis_result(analysis, &all_calls))->refusal;
}

static int64_t next_call_ns(const Priorities *priorities) {
    return priorities->calls && priorities->next_call < priorities->calls->len
               ? g_array_index(priorities->calls, Change, priorities->next_call).time_ns
               : INT64_MAX;
}

static bool kernel_comes_next(const Priorities *priorities) {
    return priorities->kernel_step && priorities->kernel_step->time < next_call_ns(priorities);
}

static Priority kernel_priority(const Step *step) {
    return (Priority){(int32_t)step_arg(step, 0), (int32_t)step_arg(step, 1), step_arg(step, 2) != 0};
}

/* The kernel's switches show a fixed priority, but not which of the two policies goes with it. */
static Priority with_known_policy(const Priorities *priorities, Priority priority) {
    if (priority.policy != SCHED_FIFO || priority.inherited)
        return priority;
    bool round_robin = priorities->round_robin;
    if (next_call_ns(priorities) != INT64_MAX) {
        Priority coming = g_array_index(priorities->calls, Change, priorities->next_call).priority;
        if (priority_urgency(coming) == priority_urgency(priority) &&
            priority.value != priorities->current.value)
            round_robin = coming.policy == SCHED_RR;
    }
    return (Priority){round_robin ? SCHED_RR : SCHED_FIFO, priority.value, false};
}

static Change take_change(Priorities *priorities) {
    if (kernel_comes_next(priorities)) {
        const Step *step = priorities->kernel_step;
        Change change = {step->time, with_known_policy(priorities, kernel_priority(step))};
        priorities->kernel_step = walker_next(priorities->kernel);
        return change;
    }
    if (next_call_ns(priorities) == INT64_MAX)
        return (Change){.time_ns = INT64_MAX};
    Change change = g_array_index(priorities->calls, Change, priorities->next_call++);
    priorities->round_robin = change.priority.policy == SCHED_RR;
    return change;
}

Priorities *priorities_new(Analysis *analysis, const TraceThread *thread) {
    const Calls *calls = analysis_result(analysis, &all_calls);
    Priorities *priorities = g_new0(Priorities, 1);
    priorities->calls = idmap_get_pointer(&calls->changes, thread->id);
    priorities->kernel =
        walker_new(analysis->trace, thread, LANE_SCHEDULER, 0, INT64_MAX, OP_BIT(OP_PRIORITY));
    priorities->kernel_step = walker_next(priorities->kernel);
    Priority first = {.policy = (int)(thread->record.policy & ~SCHED_RESET_ON_FORK),
                      .value = (int)thread->record.priority};
    priorities->round_robin = first.policy == SCHED_RR;
    /* A thread's record lacks its nice value, and an exec renews it. */
    if (kernel_comes_next(priorities) && !kernel_priority(priorities->kernel_step).inherited &&
        priorities->kernel_step->time - thread->start_ns < START_UP_NS)
        first = take_change(priorities).priority;
    priorities->next = (Change){thread->start_ns, first};
    priorities->current = first;
    return priorities;
}

void priorities_free(Priorities *priorities) {
    walker_free(priorities->kernel);
    g_free(priorities);
}

static bool are_equal(Priority a, Priority b) {
    return a.policy == b.policy && a.value == b.value && a.inherited == b.inherited;
}

bool priorities_next(Priorities *priorities, int64_t *time_ns, Priority *priority) {
    if (priorities->next.time_ns == INT64_MAX)
        return false;
    *time_ns = priorities->next.time_ns;
    *priority = priorities->current = priorities->next.priority;
    do
        priorities->next = take_change(priorities);
    while (priorities->next.time_ns != INT64_MAX && are_equal(priorities->next.priority, *priority));
    return true;
}

Priority priorities_at(Priorities *priorities, int64_t time_ns) {
    Change change;
    while (priorities->next.time_ns <= time_ns &&
           priorities_next(priorities, &change.time_ns, &change.priority)) {
    }
    return priorities->current;
}

static Priority highest_of(Analysis *analysis, const TraceThread *thread) {
    g_autoptr(Priorities) priorities = priorities_new(analysis, thread);
    Priority highest = {0};
    bool is_first = true;
    for (Change change; priorities_next(priorities, &change.time_ns, &change.priority); is_first = false) {
        bool is_creators = is_first && !priorities->next.priority.inherited &&
                           priorities->next.time_ns - thread->start_ns < START_UP_NS;
        if (!is_creators && !change.priority.inherited &&
            priority_urgency(change.priority) >= priority_urgency(highest))
            highest = change.priority;
    }
    return highest;
}

static void *find_highest(Analysis *analysis) {
    const GPtrArray *threads = analysis->trace->threads;
    Priority *highest = g_new(Priority, threads->len);
    for (guint i = 0; i < threads->len; i++)
        highest[i] = highest_of(analysis, threads->pdata[i]);
    return highest;
}

Priority priority_highest(Analysis *analysis, const TraceThread *thread) {
    static const SharedResult highest = {find_highest, g_free};
    return ((const Priority *)analysis_result(analysis, &highest))[thread->index];
}

typedef struct PriorityRows {
    Rows rows;
    Analysis *analysis;
    const Selection *selection;
    guint next_thread;
    const TraceThread *thread;
    Priorities *priorities;
    Change change;
} PriorityRows;

/* A row lasts until the next, so the window's first is the one in force at its start. */
static bool next_in_window(PriorityRows *rows) {
    while (priorities_next(rows->priorities, &rows->change.time_ns, &rows->change.priority)) {
        if (rows->priorities->next.time_ns >= rows->selection->from_ns)
            return rows->change.time_ns <= rows->selection->to_ns;
    }
    return false;
}

static gboolean next_row(Rows *base) {
    PriorityRows *rows = (PriorityRows *)base;
    while (!rows->priorities || !next_in_window(rows)) {
        g_clear_pointer(&rows->priorities, priorities_free);
        if (rows->next_thread == rows->selection->threads->len)
            return FALSE;
        rows->thread = rows->selection->threads->pdata[rows->next_thread++];
        if (rows->thread->end_ns >= rows->selection->from_ns)
            rows->priorities = priorities_new(rows->analysis, rows->thread);
    }
    return TRUE;
}

static Value row_value(Rows *base, int column) {
    const PriorityRows *rows = (PriorityRows *)base;
    switch (column) {
    case COLUMN_THREAD:
        return integer_value(rows->thread->id);
    case COLUMN_TIME:
        return integer_value(rows->change.time_ns);
    case COLUMN_POLICY:
        return text_value(policy_name(rows->change.priority.policy));
    case COLUMN_PRIORITY:
        return integer_value(rows->change.priority.value);
    default:
        return integer_value(rows->change.priority.inherited);
    }
}

static void free_rows(Rows *base) {
    g_clear_pointer(&((PriorityRows *)base)->priorities, priorities_free);
    g_free(base);
}

static Rows *open_priorities(Analysis *analysis, const Selection *selection) {
    PriorityRows *rows = g_new(PriorityRows, 1);
    *rows = (PriorityRows){{next_row, row_value, free_rows}, analysis, selection, .next_thread = 0};
    return &rows->rows;
}

const Source priorities_source = {"priorities", columns, G_N_ELEMENTS(columns),
                                  "thread",     "time",  open_priorities};
