/* Reading samples, and the table `samples`. */
#include "analysis/events/samples.h"

#include "analysis/sources.h"
#include "store/names.h"

#define COLUMNS(X) \
    X(THREAD, "thread", UNIT_ID) \
    X(TIME, "time", UNIT_TIME) \
    X(FUNCTION, "function", UNIT_TEXT) \
    X(STACK, "stack", UNIT_TEXT) \
    X(SITE, "site", UNIT_TEXT)
DEFINE_COLUMNS(COLUMNS);

static Sample sample_of(const Step *step) {
    return (Sample){step->time, step->site, wire_arg_count(step->code), step->args};
}

bool samples_next(Walker *samples, Sample *sample) {
    const Step *step = walker_next(samples);
    if (step)
        *sample = sample_of(step);
    return step != NULL;
}

const char *sample_function(Trace *trace, uint32_t id) {
    const Site *site = trace_site(trace, id);
    if (*site->function)
        return trace_intern(trace, site->function);
    g_autofree char *module = g_path_get_basename(*site->module ? site->module
                                                  : *site->name ? site->name
                                                                : "unknown");
    g_autofree char *text = g_strdup_printf("[%s]", module);
    return trace_intern(trace, text);
}

/* Outermost first and joined by semicolons, as flame graphs take it. */
static const char *stack_text(StepRows *rows, Sample sample) {
    g_string_truncate(rows->text, 0);
    for (uint32_t i = sample.caller_count; i-- > 0;)
        g_string_append_printf(rows->text, "%s;", sample_function(rows->trace, (uint32_t)sample.callers[i]));
    return g_string_append(rows->text, sample_function(rows->trace, sample.site))->str;
}

static Value sample_value(Rows *base, int column) {
    StepRows *rows = (StepRows *)base;
    Sample sample = sample_of(rows->step);
    switch (column) {
    case COLUMN_THREAD:
        return integer_value(rows->step->thread->id);
    case COLUMN_TIME:
        return integer_value(sample.time_ns);
    case COLUMN_FUNCTION:
        return text_value(sample_function(rows->trace, sample.site));
    case COLUMN_STACK:
        return text_value(stack_text(rows, sample));
    default:
        return text_value(trace_site_place(rows->trace, sample.site));
    }
}

static Rows *open_samples(Analysis *analysis, const Selection *selection) {
    return step_rows_new(analysis->trace, selection, LANE_SAMPLES, OP_BIT(OP_SAMPLE), sample_value);
}

const Source samples_source = {"samples", columns, G_N_ELEMENTS(columns), "thread", "time", open_samples};
