/* Everything in a trace that is not an event.
 *
 * Each record lists its fields once, as numbers (N) and texts (T); its struct and its encoding follow from
 * the list. Fields and types are only ever appended: a reader gives missing fields 0 or "", and skips those
 * that it does not know. A record replaces an earlier one of its type with the same id or key.
 */
#ifndef WEFT_MODEL_RECORDS_H
#define WEFT_MODEL_RECORDS_H

#include "wire/event.h"

/* Clock 0 counts nanoseconds from the start of the trace. Any other is mapped to it by ClockPair records. */
enum {
    CLOCK_OF_TRACE = 0
};

/* A function's site has the function as its name; a call's has the function called; a note's, its format.
 * Only an imported region has a category. */
#define SITE_FIELDS(N, T) N(id) N(op) T(name) T(function) T(file) N(line) T(module) N(address) T(category)

/* `site` is its first use. A thread's object has the thread's id as its identity. `name` is a path or a
 * symbol. */
#define OBJECT_FIELDS(N, T) N(id) N(kind) N(process) N(site) N(identity) N(peer) T(name)

/* A name that the program gave. */
#define OBJECT_NAME_FIELDS(N, T) N(id) T(name)

/* One program image: an exec starts another, in which the calling thread goes on. `joining_ns` is the CPU
 * time that it took to join the recording. */
#define PROCESS_FIELDS(N, T) \
    N(id) N(pid) N(parent_pid) N(pid_namespace) T(name) T(executable) T(command) T(host) N(joining_ns)

/* `creator` is a thread's object id, and `ordinal` counts that thread's children from 1. `end_ticks` means
 * something once `ending` is not THREAD_RUNNING. `cpu_ns` and `rank` are -1 where they are unknown.
 * `affinity` lists the CPUs that it was last seen to be allowed, as in "0-3,8", or is empty. */
#define THREAD_FIELDS(N, T) \
    N(id) \
    N(process) \
    N(tid) \
    T(name) \
    N(creator) \
    N(ordinal) \
    N(clock) N(start_ticks) N(end_ticks) N(ending) N(cpu_ns) N(policy) N(priority) N(rank) T(affinity)

typedef enum ThreadEnding {
    THREAD_RUNNING,
    THREAD_EXITED,
    THREAD_ENDED_WITH_PROCESS,
    THREAD_VANISHED /* killed, or replaced by a program that could not be traced */
} ThreadEnding;

#define CLOCK_PAIR_FIELDS(N, T) N(clock) N(ticks) N(ns)

/* `thread` is 0 where it is unknown, or for all of them. */
#define GAP_FIELDS(N, T) N(thread) N(clock) N(start_ticks) N(end_ticks) N(lost) T(reason)

/* Reasons that readers know. A gap of the first has a count of 0 where that is unknown; one of the second
 * gives only the least that is missing. */
#define GAP_OF_OVERWRITING "the program overwrote Weft's buffers"
#define GAP_OF_CUT "the file is cut short"

/* Something that the trace does not show, and why. */
#define BLIND_SPOT_FIELDS(N, T) T(what) T(why)

/* `bits` are those of a double. */
#define PARAM_FIELDS(N, T) T(name) N(bits)

/* A site whose events were counted, not timed, to keep a budget. Its key is its thread, site and start. */
#define COUNTED_FIELDS(N, T) N(thread) N(site) N(clock) N(start_ticks) N(end_ticks) N(count)

#define FACT_FIELDS(N, T) T(key) N(number) T(text)

#define FACT_COMMAND "command"
#define FACT_STARTED "started"          /* microseconds since 1970 */
#define FACT_WHOLE_UNTIL "whole_until"  /* every event before this ns is in the file */
#define FACT_WAIT_STATUS "wait_status"  /* of the command */
#define FACT_CPUS "cpus"                /* that the command was allowed to use */
#define FACT_MACHINE "machine"          /* its CPUs; the text is the same where the monotonic clock is */
#define FACT_CLOCK "clock"              /* its name, and its resolution in ps */
#define FACT_EVENT_COST "event_cost_ps" /* of one bare event, measured at the start */
#define FACT_SYSTEM_CALL_COST "system_call_cost_ps"
#define FACT_CALIBRATED "calibrated"             /* present if --calibrate was given */
#define FACT_SHAKE_SEED "shake_seed"             /* of the delays that --shake put in */
#define FACT_DEADLINE "deadline:"                /* and a name: the ns that --deadline gave it */
#define FACT_COLLECTOR_CPU "collector_cpu_ns"    /* while the command ran */
#define FACT_MONOTONIC_ORIGIN "monotonic_origin" /* each system clock's ns at the start of the trace */
#define FACT_REALTIME_ORIGIN "realtime_origin"
#define FACT_BOOTTIME_ORIGIN "boottime_origin"
#define FACT_TAI_ORIGIN "tai_origin"
#define FACT_MARKED "marked"                 /* present if there are events of OP_MARK */
#define FACT_CRASHED "crashed"               /* present if some process died of a fault or an abort */
#define FACT_INTERRUPTED "interrupted"       /* the signal with which the user asked the command to end */
#define FACT_OUTLIVED "outlived"             /* present if the command ran on after the end of the trace */
#define FACT_CUT_SPANS "cut_spans"           /* closed because their own end never came */
#define FACT_UNMATCHED_ENDS "unmatched_ends" /* dropped because no such span was open */
#define FACT_BACKWARD_STEPS "backward_steps" /* events moved up to their predecessor's time */
#define FACT_STAND_INS "stand_ins"           /* events that the collector put in place of lost ones */
#define FACT_BAD_CHUNKS "bad_chunks"         /* buffers that the program had overwritten */
#define FACT_IMPORTED "imported"             /* the name of the format that it was read from */
#define FACT_UNORDERED "unordered_events"    /* that came before their predecessor in time, and were sorted */
#define FACT_MENDED "mended_syntax"          /* faults such as a missing bracket at the end */
#define FACT_SKIPPED "skipped_events"        /* that lacked a usable time, thread or partner */
#define FACT_STRAY_ENDS "stray_ends"         /* that named no open span */
#define FACT_OVERLAPPING "overlapping_spans" /* that did not nest, and went to a thread of their own */
#define FACT_UNREAD "unread_events"          /* of kinds for which there is no table */
#define FACT_SHORTENED "shortened_events"    /* whose arguments or text did not fit whole */
#define FACT_NO_WAITS "no_waits"       /* present if its format cannot tell a thread's waits from work */
#define FACT_LIBRARY "message_library" /* what passed its ranks' messages, unless that was MPI */

/* Present where several clocks were aligned. They are the fields of an AlignmentQuality. */
#define FACT_CLOCK_ERROR "clock_error_ns"
#define FACT_CLOCK_DRIFT "clock_drift_ppb"
#define FACT_UNBOUNDED_CLOCKS "unbounded_clocks"
#define FACT_CLOCKS_CONTRADICTED "clocks_contradicted"

/* X(NAME, Struct) */
#define RECORD_TYPES(X) \
    X(SITE, Site) \
    X(OBJECT, Object) \
    X(OBJECT_NAME, ObjectName) \
    X(PROCESS, Process) \
    X(THREAD, Thread) \
    X(CLOCK_PAIR, ClockPair) \
    X(GAP, Gap) \
    X(BLIND_SPOT, BlindSpot) \
    X(PARAM, Param) \
    X(FACT, Fact) \
    X(COUNTED, Counted)

#define RECORD_NUMBER_(field) int64_t field;
#define RECORD_TEXT_(field) const char *field;
#define X(NAME, Struct) \
    typedef struct Struct { \
        NAME##_FIELDS(RECORD_NUMBER_, RECORD_TEXT_) \
    } Struct;
RECORD_TYPES(X)
#undef X

typedef enum RecordType {
#define X(NAME, Struct) RECORD_##NAME,
    RECORD_TYPES(X)
#undef X
    RECORD_TYPE_COUNT
} RecordType;

typedef union Record {
#define X(NAME, Struct) Struct as_##Struct;
    RECORD_TYPES(X)
#undef X
} Record;

#endif
