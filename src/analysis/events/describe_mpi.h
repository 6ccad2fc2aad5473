/* The events of MPI in words, for describe.c. */
#ifndef WEFT_ANALYSIS_EVENTS_DESCRIBE_MPI_H
#define WEFT_ANALYSIS_EVENTS_DESCRIBE_MPI_H

#include "store/walker.h"
#include "wire/mpi.h"

/* The arguments of a step whose op is among OPS_MPI, without brackets. */
void describe_mpi_args(GString *out, Trace *trace, const Step *step);

/* What follows the name of such a step in the log, unless it is a BEGIN. */
void describe_mpi_outcome(GString *out, Trace *trace, const Step *step);

#endif
