/* Shows a Source to SQLite, and turns a query's limits on thread and time into a narrower selection. */
#ifndef WEFT_QUERY_VIRTUAL_TABLE_H
#define WEFT_QUERY_VIRTUAL_TABLE_H

#include "analysis/sources.h"

#include <sqlite3.h>

void virtual_table_add(sqlite3 *connection, Analysis *analysis, const Source *source);

#endif
