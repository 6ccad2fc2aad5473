/* Reads an archive a location after another, which needs no sorting and the memory of only one. */
#include "import/otf2/archive.h"

#include "import/otf2.h"
#include "import/otf2/relay.h"
#include "model/error.h"
#include "model/units.h"

#include <sys/stat.h>

/* A correction of a location's clock can put its first events before the archive's stated start. */
#define SLACK_TICKS (UINT64_C(1) << 48)

enum {
    EVENTS_AT_A_TIME = 4096
};

/* The most records that a file can hold, or 0 if it is missing. The library must be told, since it reads the
 * last chunk of a file that was cut short over and over, and keeps megabytes for each file that it fails to
 * open. */
static G_GNUC_PRINTF(2, 3) uint64_t most_records(OTF2_Reader *reader, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *path = g_strdup_vprintf(format, args);
    va_end(args);
    OTF2_FileSubstrate substrate = OTF2_SUBSTRATE_POSIX;
    OTF2_Reader_GetFileSubstrate(reader, &substrate);
    struct stat status;
    return stat(path, &status) == 0            ? (uint64_t)status.st_size
           : substrate == OTF2_SUBSTRATE_POSIX ? 0
                                               : UINT64_MAX;
}

static uint64_t most_of_location(const Archive *archive, OTF2_Reader *reader, const char *extension) {
    return most_records(reader, "%s/%" G_GUINT64_FORMAT ".%s", archive->folder, archive->location->self,
                        extension);
}

/* They hold the maps from the location's ids to the archive's, and its clock's offsets. A writer may leave
 * them out. FALSE if they are damaged. */
static gboolean read_local_definitions(const Archive *archive, OTF2_Reader *reader) {
    uint64_t most = most_of_location(archive, reader, "def");
    OTF2_DefReader *definitions = most > 0 ? OTF2_Reader_GetDefReader(reader, archive->location->self) : NULL;
    if (!definitions)
        return most == 0 || most == UINT64_MAX;
    uint64_t count = 0;
    OTF2_ErrorCode status = OTF2_Reader_ReadLocalDefinitions(reader, definitions, most, &count);
    OTF2_Reader_CloseDefReader(reader, definitions);
    return status == OTF2_SUCCESS && count < most;
}

void archive_give_up(Archive *archive) {
    archive->latest_ticks = archive->trusted_ticks;
    backlog_close(archive->backlog, archive->trusted_ticks);
}

/* Says whether it came to their proper end. */
static gboolean read_events(Archive *archive, OTF2_Reader *reader, const OTF2_EvtReaderCallbacks *callbacks,
                            uint64_t *count) {
    uint64_t most = most_of_location(archive, reader, "evt");
    OTF2_EvtReader *events = most > 0 ? OTF2_Reader_GetEvtReader(reader, archive->location->self) : NULL;
    if (!events)
        return archive->location->events == 0;
    OTF2_ErrorCode status = OTF2_Reader_RegisterEvtCallbacks(reader, events, callbacks, archive);
    for (uint64_t more = EVENTS_AT_A_TIME;
         more == EVENTS_AT_A_TIME && status == OTF2_SUCCESS && !archive->backlog->is_closed && *count < most;
         *count += more)
        status = OTF2_Reader_ReadLocalEvents(reader, events, EVENTS_AT_A_TIME, &more);
    OTF2_Reader_CloseEvtReader(reader, events);
    return status == OTF2_SUCCESS && !archive->backlog->is_closed && *count < most;
}

static void describe_thread(Archive *archive, uint32_t id) {
    const Location *location = archive->location;
    const ArchiveProcess *process = location->process;
    const char *program = archive_text(archive, process->program);
    const char *group = archive_text(archive, process->name);
    const OTF2_StringRef *node = definition(archive, DEFINED_NODE, process->node);
    g_autofree char *name = *program ? g_path_get_basename(program) : g_strdup(group);
    SINK_RECORD(archive->sink, PROCESS,
                &(Process){process->id, location->group, -1, .name = name, program,
                           .host = node ? archive_text(archive, *node) : NULL});
    const char *own_name = archive_text(archive, location->name);
    SINK_RECORD(archive->sink, THREAD,
                &(Thread){id, process->id, (int64_t)location->self,
                          *own_name                                     ? own_name
                          : location->type == OTF2_LOCATION_TYPE_METRIC ? "metrics"
                                                                        : group,
                          .clock = location->process->clock, archive->earliest_ticks, archive->latest_ticks,
                          THREAD_EXITED, .cpu_ns = -1, .rank = process->rank});
}

/* What could be read of a damaged location is kept. */
static void read_location(Archive *archive, OTF2_Reader *reader, const OTF2_EvtReaderCallbacks *callbacks,
                          uint32_t id) {
    const Location *location = archive->location = &g_array_index(archive->locations, Location, id - 1);
    archive->backlog->track = (TrackId){id, LANE_PROGRAM, location->process->clock};
    archive->earliest_ticks = INT64_MAX;
    archive->latest_ticks = archive->trusted_ticks = 0;
    traffic_begin_location(archive->traffic);
    archive->backlog->is_closed = FALSE;
    uint64_t count = 0;
    gboolean is_whole =
        read_local_definitions(archive, reader) && read_events(archive, reader, callbacks, &count);
    if (!is_whole)
        archive_give_up(archive);
    traffic_end_location(archive->traffic);
    backlog_flush(archive->backlog);
    gboolean has_events = archive->earliest_ticks <= archive->latest_ticks;
    if (has_events)
        describe_thread(archive, id);
    archive->sink->close_thread(archive->sink, id);
    if (count < location->events || !is_whole) {
        g_autofree char *reason = g_strdup_printf(
            "the files of location %" G_GUINT64_FORMAT " are missing, cut short or damaged", location->self);
        SINK_RECORD(archive->sink, GAP,
                    &(Gap){has_events ? id : 0, location->process->clock, archive->latest_ticks,
                           archive->latest_ticks,
                           (int64_t)MIN(MAX(location->events, count + 1) - count, INT32_MAX), reason});
    }
    location->process->earliest_ticks = MIN(location->process->earliest_ticks, archive->earliest_ticks);
    archive->events += count;
}

static void record_facts(const Archive *archive) {
    Sink *sink = archive->sink;
    sink_fact(sink, FACT_SKIPPED, archive->skipped, NULL);
    if (!archive->has_mpi_calls)
        sink_fact(sink, FACT_NO_WAITS, 1, NULL);
    int64_t unread = (int64_t)(archive->events - MIN(archive->understood, archive->events));
    g_autofree char *what =
        g_strdup_printf("%s event%s of other kinds", count_text(unread).text, plural(unread));
    if (unread > 0)
        SINK_RECORD(
            sink, BLIND_SPOT,
            &(BlindSpot){what,
                         "of one-sided calls, I/O, locks and tasks, only the regions are read from OTF2"});
}

static OTF2_Reader *open_reader(const char *anchor, GError **error) {
    OTF2_Reader *reader = OTF2_Reader_Open(anchor);
    if (reader)
        OTF2_Reader_SetSerialCollectiveCallbacks(reader);
    else
        (void)fail(error, "%s", otf2_complaint());
    return reader;
}

static gboolean read_some_locations(Archive *archive, const char *anchor, guint first, GError **error) {
    OTF2_Reader *reader = open_reader(anchor, error);
    if (!reader)
        return FALSE;
    guint end = MIN(first + OTF2_LOCATIONS_AT_A_TIME, archive->locations->len);
    for (guint i = first; i < end; i++)
        OTF2_Reader_SelectLocation(reader, g_array_index(archive->locations, Location, i).self);
    OTF2_Reader_OpenDefFiles(reader);
    OTF2_Reader_OpenEvtFiles(reader);
    OTF2_EvtReaderCallbacks *callbacks = OTF2_EvtReaderCallbacks_New();
    archive_set_callbacks(callbacks);
    for (guint i = first; i < end; i++)
        read_location(archive, reader, callbacks, i + 1);
    OTF2_EvtReaderCallbacks_Delete(callbacks);
    OTF2_Reader_Close(reader);
    return TRUE;
}

static gboolean read_archive(Archive *archive, const char *anchor, GError **error) {
    OTF2_Reader *reader = open_reader(anchor, error);
    if (!reader)
        return FALSE;
    OTF2_Reader_GetTraceId(reader, &archive->identity);
    gboolean is_defined =
        archive_read_definitions(archive, reader, most_records(reader, "%s.def", archive->folder), error);
    OTF2_Reader_Close(reader);
    if (!is_defined)
        return FALSE;
    archive->base_ticks = archive->first_ticks - MIN(archive->first_ticks, SLACK_TICKS);
    uint64_t stated = 0;
    for (guint i = 0; i < archive->locations->len; i++) {
        if (i % OTF2_LOCATIONS_AT_A_TIME == 0 && !read_some_locations(archive, anchor, i, error))
            return FALSE;
        stated |= g_array_index(archive->locations, Location, i).events;
    }
    if (stated && archive->events == 0)
        return fail(error, "none of its events can be read; they belong in the folder that has the anchor's "
                           "name without .otf2");
    archive_record_clocks(archive);
    record_facts(archive);
    return TRUE;
}

gboolean otf2_import(const char *anchor, Sink *store, GError **error) {
    otf2_listen();
    g_autoptr(GArray) locations = g_array_new(FALSE, FALSE, sizeof(Location));
    Sink *sink = relay_new(store);
    g_autofree Backlog *backlog = backlog_new(sink);
    g_autofree char *folder = g_strndup(anchor, strlen(anchor) - strlen(".otf2"));
    Archive archive = {sink, folder, .locations = locations, .next_site = SITE_FIRST_FREE,
                       .backlog = backlog};
    archive.note_site = archive_add_site(&archive, (Site){.op = OP_NOTE, "%s"});
    archive.traffic = traffic_new(&archive);
    gboolean is_read = read_archive(&archive, anchor, error);
    g_prefix_error(error, "cannot read the OTF2 archive %s: ", anchor);
    traffic_free(archive.traffic);
    relay_free(sink);
    texts_clear(&archive.texts);
    dense_map_clear(&archive.definitions);
    return is_read;
}
