/* What the selected threads did with each file, device, pipe, socket and queue. Objects of one name count as
 * one. A call counts if it overlaps the window, and its time as far as it does. */
#ifndef WEFT_ANALYSIS_IO_FILE_STATS_H
#define WEFT_ANALYSIS_IO_FILE_STATS_H

#include "analysis/analysis.h"
#include "store/walker.h"

enum {
    /* Below this, the cost of a call hardly depends on its size. */
    SMALL_TRANSFER_BYTES = 512
};

#define OPS_OF_IO \
    (OP_BIT(OP_READ) | OP_BIT(OP_WRITE) | OP_BIT(OP_OPEN) | OP_BIT(OP_CLOSE) | OP_BIT(OP_SYNC) | \
     OP_BIT(OP_SEEK) | OP_BIT(OP_CONNECT) | OP_BIT(OP_ACCEPT))

typedef struct TransferStats {
    int64_t calls;
    int64_t bytes;
    int64_t time_ns;
    int64_t typical_bytes; /* of the calls that moved any: the size of most of them, or else their mean */
    int64_t small_calls;   /* that asked for less than SMALL_TRANSFER_BYTES */
    int64_t small_time_ns;
    int64_t first_ns;
    int64_t last_ns;
    uint32_t busiest_site;     /* that made most of the calls, if one did; otherwise one that made some */
    const TraceThread *thread; /* one that made a call there; null without calls */
    bool has_other_threads;
} TransferStats;

typedef struct FileStats {
    const char *path; /* lasts as long as the trace */
    WireObjectKind kind;
    TransferStats reads;
    TransferStats writes;
    int64_t opens;
    int64_t syncs;
    int64_t sync_time_ns;
    int64_t failures;
    int64_t time_ns; /* of all calls; on a pipe or socket this includes waiting for the other end */
} FileStats;

/* Of FileStats, by falling time. It lasts as long as the Analysis. */
const GPtrArray *file_stats(Analysis *analysis);

/* The object that a step of OPS_OF_IO is about. */
static inline uint32_t io_object(const Step *step) {
    Call call = step_call(step);
    return step->op == OP_OPEN || step->op == OP_CONNECT ? (uint32_t)call.outcome : call.object;
}

/* A copy is a read and a write, one inside the other, so the time of inner calls is left out. */
static inline int64_t io_duration_ns(const Step *step) {
    return step_shape(step) == SHAPE_INSTANT ? 0
                                             : MAX(step->time - step_start(step) - step->frame->children, 0);
}

/* Of an op of OPS_OF_IO, as the table `io` has it. */
const char *io_op_name(WireOp op);

/* Whether a READ left what it saw for the next. */
bool io_is_peek(const Trace *trace, const Step *step);

#endif
