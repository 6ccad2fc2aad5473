/* Reads one rank's MPI events as operations, from their starts to their finishes, and as calls.
 *
 * It gives each message the serial that its other end has too. That is the recorded one, except where
 * receives finish in another order than they were posted: their finishes are then held back until the order
 * is known, with all the finishes and calls after them. It holds only that, and the operations that are under
 * way.
 */
#ifndef WEFT_ANALYSIS_MPI_MPI_READER_H
#define WEFT_ANALYSIS_MPI_MPI_READER_H

#include "analysis/io/matcher.h"
#include "analysis/mpi/mpi_world.h"

enum {
    /* Beside the FINISHED_ flags. */
    OPERATION_UNFINISHED = 1 << 8, /* the trace ends first, or the program freed its request */
    OPERATION_UNSURE = 1 << 9,     /* its serial is a guess */
    OPERATION_BLOCKING = 1 << 10,  /* one call started and finished it */
    OPERATION_REFUSED = 1 << 11    /* MPI did not start it, so the next has its serial */
};

typedef struct Operation {
    uint64_t number;
    Party start;
    uint64_t serial;
    int64_t bytes;
    uint32_t object;
    uint32_t communicator; /* its index */
    int32_t peer;          /* of a receive, the true source once it has finished; of a collective, the root */
    int64_t tag;
    uint16_t kind; /* a StartKind */
    uint16_t flags;
    /* For the listener to fill at the start and find again at the finish. */
    uint32_t arrivals;
    Party partner;
} Operation;

/* An outermost call. */
typedef struct MpiCall {
    Party start;
    int64_t end_ns;
    uint64_t end_ordinal;
    int64_t window_bytes; /* that a one-sided call moves */
    uint32_t object;
    bool may_wait;
    bool open;
} MpiCall;

typedef struct MpiListener {
    void (*start)(void *context, Operation *operation); /* not for a receive */
    /* Every operation finishes once, in the end. `at` is in the call that saw it; for one that is unfinished,
     * in the call that was still waiting for it, or else it has no thread. */
    void (*finish)(void *context, const Operation *operation, const Party *at);
    void (*call)(void *context, const MpiCall *call); /* after the finishes in it */
} MpiListener;

typedef struct MpiReader MpiReader;

MpiReader *mpi_reader_new(const MpiWorld *world, uint32_t rank, const MpiListener *listener, void *context);
void mpi_reader_free(MpiReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MpiReader, mpi_reader_free)

/* Reads some more events. False once the listener has been told everything. */
bool mpi_reader_advance(MpiReader *reader);

static inline bool operation_is_collective(const Operation *operation) {
    return operation->kind >= START_BARRIER;
}

/* Two channels of one rank are taken to be one if this is the same, which 64 bits make safe. */
static inline uint64_t channel_key(uint32_t communicator, int32_t peer, int64_t tag) {
    return ((uint64_t)(uint32_t)peer << 32 | (uint32_t)tag) + communicator * UINT64_C(0x9e3779b97f4a7c15) +
           (uint64_t)(tag >> 32) * UINT64_C(0xbf58476d1ce4e5b9);
}

#endif
