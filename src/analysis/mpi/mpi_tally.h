/* One rank's job in the second pass, and the records in which it hands its sums to mpi_totals.c. */
#ifndef WEFT_ANALYSIS_MPI_MPI_TALLY_H
#define WEFT_ANALYSIS_MPI_MPI_TALLY_H

#include "analysis/mpi/mpi_totals.h"

/* A Wait without pointers. */
typedef struct KeptWait {
    Wait wait;
    uint32_t thread;
    uint32_t releaser; /* or NOT_IN_TRACE */
} KeptWait;

/* What the rank got from another, and how long it waited for it. */
typedef struct PeerUse {
    uint32_t rank;
    int64_t messages;
    int64_t bytes;
    int64_t late_ns[LATENESS_COUNT];
} PeerUse;

/* A result is a run of records, each after a byte with its type. */
typedef enum TallyRecord {
    TALLY_WAIT,
    TALLY_RANK, /* a RankUse without what others know of it */
    TALLY_MESSAGES,
    TALLY_SITE,
    TALLY_PEER,
    TALLY_STRAY
} TallyRecord;

/* Without a sink, the result has no waits. */
void mpi_tally_rank(const Mail *mail, uint32_t rank, const Selection *selection, const WaitSink *sink,
                    Bytes *result);

#endif
