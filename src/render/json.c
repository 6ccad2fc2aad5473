#include "render/json.h"

#include <math.h>

static void print(void *out, const char *text, size_t length) {
    fwrite_unlocked(text, 1, length, out);
}

yajl_gen json_new(FILE *out) {
    yajl_gen json = yajl_gen_alloc(NULL);
    yajl_gen_config(json, yajl_gen_print_callback, print, out);
    yajl_gen_config(json, yajl_gen_beautify, 1);
    yajl_gen_config(json, yajl_gen_indent_string, "  ");
    return json;
}

void json_text(yajl_gen json, const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    yajl_gen_string(json, (const unsigned char *)valid, strlen(valid));
}

ShortText real_text(double real) {
    ShortText result;
    g_ascii_formatd(result.text, sizeof result.text, "%.15g", real);
    if (g_ascii_strtod(result.text, NULL) != real)
        g_ascii_formatd(result.text, sizeof result.text, "%.17g", real);
    return result;
}

void json_value(yajl_gen json, Value value) {
    if (value.type == VALUE_INTEGER) {
        yajl_gen_integer(json, value.integer);
    } else if (value.type == VALUE_REAL && isfinite(value.real)) {
        ShortText number = real_text(value.real);
        yajl_gen_number(json, number.text, strlen(number.text));
    } else if (value.type == VALUE_TEXT) {
        json_text(json, value.text);
    } else {
        yajl_gen_null(json);
    }
}

void json_row(yajl_gen json, const Column *columns, size_t column_count, const Value *row) {
    yajl_gen_map_open(json);
    for (size_t i = 0; i < column_count; i++) {
        json_text(json, columns[i].name);
        json_value(json, row[i]);
    }
    yajl_gen_map_close(json);
}

static void json_table(yajl_gen json, const Table *table) {
    yajl_gen_array_open(json);
    for (size_t row = 0; row < table_row_count(table); row++)
        json_row(json, table->columns, table->column_count, table_row(table, row));
    yajl_gen_array_close(json);
}

void json_report(yajl_gen json, const Report *report) {
    const ReportItem *items = (const ReportItem *)report->items->data;
    json_text(json, report->name);
    yajl_gen_map_open(json);
    for (guint i = 0; i < report->items->len; i++) {
        if (items[i].kind == ITEM_LINE || !items[i].key)
            continue;
        json_text(json, items[i].key);
        if (items[i].kind == ITEM_VALUE)
            json_value(json, items[i].value);
        else
            json_table(json, items[i].table);
    }
    json_text(json, "text");
    yajl_gen_array_open(json);
    for (guint i = 0; i < report->items->len; i++) {
        if (items[i].kind == ITEM_LINE)
            json_text(json, items[i].text);
    }
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
}
