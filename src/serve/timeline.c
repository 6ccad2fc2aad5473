/* The answer `timeline`. */
#include "analysis/events/note_text.h"
#include "analysis/events/notices.h"
#include "model/error.h"
#include "model/scheduler.h"
#include "model/text.h"
#include "serve/answers.h"
#include "store/names.h"
#include "wire/mpi.h"

#include <math.h>

enum {
    PIXEL_BUDGET = 12000, /* over all dense rows; beyond it the grain grows */
    COARSEST_GRAIN = 16,  /* pixels */
    MARK_GRAINS = 2,
    MOST_COUNTERS = 32, /* on one thread */
    LONGEST_NAME = 200
};

#define OPS_COUNTERS (OP_BIT(OP_COUNTER) | OP_BIT(OP_REAL_COUNTER))
#define OPS_SOUGHT (OPS_COUNTERS | OPS_NOTES)
#define OPS_MARKED (OPS_CALLS | OPS_NOTES | OP_BIT(OP_SEND) | OP_BIT(OP_RECEIVE) | OP_BIT(OP_PHASE))
#define OPS_WAITING \
    (OP_BIT(OP_LOCK) | OP_BIT(OP_READ_LOCK) | OP_BIT(OP_COND_WAIT) | OP_BIT(OP_WAIT) | OP_BIT(OP_JOIN) | \
     OP_BIT(OP_WAIT_CHILD) | OP_BIT(OP_SLEEP) | OP_BIT(OP_SIGNAL_WAIT) | OP_BIT(OP_POLL) | \
     OP_BIT(OP_ACCEPT) | OPS_MPI)
#define OPS_OF_FILES \
    (OP_BIT(OP_OPEN) | OP_BIT(OP_CLOSE) | OP_BIT(OP_READ) | OP_BIT(OP_WRITE) | OP_BIT(OP_SYNC) | \
     OP_BIT(OP_SEEK) | OP_BIT(OP_CONNECT))

typedef struct Name {
    uint32_t site;
    char *note; /* its text, or null */
} Name;

typedef struct Mark {
    int64_t time_ns;
    int64_t name;
    int64_t count;
    bool is_note;
} Mark;

typedef struct Sample {
    int64_t time_ns;
    double low;
    double high;
    double last;
} Sample;

typedef struct Counter {
    uint32_t site;
    GArray *samples;
} Counter;

typedef struct Drawing {
    Trace *trace;
    Reply *reply;
    OutlineRequest request;
    GArray *names;
    IdMap name_of_site; /* 1 + an index */

    /* Of the row that is being drawn. */
    const TraceThread *thread;
    GArray *marks;
    Counter counters[MOST_COUNTERS];
    uint32_t counter_count;
} Drawing;

const char *site_kind_name(const Trace *trace, uint32_t site) {
    static const struct {
        OpSet ops;
        const char *name;
    } kinds[] = {{OPS_WAITING, "wait"},   {OPS_OF_FILES, "io"},
                 {OPS_CALLS, "call"},     {OP_BIT(OP_FUNCTION), "function"},
                 {OP_BIT(OP_JOB), "job"}, {OP_BIT(OP_STALL), "stall"},
                 {OPS_NOTES, "note"}};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (kinds[i].ops & OP_BIT(trace->site_ops[site]))
            return kinds[i].name;
    }
    return "region";
}

static int64_t add_name(Drawing *drawing, Name name) {
    return g_array_append_val(drawing->names, name)->len - 1;
}

static int64_t name_of(Drawing *drawing, uint32_t site) {
    uint64_t *name = idmap_at(&drawing->name_of_site, site);
    if (!*name)
        *name = 1 + (uint64_t)add_name(drawing, (Name){site, NULL});
    return (int64_t)*name - 1;
}

static int64_t name_of_note(Drawing *drawing, uint32_t code, const uint64_t *args) {
    GString *text = g_string_new(NULL);
    uint32_t site = wire_site(code);
    WireOp op = drawing->trace->site_ops[site];
    if (op == OP_NOTE)
        note_text_append(text, trace_site_name(drawing->trace, site), args, wire_arg_count(code));
    else
        describe_notice(
            text, drawing->trace,
            &(Step){.thread = drawing->thread, .code = code, .site = site, .op = op, .args = args});
    return add_name(drawing, (Name){wire_site(code), g_string_free(text, FALSE)});
}

/* Marks that share a place are named after their first note, or else after the first of them. */
static void add_mark(Drawing *drawing, int64_t time_ns, uint32_t code, const uint64_t *args, bool is_note) {
    GArray *marks = drawing->marks;
    if (marks->len == 0 || time_ns - g_array_index(marks, Mark, marks->len - 1).time_ns >=
                               MARK_GRAINS * drawing->request.grain_ns)
        g_array_append_vals(marks,
                            &(Mark){time_ns, is_note ? 0 : name_of(drawing, wire_site(code)), 0, false}, 1);
    Mark *mark = &g_array_index(marks, Mark, marks->len - 1);
    if (is_note && !mark->is_note)
        mark->name = name_of_note(drawing, code, args);
    mark->is_note |= is_note;
    mark->count++;
}

/* The sites of one name are one counter. */
static GArray *samples_of(Drawing *drawing, uint32_t site) {
    for (Counter *counter = drawing->counters; counter < drawing->counters + drawing->counter_count;
         counter++) {
        if (counter->site == site || strcmp(trace_site(drawing->trace, counter->site)->name,
                                            trace_site(drawing->trace, site)->name) == 0)
            return counter->samples;
    }
    if (drawing->counter_count == MOST_COUNTERS)
        return NULL;
    drawing->counters[drawing->counter_count] = (Counter){site, g_array_new(FALSE, FALSE, sizeof(Sample))};
    return drawing->counters[drawing->counter_count++].samples;
}

static void add_sample(Drawing *drawing, int64_t time_ns, uint32_t site, double value) {
    GArray *samples = isfinite(value) ? samples_of(drawing, site) : NULL;
    if (!samples)
        return;
    if (time_ns < drawing->request.from_ns)
        g_array_set_size(samples, 0);
    Sample *last = samples->len ? &g_array_index(samples, Sample, samples->len - 1) : NULL;
    if (last && time_ns - last->time_ns < drawing->request.grain_ns)
        *last = (Sample){last->time_ns, MIN(last->low, value), MAX(last->high, value), value};
    else
        g_array_append_vals(samples, &(Sample){time_ns, value, value, value}, 1);
}

static void add_instant(void *context, int64_t time_ns, uint32_t code, const uint64_t *args) {
    Drawing *drawing = context;
    WireOp op = drawing->trace->site_ops[wire_site(code)];
    if (time_ns > drawing->request.to_ns)
        return;
    if (OP_BIT(op) & OPS_COUNTERS) {
        uint64_t bits = event_arg(args, wire_arg_count(code), 0);
        add_sample(drawing, time_ns, wire_site(code),
                   op == OP_COUNTER ? (double)(int64_t)bits : real_of_bits(bits));
    } else if (OP_BIT(op) & OPS_MARKED && time_ns >= drawing->request.from_ns) {
        add_mark(drawing, time_ns, code, args, (OP_BIT(op) & OPS_NOTES) != 0);
    }
}

static double busy_share(const Bar *bar) {
    return bar->end_ns > bar->start_ns ? (double)bar->busy_ns / (double)(bar->end_ns - bar->start_ns) : 1;
}

/* Neighbouring crowds of one name and density would be painted alike. */
static bool looks_alike(const Drawing *drawing, const Bar *bar, const Bar *next) {
    return bar->begun > 1 && next->begun > 1 && bar->site == next->site &&
           next->start_ns - bar->end_ns < drawing->request.grain_ns / 2 &&
           fabs(busy_share(bar) - busy_share(next)) < 0.1;
}

static void write_level(Drawing *drawing, const GArray *level) {
    Reply *reply = drawing->reply;
    const Bar *bars = (const Bar *)level->data;
    reply_list(reply, NULL);
    for (guint i = 0; i < level->len;) {
        Bar bar = bars[i++];
        for (; i < level->len && looks_alike(drawing, &bar, &bars[i]); i++) {
            bar.end_ns = bars[i].end_ns;
            bar.busy_ns += bars[i].busy_ns;
            bar.begun += bars[i].begun;
        }
        tuple_integer(reply, bar.start_ns);
        tuple_integer(reply, bar.end_ns);
        tuple_integer(reply, name_of(drawing, bar.site));
        tuple_integer(reply, (int64_t)MAX(bar.begun, 1));
        tuple_share(reply, busy_share(&bar));
        tuple_end(reply);
    }
    reply_end_list(reply);
}

static void write_marks(Drawing *drawing) {
    Reply *reply = drawing->reply;
    reply_list(reply, "marks");
    for (guint i = 0; i < drawing->marks->len; i++) {
        const Mark *mark = &g_array_index(drawing->marks, Mark, i);
        tuple_integer(reply, mark->time_ns);
        tuple_integer(reply, mark->name);
        tuple_integer(reply, mark->count);
        tuple_end(reply);
    }
    reply_end_list(reply);
    g_array_set_size(drawing->marks, 0);
}

static Value counter_value(double value) {
    return fabs(value) < 0x1p53 && value == round(value) ? integer_value((int64_t)value) : real_value(value);
}

static void write_counters(Drawing *drawing) {
    Reply *reply = drawing->reply;
    reply_list(reply, "counters");
    for (Counter *counter = drawing->counters; counter < drawing->counters + drawing->counter_count;
         counter++) {
        reply_object(reply, NULL);
        reply_text(reply, "name", trace_site_name(drawing->trace, counter->site));
        reply_list(reply, "samples");
        for (guint i = 0; i < counter->samples->len; i++) {
            const Sample *sample = &g_array_index(counter->samples, Sample, i);
            Value row[] = {integer_value(sample->time_ns), counter_value(sample->low),
                           counter_value(sample->high), counter_value(sample->last)};
            reply_row(reply, row, G_N_ELEMENTS(row));
        }
        reply_end_list(reply);
        reply_end_object(reply);
        g_array_unref(counter->samples);
    }
    reply_end_list(reply);
    drawing->counter_count = 0;
}

static void write_row(Drawing *drawing, Desk *desk, const TraceThread *thread) {
    Reply *reply = drawing->reply;
    drawing->thread = thread;
    g_auto(Outline) outline = outline_of(desk->pyramid, thread, &drawing->request);
    reply_object(reply, NULL);
    reply_integer(reply, "thread", thread->id);
    reply_list(reply, "levels");
    for (uint32_t depth = 0; depth < outline.depth; depth++)
        write_level(drawing, outline.levels[depth]);
    reply_end_list(reply);
    reply_list(reply, "states");
    reply_state_bars(reply, desk->state_sums, thread, &drawing->request);
    reply_end_list(reply);
    write_marks(drawing);
    write_counters(drawing);
    reply_flag(reply, "sampled", outline.sampled);
    reply_end_object(reply);
}

static void write_names(Drawing *drawing) {
    reply_list(drawing->reply, "names");
    for (guint i = 0; i < drawing->names->len; i++) {
        const Name *name = &g_array_index(drawing->names, Name, i);
        g_autofree char *text =
            text_shortened(name->note ?: trace_site_name(drawing->trace, name->site), LONGEST_NAME);
        reply_object(drawing->reply, NULL);
        reply_text(drawing->reply, "text", text);
        reply_text(drawing->reply, "kind", site_kind_name(drawing->trace, name->site));
        reply_end_object(drawing->reply);
        g_free(name->note);
    }
    reply_end_list(drawing->reply);
}

/* A thread's gaps of one reason count as one where less than a pixel lies between them. */
static GArray *visible_gaps(const Question *question, const GArray *gaps) {
    GArray *visible = g_array_new(FALSE, FALSE, sizeof(TraceGap));
    g_auto(IdMap) latest = {0};
    for (guint i = 0; i < gaps->len; i++) {
        const TraceGap *gap = &g_array_index(gaps, TraceGap, i);
        if (gap->start_ns > question->to || gap->end_ns < question->from ||
            (gap->thread && !selection_has_thread(&question->selection, gap->thread)))
            continue;
        uint64_t *number = idmap_at(&latest, (uint64_t)gap->thread << 32 | g_str_hash(gap->reason ?: ""));
        TraceGap *last = *number ? &g_array_index(visible, TraceGap, *number - 1) : NULL;
        if (last && gap->start_ns >= last->start_ns &&
            gap->start_ns - last->end_ns < question_pixel_ns(question)) {
            last->end_ns = MAX(last->end_ns, gap->end_ns);
            last->lost += gap->lost;
        } else {
            *number = g_array_append_vals(visible, gap, 1)->len;
        }
    }
    return visible;
}

static void write_gaps(Reply *reply, const Question *question, const GArray *gaps) {
    g_autoptr(GArray) visible = visible_gaps(question, gaps);
    for (guint i = 0; i < visible->len; i++) {
        const TraceGap *gap = &g_array_index(visible, TraceGap, i);
        reply_object(reply, NULL);
        reply_integer(reply, "thread", gap->thread);
        reply_integer(reply, "start", gap->start_ns);
        reply_integer(reply, "end", gap->end_ns);
        reply_integer(reply, "lost", (int64_t)gap->lost);
        reply_text(reply, "reason", gap->reason ?: "");
        reply_flag(reply, "ofScheduler", g_strcmp0(gap->reason, GAP_OF_KERNEL) == 0);
        reply_end_object(reply);
    }
}

/* The budgets are shared among the rows that have more events than pixels. */
static OutlineRequest plan(const Question *question) {
    int64_t dense = 0;
    for (guint i = 0; i < question->selection.threads->len; i++) {
        const TraceThread *thread = question->selection.threads->pdata[i];
        dense += thread->start_ns <= question->to && thread->end_ns >= question->from &&
                 thread->tracks[LANE_PROGRAM].events + thread->tracks[LANE_SCHEDULER].events >
                     (uint64_t)question->width;
    }
    int64_t pixels = MIN(1 + dense * question->width / PIXEL_BUDGET, COARSEST_GRAIN);
    return (OutlineRequest){question->from,
                            question->to,
                            MIN(question_pixel_ns(question), MAX_TICKS / COARSEST_GRAIN) * pixels,
                            question->budget / MAX(dense, 1),
                            add_instant,
                            .sought = OPS_SOUGHT,
                            .recalled = OPS_COUNTERS};
}

gboolean answer_timeline(Desk *desk, const Question *question, Reply *reply, GError **error) {
    const GPtrArray *threads = question->selection.threads;
    if (threads->len > MOST_ROWS_DRAWN)
        return fail(error, "a timeline has at most %d threads; list them in threads", MOST_ROWS_DRAWN);
    g_autoptr(GArray) names = g_array_new(FALSE, FALSE, sizeof(Name));
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(Mark));
    Drawing drawing = {desk->trace, reply, plan(question), names, .marks = marks};
    drawing.request.context = &drawing;
    reply_integer(reply, "from", question->from);
    reply_integer(reply, "to", question->to);
    reply_list(reply, "rows");
    for (guint i = 0; i < threads->len; i++)
        write_row(&drawing, desk, threads->pdata[i]);
    reply_end_list(reply);
    write_names(&drawing);
    idmap_clear(&drawing.name_of_site);

    reply_list(reply, "gaps");
    write_gaps(reply, question, desk->trace->gaps);
    g_mutex_lock(&desk->trace->lock);
    write_gaps(reply, question, desk->trace->damage);
    g_mutex_unlock(&desk->trace->lock);
    reply_end_list(reply);
    return TRUE;
}
