/* The table `phases`. */
#include "analysis/events/phases.h"

#include "analysis/events/describe.h"
#include "store/names.h"

#define COLUMNS(X) \
    X(THREAD, "thread", UNIT_ID) \
    X(NAME, "name", UNIT_TEXT) \
    X(KIND, "kind", UNIT_TEXT) \
    X(START, "start", UNIT_TIME) \
    X(DUR, "dur", UNIT_DURATION) \
    X(OPERATIONS, "operations", UNIT_COUNT) \
    X(QUANTA, "quanta", UNIT_COUNT)
DEFINE_COLUMNS(COLUMNS);

static gboolean next_phase_of_thread(PhaseRows *rows) {
    while (rows->end_ns <= rows->selection->to_ns && (rows->step = walker_next(rows->walker))) {
        rows->start_ns = rows->end_ns;
        rows->end_ns = rows->step->time;
        if (rows->end_ns >= rows->selection->from_ns)
            return TRUE;
    }
    return FALSE;
}

static gboolean next_phase(Rows *base) {
    PhaseRows *rows = (PhaseRows *)base;
    while (!rows->walker || !next_phase_of_thread(rows)) {
        g_clear_pointer(&rows->walker, walker_free);
        if (rows->next_thread == rows->selection->threads->len)
            return FALSE;
        const TraceThread *thread = rows->selection->threads->pdata[rows->next_thread++];
        rows->walker = walker_new(rows->trace, thread, LANE_PROGRAM, 0, INT64_MAX, OP_BIT(OP_PHASE));
        rows->end_ns = thread->start_ns;
    }
    return TRUE;
}

static Value phase_value(Rows *base, int column) {
    PhaseRows *rows = (PhaseRows *)base;
    switch (column) {
    case COLUMN_THREAD:
        return integer_value(rows->step->thread->id);
    case COLUMN_NAME:
        return text_value(trace_site_name(rows->trace, rows->step->site));
    case COLUMN_KIND:
        return text_value(phase_kind_name(step_arg(rows->step, 0)));
    case COLUMN_START:
        return integer_value(rows->start_ns);
    case COLUMN_DUR:
        return integer_value(rows->end_ns - rows->start_ns);
    default:
        return integer_value((int64_t)step_arg(rows->step, column == COLUMN_OPERATIONS ? 1 : 2));
    }
}

static void free_phases(Rows *base) {
    g_clear_pointer(&((PhaseRows *)base)->walker, walker_free);
    g_free(base);
}

Rows *phase_rows_new(Trace *trace, const Selection *selection, Value (*value)(Rows *, int)) {
    PhaseRows *rows = g_new(PhaseRows, 1);
    *rows = (PhaseRows){{next_phase, value, free_phases}, trace, .selection = selection};
    /* Looking for phases costs a block of every thread, and most programs have none. */
    if (!memchr(trace->site_ops, OP_PHASE, trace->sites->len))
        rows->next_thread = selection->threads->len;
    return &rows->rows;
}

static Rows *open_phases(Analysis *analysis, const Selection *selection) {
    return phase_rows_new(analysis->trace, selection, phase_value);
}

const Source phases_source = {"phases", columns, G_N_ELEMENTS(columns), "thread", "start", open_phases};
