/* Rows of typed values: what every analysis returns, so that text, JSON, CSV and SQL need no code for each.
 *
 * A Table holds its rows and owns their texts. For tables too long to hold, see analysis/sources.h.
 */
#ifndef WEFT_MODEL_TABLE_H
#define WEFT_MODEL_TABLE_H

#include "model/ranking.h"

/* What a column's numbers mean, which decides how text shows them. JSON, CSV and SQL give the bare number. */
typedef enum Unit {
    UNIT_TEXT,
    UNIT_ID,
    UNIT_COUNT,
    UNIT_TIME,     /* ns from the start of the trace */
    UNIT_DURATION, /* ns */
    UNIT_BYTES,
    UNIT_SHARE, /* a real, where 1 is 100% */
    UNIT_REAL
} Unit;

typedef struct Column {
    const char *name;
    Unit unit;
} Column;

typedef enum ValueType {
    VALUE_NULL,
    VALUE_INTEGER,
    VALUE_REAL,
    VALUE_TEXT
} ValueType;

typedef struct Value {
    ValueType type;
    union {
        int64_t integer;
        double real;
        const char *text; /* any bytes: whoever shows it makes it safe */
    };
} Value;

#define NULL_VALUE ((Value){.type = VALUE_NULL})

static inline Value integer_value(int64_t integer) {
    return (Value){.type = VALUE_INTEGER, .integer = integer};
}

static inline Value real_value(double real) {
    return (Value){.type = VALUE_REAL, .real = real};
}

static inline Value text_value(const char *text) {
    return text ? (Value){.type = VALUE_TEXT, .text = text} : NULL_VALUE;
}

static inline Value integer_if(gboolean known, int64_t integer) {
    return known ? integer_value(integer) : NULL_VALUE;
}

/* Rows that are worked out as they are read. The texts that `fill` gives last until its next call. */
typedef struct ComputedRows {
    size_t count;
    void (*fill)(void *context, size_t row, Value *values);
    void *context;
    GDestroyNotify free;
    int64_t (*weigh)(void *context, size_t row); /* if set, the table shows the heaviest first */
} ComputedRows;

typedef struct Table {
    const Column *columns; /* not owned */
    size_t column_count;
    GArray *values;
    GStringChunk *texts;
    ComputedRows computed;
    Ranking *ranking;
} Table;

Table *table_new(const Column *columns, size_t column_count);

/* A table that may be too long to hold. It can only be read, and a row lasts until the next is read. */
Table *table_new_computed(const Column *columns, size_t column_count, ComputedRows rows);

void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Copies a row and its texts. */
void table_add(Table *table, const Value *row);

#define TABLE_NEW(columns) table_new(columns, G_N_ELEMENTS(columns))
#define TABLE_ADD(table, ...) \
    do { \
        const Value table_row_[] = {__VA_ARGS__}; \
        g_assert(G_N_ELEMENTS(table_row_) == (table)->column_count); \
        table_add(table, table_row_); \
    } while (0)

static inline size_t table_row_count(const Table *table) {
    return table->computed.fill ? table->computed.count : table->values->len / table->column_count;
}

static inline Value *table_row(const Table *table, size_t row) {
    if (!table->computed.fill)
        return &g_array_index(table->values, Value, row * table->column_count);
    table->computed.fill(table->computed.context, table->ranking ? ranking_at(table->ranking, row) : row,
                         &g_array_index(table->values, Value, 0));
    return &g_array_index(table->values, Value, 0);
}

/* Sorts by a numeric column, largest first, nulls last, and ties in their present order. */
void table_sort_descending(Table *table, size_t column);

#endif
