/* Who can never go on, in a graph of who needs whom at one moment.
 *
 * A need is a thread, or stands for a group such as the holders of a lock. It is met once all of its parts
 * are, or any one of them. So one without parts is met, and whatever is left when nothing more can be met is
 * stuck for good. The first needs are the threads, by their index.
 */
#ifndef WEFT_ANALYSIS_ORDER_STANDSTILL_H
#define WEFT_ANALYSIS_ORDER_STANDSTILL_H

#include "analysis/analysis.h"
#include "model/state.h"

enum {
    /* A wait whose partner is not certain must have lasted this long to be taken for stuck. */
    LONG_WAIT_NS = 500000000
};

/* The call that a thread was in at the moment, or at its end if that came first. */
typedef struct Blocked {
    const TraceThread *thread;
    WireOp op; /* OP_NONE if there was none */
    uint32_t site;
    Call call;
    int64_t since_ns;
    int64_t until_ns;
    char *awaited; /* in words, if it is in a call of MPI */
} Blocked;

typedef struct Standstill Standstill;

Standstill *standstill_new(uint32_t thread_count);
void standstill_free(Standstill *standstill);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Standstill, standstill_free)

typedef enum NeedKind {
    NEEDS_ALL, /* as a thread does */
    NEEDS_ANY
} NeedKind;

uint32_t standstill_add(Standstill *standstill, NeedKind kind);
void standstill_link(Standstill *standstill, uint32_t need, uint32_t part);

/* Gives cycles of stuck threads that share none, each a GArray of their indexes. `interest` has a number for
 * each thread: where there is a choice, a cycle goes on to the one with the highest. */
GPtrArray *standstill_cycles(Standstill *standstill, const uint8_t *interest);

/* standstill_mpi.c: links each thread that has long been in a call of MPI to the ranks that it waits for. */
void standstill_add_mpi(Standstill *standstill, Analysis *analysis, Blocked *threads);

#endif
