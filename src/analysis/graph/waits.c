/* The table `waits`: every wait that blocked. */
#include "analysis/graph/wait_stream.h"
#include "analysis/sources.h"
#include "store/names.h"

#define COLUMNS(X) \
    X(ID, "id", UNIT_ID) \
    X(THREAD, "thread", UNIT_ID) \
    X(START, "start", UNIT_TIME) \
    X(DUR, "dur", UNIT_DURATION) \
    X(OPEN, "open", UNIT_ID) \
    X(KIND, "kind", UNIT_TEXT) \
    X(OBJECT, "object", UNIT_TEXT) \
    X(SITE, "site", UNIT_TEXT) \
    X(RELEASED_BY, "released_by", UNIT_ID) \
    X(RELEASED_AT, "released_at", UNIT_TIME) \
    X(OBJECT_ID, "object_id", UNIT_ID) \
    X(TIMED_OUT, "timed_out", UNIT_ID)
DEFINE_COLUMNS(COLUMNS);

typedef struct WaitRows {
    Rows rows;
    Trace *trace;
    WaitStream *stream;
    const BlockedWait *wait;
} WaitRows;

static gboolean next_wait(Rows *base) {
    WaitRows *rows = (WaitRows *)base;
    rows->wait = wait_stream_next(rows->stream);
    return rows->wait != NULL;
}

static Value wait_value(Rows *base, int column) {
    Trace *trace = ((WaitRows *)base)->trace;
    const BlockedWait *wait = ((WaitRows *)base)->wait;
    switch (column) {
    case COLUMN_ID:
        return integer_value(wait->id);
    case COLUMN_THREAD:
        return integer_value(wait->thread->id);
    case COLUMN_START:
        return integer_value(wait->start_ns);
    case COLUMN_DUR:
        return integer_value(wait->end_ns - wait->start_ns);
    case COLUMN_OPEN:
        return integer_value(wait->open);
    case COLUMN_KIND:
        return text_value(node_kind_name(wait->kind));
    case COLUMN_OBJECT:
        return text_value(wait->object ? trace_object_name(trace, wait->object) : NULL);
    case COLUMN_SITE:
        return text_value(trace_site_place(trace, wait->site));
    case COLUMN_RELEASED_BY:
        return wait->releaser ? integer_value(wait->releaser->id) : NULL_VALUE;
    case COLUMN_RELEASED_AT:
        return integer_if(wait->releaser != NULL, wait->released_ns);
    case COLUMN_OBJECT_ID:
        return integer_if(wait->object != 0, wait->object);
    default:
        return integer_value(wait->timed_out);
    }
}

static void free_waits(Rows *rows) {
    wait_stream_free(((WaitRows *)rows)->stream);
    g_free(rows);
}

static Rows *open_waits(Analysis *analysis, const Selection *selection) {
    WaitRows *rows = g_new(WaitRows, 1);
    *rows = (WaitRows){{next_wait, wait_value, free_waits},
                       analysis->trace,
                       wait_stream_of_events(analysis, selection),
                       NULL};
    return &rows->rows;
}

const Source waits_source = {"waits", columns,    G_N_ELEMENTS(columns), "thread",
                             "start", open_waits, .is_dear = true};
