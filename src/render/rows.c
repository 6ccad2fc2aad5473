#include "render/rows.h"

#include "render/json.h"
#include "render/terminal.h"

#include <csv.h>

enum {
    ROWS_PER_PAGE = 10000 /* aligned together, under one header */
};

struct RowPrinter {
    FILE *out;
    RowFormat format;
    Table *page; /* holds rows only for ROWS_TABLE */
    Column *page_columns;
    gboolean printed_page;
    yajl_gen json;
    GString *text;
};

/* A spreadsheet would run text that starts like a formula, and a terminal would obey its controls. */
static void print_csv_text(RowPrinter *printer, const char *text) {
    const char *first = text + strspn(text, " ");
    g_string_assign(printer->text, *first && strchr("=+-@", *first) ? "'" : "");
    terminal_append(printer->text, text);
    if (strpbrk(printer->text->str, ",;\"") || !*text || *text == ' ')
        csv_fwrite(printer->out, printer->text->str, printer->text->len);
    else
        fputs(printer->text->str, printer->out);
}

static void print_csv_row(RowPrinter *printer, const Value *row) {
    for (size_t i = 0; i < printer->page->column_count; i++) {
        if (i > 0)
            fputc(',', printer->out);
        if (!row || row[i].type == VALUE_TEXT)
            print_csv_text(printer, row ? row[i].text : printer->page->columns[i].name);
        else if (row[i].type == VALUE_INTEGER)
            fprintf(printer->out, "%" G_GINT64_FORMAT, row[i].integer);
        else if (row[i].type == VALUE_REAL)
            fputs(real_text(row[i].real).text, printer->out);
    }
    fputc('\n', printer->out);
}

RowPrinter *row_printer_new(FILE *out, RowFormat format, const Column *columns, size_t column_count) {
    RowPrinter *printer = g_new(RowPrinter, 1);
    *printer = (RowPrinter){.out = out,
                            .format = format,
                            .page_columns = g_memdup2(columns, column_count * sizeof *columns),
                            .text = g_string_new(NULL)};
    printer->page = table_new(printer->page_columns, column_count);
    if (format == ROWS_CSV)
        print_csv_row(printer, NULL);
    if (format == ROWS_JSON)
        yajl_gen_array_open(printer->json = json_new(out));
    return printer;
}

static void print_page(RowPrinter *printer) {
    terminal_print_table(printer->out, printer->page, SIZE_MAX, "");
    g_array_set_size(printer->page->values, 0);
    g_string_chunk_clear(printer->page->texts);
    printer->printed_page = TRUE;
}

void row_printer_add(RowPrinter *printer, const Value *row) {
    Table *page = printer->page;
    if (printer->format == ROWS_CSV) {
        print_csv_row(printer, row);
    } else if (printer->format == ROWS_JSON) {
        json_row(printer->json, page->columns, page->column_count, row);
    } else {
        for (size_t i = 0; i < page->column_count; i++) {
            if (row[i].type == VALUE_TEXT)
                printer->page_columns[i].unit = UNIT_TEXT;
        }
        table_add(page, row);
        if (table_row_count(page) == ROWS_PER_PAGE)
            print_page(printer);
    }
}

void row_printer_finish(RowPrinter *printer) {
    if (printer->format == ROWS_TABLE && (table_row_count(printer->page) > 0 || !printer->printed_page))
        print_page(printer);
    if (printer->format == ROWS_JSON) {
        yajl_gen_array_close(printer->json);
        yajl_gen_free(printer->json);
    }
    table_free(printer->page);
    g_free(printer->page_columns);
    g_string_free(printer->text, TRUE);
    g_free(printer);
}
