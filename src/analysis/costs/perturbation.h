/* What tracing took from each thread, and the run as it would have been without: those costs removed from the
 * wait graph and its waits worked out again. It is about the whole recording, whatever is selected. */
#ifndef WEFT_ANALYSIS_COSTS_PERTURBATION_H
#define WEFT_ANALYSIS_COSTS_PERTURBATION_H

#include "analysis/costs/event_cost.h"
#include "analysis/costs/simulation.h"

/* X(NAME, its name in tables) */
#define COST_KINDS(X) \
    X(PROBES, "probes") \
    X(POLLS, "polls")       /* of MPI, in vain */ \
    X(WRAPPERS, "wrappers") /* beyond their events: joining, naming files, finding positions */ \
    X(BUFFER_WAITS, "buffer_waits") \
    X(KERNEL_EVENTS, "kernel_events") \
    X(SAMPLES, "samples")

typedef enum CostKind {
#define X(NAME, text) COST_##NAME,
    COST_KINDS(X)
#undef X
    COST_KIND_COUNT
} CostKind;

typedef struct ThreadCosts {
    double ns[COST_KIND_COUNT]; /* the likely figures */
    double poll_events;         /* as many as would cost what its polls did */
    double start_up_ns;         /* of COST_WRAPPERS, the part that its process paid at its start */
} ThreadCosts;

/* Those that are neither counted in events nor recorded. */
static inline double other_costs_ns(const ThreadCosts *costs) {
    return costs->ns[COST_WRAPPERS] + costs->ns[COST_KERNEL_EVENTS] + costs->ns[COST_SAMPLES];
}

typedef struct Perturbation {
    ThreadCosts *threads; /* by index */
    ThreadCosts total;
    int64_t stalls;
    int64_t untraced_ns;
    int64_t untraced_low_ns;
    int64_t untraced_high_ns;
    bool calibrated; /* most events had their cost measured in place */
} Perturbation;

const Perturbation *perturbation_of(Analysis *analysis);

typedef enum Estimate {
    ESTIMATE_LEAST,
    ESTIMATE_LIKELY,
    ESTIMATE_MOST
} Estimate;

/* The baseline's demands without the costs. Free them with g_free. */
Demand *perturbation_untraced_demands(Analysis *analysis, const Perturbation *perturbation,
                                      Estimate estimate);

#endif
