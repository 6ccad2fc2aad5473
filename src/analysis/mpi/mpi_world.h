/* The MPI jobs of a trace, with their ranks and communicators, from its records alone. */
#ifndef WEFT_ANALYSIS_MPI_MPI_WORLD_H
#define WEFT_ANALYSIS_MPI_MPI_WORLD_H

#include "analysis/analysis.h"
#include "model/search.h"
#include "wire/mpi.h"

#define NOT_IN_TRACE UINT32_MAX

/* Ranks and communicators go by their index in these arrays, since two jobs repeat each other's numbers. */
typedef struct MpiWorld {
    Trace *trace;
    GArray *jobs;
    GArray *ranks; /* by job, and then by number */
    GArray *communicators;
    uint32_t *rank_of_thread; /* by a thread's index; NOT_IN_TRACE for one of no rank */
    IdMap communicators_by_object;
} MpiWorld;

typedef struct MpiJob {
    uint32_t size; /* of its MPI_COMM_WORLD; 0 if unknown */
    uint32_t first_rank;
    uint32_t rank_count; /* that the trace has */
} MpiJob;

typedef struct Rank {
    uint32_t job;
    int32_t number;
    GPtrArray *threads; /* of TraceThread, by rising id */
} Rank;

/* Windows count as communicators. */
typedef struct Communicator {
    uint32_t object; /* that of one member */
    uint32_t size;
} Communicator;

/* It lasts as long as the Analysis. A trace without MPI has no ranks. */
const MpiWorld *mpi_world_of(Analysis *analysis);

static inline const Rank *mpi_rank(const MpiWorld *world, uint32_t index) {
    return &g_array_index(world->ranks, Rank, index);
}

static inline const MpiJob *mpi_job(const MpiWorld *world, uint32_t index) {
    return &g_array_index(world->jobs, MpiJob, index);
}

static inline const Communicator *mpi_communicator(const MpiWorld *world, uint32_t index) {
    return &g_array_index(world->communicators, Communicator, index);
}

/* These two give an index, or NOT_IN_TRACE. */
uint32_t mpi_rank_numbered(const MpiWorld *world, uint32_t job, int32_t number);

static inline uint32_t mpi_communicator_of(const MpiWorld *world, uint64_t object) {
    return (uint32_t)idmap_get(&world->communicators_by_object, object) - 1;
}

bool rank_is_selected(const Rank *rank, const Selection *selection);

/* Where a thread is among its rank's. */
static inline size_t thread_place(const GPtrArray *threads, const TraceThread *thread) {
    return COUNT_EARLY(i, threads->len - 1, ((const TraceThread *)threads->pdata[i])->id < thread->id);
}

/* For sums of times and sizes, which a damaged trace could make overflow. */
static inline int64_t add_capped(int64_t sum, int64_t more) {
    return MIN(sum + more, MAX_TICKS);
}

/* A launcher, or a thread of the MPI library: it is there for the ranks, and is not the user's to mend. */
static inline bool serves_ranks(const TraceThread *thread) {
    return thread->record.rank == RANK_LAUNCHER || thread->record.rank == RANK_LIBRARY;
}

/* "MPI", or what stands in its place in an imported trace, such as "PVM". */
static inline const char *message_library(const Trace *trace) {
    const Fact *library = trace_fact(trace, FACT_LIBRARY);
    return library ? library->text : "MPI";
}

#endif
