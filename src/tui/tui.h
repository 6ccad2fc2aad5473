/* The displays in a terminal: the log's pager and the dashboard. Either leads to the other. */
#ifndef WEFT_TUI_TUI_H
#define WEFT_TUI_TUI_H

#include "analysis/events/choice.h"
#include "analysis/log/log_kinds.h"

#include <stdio.h>

typedef enum Columns {
    COLUMNS_NONE,
    COLUMNS_OF_THREADS,
    COLUMNS_OF_RANKS,
    COLUMNS_OF_CPUS,
    COLUMNS_COUNT
} Columns;

typedef struct TuiOptions {
    Trace *trace; /* it is followed if it grows */
    int64_t from_ns;
    int64_t to_ns;
    const Choice *choice;
    bool starts_with_top;
    int output_fd; /* see shared_terminal.h; otherwise -1 */

    /* For the pager. */
    LogKinds kinds;
    const char *filter; /* or null */
    Columns columns;
    bool follows;
} TuiOptions;

/* Whether a trace knows the ranks or the CPUs that such columns need. */
bool tui_has_columns(const Trace *trace, Columns columns);

/* Returns when the user leaves, or at once with false if the terminal cannot show a display. */
bool tui_run(const TuiOptions *options);

/* Prints the dashboard once, as it is at the end of the window. */
void tui_print_top(const TuiOptions *options, FILE *out);

#endif
