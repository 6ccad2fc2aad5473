/* Tells, by how they are used, the futexes, semaphores and conditions on which a program builds locks of its
 * own: those of Rust, GLib, Abseil, Java and Python, for instance. */
#ifndef WEFT_ANALYSIS_WAITS_LOCK_SIGNS_H
#define WEFT_ANALYSIS_WAITS_LOCK_SIGNS_H

#include "analysis/waits/nodes.h"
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

#endif
