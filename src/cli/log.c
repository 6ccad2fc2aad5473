/* weft log */
#include "analysis/log/log.h"
#include "analysis/log/pattern.h"
#include "cli/command.h"
#include "cli/display.h"
#include "cli/progress.h"
#include "model/error.h"
#include "model/text.h"
#include "model/units.h"
#include "render/terminal.h"
#include "store/follow.h"

#include <poll.h>
#include <unistd.h>

enum {
    OUTPUT_BYTES = 60 << 10, /* so that a write fits a pipe */
    WIDEST_NAME = 16,
    FOLLOW_EVERY_MS = 30
};

static gboolean follow;
static char *kinds;
static char *grep;
static char *columns;
static gboolean no_pager;

static const GOptionEntry options[] = {
    {"follow", 'f', 0, G_OPTION_ARG_NONE, &follow, "Keep up with a recording until it ends", NULL},
    {"kinds", 0, 0, G_OPTION_ARG_FILENAME, &kinds,
     "Only these kinds of line, as in notes,io or +scheduler,-locks", "LIST"},
    {"grep", 0, 0, G_OPTION_ARG_FILENAME, &grep,
     "Only lines whose text has this, or matches it as a regular expression", "TEXT"},
    {"columns", 0, 0, G_OPTION_ARG_FILENAME, &columns, "In the pager, side by side: threads, ranks or cpus",
     "WHAT"},
    {"no-pager", 0, 0, G_OPTION_ARG_NONE, &no_pager, "Print plain lines even on a terminal", NULL},
    G_OPTION_ENTRY_NULL,
};

/* The thread column, by each thread's index and then for no thread. */
static GPtrArray *thread_labels(const Trace *trace, const Selection *selection, gboolean in_colour) {
    const GPtrArray *threads = trace->threads;
    g_autoptr(GString) scratch = g_string_new(NULL);
    int id_width = 1;
    size_t name_width = 0;
    for (guint i = 0; i < selection->threads->len; i++) {
        const TraceThread *thread = selection->threads->pdata[i];
        id_width = snprintf(NULL, 0, "%u", thread->id);
        size_t width = terminal_append(g_string_truncate(scratch, 0), thread->title);
        name_width = CLAMP(width, name_width, WIDEST_NAME);
    }
    GPtrArray *labels = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < threads->len; i++) {
        const TraceThread *thread = threads->pdata[i];
        size_t width = terminal_append(g_string_truncate(scratch, 0), thread->title);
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

/* Says whether everything was written. */
static gboolean print_lines(Trace *trace, const LogRequest *request, const Pattern *filter) {
    g_autoptr(GPtrArray) labels = thread_labels(trace, &request->selection, terminal_has_colour(stdout));
    g_autoptr(GString) lines = g_string_sized_new(2 * (gsize)OUTPUT_BYTES);
    g_autoptr(Log) log = log_open(trace, request);
    int64_t clock_us = -1;
    ShortText clock = {""};
    size_t clock_length = 0;
    for (const LogLine *line; (line = log_next(log));) {
        if (line->time_ns / 1000 != clock_us) {
            clock_us = line->time_ns / 1000;
            clock = clock_text(line->time_ns);
            clock_length = strlen(clock.text);
        }
        size_t line_start = lines->len;
        text_put_bytes(lines, clock.text, clock_length);
        text_put(lines, labels->pdata[line->thread ? line->thread->index : labels->len - 1]);
        size_t text_start = lines->len;
        log_describe(log, lines);
        terminal_make_safe(lines, text_start);
        if (filter && !pattern_matches(filter, lines->str + text_start))
            g_string_truncate(lines, line_start);
        else
            text_put(lines, "\n");
        if (lines->len >= OUTPUT_BYTES && !flush_lines(lines))
            return FALSE;
    }
    return flush_lines(lines);
}

/* Says whether there may be more to print. A reader that has gone is noticed even while the trace is still.
 */
static gboolean wait_for_more(Trace *trace, int64_t printed_ns) {
    struct pollfd output = {.fd = STDOUT_FILENO};
    while (poll(&output, 1, FOLLOW_EVERY_MS) <= 0) {
        if (trace_follow(trace) || trace_whole_until(trace) > printed_ns)
            return TRUE;
    }
    return FALSE;
}

static void print_as_it_grows(const TuiOptions *display, LogRequest request, const Pattern *filter) {
    Trace *trace = display->trace;
    g_auto(LogProgress) progress = {0};
    request.progress = &progress;
    progress_stop();
    for (;;) {
        g_autoptr(GPtrArray) threads = choice_threads(display->choice, trace);
        int64_t whole_until_ns = trace_whole_until(trace);
        request.selection.threads = threads;
        request.selection.to_ns = MIN(display->to_ns, whole_until_ns);
        request.restates_open = trace->ending != TRACE_GROWING;
        request.left_out = pattern_rules_out(filter, trace);
        if (!print_lines(trace, &request, filter) || request.restates_open ||
            whole_until_ns > display->to_ns || !wait_for_more(trace, whole_until_ns))
            return;
        request.restates_earlier &= whole_until_ns < display->from_ns;
    }
}

static gboolean read_options(TuiOptions *display, GError **error) {
    display->follows = follow;
    display->filter = grep;
    for (ChoiceKind kind = 0; kind < CHOICE_KIND_COUNT; kind++) {
        if (g_strcmp0(columns, choice_kind_name(kind)) == 0)
            display->columns = COLUMNS_OF_THREADS + kind;
    }
    if (columns && !display->columns)
        return fail_usage(error, "--columns takes threads, ranks or cpus");
    if (!tui_has_columns(display->trace, display->columns) && display->trace->ending != TRACE_GROWING)
        return fail_usage(error, "--columns: %s knows no %s; try threads", display->trace->path, columns);
    if (!kinds || log_kinds_parse(kinds, &display->kinds, error))
        return TRUE;
    g_prefix_error(error, "--kinds: ");
    return FALSE;
}

static int run(Analysis *analysis, char **args, GError **error) {
    if (*args)
        return fail_usage(error, "'%s' is one argument too many; see `weft log --help`", *args);
    g_auto(Choice) choice = {0};
    TuiOptions display = display_options(analysis, &choice);
    if (!read_options(&display, error) || (!no_pager && display_show(&display)))
        return 0;
    g_autoptr(Pattern) filter = pattern_new(grep);
    LogRequest request = log_request(analysis);
    request.kinds = display.kinds;
    request.left_out = pattern_rules_out(filter, analysis->trace);
    setvbuf(stdout, NULL, _IONBF, 0);
    progress_stop_for_output();
    if (follow && analysis->trace->ending == TRACE_GROWING)
        print_as_it_grows(&display, request, filter);
    else
        print_lines(analysis->trace, &request, filter);
    return 0;
}

const Command log_command = {
    .name = "log",
    .arguments = "TRACE",
    .purpose = "Show every event in order of time: in a pager, or as plain lines",
    .details =
        "A line has the time since the start of the trace, the thread's id and name, and the event.\n"
        "On a terminal it is a pager with the keys of less; h lists them.\n\n"
        "The kinds are notes, regions, counters, locks, io, messages, threads, timers, signals and other,\n"
        "and scheduler and samples, which are left out unless asked for.\n\n"
        "Examples:\n"
        "  weft log app.weft\n"
        "  weft log -f app.weft --kinds notes,signals\n"
        "  weft log app.weft --threads 'worker*' --from 1.5s --to 1.6s --columns threads\n"
        "  weft log app.weft | grep ENOENT\n",
    .options = options,
    .reads_trace = TRUE,
    .run = run,
};
