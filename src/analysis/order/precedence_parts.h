/* What precedence.c and precedence_mpi.c share. */
#ifndef WEFT_ANALYSIS_ORDER_PRECEDENCE_PARTS_H
#define WEFT_ANALYSIS_ORDER_PRECEDENCE_PARTS_H

#include "analysis/order/precedence.h"

/* Passes what a thread has done and knows on to a clock, and the reverse. */
void precedence_release(Precedence *precedence, const TraceThread *thread, VectorClock **to);
void precedence_acquire(Precedence *precedence, const TraceThread *thread, VectorClock *from);

/* For a thread that was let go by something that the trace does not show. */
void precedence_acquire_all(Precedence *precedence, const TraceThread *thread);

static inline VectorClock **clock_at(IdMap *clocks, uint64_t key) {
    return (VectorClock **)idmap_at(clocks, key);
}

typedef struct MpiOrder MpiOrder;

MpiOrder *mpi_order_new(Analysis *analysis, Precedence *precedence, const PrecedenceOptions *options);
void mpi_order_step(MpiOrder *order, const Step *step);

/* Tells of the rivals that nobody received. */
void mpi_order_end(MpiOrder *order);
void mpi_order_free(MpiOrder *order);

#endif
