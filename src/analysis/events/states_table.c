/* The tables `states` and `migrations`. */
#include "analysis/events/states.h"
#include "analysis/sources.h"

#define COLUMNS(X) \
    X(THREAD, "thread", UNIT_ID) \
    X(START, "start", UNIT_TIME) \
    X(DUR, "dur", UNIT_DURATION) \
    X(STATE, "state", UNIT_TEXT) \
    X(CPU, "cpu", UNIT_ID) \
    X(PREEMPTED, "preempted", UNIT_ID) \
    X(BY_KIND, "by_kind", UNIT_TEXT) \
    X(BY_NAME, "by_name", UNIT_TEXT) \
    X(BY_THREAD, "by_thread", UNIT_ID) \
    X(COARSE, "coarse", UNIT_ID)
DEFINE_COLUMNS(COLUMNS);

static const Column migration_columns[] = {
    {"thread", UNIT_ID}, {"time", UNIT_TIME}, {"from_cpu", UNIT_ID}, {"to_cpu", UNIT_ID}, {"coarse", UNIT_ID},
};

typedef struct StateRows {
    Rows rows;
    Trace *trace;
    const Selection *selection;
    guint next_thread;
    const TraceThread *thread;
    States *states;
    const StateInterval *interval;
    /* A coarse interval gives a row for each state in it, so that sums by state are right. */
    StateTimes parts;
    RunState state;
    int64_t start_ns;
} StateRows;

static gboolean next_interval(StateRows *rows) {
    const Selection *selection = rows->selection;
    while (!rows->states || !(rows->interval = states_next(rows->states))) {
        g_clear_pointer(&rows->states, states_free);
        if (rows->next_thread == selection->threads->len)
            return FALSE;
        rows->thread = selection->threads->pdata[rows->next_thread++];
        rows->states = states_new(rows->trace, rows->thread, selection->from_ns, selection->to_ns);
    }
    return TRUE;
}

static gboolean find_part(StateRows *rows) {
    for (rows->state = STATE_RUNNING; rows->state < STATE_SLEEPING && rows->parts.ns[rows->state] == 0;)
        rows->state++;
    return rows->parts.ns[rows->state] > 0;
}

static gboolean next_state(Rows *base) {
    StateRows *rows = (StateRows *)base;
    rows->start_ns += rows->parts.ns[rows->state];
    rows->parts.ns[rows->state] = 0;
    while (!find_part(rows)) {
        if (!next_interval(rows))
            return FALSE;
        rows->start_ns = rows->interval->start_ns;
        state_times_add(&rows->parts, rows->interval, 0, INT64_MAX);
    }
    return TRUE;
}

static Value state_value(Rows *base, int column) {
    const StateRows *rows = (StateRows *)base;
    const StateInterval *interval = rows->interval;
    switch (column) {
    case COLUMN_THREAD:
        return integer_value(rows->thread->id);
    case COLUMN_START:
        return integer_value(rows->start_ns);
    case COLUMN_DUR:
        return integer_value(rows->parts.ns[rows->state]);
    case COLUMN_STATE:
        return text_value(run_state_name(rows->state));
    case COLUMN_CPU:
        return integer_if(interval->cpu != NO_CPU && rows->state <= STATE_READY, interval->cpu);
    case COLUMN_PREEMPTED:
        return integer_if(!interval->coarse, interval->preempted);
    case COLUMN_BY_KIND:
        return text_value(actor_kind_name(interval->by.kind));
    case COLUMN_BY_NAME:
        return text_value(actor_name(rows->trace, interval->by));
    case COLUMN_BY_THREAD:
        return integer_if(interval->by.kind == ACTOR_THREAD, interval->by.id);
    default:
        return integer_value(interval->coarse);
    }
}

static gboolean next_migration(Rows *base) {
    StateRows *rows = (StateRows *)base;
    while (next_interval(rows)) {
        if (interval_migrates(rows->interval, rows->selection->from_ns))
            return TRUE;
    }
    return FALSE;
}

static Value migration_value(Rows *base, int column) {
    const StateRows *rows = (StateRows *)base;
    const StateInterval *interval = rows->interval;
    const int64_t values[G_N_ELEMENTS(migration_columns)] = {
        rows->thread->id, interval->start_ns, interval->migrated_from, interval->cpu, interval->coarse};
    return integer_value(values[column]);
}

static void free_rows(Rows *base) {
    StateRows *rows = (StateRows *)base;
    g_clear_pointer(&rows->states, states_free);
    g_free(rows);
}

static Rows *open_rows(Analysis *analysis, const Selection *selection, Rows functions) {
    StateRows *rows = g_new(StateRows, 1);
    *rows = (StateRows){.rows = functions, .trace = analysis->trace, .selection = selection};
    return &rows->rows;
}

static Rows *open_states(Analysis *analysis, const Selection *selection) {
    return open_rows(analysis, selection,
                     (Rows){.next = next_state, .value = state_value, .free = free_rows});
}

static Rows *open_migrations(Analysis *analysis, const Selection *selection) {
    return open_rows(analysis, selection,
                     (Rows){.next = next_migration, .value = migration_value, .free = free_rows});
}

const Source states_source = {.name = "states",
                              .columns = columns,
                              .column_count = G_N_ELEMENTS(columns),
                              .thread_column = "thread",
                              .time_column = "start",
                              .open = open_states};
const Source migrations_source = {.name = "migrations",
                                  .columns = migration_columns,
                                  .column_count = G_N_ELEMENTS(migration_columns),
                                  .thread_column = "thread",
                                  .time_column = "time",
                                  .open = open_migrations};
