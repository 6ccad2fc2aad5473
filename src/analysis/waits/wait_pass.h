/* One pass over all threads in order of time, which finds each wait and the event that ended it. The wait
 * graph is assembled from what it gives. MPI's waits are found by mpi_pass.h instead. */
#ifndef WEFT_ANALYSIS_WAITS_WAIT_PASS_H
#define WEFT_ANALYSIS_WAITS_WAIT_PASS_H

#include "analysis/io/file_stats.h"
#include "analysis/waits/lock_signs.h"
#include "analysis/waits/wait_legs.h"

#define OPS_THAT_WAIT \
    (OP_BIT(OP_LOCK) | OP_BIT(OP_READ_LOCK) | OP_BIT(OP_COND_WAIT) | OP_BIT(OP_WAIT) | OP_BIT(OP_JOIN) | \
     OP_BIT(OP_WAIT_CHILD) | OP_BIT(OP_SLEEP) | OP_BIT(OP_SIGNAL_WAIT) | OP_BIT(OP_POLL) | \
     OP_BIT(OP_STALL) | OPS_OF_IO)
#define OPS_OF_LIFE (OP_BIT(OP_THREAD_CREATE) | OP_BIT(OP_SPAWN) | OP_BIT(OP_WAIT_CHILD) | OP_BIT(OP_EXIT))
#define OPS_OF_WAIT_PASS \
    (OPS_THAT_WAIT | OPS_OF_LIFE | OP_BIT(OP_CREATE) | OP_BIT(OP_UNLOCK) | OP_BIT(OP_WAKE) | \
     OP_BIT(OP_GAP) | OP_BIT(OP_RECEIVE))

#define END_OF_THREAD UINT64_MAX

/* Some calls are spans whether or not they block. One that is over sooner than this is taken not to have. */
#define BRIEF_NS 50000

/* A moment of one thread. A zeroed Mark is none. */
typedef struct Mark {
    const TraceThread *thread;
    int64_t time_ns;
    uint64_t ordinal; /* of its event, or END_OF_THREAD */
    int64_t io_ns;    /* the thread's time so far in I/O calls too brief to be waits */
    uint32_t site;
    float held_ns; /* of the hold that it ends, if any */
} Mark;

typedef struct Wait {
    Mark end;
    int64_t start_ns;
    Mark cause;
    uint64_t round; /* the same for all that meet in one round of a barrier; otherwise 0 */
    uint32_t object;
    NodeKind kind;
    bool blocked;
    bool open;
    bool timed_out;
    /* Since the thread's last wait from the same pass: in waits that were folded, and in brief calls of MPI.
     */
    float folded_ns;
    float brief_ns;
} Wait;

/* Each thread's waits come in order and do not overlap. Its START may come at any time, and its END comes
 * last. */
typedef void WaitFunction(const Wait *wait, void *data);

typedef struct WaitPass WaitPass;

/* A pass that reads only what it must to give the query's waits that blocked. It also gives others, whose
 * causes may be wrong. The query must outlive it. */
WaitPass *wait_pass_new(Trace *trace, const WaitQuery *query, WaitFunction *function, void *data);
void wait_pass_free(WaitPass *pass);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WaitPass, wait_pass_free)

/* Reads some more events. False once all waits have been given. */
bool wait_pass_advance(WaitPass *pass);

/* A whole pass, which also adds to `signs` unless that is null. Of the waits that did not block, it gives at
 * most `most_orders`, and returns false if there were more. */
bool wait_pass(Trace *trace, size_t most_orders, LockSigns *signs, WaitFunction *function, void *data);

#endif
