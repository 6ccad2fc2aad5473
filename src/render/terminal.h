/* Text for terminals. A trace's names may hold any bytes, and none of them may act as a control. */
#ifndef WEFT_RENDER_TERMINAL_H
#define WEFT_RENDER_TERMINAL_H

#include "model/report.h"

#include <stdio.h>

/* Appends text with controls and broken UTF-8 spelled out, as \x1b. Returns how many columns it takes. */
size_t terminal_append(GString *out, const char *text);

/* Aligned columns under their names, with numbers in their units. */
void terminal_print_table(FILE *out, const Table *table, size_t most_rows, const char *indent);

void terminal_print_report(FILE *out, const Report *report);

#endif
