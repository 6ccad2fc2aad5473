/* What the holders of contended locks were running, from the stack samples that fell within their holds. */
#ifndef WEFT_ANALYSIS_GRAPH_HOLDER_WORK_H
#define WEFT_ANALYSIS_GRAPH_HOLDER_WORK_H

#include "analysis/graph/lock_stats.h"
#include "model/table.h"

/* A row for each function and name of a lock, the most sampled first. */
Table *holder_work_table(Analysis *analysis);

/* The function that has most of the samples under these locks, or null if there are too few to say. */
const char *holder_main_function(Analysis *analysis, const LockGroup *group);

#endif
