#include "model/table.h"

#include "model/search.h"

#include <math.h>

Table *table_new(const Column *columns, size_t column_count) {
    Table *table = g_new(Table, 1);
    *table = (Table){
        columns, column_count, g_array_new(FALSE, FALSE, sizeof(Value)), g_string_chunk_new(4096), {0}};
    return table;
}

Table *table_new_computed(const Column *columns, size_t column_count, ComputedRows rows) {
    Table *table = table_new(columns, column_count);
    g_array_set_size(table->values, (guint)column_count);
    table->computed = rows;
    if (rows.weigh)
        table->ranking = g_memdup2(&(Ranking){rows.count, rows.weigh, rows.context}, sizeof(Ranking));
    return table;
}

void table_free(Table *table) {
    if (table->computed.free)
        table->computed.free(table->computed.context);
    if (table->ranking)
        ranking_clear(table->ranking);
    g_free(table->ranking);
    g_array_unref(table->values);
    g_string_chunk_free(table->texts);
    g_free(table);
}

void table_add(Table *table, const Value *row) {
    g_array_append_vals(table->values, row, (guint)table->column_count);
    Value *copy = table_row(table, table_row_count(table) - 1);
    for (size_t i = 0; i < table->column_count; i++) {
        if (copy[i].type == VALUE_TEXT)
            copy[i].text = g_string_chunk_insert(table->texts, copy[i].text);
    }
}

static double magnitude(const Value *value) {
    return value->type == VALUE_INTEGER ? (double)value->integer
           : value->type == VALUE_REAL  ? value->real
                                        : -INFINITY;
}

static int compare_descending(const void *a, const void *b, void *column) {
    double first = magnitude((const Value *)a + GPOINTER_TO_SIZE(column));
    double second = magnitude((const Value *)b + GPOINTER_TO_SIZE(column));
    return COMPARE(second, first);
}

void table_sort_descending(Table *table, size_t column) {
    g_qsort_with_data(table->values->data, (int)table_row_count(table), sizeof(Value) * table->column_count,
                      compare_descending, GSIZE_TO_POINTER(column));
}
