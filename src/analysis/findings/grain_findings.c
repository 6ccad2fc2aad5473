/* `fine-grain`: pieces of work so small that starting and waking their threads sets the pace. */
#include "analysis/findings/search.h"
#include "model/units.h"
#include "store/names.h"

/* Waking is the fault only if it takes this much of the time that the work between takes. */
#define LEAST_RATIO_TO_WORK 0.5

enum {
    FEWEST_HANDOVERS = 100
};

/* The wake-ups on the critical path, but for those of locks and MPI, which have findings of their own. */
typedef struct Wakings {
    int64_t count;
    double ns;
    double lives_ns;   /* the part for starting and joining */
    const Node *chief; /* one at the site with most of the time */
    uint64_t chief_ns;
    IdMap ns_by_site;
} Wakings;

static void add_waking(Wakings *wakings, const Graph *graph, const Node *node, const PathStretch *stretch) {
    int64_t waking_ns =
        MIN(node->leave_ns, stretch->end_ns) - MAX(graph_released_ns(graph, node), stretch->start_ns);
    if (waking_ns <= 0 || node_wants_lock(node))
        return;
    double ns = (double)waking_ns * (1 - late_wake_share(graph, node));
    wakings->count++;
    wakings->ns += ns;
    wakings->lives_ns += is_milestone(node->kind, false) ? ns : 0;
    uint64_t site_ns = *idmap_at(&wakings->ns_by_site, node->site) += (uint64_t)whole_ns(ns);
    wakings->chief = site_ns >= wakings->chief_ns ? node : wakings->chief;
    wakings->chief_ns = MAX(wakings->chief_ns, site_ns);
}

/* The path need not change threads for one: the last to come to a barrier also takes time to leave it. */
static Wakings count_wakings(const Search *search) {
    const Graph *graph = search->graph;
    const GArray *stretches = search->path->stretches;
    Wakings wakings = {0};
    for (guint i = 0; i < stretches->len; i++) {
        const PathStretch *stretch = &g_array_index(stretches, PathStretch, i);
        if (graph_thread(graph, stretch->thread)->record.rank != -1)
            continue;
        for (const Node *node = graph_node_at(graph, stretch->thread, stretch->start_ns);
             node <= &graph->nodes[stretch->last_node]; node++)
            add_waking(&wakings, graph, node, stretch);
    }
    idmap_clear(&wakings.ns_by_site);
    return wakings;
}

static const char *remedy_for(const Node *chief, bool are_lives) {
    if (are_lives)
        return "Start fewer and give each more to do, or keep a pool of workers.";
    if (chief->kind == NODE_BARRIER || chief->kind == NODE_IDLE)
        return "Let the threads meet less often, as by making an outer loop the parallel one.";
    return "Hand over work in larger pieces, or let the threads meet less often.";
}

void find_fine_grain(Search *search) {
    double work_ns = 0;
    for (uint32_t i = 0; i < search->graph->thread_count; i++)
        work_ns += (double)search->path->work_ns[i];
    double least_ns = MAX(search->least_ns, LEAST_RATIO_TO_WORK * work_ns);
    if ((double)search->path->waking_ns < least_ns || search->graph->is_imported)
        return;
    Wakings wakings = count_wakings(search);
    /* Where the cores are busy meanwhile, a quicker wake-up would only have to wait for one. */
    double cost_ns = MIN(wakings.ns, search->run_ns - search->busy_ns / search->cores->count);
    if (wakings.count < FEWEST_HANDOVERS || wakings.ns < least_ns || cost_ns < search->least_ns)
        return;
    const Node *chief = wakings.chief;
    bool are_lives = wakings.lives_ns > wakings.ns / 2;
    const char *place = trace_site_label(search->analysis->trace, chief->site);
    Finding finding = {
        "fine-grain",
        g_strdup(place),
        whole_ns(cost_ns),
        g_strdup_printf(
            "The run waits %s times for a thread to %s, most of all at %s. That takes %s each time, "
            "for %s of work.",
            count_text(wakings.count).text, are_lives ? "start or be joined" : "wake", place,
            duration_text(whole_ns(wakings.ns / (double)wakings.count)).text,
            duration_text(whole_ns(work_ns / (double)wakings.count)).text),
        g_strdup(remedy_for(chief, are_lives)),
        .section = "path",
        .from_ns = chief->arrive_ns,
        .to_ns = chief->leave_ns,
        .thread = graph_thread(search->graph, chief->thread)};
    add_finding(search, finding, "With a tenth as many", run_less(search, 0.9 * cost_ns));
}
