/* SQL over a trace's tables. A database belongs to one thread, reads nothing but its trace and writes
 * nothing. */
#ifndef WEFT_QUERY_DATABASE_H
#define WEFT_QUERY_DATABASE_H

#include "analysis/analysis.h"
#include "model/table.h"

typedef struct Database Database;

/* Receives the result of each statement: its columns, its rows and its end. */
typedef struct ResultHandler {
    void (*begin)(void *context, const Column *columns, size_t column_count);
    gboolean (*row)(void *context, const Value *row); /* FALSE stops the statement */
    void (*end)(void *context);
    void *context;
} ResultHandler;

/* `analysis` must outlive it. */
Database *database_new(Analysis *analysis);
void database_free(Database *database);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Database, database_free)

/* Whether the text ends with a whole statement and its semicolon. */
gboolean sql_is_complete(const char *sql);

/* Makes the statement that is running, if any, fail soon. It is safe in a signal handler. */
void database_interrupt(Database *database);

/* Runs each statement in turn, up to the first that fails. Only those that change nothing are allowed. */
gboolean database_run(Database *database, const char *sql, const ResultHandler *handler, GError **error);

#endif
