/* Work that leaves cores idle: `serial-section`, `load-imbalance` and `pipeline-bottleneck`. */
#include "analysis/costs/places.h"
#include "analysis/costs/prediction.h"
#include "analysis/events/samples.h"
#include "analysis/findings/search.h"
#include "model/units.h"

/* A thread that causes this much of its role's loss is named alone. */
#define LEAST_SHARE_OF_ONE 0.7
/* Serial code is only a finding in a program that does this share of its work in parallel. */
#define LEAST_PARALLEL_SHARE 0.03
/* A stage is only the bottleneck if it is at work for this share of its life. */
#define LEAST_LOAD_OF_BOTTLENECK 0.5
/* With more of the work than this, a main thread has only helpers. */
#define MOST_SHARE_OF_STAGE 0.75

/* Threads take turns if the critical path has this much of all their work. */
#define LEAST_SHARE_ON_PATH_IN_TURN 0.9

/* What the threads of one role did and caused. */
typedef struct Culprit {
    uint32_t role;
    uint32_t worst; /* the thread that caused most */
    double lost_ns;
    double path_ns;
    double busy_ns;
    CoreUse use; /* that was lost */
} Culprit;

/* The finding, without its texts. It shows best in the worst thread's costliest stretch of work. */
static Finding finding_on(const Search *search, const char *kind, const Culprit *culprit, const float *costs,
                          double cost_ns) {
    const Graph *graph = search->graph;
    uint32_t worst = graph->first_node[culprit->worst];
    for (uint32_t i = worst; i < graph->first_node[culprit->worst + 1]; i++)
        worst = costs[i] > costs[worst] ? i : worst;
    return (Finding){kind,
                     .cost_ns = whole_ns(cost_ns),
                     .section = "path",
                     .from_ns = node_work_start_ns(&graph->nodes[worst]),
                     .to_ns = graph->nodes[worst].arrive_ns,
                     .thread = graph_thread(graph, culprit->worst)};
}

/* ", mostly in ...", or nothing. That a program's time is in its own executable goes without saying. */
static char *whereabouts(const Search *search, const Place *place, Cost cost, const Culprit *culprit) {
    g_autofree char *own =
        g_strdup_printf("[%s]", graph_thread(search->graph, culprit->worst)->process->name);
    if (!place || strcmp(place->name, own) == 0)
        return g_strdup("");
    g_autofree char *text = name_is_module(place->name)
                                ? function_text(place->name)
                                : name_and_line(search->analysis->trace, place->name, place->site);
    return g_strdup_printf(", %s in %s",
                           place->total.ns[cost] * 2 > culprit->lost_ns ? "mostly" : "much of it", text);
}

static char *label_of(const Search *search, const Culprit *culprit) {
    return distinct_label(search->roles, search->analysis->trace, culprit->worst);
}

/* A name that the program chose says most, and a function says more than a thread's number. */
static char *subject_of(const Search *search, const Culprit *culprit, const Place *place,
                        bool prefer_thread) {
    const TraceThread *thread = graph_thread(search->graph, culprit->worst);
    bool is_other_program = strcmp(thread->process->name, graph_thread(search->graph, 0)->process->name) != 0;
    bool names_thread = has_own_name(thread) || (is_main_thread(thread) && is_other_program);
    if (place && !name_is_module(place->name) &&
        !(names_thread && (prefer_thread || place->kind == PLACE_SAMPLED)))
        return g_strdup(place->name);
    return g_strdup(search->roles->thread_labels[culprit->worst]);
}

static bool wake_each_other(const Search *search, uint32_t role) {
    const Graph *graph = search->graph;
    const uint32_t *roles = search->roles->of_thread;
    int64_t lead = 0;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (roles[node->thread] == role && node->blocked && node->cause != NO_NODE)
            lead += roles[graph_cause(graph, node)->thread] == role ? 1 : -1;
    }
    return lead > 0;
}

static bool is_parallel_elsewhere(const Search *search) {
    const Cores *cores = search->cores;
    double most_ns = 0;
    for (uint32_t i = 0; i < search->graph->thread_count; i++)
        most_ns = MAX(most_ns, cores->threads[i].busy_ns);
    return cores->parallel_ns >= LEAST_PARALLEL_SHARE * cores->ns[USE_WORK] &&
           search->busy_ns - most_ns >= LEAST_PARALLEL_SHARE * search->busy_ns;
}

/* As a pool's workers do if each piece of work is awaited before the next is handed out. */
static bool take_turns(const Search *search, const Culprit *culprit) {
    return search->cores->threads[culprit->worst].busy_ns <= LEAST_SHARE_OF_ONE * culprit->busy_ns &&
           culprit->path_ns >= LEAST_SHARE_ON_PATH_IN_TURN * culprit->busy_ns;
}

static const char *serial_remedy(const Search *search, const Culprit *culprit, bool is_one) {
    if (!is_one && wake_each_other(search, culprit->role))
        return "They wait for each other, as behind one lock or in a chain of tasks; let more of them work "
               "at once.";
    if (!is_one && culprit->use == USE_SERIAL && is_main_thread(graph_thread(search->graph, culprit->worst)))
        return "Run several of them at once, or give one of them the work of many.";
    if (!is_one && role_of(search->roles, culprit->worst)->is_in_turn)
        return "Each is joined before the next is created; create several, and only then join them.";
    if (!is_one && take_turns(search, culprit))
        return "Each piece of work is awaited before the next is handed out; hand out several, and only then "
               "wait.";
    return "Split that work among threads, or overlap it with the parallel part.";
}

static void report_serial(Search *search, const Culprit *culprit, double cost_ns) {
    const Cores *cores = search->cores;
    const Graph *graph = search->graph;
    bool is_one =
        cores->threads[culprit->worst].caused_ns[culprit->use] > LEAST_SHARE_OF_ONE * culprit->lost_ns;
    bool are_in_turn = role_of(search->roles, culprit->worst)->is_in_turn || take_turns(search, culprit);
    if ((is_one || !are_in_turn) && !is_parallel_elsewhere(search))
        return;
    Cost cost = culprit->use == USE_SERIAL ? COST_SERIAL : COST_UNEVEN;
    const float *costs = cost == COST_SERIAL ? cores->serial_costs : cores->uneven_costs;
    g_autoptr(Change) change = change_new(search->analysis);
    int64_t alone_ns = 0;
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        if (costs[i] <= 0 || search->roles->of_thread[node->thread] != culprit->role)
            continue;
        alone_ns +=
            selection_overlap_ns(&search->analysis->selection, node_work_start_ns(node), node->arrive_ns);
        change_stretch(change, graph_thread(graph, node->thread), node_work_start_ns(node), node->arrive_ns,
                       2);
    }
    const Place *place = place_to_blame(places_of(search->analysis), culprit->role, cost, culprit->lost_ns);
    g_autofree char *where = whereabouts(search, place, cost, culprit);
    g_autofree char *label = label_of(search, culprit);
    Finding finding = finding_on(search, "serial-section", culprit, costs, cost_ns);
    finding.subject = subject_of(search, culprit, place, false);
    finding.evidence = g_strdup_printf(
        "%s %s for %s, %s of the run%s.", is_one ? label : role_of(search->roles, culprit->worst)->label,
        is_one ? "runs alone" : "run one at a time", duration_text(alone_ns).text,
        share_text(MIN((double)alone_ns / search->run_ns, 1)).text, where);
    finding.remedy = g_strdup(serial_remedy(search, culprit, is_one));
    add_finding(search, finding, "With it twice as fast", change_predict(change));
}

static void report_imbalance(Search *search, const Culprit *culprit, double cost_ns) {
    const Place *place =
        place_to_blame(places_of(search->analysis), culprit->role, COST_UNEVEN, culprit->lost_ns);
    g_autofree char *where = whereabouts(search, place, COST_UNEVEN, culprit);
    const ThreadUse *worst = &search->cores->threads[culprit->worst];
    bool is_alone = worst->caused_ns[USE_IMBALANCE] > LEAST_SHARE_OF_ONE * culprit->lost_ns;
    g_autofree char *label = label_of(search, culprit);
    Finding finding = finding_on(search, "load-imbalance", culprit, search->cores->uneven_costs, cost_ns);
    finding.subject = subject_of(search, culprit, place, is_alone);
    GString *evidence = g_string_new(NULL);
    if (is_alone)
        g_string_printf(evidence, "%s is still at work when the others are done", label);
    else
        g_string_printf(evidence, "%s take turns at finishing late",
                        role_of(search->roles, culprit->worst)->label);
    if (is_alone && worst->late_stints > 1)
        g_string_append_printf(evidence, ", in %s rounds", count_text(worst->late_stints).text);
    g_string_append_printf(evidence, "%s; that leaves cores idle for %s in all.", where,
                           duration_text(whole_ns(culprit->lost_ns)).text);
    finding.evidence = g_string_free(evidence, FALSE);
    finding.remedy =
        g_strdup("Cut the work into smaller pieces that threads take as they go, the longest first.");
    add_finding(search, finding, "With the work spread evenly", run_less(search, cost_ns));
}

static bool has_only_helpers(const Search *search, uint32_t thread) {
    const TraceThread *own = graph_thread(search->graph, thread);
    for (uint32_t i = 0; i < search->graph->thread_count; i++) {
        if (graph_thread(search->graph, i)->process->pid != own->process->pid)
            return false;
    }
    return is_main_thread(own) &&
           search->cores->threads[thread].busy_ns > MOST_SHARE_OF_STAGE * search->busy_ns;
}

/* Threads of the same role that are nearly as busy make up the stage, and it can gain only until the busiest
 * other thread, or the number of cores, sets the pace. */
static void report_bottleneck(Search *search, const Culprit *culprit, double cost_ns) {
    const Graph *graph = search->graph;
    const ThreadUse *threads = search->cores->threads;
    double busy_ns = threads[culprit->worst].busy_ns;
    double next_ns = search->busy_ns / search->cores->count;
    g_autoptr(Change) change = change_new(search->analysis);
    uint32_t width = 0;
    for (uint32_t i = 0; i < graph->thread_count; i++) {
        if (search->roles->of_thread[i] == culprit->role && threads[i].busy_ns > 0.75 * busy_ns) {
            change_thread(change, graph_thread(graph, i), 2);
            width++;
        } else {
            next_ns = MAX(next_ns, threads[i].busy_ns);
        }
    }
    double life_ns = (double)selection_overlap_ns(&search->analysis->selection,
                                                  graph_first(graph, culprit->worst)->leave_ns,
                                                  graph_last(graph, culprit->worst)->leave_ns);
    double load = busy_ns / MAX(life_ns - threads[culprit->worst].own_ns[USE_CPU], 1);
    cost_ns = MIN(cost_ns, busy_ns - next_ns);
    if (cost_ns < search->least_ns || load < LEAST_LOAD_OF_BOTTLENECK)
        return;
    const Place *place =
        place_to_blame(places_of(search->analysis), culprit->role, COST_UNEVEN, culprit->lost_ns);
    g_autofree char *where = whereabouts(search, place, COST_UNEVEN, culprit);
    g_autofree char *label = label_of(search, culprit);
    g_autofree char *more = width > 1 ? g_strdup_printf(", with %u more like it,", width - 1) : g_strdup("");
    Finding finding =
        finding_on(search, "pipeline-bottleneck", culprit, search->cores->uneven_costs, cost_ns);
    finding.subject = subject_of(search, culprit, place, true);
    finding.section = "waits";
    if (has_only_helpers(search, culprit->worst)) {
        finding.evidence =
            g_strdup_printf("%s does %s of the work itself%s, and its other threads wait for it.", label,
                            share_text(busy_ns / search->busy_ns).text, where);
        finding.remedy = g_strdup("Make that work faster, or hand more of it to other threads.");
    } else {
        finding.evidence = g_strdup_printf(
            "%s%s is the slowest stage: it is busy %s of the time%s, and the other stages wait for it.",
            label, more, share_text(MIN(load, 1)).text, where);
        finding.remedy = g_strdup(
            "Make that stage faster, or run more copies of it; speeding up the others gains nothing.");
    }
    add_finding(search, finding, "With it twice as fast", change_predict(change));
}

static void report_stage(Search *search, const Culprit *culprit, double cost_ns) {
    (take_turns(search, culprit) ? report_serial : report_bottleneck)(search, culprit, cost_ns);
}

static void find_by_role(Search *search, CoreUse use, void (*report)(Search *, const Culprit *, double)) {
    guint count = search->roles->roles->len;
    g_autofree Culprit *culprits = g_new0(Culprit, count);
    const ThreadUse *threads = search->cores->threads;
    for (uint32_t i = 0; i < search->graph->thread_count; i++) {
        Culprit *culprit = &culprits[search->roles->of_thread[i]];
        if (culprit->lost_ns == 0 || threads[i].caused_ns[use] > threads[culprit->worst].caused_ns[use])
            culprit->worst = i;
        culprit->role = search->roles->of_thread[i];
        culprit->use = use;
        culprit->busy_ns += threads[i].busy_ns;
        culprit->lost_ns += threads[i].caused_ns[use];
        culprit->path_ns += (double)search->path->work_ns[i];
    }
    for (const Culprit *culprit = culprits; culprit < culprits + count; culprit++) {
        /* Work that the end of the run did not wait for costs it nothing. */
        double cost_ns = MIN(culprit->lost_ns / search->cores->usable, culprit->path_ns);
        if (cost_ns >= search->least_ns)
            report(search, culprit, cost_ns);
    }
}

void find_uneven_work(Search *search) {
    find_by_role(search, USE_SERIAL, report_serial);
    find_by_role(search, USE_IMBALANCE, report_imbalance);
    find_by_role(search, USE_COMMUNICATION, report_stage);
}
