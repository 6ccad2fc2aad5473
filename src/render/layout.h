/* Tables and reports as text for people. */
#ifndef WEFT_RENDER_LAYOUT_H
#define WEFT_RENDER_LAYOUT_H

#include "model/report.h"

#include <stdio.h>

/* Aligned columns under their names, with numbers in their units and every text whole. */
void layout_print_table(FILE *out, const Table *table);

/* Whether any of its tables has a row for text to show. */
gboolean layout_has_rows(const Report *report);

/* Very long texts in its tables lose their middles. */
void layout_print_report(FILE *out, const Report *report);

#endif
