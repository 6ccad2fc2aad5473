/* Locks that a program builds for itself on a futex, a semaphore or a condition: those of Rust, GLib,
 * Abseil, Java and Python, for instance. They have no holds, so they are told by how they are used, and
 * judged by their waits.
 */
#ifndef WEFT_ANALYSIS_BUILT_LOCKS_H
#define WEFT_ANALYSIS_BUILT_LOCKS_H

#include "analysis/graph.h"
#include "store/walker.h"

/* What speaks for and against each object's being a lock. A zeroed one has seen nothing. */
typedef struct LockSigns {
    IdMap takers; /* the thread whose wait ended last */
    IdMap scores;
    IdMap lock_sites; /* whose waits were made by a lock's own code */
} LockSigns;

/* Takes the steps of OP_WAIT and OP_WAKE in order of time, each with the kind of its object. */
void lock_signs_add(LockSigns *signs, const Step *step, WireObjectKind kind);
void lock_signs_clear(LockSigns *signs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LockSigns, lock_signs_clear)

/* Sets `as_lock` in the graph's nodes. */
void mark_built_locks(Graph *graph, const LockSigns *signs);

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
