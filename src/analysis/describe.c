#include "analysis/describe.h"

#include "store/names.h"

void describe_call_args(GString *out, Trace *trace, const Step *step) {
    Call call = step_call(step);
    if (call.object)
        g_string_append(out, trace_object_name(trace, call.object));
}

const char *phase_kind_name(uint64_t kind) {
    static const char *const names[] = {"work", "partition", "communicate", "idle"};
    return kind < G_N_ELEMENTS(names) ? names[kind] : "unknown";
}

const char *span_kind_name(WireOp op) {
    return OP_BIT(op) & (OPS_CALLS | OP_BIT(OP_STALL)) ? "call" : op == OP_FUNCTION ? "function" : "region";
}
