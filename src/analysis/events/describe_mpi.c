#include "analysis/events/describe_mpi.h"

#include "model/text.h"
#include "model/units.h"
#include "store/names.h"

#include <inttypes.h>

/* A word of the step's BEGIN or INSTANT, of which a span keeps only the first few. */
static gboolean opening_word(const Step *step, uint32_t index, int64_t *word) {
    gboolean is_own = step_shape(step) != SHAPE_END && step->origin == STEP_RECORDED;
    *word = (int64_t)(is_own ? step_arg(step, index)
                             : event_arg(step->frame->args, step->frame->arg_count, index));
    return is_own || index < FRAME_ARGS;
}

static void put_rank(GString *out, const char *relation, int64_t rank) {
    text_put(out, relation);
    if (rank >= 0)
        g_string_append_printf(out, " rank %" PRId64, rank);
    else
        text_put(out, rank == PEER_ANY ? " any rank" : " a rank outside the job");
}

static void put_tag(GString *out, int64_t tag) {
    if (tag == TAG_ANY)
        text_put(out, ", any tag");
    else
        g_string_append_printf(out, ", tag %" PRId64, tag);
}

static void put_bytes(GString *out, int64_t bytes, const char *direction) {
    g_string_append_printf(out, ", %" PRId64 " byte%s%s", bytes, bytes == 1 ? "" : "s", direction);
}

static void put_start(GString *out, const Step *step) {
    int64_t kind, peer, tag, bytes, operation;
    opening_word(step, START_KIND, &kind);
    opening_word(step, START_PEER, &peer);
    gboolean is_whole = opening_word(step, START_TAG, &tag);
    opening_word(step, START_BYTES, &bytes);
    opening_word(step, START_OPERATION, &operation);
    if (step->op == OP_MPI_COLLECTIVE) {
        if (peer != PEER_NONE)
            put_rank(out, ", rooted at", peer);
        if (bytes)
            put_bytes(out, bytes, " out");
        if (tag)
            put_bytes(out, tag, " in");
    } else {
        gboolean receives = (kind & START_KIND_MASK) == START_RECEIVE;
        put_rank(out, receives ? ", from" : ", to", peer);
        if (is_whole)
            put_tag(out, tag);
        if (is_whole && !receives)
            put_bytes(out, bytes, "");
    }
    if (operation && kind & STARTED_ONLY)
        g_string_append_printf(out, ", request %" PRId64, operation);
}

static void put_access(GString *out, const Step *step) {
    int64_t role, bytes, target;
    opening_word(step, CALL_ROLE, &role);
    opening_word(step, CALL_BYTES, &bytes);
    if (role >= ROLE_PUT && opening_word(step, CALL_TARGET, &target) && target != PEER_ANY)
        put_rank(out, role == ROLE_PUT ? ", to" : role == ROLE_GET ? ", from" : ", on", target);
    if (role == ROLE_PUT || role == ROLE_GET)
        put_bytes(out, bytes, "");
}

void describe_mpi_args(GString *out, Trace *trace, const Step *step) {
    uint32_t object = step_call(step).object;
    if (!object)
        return;
    text_put(out, trace_object_name(trace, object));
    if (step->op == OP_MPI_CALL)
        put_access(out, step);
    else if (step->op != OP_MPI_FINISH)
        put_start(out, step);
}

static void put_arrival(GString *out, const Step *step) {
    put_rank(out, " a message from", (int64_t)step_arg(step, FINISH_PEER));
    put_tag(out, (int64_t)step_arg(step, FINISH_TAG));
    put_bytes(out, (int64_t)step_arg(step, FINISH_BYTES), "");
}

static void put_finish(GString *out, const Step *step) {
    uint64_t flags = step_arg(step, FINISH_FLAGS);
    if (step_arg(step, FINISH_OPERATION))
        g_string_append_printf(out, " of request %" PRIu64, step_arg(step, FINISH_OPERATION));
    else if (!(flags & FINISHED_PROBE))
        text_put(out, " of a request without a message");
    if (flags & (FINISHED_RECEIVE | FINISHED_PROBE))
        put_arrival(g_string_append(out, flags & FINISHED_PROBE ? ": sees" : ": receives"), step);
    if (flags & (FINISHED_CANCELLED | FINISHED_FAILED))
        text_put(out, flags & FINISHED_FAILED ? ", with an error" : ", which was cancelled");
}

static void put_return(GString *out, const Step *step) {
    int64_t result = (int64_t)step_arg(step, RETURN_RESULT);
    uint64_t failures = step->op == OP_MPI_CALL ? step_arg(step, RETURN_FAILURES) : 0;
    if (result < 0)
        g_string_append_printf(out, " returning MPI error %" PRIu64, -(uint64_t)result);
    else if (failures)
        g_string_append_printf(out, " %s after %s fruitless poll%s",
                               step_arg(step, RETURN_FOUND) ? "succeeds" : "stops",
                               count_text((int64_t)failures).text, failures == 1 ? "" : "s");
    else if (step->op == OP_MPI_MESSAGE && step_arg(step, FINISH_FLAGS) & FINISHED_RECEIVE)
        put_arrival(g_string_append(out, " returning"), step);
    else
        text_put(out, " returning 0");
}

void describe_mpi_outcome(GString *out, Trace *trace, const Step *step) {
    if (step_shape(step) == SHAPE_END)
        put_return(out, step);
    else if (step->op == OP_MPI_FINISH)
        put_finish(out, step);
    else
        describe_mpi_args(g_string_append(out, ": "), trace, step);
}
