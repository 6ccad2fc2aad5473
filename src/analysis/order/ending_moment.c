/* Finds the moment that an ending is about. A program may tidy up after a signal, so that is not always the
 * end of its trace. */
#include "analysis/events/describe.h"
#include "analysis/events/notices.h"
#include "analysis/order/ending.h"
#include "model/board.h"
#include "model/units.h"
#include "store/merge.h"

#include <signal.h>
#include <sys/wait.h>

enum {
    /* Signals of one number that come closer together than this are one interruption. */
    EPISODE_NS = 2000000000,
    LONGEST_DYING_NS = 250000000
};

typedef struct Blow {
    const TraceThread *thread; /* null if there was none */
    int64_t time_ns;
    int64_t number;
    bool is_exact; /* the thread is the one that the signal reached */
    GString *text;
} Blow;

static int64_t signal_of(const Step *step) {
    return step->op == OP_SIGNAL   ? (int64_t)step_arg(step, 0)
           : step_has_result(step) ? step_call(step).result
                                   : 0;
}

static void take_step(Blow *blow, Trace *trace, const Step *step) {
    blow->thread = step->thread;
    blow->time_ns = step->time;
    blow->number = signal_of(step);
    blow->is_exact = step->op == OP_SIGNAL && step_arg(step, 1) != SIGNAL_REAPED;
    describe_step(g_string_truncate(blow->text, 0), trace, step);
}

/* The first event of the last episode of a signal. Death by it belongs to the episode, however late. */
static void find_signal(Trace *trace, int64_t number, Blow *blow) {
    Selection whole = trace_whole(trace);
    g_autoptr(Merge) merge =
        merge_new(trace, &whole, 1 << LANE_PROGRAM, OP_BIT(OP_SIGNAL) | OP_BIT(OP_SIGNAL_WAIT));
    int64_t last_ns = 0;
    for (const Step *step; (step = merge_next(merge));) {
        if (signal_of(step) != number)
            continue;
        bool is_death = step->op == OP_SIGNAL && step_arg(step, 1) != SIGNAL_HANDLED;
        if (!blow->thread || (!is_death && step->time - last_ns > EPISODE_NS))
            take_step(blow, trace, step);
        last_ns = step->time;
    }
}

static bool was_sent_from_inside(const Trace *trace, const Step *step) {
    for (guint i = 0; (int)step_arg(step, 2) <= 0 && i < trace->processes->len; i++) {
        if (((const Process *)trace->processes->pdata[i])->pid == (int64_t)step_arg(step, 3))
            return true;
    }
    return false;
}

/* A wait for a signal does not record its sender, so only one that reached Weft too is known to be foreign.
 */
int ending_first_request(Trace *trace, int64_t *time_ns) {
    int64_t interruption = trace_fact_number(trace, FACT_INTERRUPTED, SIGTERM);
    Selection whole = trace_whole(trace);
    OpSet ops = OP_BIT(OP_SIGNAL) | (trace_fact(trace, FACT_INTERRUPTED) ? OP_BIT(OP_SIGNAL_WAIT) : 0);
    g_autoptr(Merge) merge = merge_new(trace, &whole, 1 << LANE_PROGRAM, ops);
    for (const Step *step; (step = merge_next(merge));) {
        int64_t number = signal_of(step);
        if ((number != SIGINT && number != SIGTERM && number != interruption) ||
            (step->op == OP_SIGNAL &&
             (step_arg(step, 1) != SIGNAL_HANDLED || was_sent_from_inside(trace, step))))
            continue;
        *time_ns = step->time;
        return (int)number;
    }
    return 0;
}

/* Runtimes handle faults as a matter of course, so only the handled one just before a death is its cause. */
static void find_crash(Trace *trace, Blow *blow) {
    Selection whole = trace_whole(trace);
    g_autoptr(Merge) merge = merge_new(trace, &whole, 1 << LANE_PROGRAM, OP_BIT(OP_SIGNAL));
    int64_t handled = 0;
    for (const Step *step; (step = merge_next(merge));) {
        int64_t number = signal_of(step);
        if (!signal_is_crash((int)number))
            continue;
        bool is_death = step_arg(step, 1) != SIGNAL_HANDLED;
        bool was_raised_again = is_death && (int)step_arg(step, 2) <= 0 && handled == number &&
                                blow->thread->process == step->thread->process;
        if (!was_raised_again)
            take_step(blow, trace, step);
        if (is_death)
            return;
        handled = number;
    }
    blow->thread = NULL;
}

/* Where Weft's handler did not run, the event is on a thread that may have had no part in it. */
static char *headline_of_blow(const Blow *blow) {
    const TraceThread *thread = blow->thread;
    if (!blow->is_exact)
        return g_strdup_printf("At %s, in process %d (%s): %s. Weft did not see where%s.",
                               time_text(blow->time_ns).text, (int)thread->process->pid,
                               thread->process->name, blow->text->str,
                               blow->number == SIGSEGV ? ", as happens when a stack overflows" : "");
    return g_strdup_printf("At %s, in %s (%u) of process %d: %s.", time_text(blow->time_ns).text,
                           blow->thread->record.name, blow->thread->id, (int)blow->thread->process->pid,
                           blow->text->str);
}

static char *headline_of_signal(int64_t number, bool killed, int64_t time_ns) {
    GString *text = g_string_new(NULL);
    g_string_printf(text, "At %s the program was %s by ", time_text(time_ns).text,
                    killed ? "killed" : "interrupted");
    describe_signal(text, number);
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}

static char *headline_of_unseen(const Trace *trace) {
    return g_strdup_printf(trace->ending == TRACE_GROWING
                               ? "At %s, the latest moment in the trace, the program is still running."
                               : "At %s, where the trace ends, the program was still running.",
                           time_text(trace->end_ns).text);
}

/* A signal kills threads one after another, and a death is heard of later still. */
static int64_t first_death_ns(const Trace *trace, int64_t time_ns) {
    int64_t first_ns = time_ns;
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceThread *thread = trace->threads->pdata[i];
        if (thread->record.ending == THREAD_VANISHED && thread->end_ns >= time_ns - LONGEST_DYING_NS)
            first_ns = MIN(first_ns, thread->end_ns);
    }
    return first_ns;
}

const TraceThread *ending_find_moment(Analysis *analysis, Ending *ending) {
    Trace *trace = analysis->trace;
    int status = (int)trace_fact_number(trace, FACT_WAIT_STATUS, 0);
    int64_t killer = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    int64_t number = trace_fact_number(trace, FACT_INTERRUPTED, killer);
    g_autoptr(GString) text = g_string_new(NULL);
    Blow blow = {.text = text};
    if (trace_fact(trace, FACT_CRASHED))
        find_crash(trace, &blow);
    ending->time_ns = trace->end_ns;
    /* The crash of some child, long ago, does not explain a run that hangs or had to be stopped. */
    bool goes_on = trace->ending != TRACE_FINISHED || trace_fact(trace, FACT_OUTLIVED);
    if (blow.thread && !goes_on && (number == 0 || signal_is_crash((int)number))) {
        if (!blow.is_exact)
            blow.time_ns = first_death_ns(trace, blow.time_ns);
        *ending = (Ending){ENDING_CRASH, blow.time_ns, headline_of_blow(&blow), NULL, NULL};
        return blow.is_exact ? blow.thread : NULL;
    }
    if (number != 0) {
        blow.thread = NULL;
        find_signal(trace, number, &blow);
        ending->cause = ENDING_INTERRUPT;
        ending->time_ns = first_death_ns(trace, blow.thread ? blow.time_ns : trace->end_ns);
        ending->headline = headline_of_signal(number, number == killer, ending->time_ns);
    } else if (goes_on) {
        ending->cause = ENDING_UNSEEN;
        ending->headline = headline_of_unseen(trace);
    } else if (trace_fact(trace, FACT_BOARD)) {
        ending->cause = ENDING_UNSEEN;
        ending->headline = g_strdup_printf("The capture ends at %s.", time_text(trace->end_ns).text);
    }
    return NULL;
}
