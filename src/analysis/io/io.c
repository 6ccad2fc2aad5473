/* The table `io`: each transfer to or from the kernel, and each call that opens, positions, flushes or
 * closes.
 */
#include "analysis/io/file_stats.h"
#include "analysis/sources.h"
#include "store/names.h"

#include <string.h>

#define COLUMNS(X) \
    X(THREAD, "thread", UNIT_ID) \
    X(OP, "op", UNIT_TEXT) \
    X(PATH, "path", UNIT_TEXT) \
    X(START, "start", UNIT_TIME) \
    X(DUR, "dur", UNIT_DURATION) \
    X(BYTES, "bytes", UNIT_BYTES) \
    X(POSITION, "position", UNIT_COUNT) \
    X(REQUESTED, "requested", UNIT_BYTES) \
    X(KIND, "kind", UNIT_TEXT) \
    X(CALL, "call", UNIT_TEXT) \
    X(ERROR, "error", UNIT_TEXT) \
    X(SITE, "site", UNIT_TEXT) \
    X(OPEN, "open", UNIT_ID)
DEFINE_COLUMNS(COLUMNS);

const char *io_op_name(WireOp op) {
    static const char *const op_names[OP_COUNT] = {
        [OP_READ] = "read", [OP_WRITE] = "write", [OP_OPEN] = "open",       [OP_CLOSE] = "close",
        [OP_SYNC] = "sync", [OP_SEEK] = "seek",   [OP_CONNECT] = "connect", [OP_ACCEPT] = "accept"};
    return op_names[op];
}

static Value io_value(Rows *base, int column) {
    StepRows *rows = (StepRows *)base;
    const Step *step = rows->step;
    Call call = step_call(step);
    uint32_t object = io_object(step);
    bool is_transfer = step->op == OP_READ || step->op == OP_WRITE;
    bool failed = step_has_result(step) && call.result < 0;
    switch (column) {
    case COLUMN_THREAD:
        return integer_value(step->thread->id);
    case COLUMN_OP:
        return text_value(io_is_peek(rows->trace, step) ? "peek" : io_op_name(step->op));
    case COLUMN_PATH:
        return text_value(object ? trace_object_name(rows->trace, object) : NULL);
    case COLUMN_START:
        return integer_value(step_start(step));
    case COLUMN_DUR:
        return integer_value(io_duration_ns(step));
    case COLUMN_BYTES:
        return integer_if(is_transfer && step_has_result(step), MAX(call.result, 0));
    case COLUMN_POSITION:
        if (step->op == OP_SEEK)
            return integer_if(step_has_result(step) && !failed, call.result);
        return integer_if(is_transfer && call.sequence, (int64_t)(call.sequence - 1));
    case COLUMN_REQUESTED:
        return integer_if(is_transfer, (int64_t)MIN((uint64_t)call.detail, INT64_MAX));
    case COLUMN_KIND:
        return text_value(object ? object_kind_name((WireObjectKind)trace_object(rows->trace, object)->kind)
                                 : NULL);
    case COLUMN_CALL:
        return text_value(trace_site_name(rows->trace, step->site));
    case COLUMN_ERROR:
        return text_value(failed ? strerrorname_np((int)-MAX(call.result, -INT32_MAX)) ?: "unknown" : NULL);
    case COLUMN_SITE:
        return text_value(trace_site_place(rows->trace, step->site));
    default:
        return integer_value(step->origin == STEP_OPEN);
    }
}

static Rows *open_io(Analysis *analysis, const Selection *selection) {
    return step_rows_new(analysis->trace, selection, LANE_PROGRAM, OPS_OF_IO, io_value);
}

const Source io_source = {"io", columns, G_N_ELEMENTS(columns), "thread", "start", open_io};
