/* Blame, and the report's section `waits`. */
#include "analysis/costs/blame.h"

#include "analysis/budget.h"
#include "analysis/costs/cores.h"
#include "analysis/costs/places.h"
#include "analysis/graph/mpi_sums.h"
#include "analysis/graph/roles.h"
#include "analysis/graph/wait_stream.h"
#include "analysis/sections.h"
#include "model/board.h"
#include "model/units.h"
#include "store/names.h"

#include <math.h>

enum {
    ROWS_IN_TEXT = 6,
    STANDARD_ERRORS = 3
};

/* Waits of one kind, at one site, that one role's threads ended for another's. */
typedef struct WaitGroup {
    BlockedWait example;
    double ns;
    int64_t count;
} WaitGroup;

/* Launchers only wait for the ranks, and ranks in MPI_Init only for the launcher. */
static bool is_blameless(const TraceThread *thread, NodeKind kind) {
    return serves_ranks(thread) || kind == NODE_START_UP || kind == NODE_GAP;
}

/* A wait that stands for folded ones bears their time too. Returns that of those for which none stands. */
static double weigh_waits(const Graph *graph, const Selection *window, const TraceThread *thread,
                          uint64_t kinds, float *costs) {
    double folded_ns = 0;
    float *standing = NULL;
    for (const Node *node = graph_first(graph, thread->index); node <= graph_last(graph, thread->index);
         node++) {
        if (node->folded_share > 0)
            folded_ns += (double)selection_overlap_ns(window, node_work_start_ns(node), node->arrive_ns) *
                         node->folded_share;
        if (!node->blocked || is_blameless(thread, node->kind) ||
            (node->kind == NODE_SIGNAL && site_is_rest(trace_site(graph->trace, node->site))))
            continue;
        float *cost = &costs[node - graph->nodes];
        double ns = (double)selection_overlap_ns(window, node->arrive_ns, node->leave_ns);
        bool is_wanted = kinds >> node->kind & 1;
        if (ns > 0 && !node_is_milestone(node)) {
            ns += folded_ns;
            folded_ns = 0;
            standing = is_wanted ? cost : NULL;
        }
        *cost = is_wanted ? (float)ns : 0;
    }
    if (standing)
        *standing += (float)folded_ns;
    return standing || kinds != UINT64_MAX ? 0 : folded_ns;
}

Charges blame_for(Analysis *analysis, uint64_t kinds) {
    const Graph *graph = graph_of(analysis);
    Selection window = bounded_selection(analysis);
    float *costs = g_new0(float, graph->node_count);
    double folded_ns = 0;
    for (guint i = 0; i < window.threads->len; i++)
        folded_ns += weigh_waits(graph, &window, window.threads->pdata[i], kinds, costs);
    Charges charges = charge_through_chains(graph, &window, costs, false);
    charges.folded_ns += folded_ns;
    return charges;
}

static void *compute(Analysis *analysis) {
    Charges charges = blame_for(analysis, UINT64_MAX);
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

char *folding_text(Analysis *analysis) {
    const Graph *graph = graph_of(analysis);
    if (!graph_is_folded(graph))
        return NULL;
    double folded_ns = 0;
    double kept_ns = 0;
    int64_t sampled = 0;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        bool counts = node->blocked && !is_blameless(graph_thread(graph, node->thread), node->kind);
        folded_ns += (double)node_work_ns(node) * node->folded_share;
        kept_ns += counts ? (double)node_wait_ns(node) : 0;
        sampled += counts && !node_is_milestone(node) &&
                   node_wait_ns(node) < (node_is_mpi(node) ? graph->mpi_quantum_ns : graph->quantum_ns);
    }
    /* A share that is drawn from n samples has a standard error of at most 0.5 / sqrt(n). */
    double folded = folded_ns / MAX(folded_ns + kept_ns, 1);
    double error = folded * MIN(STANDARD_ERRORS * 0.5 / sqrt((double)MAX(sampled, 1)), 1);
    return g_strdup_printf("There are too many waits to follow each. Totals are exact, but of the waits "
                           "under %s, which make up %s "
                           "of the waiting, only a sample of %s is followed. A share of the direct blame is "
                           "then within %s of the "
                           "whole; chains and predictions are estimates. " BUDGET_VARIABLE
                           "=16G, say, raises the limit.",
                           duration_text(MAX(graph->quantum_ns, graph->mpi_quantum_ns)).text,
                           share_text(folded).text, count_text(sampled).text, share_text(error).text);
}

static void add_to_group(IdMap *groups, const Roles *roles, const BlockedWait *wait, double ns,
                         int64_t count) {
    /* Sites take 23 bits and kinds 5. Roles beyond 18 bits share a row. */
    uint64_t key = (uint64_t)(roles->of_thread[wait->thread->index] & 0x3ffff) << 46 |
                   (uint64_t)((wait->releaser ? roles->of_thread[wait->releaser->index] + 1 : 0) & 0x3ffff)
                       << 28 |
                   (uint64_t)wait->kind << 23 | wait->site % WIRE_MAX_SITES;
    G_STATIC_ASSERT(NODE_KIND_COUNT <= 32);
    WaitGroup *group = idmap_get_pointer(groups, key);
    if (!group)
        idmap_set_pointer(groups, key, group = g_new0(WaitGroup, 1));
    if (group->count == 0 || wait->end_ns - wait->start_ns > group->example.end_ns - group->example.start_ns)
        group->example = *wait;
    group->ns += ns;
    group->count += count;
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
        const BlockedWait *wait = &group->example;
        TABLE_ADD(table, integer_value(whole_ns(group->ns)), integer_value(group->count),
                  text_value(role_of(roles, wait->thread->index)->label),
                  text_value(node_kind_name(wait->kind)),
                  text_value(wait->releaser ? role_of(roles, wait->releaser->index)->label : NULL),
                  text_value(trace_site_place(graph->trace, wait->site)),
                  text_value(wait->object ? trace_object_name(graph->trace, wait->object) : NULL));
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
            ns += blame->on_work[i] * node_busy_share(&graph->nodes[i]);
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
        work_ns += blame->on_work[i] * node_busy_share(node);
        ready_ns += blame->on_work[i] * node->ready_share + blame->on_wait[i] * late;
        bool is_outside = node->cause == NO_NODE && !serves_ranks(graph_thread(graph, node->thread));
        *(is_outside ? &outside_ns : &waking_ns) += blame->on_wait[i] * (1 - late);
        if (is_outside && node->blocked && blame->on_wait[i] >= 1) {
            BlockedWait wait = blocked_wait_of(graph, node);
            add_to_group(&ends, roles, &wait, blame->on_wait[i], 1);
        }
    }
    report_line(
        report,
        "At the ends of the chains: %s threads' work, %s waiting for a CPU, %s waking up%s, %s sleep, I/O "
        "and other waits that no thread ended.",
        share_text(work_ns / all_ns).text, share_text(ready_ns / all_ns).text,
        share_text(waking_ns / all_ns).text, graph->mpi ? " and moving messages" : "",
        share_text(outside_ns / all_ns).text);
    if (blame->folded_ns >= all_ns / 1000)
        report_line(report, "The other %s ends in waits that were not followed.",
                    share_text(blame->folded_ns / all_ns).text);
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

/* Where MPI's waits are folded, those of a site are all put down to whoever ended the longest. */
static void group_folded_mpi(Analysis *analysis, IdMap *groups, WaitGroup *all) {
    const GArray *sites = mpi_totals_of(analysis)->sites;
    const GPtrArray *threads = analysis->trace->threads;
    for (guint i = 0; i < sites->len; i++) {
        const SiteUse *use = &g_array_index(sites, SiteUse, i);
        BlockedWait wait = {.thread = threads->pdata[use->thread],
                            .releaser = use->releaser == NOT_IN_TRACE ? NULL : threads->pdata[use->releaser],
                            .start_ns = use->start_ns,
                            .end_ns = use->end_ns,
                            .object = use->object,
                            .site = use->site,
                            .kind = use->kind};
        if (use->time.waits == 0 || is_blameless(wait.thread, wait.kind))
            continue;
        add_to_group(groups, roles_of(analysis), &wait, (double)use->time.wait_ns, use->time.waits);
        all->ns += (double)use->time.wait_ns;
        all->count += use->time.waits;
    }
}

/* Returns their sum. */
static WaitGroup group_waits(Analysis *analysis, IdMap *groups) {
    const Selection *selection = &analysis->selection;
    const Roles *roles = roles_of(analysis);
    bool has_all_of_mpi = graph_of(analysis)->mpi_quantum_ns == 0;
    WaitGroup all = {0};
    g_autoptr(WaitStream) stream = wait_stream_new(analysis, selection, has_all_of_mpi);
    for (const BlockedWait *wait; (wait = wait_stream_next(stream));) {
        if (is_blameless(wait->thread, wait->kind))
            continue;
        double ns = (double)selection_overlap_ns(selection, wait->start_ns, wait->end_ns);
        add_to_group(groups, roles, wait, ns, 1);
        all.ns += ns;
        all.count++;
    }
    if (!has_all_of_mpi)
        group_folded_mpi(analysis, groups, &all);
    return all;
}

void waits_section(Analysis *analysis, Report *report) {
    const Graph *graph = graph_of(analysis);
    const Roles *roles = roles_of(analysis);
    IdMap groups = {0};
    WaitGroup all = group_waits(analysis, &groups);
    double all_ns = all.ns;
    int64_t count = all.count;
    g_autofree char *folding = folding_text(analysis);
    report_value(report, "folded", integer_value(folding != NULL));
    report_value(report, "count", integer_value(count));
    report_value(report, "wait_time", integer_value(whole_ns(all_ns)));
    if (count == 0)
        report_line(report, trace_fact(analysis->trace, FACT_NO_WAITS)
                                ? "The trace does not say when threads waited."
                                : "No thread waited.");
    else
        report_line(report,
                    "%s wait%s, for %s in all. Each is charged through chains of waits to what held it up.",
                    count_text(count).text, plural(count), duration_text(whole_ns(all_ns)).text);
    if (folding)
        report_line(report, "%s", folding);
    if (count > 0)
        report_ends(analysis, report, MAX(all_ns, 1));
    report_table(report, "waits", "Who waited for whom:", group_table(&groups, graph, roles), ROWS_IN_TEXT);
}
