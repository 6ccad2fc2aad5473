#include "analysis/log.h"

#include "analysis/describe.h"
#include "analysis/states.h"
#include "model/units.h"
#include "store/merge.h"

/* Where times tie, this is their order, and the events come before the ends. */
typedef enum MarkKind {
    MARK_START,
    MARK_GAP,
    MARK_END
} MarkKind;

typedef struct Mark {
    MarkKind kind;
    int64_t time_ns;
    const TraceThread *thread;
    TraceGap gap;
} Mark;

/* The CPU that a thread was last given, as the log passes through its life. */
typedef struct Whereabouts {
    States *states;
    const StateInterval *next;
    int cpu;
} Whereabouts;

struct Log {
    Analysis *analysis;
    Merge *merge;
    const Step *step; /* the next, unless it was just given */
    GSequence *marks;
    Mark *next_mark;
    guint damage_seen;
    Whereabouts *whereabouts; /* by a thread's index, if CPUs are selected */
    LogLine line;
    Mark mark; /* of a line without a step */
};

static int compare_marks(const void *a, const void *b, void *unused) {
    (void)unused;
    const Mark *first = a;
    const Mark *second = b;
    return first->time_ns != second->time_ns ? (first->time_ns > second->time_ns ? 1 : -1)
                                             : (int)first->kind - (int)second->kind;
}

static void find_next_mark(Log *log) {
    log->next_mark =
        g_sequence_is_empty(log->marks) ? NULL : g_sequence_get(g_sequence_get_begin_iter(log->marks));
}

static void add_mark(Log *log, Mark mark, int64_t end_ns) {
    const Selection *selection = &log->analysis->selection;
    if (mark.time_ns > selection->to_ns || end_ns < selection->from_ns)
        return;
    g_sequence_insert_sorted(log->marks, g_memdup2(&mark, sizeof mark), compare_marks, NULL);
    find_next_mark(log);
}

static void add_gaps(Log *log, const GArray *gaps, guint first) {
    for (guint i = first; i < gaps->len; i++) {
        TraceGap gap = g_array_index(gaps, TraceGap, i);
        if (gap.thread == 0 || selection_has_thread(&log->analysis->selection, gap.thread))
            add_mark(log, (Mark){MARK_GAP, gap.start_ns, trace_thread(log->analysis->trace, gap.thread), gap},
                     gap.end_ns ?: INT64_MAX);
    }
}

/* In the merge, the gaps that have a count would repeat their marks. */
static gboolean is_a_line(const Step *step) {
    return step->origin != STEP_CLIPPED && (step->op != OP_GAP || step_arg(step, 0) == 0);
}

static gboolean is_on_selected_cpu(Log *log, const Step *step) {
    const Analysis *analysis = log->analysis;
    Whereabouts *where = &log->whereabouts[step->thread->index];
    if (!where->states) {
        where->states =
            states_new(analysis->trace, step->thread, analysis->selection.from_ns, analysis->selection.to_ns);
        where->next = states_next(where->states);
        where->cpu = NO_CPU;
    }
    for (; where->next && (where->next->start_ns <= step->time || where->cpu == NO_CPU);
         where->next = states_next(where->states))
        where->cpu = where->next->cpu == NO_CPU ? where->cpu : where->next->cpu;
    return where->cpu != NO_CPU && analysis->cpus[where->cpu];
}

static void advance(Log *log) {
    do
        log->step = merge_next(log->merge);
    while (log->step && (!is_a_line(log->step) || (log->whereabouts && !is_on_selected_cpu(log, log->step))));
    const GArray *damage = log->analysis->trace->damage;
    if (G_UNLIKELY(damage->len > log->damage_seen)) {
        add_gaps(log, damage, log->damage_seen);
        log->damage_seen = damage->len;
    }
}

Log *log_new(Analysis *analysis) {
    Trace *trace = analysis->trace;
    Log *log = g_new(Log, 1);
    *log = (Log){.analysis = analysis,
                 .merge = merge_new(trace, &analysis->selection, 1 << LANE_PROGRAM, OPS_ALL),
                 .marks = g_sequence_new(g_free),
                 .whereabouts = analysis->cpus ? g_new0(Whereabouts, trace->threads->len) : NULL,
                 .line.time_ns = analysis->selection.from_ns};
    for (guint i = 0; i < analysis->selection.threads->len; i++) {
        const TraceThread *thread = analysis->selection.threads->pdata[i];
        add_mark(log, (Mark){MARK_START, thread->start_ns, .thread = thread}, thread->start_ns);
        if (thread->record.ending != THREAD_RUNNING)
            add_mark(log, (Mark){MARK_END, thread->end_ns, .thread = thread}, thread->end_ns);
    }
    add_gaps(log, trace->gaps, 0);
    advance(log);
    return log;
}

void log_free(Log *log) {
    for (guint i = 0; log->whereabouts && i < log->analysis->trace->threads->len; i++)
        g_clear_pointer(&log->whereabouts[i].states, states_free);
    g_free(log->whereabouts);
    merge_free(log->merge);
    g_sequence_free(log->marks);
    g_free(log);
}

static const LogLine *take_mark(Log *log) {
    log->mark = *log->next_mark;
    g_sequence_remove(g_sequence_get_begin_iter(log->marks));
    find_next_mark(log);
    if (log->whereabouts && log->mark.kind == MARK_END)
        g_clear_pointer(&log->whereabouts[log->mark.thread->index].states, states_free);
    log->line = (LogLine){MAX(log->line.time_ns, log->mark.time_ns), log->mark.thread, NULL};
    return &log->line;
}

const LogLine *log_next(Log *log) {
    if (log->line.step)
        advance(log);
    const Step *step = log->step;
    const Mark *mark = log->next_mark;
    if (mark && (!step || mark->time_ns + (mark->kind == MARK_END) <= step->time))
        return take_mark(log);
    if (!step)
        return NULL;
    log->line = (LogLine){MAX(log->line.time_ns, step->time), step->thread, step};
    return &log->line;
}

static void describe_start(GString *out, const Trace *trace, const TraceThread *thread) {
    g_string_append_printf(out, "thread starts: tid %d of process %d", (int)thread->record.tid,
                           (int)thread->process->pid);
    const TraceThread *creator = trace_thread_of_object(trace, (uint32_t)thread->record.creator);
    if (creator)
        g_string_append_printf(out, ", created by thread %u", creator->id);
}

static void describe_gap(GString *out, const TraceGap *gap) {
    g_string_append_printf(out, "gap: %s event%s lost",
                           gap->lost ? count_text((int64_t)gap->lost).text : "some",
                           plural((int64_t)gap->lost));
    if (gap->end_ns > 0)
        g_string_append_printf(out, " by %s", clock_text(gap->end_ns).text);
    g_string_append_printf(out, " (%s)", gap->reason);
}

void log_describe(Log *log, GString *out) {
    const Mark *mark = &log->mark;
    if (log->line.step)
        describe_step(out, log->analysis->trace, log->line.step);
    else if (mark->kind == MARK_START)
        describe_start(out, log->analysis->trace, mark->thread);
    else if (mark->kind == MARK_GAP)
        describe_gap(out, &mark->gap);
    else
        g_string_append(out, mark->thread->record.ending == THREAD_EXITED ? "thread ends"
                             : mark->thread->record.ending == THREAD_ENDED_WITH_PROCESS
                                 ? "thread ends with its process"
                                 : "thread is gone: killed, or replaced by a program that is not traced");
}
