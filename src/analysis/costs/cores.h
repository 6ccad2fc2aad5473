/* Where the cores went: all the core time of the selection, split into useful work and each kind of loss. */
#ifndef WEFT_ANALYSIS_COSTS_CORES_H
#define WEFT_ANALYSIS_COSTS_CORES_H

#include "analysis/graph/graph.h"

/* X(NAME, in words) */
#define CORE_USES(X) \
    X(WORK, "useful work") \
    X(SERIAL, "serial code") \
    X(IMBALANCE, "imbalance") \
    X(LOCKS, "locks") \
    X(COMMUNICATION, "communication") \
    X(IO, "I/O") \
    X(MPI, "starting and ending MPI") \
    X(CPU, "waiting for a CPU") \
    X(WEFT, "Weft itself") \
    X(UNSEEN, "unseen waits") \
    X(UNUSED, "too few threads") \
    X(IDLE, "idle")

typedef enum CoreUse {
#define X(NAME, text) USE_##NAME,
    CORE_USES(X)
#undef X
    USE_COUNT
} CoreUse;

typedef struct ThreadUse {
    double own_ns[USE_COUNT];    /* its own life within the window, by what it did or waited for */
    double caused_ns[USE_COUNT]; /* core time lost to its work: as serial code, imbalance or a slow stage */
    double busy_ns;              /* at work and on a CPU */
    uint32_t late_stints;        /* in which others were done long before it */
    bool is_stage;               /* it keeps handing things over to threads that wait for them */
} ThreadUse;

typedef struct Cores {
    uint32_t count;
    uint32_t usable;      /* of those, how many the program had threads for */
    double available_ns;  /* `count` times the window */
    double ns[USE_COUNT]; /* they sum to `available_ns` */
    double parallel_ns;   /* CPU time spent while other threads were at work too */
    double spin_ns;       /* CPU time spent on spin locks */
    ThreadUse *threads;   /* by index */
    IdMap lock_costs;     /* the core time lost to each lock, by node_lock_key */
    /* Core time lost to each node's work. */
    float *serial_costs;
    float *uneven_costs; /* imbalance, or communication where the thread is a stage */
} Cores;

const Cores *cores_of(Analysis *analysis);

const char *core_use_text(CoreUse use);

/* "3.1 of 8 cores did useful work; lost to locks 44%, serial code 12%; idle 3%" */
char *cores_sentence(const Cores *cores);

/* The window, less the time in which other programs had the cores. */
static inline double undisturbed_run_ns(const Cores *cores) {
    return (cores->available_ns - cores->ns[USE_CPU]) / cores->count;
}

/* The selection, with a window that ends no later than the trace. */
static inline Selection bounded_selection(const Analysis *analysis) {
    Selection selection = analysis->selection;
    selection.to_ns = selection.from_ns + analysis_duration_ns(analysis);
    return selection;
}

/* Sums of damaged times may be out of range. */
static inline int64_t whole_ns(double ns) {
    return ns > 0 ? (int64_t)MIN(ns + 0.5, (double)MAX_TICKS) : 0;
}

/* The share of the time between a wait's cause and its end that is too long for a wake-up, and so was spent
 * waiting for a CPU. Of a wait without a cause, it is the share that the scheduler saw it ready. */
double late_wake_share(const Graph *graph, const Node *node);

#endif
