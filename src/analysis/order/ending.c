#include "analysis/order/ending.h"

#include "analysis/events/describe.h"
#include "analysis/events/notices.h"
#include "analysis/events/samples.h"
#include "analysis/order/hazards.h"
#include "analysis/sections.h"
#include "model/board.h"
#include "model/units.h"
#include "store/names.h"

enum {
    MOST_NAMES = 3, /* of regions, locks or threads in one cell */
    THREADS_IN_TEXT = 16,
    LOOK_BACK_NS = 1000000,
    SAMPLES_LOOK_BACK_NS = 1000000000
};

typedef struct Survey {
    Trace *trace;
    Ending *ending;
    IdMap by_thread; /* id -> LastState */
    IdMap holders;   /* lock -> GPtrArray of LastState */
    IdMap children;  /* a parent's pid -> GPtrArray of the LastState of each child's first thread */
} Survey;

static void add_name(GString *list, guint index, guint count, const char *name) {
    if (index < MOST_NAMES)
        g_string_append_printf(list, "%s%s", index > 0 ? ", " : "", name);
    else if (index == MOST_NAMES)
        g_string_append_printf(list, " and %u more", count - MOST_NAMES);
}

static char *unless_empty(GString *text) {
    return g_string_free(text, text->len == 0);
}

static void file_under(IdMap *map, uint64_t key, LastState *state) {
    if (!idmap_get(map, key))
        idmap_set_pointer(map, key, g_ptr_array_new());
    g_ptr_array_add(idmap_get_pointer(map, key), state);
}

static void note_holds(Survey *survey, LastState *state, const ThreadState *at) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (uint32_t i = 0; i < at->hold_count; i++) {
        if (at->holds[i].start < at->last_gap)
            continue;
        g_ptr_array_add(names, (char *)trace_object_name(survey->trace, at->holds[i].lock));
        file_under(&survey->holders, at->holds[i].lock, state);
    }
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++)
        add_name(list, i, names->len, names->pdata[i]);
    state->holds = unless_empty(list);
}

static void note_call(Trace *trace, LastState *state, const Step *step) {
    state->since_ns = step_start(step);
    if (site_is_rest(trace_site(trace, step->site))) {
        state->doing = g_strdup("between runs");
        return;
    }
    GString *doing = g_string_new(NULL);
    g_string_printf(doing, "in %s(", trace_site_name(trace, step->site));
    describe_call_args(doing, trace, step);
    g_string_append_c(doing, ')');
    if (site_has_place(trace_site(trace, step->site)))
        g_string_append_printf(doing, " from %s", trace_site_label(trace, step->site));
    state->doing = g_string_free(doing, FALSE);
    state->wait_op = step->op;
    state->wait = step_call(step);
}

/* A sample from before its last event says nothing of where it is now. */
static void note_own_code(Trace *trace, LastState *state, int64_t until_ns, const GString *last_event) {
    int64_t sampled_ns = MIN(state->thread->tracks[LANE_SAMPLES].last_ns, until_ns);
    g_autoptr(Walker) samples =
        samples_new(trace, state->thread, MAX(state->since_ns, sampled_ns - SAMPLES_LOOK_BACK_NS), until_ns);
    uint32_t site = 0;
    for (Sample sample; samples_next(samples, &sample);)
        site = sample.site;
    GString *doing = g_string_new("in its own code");
    if (site && site_has_place(trace_site(trace, site)))
        g_string_append_printf(doing, ", last sampled in %s", trace_site_label(trace, site));
    if (last_event->len > 0)
        g_string_append_printf(doing, ", after: %s", last_event->str);
    state->doing = g_string_free(doing, FALSE);
}

/* The walk ends with an END for each span that is open at the moment, the innermost first. */
static void read_thread(Survey *survey, LastState *state) {
    Trace *trace = survey->trace;
    const TraceThread *thread = state->thread;
    int64_t until_ns = MIN(survey->ending->time_ns, thread->end_ns);
    int64_t from_ns = MAX(MIN(thread->tracks[LANE_PROGRAM].last_ns, until_ns) - LOOK_BACK_NS, 0);
    g_autoptr(Walker) walker = walker_new(trace, thread, LANE_PROGRAM, from_ns, until_ns, OPS_ALL);
    g_autoptr(GString) last = g_string_new(NULL);
    GString *inside = g_string_new(NULL);
    guint spans = 0;
    for (const Step *step; (step = walker_next(walker));) {
        bool is_open = step->origin == STEP_CLIPPED || step->origin == STEP_OPEN;
        if (step->origin == STEP_RECORDED && !(OP_BIT(step->op) & (OP_BIT(OP_SIGNAL) | OP_BIT(OP_MARK)))) {
            g_string_truncate(last, 0);
            if (!site_is_rest(trace_site(trace, step->site)))
                describe_step(last, trace, step);
            state->since_ns = step->time;
        } else if (is_open && !state->doing && spans == 0 && (OP_BIT(step->op) & OPS_CALLS)) {
            note_call(trace, state, step);
        } else if (is_open && spans++ < MOST_NAMES) {
            g_string_append_printf(inside, "%s%s", inside->len ? " < " : "",
                                   trace_site_name(trace, step->site));
        }
    }
    if (!state->doing)
        note_own_code(trace, state, until_ns, last);
    state->inside = unless_empty(inside);
    note_holds(survey, state, &walker->state);
}

static bool is_alive(const TraceThread *thread, int64_t time_ns) {
    return thread->start_ns <= time_ns && thread->end_ns >= time_ns;
}

/* A thread that has ended can still hold the lock that others wait for. */
static void survey_thread(Survey *survey, const TraceThread *thread, GPtrArray *all) {
    if (thread->start_ns > survey->ending->time_ns)
        return;
    LastState *state = g_new(LastState, 1);
    *state = (LastState){thread, .since_ns = thread->start_ns};
    g_ptr_array_add(all, state);
    read_thread(survey, state);
    if (!is_alive(thread, survey->ending->time_ns))
        return;
    idmap_set_pointer(&survey->by_thread, thread->id, state);
    if (thread->record.tid == thread->process->pid)
        file_under(&survey->children, (uint64_t)thread->process->parent_pid, state);
}

static char *label_of(const Survey *survey, const LastState *state) {
    return g_strdup_printf("%s (%u)%s", state->thread->record.name, state->thread->id,
                           idmap_get(&survey->by_thread, state->thread->id) ? "" : ", which has ended");
}

static GPtrArray *blockers_of(const Survey *survey, const LastState *state) {
    GPtrArray *found = g_ptr_array_new();
    if (state->wait_op == OP_LOCK || state->wait_op == OP_READ_LOCK) {
        GPtrArray *holders = idmap_get_pointer(&survey->holders, state->wait.object);
        if (holders)
            g_ptr_array_extend(found, holders, NULL, NULL);
    } else if (state->wait_op == OP_JOIN) {
        const TraceThread *joined = trace_thread_of_object(survey->trace, state->wait.object);
        if (joined && idmap_get(&survey->by_thread, joined->id))
            g_ptr_array_add(found, idmap_get_pointer(&survey->by_thread, joined->id));
    } else if (state->wait_op == OP_WAIT_CHILD) {
        const GPtrArray *children =
            idmap_get_pointer(&survey->children, (uint64_t)state->thread->process->pid);
        for (guint i = 0; children && i < children->len; i++) {
            LastState *child = children->pdata[i];
            if (state->wait.detail <= 0 || state->wait.detail == child->thread->process->pid)
                g_ptr_array_add(found, child);
        }
    }
    return found;
}

static void find_blockers(const Survey *survey, LastState *state) {
    g_autoptr(GPtrArray) blockers = blockers_of(survey, state);
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < MIN(blockers->len, MOST_NAMES + 1); i++) {
        g_autofree char *label = label_of(survey, blockers->pdata[i]);
        add_name(list, i, blockers->len, label);
    }
    state->awaited = unless_empty(list);
}

static void note_deadlocks(const Survey *survey, const GPtrArray *deadlocks) {
    for (guint i = 0; i < deadlocks->len; i++) {
        const Hazard *deadlock = deadlocks->pdata[i];
        for (guint step = 0; step < deadlock->acts->len; step++) {
            const TraceThread *thread = g_array_index(deadlock->acts, Act, step).thread;
            LastState *state = idmap_get_pointer(&survey->by_thread, thread->id);
            if (state)
                state->is_deadlocked = true;
        }
        g_ptr_array_add(survey->ending->deadlocks, g_strdup(deadlock->evidence));
    }
}

static int interest(const LastState *state) {
    return state->got_signal * 8 + state->is_deadlocked * 4 + (state->holds != NULL) * 2 +
           (state->awaited != NULL);
}

static int compare_states(const void *a, const void *b) {
    return interest(*(LastState *const *)b) - interest(*(LastState *const *)a);
}

static void free_state(void *data) {
    LastState *state = data;
    g_free(state->doing);
    g_free(state->inside);
    g_free(state->holds);
    g_free(state->awaited);
    g_free(state);
}

static void survey_threads(Analysis *analysis, Ending *ending, const TraceThread *signalled) {
    Survey survey = {analysis->trace, .ending = ending};
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    for (guint i = 0; i < analysis->trace->threads->len; i++)
        survey_thread(&survey, analysis->trace->threads->pdata[i], all);
    for (guint i = 0; i < all->len; i++) {
        LastState *state = all->pdata[i];
        state->got_signal = state->thread == signalled;
        if (idmap_get(&survey.by_thread, state->thread->id))
            find_blockers(&survey, state);
    }
    note_deadlocks(&survey, deadlocks_of(analysis)->list);
    for (guint i = 0; i < all->len; i++) {
        LastState *state = all->pdata[i];
        if (idmap_get(&survey.by_thread, state->thread->id) &&
            selection_has_thread(&analysis->selection, state->thread->id))
            g_ptr_array_add(ending->states, state);
        else
            free_state(state);
    }
    g_ptr_array_sort(ending->states, compare_states);
    idmap_clear(&survey.by_thread);
    idmap_clear_full(&survey.holders, (GDestroyNotify)g_ptr_array_unref);
    idmap_clear_full(&survey.children, (GDestroyNotify)g_ptr_array_unref);
}

static void *find_ending(Analysis *analysis) {
    Ending *ending = g_new0(Ending, 1);
    const TraceThread *signalled = ending_find_moment(analysis, ending);
    ending->states = g_ptr_array_new_with_free_func(free_state);
    ending->deadlocks = g_ptr_array_new_with_free_func(g_free);
    if (ending->cause != ENDING_ORDINARY)
        survey_threads(analysis, ending, signalled);
    return ending;
}

static void free_ending(void *data) {
    Ending *ending = data;
    g_free(ending->headline);
    g_ptr_array_unref(ending->states);
    g_ptr_array_unref(ending->deadlocks);
    g_free(ending);
}

const Ending *ending_of(Analysis *analysis) {
    static const SharedResult result = {find_ending, free_ending};
    return analysis_result(analysis, &result);
}

bool ending_matters(Analysis *analysis) {
    EndingCause cause = ending_of(analysis)->cause;
    return cause != ENDING_ORDINARY && (cause != ENDING_UNSEEN || analysis->trace->ending != TRACE_FINISHED ||
                                        ending_of(analysis)->deadlocks->len > 0);
}

char *last_state_text(const Ending *ending, const LastState *state) {
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s (%u): for %s %s", state->thread->record.name, state->thread->id,
                    duration_text(ending->time_ns - state->since_ns).text, state->doing);
    if (state->inside)
        g_string_append_printf(text, "; inside %s", state->inside);
    if (state->holds)
        g_string_append_printf(text, "; holds %s", state->holds);
    if (state->awaited)
        g_string_append_printf(text, "; waits for %s", state->awaited);
    return g_string_free(text, FALSE);
}

static Table *state_table(const Ending *ending) {
    static const Column columns[] = {
        {"thread", UNIT_ID},   {"name", UNIT_TEXT},  {"doing", UNIT_TEXT},     {"dur", UNIT_DURATION},
        {"inside", UNIT_TEXT}, {"holds", UNIT_TEXT}, {"waits_for", UNIT_TEXT}, {"deadlocked", UNIT_COUNT}};
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < ending->states->len; i++) {
        const LastState *state = ending->states->pdata[i];
        TABLE_ADD(table, integer_value(state->thread->id), text_value(state->thread->record.name),
                  text_value(state->doing), integer_value(ending->time_ns - state->since_ns),
                  text_value(state->inside), text_value(state->holds), text_value(state->awaited),
                  integer_value(state->is_deadlocked));
    }
    return table;
}

/* Text gives each thread a sentence, since no table of this width fits a terminal. */
void ending_section(Analysis *analysis, Report *report) {
    static const char *const causes[] = {"ordinary", "crash", "interrupt", "unseen"};
    const Ending *ending = ending_of(analysis);
    report_value(report, "cause", text_value(causes[ending->cause]));
    report_value(report, "matters", integer_value(ending_matters(analysis)));
    report_value(report, "time", integer_value(ending->time_ns));
    report_line(report, "%s", ending->headline ?: "No signal ended the run, and nothing was left running.");
    for (guint i = 0; i < ending->deadlocks->len; i++)
        report_line(report, "%s", (const char *)ending->deadlocks->pdata[i]);
    guint shown = (guint)MIN(ending->states->len, report_rows(report, THREADS_IN_TEXT));
    for (guint i = 0; i < shown; i++) {
        g_autofree char *line = last_state_text(ending, ending->states->pdata[i]);
        report_line(report, "%s", line);
    }
    if (shown < ending->states->len)
        report_line(report, "And %s more; `--rows all` shows every thread.",
                    count_text(ending->states->len - shown).text);
    report_table(report, "threads", "Threads", state_table(ending), 0);
}
