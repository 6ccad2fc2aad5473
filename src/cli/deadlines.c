#include "cli/deadlines.h"

#include "analysis/realtime/tasks.h"
#include "cli/command.h"
#include "model/error.h"
#include "model/units.h"

char **deadline_texts;

static gboolean read_one(GHashTable *deadlines, const char *text, GError **error) {
    /* A C++ function's name may hold the sign too. */
    const char *sign = strrchr(text, '=');
    if (!sign || sign == text)
        return fail_usage(error, "write '%s' as NAME=DURATION, such as control=2ms", text);
    int64_t deadline_ns;
    if (!duration_parse(sign + 1, &deadline_ns, error))
        return FALSE;
    if (deadline_ns <= 0)
        return fail_usage(error, "the duration in '%s' must be more than 0", text);
    g_hash_table_replace(deadlines, g_strndup(text, (size_t)(sign - text)),
                         g_memdup2(&deadline_ns, sizeof deadline_ns));
    return TRUE;
}

GHashTable *deadlines_read(GError **error) {
    g_autoptr(GHashTable) deadlines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (char **text = deadline_texts; text && *text; text++) {
        if (!read_one(deadlines, *text, error)) {
            g_prefix_error(error, "--deadline: ");
            return NULL;
        }
    }
    return g_steal_pointer(&deadlines);
}

static gboolean state_all(Analysis *analysis, GHashTable *deadlines, GError **error) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, deadlines);
    for (void *name, *ns; g_hash_table_iter_next(&each, &name, &ns);) {
        if (!tasks_state_deadline(analysis, name, *(const int64_t *)ns))
            return fail_usage(error,
                              "--deadline: no job, thread, program, region or function is called '%s'; "
                              "weft report %s summary profile shows their names",
                              (const char *)name, analysis->trace->path);
    }
    return TRUE;
}

gboolean deadlines_apply(Analysis *analysis, GError **error) {
    g_autoptr(GHashTable) deadlines = deadlines_read(error);
    return deadlines && state_all(analysis, deadlines, error);
}

void deadlines_check_recorded(GHashTable *deadlines, const char *path) {
    g_autoptr(Trace) trace = g_hash_table_size(deadlines) > 0 ? trace_open(path, NULL) : NULL;
    if (!trace)
        return;
    g_autoptr(Analysis) analysis = analysis_new(trace, trace_whole(trace));
    g_autoptr(GError) error = NULL;
    if (!state_all(analysis, deadlines, &error))
        say("%s", error->message);
}
