#include "render/terminal.h"

#include "model/units.h"

static gboolean is_control(gunichar c) {
    GUnicodeType type = g_unichar_type(c);
    gboolean reorders = (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return type == G_UNICODE_CONTROL || type == G_UNICODE_LINE_SEPARATOR ||
           type == G_UNICODE_PARAGRAPH_SEPARATOR || reorders;
}

size_t terminal_append(GString *out, const char *text) {
    size_t columns = 0;
    while (*text) {
        size_t plain = 0;
        while (text[plain] >= ' ' && text[plain] < 0x7f)
            plain++;
        g_string_append_len(out, text, (gssize)plain);
        columns += plain;
        if (!*(text += plain))
            break;
        gunichar c = g_utf8_get_char_validated(text, -1);
        if (!g_unichar_validate(c) || is_control(c)) {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
            columns += 4;
        } else {
            g_string_append_unichar(out, c);
            columns += g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
            text = g_utf8_next_char(text);
        }
    }
    return columns;
}

static ShortText number_text(Value value, Unit unit) {
    ShortText result = {"-"};
    int64_t integer = value.type == VALUE_INTEGER ? value.integer : 0;
    if (value.type == VALUE_REAL && unit == UNIT_SHARE)
        return share_text(value.real);
    if (value.type == VALUE_REAL)
        g_snprintf(result.text, sizeof result.text, unit == UNIT_REAL ? "%.3g" : "%.15g", value.real);
    if (value.type != VALUE_INTEGER)
        return result;
    switch (unit) {
    case UNIT_COUNT:
        return count_text(integer);
    case UNIT_TIME:
        return time_text(integer);
    case UNIT_DURATION:
        return duration_text(integer);
    case UNIT_BYTES:
        return bytes_text(integer);
    default:
        g_snprintf(result.text, sizeof result.text, "%" G_GINT64_FORMAT, integer);
        return result;
    }
}

/* Row -1 is the header. */
static size_t append_cell(GString *out, const Table *table, gssize row, size_t column) {
    if (row < 0)
        return terminal_append(out, table->columns[column].name);
    Value value = table_row(table, (size_t)row)[column];
    return terminal_append(
        out, value.type == VALUE_TEXT ? value.text : number_text(value, table->columns[column].unit).text);
}

void terminal_print_table(FILE *out, const Table *table, size_t most_rows, const char *indent) {
    gssize rows = (gssize)MIN(table_row_count(table), most_rows);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autofree size_t *widths = g_new0(size_t, table->column_count);
    for (gssize row = -1; row < rows; row++) {
        for (size_t column = 0; column < table->column_count; column++) {
            size_t width = append_cell(g_string_truncate(line, 0), table, row, column);
            widths[column] = MAX(widths[column], width);
        }
    }
    for (gssize row = -1; row < rows; row++) {
        g_string_assign(line, indent);
        for (size_t column = 0; column < table->column_count; column++) {
            gssize start = (gssize)line->len;
            size_t padding = widths[column] - append_cell(line, table, row, column);
            gssize padding_at = table->columns[column].unit == UNIT_TEXT ? -1 : start;
            g_autofree char *spaces = g_strnfill(padding, ' ');
            g_string_append(g_string_insert(line, padding_at, spaces), "  ");
        }
        fprintf(out, "%s\n", g_strchomp(line->str));
    }
}

static void print_line(FILE *out, const char *prefix, const char *text) {
    g_autoptr(GString) line = g_string_new(prefix);
    terminal_append(line, text);
    fprintf(out, "%s\n", line->str);
}

void terminal_print_report(FILE *out, const Report *report) {
    g_autofree char *heading = g_ascii_strup(report->name, -1);
    fprintf(out, "%s\n", heading);
    gboolean after_table = FALSE;
    for (guint i = 0; i < report->items->len; i++) {
        const ReportItem *item = &g_array_index(report->items, ReportItem, i);
        size_t rows = item->table ? table_row_count(item->table) : 0;
        if (item->kind == ITEM_LINE) {
            print_line(out, after_table ? "\n  " : "  ", item->text);
            after_table = FALSE;
        } else if (rows > 0 && item->rows_in_text > 0) {
            print_line(out, "\n  ", item->text);
            terminal_print_table(out, item->table, item->rows_in_text, "    ");
            if (rows > item->rows_in_text)
                fprintf(out, "    and %s more\n", count_text((int64_t)(rows - item->rows_in_text)).text);
            after_table = TRUE;
        }
    }
}
