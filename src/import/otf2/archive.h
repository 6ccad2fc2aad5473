/* An OTF2 archive while it is read: its definitions, and the location whose events are being read.
 *
 * Definitions may come in any order and under any ids, so they are kept by id and resolved at their first
 * use.
 */
#ifndef WEFT_IMPORT_OTF2_ARCHIVE_H
#define WEFT_IMPORT_OTF2_ARCHIVE_H

#include "import/otf2/backlog.h"
#include "import/otf2/library.h"
#include "import/otf2/texts.h"
#include "model/dense_map.h"

typedef enum DefinitionKind {
    DEFINED_STRING, /* those that are not in `texts` */
    DEFINED_NODE,
    DEFINED_PROCESS,
    DEFINED_REGION,
    DEFINED_GROUP,
    DEFINED_WORLD, /* the group of all a paradigm's locations, by paradigm */
    DEFINED_COMMUNICATOR,
    DEFINED_METRIC,
    DEFINED_METRIC_MEMBER,
    DEFINED_PARAMETER,
    DEFINED_CONTEXT
} DefinitionKind;

typedef struct Region {
    OTF2_StringRef name;
    OTF2_StringRef file;
    uint32_t line;
    OTF2_RegionRole role;
    OTF2_Paradigm paradigm;
    /* From its first use on. */
    uint32_t site;
    bool is_mpi;
    bool starts_one; /* the call is the message or collective that it starts, and has no others */
    bool is_setup;   /* MPI_Init or MPI_Finalize */
    CallRole call_role;
    StartKind send_kind;
    uint32_t message_site;
    uint32_t collective_site;
    uint32_t sample_site;
} Region;

/* A rank's first collective that no rank can leave before all have entered it. */
typedef struct Meeting {
    bool has_happened;
    OTF2_CommRef communicator;
    int64_t entered_ticks;
    int64_t left_ticks;
} Meeting;

/* A location group. */
typedef struct ArchiveProcess {
    OTF2_StringRef name;
    OTF2_SystemTreeNodeRef node;
    OTF2_StringRef program;
    uint32_t id; /* 0 until it has a location */
    int64_t rank;
    uint32_t cpu_threads;
    uint64_t operations;
    /* Its events keep the archive's ticks, which its clock maps once all have been read. */
    uint16_t clock;
    int64_t earliest_ticks;
    Meeting meeting;
} ArchiveProcess;

typedef struct Location {
    OTF2_LocationRef self;
    OTF2_StringRef name;
    OTF2_LocationType type;
    uint64_t events;
    OTF2_LocationGroupRef group;
    ArchiveProcess *process;
} Location;

typedef struct Group {
    OTF2_GroupType type;
    OTF2_Paradigm paradigm;
    OTF2_GroupFlag flags;
    uint32_t size;
    uint64_t members[];
} Group;

typedef struct ArchiveCommunicator {
    OTF2_StringRef name;
    OTF2_GroupRef groups[2]; /* the second is undefined unless it is an intercommunicator */
} ArchiveCommunicator;

typedef struct Metric {
    OTF2_MetricRef of_class; /* undefined if it is a class itself */
    uint8_t size;
    OTF2_MetricMemberRef members[];
} Metric;

typedef struct MetricMember {
    OTF2_StringRef name;
    double scale;
    uint32_t sites[2]; /* for integers and for reals */
} MetricMember;

typedef struct CallingContext {
    OTF2_RegionRef region;
    OTF2_CallingContextRef parent;
} CallingContext;

enum {
    DENSE_REGIONS = 4096,
    ROUNDING_TICKS = 16 /* of a clock's correction */
};

typedef struct Archive {
    Sink *sink;
    const char *folder;   /* of the locations' files */
    DenseMap definitions; /* by definition_key; their records are in its memory too */
    GArray *locations;
    Texts texts;
    size_t name_count;
    const char *excess; /* what there is too much of, once a limit is passed */
    uint64_t identity;
    uint64_t ticks_per_second;
    uint64_t first_ticks; /* as the archive states it */
    uint64_t date_ns;     /* of that time */
    uint64_t base_ticks;  /* what is taken off every time */
    uint32_t next_site;
    uint32_t note_site;
    int64_t skipped;
    uint64_t events;
    uint64_t understood;
    bool has_mpi_calls;
    struct Traffic *traffic;

    /* Of the location that is being read. */
    const Location *location;
    Backlog *backlog;
    int64_t earliest_ticks;
    int64_t latest_ticks;
    int64_t trusted_ticks; /* the time before the latest */
    uint32_t open_calls;   /* of MPI */

    Region *used_regions[DENSE_REGIONS]; /* a shortcut for the lowest ids, which most writers use */
} Archive;

static inline uint64_t definition_key(DefinitionKind kind, uint32_t id) {
    return (uint64_t)kind << 32 | id;
}

/* Null if there is none. */
static inline void *definition(const Archive *archive, DefinitionKind kind, uint32_t id) {
    return dense_map_get_pointer(&archive->definitions, definition_key(kind, id));
}

static inline const char *archive_text(const Archive *archive, OTF2_StringRef id) {
    return definition(archive, DEFINED_STRING, id) ?: texts_get(&archive->texts, id) ?: "";
}

static inline uint32_t archive_add_site(Archive *archive, Site site) {
    site.id = archive->next_site++;
    SINK_RECORD(archive->sink, SITE, &site);
    return (uint32_t)site.id;
}

/* Takes no more events of a damaged location. Those of its latest time go too, since that may be half
 * written. */
void archive_give_up(Archive *archive);

/* Every event that is understood passes its time through here, once. OTF2 writes no time that runs backwards,
 * so from one that does, the file is damaged. */
static inline int64_t archive_ticks(Archive *archive, OTF2_TimeStamp time) {
    int64_t ticks = (int64_t)MIN(time - MIN(time, archive->base_ticks), INT64_MAX / 4);
    archive->understood++;
    if (G_UNLIKELY(ticks + ROUNDING_TICKS < archive->latest_ticks))
        archive_give_up(archive);
    if (G_UNLIKELY(archive->backlog->is_closed))
        return archive->latest_ticks;
    archive->earliest_ticks = MIN(archive->earliest_ticks, ticks);
    archive->trusted_ticks = ticks > archive->latest_ticks ? archive->latest_ticks : archive->trusted_ticks;
    archive->latest_ticks = MAX(archive->latest_ticks, ticks);
    return ticks;
}

/* The parameters with which each callback for an event starts. */
#define EVENT_PARAMETERS \
    G_GNUC_UNUSED OTF2_LocationRef location, OTF2_TimeStamp time, G_GNUC_UNUSED uint64_t position, \
        void *data, G_GNUC_UNUSED OTF2_AttributeList *attributes

/* definitions.c */
gboolean archive_read_definitions(Archive *archive, OTF2_Reader *reader, uint64_t most_records,
                                  GError **error);

/* clocks.c: maps the ticks of every process to the trace's time. */
void archive_record_clocks(const Archive *archive);

/* events.c */
void archive_set_callbacks(OTF2_EvtReaderCallbacks *callbacks);

/* traffic.c, for MPI */
typedef struct Traffic Traffic;
Traffic *traffic_new(Archive *archive);
void traffic_free(Traffic *traffic);
void traffic_set_callbacks(OTF2_EvtReaderCallbacks *callbacks);
void traffic_describe_call(Region *region, const char *name);
void traffic_begin_location(Traffic *traffic);
void traffic_end_location(Traffic *traffic);
void traffic_enter(Traffic *traffic, Region *region, int64_t ticks);
void traffic_leave(Traffic *traffic, const Region *region, int64_t ticks);

/* membership.c: a process's part in a communicator */
typedef struct Membership {
    uint32_t object;
    const Group *peers; /* null if the process is its only member */
} Membership;

typedef struct Memberships {
    IdMap by_key;
    uint32_t object_count;
} Memberships;

/* Gives the process of the location that is being read its MPI_COMM_WORLD, which must be its first object. */
void membership_join_world(Memberships *memberships, Archive *archive);

/* Null if the definitions do not make that process a member. OTF2_UNDEFINED_COMM stands for its world. */
Membership *membership_in(Memberships *memberships, Archive *archive, OTF2_CommRef communicator);

/* The rank in MPI_COMM_WORLD of a peer or root, or a PEER_ value. */
int64_t membership_peer(const Membership *membership, const Archive *archive, uint32_t rank);

#endif
