/* Findings on MPI's waits. The cost of each is the time that an average rank waited for the work of others.
 * The totals come from the exact pass, and the rank to blame from following those waits through chains. */
#include "analysis/costs/blame.h"
#include "analysis/costs/cores.h"
#include "analysis/costs/critical_path.h"
#include "analysis/costs/prediction.h"
#include "analysis/costs/simulation.h"
#include "analysis/costs/whereabouts.h"
#include "analysis/findings/remedies.h"
#include "analysis/graph/mpi_sums.h"
#include "model/units.h"
#include "store/names.h"

/* A rank is late by its own nature, and not by turns, if its lead over the average explains this much. */
#define LEAST_SHARE_OF_STEADY 0.5
/* Ranks share a region's work if the one that waits most does at least this much of what the late one does.
 */
#define LEAST_SHARE_OF_SHARED 0.1

/* Messages are a finding of their own if they are this many and small, and take this much of the cores. */
#define FEWEST_SMALL_MESSAGES 10000
#define SMALL_SIZE_CLASSES 11 /* under 1 kB */
#define LEAST_SHARE_OF_MESSAGES 0.3
#define MOST_NS_OF_SMALL_MESSAGE 50000.0 /* Beyond this, the time went into something else. */

#define KIND_BIT(kind) (UINT64_C(1) << (kind))

static const struct {
    const char *kind;
    uint64_t node_kinds;
    const char *what_for;
    const char *remedy;
} about[LATENESS_COUNT] = {
    [LATE_SENDER] =
        {"late-sender", KIND_BIT(NODE_RECEIVE), "for messages that have not been sent yet",
         "Send before that work or make it shorter, or post MPI_Irecv and work while the message is due."},
    [LATE_RECEIVER] =
        {"late-receiver", KIND_BIT(NODE_SEND), "to send, because the receive has not been posted yet",
         "Post the receive before that work with MPI_Irecv, or send with MPI_Isend and wait later."},
    [LATE_MEMBER] =
        {"collective-wait", KIND_BIT(NODE_COLLECTIVE) | KIND_BIT(NODE_SETUP),
         "in collectives for the last to arrive",
         "Share that work among the ranks, call the collective less often, or overlap it with work in its "
         "non-blocking form."},
};

typedef struct Suspect {
    uint32_t rank;
    uint32_t thread; /* of that rank, with the most charges */
    double ns;       /* on all its threads */
} Suspect;

/* One kind of lateness, and who is to blame for it. */
typedef struct Case {
    Analysis *analysis;
    const Graph *graph;
    const MpiTotals *totals;
    Lateness lateness;
    Charges charges;
    double own_ns; /* of the charges, those on the ranks' own code */
    double cost_ns;
    Suspect culprit;
    double mean_work_ns;
    bool is_steady; /* the culprit has more to do than the others */
} Case;

static double thread_charge_ns(const Case *charged, uint32_t thread) {
    const Graph *graph = charged->graph;
    double ns = 0;
    for (uint32_t i = graph->first_node[thread]; i < graph->first_node[thread + 1]; i++)
        ns += own_work_ns(&graph->nodes[i], &charged->charges, i) +
              own_wait_ns(&graph->nodes[i], &charged->charges, i);
    return ns;
}

static Suspect suspect(const Case *late, uint32_t rank) {
    const GPtrArray *threads = mpi_rank(late->totals->world, rank)->threads;
    Suspect found = {rank};
    double most_ns = -1;
    for (guint i = 0; i < threads->len; i++) {
        uint32_t thread = ((const TraceThread *)threads->pdata[i])->index;
        double ns = thread_charge_ns(late, thread);
        found.ns += ns;
        found.thread = ns > most_ns ? thread : found.thread;
        most_ns = MAX(most_ns, ns);
    }
    return found;
}

/* A rank that was held up passes the delay on while it works, and so gets charges that it did not earn. Among
 * those with many, the one to blame is therefore the one with the most work. */
static void find_culprit(Case *late) {
    const MpiTotals *totals = late->totals;
    guint count = totals->world->ranks->len;
    g_autofree Suspect *suspects = g_new(Suspect, count);
    double work_ns = 0;
    uint32_t working = 0;
    for (uint32_t rank = 0; rank < count; rank++) {
        suspects[rank] = suspect(late, rank);
        late->own_ns += suspects[rank].ns;
        if (suspects[rank].ns > late->culprit.ns)
            late->culprit = suspects[rank];
        work_ns += (double)rank_work_ns(&totals->ranks[rank]);
        working += totals->ranks[rank].callers > 0;
    }
    late->cost_ns = MIN(late->own_ns, (double)totals->time.late_ns[late->lateness]) / totals->callers;
    late->mean_work_ns = work_ns / working;
    double least_ns = late->culprit.ns / 2;
    double most_work_ns = late->mean_work_ns + LEAST_SHARE_OF_STEADY * late->cost_ns;
    for (uint32_t rank = 0; rank < count; rank++) {
        if (suspects[rank].ns >= least_ns && (double)rank_work_ns(&totals->ranks[rank]) > most_work_ns) {
            most_work_ns = (double)rank_work_ns(&totals->ranks[rank]);
            late->culprit = suspects[rank];
            late->is_steady = true;
        }
    }
}

/* What each kind of lateness would take of the ranks' time if none of them lacked a core. Ranks that share a
 * core wait for each other's work however well it is spread. */
static void *simulate_with_enough_cores(Analysis *analysis) {
    const Baseline *baseline = baseline_of(analysis);
    const Graph *graph = baseline->graph;
    const MpiTotals *totals = mpi_totals_of(analysis);
    g_autofree NodeTimes *times = g_new0(NodeTimes, graph->node_count);
    simulate(graph, baseline->demands, NULL, UINT32_MAX, times);
    double *shares = g_new0(double, LATENESS_COUNT);
    double all_ns = 0;
    for (uint32_t i = 1; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        uint32_t rank = totals->world->rank_of_thread[node->thread];
        if (rank == NOT_IN_TRACE || node->thread != totals->ranks[rank].busiest || node->kind == NODE_START ||
            node->leave_ns <= totals->ranks[rank].from_ns || node->arrive_ns > totals->ranks[rank].to_ns)
            continue;
        double late_ns = MAX(times[i].leave_ns - times[i].arrive_ns - baseline->demands[i].wait_ns, 0);
        all_ns += times[i].arrive_ns - times[i - 1].leave_ns + late_ns;
        all_ns += node->leave_ns <= totals->ranks[rank].to_ns ? baseline->demands[i].wait_ns : 0;
        if (node_is_mpi(node))
            shares[lateness_of(node->kind)] += late_ns;
    }
    for (Lateness lateness = 0; lateness < LATENESS_COUNT; lateness++)
        shares[lateness] /= MAX(all_ns, 1);
    return shares;
}

static double share_with_enough_cores(const Case *late) {
    static const SharedResult kind = {simulate_with_enough_cores, g_free};
    if (late->graph->mpi_quantum_ns > 0 || late->totals->callers > late->totals->world->ranks->len)
        return 1;
    return ((const double *)analysis_result(late->analysis, &kind))[late->lateness];
}

/* The site with the most of that waiting, at the thread that waited longest there. */
static const SiteUse *worst_site(const Case *late, double *site_ns) {
    const GArray *sites = late->totals->sites;
    g_auto(IdMap) by_site = {0};
    const SiteUse *worst = NULL;
    for (guint i = 0; i < sites->len; i++) {
        const SiteUse *use = &g_array_index(sites, SiteUse, i);
        uint64_t *ns = idmap_at(&by_site, (uintptr_t)trace_site_label(late->analysis->trace, use->site));
        *ns = (uint64_t)add_capped((int64_t)*ns, use->time.late_ns[late->lateness]);
    }
    for (guint i = 0; i < sites->len; i++) {
        const SiteUse *use = &g_array_index(sites, SiteUse, i);
        double ns =
            (double)idmap_get(&by_site, (uintptr_t)trace_site_label(late->analysis->trace, use->site));
        if (use->time.late_ns[late->lateness] > 0 &&
            (!worst || ns > *site_ns || (ns == *site_ns && use->late_ns > worst->late_ns))) {
            worst = use;
            *site_ns = ns;
        }
    }
    return worst;
}

/* Of the ranks other than the culprit. */
static const RankUse *most_waiting_rank(const Case *late) {
    const RankUse *most = NULL;
    for (uint32_t i = 0; i < late->totals->world->ranks->len; i++) {
        const RankUse *rank = &late->totals->ranks[i];
        if (i != late->culprit.rank && rank->callers > 0 &&
            (!most || rank->time.late_ns[late->lateness] > most->time.late_ns[late->lateness]))
            most = rank;
    }
    return most;
}

/* A steady lead may lie anywhere in the rank's work. Otherwise it is what ran during the waits. */
static Whereabouts locate(const Case *late) {
    const RankUse *culprit = &late->totals->ranks[late->culprit.rank];
    if (!late->is_steady)
        return whereabouts_charged(late->graph, late->culprit.thread, &late->charges);
    return whereabouts_compared(late->analysis->trace, graph_thread(late->graph, culprit->busiest),
                                graph_thread(late->graph, most_waiting_rank(late)->busiest), culprit->from_ns,
                                culprit->to_ns);
}

/* Whether the run waits for it more than for all the other ranks. */
static bool is_main_cause(const Case *late) {
    const CriticalPath *path = critical_path_of(late->analysis);
    int64_t lead_ns = 0;
    for (uint32_t i = 0; late->is_steady && i < late->graph->thread_count; i++)
        lead_ns += late->totals->world->rank_of_thread[i] == late->culprit.rank ? path->work_ns[i]
                                                                                : -path->work_ns[i];
    return lead_ns > 0 || late->culprit.ns * 2 > late->own_ns;
}

/* Returns the call that has most of it. */
static uint32_t describe_waiting(const Case *late, GString *text, Finding *finding) {
    Trace *trace = late->analysis->trace;
    double all_ns = (double)late->totals->time.late_ns[late->lateness];
    double site_ns = 0;
    const SiteUse *site = worst_site(late, &site_ns);
    g_string_append_printf(text, "Ranks wait %s for %s of their time, %s in %s from %s.",
                           about[late->lateness].what_for,
                           share_text(MIN(all_ns / (double)late->totals->callers_ns, 1)).text,
                           site_ns * 2 > all_ns ? "mostly" : "most of all",
                           trace_site_name(trace, site->site), trace_site_label(trace, site->site));
    finding->from_ns = site->start_ns;
    finding->to_ns = site->end_ns;
    finding->thread = graph_thread(late->graph, site->thread);
    return site->site;
}

/* " in solve (main.c:7)", or nothing. */
static char *spot_text(Trace *trace, const Spot *spot) {
    g_autofree char *text = spot ? name_and_line(trace, spot->name, spot->site) : NULL;
    return g_strconcat(text ? " in " : "", text, NULL);
}

static int64_t predict_faster_rank(const Case *late, const Spot *spot) {
    GPtrArray *threads = mpi_rank(late->totals->world, late->culprit.rank)->threads;
    g_autoptr(Change) change = change_new(late->analysis);
    change_only(change, threads);
    if (spot && spot->kind <= PLACE_FUNCTION)
        change_span(change, spot->name, 2);
    else
        change_thread(change, graph_thread(late->graph, late->culprit.thread), 2);
    return change_predict(change);
}

static void describe_culprit(const Case *late, const Spot *spot, uint32_t call, GString *text) {
    Trace *trace = late->analysis->trace;
    bool leads_to_call =
        spot && spot->kind == PLACE_UNNAMED && g_str_has_suffix(spot->name, trace_site_label(trace, call));
    g_autofree char *where =
        leads_to_call ? g_strdup(" in the code before that call") : spot_text(trace, spot);
    int32_t number = mpi_rank(late->totals->world, late->culprit.rank)->number;
    if (late->is_steady)
        g_string_append_printf(text, " Rank %d works for %s where the average rank works for %s%s%s.", number,
                               duration_text(rank_work_ns(&late->totals->ranks[late->culprit.rank])).text,
                               duration_text(whole_ns(late->mean_work_ns)).text,
                               spot ? ", and most of its lead is" : "", where);
    else
        g_string_append_printf(
            text, " %s %d, with %s of it%s%s.",
            is_main_cause(late) ? "The cause is rank" : "They take turns at being late, led by rank", number,
            share_text(late->culprit.ns / late->own_ns).text, spot ? ", mostly" : "", where);
}

static void report(const Case *late, GArray *findings) {
    Trace *trace = late->analysis->trace;
    g_auto(Whereabouts) whereabouts = locate(late);
    const Spot *spot = whereabouts_of_lead(&whereabouts);
    bool is_uneven =
        late->is_steady && (spot ? spot->rival_ns >= LEAST_SHARE_OF_SHARED * spot->ns
                                 : whereabouts.rival_ns >= LEAST_SHARE_OF_SHARED * whereabouts.ns);
    int32_t number = mpi_rank(late->totals->world, late->culprit.rank)->number;
    const char *remedy =
        late->lateness == LATE_SENDER && trace_fact(late->analysis->trace, FACT_LIBRARY)
            ? "Send before that work or make it shorter, or do other work while the message is due."
            : about[late->lateness].remedy;
    Finding finding = {
        is_uneven && late->lateness == LATE_MEMBER ? "load-imbalance" : about[late->lateness].kind,
        spot && spot->kind != PLACE_UNNAMED ? g_strdup_printf("rank %d: %s", number, spot->name)
                                            : g_strdup_printf("rank %d", number),
        whole_ns(late->cost_ns),
        .remedy = g_strdup(is_uneven ? "Split that work more evenly among the ranks." : remedy),
        .section = "mpi"};
    GString *evidence = g_string_new(NULL);
    uint32_t call = describe_waiting(late, evidence, &finding);
    describe_culprit(late, spot, call, evidence);
    finding.evidence = g_string_free(evidence, FALSE);
    double lead_ns = (double)rank_work_ns(&late->totals->ranks[late->culprit.rank]) - late->mean_work_ns;
    if (is_uneven)
        add_with_gain(trace, findings, finding, "With the work spread evenly",
                      trace->end_ns - whole_ns(lead_ns));
    else if (is_main_cause(late))
        add_with_gain(trace, findings, finding,
                      spot && spot->kind <= PLACE_FUNCTION ? "With that work twice as fast"
                                                           : "With that rank twice as fast",
                      predict_faster_rank(late, spot));
    else
        add_with_gain(trace, findings, finding, "With half the waiting",
                      trace->end_ns - whole_ns(late->cost_ns / 2));
}

/* Costs leave out the time that other programs took, so the run that they are held against does too. */
static double undisturbed_ns(Analysis *analysis, double span_ns) {
    const CriticalPath *path = critical_path_of(analysis);
    double length_ns = (double)MAX(analysis_duration_ns(analysis) - path->mpi_ns, 1);
    return span_ns * MAX(1 - (double)path->ready_ns / length_ns, 0);
}

/* Returns the cost of what it reports. */
static double find_lateness(Analysis *analysis, const MpiTotals *totals, Lateness lateness,
                            GArray *findings) {
    double span_ns = (double)totals->callers_ns / totals->callers;
    double waited_ns = (double)totals->time.late_ns[lateness] / totals->callers;
    if (waited_ns < MAX(LEAST_SHARE_OF_RUN * span_ns, LEAST_COST_NS))
        return 0;
    g_auto(Charges) charges = blame_for(analysis, about[lateness].node_kinds);
    Case late = {analysis, graph_of(analysis), totals, lateness, charges};
    find_culprit(&late);
    double share = share_with_enough_cores(&late);
    if (share < LEAST_SHARE_OF_RUN ||
        late.cost_ns < MAX(LEAST_SHARE_OF_RUN * undisturbed_ns(analysis, span_ns), LEAST_COST_NS))
        return 0;
    late.cost_ns = MIN(late.cost_ns, share * span_ns);
    report(&late, findings);
    return late.cost_ns;
}

/* What is left of the time in MPI once no rank's work is to blame is the price of the messages themselves. */
static void find_small_messages(Analysis *analysis, const MpiTotals *totals, double explained_ns,
                                GArray *findings) {
    const MessageCounts *messages = &totals->messages;
    int64_t count = 0;
    int size_class = 0;
    for (; size_class < SMALL_SIZE_CLASSES && count * 2 <= messages->matched; size_class++)
        count += messages->by_size[size_class];
    if (count * 2 <= messages->matched || messages->matched < FEWEST_SMALL_MESSAGES)
        return;
    const Cores *cores = cores_of(analysis);
    double span_ns = (double)totals->callers_ns / totals->callers;
    double cost_ns =
        MIN(cores->ns[USE_COMMUNICATION] / cores->usable, (double)totals->time.ns / totals->callers) -
        explained_ns;
    if (cost_ns < MAX(LEAST_SHARE_OF_MESSAGES * undisturbed_ns(analysis, span_ns), LEAST_COST_NS) ||
        cost_ns * totals->callers > MOST_NS_OF_SMALL_MESSAGE * (double)messages->matched)
        return;
    const RankUse *rank = totals->ranks;
    for (guint i = 0; i < totals->world->ranks->len; i++)
        rank = totals->ranks[i].time.ns > rank->time.ns ? &totals->ranks[i] : rank;
    const TraceThread *thread = analysis->trace->threads->pdata[rank->busiest];
    g_auto(Whereabouts) whereabouts =
        whereabouts_of_calls(analysis->trace, thread, rank->from_ns, rank->to_ns);
    const Spot *spot = whereabouts_of_lead(&whereabouts);
    g_autofree char *where = spot_text(analysis->trace, spot);
    Finding finding = {
        "small-messages",
        g_strdup(spot ? spot->name : thread->process->name),
        whole_ns(cost_ns),
        g_strdup_printf(
            "Ranks pass %s messages, most of them under %s, and spend %s of their time in %s%s%s.",
            count_text(messages->matched).text, bytes_text(INT64_C(1) << size_class >> 1).text,
            share_text((double)totals->time.ns / (double)totals->callers_ns).text,
            message_library(analysis->trace), spot ? ", mostly" : "", where),
        g_strdup("Send fewer and larger messages, or leave work that is too small to share to fewer ranks."),
        .section = "mpi",
        .from_ns = rank->from_ns,
        .to_ns = rank->to_ns,
        .thread = thread};
    add_with_gain(analysis->trace, findings, finding, "With half as many",
                  analysis->trace->end_ns - whole_ns(cost_ns / 2));
}

void mpi_findings(Analysis *analysis, GArray *findings) {
    const MpiTotals *totals = mpi_totals_of(analysis);
    if (!totals || totals->callers == 0)
        return;
    double explained_ns = 0;
    for (Lateness lateness = 0; lateness < LATENESS_COUNT; lateness++)
        explained_ns += find_lateness(analysis, totals, lateness, findings);
    find_small_messages(analysis, totals, explained_ns, findings);
}
