#include "cli/printer.h"

#include "render/layout.h"

Printer printer_begin(gboolean as_json) {
    Printer printer = {as_json ? json_new(stdout) : NULL};
    if (printer.json)
        yajl_gen_map_open(printer.json);
    return printer;
}

void printer_add(Printer *printer, const Report *report) {
    if (printer->json) {
        json_report(printer->json, report);
        return;
    }
    if (printer->has_text)
        putchar('\n');
    layout_print_report(stdout, report);
    printer->has_text = TRUE;
}

void printer_end(Printer *printer) {
    if (!printer->json)
        return;
    yajl_gen_map_close(printer->json);
    yajl_gen_free(printer->json);
}
