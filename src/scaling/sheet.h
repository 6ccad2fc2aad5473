/* A table of text as spreadsheets save it: any usual separator, titles above the header, blank rows, and
 * numbers with a decimal comma or with their digits in groups. */
#ifndef WEFT_SCALING_SHEET_H
#define WEFT_SCALING_SHEET_H

#include <glib.h>

typedef struct SheetRow {
    size_t line;
    guint first; /* in Sheet.cells */
    guint count;
} SheetRow;

typedef struct Sheet {
    GStringChunk *texts;
    GPtrArray *cells;
    GArray *rows; /* of SheetRow: the header, and then the data */
    char separator;
    char decimal_mark; /* 0 if nothing shows it */
} Sheet;

/* The text is UTF-8. `decimal_mark` may be 0. */
Sheet *sheet_parse(const char *text, char decimal_mark, GError **error);
void sheet_free(Sheet *sheet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sheet, sheet_free)

static inline const SheetRow *sheet_row(const Sheet *sheet, guint row) {
    return &g_array_index(sheet->rows, SheetRow, row);
}

/* Without the space around it; "" past the end of the row. */
static inline const char *sheet_cell(const Sheet *sheet, guint row, guint column) {
    return column < sheet_row(sheet, row)->count ? sheet->cells->pdata[sheet_row(sheet, row)->first + column]
                                                 : "";
}

/* With either decimal mark. */
gboolean looks_like_number(const char *cell);

/* Fails where the cell is no number, or could be two. */
gboolean sheet_number(const Sheet *sheet, guint row, guint column, double *number, GError **error);

#endif
