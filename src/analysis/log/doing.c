#include "analysis/log/doing.h"

#include "analysis/events/describe.h"
#include "analysis/log/log_kinds.h"
#include "model/board.h"
#include "store/names.h"

static Occupation occupation_in(const Trace *trace, const Step *step) {
    LogKind kind = log_kind_of(step->op);
    if (step->op == OP_STALL)
        return OCCUPIED_WITH_WEFT;
    if (step->op == OP_LOCK || step->op == OP_READ_LOCK)
        return OCCUPIED_WITH_LOCK;
    bool is_transfer = (kind == KIND_IO || kind == KIND_MESSAGES) && step->op != OP_POLL &&
                       trace_object(trace, step_call(step).object)->kind != OBJECT_TIMER;
    return is_transfer ? OCCUPIED_WITH_TRANSFER : OCCUPIED_WITH_WAITING;
}

Doing doing_at(Trace *trace, const TraceThread *thread, int64_t time_ns) {
    Doing doing = {0};
    g_autoptr(Walker) walker = walker_new(trace, thread, LANE_PROGRAM, time_ns, time_ns, OPS_SPANS);
    for (const Step *step; (step = walker_next(walker));) {
        bool is_call = OP_BIT(step->op) & (OPS_CALLS | OP_BIT(OP_STALL));
        Frame *frame = is_call ? &doing.call : &doing.region;
        if ((step->origin != STEP_CLIPPED && step->origin != STEP_OPEN) || frame->site)
            continue;
        *frame = *step->frame;
        if (is_call)
            doing.occupation = occupation_in(trace, step);
    }
    if (walker->state.hold_count > 0)
        doing.holds = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(Hold)), walker->state.holds,
                                          walker->state.hold_count);
    return doing;
}

void doing_clear(Doing *doing) {
    g_clear_pointer(&doing->holds, g_array_unref);
}

void doing_describe_call(GString *out, Trace *trace, const Doing *doing) {
    static const char *const verbs[OP_COUNT] = {
        [OP_LOCK] = "waits for ",     [OP_READ_LOCK] = "waits to read ",
        [OP_COND_WAIT] = "waits on ", [OP_WAIT] = "waits on ",
        [OP_JOIN] = "joins ",         [OP_READ] = "reads ",
        [OP_WRITE] = "writes ",       [OP_SYNC] = "syncs ",
        [OP_ACCEPT] = "accepts on "};
    static const char *const phrases[OP_COUNT] = {[OP_SLEEP] = "sleeps",
                                                  [OP_WAIT_CHILD] = "waits for a child",
                                                  [OP_SIGNAL_WAIT] = "waits for a signal",
                                                  [OP_STALL] = "waits for Weft"};
    const Frame *frame = &doing->call;
    WireOp op = trace->site_ops[frame->site];
    const char *verb = op == OP_READ && doing->occupation == OCCUPIED_WITH_WAITING ? "waits for " : verbs[op];
    if (site_is_rest(trace_site(trace, frame->site))) {
        g_string_append(out, "is between runs");
    } else if (verb && doing_object(doing)) {
        g_string_append(g_string_append(out, verb), trace_object_name(trace, doing_object(doing)));
    } else if (phrases[op]) {
        g_string_append(out, phrases[op]);
    } else {
        Step begin = {.site = frame->site,
                      .code = wire_code(frame->site, SHAPE_BEGIN, frame->arg_count),
                      .op = op,
                      .args = frame->args,
                      .frame = frame};
        g_string_append_printf(out, op == OP_POLL ? "waits in %s" : "is in %s",
                               trace_site_name(trace, frame->site));
        /* A frame keeps only the first of a message's arguments. */
        if (log_kind_of(op) != KIND_MESSAGES && op != OP_POLL) {
            describe_call_args(g_string_append_c(out, '('), trace, &begin);
            g_string_append_c(out, ')');
        }
    }
}
