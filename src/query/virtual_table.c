#include "query/virtual_table.h"

#include "query/indexed_copy.h"

#include <xxhash.h>

/* About what an indexed copy costs, in scans of the whole table. Making it only once that much has gone into
 * scans is never worse than twice the best choice. */
#define SCANS_WORTH_A_COPY 8

typedef struct PlanUse {
    Plan plan;
    double scans; /* so far, with a narrow one as its share of a whole one */
    IndexedCopy *copy;
} PlanUse;

typedef struct VirtualTable {
    sqlite3_vtab base;
    Analysis *analysis;
    const Source *source;
    const gint *interrupted;
    GPtrArray *plans; /* of PlanUse, by the number that SQLite knows it by */
} VirtualTable;

typedef struct Cursor {
    sqlite3_vtab_cursor base;
    const PlanUse *use;
    Selection selection;
    GPtrArray *one_thread;
    Rows *rows;
    gboolean has_row;
    uint64_t row_id; /* 0 until it is asked for */
    IdMap equal_rows;
} Cursor;

static void free_plan_use(void *data) {
    PlanUse *use = data;
    g_clear_pointer(&use->copy, indexed_copy_free);
    g_free(use);
}

static int connect_table(sqlite3 *connection, void *prototype, int argc, const char *const *argv,
                         sqlite3_vtab **base, char **message) {
    (void)argc, (void)argv, (void)message;
    VirtualTable *table = g_memdup2(prototype, sizeof *table);
    const Source *source = table->source;
    sqlite3_str *text = sqlite3_str_new(connection);
    for (size_t i = 0; i < source->column_count; i++)
        sqlite3_str_appendf(text, "%s\"%w\" %s", i == 0 ? "CREATE TABLE x(" : ",", source->columns[i].name,
                            source->columns[i].unit == UNIT_TEXT ? "TEXT" : "NUMERIC");
    sqlite3_str_appendall(text, ")");
    char *schema = sqlite3_str_finish(text);
    int status = sqlite3_declare_vtab(connection, schema);
    sqlite3_free(schema);
    table->plans = g_ptr_array_new_with_free_func(free_plan_use);
    *base = &table->base;
    return status;
}

static int disconnect_table(sqlite3_vtab *base) {
    g_ptr_array_unref(((VirtualTable *)base)->plans);
    g_free(base);
    return SQLITE_OK;
}

static gboolean has_plan(const void *use, const void *plan) {
    return memcmp(&((const PlanUse *)use)->plan, plan, sizeof(Plan)) == 0;
}

static int plan_scan(sqlite3_vtab *base, sqlite3_index_info *info) {
    const VirtualTable *table = (VirtualTable *)base;
    PlanUse use = {.plan = plan_choose(table->analysis->trace, table->source, info)};
    guint number = table->plans->len;
    if (!g_ptr_array_find_with_equal_func(table->plans, &use.plan, has_plan, &number))
        g_ptr_array_add(table->plans, g_memdup2(&use, sizeof use));
    info->idxNum = (int)number;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **base) {
    (void)table;
    Cursor *cursor = g_new0(Cursor, 1);
    cursor->one_thread = g_ptr_array_new();
    *base = &cursor->base;
    return SQLITE_OK;
}

static void end_scan(Cursor *cursor) {
    if (cursor->rows)
        cursor->rows->free(cursor->rows);
    cursor->rows = NULL;
    idmap_clear(&cursor->equal_rows);
}

static int close_cursor(sqlite3_vtab_cursor *base) {
    Cursor *cursor = (Cursor *)base;
    end_scan(cursor);
    g_ptr_array_unref(cursor->one_thread);
    g_free(cursor);
    return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *base) {
    Cursor *cursor = (Cursor *)base;
    cursor->has_row = cursor->rows->next(cursor->rows);
    cursor->row_id = 0;
    return cursor->has_row || !cursor->use->copy || !indexed_copy_failed(cursor->use->copy) ? SQLITE_OK
                                                                                            : SQLITE_IOERR;
}

/* However narrow, a scan of events decodes a block. */
static double share_scanned(const VirtualTable *table, const Selection *narrow) {
    const Analysis *analysis = table->analysis;
    double threads = (double)narrow->threads->len / MAX(analysis->selection.threads->len, 1);
    if (!table->source->time_column)
        return threads;
    double time = (double)selection_overlap_ns(narrow, 0, analysis->trace->end_ns) /
                  (double)MAX(analysis_duration_ns(analysis), 1);
    if (table->source->is_dear)
        return MAX(time * SCANS_WORTH_A_COPY, 1);
    return MIN(threads * time + MAX_BLOCK_EVENTS / ((double)analysis->trace->events + 1), 1);
}

static int start_scan(sqlite3_vtab_cursor *base, int plan_number, const char *unused, int argc,
                      sqlite3_value **argv) {
    (void)unused;
    Cursor *cursor = (Cursor *)base;
    VirtualTable *table = (VirtualTable *)base->pVtab;
    PlanUse *use = table->plans->pdata[plan_number];
    end_scan(cursor);
    cursor->use = use;
    g_autoptr(GError) error = NULL;
    if (!use->copy && argc > 0 && use->scans >= SCANS_WORTH_A_COPY &&
        !(use->copy =
              indexed_copy_new(table->analysis, table->source, &use->plan, table->interrupted, &error))) {
        use->scans = 0;
        table->base.zErrMsg = sqlite3_mprintf("%s", error->message);
        return SQLITE_ERROR;
    }
    if (use->copy) {
        cursor->rows = indexed_copy_find(use->copy, argv);
    } else {
        cursor->selection = plan_narrow(&use->plan, table->source, table->analysis, argv, cursor->one_thread);
        cursor->rows = table->source->open(table->analysis, &cursor->selection);
        use->scans += share_scanned(table, &cursor->selection);
    }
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

static uint64_t hash_value(Value value, uint64_t seed) {
    if (value.type == VALUE_TEXT)
        return XXH3_64bits_withSeed(value.text, strlen(value.text), seed);
    return XXH3_64bits_withSeed(&value.integer, value.type == VALUE_NULL ? 0 : sizeof value.integer,
                                seed + value.type);
}

/* For an OR or an outer join, SQLite makes several scans and knows a row by its id in all of them. A row has
 * no number that every scan would agree on, so the id comes from its values and how many like it came before.
 */
static int read_row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id) {
    Cursor *cursor = (Cursor *)base;
    if (cursor->row_id == 0) {
        uint64_t hash = 0;
        for (size_t i = 0; i < ((VirtualTable *)base->pVtab)->source->column_count; i++) {
            if (plan_uses(&cursor->use->plan, i))
                hash = hash_value(cursor->rows->value(cursor->rows, (int)i), hash);
        }
        cursor->row_id = hash + ++*idmap_at(&cursor->equal_rows, hash);
    }
    *id = (sqlite3_int64)cursor->row_id;
    return SQLITE_OK;
}

void virtual_table_add(sqlite3 *connection, const char *schema, Analysis *analysis, const Source *source,
                       const gint *interrupted) {
    static const sqlite3_module module = {.xCreate = connect_table,
                                          .xConnect = connect_table,
                                          .xBestIndex = plan_scan,
                                          .xDisconnect = disconnect_table,
                                          .xDestroy = disconnect_table,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = start_scan,
                                          .xNext = next_row,
                                          .xEof = is_at_end,
                                          .xColumn = read_column,
                                          .xRowid = read_row_id};
    VirtualTable prototype = {.analysis = analysis, .source = source, .interrupted = interrupted};
    g_autofree char *name = g_strconcat(schema, ".", source->name, NULL);
    sqlite3_create_module_v2(connection, name, &module, g_memdup2(&prototype, sizeof prototype), g_free);
    char *create = sqlite3_mprintf("CREATE VIRTUAL TABLE %s.\"%w\" USING \"%w\"", schema, source->name, name);
    sqlite3_exec(connection, create, NULL, NULL, NULL);
    sqlite3_free(create);
}
