/* Where in its code a rank was at chosen instants, outside MPI: enough to name the region to blame without
 * another pass over all ranks. */
#ifndef WEFT_ANALYSIS_COSTS_WHEREABOUTS_H
#define WEFT_ANALYSIS_COSTS_WHEREABOUTS_H

#include "analysis/costs/chains.h"
#include "analysis/costs/places.h"

typedef struct Spot {
    const char *name; /* equal names have equal pointers */
    PlaceKind kind;
    uint32_t site;
    uint32_t depth;
    double ns;
    double rival_ns;
    const void *last_vote;
} Spot;

/* The time that two threads spent in each region, function, or stretch of code before an MPI call. */
typedef struct Whereabouts {
    Trace *trace;
    GPtrArray *spots;
    IdMap by_name;    /* and kind */
    bool is_of_calls; /* it counts the time inside MPI, and not that outside */
    double ns;        /* in all */
    double rival_ns;
} Whereabouts;

/* How a thread and its rival spent a window. */
Whereabouts whereabouts_compared(Trace *trace, const TraceThread *thread, const TraceThread *rival,
                                 int64_t from_ns, int64_t to_ns);

/* From where a thread called MPI in a window, by the time in those calls. */
Whereabouts whereabouts_of_calls(Trace *trace, const TraceThread *thread, int64_t from_ns, int64_t to_ns);

/* Where charges fell on a thread. It has no rival. */
Whereabouts whereabouts_charged(const Graph *graph, uint32_t thread, const Charges *charges);

void whereabouts_clear(Whereabouts *whereabouts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Whereabouts, whereabouts_clear)

/* The most telling spot that has at least half of the thread's lead over its rival, or null. */
const Spot *whereabouts_of_lead(const Whereabouts *whereabouts);

/* Of what is charged to a node, the part that its thread's own code is to blame for: its work, and its sleeps
 * and I/O. */
static inline double own_work_ns(const Node *node, const Charges *charges, size_t index) {
    return charges->on_work[index] * MAX(node_busy_share(node) - node->mpi_share, 0);
}

static inline double own_wait_ns(const Node *node, const Charges *charges, size_t index) {
    bool is_own = node->cause == NO_NODE && node->blocked && !node_is_mpi(node) && node->kind != NODE_STALL &&
                  node->kind != NODE_GAP;
    return is_own ? charges->on_wait[index] : 0;
}

#endif
