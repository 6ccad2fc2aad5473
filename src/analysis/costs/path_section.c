/* The report's section `path`. */
#include "analysis/costs/cores.h"
#include "analysis/costs/critical_path.h"
#include "analysis/costs/places.h"
#include "analysis/graph/roles.h"
#include "analysis/mpi/mpi_world.h"
#include "analysis/sections.h"
#include "model/units.h"

enum {
    ROWS_IN_TEXT = 6,
    MOST_STRETCHES = 1000
};

static void add_part(Table *table, int64_t ns, double all_ns, const char *what) {
    if (ns > 0)
        TABLE_ADD(table, integer_value(ns), real_value((double)ns / all_ns), text_value(what));
}

static Table *part_table(const Graph *graph, const Roles *roles, const CriticalPath *path, double all_ns) {
    static const Column columns[] = {{"time", UNIT_DURATION}, {"share", UNIT_SHARE}, {"what", UNIT_TEXT}};
    Table *table = TABLE_NEW(columns);
    g_autofree int64_t *role_ns = g_new0(int64_t, roles->roles->len);
    for (uint32_t i = 0; i < graph->thread_count; i++)
        role_ns[roles->of_thread[i]] += path->work_ns[i];
    g_autoptr(GString) what = g_string_new(NULL);
    for (guint i = 0; i < roles->roles->len; i++) {
        g_string_printf(what, "work of %s", g_array_index(roles->roles, Role, i).label);
        add_part(table, role_ns[i], all_ns, what->str);
    }
    add_part(table, path->ready_ns, all_ns, "waiting for a CPU");
    add_part(table, path->unseen_ns, all_ns, "unseen waits, which may have been for other threads");
    add_part(table, path->waking_ns, all_ns, "starting and waking threads");
    g_string_printf(what, "moving %s's messages", message_library(graph->trace));
    add_part(table, path->transfer_ns, all_ns, what->str);
    g_string_printf(what, "starting and ending %s", message_library(graph->trace));
    add_part(table, path->mpi_ns, all_ns, what->str);
    add_part(table, path->folded_ns, all_ns, "short waits that were not followed");
    for (NodeKind kind = 0; kind < NODE_KIND_COUNT; kind++) {
        g_string_printf(what, "waits of kind %s that no thread ended", node_kind_name(kind));
        add_part(table, path->wait_ns[kind], all_ns,
                 kind == NODE_IO      ? "I/O"
                 : kind == NODE_TIMER ? "sleeps and timers"
                 : kind == NODE_STALL ? "waiting for Weft"
                 : kind == NODE_GAP   ? "lost events"
                 : kind == NODE_FULL  ? "waiting for room in a pipe or socket"
                                      : what->str);
    }
    table_sort_descending(table, 0);
    return table;
}

/* There may be millions, of which any that is not listed has less than its share of the path. */
static Table *stretch_table(const Graph *graph, const Roles *roles, const CriticalPath *path, double all_ns) {
    static const Column columns[] = {
        {"dur", UNIT_DURATION}, {"start", UNIT_TIME}, {"id", UNIT_ID}, {"thread", UNIT_TEXT}};
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < path->stretches->len; i++) {
        const PathStretch *stretch = &g_array_index(path->stretches, PathStretch, i);
        int64_t ns = stretch->end_ns - stretch->start_ns;
        if (path->stretches->len <= MOST_STRETCHES || (double)ns >= all_ns / MOST_STRETCHES)
            TABLE_ADD(table, integer_value(ns), integer_value(stretch->start_ns),
                      integer_value(graph_thread(graph, stretch->thread)->id),
                      text_value(roles->thread_labels[stretch->thread]));
    }
    table_sort_descending(table, 0);
    return table;
}

void path_section(Analysis *analysis, Report *report) {
    const Graph *graph = graph_of(analysis);
    const Roles *roles = roles_of(analysis);
    const CriticalPath *path = critical_path_of(analysis);
    guint count = path->stretches->len;
    int64_t length_ns = count ? g_array_index(path->stretches, PathStretch, count - 1).end_ns -
                                    g_array_index(path->stretches, PathStretch, 0).start_ns
                              : 0;
    report_value(report, "length", integer_value(length_ns));
    report_value(report, "stretch_count", integer_value(count));
    if (trace_fact(analysis->trace, FACT_NO_WAITS))
        report_line(report, "The trace does not say when threads waited, so it has no critical path.");
    else if (count == 0)
        report_line(report, "Nothing that decided the end of the run happened here.");
    else
        report_line(report,
                    "The critical path is %s long and changes thread %s time%s. It is the chain of work that "
                    "the end of the run had to wait for.",
                    duration_text(length_ns).text, count_text(count - 1).text, plural(count - 1));
    double all_ns = (double)MAX(length_ns, 1);
    if (path->folded_ns > 0)
        report_line(report,
                    "For %s of it, it runs through short waits that were too many to follow. There the true "
                    "path is on other threads.",
                    share_text((double)path->folded_ns / all_ns).text);
    report_table(report, "parts", "What it consists of:", part_table(graph, roles, path, all_ns),
                 ROWS_IN_TEXT);
    report_table(report, "places",
                 "Its work, by region or function:", place_table(analysis, COST_PATH, all_ns), ROWS_IN_TEXT);
    report_table(report, "stretches",
                 "Its longest stretches on one thread:", stretch_table(graph, roles, path, all_ns),
                 count > 1 ? ROWS_IN_TEXT / 2 : 0);
}
