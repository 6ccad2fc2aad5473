/* The answers that look at single events: `point`, `search` and `log`. */
#include "analysis/events/describe.h"
#include "analysis/events/notices.h"
#include "analysis/events/states.h"
#include "analysis/log/log.h"
#include "analysis/sources.h"
#include "model/error.h"
#include "serve/answers.h"
#include "store/names.h"

enum {
    MOST_SPANS_AT_POINT = 256,
    MOST_EVENTS_AT_POINT = 20,
    MOST_STEPS_AT_POINT = 100000,
    FIRST_SEARCH_PARTS = 4096
};

#define OPS_INSTANTS (~(OP_BIT(OP_REGION) | OP_BIT(OP_FUNCTION) | OP_BIT(OP_JOB) | OP_BIT(OP_STALL)))

typedef struct Span {
    uint32_t site;
    uint32_t depth;
    int64_t start_ns;
    int64_t end_ns;
    bool open;
    char *text;
} Span;

static char *step_text(Trace *trace, const Step *step) {
    GString *text = g_string_new(NULL);
    describe_step(text, trace, step);
    return g_string_free(text, FALSE);
}

/* The end of a region only tells its length, which the page shows anyway. */
static char *span_text(Trace *trace, const Step *step) {
    return OP_BIT(step->op) & OPS_INSTANTS || step->origin == STEP_CUT
               ? step_text(trace, step)
               : g_strdup(trace_site_name(trace, step->site));
}

static void clear_span(void *span) {
    g_free(((Span *)span)->text);
}

/* The spans that cover a moment, with their true ends, in the order in which they end. */
static GArray *spans_at(Trace *trace, const TraceThread *thread, int64_t at_ns) {
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(Span));
    g_array_set_clear_func(spans, clear_span);
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    g_ptr_array_add(threads, (void *)thread);
    Selection selection = {at_ns, at_ns, threads};
    Rows *rows = step_rows_new(trace, &selection, LANE_PROGRAM, OPS_SPANS, NULL);
    while (rows->next(rows)) {
        const Step *step = ((StepRows *)rows)->step;
        if (step_shape(step) == SHAPE_END && step->depth < MOST_SPANS_AT_POINT)
            g_array_append_vals(spans,
                                &(Span){step->site, step->depth, step_start(step), step->time,
                                        step->origin == STEP_OPEN, span_text(trace, step)},
                                1);
    }
    rows->free(rows);
    return spans;
}

static void write_spans(Reply *reply, Trace *trace, const TraceThread *thread, int64_t at_ns) {
    g_autoptr(GArray) spans = spans_at(trace, thread, at_ns);
    reply_list(reply, "spans");
    /* Where one span ends as the next begins, the later one counts. */
    for (guint i = spans->len, depth = 0; i-- > 0;) {
        const Span *span = &g_array_index(spans, Span, i);
        if (span->depth < depth)
            break;
        depth = span->depth + 1;
        reply_object(reply, NULL);
        reply_text(reply, "name", trace_site_name(trace, span->site));
        reply_text(reply, "kind", site_kind_name(trace, span->site));
        reply_text(reply, "site", trace_site_place(trace, span->site));
        reply_integer(reply, "start", span->start_ns);
        reply_integer(reply, "end", span->end_ns);
        reply_flag(reply, "open", span->open);
        reply_text(reply, "text", span->text);
        reply_end_object(reply);
    }
    reply_end_list(reply);
}

static void write_instants(Reply *reply, Trace *trace, const TraceThread *thread, const Question *question) {
    g_autoptr(Walker) walker = walker_new(trace, thread, LANE_PROGRAM, MAX(question->at - question->slack, 0),
                                          question->at + question->slack, OPS_INSTANTS);
    reply_list(reply, "events");
    const Step *step;
    for (int steps = 0, written = 0;
         steps < MOST_STEPS_AT_POINT && written < MOST_EVENTS_AT_POINT && (step = walker_next(walker));
         steps++) {
        if (step_shape(step) != SHAPE_INSTANT)
            continue;
        g_autofree char *text = step_text(trace, step);
        reply_object(reply, NULL);
        reply_integer(reply, "time", step->time);
        reply_text(reply, "text", text);
        reply_end_object(reply);
        written++;
    }
    reply_end_list(reply);
}

static void write_state(Reply *reply, Trace *trace, const TraceThread *thread, int64_t at_ns) {
    g_autoptr(States) states = states_new(trace, thread, at_ns, at_ns);
    const StateInterval *interval = states_next(states);
    if (!interval) {
        reply_value(reply, "state", NULL_VALUE);
        return;
    }
    reply_object(reply, "state");
    reply_text(reply, "name", run_state_name(interval->state));
    reply_integer(reply, "start", interval->start_ns);
    reply_integer(reply, "end", interval->end_ns);
    reply_value(reply, "cpu", integer_if(interval->cpu != NO_CPU, interval->cpu));
    reply_flag(reply, "preempted", interval->preempted);
    reply_text(reply, "by", actor_name(trace, interval->by));
    reply_value(reply, "byThread", integer_if(interval->by.kind == ACTOR_THREAD, interval->by.id));
    reply_end_object(reply);
}

gboolean answer_point(Desk *desk, const Question *question, Reply *reply, G_GNUC_UNUSED GError **error) {
    const TraceThread *thread = trace_thread(desk->trace, question->thread);
    write_spans(reply, desk->trace, thread, MAX(question->at, 0));
    write_instants(reply, desk->trace, thread, question);
    write_state(reply, desk->trace, thread, MAX(question->at, 0));
    return TRUE;
}

static char *folded(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return g_utf8_casefold(valid, -1);
}

/* `words` are folded. */
static bool contains(const char *text, const char *words) {
    if (g_str_is_ascii(text))
        return strcasestr(text, words);
    g_autofree char *lower = folded(text);
    return strstr(lower, words);
}

typedef struct Search {
    Trace *trace;
    const char *words;
    bool forwards;
    IdMap sites; /* those whose names match */
    OpSet ops;
    GString *text;

    const TraceThread *thread; /* of the best match so far, or null */
    Span match;
    bool is_span;
} Search;

static void find_sites(Search *search) {
    for (guint id = 0; id < search->trace->sites->len; id++) {
        const Site *site = search->trace->sites->pdata[id];
        OpSet op = OP_BIT(search->trace->site_ops[id]);
        if (site && op & OPS_SPANS && contains(trace_site_name(search->trace, id), search->words)) {
            *idmap_at(&search->sites, id) = 1;
            search->ops |= op;
        }
    }
}

static bool matches(Search *search, const Step *step) {
    if (step->origin != STEP_RECORDED || step_shape(step) == SHAPE_END)
        return false;
    if (!(OP_BIT(step->op) & OPS_NOTES))
        return idmap_get(&search->sites, step->site);
    describe_step(g_string_truncate(search->text, 0), search->trace, step);
    return contains(search->text->str, search->words);
}

/* Each match narrows the stretch that the other threads have to search. */
static void search_stretch(Search *search, const GPtrArray *threads, int64_t from_ns, int64_t to_ns) {
    for (guint i = 0; i < threads->len && from_ns <= to_ns; i++) {
        g_autoptr(Walker) walker =
            walker_new(search->trace, threads->pdata[i], LANE_PROGRAM, from_ns, to_ns, search->ops);
        for (const Step *step; (step = walker_next(walker));) {
            if (!matches(search, step))
                continue;
            g_free(search->match.text);
            search->thread = step->thread;
            search->is_span = step_shape(step) == SHAPE_BEGIN;
            search->match = (Span){step->site, step->depth, step->time, step->time,
                                   .text = OP_BIT(step->op) & OPS_NOTES ? g_strdup(search->text->str) : NULL};
            if (search->forwards) {
                to_ns = step->time - 1;
                break;
            }
            from_ns = step->time + 1;
        }
    }
}

/* The stretches double, so that the work follows the distance to the match and not the size of the trace. */
static void search_outwards(Search *search, const Selection *selection, int64_t at_ns) {
    int64_t first_ns = search->forwards ? MAX(at_ns + 1, selection->from_ns) : selection->from_ns;
    int64_t last_ns =
        MIN(MIN(selection->to_ns, search->trace->end_ns), search->forwards ? INT64_MAX : at_ns - 1);
    for (int64_t reach_ns = (last_ns - first_ns) / FIRST_SEARCH_PARTS + 1;
         !search->thread && first_ns <= last_ns; reach_ns = MIN(reach_ns, MAX_TICKS) * 2) {
        if (search->forwards) {
            search_stretch(search, selection->threads, first_ns, MIN(first_ns + reach_ns, last_ns));
            first_ns += reach_ns + 1;
        } else {
            search_stretch(search, selection->threads, MAX(last_ns - reach_ns, first_ns), last_ns);
            last_ns -= reach_ns + 1;
        }
    }
}

static void write_match(Reply *reply, Search *search) {
    Span *match = &search->match;
    g_autoptr(GArray) spans =
        search->is_span ? spans_at(search->trace, search->thread, match->start_ns) : NULL;
    for (guint i = 0; spans && i < spans->len; i++) {
        const Span *span = &g_array_index(spans, Span, i);
        if (span->depth == match->depth && span->site == match->site)
            match->end_ns = span->end_ns;
    }
    reply_object(reply, "match");
    reply_integer(reply, "thread", search->thread->id);
    reply_integer(reply, "start", match->start_ns);
    reply_integer(reply, "end", match->end_ns);
    reply_integer(reply, "depth", match->depth);
    reply_text(reply, "text", match->text ?: trace_site_name(search->trace, match->site));
    reply_end_object(reply);
}

gboolean answer_search(Desk *desk, const Question *question, Reply *reply, GError **error) {
    const char *direction = question_text(question, "direction");
    if (strcmp(direction, "next") != 0 && strcmp(direction, "previous") != 0)
        return fail(error, "direction must be next or previous");
    g_autofree char *words = folded(question_text(question, "text"));
    g_autoptr(GString) text = g_string_new(NULL);
    Search search = {desk->trace, words, strcmp(direction, "next") == 0, .ops = OPS_NOTES, .text = text};
    find_sites(&search);
    search_outwards(&search, &question->selection, question->at);
    if (search.thread)
        write_match(reply, &search);
    else
        reply_value(reply, "match", NULL_VALUE);
    idmap_clear(&search.sites);
    g_free(search.match.text);
    return TRUE;
}

static void write_line(Reply *reply, const LogLine *line, const char *text) {
    reply_object(reply, NULL);
    reply_integer(reply, "time", line->time_ns);
    reply_value(reply, "thread", line->thread ? integer_value(line->thread->id) : NULL_VALUE);
    reply_integer(reply, "depth", line->step ? line->step->depth : 0);
    reply_text(reply, "text", text);
    reply_end_object(reply);
}

/* A page names the next by a time and by how many events at that time it has used. Lines that only restate
 * what was open before the window would differ from page to page, and are left out. */
gboolean answer_log(Desk *desk, const Question *question, Reply *reply, G_GNUC_UNUSED GError **error) {
    g_autoptr(Log) log = log_new(desk_analysis(desk, &question->selection));
    g_autofree char *words = folded(question_text(question, "text"));
    g_autoptr(GString) text = g_string_new(NULL);
    int64_t time_ns = question->selection.from_ns, used = 0;
    const LogLine *line;
    reply_list(reply, "lines");
    for (int64_t written = 0; (line = log_next(log));) {
        if (line->step && line->step->origin == STEP_EARLIER)
            continue;
        used = line->time_ns == time_ns ? used : 0;
        time_ns = line->time_ns;
        if (written == question->limit)
            break;
        if (used++ < question->skip && time_ns == question->selection.from_ns)
            continue;
        log_describe(log, g_string_truncate(text, 0));
        if (contains(text->str, words)) {
            write_line(reply, line, text->str);
            written++;
        }
    }
    reply_end_list(reply);
    if (!line) {
        reply_value(reply, "next", NULL_VALUE);
        return TRUE;
    }
    reply_object(reply, "next");
    reply_integer(reply, "from", time_ns);
    reply_integer(reply, "skip", used);
    reply_end_object(reply);
    return TRUE;
}
