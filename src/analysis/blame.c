/* Blame, and the report's section `waits`. */
#include "analysis/blame.h"

#include "analysis/cores.h"
#include "analysis/places.h"
#include "analysis/roles.h"
#include "analysis/sections.h"
#include "model/units.h"
#include "store/names.h"

enum {
    ROWS_IN_TEXT = 6
};

/* Waits of one kind, at one site, that one role's threads ended for another's. */
typedef struct WaitGroup {
    const Node *example;
    double ns;
    int64_t count;
} WaitGroup;

static void *compute(Analysis *analysis) {
    const Graph *graph = graph_of(analysis);
    Selection window = bounded_selection(analysis);
    float *costs = g_new0(float, graph->node_count);
    for (guint i = 0; i < window.threads->len; i++) {
        uint32_t thread = ((const TraceThread *)window.threads->pdata[i])->index;
        for (const Node *node = graph_first(graph, thread); node->kind != NODE_END; node++) {
            if (node->blocked && node->kind != NODE_GAP)
                costs[node - graph->nodes] =
                    (float)selection_overlap_ns(&window, node->arrive_ns, node->leave_ns);
        }
    }
    Charges charges = charge_through_chains(graph, &window, costs, false);
    return g_memdup2(&charges, sizeof charges);
}

static void free_blame(void *charges) {
    charges_clear(charges);
    g_free(charges);
}

const Charges *blame_of(Analysis *analysis) {
    static const SharedResult kind = {compute, free_blame};
    return analysis_result(analysis, &kind);
}

static void add_to_group(IdMap *groups, const Graph *graph, const Roles *roles, const Node *node, double ns) {
    const Node *cause = graph_cause(graph, node);
    /* Sites take 23 bits and kinds 5. Roles beyond 18 bits share a row. */
    uint64_t key = (uint64_t)(roles->of_thread[node->thread] & 0x3ffff) << 46 |
                   (uint64_t)((cause ? roles->of_thread[cause->thread] + 1 : 0) & 0x3ffff) << 28 |
                   (uint64_t)node->kind << 23 | node->site % WIRE_MAX_SITES;
    WaitGroup *group = idmap_get_pointer(groups, key);
    if (!group)
        idmap_set_pointer(groups, key, group = g_new0(WaitGroup, 1));
    if (!group->example || node_wait_ns(node) > node_wait_ns(group->example))
        group->example = node;
    group->ns += ns;
    group->count++;
}

/* Frees the groups. */
static Table *group_table(IdMap *groups, const Graph *graph, const Roles *roles) {
    static const Column columns[] = {
        {"time", UNIT_DURATION},    {"waits", UNIT_COUNT}, {"thread", UNIT_TEXT}, {"kind", UNIT_TEXT},
        {"released_by", UNIT_TEXT}, {"site", UNIT_TEXT},   {"object", UNIT_TEXT},
    };
    Table *table = TABLE_NEW(columns);
    for (size_t i = 0; groups->entries && i <= groups->mask; i++) {
        const WaitGroup *group = (const WaitGroup *)(uintptr_t)groups->entries[i].value;
        if (!group)
            continue;
        const Node *node = group->example;
        const Node *cause = graph_cause(graph, node);
        TABLE_ADD(table, integer_value(whole_ns(group->ns)), integer_value(group->count),
                  text_value(role_of(roles, node->thread)->label), text_value(node_kind_name(node->kind)),
                  text_value(cause ? role_of(roles, cause->thread)->label : NULL),
                  text_value(trace_site_place(graph->trace, node->site)),
                  text_value(node->object ? trace_object_name(graph->trace, node->object) : NULL));
    }
    idmap_clear_full(groups, g_free);
    table_sort_descending(table, 0);
    return table;
}

static Table *thread_table(const Graph *graph, const Roles *roles, const Charges *blame, double all_ns) {
    static const Column columns[] = {
        {"time", UNIT_DURATION}, {"share", UNIT_SHARE}, {"id", UNIT_ID}, {"thread", UNIT_TEXT}};
    Table *table = TABLE_NEW(columns);
    for (uint32_t thread = 0; thread < graph->thread_count; thread++) {
        double ns = 0;
        for (uint32_t i = graph->first_node[thread]; i < graph->first_node[thread + 1]; i++)
            ns += blame->on_work[i] * (1 - graph->nodes[i].ready_share);
        if (ns >= 1)
            TABLE_ADD(table, integer_value(whole_ns(ns)), real_value(ns / all_ns),
                      integer_value(graph_thread(graph, thread)->id),
                      text_value(roles->thread_labels[thread]));
    }
    table_sort_descending(table, 0);
    return table;
}

static void report_ends(Analysis *analysis, Report *report, double all_ns) {
    const Graph *graph = graph_of(analysis);
    const Roles *roles = roles_of(analysis);
    const Charges *blame = blame_of(analysis);
    double work_ns = 0;
    double ready_ns = 0;
    double waking_ns = 0;
    double outside_ns = 0;
    IdMap ends = {0};
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        double late = blame->on_wait[i] > 0 ? late_wake_share(graph, node) : 0;
        work_ns += blame->on_work[i] * (1 - node->ready_share);
        ready_ns += blame->on_work[i] * node->ready_share + blame->on_wait[i] * late;
        *(node->cause == NO_NODE ? &outside_ns : &waking_ns) += blame->on_wait[i] * (1 - late);
        if (node->cause == NO_NODE && node->blocked && blame->on_wait[i] >= 1)
            add_to_group(&ends, graph, roles, node, blame->on_wait[i]);
    }
    report_line(
        report,
        "At the ends of the chains: %s threads' work, %s waiting for a CPU, %s waking up, %s sleep, I/O "
        "and other waits that no thread ended.",
        share_text(work_ns / all_ns).text, share_text(ready_ns / all_ns).text,
        share_text(waking_ns / all_ns).text, share_text(outside_ns / all_ns).text);
    report_value(report, "blamed_on_work", integer_value(whole_ns(work_ns)));
    report_value(report, "blamed_on_cpu_wait", integer_value(whole_ns(ready_ns)));
    report_value(report, "blamed_on_waking", integer_value(whole_ns(waking_ns)));
    report_value(report, "blamed_on_outside", integer_value(whole_ns(outside_ns)));
    report_table(report, "threads",
                 "Waiting caused by each thread's work:", thread_table(graph, roles, blame, all_ns),
                 ROWS_IN_TEXT);
    report_table(report, "places",
                 "Waiting caused by each region or function:", place_table(analysis, COST_BLAME, all_ns),
                 ROWS_IN_TEXT);
    report_table(report, "outside", "Waits that no thread ended, with the waiting that they caused in turn:",
                 group_table(&ends, graph, roles), outside_ns > all_ns / 100 ? ROWS_IN_TEXT : 0);
}

void waits_section(Analysis *analysis, Report *report) {
    const Graph *graph = graph_of(analysis);
    const Roles *roles = roles_of(analysis);
    const Selection *selection = &analysis->selection;
    IdMap groups = {0};
    double all_ns = 0;
    int64_t count = 0;
    for (guint i = 0; i < selection->threads->len; i++) {
        const TraceThread *thread = selection->threads->pdata[i];
        for (const Node *node = graph_node_at(graph, thread->index, selection->from_ns);
             node->kind != NODE_END && node->arrive_ns <= selection->to_ns; node++) {
            if (!node->blocked || node->kind == NODE_GAP)
                continue;
            double ns = (double)selection_overlap_ns(selection, node->arrive_ns, node->leave_ns);
            add_to_group(&groups, graph, roles, node, ns);
            all_ns += ns;
            count++;
        }
    }
    report_value(report, "count", integer_value(count));
    report_value(report, "wait_time", integer_value(whole_ns(all_ns)));
    if (count == 0)
        report_line(report, "No thread waited.");
    else
        report_line(report,
                    "%s wait%s, for %s in all. Each is charged through chains of waits to what held it up.",
                    count_text(count).text, plural(count), duration_text(whole_ns(all_ns)).text);
    if (count > 0)
        report_ends(analysis, report, MAX(all_ns, 1));
    report_table(report, "waits", "Who waited for whom:", group_table(&groups, graph, roles), ROWS_IN_TEXT);
}
