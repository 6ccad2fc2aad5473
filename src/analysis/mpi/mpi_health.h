/* What the section `mpi` says of a job that did not run to its end, or of which a part is missing. */
#ifndef WEFT_ANALYSIS_MPI_MPI_HEALTH_H
#define WEFT_ANALYSIS_MPI_MPI_HEALTH_H

#include "analysis/mpi/mpi_totals.h"
#include "model/report.h"

void report_mpi_health(const Analysis *analysis, const MpiTotals *totals, Report *report);
void report_mpi_strays(const MpiTotals *totals, Report *report);

#endif
