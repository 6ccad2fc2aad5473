#include "cli/selection.h"

#include "model/error.h"
#include "model/units.h"

static char *from;
static char *to;

const GOptionEntry selection_options[] = {
    {"from", 0, 0, G_OPTION_ARG_FILENAME, &from, "Leave out what ends before this time, such as 250ms",
     "TIME"},
    {"to", 0, 0, G_OPTION_ARG_FILENAME, &to, "Leave out what starts after this time", "TIME"},
    G_OPTION_ENTRY_NULL,
};

Analysis *selection_analysis(Trace *trace, GError **error) {
    Selection selection = trace_whole(trace);
    if ((from && !duration_parse(from, &selection.from_ns, error)) ||
        (to && !duration_parse(to, &selection.to_ns, error)))
        return NULL;
    return analysis_new(trace, selection);
}
