/* The table `spans`: regions, functions and calls, each given when it ends, and then the phases. A call that
 * did not block has no duration. */
#include "analysis/events/describe.h"
#include "analysis/events/phases.h"
#include "model/board.h"
#include "model/span_args.h"
#include "store/names.h"

#define COLUMNS(X) \
    X(ID, "id", UNIT_ID) \
    X(PARENT, "parent", UNIT_ID) \
    X(THREAD, "thread", UNIT_ID) \
    X(NAME, "name", UNIT_TEXT) \
    X(KIND, "kind", UNIT_TEXT) \
    X(START, "start", UNIT_TIME) \
    X(DUR, "dur", UNIT_DURATION) \
    X(SELF, "self", UNIT_DURATION) \
    X(DEPTH, "depth", UNIT_ID) \
    X(SITE, "site", UNIT_TEXT) \
    X(ARGS, "args", UNIT_TEXT) \
    X(RESULT, "result", UNIT_ID) \
    X(OPEN, "open", UNIT_ID) \
    X(CUT, "cut", UNIT_ID) \
    X(CATEGORY, "category", UNIT_TEXT)
DEFINE_COLUMNS(COLUMNS);

static Value span_id(const Step *step, uint64_t ordinal) {
    return integer_value((int64_t)(step->thread->first_event + ordinal + 1));
}

static Value span_value(Rows *base, int column) {
    StepRows *rows = (StepRows *)base;
    const Step *step = rows->step;
    gboolean is_instant = step_shape(step) == SHAPE_INSTANT;
    gboolean is_call = (OP_BIT(step->op) & OPS_CALLS) != 0;
    int64_t dur = step->time - step_start(step);
    switch (column) {
    case COLUMN_ID:
        return span_id(step, is_instant ? step->ordinal : step->frame->ordinal);
    case COLUMN_PARENT:
        return step->depth > 0 ? span_id(step, step->state->frames[step->depth].ordinal) : NULL_VALUE;
    case COLUMN_THREAD:
        return integer_value(step->thread->id);
    case COLUMN_NAME:
        return text_value(trace_site_name(rows->trace, step->site));
    case COLUMN_KIND:
        return text_value(site_span_kind(trace_site(rows->trace, step->site), span_kind_name(step->op)));
    case COLUMN_START:
        return integer_value(step_start(step));
    case COLUMN_DUR:
        return integer_value(dur);
    case COLUMN_SELF:
        return integer_value(is_instant ? 0 : MAX(dur - step->frame->children, 0));
    case COLUMN_DEPTH:
        return integer_value(step->depth);
    case COLUMN_SITE:
        return text_value(trace_site_place(rows->trace, step->site));
    case COLUMN_ARGS:
        g_string_truncate(rows->text, 0);
        if (is_call)
            describe_call_args(rows->text, rows->trace, step);
        return is_call || span_args_append(rows->text, step->op, step->args, wire_arg_count(step->code))
                   ? text_value(rows->text->str)
                   : NULL_VALUE;
    case COLUMN_CATEGORY: {
        const char *category = trace_site(rows->trace, step->site)->category;
        return text_value(*category ? category : NULL);
    }
    case COLUMN_RESULT:
        return integer_if(is_call && step_has_result(step), step_call(step).result);
    case COLUMN_OPEN:
        return integer_value(step->origin == STEP_OPEN);
    default:
        return integer_value(step->origin == STEP_CUT);
    }
}

/* A phase may begin inside one region and end inside another, so it has no place in their tree. */
static Value phase_value(Rows *base, int column) {
    PhaseRows *rows = (PhaseRows *)base;
    const Step *step = rows->step;
    const Value row[G_N_ELEMENTS(columns)] = {
        [COLUMN_ID] = span_id(step, step->ordinal),
        [COLUMN_THREAD] = integer_value(step->thread->id),
        [COLUMN_NAME] = text_value(trace_site_name(rows->trace, step->site)),
        [COLUMN_KIND] = text_value("phase"),
        [COLUMN_START] = integer_value(rows->start_ns),
        [COLUMN_DUR] = integer_value(rows->end_ns - rows->start_ns),
        [COLUMN_SITE] = text_value(trace_site_place(rows->trace, step->site)),
        [COLUMN_OPEN] = integer_value(FALSE),
        [COLUMN_CUT] = integer_value(FALSE)};
    return row[column];
}

static Rows *open_spans(Analysis *analysis, const Selection *selection) {
    return rows_joined(step_rows_new(analysis->trace, selection, LANE_PROGRAM, OPS_SPANS, span_value),
                       phase_rows_new(analysis->trace, selection, phase_value));
}

const Source spans_source = {"spans", columns, G_N_ELEMENTS(columns), "thread", "start", open_spans};
