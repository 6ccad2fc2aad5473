#include "query/plan.h"

/* Guesses at how many times fewer rows a limit leaves. */
enum {
    BY_RANGE = 10,
    BY_VALUE = 30,
    BY_MOMENT = 1000
};

static gboolean is_named(const Source *source, int column, const char *name) {
    return g_strcmp0(source->columns[column].name, name) == 0;
}

/* Each value of an IN would cost a scan of its own, which pays only if the scans are narrow. */
static gboolean is_list(sqlite3_index_info *info, int constraint) {
#if SQLITE_VERSION_NUMBER >= 3038000
    return sqlite3_vtab_in(info, constraint, -1);
#else
    (void)info, (void)constraint;
    return FALSE;
#endif
}

static gboolean find_limit(const Source *source, sqlite3_index_info *info, int index, Limit *limit) {
    const struct sqlite3_index_constraint *constraint = &info->aConstraint[index];
    if (!constraint->usable || constraint->iColumn < 0)
        return FALSE;
    gboolean is_time = is_named(source, constraint->iColumn, source->time_column);
    switch (constraint->op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
        *limit = (Limit){constraint->iColumn, EQUALS};
        return g_ascii_strcasecmp(sqlite3_vtab_collation(info, index), "BINARY") == 0 &&
               (is_time || is_named(source, constraint->iColumn, source->thread_column) ||
                !is_list(info, index));
    case SQLITE_INDEX_CONSTRAINT_GT:
    case SQLITE_INDEX_CONSTRAINT_GE:
        *limit = (Limit){constraint->iColumn, AT_LEAST};
        return is_time;
    case SQLITE_INDEX_CONSTRAINT_LT:
    case SQLITE_INDEX_CONSTRAINT_LE:
        *limit = (Limit){constraint->iColumn, AT_MOST};
        return is_time;
    default:
        return FALSE;
    }
}

static double rows_left(const Trace *trace, const Source *source, Limit limit, double rows) {
    if (is_named(source, limit.column, source->thread_column))
        return rows / (trace->threads->len + 1);
    if (is_named(source, limit.column, source->time_column))
        return rows / (limit.comparison == EQUALS ? BY_MOMENT : BY_RANGE);
    return is_named(source, limit.column, "id") ? 1 : rows / BY_VALUE;
}

Plan plan_choose(const Trace *trace, const Source *source, sqlite3_index_info *info) {
    Plan plan = {.used_columns = info->colUsed};
    double rows = (double)(source->time_column ? trace->events : trace->threads->len) + BY_VALUE;
    double all_rows = rows;
    for (int i = 0; i < info->nConstraint && plan.limit_count < MOST_LIMITS; i++) {
        Limit limit;
        if (!find_limit(source, info, i, &limit))
            continue;
        rows = rows_left(trace, source, limit, rows);
        plan.limits[plan.limit_count++] = limit;
        info->aConstraintUsage[i].argvIndex = (int)plan.limit_count;
    }
    info->estimatedRows = (sqlite3_int64)MIN(rows, (double)MAX_TICKS) + 1;
    info->estimatedCost = rows + (source->is_dear ? all_rows / BY_RANGE : 0) + 1;
    return plan;
}

static void narrow_to_thread(Selection *selection, const Trace *trace, int64_t id, GPtrArray *one_thread) {
    gboolean is_selected = selection_has_thread(selection, id);
    g_ptr_array_set_size(one_thread, 0);
    if (is_selected)
        g_ptr_array_add(one_thread, (void *)trace_thread(trace, id));
    selection->threads = one_thread;
}

Selection plan_narrow(const Plan *plan, const Source *source, const Analysis *analysis,
                      sqlite3_value **values, GPtrArray *one_thread) {
    Selection selection = analysis->selection;
    for (size_t i = 0; i < plan->limit_count; i++) {
        Limit limit = plan->limits[i];
        gboolean is_thread = is_named(source, limit.column, source->thread_column);
        if (!is_thread && !is_named(source, limit.column, source->time_column))
            continue;
        if (sqlite3_value_numeric_type(values[i]) != SQLITE_INTEGER &&
            sqlite3_value_type(values[i]) != SQLITE_FLOAT)
            continue;
        int64_t number = sqlite3_value_int64(values[i]);
        if (is_thread)
            narrow_to_thread(&selection, analysis->trace, number, one_thread);
        if (!is_thread && limit.comparison != AT_MOST)
            selection.from_ns = MAX(selection.from_ns, number);
        /* A row that starts before the user's window may still reach into it. */
        if (!is_thread && limit.comparison != AT_LEAST)
            selection.to_ns = MIN(selection.to_ns, MAX(number, analysis->selection.from_ns));
    }
    return selection;
}
