#include "scaling/sheet.h"

#include "model/error.h"

#include <csv.h>

enum {
    LONGEST_NUMBER = 63,
    MOST_TITLE_ROWS = 1000
};

/* The length of the mark between groups of digits that starts here, or 0. */
static size_t grouping_at(const char *text, char decimal_mark) {
    static const char *const marks[] = {" ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"};
    for (size_t i = 0; i < G_N_ELEMENTS(marks) && *text; i++) {
        if (g_str_has_prefix(text, marks[i]))
            return strlen(marks[i]);
    }
    return *text == (decimal_mark == ',' ? '.' : ',');
}

static gboolean parse_number(const char *cell, char decimal_mark, double *number) {
    static const char digits[] = "0123456789";
    char plain[LONGEST_NUMBER + 1];
    char *to = plain;
    if (strlen(cell) > LONGEST_NUMBER)
        return FALSE;
    size_t sign = g_str_has_prefix(cell, "\u2212") ? strlen("\u2212") : *cell == '-' || *cell == '+';
    if (sign && *cell != '+')
        *to++ = '-';
    cell += sign;
    size_t length = strspn(cell, digits);
    if (length == 0 && (*cell != decimal_mark || !g_ascii_isdigit(cell[1])))
        return FALSE;
    gboolean may_group = length > 0 && length <= 3 && *cell != '0';
    to = mempcpy(to, cell, length);
    cell += length;
    for (size_t mark;
         may_group && (mark = grouping_at(cell, decimal_mark)) && strspn(cell + mark, digits) == 3;
         cell += mark + 3)
        to = mempcpy(to, cell + mark, 3);
    if (*cell && *cell != decimal_mark && g_ascii_tolower(*cell) != 'e')
        return FALSE;
    g_strlcpy(to, cell, sizeof plain - (size_t)(to - plain));
    if (*to == decimal_mark)
        *to = '.';
    *number = g_ascii_strtod(plain, &to);
    return !*to;
}

gboolean looks_like_number(const char *cell) {
    double number;
    return parse_number(cell, '.', &number) || parse_number(cell, ',', &number);
}

gboolean sheet_number(const Sheet *sheet, guint row, guint column, double *number, GError **error) {
    const char *cell = sheet_cell(sheet, row, column);
    size_t line = sheet_row(sheet, row)->line;
    double other;
    if (!parse_number(cell, sheet->decimal_mark ? sheet->decimal_mark : '.', number))
        return fail(error, "line %zu: '%.40s' under '%s' is not a number%s", line, cell,
                    sheet_cell(sheet, 0, column),
                    looks_like_number(cell) ? " with the decimal mark that the others have" : "");
    /* Where commas part the cells, a point is the decimal mark unless something shows otherwise. */
    gboolean is_settled = sheet->decimal_mark || (sheet->separator != ';' && !strchr(cell, ','));
    if (!is_settled && parse_number(cell, ',', &other) && other != *number)
        return fail(
            error,
            "line %zu: '%s' could be %.15g or %.15g; say which mark is the decimal one, with --decimal", line,
            cell, *number, other);
    return TRUE;
}

static char shown_decimal_mark(const Sheet *sheet) {
    for (guint i = sheet_row(sheet, 1)->first; i < sheet->cells->len; i++) {
        const char *cell = sheet->cells->pdata[i];
        double number;
        gboolean fits_point = strpbrk(cell, ".,") && parse_number(cell, '.', &number);
        gboolean fits_comma = strpbrk(cell, ".,") && parse_number(cell, ',', &number);
        if (fits_point != fits_comma)
            return fits_point ? '.' : ',';
    }
    return 0;
}

typedef struct Filling {
    Sheet *sheet;
    SheetRow row;
    size_t line;
    gboolean has_data;
} Filling;

static void add_cell(void *bytes, size_t size, void *context) {
    Filling *filling = context;
    char *cell = g_strstrip(g_string_chunk_insert_len(filling->sheet->texts, bytes ?: "", (gssize)size));
    g_ptr_array_add(filling->sheet->cells, cell);
    if (*cell)
        filling->row.count = filling->sheet->cells->len - filling->row.first;
    for (size_t i = 0; i < size; i++)
        filling->line += ((const char *)bytes)[i] == '\n';
}

static gboolean repeats_header(const Sheet *sheet, guint row) {
    for (guint column = 0; column < sheet_row(sheet, 0)->count; column++) {
        if (!g_str_equal(sheet_cell(sheet, row, column), sheet_cell(sheet, 0, column)))
            return FALSE;
    }
    return TRUE;
}

static guint count_numbers(const Sheet *sheet, guint row) {
    guint numbers = 0;
    for (guint column = 0; column < sheet_row(sheet, row)->count && numbers < 2; column++)
        numbers += looks_like_number(sheet_cell(sheet, row, column));
    return numbers;
}

static gboolean gives_units(const Sheet *sheet, guint row) {
    for (guint column = 0; column < sheet_row(sheet, row)->count; column++) {
        const char *cell = sheet_cell(sheet, row, column);
        if (*cell && *cell != '(' && *cell != '[' &&
            !g_strv_contains(
                (const char *[]){"-", "s", "ms", "us", "\u00b5s", "ns", "%", "B", "kB", "MB", NULL}, cell))
            return FALSE;
    }
    return TRUE;
}

/* The header is the last row without numbers, other than one of units. What is above it are titles. */
static gboolean find_header(Sheet *sheet) {
    for (guint row = sheet->rows->len; row-- > 0;) {
        if (count_numbers(sheet, row) > 0)
            continue;
        if (row == 0 || !gives_units(sheet, row)) {
            g_array_remove_range(sheet->rows, 0, row);
            return TRUE;
        }
        g_array_remove_index(sheet->rows, row);
    }
    g_array_set_size(sheet->rows, 0);
    return FALSE;
}

static void end_row(G_GNUC_UNUSED int ending, void *context) {
    Filling *filling = context;
    Sheet *sheet = filling->sheet;
    guint index = g_array_append_val(sheet->rows, filling->row)->len - 1;
    guint filled = 0;
    for (guint column = 0; column < filling->row.count; column++)
        filled += *sheet_cell(sheet, index, column) != 0;
    gboolean is_remark = filled < 2 || (filling->has_data && *sheet_cell(sheet, index, 0) == '#');
    if (is_remark || (filling->has_data && repeats_header(sheet, index)))
        g_array_set_size(sheet->rows, index);
    else if (!filling->has_data && count_numbers(sheet, index) == 2)
        filling->has_data = find_header(sheet);
    filling->row = (SheetRow){++filling->line, sheet->cells->len};
}

static int is_space(unsigned char byte) {
    return byte == ' ';
}

static Sheet *parse_with(const char *text, char separator) {
    g_autoptr(Sheet) sheet = g_new(Sheet, 1);
    *sheet = (Sheet){g_string_chunk_new(1 << 16), g_ptr_array_new(),
                     g_array_new(FALSE, FALSE, sizeof(SheetRow)), separator};
    Filling filling = {sheet, {.line = 1}, 1};
    struct csv_parser parser;
    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_space_func(&parser, is_space);
    for (size_t size;
         (size = strnlen(text, 1 << 16)) > 0 && (filling.has_data || filling.line < MOST_TITLE_ROWS);
         text += size)
        csv_parse(&parser, text, size, add_cell, end_row, &filling);
    csv_fini(&parser, add_cell, end_row, &filling);
    csv_free(&parser);
    return filling.has_data ? g_steal_pointer(&sheet) : NULL;
}

Sheet *sheet_parse(const char *text, char decimal_mark, GError **error) {
    /* The comma comes last, since it may also be inside the numbers. */
    for (const char *separator = ";\t|,"; *separator; separator++) {
        Sheet *sheet = strchr(text, *separator) ? parse_with(text, *separator) : NULL;
        if (sheet) {
            sheet->decimal_mark = (char)(decimal_mark ? decimal_mark : shown_decimal_mark(sheet));
            return sheet;
        }
    }
    g_set_error_literal(error, WEFT_ERROR, ERROR_FAILED,
                        "it is neither in a format of Extra-P nor a table; a table needs a row of names, "
                        "such as p,time, above rows of numbers");
    return NULL;
}

void sheet_free(Sheet *sheet) {
    g_string_chunk_free(sheet->texts);
    g_ptr_array_unref(sheet->cells);
    g_array_unref(sheet->rows);
    g_free(sheet);
}
