#include "render/layout.h"

#include "model/text.h"
#include "model/units.h"
#include "render/terminal.h"

enum {
    LINE_INDENT = 2,
    TABLE_INDENT = 4,
    COLUMN_GAP = 2,
    LONGEST_INNER_TEXT = 64,
    LONGEST_LAST_TEXT = 160,
    HEADER = -1 /* in place of a row */
};

typedef struct Grid {
    const Table *table;
    gssize rows;
    size_t indent;
    gboolean shortens;
} Grid;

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

static size_t append_cell(GString *out, const Grid *grid, gssize row, size_t column) {
    const Table *table = grid->table;
    if (row == HEADER)
        return terminal_append(out, table->columns[column].name);
    Value value = table_row(table, (size_t)row)[column];
    if (value.type != VALUE_TEXT)
        return terminal_append(out, number_text(value, table->columns[column].unit).text);
    if (!grid->shortens)
        return terminal_append(out, value.text);
    g_autofree char *text =
        text_shortened(value.text, column + 1 < table->column_count ? LONGEST_INNER_TEXT : LONGEST_LAST_TEXT);
    return terminal_append(out, text);
}

static void append_spaces(GString *out, size_t count) {
    memset(text_extend(out, count), ' ', count);
}

static void print_grid(FILE *out, const Grid *grid) {
    const Table *table = grid->table;
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GString) cell = g_string_new(NULL);
    g_autofree size_t *widths = g_new0(size_t, table->column_count);
    for (gssize row = HEADER; row < grid->rows; row++) {
        for (size_t column = 0; column < table->column_count; column++) {
            size_t width = append_cell(g_string_truncate(cell, 0), grid, row, column);
            widths[column] = MAX(widths[column], width);
        }
    }
    for (gssize row = HEADER; row < grid->rows; row++) {
        size_t spaces = grid->indent;
        g_string_truncate(line, 0);
        for (size_t column = 0; column < table->column_count; column++) {
            size_t padding = widths[column] - append_cell(g_string_truncate(cell, 0), grid, row, column);
            gboolean pads_left = table->columns[column].unit != UNIT_TEXT;
            append_spaces(line, spaces + (pads_left ? padding : 0));
            text_put_bytes(line, cell->str, cell->len);
            spaces = COLUMN_GAP + (pads_left ? 0 : padding);
        }
        gboolean dim = row == HEADER && terminal_has_colour(out);
        fprintf(out, dim ? STYLE_DIM "%s" STYLE_PLAIN "\n" : "%s\n", g_strchomp(line->str));
    }
}

void layout_print_table(FILE *out, const Table *table) {
    print_grid(out, &(Grid){.table = table, .rows = (gssize)table_row_count(table)});
}

static size_t rows_shown(const ReportItem *item) {
    return item->table ? MIN(table_row_count(item->table), item->rows_in_text) : 0;
}

gboolean layout_has_rows(const Report *report) {
    for (guint i = 0; i < report->items->len; i++) {
        const ReportItem *item = &g_array_index(report->items, ReportItem, i);
        if (rows_shown(item) > 0)
            return TRUE;
    }
    return FALSE;
}

static void print_titled_table(FILE *out, const ReportItem *item) {
    terminal_print_line(out, LINE_INDENT, NULL, item->text);
    print_grid(out, &(Grid){item->table, (gssize)rows_shown(item), TABLE_INDENT, TRUE});
    size_t hidden = table_row_count(item->table) - rows_shown(item);
    if (hidden > 0)
        fprintf(out, "%*sand %s more (--rows)\n", TABLE_INDENT, "", count_text((int64_t)hidden).text);
}

void layout_print_report(FILE *out, const Report *report) {
    g_autofree char *heading = g_ascii_strup(report->name, -1);
    terminal_print_line(out, 0, STYLE_BOLD, heading);
    const ReportItem *last = NULL;
    size_t tables = 0;
    for (guint i = 0; i < report->items->len; i++) {
        const ReportItem *item = &g_array_index(report->items, ReportItem, i);
        if (item->kind != ITEM_LINE && rows_shown(item) == 0)
            continue;
        if (item->table && report->is_brief && ++tables > report->most_tables)
            continue;
        if (last && (last->table || item->table))
            fputc('\n', out);
        if (item->table)
            print_titled_table(out, item);
        else
            terminal_print_line(out, LINE_INDENT, NULL, item->text);
        last = item;
    }
    if (!last)
        terminal_print_line(out, LINE_INDENT, NULL, "Nothing to show.");
}
