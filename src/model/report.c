#include "model/report.h"

enum {
    MOST_BRIEF_ROWS = 5
};

static void clear_item(void *data) {
    ReportItem *item = data;
    g_free(item->text);
    g_clear_pointer(&item->table, table_free);
}

Report *report_new(const char *name) {
    Report *report = g_new(Report, 1);
    *report = (Report){name, g_array_new(FALSE, FALSE, sizeof(ReportItem)), 0, FALSE, 0};
    g_array_set_clear_func(report->items, clear_item);
    return report;
}

void report_free(Report *report) {
    g_array_unref(report->items);
    g_free(report);
}

void report_line(Report *report, const char *format, ...) {
    va_list args;
    va_start(args, format);
    ReportItem item = {.kind = ITEM_LINE, .text = g_strdup_vprintf(format, args)};
    va_end(args);
    g_array_append_val(report->items, item);
}

void report_value(Report *report, const char *key, Value value) {
    ReportItem item = {.kind = ITEM_VALUE, .key = key, .value = value};
    if (value.type == VALUE_TEXT)
        item.value.text = item.text = g_strdup(value.text);
    g_array_append_val(report->items, item);
}

size_t report_rows(const Report *report, size_t usual_rows) {
    if (usual_rows > 0 && report->rows_asked > 0)
        return report->rows_asked;
    return report->is_brief ? MIN(usual_rows, MOST_BRIEF_ROWS) : usual_rows;
}

void report_table(Report *report, const char *key, const char *title, Table *table, size_t rows_in_text) {
    ReportItem item = {.kind = ITEM_TABLE,
                       .key = key,
                       .text = g_strdup(title),
                       .table = table,
                       .rows_in_text = report_rows(report, rows_in_text)};
    g_array_append_val(report->items, item);
}
