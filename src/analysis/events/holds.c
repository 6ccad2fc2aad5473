/* Reading holds, and the table `holds`. */
#include "analysis/events/holds.h"

#include "analysis/sources.h"
#include "store/names.h"

void hold_reader_init(HoldReader *reader, Trace *trace, const TraceThread *thread, int64_t from_ns,
                      int64_t to_ns) {
    *reader = (HoldReader){walker_new(trace, thread, LANE_PROGRAM, from_ns, INT64_MAX, OPS_ON_HOLDS),
                           .to_ns = to_ns, .exhausted = thread->start_ns > to_ns};
}

void hold_reader_clear(HoldReader *reader) {
    g_clear_pointer(&reader->walker, walker_free);
}

static HoldEvent ended_hold(const ThreadState *state, const Hold *hold, int64_t end_ns, bool open) {
    if (hold->start < state->last_gap)
        return (HoldEvent){*hold, state->last_gap, .open = true};
    return (HoldEvent){*hold, MAX(end_ns, hold->start), .open = open};
}

bool holds_any_from(const ThreadState *state, int64_t time_ns) {
    for (uint32_t i = 0; i < state->hold_count; i++) {
        if (state->holds[i].start <= time_ns)
            return true;
    }
    return false;
}

bool hold_reader_next(HoldReader *reader, HoldEvent *event) {
    const ThreadState *state = &reader->walker->state;
    while (!reader->exhausted) {
        const Step *step = walker_next(reader->walker);
        if (!step) {
            reader->exhausted = true;
            reader->still_held = state->hold_count;
        } else if (step->released && step->released->start <= reader->to_ns) {
            *event = ended_hold(state, step->released, step->time, false);
            return true;
        } else if (step->time > reader->to_ns) {
            reader->exhausted = !holds_any_from(state, reader->to_ns);
        } else if (step->op != OP_UNLOCK && step->op != OP_GAP && step_call(step).sequence != 0) {
            Call call = step_call(step);
            uint32_t lock = step->op == OP_COND_WAIT ? (uint32_t)call.detail : call.object;
            *event = (HoldEvent){{lock, .site = step->site, .start = step->time}, .acquired = true};
            return true;
        }
    }
    while (reader->still_held > 0) {
        *event =
            ended_hold(state, &state->holds[--reader->still_held], reader->walker->step.thread->end_ns, true);
        if (event->hold.start <= reader->to_ns)
            return true;
    }
    return false;
}

#define COLUMNS(X) \
    X(LOCK, "lock", UNIT_ID) \
    X(THREAD, "thread", UNIT_ID) \
    X(START, "start", UNIT_TIME) \
    X(DUR, "dur", UNIT_DURATION) \
    X(SITE, "site", UNIT_TEXT) \
    X(OPEN, "open", UNIT_ID) \
    X(SHARED, "shared", UNIT_ID) \
    X(LOCK_NAME, "lock_name", UNIT_TEXT)
DEFINE_COLUMNS(COLUMNS);

typedef struct HoldRows {
    Rows rows;
    Trace *trace;
    const Selection *selection;
    guint next_thread;
    const TraceThread *thread;
    HoldReader reader;
    HoldEvent event;
} HoldRows;

static gboolean next_hold(Rows *base) {
    HoldRows *rows = (HoldRows *)base;
    const Selection *selection = rows->selection;
    for (;;) {
        while (rows->reader.walker && hold_reader_next(&rows->reader, &rows->event)) {
            if (!rows->event.acquired && rows->event.end_ns >= selection->from_ns)
                return TRUE;
        }
        hold_reader_clear(&rows->reader);
        if (rows->next_thread == selection->threads->len)
            return FALSE;
        rows->thread = selection->threads->pdata[rows->next_thread++];
        hold_reader_init(&rows->reader, rows->trace, rows->thread, selection->from_ns, selection->to_ns);
    }
}

static Value hold_value(Rows *base, int column) {
    const HoldRows *rows = (HoldRows *)base;
    const Hold *hold = &rows->event.hold;
    switch (column) {
    case COLUMN_LOCK:
        return integer_value(hold->lock);
    case COLUMN_THREAD:
        return integer_value(rows->thread->id);
    case COLUMN_START:
        return integer_value(hold->start);
    case COLUMN_DUR:
        return integer_value(rows->event.end_ns - hold->start);
    case COLUMN_SITE:
        return text_value(trace_site_place(rows->trace, hold->site));
    case COLUMN_OPEN:
        return integer_value(rows->event.open);
    case COLUMN_SHARED:
        return integer_value(hold->shared);
    default:
        return text_value(trace_object_name(rows->trace, hold->lock));
    }
}

static void free_holds(Rows *rows) {
    hold_reader_clear(&((HoldRows *)rows)->reader);
    g_free(rows);
}

static Rows *open_holds(Analysis *analysis, const Selection *selection) {
    HoldRows *rows = g_new(HoldRows, 1);
    *rows = (HoldRows){{next_hold, hold_value, free_holds}, analysis->trace, .selection = selection};
    return &rows->rows;
}

const Source holds_source = {"holds", columns, G_N_ELEMENTS(columns), "thread", "start", open_holds};
