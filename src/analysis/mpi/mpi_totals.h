/* What the second pass over MPI's events adds up. It is exact, whether or not the wait graph is folded.
 *
 * Times are cut to the selected window. A message counts if its receive ended there, on a selected thread.
 */
#ifndef WEFT_ANALYSIS_MPI_MPI_TOTALS_H
#define WEFT_ANALYSIS_MPI_MPI_TOTALS_H

#include "analysis/mpi/mpi_pass.h"

/* Whom a call waited for, until they came. */
typedef enum Lateness {
    LATE_SENDER,
    LATE_RECEIVER,
    LATE_MEMBER, /* of a collective */
    LATENESS_COUNT
} Lateness;

enum {
    SIZE_CLASSES = 50, /* 0 bytes, and then each power of two */
    MOST_PAIRS = 4096,
    MOST_STRAYS = 4096
};

typedef struct MpiTime {
    int64_t calls;
    int64_t bytes;
    int64_t ns;
    int64_t late_ns[LATENESS_COUNT];
    int64_t waits; /* the calls that blocked */
    int64_t wait_ns;
} MpiTime;

/* One thread's calls at one site that waited for one kind of thing. Threads go by their index. */
typedef struct SiteUse {
    uint32_t thread;
    uint32_t site;
    NodeKind kind;
    MpiTime time;
    /* The one that waited longest for its cause, or else took longest. */
    uint32_t object;
    uint32_t releaser; /* or NOT_IN_TRACE */
    int64_t late_ns;
    int64_t start_ns;
    int64_t end_ns;
} SiteUse;

/* A rank is at work from the end of MPI_Init until all have come to MPI_Finalize. */
typedef struct RankUse {
    int64_t from_ns;
    int64_t to_ns;
    bool initialized;
    bool finalized;
    uint32_t callers;                  /* its selected threads that called MPI */
    uint32_t busiest;                  /* of those, the one with the most time outside MPI */
    int64_t callers_ns;                /* their lives within that time */
    MpiTime time;                      /* within that time */
    int64_t caused_ns[LATENESS_COUNT]; /* for which others waited for it directly */
    int64_t sent;                      /* of the messages that were matched */
    int64_t sent_bytes;
    int64_t received;
    int64_t received_bytes;
} RankUse;

typedef struct Pair {
    uint32_t sender; /* ranks */
    uint32_t receiver;
    int64_t messages;
    int64_t bytes;
} Pair;

typedef enum StrayKind {
    STRAY_SEND,    /* that nobody was seen to receive */
    STRAY_RECEIVE, /* of a message that nobody was seen to send */
    STRAY_POSTED,  /* a receive that never finished, and that nothing was waiting for */
    STRAY_STUCK,   /* a call that never returned */
    STRAY_KIND_COUNT
} StrayKind;

/* The operations of one kind that one thread started at one site with one peer. The details are the first's.
 */
typedef struct Stray {
    StrayKind kind;
    uint32_t thread;
    uint32_t site;
    int64_t count;
    int64_t bytes;
    int64_t time_ns;
    uint32_t communicator;
    int32_t peer;
    int64_t tag;
    uint16_t start_kind;
    uint32_t arrivals;
} Stray;

typedef struct MessageCounts {
    int64_t matched;
    int64_t bytes;
    int64_t unsure;
    int64_t backward; /* that seem to arrive before they were sent */
    int64_t strays[STRAY_KIND_COUNT];
    int64_t by_size[SIZE_CLASSES];
    int64_t bytes_by_size[SIZE_CLASSES];
} MessageCounts;

typedef struct MpiTotals {
    const MpiWorld *world;
    RankUse *ranks;
    GArray *sites; /* of SiteUse */
    GArray *pairs; /* of Pair: the MOST_PAIRS with the most bytes, and in that order */
    int64_t pair_count;
    GArray *strays; /* at most MOST_STRAYS of each kind */
    MessageCounts messages;
    /* Over all ranks. */
    MpiTime time;
    uint32_t callers;
    int64_t callers_ns;
} MpiTotals;

/* Where the waits go that a graph is to have. Each thread's come in order, with a NODE_END last. */
typedef struct WaitSink {
    WaitFunction *function;
    void *data;
    int64_t quantum_ns; /* see folding.h */
} WaitSink;

/* `sink` may be null. */
MpiTotals *mpi_totals_new(const Mail *mail, const Selection *selection, const WaitSink *sink);
void mpi_totals_free(MpiTotals *totals);

/* For a kind of MPI's other than NODE_START_UP. */
static inline Lateness lateness_of(NodeKind kind) {
    return kind == NODE_RECEIVE ? LATE_SENDER : kind == NODE_SEND ? LATE_RECEIVER : LATE_MEMBER;
}

static inline void mpi_time_add(MpiTime *sum, const MpiTime *more) {
    sum->calls += more->calls;
    sum->bytes = add_capped(sum->bytes, more->bytes);
    sum->ns = add_capped(sum->ns, more->ns);
    for (Lateness lateness = 0; lateness < LATENESS_COUNT; lateness++)
        sum->late_ns[lateness] = add_capped(sum->late_ns[lateness], more->late_ns[lateness]);
    sum->waits += more->waits;
    sum->wait_ns = add_capped(sum->wait_ns, more->wait_ns);
}

static inline int64_t late_total(const int64_t ns[LATENESS_COUNT]) {
    return ns[LATE_SENDER] + ns[LATE_RECEIVER] + ns[LATE_MEMBER];
}

/* The time outside MPI of an average one of its callers. */
static inline int64_t rank_work_ns(const RankUse *rank) {
    return MAX(rank->callers_ns - rank->time.ns, 0) / MAX(rank->callers, 1);
}

#endif
