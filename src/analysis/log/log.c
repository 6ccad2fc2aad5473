#include "analysis/log/log.h"

#include "analysis/events/describe.h"
#include "analysis/events/states.h"
#include "model/board.h"
#include "model/units.h"
#include "store/density.h"
#include "store/merge.h"

enum {
    STEPS_BETWEEN_QUESTIONS = 1 << 14,
    /* Far more than a time moves when the next reading of its clock comes. */
    CLOCK_SLACK_NS = 5000000
};

/* A line that is no event. */
typedef struct Mark {
    LineKind kind;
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
    Trace *trace;
    LogRequest request;
    Merge *merge;
    const Step *step; /* the next, unless it was just given */
    uint32_t steps_taken;
    GSequence *marks;
    Mark *next_mark;
    guint damage_seen;
    Whereabouts *whereabouts; /* by a thread's index, if CPUs matter */
    LogLine line;
    Mark mark; /* of a line without a step */
};

static Lane lane_of_op(WireOp op) {
    LogKind kind = log_kind_of(op);
    return kind == KIND_SCHEDULER ? LANE_SCHEDULER : kind == KIND_SAMPLES ? LANE_SAMPLES : LANE_PROGRAM;
}

static unsigned lanes_of(LogKinds kinds) {
    return (kinds & KINDS_USUAL ? 1U << LANE_PROGRAM : 0) | (kinds >> KIND_SCHEDULER & 1) << LANE_SCHEDULER |
           (kinds >> KIND_SAMPLES & 1) << LANE_SAMPLES;
}

static OpSet ops_of(const LogRequest *request) {
    return log_kinds_ops(request->kinds) & ~request->left_out;
}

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

static uint64_t mark_key(LineKind kind, uint64_t number) {
    return number << 2 | kind;
}

/* `number` tells it from the others of its kind. */
static void add_mark(Log *log, Mark mark, int64_t end_ns, uint64_t number) {
    const LogRequest *request = &log->request;
    if (mark.time_ns > request->selection.to_ns ||
        (request->restates_earlier ? end_ns : mark.time_ns) < request->selection.from_ns ||
        (request->progress && (*idmap_at(&request->progress->marks_given, mark_key(mark.kind, number)))++))
        return;
    if (mark.kind == LINE_GAP || request->kinds >> KIND_THREADS & 1)
        g_sequence_insert_sorted(log->marks, g_memdup2(&mark, sizeof mark), compare_marks, NULL);
    find_next_mark(log);
}

static void add_gaps(Log *log, const GArray *gaps, guint first) {
    for (guint i = first; i < gaps->len; i++) {
        TraceGap gap = g_array_index(gaps, TraceGap, i);
        if (gap.thread == 0 || selection_has_thread(&log->request.selection, gap.thread))
            add_mark(log, (Mark){LINE_GAP, gap.start_ns, trace_thread(log->trace, gap.thread), gap},
                     gap.end_ns ?: INT64_MAX, (uint64_t)i << 1 | (gaps == log->trace->damage));
    }
}

static void add_life(Log *log, const TraceThread *thread) {
    add_mark(log, (Mark){LINE_START, thread->start_ns, .thread = thread}, thread->start_ns, thread->id);
    if (thread->record.ending != THREAD_RUNNING)
        add_mark(log, (Mark){LINE_END, thread->end_ns, .thread = thread}, thread->end_ns, thread->id);
}

/* The first log that gets to a thread's end has the spans that were open there. */
static bool is_new(const Log *log, const Step *step) {
    LogProgress *progress = log->request.progress;
    if (step->origin == STEP_OPEN)
        return idmap_get(&progress->marks_given, mark_key(LINE_END, step->thread->id)) <= 1;
    uint64_t *next = idmap_at(&progress->next_ordinals, track_key(step->thread, lane_of_op(step->op)));
    if (step->ordinal < *next)
        return false;
    *next = step->ordinal + 1;
    return true;
}

/* In the merge, the gaps that have a count would repeat their marks. */
static bool is_a_line(const Log *log, const Step *step) {
    if (step->op == OP_SIGNAL_WAIT && site_is_rest(trace_site(log->trace, step->site)))
        return false;
    const LogRequest *request = &log->request;
    if (G_UNLIKELY(step->origin != STEP_RECORDED) &&
        (step->origin == STEP_CLIPPED || (step->origin == STEP_EARLIER && !request->restates_earlier) ||
         (step->origin == STEP_OPEN && !request->restates_open &&
          step->thread->record.ending == THREAD_RUNNING)))
        return false;
    return (step->op != OP_GAP || step_arg(step, 0) == 0) && (!request->progress || is_new(log, step));
}

static void advance(Log *log) {
    const LogRequest *request = &log->request;
    while ((log->step = merge_next(log->merge))) {
        if (++log->steps_taken % STEPS_BETWEEN_QUESTIONS == 0 && request->goes_on &&
            !request->goes_on(request->context, log->step->time)) {
            log->step = NULL;
            log->next_mark = NULL;
            return;
        }
        if (is_a_line(log, log->step))
            break;
    }
    const GArray *damage = log->trace->damage;
    if (G_UNLIKELY(damage->len > log->damage_seen)) {
        add_gaps(log, damage, log->damage_seen);
        log->damage_seen = damage->len;
    }
}

/* The next log must go back to wherever this one may have missed something: to its end, or to that of a track
 * whose later events were not in the file yet. */
static void note_progress(const Log *log) {
    const Selection *selection = &log->request.selection;
    for (guint i = 0; i < selection->threads->len; i++) {
        const TraceThread *thread = selection->threads->pdata[i];
        for (Lane lane = 0; lane < LANE_COUNT; lane++) {
            int64_t seen_ns = MIN(selection->to_ns, thread->tracks[lane].last_ns);
            bool is_over = thread->record.ending != THREAD_RUNNING &&
                           selection->to_ns - thread->end_ns > 200 * (int64_t)CLOCK_SLACK_NS;
            *idmap_at(&log->request.progress->resume_ns, track_key(thread, lane)) =
                is_over ? INT64_MAX : (uint64_t)MAX(seen_ns - CLOCK_SLACK_NS, 0);
        }
    }
}

LogRequest log_request(const Analysis *analysis) {
    return (LogRequest){analysis->selection, KINDS_USUAL, .cpus = analysis->cpus, .restates_earlier = true,
                        .restates_open = true};
}

Log *log_new(Analysis *analysis) {
    LogRequest request = log_request(analysis);
    return log_open(analysis->trace, &request);
}

Log *log_open(Trace *trace, const LogRequest *request) {
    const Selection *selection = &request->selection;
    Log *log = g_new(Log, 1);
    *log = (Log){trace,
                 *request,
                 merge_new(trace, selection, lanes_of(request->kinds), ops_of(request)),
                 .marks = g_sequence_new(g_free),
                 .whereabouts =
                     request->cpus || request->tells_cpus ? g_new0(Whereabouts, trace->threads->len) : NULL,
                 .line.time_ns = selection->from_ns};
    if (request->progress)
        merge_resume(log->merge, &request->progress->resume_ns);
    if (request->lulls && !request->restates_earlier)
        merge_skip_lulls(log->merge, request->lulls);
    for (guint i = 0; i < selection->threads->len; i++)
        add_life(log, selection->threads->pdata[i]);
    add_gaps(log, trace->gaps, 0);
    advance(log);
    return log;
}

void log_free(Log *log) {
    if (log->request.progress)
        note_progress(log);
    for (guint i = 0; log->whereabouts && i < log->trace->threads->len; i++)
        g_clear_pointer(&log->whereabouts[i].states, states_free);
    g_free(log->whereabouts);
    merge_free(log->merge);
    g_sequence_free(log->marks);
    g_free(log);
}

void log_progress_clear(LogProgress *progress) {
    idmap_clear(&progress->next_ordinals);
    idmap_clear(&progress->resume_ns);
    idmap_clear(&progress->marks_given);
}

int64_t log_window_start(Trace *trace, const LogRequest *request, uint64_t events) {
    return density_window_start(trace, &request->selection, lanes_of(request->kinds), ops_of(request),
                                events);
}

static const LogLine *next_line(Log *log) {
    if (log->line.step)
        advance(log);
    const Step *step = log->step;
    const Mark *mark = log->next_mark;
    if (mark && (!step || mark->time_ns + (mark->kind == LINE_END) <= step->time)) {
        log->mark = *mark;
        log->line = (LogLine){MAX(log->line.time_ns, mark->time_ns), mark->thread, NULL, mark->kind, NO_CPU};
        g_sequence_remove(g_sequence_get_begin_iter(log->marks));
        find_next_mark(log);
        return &log->line;
    }
    if (!step)
        return NULL;
    log->line = (LogLine){MAX(log->line.time_ns, step->time), step->thread, step, LINE_EVENT, NO_CPU};
    return &log->line;
}

static int cpu_of_line(Log *log, const LogLine *line) {
    Whereabouts *where = &log->whereabouts[line->thread->index];
    if (!where->states) {
        /* A thread that stops running at this very time was still on that CPU. */
        where->states = states_new(log->trace, line->thread, MAX(line->time_ns - 1, 0), INT64_MAX);
        states_ignore_sleeps(where->states);
        where->next = states_next(where->states);
        where->cpu = NO_CPU;
    }
    for (; where->next && (where->next->start_ns <= line->time_ns || where->cpu == NO_CPU);
         where->next = states_next(where->states))
        where->cpu = where->next->cpu == NO_CPU ? where->cpu : where->next->cpu;
    if (line->kind == LINE_END)
        g_clear_pointer(&where->states, states_free);
    return where->cpu;
}

const LogLine *log_next(Log *log) {
    const bool *cpus = log->request.cpus;
    for (const LogLine *line; (line = next_line(log));) {
        if (!log->whereabouts || line->kind == LINE_GAP)
            return line;
        log->line.cpu = cpu_of_line(log, line);
        if (!cpus || (line->cpu != NO_CPU && cpus[line->cpu]))
            return line;
    }
    return NULL;
}

LineId line_id(const LogLine *line) {
    const Step *step = line->step;
    if (step)
        return (LineId){line->time_ns, line->thread, step->ordinal, LINE_EVENT, step->op, step->origin};
    return (LineId){line->time_ns, line->thread, line->kind == LINE_GAP ? (uint64_t)line->time_ns : 0,
                    .kind = line->kind};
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
        describe_step(out, log->trace, log->line.step);
    else if (mark->kind == LINE_START)
        describe_start(out, log->trace, mark->thread);
    else if (mark->kind == LINE_GAP)
        describe_gap(out, &mark->gap);
    else
        g_string_append(out, mark->thread->record.ending == THREAD_EXITED ? "thread ends"
                             : mark->thread->record.ending == THREAD_ENDED_WITH_PROCESS
                                 ? "thread ends with its process"
                                 : "thread is gone: killed, or replaced by a program that is not traced");
}
