/* Prints a series of reports to standard output: as text with a blank line between, or as one JSON object. */
#ifndef WEFT_CLI_PRINTER_H
#define WEFT_CLI_PRINTER_H

#include "render/json.h"

typedef struct Printer {
    yajl_gen json; /* null for text */
    gboolean has_text;
} Printer;

Printer printer_begin(gboolean as_json);
void printer_add(Printer *printer, const Report *report);
void printer_end(Printer *printer);

#endif
