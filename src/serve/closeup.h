/* Every wait of a short stretch, for a trace whose whole graph is only a sample. It belongs to one thread. */
#ifndef WEFT_SERVE_CLOSEUP_H
#define WEFT_SERVE_CLOSEUP_H

#include "analysis/graph/graph.h"

/* A zeroed one is empty. */
typedef struct Closeup {
    Trace *copy; /* narrowed to the stretch, which the other readers of the original must not see */
    Analysis *analysis;
    int64_t from_ns; /* of the part that is well away from the ends of what was read */
    int64_t to_ns;
} Closeup;

/* A graph of the stretch and what is around it, which lasts until the next call; or null if that has too many
 * events. Its threads are the copy's, and waits that cross its ends are cut short. */
const Graph *closeup_graph(Closeup *closeup, Trace *trace, int64_t from_ns, int64_t to_ns);

/* Whether a wait of that graph has both of its true ends. */
static inline bool closeup_holds(const Closeup *closeup, const Node *node) {
    return node->arrive_ns > closeup->from_ns && node->leave_ns < closeup->to_ns && !node->open;
}

void closeup_clear(Closeup *closeup);

#endif
