#include "experiment/idling.h"

#include "analysis/costs/chains.h"
#include "analysis/costs/cores.h"
#include "analysis/events/samples.h"
#include "analysis/mpi/mpi_world.h"
#include "store/names.h"

#include <math.h>

#define NOTHING_RUNS "starting, ending and sleeping"

enum {
    BINS = 4096,
    BRIEF_BINS = BINS / 20,
    MOST_CAUSES = 20
};

/* Each array has a mean for each of equal parts of the run. */
struct Idling {
    Analysis *analysis;
    const Graph *graph;
    double bin_ns;
    double demand[BINS];     /* threads that are busy, or want a core */
    double held_up[BINS];    /* threads that wait for another */
    double per_wait[BINS];   /* idle processors for each of the latter */
    double per_demand[BINS]; /* and for each of the former */
    float *costs;            /* of each node's wait */
    Charges charges;
    GHashTable *causes; /* of Blamed, by its key */

    /* Of the thread in hand. Outside phases, samples tell which functions its cost fell on. */
    double unmarked_ns;
    IdMap weights; /* of double, by a function's name */
    Walker *samples;
    Sample sample;
    bool has_sample;
};

typedef struct Blamed {
    const char *kind;
    const char *name;
    double ns;
} Blamed;

static guint hash_blamed(const void *blamed) {
    return g_direct_hash(((const Blamed *)blamed)->name);
}

static gboolean same_blamed(const void *a, const void *b) {
    const Blamed *first = a;
    const Blamed *second = b;
    return first->name == second->name && g_str_equal(first->kind, second->kind);
}

Idling *idling_new(Analysis *analysis) {
    Idling *idling = g_new0(Idling, 1);
    idling->analysis = analysis;
    idling->graph = graph_of(analysis);
    idling->bin_ns = (double)MAX(analysis->trace->end_ns, 1) / BINS;
    idling->causes = g_hash_table_new_full(hash_blamed, same_blamed, g_free, NULL);
    return idling;
}

void idling_free(Idling *idling) {
    charges_clear(&idling->charges);
    g_hash_table_unref(idling->causes);
    g_free(idling);
}

static size_t bin_at(const Idling *idling, int64_t time_ns) {
    return (size_t)CLAMP((double)time_ns / idling->bin_ns, 0, BINS - 1);
}

static double overlap_ns(const Idling *idling, size_t bin, const Stretch *stretch) {
    double start_ns = (double)bin * idling->bin_ns;
    return fmax(fmin(start_ns + idling->bin_ns, (double)stretch->end_ns) -
                    fmax(start_ns, (double)stretch->start_ns),
                0);
}

static double integral(const Idling *idling, const double *bins, const Stretch *stretch) {
    double sum = 0;
    for (size_t bin = bin_at(idling, stretch->start_ns); bin <= bin_at(idling, stretch->end_ns); bin++)
        sum += bins[bin] * overlap_ns(idling, bin, stretch);
    return sum;
}

/* A thread that waits for others to end is seldom one of the workers. */
static bool is_held_up(const Stretch *stretch) {
    return stretch->node->cause != NO_NODE && stretch->part != STRETCH_WORK &&
           !node_is_milestone(stretch->node);
}

static double demand_of(const Stretch *stretch) {
    return stretch->busy_share + stretch->no_core_share;
}

void idling_see(Idling *idling, const Stretch *stretch) {
    double held_up = is_held_up(stretch) ? stretch->share - demand_of(stretch) : 0;
    for (size_t bin = bin_at(idling, stretch->start_ns); bin <= bin_at(idling, stretch->end_ns); bin++) {
        double covered = overlap_ns(idling, bin, stretch) / idling->bin_ns;
        idling->demand[bin] += covered * demand_of(stretch);
        idling->held_up[bin] += covered * held_up;
    }
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int64_t idling_usual_demand(const Idling *idling) {
    g_autofree double *sorted = g_memdup2(idling->demand, sizeof idling->demand);
    qsort(sorted, BINS, sizeof *sorted, compare_doubles);
    return MAX(llround(sorted[BINS - BRIEF_BINS]), 1);
}

/* `name` is interned or static. */
static void blame(Idling *idling, const char *kind, const char *name, double ns) {
    if (ns <= 0)
        return;
    Blamed key = {kind, name};
    Blamed *blamed = g_hash_table_lookup(idling->causes, &key);
    if (!blamed)
        g_hash_table_add(idling->causes, blamed = g_memdup2(&key, sizeof key));
    blamed->ns += ns;
}

static void share_out(Idling *idling, double processors) {
    for (size_t bin = 0; bin < BINS; bin++) {
        double idle = fmax(processors - idling->demand[bin], 0);
        double waited = fmin(idle, idling->held_up[bin]);
        /* For the part of a bin in which nothing runs, no thread is to blame. */
        double running = fmin(idling->demand[bin] + idling->held_up[bin], 1);
        idling->per_wait[bin] = waited > 0 ? waited / idling->held_up[bin] : 0;
        double on_demand = idling->demand[bin] > 0 ? fmax(idle - waited - processors * (1 - running), 0) : 0;
        idling->per_demand[bin] = on_demand > 0 ? on_demand / idling->demand[bin] : 0;
        blame(idling, CAUSE_SYSTEM, NOTHING_RUNS, (idle - waited - on_demand) * idling->bin_ns);
    }
}

static void price_wait(void *context, const Stretch *stretch) {
    Idling *idling = context;
    if (!is_held_up(stretch))
        return;
    double ns = integral(idling, idling->per_wait, stretch) * (stretch->share - demand_of(stretch));
    Trace *trace = idling->graph->trace;
    if (node_wants_lock(stretch->node))
        blame(idling, CAUSE_LOCK, trace_object_name(trace, stretch->node->object), ns);
    else
        idling->costs[stretch->node - idling->graph->nodes] += (float)ns;
}

/* What the chains of waits put on a stretch: a cost per ns, from some time to its end. */
typedef struct Tail {
    double from_ns;
    double rate;
} Tail;

static Tail tail_of(const Idling *idling, const Stretch *stretch) {
    const Node *node = stretch->node;
    ptrdiff_t index = node - idling->graph->nodes;
    if (stretch->part == STRETCH_HELD_UP)
        return (Tail){0};
    if (stretch->part == STRETCH_WORK) {
        double ns = fmax((double)node_work_ns(node) * idling->charges.work_extent[index], 1);
        return (Tail){(double)node->arrive_ns - ns, idling->charges.on_work[index] / ns};
    }
    int64_t from_ns = node->cause == NO_NODE ? node->arrive_ns : graph_released_ns(idling->graph, node);
    return (Tail){(double)from_ns, idling->charges.on_wait[index] / (double)MAX(node->leave_ns - from_ns, 1)};
}

static void weigh_samples(Idling *idling, const Stretch *stretch, Tail tail) {
    for (; idling->has_sample && idling->sample.time_ns < stretch->end_ns;
         idling->has_sample = samples_next(idling->samples, &idling->sample)) {
        int64_t time_ns = idling->sample.time_ns;
        double weight =
            idling->per_demand[bin_at(idling, time_ns)] + ((double)time_ns >= tail.from_ns ? tail.rate : 0);
        if (time_ns < stretch->start_ns || weight <= 0)
            continue;
        uintptr_t name = (uintptr_t)sample_function(idling->graph->trace, idling->sample.site);
        if (!idmap_get(&idling->weights, name))
            idmap_set_pointer(&idling->weights, name, g_new0(double, 1));
        *(double *)idmap_get_pointer(&idling->weights, name) += weight;
    }
}

static void blame_stretch(void *context, const Stretch *stretch) {
    Idling *idling = context;
    Tail tail = tail_of(idling, stretch);
    double chained_ns =
        tail.rate * fmax((double)stretch->end_ns - fmax(tail.from_ns, (double)stretch->start_ns), 0);
    double beside_ns = integral(idling, idling->per_demand, stretch);
    blame(idling, CAUSE_NO_CORE, "waiting for a core", (chained_ns + beside_ns) * stretch->no_core_share);
    double ns = chained_ns * (stretch->share - stretch->no_core_share) + beside_ns * stretch->busy_share;
    if (stretch->part == STRETCH_REST && stretch->busy_share == 0 && stretch->node->cause != NO_NODE) {
        blame(idling, CAUSE_SYSTEM, "waking up", ns);
    } else if (stretch->phase.is_marked || stretch->phase.kind == PHASE_COMMUNICATE) {
        blame(idling, CAUSE_PHASE, stretch->phase.name, ns);
    } else if (stretch->part == STRETCH_WORK) {
        idling->unmarked_ns += ns;
        weigh_samples(idling, stretch, tail);
    } else {
        blame(idling, CAUSE_SYSTEM, stretch->node->kind == NODE_IO ? "I/O" : NOTHING_RUNS, ns);
    }
}

static void blame_thread(Idling *idling, uint32_t thread) {
    Trace *trace = idling->graph->trace;
    g_autoptr(Walker) samples = idling->samples =
        samples_new(trace, graph_thread(idling->graph, thread), 0, INT64_MAX);
    idling->has_sample = samples_next(samples, &idling->sample);
    idling->unmarked_ns = 0;
    walk_stretches(idling->graph, thread, false, &(StretchListener){blame_stretch, NULL, idling});
    const IdMap *weights = &idling->weights;
    double all = 0;
    for (size_t i = 0; weights->entries && i <= weights->mask; i++)
        all += weights->entries[i].value ? *(const double *)(uintptr_t)weights->entries[i].value : 0;
    for (size_t i = 0; weights->entries && i <= weights->mask; i++) {
        if (weights->entries[i].value)
            blame(idling, CAUSE_CODE, (const char *)(uintptr_t)~weights->entries[i].inverted_key,
                  idling->unmarked_ns * *(const double *)(uintptr_t)weights->entries[i].value / all);
    }
    if (all == 0)
        blame(idling, CAUSE_CODE, trace_intern(trace, graph_thread(idling->graph, thread)->process->name),
              idling->unmarked_ns);
    idmap_clear_full(&idling->weights, g_free);
}

static int compare_causes(const void *a, const void *b) {
    return (((const RunCause *)a)->ns < ((const RunCause *)b)->ns) -
           (((const RunCause *)a)->ns > ((const RunCause *)b)->ns);
}

void idling_explain(Idling *idling, RunRecord *run) {
    const Graph *graph = idling->graph;
    share_out(idling, (double)run->processors);
    idling->costs = g_new0(float, graph->node_count);
    for (uint32_t thread = 0; thread < graph->thread_count; thread++) {
        if (!serves_ranks(graph_thread(graph, thread)))
            walk_stretches(graph, thread, false, &(StretchListener){price_wait, NULL, idling});
    }
    Selection window = bounded_selection(idling->analysis);
    idling->charges = charge_through_chains(graph, &window, g_steal_pointer(&idling->costs), false);
    for (uint32_t thread = 0; thread < graph->thread_count; thread++) {
        blame(idling, CAUSE_SYSTEM, NOTHING_RUNS, idling->charges.on_wait[graph->first_node[thread]]);
        if (!serves_ranks(graph_thread(graph, thread)))
            blame_thread(idling, thread);
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, idling->causes);
    for (const Blamed *blamed; g_hash_table_iter_next(&iterator, (void **)&blamed, NULL);)
        g_array_append_vals(run->causes,
                            &(RunCause){blamed->kind, run_text(run, blamed->name), whole_ns(blamed->ns)}, 1);
    g_array_sort(run->causes, compare_causes);
    g_array_set_size(run->causes, MIN(run->causes->len, MOST_CAUSES));
}
