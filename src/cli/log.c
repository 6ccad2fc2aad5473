/* weft log */
#include "analysis/log.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "model/error.h"
#include "model/text.h"
#include "model/units.h"
#include "render/terminal.h"

#include <unistd.h>

enum {
    OUTPUT_BYTES = 60 << 10, /* so that a write fits a pipe */
    WIDEST_NAME = 16
};

/* The thread column, by each thread's index and then for no thread. */
static GPtrArray *thread_labels(const Analysis *analysis, gboolean in_colour) {
    const GPtrArray *threads = analysis->trace->threads;
    g_autoptr(GString) scratch = g_string_new(NULL);
    int id_width = 1;
    size_t name_width = 0;
    for (guint i = 0; i < analysis->selection.threads->len; i++) {
        const TraceThread *thread = analysis->selection.threads->pdata[i];
        id_width = snprintf(NULL, 0, "%u", thread->id);
        size_t width = terminal_append(g_string_truncate(scratch, 0), thread->record.name);
        name_width = CLAMP(width, name_width, WIDEST_NAME);
    }
    GPtrArray *labels = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < threads->len; i++) {
        const TraceThread *thread = threads->pdata[i];
        size_t width = terminal_append(g_string_truncate(scratch, 0), thread->record.name);
        g_ptr_array_add(labels,
                        g_strdup_printf(" %s%*u %s%s%*s ", in_colour ? terminal_colour(thread->id) : "",
                                        id_width, thread->id, scratch->str, in_colour ? STYLE_PLAIN : "",
                                        (int)(MAX(name_width, width) - width + 1), ""));
    }
    g_ptr_array_add(labels, g_strdup_printf(" %*s %*s  ", id_width, "-", (int)name_width, ""));
    return labels;
}

static gboolean flush_lines(GString *lines) {
    size_t written = fwrite(lines->str, 1, lines->len, stdout);
    gboolean whole = written == lines->len;
    g_string_truncate(lines, 0);
    return whole;
}

static int run(Analysis *analysis, char **args, GError **error) {
    if (*args)
        return fail_usage(error, "'%s' is one argument too many; see `weft log --help`", *args);
    g_autoptr(GPtrArray) labels = thread_labels(analysis, terminal_has_colour(stdout));
    g_autoptr(GString) lines = g_string_sized_new(2 * (gsize)OUTPUT_BYTES);
    g_autoptr(Log) log = log_new(analysis);
    setvbuf(stdout, NULL, _IONBF, 0);
    progress_stop_for_output();
    int64_t clock_us = -1;
    ShortText clock = {""};
    size_t clock_length = 0;
    for (const LogLine *line; (line = log_next(log)) && (lines->len < OUTPUT_BYTES || flush_lines(lines));) {
        if (line->time_ns / 1000 != clock_us) {
            clock_us = line->time_ns / 1000;
            clock = clock_text(line->time_ns);
            clock_length = strlen(clock.text);
        }
        text_put_bytes(lines, clock.text, clock_length);
        text_put(lines, labels->pdata[line->thread ? line->thread->index : labels->len - 1]);
        size_t text_start = lines->len;
        log_describe(log, lines);
        terminal_make_safe(lines, text_start);
        text_put(lines, "\n");
    }
    flush_lines(lines);
    return 0;
}

const Command log_command = {
    .name = "log",
    .arguments = "TRACE",
    .purpose = "Print every event, merged over threads in order of time",
    .details =
        "A line has the time since the start of the trace, the thread's id and name, and the event.\n\n"
        "Examples:\n"
        "  weft log app.weft | less\n"
        "  weft log app.weft --threads 'worker*' --from 1.5s --to 1.6s\n"
        "  weft log app.weft | grep ENOENT\n",
    .reads_trace = TRUE,
    .run = run,
};
