/* The kinds of line by which a log is filtered. Gaps are of no kind, and are always shown. */
#ifndef WEFT_ANALYSIS_LOG_LOG_KINDS_H
#define WEFT_ANALYSIS_LOG_LOG_KINDS_H

#include "wire/event.h"

#include <glib.h>

/* X(NAME, its name, what it covers, its ops) */
#define LOG_KINDS(X) \
    X(NOTES, "notes", "the program's own notes", OP_BIT(OP_NOTE)) \
    X(REGIONS, "regions", "regions, functions, jobs and phases", \
      OP_BIT(OP_REGION) | OP_BIT(OP_FUNCTION) | OP_BIT(OP_JOB) | OP_BIT(OP_PHASE)) \
    X(COUNTERS, "counters", "the values of counters", OP_BIT(OP_COUNTER) | OP_BIT(OP_REAL_COUNTER)) \
    X(LOCKS, "locks", "locks, conditions, semaphores and barriers", \
      OP_RANGE(OP_CREATE, OP_WAKE) | OP_BIT(OP_ACCESS)) \
    X(IO, "io", "files, pipes, sockets and queues", OP_RANGE(OP_POLL, OP_ACCEPT)) \
    X(MESSAGES, "messages", "MPI, and the program's own channels", \
      OP_RANGE(OP_SEND, OP_RECEIVE) | OP_RANGE(OP_MPI_CALL, OP_MPI_FINISH)) \
    X(THREADS, "threads", "the starts, ends and priorities of threads and processes", \
      OP_RANGE(OP_THREAD_CREATE, OP_EXIT) | OP_BIT(OP_SET_PRIORITY)) \
    X(TIMERS, "timers", "sleeps and timers", OP_RANGE(OP_SLEEP, OP_TIMER_SET)) \
    X(SIGNALS, "signals", "signals and floating-point traps", \
      OP_BIT(OP_SIGNAL_WAIT) | OP_BIT(OP_SIGNAL) | OP_BIT(OP_FP)) \
    X(OTHER, "other", "the rest, such as pauses and waits for Weft", 0) \
    X(SCHEDULER, "scheduler", "runs, blocks, wake-ups and preemptions", OP_RANGE(OP_SWITCH, OP_PRIORITY)) \
    X(SAMPLES, "samples", "stack samples", OP_BIT(OP_SAMPLE))

#define OP_RANGE(first, last) (OP_BIT(last) - OP_BIT(first) + OP_BIT(last))

typedef enum LogKind {
#define X(NAME, name, covers, ops) KIND_##NAME,
    LOG_KINDS(X)
#undef X
    LOG_KIND_COUNT
} LogKind;

/* A bit for each LogKind. */
typedef unsigned LogKinds;

enum {
    KINDS_ALL = (1 << LOG_KIND_COUNT) - 1,
    KINDS_USUAL = KINDS_ALL & ~(1 << KIND_SCHEDULER | 1 << KIND_SAMPLES)
};

const char *log_kind_name(LogKind kind);
const char *log_kind_covers(LogKind kind);
LogKind log_kind_of(WireOp op);
OpSet log_kinds_ops(LogKinds kinds);

/* Reads "notes,io" or "all". If the first name has a sign, as in "+scheduler,-locks", the list changes the
 * usual kinds. */
gboolean log_kinds_parse(const char *list, LogKinds *kinds, GError **error);

/* The shortest such list, to be freed. It is empty for the usual kinds. */
char *log_kinds_text(LogKinds kinds);

#endif
