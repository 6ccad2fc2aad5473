/* Writes each thread as a location. A string, region or metric is defined when it is first used, since OTF2
 * wants its ids without holes and in order. */
#include "export/otf2/archive.h"

#include "analysis/events/describe.h"
#include "analysis/events/note_text.h"
#include "export/otf2/locations.h"
#include "export/otf2/traffic.h"
#include "model/dense_map.h"
#include "model/error.h"
#include "model/units.h"
#include "store/names.h"

#include <xxhash.h>

typedef struct Export {
    Trace *trace;
    const Selection *selection;
    const MpiWorld *world;
    LocationFiles files;
    OTF2_GlobalDefWriter *definitions;
    TrafficWriter *traffic;
    uint32_t string_count;
    /* Each of these holds 1 + an id. Texts are told apart by 64-bit hashes. */
    IdMap strings;
    IdMap by_description; /* regions and metrics, since several sites may be the same one */
    DenseMap by_site;
    IdMap groups_by_process;
    IdMap nodes_by_host;
    uint32_t region_count;
    uint32_t metric_count;
    GString *text;
} Export;

static OTF2_StringRef add_string(Export *export, const char *text) {
    OTF2_GlobalDefWriter_WriteString(export->definitions, export->string_count, text);
    return export->string_count++;
}

/* The id that a key has in a map, or else the next, which the caller must then define. */
static gboolean find_id(IdMap *map, uint64_t key, uint32_t next, uint32_t *id) {
    uint64_t *known = idmap_at(map, key);
    gboolean is_known = *known > 0;
    *known = *known ?: next + 1;
    *id = (uint32_t)*known - 1;
    return is_known;
}

static OTF2_StringRef string_of(Export *export, const char *text) {
    OTF2_StringRef id;
    return find_id(&export->strings, XXH3_64bits(text, strlen(text)), export->string_count, &id)
               ? id
               : add_string(export, text);
}

/* A call's site is its caller's place, and not that of the function that it is named after. */
static OTF2_RegionRef define_region(Export *export, const Step *step) {
    const Site *site = trace_site(export->trace, step->site);
    const char *name = trace_site_name(export->trace, step->site);
    gboolean is_call = (OP_BIT(step->op) & OPS_CALLS) != 0;
    const char *file = is_call ? "" : site->file;
    uint32_t line = is_call ? 0 : (uint32_t)site->line;
    OTF2_Paradigm paradigm = OP_BIT(step->op) & OPS_MPI || (is_call && g_str_has_prefix(name, "MPI_"))
                                 ? OTF2_PARADIGM_MPI
                             : step->op == OP_FUNCTION                       ? OTF2_PARADIGM_COMPILER
                             : is_call && g_str_has_prefix(name, "pthread_") ? OTF2_PARADIGM_PTHREAD
                             : is_call                                       ? OTF2_PARADIGM_NONE
                                                                             : OTF2_PARADIGM_USER;
    OTF2_RegionRole role = step->op == OP_MPI_MESSAGE       ? OTF2_REGION_ROLE_POINT2POINT
                           : step->op == OP_MPI_COLLECTIVE  ? OTF2_REGION_ROLE_COLL_OTHER
                           : paradigm == OTF2_PARADIGM_USER ? OTF2_REGION_ROLE_CODE
                                                            : OTF2_REGION_ROLE_FUNCTION;
    OTF2_StringRef texts[] = {string_of(export, name), string_of(export, ""),
                              *file ? string_of(export, file) : OTF2_UNDEFINED_STRING};
    const uint32_t description[] = {texts[0], texts[2], line, paradigm};
    OTF2_RegionRef id;
    if (find_id(&export->by_description, XXH3_64bits(description, sizeof description), export->region_count,
                &id))
        return id;
    OTF2_GlobalDefWriter_WriteRegion(export->definitions, id, texts[0], texts[0], texts[1], role, paradigm,
                                     OTF2_REGION_FLAG_NONE, texts[2], line, line);
    return export->region_count++;
}

static OTF2_Type type_of_counter(const Step *step) {
    return step->op == OP_COUNTER ? OTF2_TYPE_INT64 : OTF2_TYPE_DOUBLE;
}

static OTF2_MetricRef define_metric(Export *export, const Step *step) {
    OTF2_StringRef texts[] = {string_of(export, trace_site_name(export->trace, step->site)),
                              string_of(export, "")};
    OTF2_MetricRef id;
    if (find_id(&export->by_description, (uint64_t)step->op << 32 | texts[0], export->metric_count, &id))
        return id;
    OTF2_GlobalDefWriter_WriteMetricMember(export->definitions, id, texts[0], texts[1], OTF2_METRIC_TYPE_USER,
                                           OTF2_METRIC_ABSOLUTE_NEXT, type_of_counter(step),
                                           OTF2_BASE_DECIMAL, 0, texts[1]);
    OTF2_GlobalDefWriter_WriteMetricClass(export->definitions, id, 1, &id, OTF2_METRIC_ASYNCHRONOUS,
                                          OTF2_RECORDER_KIND_CPU);
    return export->metric_count++;
}

static uint32_t id_of(Export *export, const Step *step, uint32_t (*define)(Export *, const Step *)) {
    uint64_t *id = dense_map_at(&export->by_site, step->site);
    return (uint32_t)(*id ?: (*id = define(export, step) + 1)) - 1;
}

static void write_step(Export *export, OTF2_EvtWriter *writer, const Step *step) {
    uint64_t time = (uint64_t)CLAMP(step->time, export->selection->from_ns, export->selection->to_ns);
    WireShape shape = step_shape(step);
    gboolean is_mpi = (OP_BIT(step->op) & OPS_MPI) != 0;
    traffic_writer_look_ahead(export->traffic, step);
    if (step->op == OP_NOTE) {
        note_text_append(g_string_truncate(export->text, 0), trace_site_name(export->trace, step->site),
                         step->args, wire_arg_count(step->code));
        OTF2_EvtWriter_ParameterString(writer, NULL, time, 0, add_string(export, export->text->str));
    } else if (step->op == OP_COUNTER || step->op == OP_REAL_COUNTER) {
        OTF2_EvtWriter_Metric(writer, NULL, time, id_of(export, step, define_metric), 1,
                              &(OTF2_Type){type_of_counter(step)},
                              &(OTF2_MetricValue){.unsigned_int = step_arg(step, 0)});
    } else if (is_mpi && shape == SHAPE_INSTANT) {
        traffic_writer_add(export->traffic, step);
    } else {
        if (shape != SHAPE_END)
            OTF2_EvtWriter_Enter(writer, NULL, time, id_of(export, step, define_region));
        if (is_mpi)
            traffic_writer_add(export->traffic, step);
        if (shape != SHAPE_BEGIN)
            OTF2_EvtWriter_Leave(writer, NULL, time, id_of(export, step, define_region));
    }
}

/* Gives the count of events. A process's first location also says when its program began and ended. */
static uint64_t write_events(Export *export, const TraceThread *thread, gboolean is_selected) {
    const OpSet ops = OPS_SPANS | OPS_MPI | OP_BIT(OP_NOTE) | OP_BIT(OP_COUNTER) | OP_BIT(OP_REAL_COUNTER);
    OTF2_EvtWriter *writer = location_begin(&export->files);
    traffic_writer_begin_thread(export->traffic, writer);
    int64_t start_ns = MAX(thread->start_ns, export->selection->from_ns);
    int64_t end_ns = MIN(thread->end_ns, export->selection->to_ns);
    gboolean is_program = is_selected && start_ns <= end_ns &&
                          !idmap_get(&export->groups_by_process, (uint64_t)thread->process->id);
    if (is_program)
        OTF2_EvtWriter_ProgramBegin(writer, NULL, (uint64_t)start_ns,
                                    string_of(export, thread->process->name), 0, NULL);
    g_autoptr(Walker) walker = walker_new(export->trace, thread, LANE_PROGRAM, export->selection->from_ns,
                                          export->selection->to_ns, ops);
    for (const Step *step; is_selected && !otf2_complaint() && (step = walker_next(walker));)
        write_step(export, writer, step);
    if (is_program)
        OTF2_EvtWriter_ProgramEnd(writer, NULL, (uint64_t)end_ns, OTF2_UNDEFINED_INT64);
    return location_end(&export->files, writer);
}

/* The first node is the root of the tree. */
static OTF2_SystemTreeNodeRef node_of(Export *export, const char *host) {
    OTF2_StringRef name = string_of(export, host);
    OTF2_SystemTreeNodeRef id;
    if (!find_id(&export->nodes_by_host, name, (uint32_t) export->nodes_by_host.count + 1, &id))
        OTF2_GlobalDefWriter_WriteSystemTreeNode(export->definitions, id, name, string_of(export, "node"), 0);
    return id;
}

static OTF2_LocationGroupRef group_of(Export *export, const Process *process) {
    uint64_t *id = idmap_at(&export->groups_by_process, (uint64_t)process->id);
    if (!*id) {
        *id = export->groups_by_process.count;
        OTF2_GlobalDefWriter_WriteLocationGroup(
            export->definitions, (uint32_t)*id - 1, string_of(export, process->name),
            OTF2_LOCATION_GROUP_TYPE_PROCESS, node_of(export, process->host), OTF2_UNDEFINED_LOCATION_GROUP);
    }
    return (uint32_t)*id - 1;
}

static void write_location(Export *export, const TraceThread *thread) {
    OTF2_LocationRef location = export->files.next;
    uint64_t count = write_events(export, thread, selection_has_thread(export->selection, thread->id));
    OTF2_GlobalDefWriter_WriteLocation(export->definitions, location, string_of(export, thread->record.name),
                                       OTF2_LOCATION_TYPE_CPU_THREAD, count,
                                       group_of(export, thread->process));
}

/* Each rank's first thread comes first, selected or not, so that its location is its number. */
static void write_locations(Export *export) {
    const MpiWorld *world = export->world;
    for (guint rank = 0; rank < world->ranks->len && !otf2_complaint(); rank++)
        write_location(export, mpi_rank(world, rank)->threads->pdata[0]);
    for (guint i = 0; i < export->selection->threads->len && !otf2_complaint(); i++) {
        const TraceThread *thread = export->selection->threads->pdata[i];
        uint32_t rank = world->rank_of_thread[thread->index];
        if (rank == NOT_IN_TRACE || mpi_rank(world, rank)->threads->pdata[0] != thread)
            write_location(export, thread);
    }
    location_files_finish(&export->files);
}

static void write_communicators(Export *export) {
    const MpiWorld *world = export->world;
    if (world->ranks->len == 0)
        return;
    g_autofree uint64_t *locations = g_new(uint64_t, world->ranks->len);
    for (guint i = 0; i < world->ranks->len; i++)
        locations[i] = i;
    OTF2_GlobalDefWriter_WriteGroup(export->definitions, 0, string_of(export, ""),
                                    OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE,
                                    world->ranks->len, locations);
    for (guint i = 0; i < world->communicators->len; i++) {
        const GArray *members = traffic_writer_members(export->traffic, i);
        OTF2_StringRef name =
            string_of(export, trace_object_name(export->trace, mpi_communicator(world, i)->object));
        OTF2_GlobalDefWriter_WriteGroup(export->definitions, i + 1, name, OTF2_GROUP_TYPE_COMM_GROUP,
                                        OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE, members->len,
                                        (const uint64_t *)members->data);
        OTF2_GlobalDefWriter_WriteComm(export->definitions, i, name, i + 1, OTF2_UNDEFINED_COMM,
                                       OTF2_COMM_FLAG_NONE);
    }
}

static void write_archive(Export *export, int64_t duration_ns) {
    int64_t from_ns = export->selection->from_ns;
    const Fact *date = trace_fact(export->trace, FACT_REALTIME_ORIGIN);
    OTF2_GlobalDefWriter_WriteClockProperties(
        export->definitions, OTF2_NANOSECONDS, (uint64_t)from_ns, (uint64_t)duration_ns,
        date ? (uint64_t)date->number + (uint64_t)from_ns : OTF2_UNDEFINED_TIMESTAMP);
    OTF2_StringRef machine = string_of(export, "machine");
    OTF2_GlobalDefWriter_WriteSystemTreeNode(export->definitions, 0, machine, machine,
                                             OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    OTF2_GlobalDefWriter_WriteParameter(export->definitions, 0, string_of(export, OTF2_NOTE_PARAMETER),
                                        OTF2_PARAMETER_TYPE_STRING);
    write_locations(export);
    write_communicators(export);
}

/* A chunk of definitions must hold the largest group. */
static uint64_t definition_chunk_bytes(const MpiWorld *world) {
    return MIN(OTF2_CHUNK_SIZE_MIN + UINT64_C(10) * world->ranks->len, OTF2_CHUNK_SIZE_MAX);
}

gboolean otf2_export(Analysis *analysis, const char *folder, GError **error) {
    if (analysis->selection.threads->len == 0)
        return fail(error, "an archive needs at least one thread, and there is none");
    otf2_listen();
    const MpiWorld *world = mpi_world_of(analysis);
    LocationFiles files = {folder, definition_chunk_bytes(world)};
    OTF2_Archive *archive = otf2_create(folder, OTF2_DRAFT_NAME, files.definition_chunk_bytes);
    OTF2_Archive_SetCreator(archive, "Weft");
    g_autoptr(TrafficWriter) traffic = traffic_writer_new(analysis);
    g_autoptr(GString) text = g_string_new(NULL);
    Export export = {
        analysis->trace, &analysis->selection, world, files, OTF2_Archive_GetGlobalDefWriter(archive),
        traffic,         .text = text};
    if (!otf2_complaint())
        write_archive(&export, analysis_duration_ns(analysis));
    OTF2_Archive_Close(archive);
    idmap_clear(&export.strings);
    idmap_clear(&export.by_description);
    dense_map_clear(&export.by_site);
    idmap_clear(&export.nodes_by_host);
    idmap_clear(&export.groups_by_process);
    return !otf2_complaint() || fail(error, "%s", otf2_complaint());
}
