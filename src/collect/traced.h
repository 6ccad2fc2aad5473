/* The collector's picture of the traced processes, shared by the files that keep it:
 *
 *     collector.c   when to do what          decode.c     a chunk's events
 *     traced.c      processes and threads    controls.c   its control events
 *     streams.c     a thread's chunks, in order
 *
 * Whatever is read from a chunk is read once and checked, since the program may be overwriting it.
 */
#ifndef WEFT_COLLECT_TRACED_H
#define WEFT_COLLECT_TRACED_H

#include "collect/catalog.h"
#include "collect/collector.h"
#include "collect/scheduler.h"
#include "wire/control.h"

enum {
    BATCH_EVENTS = 1024,
    BATCH_ARGS = 4096
};

#define SITE_NOT_DESCRIBED UINT32_MAX

typedef struct TracedThread TracedThread;
typedef struct ThreadBudget ThreadBudget;

typedef struct Chunk {
    PoolChunk pooled;
    uint64_t base_raw;
    uint32_t sequence;
    uint32_t events_before;
    uint32_t events;           /* of its own, that have been read or counted as lost */
    uint32_t decoded;          /* words */
    uint32_t searched_modules; /* words searched ahead for each kind of description */
    uint32_t searched_sites;
    bool is_spoiled; /* some words were given up, which has not been reported yet */
    GList link;
} Chunk;

typedef struct Stream {
    GQueue chunks; /* by sequence */
    uint32_t next_sequence;
    uint32_t events_before; /* read or counted as lost, before its first chunk */
    bool starts_late;       /* so its earlier chunks are not missing, but forgotten */
    bool has_unknown_end;   /* the progress of its latest chunk was overwritten */
} Stream;

typedef struct TracedProcess {
    uint32_t wire_id;
    Process record;
    pid_t visible_pid; /* in the collector's namespace; 0 until that is known */
    uint32_t *sites;   /* its ids -> the trace's, shifted as in a code; or SITE_NOT_DESCRIBED */
    uint32_t site_count;
    GPtrArray *modules; /* by its ids, of ModuleFile */
    GQueue threads;
    struct TracedProcess *replaced; /* an earlier one with its pid, to be ended first */
    TracedThread *execing;
    uint32_t exec_site;
    int64_t exit_ticks;  /* -1 unless it was seen to exit */
    int64_t rival_ticks; /* -1, or when another took its pid although it had not been seen to exec or exit */
    int64_t last_ticks;
    int64_t rank; /* that its threads get */
    bool has_crashed;
    GList link;
} TracedProcess;

struct TracedThread {
    uint32_t wire_id;
    TracedProcess *process;
    Thread record; /* its id is 0 until it is first drained; its name is `name` */
    char *name;
    Task *task;     /* null where the kernel says nothing of it */
    bool continued; /* from the program that ran before an exec */
    Stream streams[STREAM_COUNT];
    ThreadBudget *budget;      /* null until it keeps tallies */
    uint64_t handler_position; /* where the handler's next events belong, as a sequence above a word */
    int64_t last_ticks;
    int64_t forget_at_ns; /* once it has ended */
    GList link;
    GList waiting_link; /* its data is set while it is in Collector.waiting */
};

struct Collector {
    Pool *pool;
    Sink *sink;
    Catalog *catalog;
    Timebase timebase;
    uint64_t raw_per_ms;
    uint32_t own_namespace;
    double budget_events_per_ns;

    GHashTable *threads;          /* wire id -> TracedThread */
    GHashTable *processes;        /* wire id -> TracedProcess */
    GHashTable *processes_by_pid; /* the latest of each */
    GHashTable *early_names;      /* wire id -> the name of a thread that has not been heard from */
    GHashTable *blind_spots;      /* those already recorded */
    GQueue process_order;
    GQueue waiting; /* threads with chunks that have not been looked at */
    TraceIds last_ids;
    uint32_t joined_processes;
    Tasks *tasks; /* null, as is the next, unless it watches the scheduler */
    Scheduler *scheduler;
    AlertHandler *on_alert;
    void *alert_context;
    bool must_sweep; /* since other threads may have raised alerts too */

    ClockPair now;
    ClockPair last_pair;
    int64_t pairs_since_ns;
    int64_t next_checkpoint_ns;
    int64_t wake_by_ns;
    uint32_t held_chunks;
    uint64_t lost_in_gaps;
    uint64_t stand_ins;
    uint64_t bad_chunks;
    uint64_t skipped_chunks; /* that a later one of their stream accounted for */

    size_t batch_count;
    size_t batch_arg_count;
    int64_t batch_times[BATCH_EVENTS];
    uint32_t batch_codes[BATCH_EVENTS];
    uint64_t batch_args[BATCH_ARGS];
};

/* A control event, copied out of its chunk. */
typedef struct Control {
    WireControl type;
    uint64_t raw_time;
    uint64_t words[WIRE_MAX_ARGS + 1];
    const char *texts[3];
} Control;

static inline TrackId traced_track(const TracedThread *thread) {
    return (TrackId){(uint32_t)thread->record.id, LANE_PROGRAM, CLOCK_OF_WRITERS};
}

/* traced.c */

void traced_init(Collector *collector);
void traced_clear(Collector *collector);

/* Gives newly claimed chunks to their threads. It drains and frees nothing. */
void traced_admit_chunks(Collector *collector);

/* Drains the threads that have claimed a chunk, in the order of their claims. */
void traced_drain_waiting(Collector *collector);

/* Drains every thread, and ends those that are gone. `finally` gives up on the rest as well. */
void traced_sweep(Collector *collector, bool finally);

/* The first thread of the oldest process, among those that live; or null. */
TracedThread *traced_oldest_thread(const Collector *collector);

/* Records the death of a process, unless it has said so itself. */
void traced_note_death(Collector *collector, pid_t pid, int signal);

void traced_record_thread(Collector *collector, TracedThread *thread);

/* streams.c */

void streams_add(TracedThread *thread, PoolChunk pooled, const WireLabel *label);

/* Decodes what the thread had committed when this was called, and releases finished chunks. */
void streams_drain(Collector *collector, TracedThread *thread);

void streams_release(Collector *collector, TracedThread *thread);

/* Words; only those decoded so far if its progress has been overwritten. */
uint32_t chunk_committed(const Chunk *chunk);

/* decode.c */

/* Decodes from where it left off up to the word `until`, and stops early after a CONTROL_POSITION. At
 * a word that no writer would have made, it gives up all before `committed`. */
void decode_chunk(Collector *collector, TracedThread *thread, Chunk *chunk, uint32_t until,
                  uint32_t committed);

/* Adds an event of the collector's own making, after those decoded so far. */
void decode_add_event(Collector *collector, TracedThread *thread, int64_t ticks, uint32_t code,
                      const uint64_t *args);

/* These look ahead in all the process's chunks for a description that has not been decoded yet. */
uint32_t decode_site(Collector *collector, TracedProcess *process, uint64_t wire_site);
const ModuleFile *decode_module(Collector *collector, TracedProcess *process, uint64_t wire_module);

/* controls.c */

void control_alert(Collector *collector, TracedThread *thread, WireAlert alert, const char *text);
void control_apply(Collector *collector, TracedThread *thread, const Control *control);

#endif
