/* The importer of SDDF. Records in a convention that it knows become events; all can be read as tables. */
#include "import/sddf.h"

#include "import/conventions.h"
#include "import/import.h"
#include "sddf/reader.h"

typedef struct RecordKind {
    SddfStamp stamp;
    Meaning meaning;
} RecordKind;

typedef struct Import {
    Sink *sink;
    Chronicle *chronicle;
    GArray *kinds; /* by the descriptor's index */
    GHashTable *table_names;
    IdMap memory;
    int64_t previous_ns;
    int64_t unordered;
} Import;

static void add_kind(Import *import, const SddfDescriptor *descriptor) {
    static void (*const interpreters[])(Chronicle *, const SddfDescriptor *,
                                        Meaning *) = {[CONVENTION_PABLO] = pablo_meaning,
                                                      [CONVENTION_PVM] = pvm_meaning,
                                                      [CONVENTION_PARAGRAPH] = paragraph_meaning,
                                                      [CONVENTION_TAU] = tau_meaning};
    RecordKind kind = {sddf_stamp(descriptor)};
    memset(kind.meaning.fields, -1, sizeof kind.meaning.fields);
    if (kind.stamp.node >= 0)
        interpreters[kind.stamp.convention](import->chronicle, descriptor, &kind.meaning);
    g_array_append_val(import->kinds, kind);
    sddf_describe_table(import->sink, import->table_names, descriptor->index, descriptor->name, descriptor);
}

static void add_record(Import *import, const SddfPacket *packet) {
    const RecordKind *kind = &g_array_index(import->kinds, RecordKind, packet->descriptor->index);
    if (!kind->meaning.tell)
        return;
    Entry entry = {import->chronicle, &import->memory, &kind->meaning, packet->descriptor, packet->values};
    if (!sddf_stamp_time(&kind->stamp, packet, &entry.ns)) {
        chronicle_skip(import->chronicle);
        return;
    }
    import->unordered += entry.ns < import->previous_ns;
    import->previous_ns = entry.ns;
    entry.node = sddf_integer_at(packet, kind->stamp.node);
    if (!kind->meaning.has_no_task) {
        entry.task =
            chronicle_task(import->chronicle, entry.node, sddf_integer_at(packet, kind->stamp.thread));
        chronicle_touch(import->chronicle, entry.task, entry.ns);
    }
    kind->meaning.tell(&entry);
}

static gboolean feed(Input *input, Sink *sink, GError **error) {
    g_autoptr(SddfReader) reader = sddf_reader_new(input);
    g_autoptr(Chronicle) chronicle = chronicle_new(sink);
    g_autoptr(GArray) kinds = g_array_new(FALSE, FALSE, sizeof(RecordKind));
    g_autoptr(GHashTable) table_names = sddf_names_new();
    Import import = {sink, chronicle, kinds, table_names, .previous_ns = INT64_MIN};
    for (const SddfPacket *packet; (packet = sddf_read(reader));) {
        if (packet->kind == SDDF_RECORD)
            add_record(&import, packet);
        else if (packet->kind == SDDF_DESCRIPTOR)
            add_kind(&import, packet->descriptor);
        const char *excess = chronicle_excess(chronicle);
        if (excess)
            sddf_refuse(reader, "there are more %s", excess);
    }
    idmap_clear(&import.memory);
    int64_t origin_ns;
    if (!sddf_reader_check(reader, error) || !chronicle_finish(chronicle, &origin_ns, error))
        return FALSE;
    sddf_describe_part(sink, 0, (SddfPart){origin_ns, INT64_MAX, 1, UINT32_MAX});
    if (origin_ns >= EARLIEST_DATE_NS)
        sink_fact(sink, FACT_REALTIME_ORIGIN, origin_ns, NULL);
    sink_fact(sink, FACT_UNORDERED, import.unordered, NULL);
    sink_fact(sink, FACT_MENDED, reader->mended, NULL);
    if (reader->is_cut)
        SINK_RECORD(sink, GAP,
                    &(Gap){.start_ticks = MAX(import.previous_ns, origin_ns) - origin_ns,
                           .end_ticks = MAX(import.previous_ns, origin_ns) - origin_ns,
                           .lost = 1,
                           .reason = GAP_OF_CUT});
    return TRUE;
}

const Importer sddf_importer = {"SDDF", sddf_recognises, feed, TRUE};
