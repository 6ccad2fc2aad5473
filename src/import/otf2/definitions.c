/* Keeps the global definitions that events need. */
#include "import/limits.h"
#include "import/otf2/archive.h"
#include "model/error.h"

#include <math.h>

#define UNUSED G_GNUC_UNUSED

static OTF2_CallbackCode check_limits(Archive *archive) {
    archive->excess = archive->definitions.memory.size > MOST_IMPORTED_BYTES
                          ? "definitions than the limit of 256 MB"
                          : import_excess(archive->locations->len, archive->name_count, 0);
    return archive->excess ? OTF2_CALLBACK_INTERRUPT : OTF2_CALLBACK_SUCCESS;
}

/* Keeps `head`, followed by `tail`. */
static OTF2_CallbackCode define(Archive *archive, DefinitionKind kind, uint32_t id, const void *head,
                                size_t head_size, const void *tail, size_t tail_size) {
    char *copy = memcpy(arena_alloc(&archive->definitions.memory, head_size + tail_size), head, head_size);
    if (tail_size > 0)
        memcpy(copy + head_size, tail, tail_size);
    *dense_map_at(&archive->definitions, definition_key(kind, id)) = (uintptr_t)copy;
    archive->name_count += kind == DEFINED_REGION || kind == DEFINED_METRIC_MEMBER;
    return check_limits(archive);
}

#define DEFINE(archive, kind, id, ...) define(archive, kind, id, &(__VA_ARGS__), sizeof(__VA_ARGS__), NULL, 0)

static OTF2_CallbackCode on_clock(void *data, uint64_t resolution, uint64_t offset, UNUSED uint64_t length,
                                  uint64_t date_ns) {
    Archive *archive = data;
    archive->ticks_per_second = resolution;
    archive->first_ticks = offset;
    archive->date_ns = date_ns;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_string(void *data, OTF2_StringRef self, const char *text) {
    if (texts_add(&((Archive *)data)->texts, self, text))
        return OTF2_CALLBACK_SUCCESS;
    return define(data, DEFINED_STRING, self, text, strlen(text) + 1, NULL, 0);
}

static OTF2_CallbackCode on_node(void *data, OTF2_SystemTreeNodeRef self, OTF2_StringRef name,
                                 UNUSED OTF2_StringRef class, UNUSED OTF2_SystemTreeNodeRef parent) {
    return DEFINE(data, DEFINED_NODE, self, name);
}

static OTF2_CallbackCode on_process(void *data, OTF2_LocationGroupRef self, OTF2_StringRef name,
                                    UNUSED OTF2_LocationGroupType type, OTF2_SystemTreeNodeRef node,
                                    UNUSED OTF2_LocationGroupRef creator) {
    return DEFINE(
        data, DEFINED_PROCESS, self,
        (ArchiveProcess){name, node, OTF2_UNDEFINED_STRING, .rank = RANK_NONE, .earliest_ticks = INT64_MAX});
}

static OTF2_CallbackCode on_location(void *data, OTF2_LocationRef self, OTF2_StringRef name,
                                     OTF2_LocationType type, uint64_t events, OTF2_LocationGroupRef group) {
    g_array_append_vals(((Archive *)data)->locations, &(Location){self, name, type, events, group}, 1);
    return check_limits(data);
}

static OTF2_CallbackCode on_region(void *data, OTF2_RegionRef self, OTF2_StringRef name,
                                   UNUSED OTF2_StringRef canonical_name, UNUSED OTF2_StringRef description,
                                   OTF2_RegionRole role, OTF2_Paradigm paradigm, UNUSED OTF2_RegionFlag flags,
                                   OTF2_StringRef file, uint32_t line, UNUSED uint32_t last_line) {
    return DEFINE(data, DEFINED_REGION, self, (Region){name, file, line, role, paradigm});
}

/* EZTrace gives a paradigm's locations the id of another group, so they are kept apart. */
static OTF2_CallbackCode on_group(void *data, OTF2_GroupRef self, UNUSED OTF2_StringRef name,
                                  OTF2_GroupType type, OTF2_Paradigm paradigm, OTF2_GroupFlag flags,
                                  uint32_t size, const uint64_t *members) {
    gboolean is_world = type == OTF2_GROUP_TYPE_COMM_LOCATIONS;
    return define(data, is_world ? DEFINED_WORLD : DEFINED_GROUP, is_world ? paradigm : self,
                  &(Group){type, paradigm, flags, size}, offsetof(Group, members), members,
                  size * sizeof *members);
}

static OTF2_CallbackCode on_intercommunicator(void *data, OTF2_CommRef self, OTF2_StringRef name,
                                              OTF2_GroupRef first, OTF2_GroupRef second,
                                              UNUSED OTF2_CommRef parent, UNUSED OTF2_CommFlag flags) {
    return DEFINE(data, DEFINED_COMMUNICATOR, self, (ArchiveCommunicator){name, {first, second}});
}

static OTF2_CallbackCode on_communicator(void *data, OTF2_CommRef self, OTF2_StringRef name,
                                         OTF2_GroupRef group, OTF2_CommRef parent, OTF2_CommFlag flags) {
    return on_intercommunicator(data, self, name, group, OTF2_UNDEFINED_GROUP, parent, flags);
}

static OTF2_CallbackCode on_metric_member(void *data, OTF2_MetricMemberRef self, OTF2_StringRef name,
                                          UNUSED OTF2_StringRef description, UNUSED OTF2_MetricType type,
                                          UNUSED OTF2_MetricMode mode, UNUSED OTF2_Type value_type,
                                          OTF2_Base base, int64_t exponent, UNUSED OTF2_StringRef unit) {
    return DEFINE(data, DEFINED_METRIC_MEMBER, self,
                  (MetricMember){name, pow(base == OTF2_BASE_BINARY ? 2 : 10, (double)exponent)});
}

static OTF2_CallbackCode on_metric_class(void *data, OTF2_MetricRef self, uint8_t size,
                                         const OTF2_MetricMemberRef *members,
                                         UNUSED OTF2_MetricOccurrence occurrence,
                                         UNUSED OTF2_RecorderKind recorder) {
    return define(data, DEFINED_METRIC, self, &(Metric){OTF2_UNDEFINED_METRIC, size},
                  offsetof(Metric, members), members, size * sizeof *members);
}

static OTF2_CallbackCode on_metric_instance(void *data, OTF2_MetricRef self, OTF2_MetricRef class,
                                            UNUSED OTF2_LocationRef recorder,
                                            UNUSED OTF2_MetricScope scope_kind, UNUSED uint64_t scope) {
    return DEFINE(data, DEFINED_METRIC, self, (Metric){class});
}

static OTF2_CallbackCode on_parameter(void *data, OTF2_ParameterRef self, OTF2_StringRef name,
                                      UNUSED OTF2_ParameterType type) {
    return DEFINE(data, DEFINED_PARAMETER, self, name);
}

static OTF2_CallbackCode on_context(void *data, OTF2_CallingContextRef self, OTF2_RegionRef region,
                                    UNUSED OTF2_SourceCodeLocationRef place, OTF2_CallingContextRef parent) {
    return DEFINE(data, DEFINED_CONTEXT, self, (CallingContext){region, parent});
}

static void find_processes(Archive *archive) {
    g_auto(IdMap) by_location = {0};
    for (guint i = 0, count = 0; i < archive->locations->len; i++) {
        Location *location = &g_array_index(archive->locations, Location, i);
        if (!definition(archive, DEFINED_PROCESS, location->group))
            on_process(archive, location->group, OTF2_UNDEFINED_STRING, 0, OTF2_UNDEFINED_SYSTEM_TREE_NODE,
                       0);
        ArchiveProcess *process = location->process = definition(archive, DEFINED_PROCESS, location->group);
        process->id = process->id ?: ++count;
        process->clock = (uint16_t)MIN(process->id, UINT16_MAX);
        process->cpu_threads += location->type == OTF2_LOCATION_TYPE_CPU_THREAD;
        idmap_set_pointer(&by_location, location->self, process);
    }
    const Group *world = definition(archive, DEFINED_WORLD, OTF2_PARADIGM_MPI);
    for (uint32_t rank = 0; world && rank < world->size; rank++) {
        ArchiveProcess *process = idmap_get_pointer(&by_location, world->members[rank]);
        if (process && process->rank == RANK_NONE)
            process->rank = rank;
    }
}

gboolean archive_read_definitions(Archive *archive, OTF2_Reader *reader, uint64_t most_records,
                                  GError **error) {
    if (!texts_begin(&archive->texts, error))
        return FALSE;
    OTF2_GlobalDefReader *definitions = OTF2_Reader_GetGlobalDefReader(reader);
    if (!definitions)
        return fail(error, "its file of definitions, NAME.def, is missing or damaged: %s", otf2_complaint());
    OTF2_GlobalDefReaderCallbacks *callbacks = OTF2_GlobalDefReaderCallbacks_New();
#define ON(Name, callback) OTF2_GlobalDefReaderCallbacks_Set##Name##Callback(callbacks, callback)
    ON(ClockProperties, on_clock);
    ON(String, on_string);
    ON(SystemTreeNode, on_node);
    ON(LocationGroup, on_process);
    ON(Location, on_location);
    ON(Region, on_region);
    ON(Group, on_group);
    ON(Comm, on_communicator);
    ON(InterComm, on_intercommunicator);
    ON(MetricMember, on_metric_member);
    ON(MetricClass, on_metric_class);
    ON(MetricInstance, on_metric_instance);
    ON(Parameter, on_parameter);
    ON(CallingContext, on_context);
    OTF2_Reader_RegisterGlobalDefCallbacks(reader, definitions, callbacks, archive);
    OTF2_GlobalDefReaderCallbacks_Delete(callbacks);
    uint64_t count = 0;
    OTF2_ErrorCode status = OTF2_Reader_ReadGlobalDefinitions(reader, definitions, most_records, &count);
    OTF2_Reader_CloseGlobalDefReader(reader, definitions);
    if (archive->excess)
        return fail(error, "its definitions are cut short, or it has more %s", archive->excess);
    if (status != OTF2_SUCCESS || count == most_records)
        return fail(error, "its definitions are cut short or damaged: %s",
                    otf2_complaint() ?: "they have no end");
    if (archive->ticks_per_second == 0)
        return fail(error,
                    "its definitions do not say how fast its clock ticks, so they are probably cut short");
    find_processes(archive);
    return texts_finish(&archive->texts, error);
}
