/* The exporter of Chrome's trace-event JSON: an event a line, in order of time, with each span before those
 * in it. */
#include "import/trace_event.h"
#include "analysis/events/describe.h"
#include "analysis/events/note_text.h"
#include "analysis/events/notices.h"
#include "analysis/events/phases.h"
#include "analysis/events/samples.h"
#include "analysis/mpi/messages.h"
#include "export/export.h"
#include "files/sorter.h"
#include "import/json_reader.h"
#include "model/span_args.h"
#include "render/json.h"
#include "store/names.h"
#include "wire/mpi.h"

#include <math.h>

typedef struct Export {
    Analysis *analysis;
    Trace *trace;
    const Selection *selection;
    FILE *out;
    Sorter *sorter;
    yajl_gen json;
    GString *text;
    gboolean has_own_ids; /* the system's are ambiguous, as they are across hosts */
    int64_t ns;           /* of the event that is being written */
    uint64_t flows;
} Export;

static void put_text(Export *export, const char *key, const char *text) {
    json_text(export->json, key);
    json_text(export->json, text);
}

static void put_integer(Export *export, const char *key, int64_t number) {
    json_text(export->json, key);
    json_value(export->json, integer_value(number));
}

/* The library writes what it is told is a number as it stands. */
static void put_verbatim(Export *export, const char *key, const char *json, size_t length) {
    json_text(export->json, key);
    yajl_gen_number(export->json, json, length);
}

static void put_microseconds(Export *export, const char *key, int64_t ns) {
    char digits[32];
    size_t length = digit_count((uint64_t)ns / 1000);
    write_digits(digits, (uint64_t)ns / 1000, length);
    digits[length] = '.';
    write_digits(digits + length + 1, (uint64_t)ns % 1000, 3);
    put_verbatim(export, key, digits, length + (ns % 1000 ? 4 : 0));
}

static int64_t in_window(const Export *export, int64_t ns) {
    return CLAMP(ns, export->selection->from_ns, export->selection->to_ns);
}

static int64_t pid_of(const Export *export, const TraceThread *thread) {
    return export->has_own_ids ? thread->process->id : thread->process->pid;
}

static int64_t tid_of(const Export *export, const TraceThread *thread) {
    return export->has_own_ids ? thread->id : thread->record.tid;
}

static void open_event(Export *export, const char *phase, const char *name, const char *category,
                       const TraceThread *thread, int64_t ns) {
    export->ns = in_window(export, ns);
    yajl_gen_map_open(export->json);
    put_text(export, "name", name);
    put_text(export, "cat", category);
    put_text(export, "ph", phase);
    put_microseconds(export, "ts", export->ns);
    put_integer(export, "pid", pid_of(export, thread));
    put_integer(export, "tid", tid_of(export, thread));
}

/* DevTools needs `args` in every event. */
static void open_args(Export *export) {
    json_text(export->json, "args");
    yajl_gen_map_open(export->json);
}

/* Events of one time come out by `order`. */
static void close_event(Export *export, int64_t order) {
    yajl_gen_map_close(export->json);
    const unsigned char *bytes;
    size_t length;
    yajl_gen_get_buf(export->json, &bytes, &length);
    memcpy(sorter_add(export->sorter, export->ns, order, length), bytes, length);
    yajl_gen_clear(export->json);
    yajl_gen_reset(export->json, NULL);
}

static void close_with_args(Export *export, int64_t order) {
    yajl_gen_map_close(export->json);
    close_event(export, order);
}

static void add_names(Export *export) {
    g_auto(IdMap) named = {0};
    for (guint i = 0; i < export->selection->threads->len; i++) {
        const TraceThread *thread = export->selection->threads->pdata[i];
        if (thread->start_ns > export->selection->to_ns || thread->end_ns < export->selection->from_ns)
            continue;
        open_event(export, "M", "thread_name", "__metadata", thread, 0);
        open_args(export);
        put_text(export, "name", thread->record.name);
        close_with_args(export, -1);
        if (thread->record.rank == RANK_LIBRARY || (*idmap_at(&named, (uint64_t)pid_of(export, thread)))++)
            continue;
        open_event(export, "M", "process_name", "__metadata", thread, 0);
        open_args(export);
        put_text(export, "name", thread->process->name);
        if (*thread->process->host)
            put_text(export, "host", thread->process->host);
        if (thread->record.rank != RANK_NONE)
            put_integer(export, "rank", thread->record.rank);
        close_with_args(export, -1);
    }
}

/* What a trace says is JSON is not taken on trust. */
static gboolean put_imported_args(Export *export, const Step *step) {
    if (!span_args_append(g_string_truncate(export->text, 0), step->op, step->args,
                          wire_arg_count(step->code)))
        return FALSE;
    g_autofree char *valid = g_utf8_make_valid(export->text->str, -1);
    g_auto(JsonReader) json = json_of_text(g_string_assign(export->text, valid));
    g_autoptr(GString) args = g_string_sized_new(export->text->len);
    json_copy(&json, args);
    if (json_has_stopped(&json) || *args->str != '{')
        return FALSE;
    put_verbatim(export, "args", args->str, args->len);
    return TRUE;
}

static void put_span_args(Export *export, const Step *step) {
    if (put_imported_args(export, step))
        return;
    open_args(export);
    const char *place = trace_site_place(export->trace, step->site);
    if (place)
        put_text(export, "site", place);
    g_string_truncate(export->text, 0);
    if (OP_BIT(step->op) & OPS_CALLS)
        describe_call_args(export->text, export->trace, step);
    if (export->text->len > 0)
        put_text(export, "args", export->text->str);
    if ((OP_BIT(step->op) & OPS_CALLS) && step_has_result(step))
        put_integer(export, "result", step_call(step).result);
    yajl_gen_map_close(export->json);
}

static void open_async(Export *export, const char *phase, const char *name, const char *category,
                       const TraceThread *thread, int64_t ns) {
    open_event(export, phase, name, category, thread, ns);
    g_string_printf(export->text, "0x%x", thread->id);
    put_text(export, "id", export->text->str);
}

/* A span that never ended has a beginning alone. */
static void add_span(Export *export, const Step *step) {
    const char *name = trace_site_name(export->trace, step->site);
    const char *category = trace_site(export->trace, step->site)->category;
    gboolean is_imported = step->op == OP_REGION && trace_fact(export->trace, FACT_IMPORTED);
    gboolean is_async =
        is_imported && step->thread->record.tid / FIRST_NAMED_ID == FIRST_ASYNC_TID / FIRST_NAMED_ID;
    gboolean has_end = step->origin != STEP_OPEN || step->time > export->selection->to_ns;
    category = is_imported ? category : span_kind_name(step->op);
    if (is_async)
        open_async(export, "b", name, category, step->thread, step_start(step));
    else
        open_event(export, has_end ? "X" : "B", name, category, step->thread, step_start(step));
    if (has_end && !is_async)
        put_microseconds(export, "dur", in_window(export, step->time) - export->ns);
    put_span_args(export, step);
    close_event(export, (int64_t)(step_shape(step) == SHAPE_INSTANT ? step->ordinal : step->frame->ordinal));
    if (has_end && is_async) {
        open_async(export, "e", name, category, step->thread, step->time);
        open_args(export);
        close_with_args(export, step->origin == STEP_OPEN ? INT64_MAX : (int64_t)step->ordinal);
    }
}

static void add_note(Export *export, const Step *step) {
    GString *text = g_string_truncate(export->text, 0);
    if (step->op == OP_NOTE)
        note_text_append(text, trace_site_name(export->trace, step->site), step->args,
                         wire_arg_count(step->code));
    else
        describe_notice(text, export->trace, step);
    open_event(export, "i", text->str, "note", step->thread, step->time);
    put_text(export, "s", "t");
    open_args(export);
    close_with_args(export, (int64_t)step->ordinal);
}

static void add_count(Export *export, const Step *step) {
    uint64_t bits = step_arg(step, 0);
    if (step->op == OP_REAL_COUNTER && !isfinite(real_of_bits(bits)))
        return;
    open_event(export, "C", trace_site_name(export->trace, step->site), "counter", step->thread, step->time);
    open_args(export);
    json_text(export->json, "value");
    json_value(export->json,
               step->op == OP_COUNTER ? integer_value((int64_t)bits) : real_value(real_of_bits(bits)));
    close_with_args(export, (int64_t)step->ordinal);
}

static void add_steps(Export *export) {
    const OpSet counters = OP_BIT(OP_COUNTER) | OP_BIT(OP_REAL_COUNTER);
    StepRows *rows = (StepRows *)step_rows_new(export->trace, export->selection, LANE_PROGRAM,
                                               OPS_SPANS | OPS_NOTES | counters, NULL);
    while (rows->rows.next(&rows->rows)) {
        OpSet op = OP_BIT(rows->step->op);
        (op & counters ? add_count : op & OPS_NOTES ? add_note : add_span)(export, rows->step);
    }
    rows->rows.free(&rows->rows);
}

/* Phases need not nest with a thread's spans, so they are async. */
static void add_phases(Export *export) {
    PhaseRows *rows = (PhaseRows *)phase_rows_new(export->trace, export->selection, NULL);
    while (rows->rows.next(&rows->rows)) {
        const Step *step = rows->step;
        for (int is_end = 0; is_end <= 1; is_end++) {
            open_async(export, is_end ? "e" : "b", trace_site_name(export->trace, step->site), "phase",
                       step->thread, is_end ? rows->end_ns : rows->start_ns);
            open_args(export);
            close_with_args(export, (int64_t)step->ordinal);
        }
    }
    rows->rows.free(&rows->rows);
}

static gboolean is_shown(const Export *export, const Party *party) {
    return party->thread && party->time == in_window(export, party->time) &&
           selection_has_thread(export->selection, party->thread->id);
}

/* An arrow needs both its ends. */
static void add_flow(Export *export, const Message *message) {
    if (!is_shown(export, &message->sender) || !is_shown(export, &message->receiver))
        return;
    export->flows++;
    for (int is_end = 0; is_end <= 1; is_end++) {
        const Party *party = is_end ? &message->receiver : &message->sender;
        open_event(export, is_end ? "f" : "s", message_channel_name(export->trace, message), "message",
                   party->thread, party->time);
        put_integer(export, "id", (int64_t) export->flows);
        if (is_end)
            put_text(export, "bp", "e");
        open_args(export);
        put_integer(export, "bytes", message->bytes);
        if (message->has_tag)
            put_integer(export, "tag", message->tag);
        close_with_args(export, INT64_MAX - !is_end);
    }
}

static void add_flows(Export *export) {
    g_autoptr(Matcher) matcher = matcher_new(export->trace);
    for (const Message *message; (message = matcher_next(matcher));)
        add_flow(export, message);
    g_autoptr(MpiMessages) mpi = mpi_messages_new(export->analysis);
    for (const Message *message; (message = mpi_messages_next(mpi));)
        add_flow(export, message);
}

/* Writes what is in the sorter as the items of an array, and empties it. */
static gboolean write_sorted(Export *export, const char *opening, const char *closing, GError **error) {
    fputs(opening, export->out);
    const char *separator = "\n";
    for (const SortedItem *item; (item = sorter_next(export->sorter)); separator = ",\n") {
        fputs_unlocked(separator, export->out);
        fwrite_unlocked(item->bytes, 1, item->size, export->out);
    }
    fputs(closing, export->out);
    gboolean is_whole = sorter_check(export->sorter, error);
    sorter_free(export->sorter);
    export->sorter = sorter_new(SORTER_RUN_BYTES);
    return is_whole;
}

typedef struct StackTable {
    IdMap ids;      /* by parent and site */
    GArray *frames; /* those keys; a frame's id is 1 + its index */
} StackTable;

static uint64_t frame_id(StackTable *table, uint64_t parent, uint64_t site) {
    uint64_t key = parent << 32 | (uint32_t)site;
    uint64_t *id = idmap_at(&table->ids, key);
    return *id ?: (*id = g_array_append_val(table->frames, key)->len);
}

static void add_samples(Export *export, StackTable *table, const TraceThread *thread) {
    g_autoptr(Walker) samples =
        samples_new(export->trace, thread, export->selection->from_ns, export->selection->to_ns);
    for (Sample sample; samples_next(samples, &sample);) {
        uint64_t frame = 0;
        for (uint32_t i = sample.caller_count; i-- > 0;)
            frame = frame_id(table, frame, sample.callers[i]);
        open_event(export, "P", sample_function(export->trace, sample.site), "sample", thread,
                   sample.time_ns);
        put_integer(export, "sf", (int64_t)frame_id(table, frame, sample.site));
        put_integer(export, "weight", 1);
        close_event(export, 0);
    }
}

static void write_frames(Export *export, const StackTable *table) {
    fputs(",\n\"stackFrames\":", export->out);
    yajl_gen json = json_new(export->out);
    yajl_gen_map_open(json);
    for (guint i = 0; i < table->frames->len; i++) {
        uint64_t key = g_array_index(table->frames, uint64_t, i);
        g_string_printf(export->text, "%u", i + 1);
        json_text(json, export->text->str);
        static const Column columns[] = {{"name"}, {"category"}, {"parent"}};
        const Value row[] = {text_value(sample_function(export->trace, (uint32_t)key)), text_value("sample"),
                             integer_value((int64_t)(key >> 32))};
        json_row(json, columns, G_N_ELEMENTS(columns) - (key >> 32 == 0), row);
    }
    yajl_gen_map_close(json);
    yajl_gen_free(json);
}

static gboolean write_samples(Export *export, GError **error) {
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    StackTable table = {.frames = frames};
    for (guint i = 0; i < export->selection->threads->len; i++)
        add_samples(export, &table, export->selection->threads->pdata[i]);
    idmap_clear(&table.ids);
    if (frames->len == 0)
        return TRUE;
    write_frames(export, &table);
    return write_sorted(export, ",\n\"samples\":[", "\n]", error);
}

/* Whether a pid stands for two processes, or a tid for two threads. Readers also want 32 bits. */
static gboolean has_ambiguous_ids(const Trace *trace) {
    g_auto(IdMap) processes = {0};
    g_auto(IdMap) threads = {0};
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceThread *thread = trace->threads->pdata[i];
        const Process *process = thread->process;
        const Process *namesake = idmap_get_pointer(&processes, (uint64_t)process->pid);
        if ((namesake && namesake != process) ||
            ((uint64_t)process->pid | (uint64_t)thread->record.tid) > INT32_MAX ||
            (*idmap_at(&threads, (uint64_t)process->pid << 32 | (uint64_t)thread->record.tid))++)
            return TRUE;
        idmap_set_pointer(&processes, (uint64_t)process->pid, process);
    }
    return FALSE;
}

static gboolean write_json(Analysis *analysis, OutputFile *output, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    Export export = {analysis,
                     analysis->trace,
                     &analysis->selection,
                     output->stream,
                     sorter_new(SORTER_RUN_BYTES),
                     yajl_gen_alloc(NULL),
                     text,
                     has_ambiguous_ids(analysis->trace)};
    add_names(&export);
    add_steps(&export);
    add_phases(&export);
    add_flows(&export);
    fputs("{\"displayTimeUnit\":\"ns\",", export.out);
    const Fact *date = trace_fact(export.trace, FACT_REALTIME_ORIGIN);
    if (date)
        fprintf(export.out, "\"baseTimeNanoseconds\":%" G_GINT64_FORMAT ",", date->number);
    gboolean written =
        write_sorted(&export, "\"traceEvents\":[", "\n]", error) && write_samples(&export, error);
    fputs("}\n", export.out);
    sorter_free(export.sorter);
    yajl_gen_free(export.json);
    return written;
}

const Exporter trace_event_exporter = {".json", "trace-event JSON", FALSE, write_json};
