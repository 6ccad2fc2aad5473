/* What the locks that a program builds for itself cost. They have no holds, so they are judged by their
 * waits. */
#ifndef WEFT_ANALYSIS_COSTS_BUILT_LOCKS_H
#define WEFT_ANALYSIS_COSTS_BUILT_LOCKS_H

#include "analysis/graph/graph.h"

/* The waits for all such locks of one name, within the selection. */
typedef struct BuiltLock {
    const char *name;
    const Node *longest;
    uint32_t waiters;
    double wait_ns;
    double waking_ns;    /* in the calls that wake the next thread */
    double used_ns;      /* for which the busiest of them was seen to be held or wanted */
    double exclusive_ns; /* about how much CPU time was spent under them */
    double lost_ns;      /* core time */
} BuiltLock;

/* Of BuiltLock. */
GArray *built_locks(Analysis *analysis);

#endif
