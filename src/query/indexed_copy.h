/* A copy of the columns that a plan uses, indexed by those that it limits, so that the inner loop of a join
 * need not scan the trace again for each outer row. SQLite makes no such index for a virtual table.
 *
 * The copy is a private temporary database, which spills to a file without a name once it outgrows its cache.
 */
#ifndef WEFT_QUERY_INDEXED_COPY_H
#define WEFT_QUERY_INDEXED_COPY_H

#include "query/plan.h"

typedef struct IndexedCopy IndexedCopy;

/* `source` must outlive it. It gives up, with an error, if `interrupted` becomes true. */
IndexedCopy *indexed_copy_new(Analysis *analysis, const Source *source, const Plan *plan,
                              const gint *interrupted, GError **error);
void indexed_copy_free(IndexedCopy *copy);

/* The rows that meet the plan's limits with these values. They must be freed before the copy. */
Rows *indexed_copy_find(IndexedCopy *copy, sqlite3_value **values);

/* Whether reading it has gone wrong, so that rows may have been missed. */
gboolean indexed_copy_failed(const IndexedCopy *copy);

/* A column of a statement's current row. A text lasts until its next step. */
Value statement_value(sqlite3_stmt *statement, int column);

#endif
