/* Passes the cost of waits back through chains of waits, to whatever went on at the end of each chain.
 *
 * A wait's cost is spread over what its releaser did meanwhile. The part that falls on the releaser's own
 * waits is passed on in turn; a lock's goes from hold to earlier hold. Costs that meet in one wait are
 * merged, which keeps their sum and makes the walk linear in the nodes.
 */
#ifndef WEFT_ANALYSIS_COSTS_CHAINS_H
#define WEFT_ANALYSIS_COSTS_CHAINS_H

#include "analysis/graph/graph.h"

/* Each array has an entry for each node. */
typedef struct Charges {
    float *on_work;
    float *work_extent; /* the share of the work, at its end, that `on_work` fell on */
    float *on_wait;     /* on a wait that has no cause, or else on the waking up after it */
    double folded_ns;   /* fell on folded waits before a thread's first that was kept */
} Charges;

/* Takes over `costs`, the cost of each node's wait within the window. With `stop_at_locks`, all that falls on
 * a wait for a lock, or in MPI, stays there.
 *
 * What falls on folded waits goes on from the last wait before them, so of `on_work` their share is to be
 * left out. What falls on the work of a launcher counts as waking up. */
Charges charge_through_chains(const Graph *graph, const Selection *window, float *costs, bool stop_at_locks);
void charges_clear(Charges *charges);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Charges, charges_clear)

#endif
