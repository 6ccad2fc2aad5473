/* A section of a report as data: sentences, named values and tables, for any renderer to show. */
#ifndef WEFT_MODEL_REPORT_H
#define WEFT_MODEL_REPORT_H

#include "model/table.h"

typedef enum ItemKind {
    ITEM_LINE,
    ITEM_VALUE,
    ITEM_TABLE
} ItemKind;

typedef struct ReportItem {
    ItemKind kind;
    const char *key; /* its name in JSON; static */
    char *text;      /* a line, a table's title or a value's text */
    Value value;
    Table *table;
    size_t rows_in_text;
} ReportItem;

typedef struct Report {
    const char *name; /* static */
    GArray *items;
    size_t rows_asked;  /* how many rows the user wants of each table in text, or 0 */
    gboolean is_brief;  /* it is one of many, so its tables are kept short */
    size_t most_tables; /* that text shows of a brief one */
} Report;

Report *report_new(const char *name);
void report_free(Report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)

/* A sentence or two for people. JSON lists these under "text". */
void report_line(Report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A value for scripts, which text does not show. */
void report_value(Report *report, const char *key, Value value);

/* How many rows text will show of a table that usually shows this many. */
size_t report_rows(const Report *report, size_t usual_rows);

/* Takes over the table. Text shows its first rows under `title`, and nothing if it is empty or `rows_in_text`
 * is 0. A table without a key is for text alone. */
void report_table(Report *report, const char *key, const char *title, Table *table, size_t rows_in_text);

#endif
