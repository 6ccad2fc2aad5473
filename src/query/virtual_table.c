#include "query/virtual_table.h"

/* A plan is a letter for each value that SQLite passes to `filter`. */
enum {
    LIMIT_THREAD = 't',
    LIMIT_FROM = '>',
    LIMIT_TO = '<',
    LIMIT_TIME = '=',
    MOST_LIMITS = 8
};

typedef struct VirtualTable {
    sqlite3_vtab base;
    Analysis *analysis;
    const Source *source;
} VirtualTable;

typedef struct Cursor {
    sqlite3_vtab_cursor base;
    Selection selection;
    GPtrArray *one_thread;
    Rows *rows;
    gboolean has_row;
    int64_t row_number;
} Cursor;

static int connect_table(sqlite3 *connection, void *prototype, int argc, const char *const *argv,
                         sqlite3_vtab **table, char **message) {
    (void)argc, (void)argv, (void)message;
    const Source *source = ((const VirtualTable *)prototype)->source;
    g_autoptr(GString) schema = g_string_new("CREATE TABLE x(");
    for (const Column *column = source->columns; column < source->columns + source->column_count; column++)
        g_string_append_printf(schema, "\"%s\" %s,", column->name,
                               column->unit == UNIT_TEXT ? "TEXT" : "NUMERIC");
    schema->str[schema->len - 1] = ')';
    *table = g_memdup2(prototype, sizeof(VirtualTable));
    return sqlite3_declare_vtab(connection, schema->str);
}

static int disconnect_table(sqlite3_vtab *table) {
    g_free(table);
    return SQLITE_OK;
}

static char limit_of(const Source *source, const struct sqlite3_index_constraint *constraint) {
    if (!constraint->usable || constraint->iColumn < 0)
        return 0;
    const char *column = source->columns[constraint->iColumn].name;
    gboolean is_time = g_strcmp0(column, source->time_column) == 0;
    switch (constraint->op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
        return is_time ? LIMIT_TIME : g_strcmp0(column, source->thread_column) == 0 ? LIMIT_THREAD : 0;
    case SQLITE_INDEX_CONSTRAINT_GT:
    case SQLITE_INDEX_CONSTRAINT_GE:
        return is_time ? LIMIT_FROM : 0;
    case SQLITE_INDEX_CONSTRAINT_LT:
    case SQLITE_INDEX_CONSTRAINT_LE:
        return is_time ? LIMIT_TO : 0;
    default:
        return 0;
    }
}

/* SQLite still checks every row itself, so a limit only has to keep the rows that could match. */
static int plan_scan(sqlite3_vtab *base, sqlite3_index_info *info) {
    const VirtualTable *table = (VirtualTable *)base;
    const Trace *trace = table->analysis->trace;
    char plan[MOST_LIMITS + 1] = {0};
    double rows = (double)(table->source->time_column ? trace->events : trace->threads->len) + 1;
    for (int i = 0, used = 0; i < info->nConstraint && used < MOST_LIMITS; i++) {
        plan[used] = limit_of(table->source, &info->aConstraint[i]);
        if (!plan[used])
            continue;
        rows /= plan[used] == LIMIT_THREAD ? trace->threads->len + 1 : plan[used] == LIMIT_TIME ? 1000 : 10;
        info->aConstraintUsage[i].argvIndex = ++used;
    }
    info->idxStr = sqlite3_mprintf("%s", plan);
    info->needToFreeIdxStr = 1;
    info->estimatedRows = (sqlite3_int64)rows + 1;
    info->estimatedCost = rows + (table->source->time_column ? MAX_BLOCK_EVENTS : 1);
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **base) {
    (void)table;
    Cursor *cursor = g_new0(Cursor, 1);
    cursor->one_thread = g_ptr_array_new();
    *base = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base) {
    Cursor *cursor = (Cursor *)base;
    if (cursor->rows)
        cursor->rows->free(cursor->rows);
    g_ptr_array_unref(cursor->one_thread);
    g_free(cursor);
    return SQLITE_OK;
}

static void apply_limit(Cursor *cursor, const Analysis *analysis, char limit, sqlite3_value *value) {
    Selection *selection = &cursor->selection;
    if (sqlite3_value_numeric_type(value) != SQLITE_INTEGER && sqlite3_value_type(value) != SQLITE_FLOAT)
        return;
    int64_t number = sqlite3_value_int64(value);
    if (limit == LIMIT_THREAD) {
        const TraceThread *thread = trace_thread(analysis->trace, number);
        gboolean selected = thread && (selection->threads == analysis->trace->threads ||
                                       g_ptr_array_find(selection->threads, thread, NULL));
        g_ptr_array_set_size(cursor->one_thread, 0);
        if (selected)
            g_ptr_array_add(cursor->one_thread, (void *)thread);
        selection->threads = cursor->one_thread;
        return;
    }
    if (limit != LIMIT_TO)
        selection->from_ns = MAX(selection->from_ns, number);
    /* A row that starts before the user's window may still reach into it. */
    if (limit != LIMIT_FROM)
        selection->to_ns = MIN(selection->to_ns, MAX(number, analysis->selection.from_ns));
}

static int next_row(sqlite3_vtab_cursor *base) {
    Cursor *cursor = (Cursor *)base;
    cursor->has_row = cursor->rows->next(cursor->rows);
    cursor->row_number++;
    return SQLITE_OK;
}

static int start_scan(sqlite3_vtab_cursor *base, int plan_number, const char *plan, int argc,
                      sqlite3_value **argv) {
    (void)plan_number;
    Cursor *cursor = (Cursor *)base;
    const VirtualTable *table = (VirtualTable *)base->pVtab;
    if (cursor->rows)
        cursor->rows->free(cursor->rows);
    cursor->selection = table->analysis->selection;
    for (int i = 0; i < argc; i++)
        apply_limit(cursor, table->analysis, plan[i], argv[i]);
    cursor->rows = table->source->open(table->analysis, &cursor->selection);
    return next_row(base);
}

static int is_at_end(sqlite3_vtab_cursor *base) {
    return !((Cursor *)base)->has_row;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
    Rows *rows = ((Cursor *)base)->rows;
    Value value = rows->value(rows, column);
    if (value.type == VALUE_INTEGER)
        sqlite3_result_int64(context, value.integer);
    else if (value.type == VALUE_REAL)
        sqlite3_result_double(context, value.real);
    else if (value.type == VALUE_TEXT)
        sqlite3_result_text(context, value.text, -1, SQLITE_TRANSIENT);
    return SQLITE_OK;
}

static int read_row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id) {
    *id = ((Cursor *)base)->row_number;
    return SQLITE_OK;
}

void virtual_table_add(sqlite3 *connection, Analysis *analysis, const Source *source) {
    static const sqlite3_module module = {.xConnect = connect_table,
                                          .xBestIndex = plan_scan,
                                          .xDisconnect = disconnect_table,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = start_scan,
                                          .xNext = next_row,
                                          .xEof = is_at_end,
                                          .xColumn = read_column,
                                          .xRowid = read_row_id};
    VirtualTable prototype = {.analysis = analysis, .source = source};
    sqlite3_create_module_v2(connection, source->name, &module, g_memdup2(&prototype, sizeof prototype),
                             g_free);
}
