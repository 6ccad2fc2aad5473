/* The tables and their columns, in words for people. Free each text. */
#ifndef WEFT_QUERY_SCHEMA_H
#define WEFT_QUERY_SCHEMA_H

#include "analysis/sources.h"

/* Every table's source, ended by a null. */
const Source *const *schema_sources(void);

/* "threads, spans, ..." */
char *schema_table_names(void);

/* "notes(thread, time, ...)" for each table that `text` names, or for all if it is null. */
char *schema_columns(const char *text, const char *separator);

#endif
