#include "cli/deadlines.h"

#include "analysis/tasks.h"
#include "model/error.h"
#include "model/units.h"

char **deadline_texts;

static gboolean apply_one(Analysis *analysis, const char *text, GError **error) {
    /* A C++ function's name may hold the sign too. */
    const char *sign = strrchr(text, '=');
    if (!sign || sign == text)
        return fail_usage(error, "write '%s' as NAME=DURATION, such as control=2ms", text);
    int64_t deadline_ns;
    if (!duration_parse(sign + 1, &deadline_ns, error))
        return FALSE;
    if (deadline_ns <= 0)
        return fail_usage(error, "the duration in '%s' must be more than 0", text);
    g_autofree char *name = g_strndup(text, (size_t)(sign - text));
    return tasks_state_deadline(analysis, name, deadline_ns) ||
           fail_usage(error,
                      "no job, thread, program, region or function is called '%s'; "
                      "weft report %s summary profile shows their names",
                      name, analysis->trace->path);
}

gboolean deadlines_apply(Analysis *analysis, GError **error) {
    for (char **text = deadline_texts; text && *text; text++) {
        if (!apply_one(analysis, *text, error)) {
            g_prefix_error(error, "--deadline: ");
            return FALSE;
        }
    }
    return TRUE;
}
