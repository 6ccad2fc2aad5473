/* The table `counters`. */
#include "analysis/sources.h"
#include "model/text.h"
#include "store/names.h"

#define COLUMNS(X) \
    X(THREAD, "thread", UNIT_ID) \
    X(NAME, "name", UNIT_TEXT) \
    X(TIME, "time", UNIT_TIME) \
    X(VALUE, "value", UNIT_REAL)
DEFINE_COLUMNS(COLUMNS);

static Value counter_value(Rows *base, int column) {
    StepRows *rows = (StepRows *)base;
    const Step *step = rows->step;
    switch (column) {
    case COLUMN_THREAD:
        return integer_value(step->thread->id);
    case COLUMN_NAME:
        return text_value(trace_site_name(rows->trace, step->site));
    case COLUMN_TIME:
        return integer_value(step->time);
    default:
        return step->op == OP_COUNTER ? integer_value((int64_t)step_arg(step, 0))
                                      : real_value(real_of_bits(step_arg(step, 0)));
    }
}

static Rows *open_counters(Analysis *analysis, const Selection *selection) {
    return step_rows_new(analysis->trace, selection, LANE_PROGRAM,
                         OP_BIT(OP_COUNTER) | OP_BIT(OP_REAL_COUNTER), counter_value);
}

const Source counters_source = {"counters", columns, G_N_ELEMENTS(columns), "thread", "time", open_counters};
