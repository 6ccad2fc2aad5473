/* Every thread's state at one moment, and the wake-ups that led to those that run. */
#include "analysis/cpu/cpu_use.h"
#include "model/units.h"

enum {
    LONGEST_CHAIN = 8,
    FIRST_LOOK_BACK_NS = 100000,
    MOMENT_ROWS = 40
};

static bool state_at(Trace *trace, const TraceThread *thread, int64_t ns, StateInterval *state) {
    g_autoptr(States) states = states_new(trace, thread, ns, ns);
    bool found = false;
    for (const StateInterval *interval; (interval = states_next(states)); found = true)
        *state = *interval;
    return found;
}

/* The ready interval that began when the thread was last woken by `ns`; false if that was not seen. */
static bool last_wakeup(Trace *trace, const TraceThread *thread, int64_t ns, StateInterval *wakeup) {
    for (int64_t back_ns = FIRST_LOOK_BACK_NS;; back_ns = MIN(back_ns, INT64_MAX / 8) * 8) {
        g_autoptr(States) states = states_new(trace, thread, MAX(ns - back_ns, 0), ns);
        states_ignore_sleeps(states);
        bool found = false;
        for (const StateInterval *interval; (interval = states_next(states));) {
            if (interval->state != STATE_RUNNING && !interval->preempted) {
                *wakeup = *interval;
                found = true;
            }
        }
        if (found || ns - back_ns <= thread->start_ns)
            return found && wakeup->state == STATE_READY && wakeup->by.kind != ACTOR_UNKNOWN;
    }
}

static void add_chain(Table *table, Trace *trace, const TraceThread *running, int64_t ns) {
    const TraceThread *thread = running;
    StateInterval wakeup = {0};
    for (int step = 1; step <= LONGEST_CHAIN && thread && last_wakeup(trace, thread, ns, &wakeup); step++) {
        TABLE_ADD(table, integer_value(running->id), integer_value(step), integer_value(wakeup.start_ns),
                  integer_value(thread->id), text_value(thread->record.name),
                  text_value(actor_kind_name(wakeup.by.kind)),
                  integer_if(wakeup.by.kind == ACTOR_THREAD, wakeup.by.id),
                  text_value(actor_name(trace, wakeup.by)));
        thread = wakeup.by.kind == ACTOR_THREAD ? trace_thread(trace, wakeup.by.id) : NULL;
        ns = wakeup.start_ns;
    }
}

void report_moment(Analysis *analysis, Report *report) {
    static const Column state_columns[] = {{"thread", UNIT_ID},   {"name", UNIT_TEXT},  {"state", UNIT_TEXT},
                                           {"cpu", UNIT_ID},      {"since", UNIT_TIME}, {"until", UNIT_TIME},
                                           {"by_name", UNIT_TEXT}};
    static const Column chain_columns[] = {
        {"running", UNIT_ID}, {"step", UNIT_ID},      {"time", UNIT_TIME},    {"woken", UNIT_ID},
        {"name", UNIT_TEXT},  {"by_kind", UNIT_TEXT}, {"by_thread", UNIT_ID}, {"by_name", UNIT_TEXT}};
    Trace *trace = analysis->trace;
    int64_t ns = analysis->selection.from_ns;
    Table *states = TABLE_NEW(state_columns);
    Table *chains = TABLE_NEW(chain_columns);
    int counts[STATE_COUNT] = {0};
    for (guint i = 0; i < analysis->selection.threads->len; i++) {
        const TraceThread *thread = analysis->selection.threads->pdata[i];
        StateInterval state = {0};
        if (!state_at(trace, thread, ns, &state))
            continue;
        counts[state.state]++;
        TABLE_ADD(states, integer_value(thread->id), text_value(thread->record.name),
                  text_value(run_state_name(state.state)), integer_if(state.cpu != NO_CPU, state.cpu),
                  integer_value(state.start_ns), integer_value(state.end_ns),
                  text_value(actor_name(trace, state.by)));
        if (state.state == STATE_RUNNING && !state.coarse)
            add_chain(chains, trace, thread, ns);
    }
    report_line(report, "At %s: %d running, %d ready, %d blocked and %d sleeping.", time_text(ns).text,
                counts[STATE_RUNNING], counts[STATE_READY], counts[STATE_BLOCKED], counts[STATE_SLEEPING]);
    if (scheduler_access(trace) == SCHEDULER_OWN)
        report_line(report, "Only the creation of a thread is known as a wake-up: %s.",
                    trace_fact(trace, FACT_SCHEDULER)->text);
    table_sort_descending(states, 3);
    report_table(report, "moment", "Threads", states, MOMENT_ROWS);
    report_table(report, "wakeup_chains", "Why each running thread runs, latest wake-up first", chains,
                 MOMENT_ROWS);
}
