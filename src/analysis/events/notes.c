/* The table `notes`. */
#include "analysis/events/note_text.h"
#include "analysis/events/notices.h"
#include "analysis/sources.h"
#include "store/names.h"

#define COLUMNS(X) \
    X(THREAD, "thread", UNIT_ID) \
    X(TIME, "time", UNIT_TIME) \
    X(KIND, "kind", UNIT_TEXT) \
    X(TEXT, "text", UNIT_TEXT) \
    X(SITE, "site", UNIT_TEXT)
DEFINE_COLUMNS(COLUMNS);

static Value note_value(Rows *base, int column) {
    StepRows *rows = (StepRows *)base;
    const Step *step = rows->step;
    switch (column) {
    case COLUMN_THREAD:
        return integer_value(step->thread->id);
    case COLUMN_TIME:
        return integer_value(step->time);
    case COLUMN_KIND:
        return text_value(step->op == OP_NOTE ? "note" : step->op == OP_SIGNAL ? "signal" : "fp");
    case COLUMN_TEXT:
        g_string_truncate(rows->text, 0);
        if (step->op != OP_NOTE)
            describe_notice(rows->text, rows->trace, step);
        else
            note_text_append(rows->text, trace_site_name(rows->trace, step->site), step->args,
                             wire_arg_count(step->code));
        return text_value(rows->text->str);
    default:
        return text_value(trace_site_place(rows->trace, step->site));
    }
}

static Rows *open_notes(Analysis *analysis, const Selection *selection) {
    return step_rows_new(analysis->trace, selection, LANE_PROGRAM, OPS_NOTES, note_value);
}

const Source notes_source = {"notes", columns, G_N_ELEMENTS(columns), "thread", "time", open_notes};
