#include "query/indexed_copy.h"

#include "model/error.h"

struct IndexedCopy {
    const Source *source;
    Plan plan;
    sqlite3 *connection;
    char *lookup_sql;
    sqlite3_stmt *spare_lookup;
    gboolean failed;
};

typedef struct FoundRows {
    Rows rows;
    IndexedCopy *copy;
    sqlite3_stmt *lookup;
} FoundRows;

Value statement_value(sqlite3_stmt *statement, int column) {
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL:
        return NULL_VALUE;
    case SQLITE_INTEGER:
        return integer_value(sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT:
        return real_value(sqlite3_column_double(statement, column));
    default:
        return text_value((const char *)sqlite3_column_text(statement, column));
    }
}

static void bind_value(sqlite3_stmt *statement, int position, Value value) {
    if (value.type == VALUE_INTEGER)
        sqlite3_bind_int64(statement, position, value.integer);
    else if (value.type == VALUE_REAL)
        sqlite3_bind_double(statement, position, value.real);
    else if (value.type == VALUE_TEXT)
        sqlite3_bind_text(statement, position, value.text, -1, SQLITE_TRANSIENT);
    else
        sqlite3_bind_null(statement, position);
}

/* `prefix` and a number for each column, from 1. */
static char *numbered_list(const char *opening, const char *prefix, size_t count) {
    GString *sql = g_string_new(opening);
    for (size_t i = 1; i <= count; i++)
        g_string_append_printf(sql, "%s%zu%s", prefix, i, i < count ? "," : ")");
    return g_string_free(sql, FALSE);
}

static gboolean execute(IndexedCopy *copy, const char *sql) {
    return sqlite3_exec(copy->connection, sql, NULL, NULL, NULL) == SQLITE_OK;
}

/* The columns have no type, so that every value comes back as it went in. */
static gboolean copy_rows(IndexedCopy *copy, Analysis *analysis) {
    size_t count = copy->source->column_count;
    g_autofree char *create = numbered_list(
        "PRAGMA journal_mode = OFF; PRAGMA cache_size = -32768; BEGIN; CREATE TABLE copy(", "c", count);
    g_autofree char *insert = numbered_list("INSERT INTO copy VALUES(", "?", count);
    sqlite3_stmt *statement = NULL;
    gboolean going = execute(copy, create) &&
                     sqlite3_prepare_v2(copy->connection, insert, -1, &statement, NULL) == SQLITE_OK;
    Rows *rows = copy->source->open(analysis, &analysis->selection);
    while (going && rows->next(rows)) {
        for (size_t i = 0; i < count; i++) {
            if (plan_uses(&copy->plan, i))
                bind_value(statement, (int)i + 1, rows->value(rows, (int)i));
        }
        going = sqlite3_step(statement) == SQLITE_DONE && sqlite3_reset(statement) == SQLITE_OK;
    }
    rows->free(rows);
    sqlite3_finalize(statement);
    return going;
}

/* An index serves a range only after all of its equalities. */
static gboolean add_index(IndexedCopy *copy) {
    static const char *const operators[] = {[EQUALS] = "=", [AT_LEAST] = ">=", [AT_MOST] = "<="};
    g_autoptr(GString) index = g_string_new("CREATE INDEX by_limits ON copy(");
    GString *lookup = g_string_new("SELECT * FROM copy WHERE 1");
    for (Comparison comparison = EQUALS; comparison <= AT_MOST; comparison++) {
        for (size_t i = 0; i < copy->plan.limit_count; i++) {
            Limit limit = copy->plan.limits[i];
            if (limit.comparison != comparison)
                continue;
            g_string_append_printf(index, "c%d,", limit.column + 1);
            g_string_append_printf(lookup, " AND c%d %s ?%zu", limit.column + 1, operators[comparison],
                                   i + 1);
        }
    }
    copy->lookup_sql = g_string_free(lookup, FALSE);
    index->str[index->len - 1] = ')';
    return execute(copy, index->str);
}

static int is_interrupted(void *interrupted) {
    return g_atomic_int_get((const gint *)interrupted);
}

IndexedCopy *indexed_copy_new(Analysis *analysis, const Source *source, const Plan *plan,
                              const gint *interrupted, GError **error) {
    enum {
        INSTRUCTIONS_BETWEEN_CHECKS = 10000
    };
    IndexedCopy *copy = g_new(IndexedCopy, 1);
    *copy = (IndexedCopy){.source = source, .plan = *plan};
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2("", &copy->connection, flags, NULL) == SQLITE_OK) {
        sqlite3_progress_handler(copy->connection, INSTRUCTIONS_BETWEEN_CHECKS, is_interrupted,
                                 (void *)interrupted);
        if (copy_rows(copy, analysis) && add_index(copy))
            return copy;
    }
    g_set_error(error, WEFT_ERROR, ERROR_FAILED,
                "cannot index %s for a join: %s; narrow it with --from and --to, or set TMPDIR to a roomier "
                "directory",
                source->name, sqlite3_errmsg(copy->connection));
    indexed_copy_free(copy);
    return NULL;
}

void indexed_copy_free(IndexedCopy *copy) {
    sqlite3_finalize(copy->spare_lookup);
    sqlite3_close(copy->connection);
    g_free(copy->lookup_sql);
    g_free(copy);
}

gboolean indexed_copy_failed(const IndexedCopy *copy) {
    return copy->failed;
}

static gboolean next_found(Rows *base) {
    FoundRows *rows = (FoundRows *)base;
    int status = sqlite3_step(rows->lookup);
    rows->copy->failed |= status != SQLITE_ROW && status != SQLITE_DONE;
    return status == SQLITE_ROW;
}

static Value found_value(Rows *base, int column) {
    return statement_value(((FoundRows *)base)->lookup, column);
}

static void free_found(Rows *base) {
    FoundRows *rows = (FoundRows *)base;
    sqlite3_reset(rows->lookup);
    sqlite3_finalize(rows->copy->spare_lookup);
    rows->copy->spare_lookup = rows->lookup;
    g_free(rows);
}

Rows *indexed_copy_find(IndexedCopy *copy, sqlite3_value **values) {
    FoundRows *rows = g_new(FoundRows, 1);
    *rows = (FoundRows){{next_found, found_value, free_found}, copy, g_steal_pointer(&copy->spare_lookup)};
    if (!rows->lookup)
        sqlite3_prepare_v2(copy->connection, copy->lookup_sql, -1, &rows->lookup, NULL);
    /* Each value is converted as a comparison with the column in the virtual table would convert it. */
    for (size_t i = 0; i < copy->plan.limit_count; i++) {
        if (copy->source->columns[copy->plan.limits[i].column].unit == UNIT_TEXT) {
            bind_value(rows->lookup, (int)i + 1, text_value((const char *)sqlite3_value_text(values[i])));
        } else {
            sqlite3_value_numeric_type(values[i]);
            sqlite3_bind_value(rows->lookup, (int)i + 1, values[i]);
        }
    }
    return &rows->rows;
}
