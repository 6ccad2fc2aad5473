#include "analysis/events/describe.h"

#include "analysis/events/describe_mpi.h"
#include "analysis/events/note_text.h"
#include "analysis/events/notices.h"
#include "analysis/events/scheduler_text.h"
#include "model/board.h"
#include "model/text.h"
#include "model/units.h"
#include "store/names.h"

#include <sys/wait.h>
#include <time.h>

enum {
    HIGHEST_ERRNO = 4095
};

const char *span_kind_name(WireOp op) {
    return OP_BIT(op) & (OPS_CALLS | OP_BIT(OP_STALL)) ? "call" : op == OP_FUNCTION ? "function" : "region";
}

const char *phase_kind_name(uint64_t kind) {
    static const char *const names[] = {"work", "partition", "communicate", "idle"};
    return kind < G_N_ELEMENTS(names) ? names[kind] : "unknown";
}

void describe_wait_status(GString *out, int status) {
    if (WIFEXITED(status)) {
        g_string_append_printf(out, "exited with status %d", WEXITSTATUS(status));
    } else if (WIFCONTINUED(status)) {
        text_put(out, "was continued");
    } else {
        text_put(out, WIFSTOPPED(status) ? "was stopped by " : "was killed by ");
        describe_signal(out, WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status));
    }
}

static void put_object(GString *out, Trace *trace, uint64_t object) {
    if (object)
        text_put(out, trace_object_name(trace, (uint32_t)object));
}

static void put_another_integer(GString *out, int64_t number) {
    text_put(out, ", ");
    text_put_integer(out, number);
}

/* A queue has no descriptor in its events, and goes by its name. */
static void put_descriptor(GString *out, Trace *trace, const Call *call) {
    const Object *object = trace_object(trace, call->object);
    if (object->kind == OBJECT_QUEUE || object_is_board_channel(object) || (call->extra < 0 && call->object))
        put_object(out, trace, call->object);
    else
        text_put_integer(out, call->extra);
}

static void put_sleep(GString *out, const Trace *trace, const Call *call) {
    static const char *const origins[] = {[CLOCK_REALTIME] = FACT_REALTIME_ORIGIN,
                                          [CLOCK_MONOTONIC] = FACT_MONOTONIC_ORIGIN,
                                          [CLOCK_BOOTTIME] = FACT_BOOTTIME_ORIGIN,
                                          [CLOCK_TAI] = FACT_TAI_ORIGIN};
    if (call->detail < 0)
        return;
    if (call->extra == 0) {
        text_put(out, duration_text(call->detail).text);
        return;
    }
    uint64_t clock = (uint64_t)call->extra - 1;
    int64_t origin_ns =
        clock < G_N_ELEMENTS(origins) && origins[clock] ? trace_fact_number(trace, origins[clock], -1) : -1;
    g_string_append_printf(out, "until %s", time_text(call->detail - MAX(origin_ns, 0)).text);
    if (trace_fact(trace, FACT_BOARD))
        text_put(out, " by the kernel's ticks");
    else if (origin_ns < 0)
        g_string_append_printf(out, " on clock %d", (int)clock);
    else if (trace_fact(trace, FACT_MARKED))
        text_put(out, " on a clock that runs on in pauses");
}

static void put_timer(GString *out, Trace *trace, const Call *call) {
    put_object(out, trace, call->object);
    if (call->detail == 0)
        text_put(out, ", off");
    else
        g_string_append_printf(out, ", in %s", duration_text(call->detail).text);
    if (call->extra > 0)
        g_string_append_printf(out, ", every %s", duration_text(call->extra).text);
}

static void put_poll(GString *out, const Call *call) {
    if (call->detail >= 0) {
        text_put_integer(out, call->detail);
        text_put(out, call->detail == 1 ? " descriptor, " : " descriptors, ");
    }
    text_put(out, call->extra < 0 ? "no timeout" : duration_text(call->extra).text);
}

static void put_priority(GString *out, Trace *trace, const Call *call) {
    put_object(out, trace, call->object);
    if (!call->object)
        text_put_unsigned(out, call->sequence);
    if (call->detail >> 32 >= 0)
        g_string_append_printf(out, ", policy %d", (int)(call->detail >> 32));
    g_string_append_printf(out, ", priority %d", (int32_t)call->detail);
}

void describe_call_args(GString *out, Trace *trace, const Step *step) {
    Call call = step_call(step);
    switch (step->op) {
    case OP_CREATE: {
        int64_t kind = trace_object(trace, call.object)->kind;
        put_object(out, trace, call.object);
        if (kind == OBJECT_SEMAPHORE || kind == OBJECT_BARRIER)
            put_another_integer(out, call.detail);
        break;
    }
    case OP_COND_WAIT:
        put_object(out, trace, call.object);
        put_object(g_string_append(out, ", "), trace, (uint64_t)call.detail);
        break;
    case OP_WAIT_CHILD:
    case OP_EXIT:
        text_put_integer(out, call.detail);
        break;
    case OP_SLEEP:
        put_sleep(out, trace, &call);
        break;
    case OP_TIMER_SET:
        put_timer(out, trace, &call);
        break;
    case OP_POLL:
        put_poll(out, &call);
        break;
    case OP_OPEN:
        /* The file is recorded with the result. */
        text_put(out, call.outcome ? trace_object_name(trace, (uint32_t)call.outcome) : "...");
        break;
    case OP_READ:
    case OP_WRITE:
    case OP_SEEK:
        put_descriptor(out, trace, &call);
        put_another_integer(out, call.detail);
        break;
    case OP_CLOSE:
    case OP_SYNC:
    case OP_CONNECT:
    case OP_ACCEPT:
        put_descriptor(out, trace, &call);
        break;
    case OP_SET_PRIORITY:
        put_priority(out, trace, &call);
        break;
    default:
        if (OP_BIT(step->op) & OPS_MPI)
            describe_mpi_args(out, trace, step);
        else
            put_object(out, trace, call.object);
    }
}

static void put_result(GString *out, Trace *trace, const Step *step) {
    Call call = step_call(step);
    const char *error =
        call.result < 0 && call.result >= -HIGHEST_ERRNO ? strerrorname_np((int)-call.result) : NULL;
    text_put(out, " returning ");
    if (error) {
        text_put(out, error);
        text_put(out, " (");
        text_put(out, strerrordesc_np((int)-call.result));
        text_put(out, ")");
    } else if (step->op == OP_SIGNAL_WAIT && call.result > 0) {
        describe_signal(out, call.result);
    } else {
        text_put_integer(out, call.result);
    }
    if (step->op == OP_WAIT_CHILD && call.sequence) {
        g_string_append_printf(out, ": process %d ", (int)call.sequence);
        describe_wait_status(out, (int)call.outcome);
    } else if (call.outcome &&
               OP_BIT(step->op) & (OP_BIT(OP_OPEN) | OP_BIT(OP_CONNECT) | OP_BIT(OP_ACCEPT))) {
        put_object(g_string_append(out, " for "), trace, call.outcome);
    }
}

static void put_call(GString *out, Trace *trace, const Step *step) {
    if (step_shape(step) != SHAPE_END) {
        text_put(out, "(");
        describe_call_args(out, trace, step);
        text_put(out, ") called");
        if (site_has_place(trace_site(trace, step->site))) {
            text_put(out, " from ");
            text_put(out, trace_site_label(trace, step->site));
        }
    }
    if (step_shape(step) == SHAPE_BEGIN || step->op == OP_EXIT)
        return;
    if (step_shape(step) == SHAPE_INSTANT)
        text_put(out, ",");
    put_result(out, trace, step);
}

static void put_span_edge(GString *out, const Step *step) {
    if (step_shape(step) == SHAPE_END) {
        text_put(out, " ends after ");
        text_put(out, duration_text(step->time - step_start(step)).text);
    } else if (step->op == OP_JOB && step_arg(step, 0) != 0) {
        g_string_append_printf(out, " begins, due in %s", duration_text((int64_t)step_arg(step, 0)).text);
    } else if (step_shape(step) == SHAPE_BEGIN) {
        text_put(out, " begins");
    }
}

/* What follows the name of a recorded event's site. */
static void put_event(GString *out, Trace *trace, const Step *step) {
    switch (step->op) {
    case OP_COUNTER:
        text_put(out, " = ");
        text_put_integer(out, (int64_t)step_arg(step, 0));
        break;
    case OP_REAL_COUNTER:
        g_string_append_printf(out, " = %.15g", real_of_bits(step_arg(step, 0)));
        break;
    case OP_SEND:
    case OP_RECEIVE:
        text_put(out, step->op == OP_SEND ? ": sends message " : ": receives message ");
        text_put_integer(out, (int64_t)step_arg(step, 0));
        put_another_integer(out, (int64_t)step_arg(step, 1));
        text_put(out, " bytes");
        break;
    case OP_PHASE:
        g_string_append_printf(
            out, " ends as a phase of kind %s: %s operations, %s quanta", phase_kind_name(step_arg(step, 0)),
            count_text((int64_t)step_arg(step, 1)).text, count_text((int64_t)step_arg(step, 2)).text);
        break;
    case OP_STRETCH:
        if (step_arg(step, 0) == 0)
            text_put(out, " begins");
        else
            g_string_append_printf(out, " ends after %s events",
                                   count_text((uint32_t)step_arg(step, 0)).text);
        break;
    case OP_ACCESS:
        put_object(g_string_append(out, " of "), trace, step_arg(step, 0));
        text_put(g_string_append(out, " from "), trace_site_label(trace, step->site));
        break;
    default:
        if (OP_BIT(step->op) & OPS_MPI && step_shape(step) != SHAPE_BEGIN)
            describe_mpi_outcome(out, trace, step);
        else if (OP_BIT(step->op) & OPS_CALLS)
            put_call(out, trace, step);
        else
            put_span_edge(out, step);
    }
}

void describe_step(GString *out, Trace *trace, const Step *step) {
    const char *name = trace_site_name(trace, step->site);
    if (step->op == OP_NOTE) {
        note_text_append(out, name, step->args, wire_arg_count(step->code));
        return;
    }
    if (OP_BIT(step->op) & OPS_NOTICES) {
        describe_notice(out, trace, step);
        return;
    }
    if (OP_BIT(step->op) & OPS_OF_KERNEL) {
        scheduler_text_append(out, trace, step);
        return;
    }
    text_put(out, name);
    if (step->origin == STEP_RECORDED)
        put_event(out, trace, step);
    else if (step->origin == STEP_EARLIER)
        g_string_append_printf(out, " has been open since %s", clock_text(step->time).text);
    else
        g_string_append_printf(out,
                               step->origin == STEP_CUT ? " is closed after %s, without its own end"
                                                        : " is still open after %s",
                               duration_text(step->time - step_start(step)).text);
}

static bool some_site_is_named(Trace *trace, WireOp op, const char *word) {
    for (guint site = 0; site < trace->sites->len; site++) {
        const char *name = trace->site_ops[site] == op ? trace_site_name(trace, site) : "";
        if (strcasestr(name, word) || !g_str_is_ascii(name))
            return true;
    }
    return false;
}

/* A line of a region or a function has only its name, the words below, and numbers. */
OpSet describe_ops_without(Trace *trace, const char *text) {
    static const char phrases[] =
        "begins ends has been open since is closed after without its own end still ns us ms";
    OpSet ops = 0;
    g_auto(GStrv) words = g_strsplit_set(text, " ,.:-0123456789", -1);
    for (char **word = words; *word; word++) {
        for (WireOp op = OP_REGION; op <= OP_FUNCTION && !strcasestr(phrases, *word); op++)
            ops |= !some_site_is_named(trace, op, *word) ? OP_BIT(op) : 0;
    }
    return ops;
}
