/* A thread's life, cut wherever its phase or its place in the wait graph changes.
 *
 * What the program says of a phase stands, but for the time that it waited for another thread or for a core.
 * Outside phases, the waits alone tell computing from communicating and idling.
 */
#ifndef WEFT_EXPERIMENT_STRETCHES_H
#define WEFT_EXPERIMENT_STRETCHES_H

#include "analysis/graph/graph.h"

/* As in weft.h. */
typedef enum PhaseKind {
    PHASE_WORK,
    PHASE_PARTITION,
    PHASE_COMMUNICATE,
    PHASE_IDLE
} PhaseKind;

typedef struct PhaseName {
    const char *name; /* equal names have equal pointers */
    PhaseKind kind;
    bool is_marked;
} PhaseName;

typedef enum StretchPart {
    STRETCH_WORK,
    STRETCH_HELD_UP, /* the wait until its cause came */
    STRETCH_REST     /* of the wait: all of one that had no cause */
} StretchPart;

/* Brief calls are known only as a share of a node's work, so several stretches may cover the same time. */
typedef struct Stretch {
    const Node *node;
    StretchPart part;
    PhaseName phase;
    int64_t start_ns;
    int64_t end_ns;
    double share; /* of the time that it covers; these two are parts of it */
    double busy_share;
    double no_core_share;
} Stretch;

typedef struct StretchListener {
    void (*stretch)(void *context, const Stretch *stretch);
    void (*phase_end)(void *context, PhaseName phase, int64_t operations, int64_t quanta); /* or null */
    void *context;
} StretchListener;

/* In order of time. The brief transfers of a thread that `talks` count as communicating. */
void walk_stretches(const Graph *graph, uint32_t thread, bool talks, const StretchListener *listener);

static inline double stretch_ns(const Stretch *stretch) {
    return (double)(stretch->end_ns - stretch->start_ns);
}

#endif
