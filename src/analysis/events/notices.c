#include "analysis/events/notices.h"

#include "model/text.h"
#include "model/units.h"
#include "store/names.h"

#include <signal.h>

void describe_signal(GString *out, int64_t number) {
    const char *name = sigabbrev_np((int)number);
    if (name)
        g_string_append_printf(out, "SIG%s", name);
    else
        g_string_append_printf(out, "signal %d", (int)number);
}

static void put_place(GString *out, Trace *trace, const Step *step, const char *preposition) {
    if (site_has_place(trace_site(trace, step->site)))
        g_string_append_printf(out, " %s %s", preposition, trace_site_label(trace, step->site));
}

static void put_cause(GString *out, int64_t number, int code, uint64_t detail) {
    if (code > 0 && code != SI_KERNEL && (number == SIGSEGV || number == SIGBUS))
        g_string_append_printf(out, " for address 0x%" G_GINT64_MODIFIER "x", detail);
    else if (number == SIGFPE && code == FPE_INTDIV)
        text_put(out, " for an integer division");
    else if (code == SI_TIMER)
        text_put(out, " from a timer");
    else if ((code <= 0 || number == SIGCHLD) && detail != 0)
        g_string_append_printf(out, " from process %d", (int)detail);
}

static void put_signal(GString *out, Trace *trace, const Step *step) {
    int64_t number = (int64_t)step_arg(step, 0);
    int code = (int)step_arg(step, 2);
    describe_signal(out, number);
    put_cause(out, number, code, step_arg(step, 3));
    if (step_arg(step, 1) != SIGNAL_HANDLED) {
        put_place(out, trace, step, "in");
        text_put(out, " kills the process");
    } else if (code > 0 && signal_is_fault((int)number)) {
        put_place(out, trace, step, "in");
        text_put(out, " is handled");
    } else {
        text_put(out, " is handled");
        put_place(out, trace, step, "by");
    }
}

static void put_exception(GString *out, Trace *trace, const Step *step) {
    const char *separator = "floating-point ";
#define X(NAME, bit, option, words) \
    if (step_arg(step, 0) & (bit)) { \
        text_put(g_string_append(out, separator), words); \
        separator = " and "; \
    }
    FP_EXCEPTIONS(X)
#undef X
    put_place(out, trace, step, "in");
    uint64_t report = step_arg(step, 2);
    if (report == FP_LAST_ONE)
        text_put(out, "; further ones here are counted");
    else if (report != FP_ONE)
        g_string_append_printf(out, ": %s times %s", count_text((int64_t)step_arg(step, 1)).text,
                               report == FP_IN_ALL ? "in all" : "so far");
}

char *mark_text(const Step *step) {
    uint32_t count = wire_arg_count(step->code);
    return count <= MARK_NUMBERS ? g_strdup("")
                                 : g_strndup((const char *)(step->args + MARK_NUMBERS),
                                             (count - MARK_NUMBERS) * sizeof *step->args);
}

static void put_mark(GString *out, const Step *step) {
    g_autofree char *text = mark_text(step);
    ShortText length = duration_text((int64_t)step_arg(step, 1));
    switch (step_arg(step, 0)) {
    case MARK_PAUSED:
        g_string_append_printf(out, "(paused %s)", text);
        break;
    case MARK_RESUMED:
        g_string_append_printf(out, "(resumed after a pause of %s)", length.text);
        break;
    case MARK_UNKEPT:
        g_string_append_printf(out, "(%s not kept: %s)", length.text, text);
        break;
    default:
        g_string_append_printf(out, "(ring saved %s)", text);
    }
}

void describe_notice(GString *out, Trace *trace, const Step *step) {
    if (step->op == OP_SIGNAL)
        put_signal(out, trace, step);
    else if (step->op == OP_FP)
        put_exception(out, trace, step);
    else
        put_mark(out, step);
}
