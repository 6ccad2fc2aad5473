/* MPI's totals for a selection, taken from the wait graph where that has them. */
#ifndef WEFT_ANALYSIS_GRAPH_MPI_SUMS_H
#define WEFT_ANALYSIS_GRAPH_MPI_SUMS_H

#include "analysis/mpi/mpi_totals.h"

/* Null for a trace without MPI. It lasts as long as the Analysis. */
const MpiTotals *mpi_totals_of(Analysis *analysis);

#endif
