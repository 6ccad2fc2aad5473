#include "render/json.h"

#include "model/text.h"
#include "render/terminal.h"

#include <math.h>

/* How many bytes at `at` make a character that could act in a terminal or end an HTML script, or 0. */
static size_t active_bytes(const char *at, const char *end) {
    if (*at == '<')
        return at + 1 < end && (at[1] == '/' || at[1] == '!');
    if ((unsigned char)*at < 0x7f)
        return 0;
    gunichar c = g_utf8_get_char_validated(at, end - at);
    return g_unichar_validate(c) && terminal_is_control(c) ? (size_t)(g_utf8_next_char(at) - at) : 0;
}

/* yajl escapes only what JSON demands. All that is escaped here can only be inside a string. */
static void print(void *out, const char *text, size_t length) {
    for (const char *end = text + length; text < end;) {
        size_t active = active_bytes(text, end);
        if (active)
            fprintf(out, "\\u%04x", g_utf8_get_char(text));
        else
            putc_unlocked(*text, out);
        text += active ?: 1;
    }
}

yajl_gen json_new(FILE *out) {
    yajl_gen json = yajl_gen_alloc(NULL);
    yajl_gen_config(json, yajl_gen_print_callback, print, out);
    yajl_gen_config(json, yajl_gen_beautify, 1);
    yajl_gen_config(json, yajl_gen_indent_string, "  ");
    return json;
}

void json_text(yajl_gen json, const char *text) {
    size_t ascii = 0;
    while ((signed char)text[ascii] > 0)
        ascii++;
    g_autofree char *valid = text[ascii] ? g_utf8_make_valid(text, -1) : NULL;
    yajl_gen_string(json, (const unsigned char *)(valid ?: text), valid ? strlen(valid) : ascii);
}

ShortText real_text(double real) {
    if (real == 0 && !signbit(real)) /* as most shares in a long table are */
        return (ShortText){"0"};
    ShortText result;
    g_ascii_formatd(result.text, sizeof result.text, "%.15g", real);
    if (g_ascii_strtod(result.text, NULL) != real)
        g_ascii_formatd(result.text, sizeof result.text, "%.17g", real);
    return result;
}

void json_value(yajl_gen json, Value value) {
    if (value.type == VALUE_INTEGER && value.integer >= 0) {
        ShortText digits;
        size_t count = digit_count((uint64_t)value.integer);
        write_digits(digits.text, (uint64_t)value.integer, count);
        yajl_gen_number(json, digits.text, count);
    } else if (value.type == VALUE_INTEGER) {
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
