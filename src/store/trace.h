/* An open trace: its records and the directory of its events, which stay in the file. See walker.h for them.
 *
 * It opens a file that is finished, still growing, cut short or damaged, and gives what is intact. All times
 * here are nanoseconds from the start of the trace. Everything that it returns lasts as long as it does, and
 * any number of threads may read it at once.
 */
#ifndef WEFT_STORE_TRACE_H
#define WEFT_STORE_TRACE_H

#include "model/dense_map.h"
#include "store/clock_map.h"
#include "store/index.h"

typedef struct TraceTrack {
    Run *runs; /* in order; null if the track has no events */
    uint32_t run_count;
    const ClockMap *clock;
    uint64_t events;
    int64_t first_ns;
    int64_t last_ns;
} TraceTrack;

typedef struct TraceThread {
    Thread record;
    const Process *process; /* never null */
    const char *title;      /* its name, after its host if there are several and it has no rank */
    uint32_t id;
    uint32_t index; /* in Trace.threads */
    int64_t start_ns;
    int64_t end_ns;       /* the end of the trace if the thread was still running */
    uint64_t first_event; /* how many LANE_PROGRAM events the threads before it have */
    TraceTrack tracks[LANE_COUNT];
} TraceThread;

typedef struct TraceGap {
    uint32_t thread; /* 0 for an unknown thread, or all */
    int64_t start_ns;
    int64_t end_ns;
    uint64_t lost;
    const char *reason;
} TraceGap;

typedef enum TraceEnding {
    TRACE_FINISHED,
    TRACE_GROWING, /* its writer still has it open */
    TRACE_CUT      /* its writer died, or its end is missing */
} TraceEnding;

typedef struct Loader Loader;

typedef struct Trace {
    char *path;
    uint64_t file_size;
    TraceEnding ending;
    bool retimed; /* see retime.h */
    bool has_several_hosts;
    int64_t end_ns;
    uint64_t events;      /* in LANE_PROGRAM */
    GPtrArray *threads;   /* of TraceThread, by rising id */
    GPtrArray *processes; /* of Process */
    GPtrArray *objects;   /* of Object */
    GPtrArray *sites;     /* of Site by id, with nulls; use trace_site */
    GArray *gaps;         /* of TraceGap, for what was lost while recording */
    GArray *blind_spots;  /* of BlindSpot */
    GArray *params;       /* of Param, the last of each name */
    GArray *counted;      /* of Counted, on the trace's clock */
    uint8_t *site_ops;    /* of every possible site */
    int original_fd;      /* of the file in another format that it was imported from, or -1 */

    /* The rest is the store's own. */
    int fd;
    uint64_t serial;       /* among the traces that this process has opened, from 1 */
    Loader *loader;        /* while the file grows: see follow.h */
    int64_t reach_from_ns; /* see trace_narrow */
    int64_t reach_to_ns;
    OpSet own_ops;          /* of the sites that the file describes */
    OpSet all_ops;          /* with those of the built-in sites */
    uint64_t verified_size; /* of the file, when trace_find_damage last read it */
    Arena records;          /* the threads, processes, objects and sites */
    DenseMap threads_by_id;
    DenseMap processes_by_id;
    DenseMap objects_by_id;
    DenseMap object_names;
    IdMap clocks;
    GHashTable *facts;
    GStringChunk *texts;
    GArray *gap_records;
    GMutex lock; /* of `texts` and what follows, once the trace is open */
    IdMap site_texts;
    IdMap object_texts;
    IdMap damaged_offsets;
    GArray *damage; /* of TraceGap */
} Trace;

/* The part of a trace that a command was asked about. */
typedef struct Selection {
    int64_t from_ns;
    int64_t to_ns;      /* included */
    GPtrArray *threads; /* of TraceThread, by rising id; not owned */
} Selection;

Trace *trace_open(const char *path, GError **error);
void trace_close(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_close)

static inline Selection trace_whole(const Trace *trace) {
    return (Selection){.from_ns = 0, .to_ns = INT64_MAX, .threads = trace->threads};
}

/* Until it is widened, walkers of the program's lane see only this stretch and nothing is verified, so that
 * an analysis of the whole trace costs only as much as the stretch does. Nobody else may read the trace
 * meanwhile. */
typedef Trace NarrowedTrace;
NarrowedTrace *trace_narrow(Trace *trace, int64_t from_ns, int64_t to_ns);
void trace_widen(NarrowedTrace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NarrowedTrace, trace_widen)

/* These give a blank record for an id that the trace does not describe. */
const Site *trace_site(const Trace *trace, uint32_t id);
const Object *trace_object(const Trace *trace, uint32_t id);

/* These give null instead. */
const TraceThread *trace_thread(const Trace *trace, int64_t id);
const TraceThread *trace_thread_of_object(const Trace *trace, uint32_t object);
const Fact *trace_fact(const Trace *trace, const char *key);

/* For a pid as the thread's process sees it. */
static inline uint64_t pid_key(const TraceThread *thread, int64_t pid) {
    return (uint64_t)thread->process->pid_namespace << 32 | (uint32_t)pid;
}

static inline gboolean is_main_thread(const TraceThread *thread) {
    return thread->record.tid == thread->process->pid;
}

/* Whether any site but the built-in ones has one of these ops. */
static inline bool trace_has_op(const Trace *trace, OpSet ops) {
    return trace->own_ops & ops;
}

static inline int64_t trace_fact_number(const Trace *trace, const char *key, int64_t otherwise) {
    const Fact *fact = trace_fact(trace, key);
    return fact ? fact->number : otherwise;
}

/* Notes, once for each offset, that the block there could not be read. */
void trace_report_damage(Trace *trace, uint64_t offset, TraceGap gap);

/* Verifies every block, unless that was done at this size of the file, and returns a copy of all the damage,
 * as TraceGap. `lost` is 0 where it is unknown. */
GArray *trace_find_damage(Trace *trace);

/* Verifies the blocks of a stretch, and says whether no damage has been met so far, there or elsewhere. */
bool trace_seems_intact(Trace *trace, int64_t from_ns, int64_t to_ns);

#endif
