/* The exporters of SDDF. A trace becomes records in Pablo's convention, in order of time, and then its
 * communication matrix. One that came from SDDF keeps its own records. */
#include "import/sddf.h"
#include "analysis/events/describe.h"
#include "analysis/events/note_text.h"
#include "analysis/io/file_stats.h"
#include "analysis/mpi/messages.h"
#include "analysis/sources.h"
#include "export/export.h"
#include "model/text.h"
#include "sddf/record_sorter.h"
#include "sddf/stamp.h"
#include "sddf/writer.h"
#include "store/names.h"
#include "wire/mpi.h"

enum {
    MOST_OWN_FIELDS = 5,
    MOST_MATRIX_SIDE = 2048
};

#define MESSAGE_FIELDS(peer) \
    { \
        {peer, SDDF_INT}, {"Message Type", SDDF_LONG}, {"Bytes", SDDF_LONG}, { \
            "Channel", SDDF_CHAR, 1 \
        } \
    }
#define IO_FIELDS \
    { \
        {"Duration", SDDF_DOUBLE}, {"File Name", SDDF_CHAR, 1}, {"Number Bytes", SDDF_LONG}, { \
            "Offset", SDDF_LONG \
        } \
    }

/* X(NAME, name, description, the fields that follow "Seconds", "Processor Number" and "Thread Id") */
#define TYPES(X) \
    X(THREAD, "Thread", "The life of a thread", \
      {{"Duration", SDDF_DOUBLE}, \
       {"Name", SDDF_CHAR, 1}, \
       {"Process", SDDF_CHAR, 1}, \
       {"Host", SDDF_CHAR, 1}}) \
    X(SPAN, "Span", "A region, function or call", \
      {{"Duration", SDDF_DOUBLE}, {"Name", SDDF_CHAR, 1}, {"Kind", SDDF_CHAR, 1}, {"Depth", SDDF_INT}}) \
    X(SEND, "Send", "A message leaves; the destination is -1 if it is unknown", \
      MESSAGE_FIELDS("Destination")) \
    X(RECEIVE, "Receive", "A message arrives; the source is -1 if it is unknown", MESSAGE_FIELDS("Source")) \
    X(NOTE, "Note", "A note of the program's", {{"Text", SDDF_CHAR, 1}}) \
    X(COUNTER, "Counter", "A counter's new value", {{"Name", SDDF_CHAR, 1}, {"Value", SDDF_DOUBLE}}) \
    X(OPEN, "Open", "A file is opened", IO_FIELDS) \
    X(CLOSE, "Close", "A file is closed", IO_FIELDS) \
    X(READ, "Read", "A file is read; the offset is -1 if it is unknown", IO_FIELDS) \
    X(WRITE, "Write", "A file is written; the offset is -1 if it is unknown", IO_FIELDS) \
    X(SEEK, "Seek", "A file's position is set", IO_FIELDS) \
    X(FLUSH, "Flush", "A file is flushed to its disk", IO_FIELDS)

typedef enum Type {
#define X(NAME, ...) TYPE_##NAME,
    TYPES(X)
#undef X
    TYPE_COUNT
} Type;

typedef struct Export {
    Analysis *analysis;
    Trace *trace;
    gboolean has_ranks;
    GPtrArray *descriptors; /* by Type, and then the matrix's */
    Sorter *sorter;
    size_t side;
    SddfCell *bytes; /* the matrix, or null if it would be too large */
    SddfCell *messages;
} Export;

#define INTEGER(number) \
    { .scalar.integer = (number) }
#define SECONDS(ns) \
    { .scalar.real = (double)(ns) / NS_PER_SECOND }

static SddfDescriptor *describe(Export *export, const char *name, const char *description) {
    SddfDescriptor *descriptor = sddf_descriptor_new(export->descriptors->len + 1, name);
    sddf_attributes_add(descriptor->attributes, "description", description);
    g_ptr_array_add(export->descriptors, descriptor);
    return descriptor;
}

static void describe_types(Export *export) {
    static const struct {
        const char *name;
        const char *description;
        SddfField fields[MOST_OWN_FIELDS];
    } types[] = {
#define X(NAME, ...) {__VA_ARGS__},
        TYPES(X)
#undef X
    };
    for (Type type = 0; type < TYPE_COUNT; type++) {
        SddfDescriptor *descriptor = describe(export, types[type].name, types[type].description);
        sddf_add_field(descriptor, "Seconds", SDDF_DOUBLE, 0);
        sddf_add_field(descriptor, "Processor Number", SDDF_INT, 0);
        sddf_add_field(descriptor, "Thread Id", SDDF_INT, 0);
        for (const SddfField *field = types[type].fields; field->name; field++)
            sddf_add_field(descriptor, field->name, field->type, field->rank);
    }
}

/* Its rank, or in a trace without ranks its position among the threads. */
static int64_t processor_of(const Export *export, const TraceThread *thread) {
    if (!thread)
        return -1;
    return export->has_ranks ? CLAMP(thread->record.rank, RANK_LAUNCHER, INT32_MAX) : thread->index;
}

/* A thread's records keep the order of its events. The first three values are filled in here. What the MPI
 * library's threads do is not recorded, so they would seem to work all the time. */
static void add(Export *export, Type type, const TraceThread *thread, int64_t ns, uint64_t ordinal,
                SddfValue *values) {
    if (thread->record.rank == RANK_LIBRARY)
        return;
    values[0] = (SddfValue)SECONDS(ns);
    values[1] = (SddfValue)INTEGER(processor_of(export, thread));
    values[2] = (SddfValue)INTEGER(thread->id);
    sddf_sorter_add(export->sorter, ns, type == TYPE_THREAD ? -1 : (int64_t)MIN(ordinal, INT64_MAX),
                    &(SddfPacket){SDDF_RECORD, export->descriptors->pdata[type], values});
}

#define ADD(export, type, thread, ns, ordinal, ...) \
    add(export, type, thread, ns, ordinal, (SddfValue[]){[3] = __VA_ARGS__})

static void add_threads(Export *export) {
    const Selection *selection = &export->analysis->selection;
    for (guint i = 0; i < selection->threads->len; i++) {
        const TraceThread *thread = selection->threads->pdata[i];
        if (thread->start_ns > selection->to_ns || thread->end_ns < selection->from_ns)
            continue;
        ADD(export, TYPE_THREAD, thread, MAX(thread->start_ns, selection->from_ns), 0,
            SECONDS(selection_overlap_ns(selection, thread->start_ns, thread->end_ns)),
            sddf_string_value(thread->record.name), sddf_string_value(thread->process->name),
            sddf_string_value(thread->process->host));
    }
}

/* TYPE_SPAN unless it is a call on a file that succeeded. */
static Type type_of_span(const Export *export, const Step *step) {
    static const Type types[OP_COUNT] = {
        [OP_OPEN] = TYPE_OPEN,   [OP_CLOSE] = TYPE_CLOSE, [OP_READ] = TYPE_READ,
        [OP_WRITE] = TYPE_WRITE, [OP_SEEK] = TYPE_SEEK,   [OP_SYNC] = TYPE_FLUSH};
    gboolean is_on_file = types[step->op] && step_has_result(step) && step_call(step).result >= 0 &&
                          trace_object(export->trace, io_object(step))->kind == OBJECT_FILE;
    return is_on_file ? types[step->op] : TYPE_SPAN;
}

/* Spans are cut to the window. */
static void add_span(Export *export, const Step *step) {
    const Selection *selection = &export->analysis->selection;
    int64_t start_ns = MAX(step_start(step), selection->from_ns);
    SddfValue duration = SECONDS(selection_overlap_ns(selection, start_ns, step->time));
    uint64_t ordinal = step_shape(step) == SHAPE_INSTANT ? step->ordinal : step->frame->ordinal;
    Type type = type_of_span(export, step);
    if (type == TYPE_SPAN) {
        ADD(export, type, step->thread, start_ns, ordinal, duration,
            sddf_string_value(trace_site_name(export->trace, step->site)),
            sddf_string_value(span_kind_name(step->op)), INTEGER(step->depth));
        return;
    }
    Call call = step_call(step);
    gboolean moves = type == TYPE_READ || type == TYPE_WRITE;
    ADD(export, type, step->thread, start_ns, ordinal, duration,
        sddf_string_value(trace_object_name(export->trace, io_object(step))),
        INTEGER(moves ? call.result : 0),
        INTEGER(type == TYPE_SEEK ? call.result
                : moves           ? (int64_t)(call.sequence - 1)
                                  : -1));
}

static void add_steps(Export *export) {
    OpSet counters = OP_BIT(OP_COUNTER) | OP_BIT(OP_REAL_COUNTER);
    StepRows *rows = (StepRows *)step_rows_new(export->trace, &export->analysis->selection, LANE_PROGRAM,
                                               OPS_SPANS | counters | OP_BIT(OP_NOTE), NULL);
    while (rows->rows.next(&rows->rows)) {
        const Step *step = rows->step;
        const char *name = trace_site_name(export->trace, step->site);
        uint64_t bits = step_arg(step, 0);
        if (step->op == OP_NOTE) {
            note_text_append(g_string_truncate(rows->text, 0), name, step->args, wire_arg_count(step->code));
            ADD(export, TYPE_NOTE, step->thread, step->time, step->ordinal,
                sddf_string_value(rows->text->str));
        } else if (OP_BIT(step->op) & counters) {
            ADD(export, TYPE_COUNTER, step->thread, step->time, step->ordinal, sddf_string_value(name),
                {.scalar.real = step->op == OP_COUNTER ? (double)(int64_t)bits : real_of_bits(bits)});
        } else if (step_shape(step) != SHAPE_INSTANT || !(OP_BIT(step->op) & OPS_MPI)) {
            add_span(export, step);
        }
    }
    rows->rows.free(&rows->rows);
}

/* Says whether this end is in the selection. */
static gboolean add_party(Export *export, Type type, const Message *message, const Party *own,
                          const Party *other) {
    const Selection *selection = &export->analysis->selection;
    if (processor_of(export, own->thread) < 0 || own->time < selection->from_ns ||
        own->time > selection->to_ns || !selection_has_thread(selection, own->thread->id))
        return FALSE;
    ADD(export, type, own->thread, own->time, own->ordinal,
        INTEGER(MAX(processor_of(export, other->thread), -1)), INTEGER(message->has_tag ? message->tag : 0),
        INTEGER(message->bytes), sddf_string_value(message_channel_name(export->trace, message)));
    return TRUE;
}

static void add_message(Export *export, const Message *message) {
    gboolean is_selected = add_party(export, TYPE_SEND, message, &message->sender, &message->receiver);
    is_selected |= add_party(export, TYPE_RECEIVE, message, &message->receiver, &message->sender);
    size_t row = (size_t)processor_of(export, message->sender.thread);
    size_t column = (size_t)processor_of(export, message->receiver.thread);
    if (!is_selected || !export->bytes || row >= export->side || column >= export->side)
        return;
    int64_t *bytes = &export->bytes[row * export->side + column].integer;
    *bytes += CLAMP(message->bytes, 0, INT64_MAX - *bytes);
    export->messages[row * export->side + column].integer++;
}

static void add_messages(Export *export) {
    g_autoptr(Matcher) matcher = matcher_new(export->trace);
    for (const Message *message; (message = matcher_next(matcher));)
        add_message(export, message);
    g_autoptr(MpiMessages) mpi = mpi_messages_new(export->analysis);
    for (const Message *message; (message = mpi_messages_next(mpi));)
        add_message(export, message);
}

static gboolean write_matrix(Export *export, SddfWriter *writer, GError **error) {
    SddfDescriptor *descriptor = describe(export, "Communication Matrix",
                                          "A row for each sending processor, a column for each receiver");
    sddf_add_field(descriptor, "Bytes", SDDF_LONG, 2);
    sddf_add_field(descriptor, "Messages", SDDF_LONG, 2);
    int32_t side = (int32_t) export->side;
    SddfValue values[] = {{.count = export->side * export->side, .cells = export->bytes, {side, side}},
                          {.count = export->side * export->side, .cells = export->messages, {side, side}}};
    return sddf_write(writer, &(SddfPacket){SDDF_RECORD, descriptor, values}, error);
}

static gboolean write_all(Export *export, SddfWriter *writer, GError **error) {
    g_autoptr(GPtrArray) attributes = sddf_attributes_new();
    sddf_attributes_add(attributes, "creation program", "Weft");
    if (!export->bytes && export->side > 0)
        sddf_attributes_add(attributes, "communication matrix", "left out, for over 2,048 processors");
    gboolean written = sddf_write(writer, &(SddfPacket){SDDF_ATTRIBUTES, .attributes = attributes}, error);
    for (Type type = 0; written && type < TYPE_COUNT; type++)
        written = sddf_write(writer, &(SddfPacket){SDDF_DESCRIPTOR, export->descriptors->pdata[type]}, error);
    g_autofree SddfValue *values = g_new(SddfValue, SDDF_MOST_FIELDS);
    for (SddfPacket record; written && sddf_sorter_next(export->sorter, &record, values);)
        written = sddf_write(writer, &record, error);
    return written && sorter_check(export->sorter, error) &&
           (!export->bytes || write_matrix(export, writer, error));
}

static gboolean write_trace(Analysis *analysis, SddfWriter *writer, GError **error) {
    g_autoptr(GPtrArray) descriptors = g_ptr_array_new_with_free_func((GDestroyNotify)sddf_descriptor_free);
    g_autoptr(Sorter) sorter = sorter_new(SORTER_RUN_BYTES);
    Export export = {analysis, analysis->trace, FALSE, descriptors, sorter};
    for (guint i = 0; i < export.trace->threads->len; i++)
        export.has_ranks |= ((const TraceThread *)export.trace->threads->pdata[i])->record.rank >= 0;
    for (guint i = 0; i < export.trace->threads->len; i++)
        export.side =
            MAX(export.side, (size_t)MAX(processor_of(&export, export.trace->threads->pdata[i]) + 1, 0));
    describe_types(&export);
    add_threads(&export);
    size_t cells = export.side <= MOST_MATRIX_SIDE ? export.side * export.side : 0;
    g_autofree SddfCell *bytes = g_new0(SddfCell, cells);
    export.bytes = bytes;
    g_autofree SddfCell *messages = g_new0(SddfCell, cells);
    export.messages = messages;
    add_steps(&export);
    add_messages(&export);
    return write_all(&export, writer, error);
}

static gboolean copy_records(Analysis *analysis, SddfWriter *writer, GError **error) {
    g_autoptr(OriginalRecords) original = original_records_new(analysis->trace, &analysis->selection);
    for (const SddfPacket *packet; (packet = original_records_next(original));) {
        if (!sddf_write(writer, packet, error))
            return FALSE;
    }
    return original_records_check(original, error);
}

static gboolean write_form(Analysis *analysis, OutputFile *output, SddfForm form, GError **error) {
    g_autoptr(SddfWriter) writer = sddf_writer_new(output->stream, form);
    gboolean written = (trace_is_sddf(analysis->trace) ? copy_records : write_trace)(analysis, writer, error);
    if (written)
        sddf_writer_flush(writer);
    return written;
}

static gboolean write_text(Analysis *analysis, OutputFile *output, GError **error) {
    return write_form(analysis, output, SDDF_TEXT, error);
}

static gboolean write_binary(Analysis *analysis, OutputFile *output, GError **error) {
    return write_form(analysis, output, SDDF_LITTLE_ENDIAN, error);
}

const Exporter sddf_exporter = {".sddf", "SDDF as text", FALSE, write_text};
const Exporter sddfb_exporter = {".sddfb", "binary SDDF", FALSE, write_binary};
