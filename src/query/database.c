#include "query/database.h"

#include "model/error.h"
#include "query/virtual_table.h"

struct Database {
    sqlite3 *connection;
};

Database *database_new(Analysis *analysis) {
    static const Source *const sources[] = {
#define X(name) &name##_source,
        SOURCES(X)
#undef X
    };
    Database *database = g_new0(Database, 1);
    sqlite3_open_v2(":memory:", &database->connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    sqlite3_limit(database->connection, SQLITE_LIMIT_ATTACHED, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        if (sources[i])
            virtual_table_add(database->connection, analysis, sources[i]);
    }
    return database;
}

void database_free(Database *database) {
    sqlite3_close(database->connection);
    g_free(database);
}

static Value value_of(sqlite3_stmt *statement, int column) {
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

static gboolean run_statement(sqlite3_stmt *statement, const ResultHandler *handler) {
    int status = sqlite3_step(statement);
    int count = sqlite3_column_count(statement);
    if (count == 0 || (status != SQLITE_ROW && status != SQLITE_DONE))
        return status == SQLITE_DONE;
    g_autofree Column *columns = g_new(Column, count);
    g_autofree Value *row = g_new(Value, count);
    for (int i = 0; i < count; i++)
        columns[i] = (Column){sqlite3_column_name(statement, i), UNIT_ID};
    handler->begin(handler->context, columns, (size_t)count);
    while (status == SQLITE_ROW) {
        for (int i = 0; i < count; i++)
            row[i] = value_of(statement, i);
        status = handler->row(handler->context, row) ? sqlite3_step(statement) : SQLITE_DONE;
    }
    handler->end(handler->context);
    return status == SQLITE_DONE;
}

gboolean database_run(Database *database, const char *sql, const ResultHandler *handler, GError **error) {
    gboolean done = TRUE;
    while (done && *sql) {
        sqlite3_stmt *statement = NULL;
        done = sqlite3_prepare_v2(database->connection, sql, -1, &statement, &sql) == SQLITE_OK &&
               (!statement || run_statement(statement, handler));
        if (!done)
            g_set_error(error, WEFT_ERROR, ERROR_FAILED, "SQL: %s", sqlite3_errmsg(database->connection));
        sqlite3_finalize(statement);
    }
    return done;
}
