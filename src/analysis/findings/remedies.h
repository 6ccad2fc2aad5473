/* What the sources of findings share. */
#ifndef WEFT_ANALYSIS_FINDINGS_REMEDIES_H
#define WEFT_ANALYSIS_FINDINGS_REMEDIES_H

#include "analysis/findings/findings.h"

/* What a finding must cost. */
#define LEAST_SHARE_OF_RUN 0.1
#define LEAST_COST_NS 5e6

/* Nothing in such a window costs enough, so the wait graph need not be built for it. */
static inline bool is_too_short_for_costs(Analysis *analysis) {
    return (double)analysis_duration_ns(analysis) < LEAST_COST_NS;
}

#define LOCK_OF_MALLOC "the lock of malloc"
#define OPENMP_TASK_PREFIX "omp task at "

#define REMEDY_FOR_UNSEEN_HOLDS \
    "Move work out from under it, take it less often, or split the data among several locks."

/* Ends its remedy with what `change` would gain. `predicted_ns` is for the whole run. */
void add_with_gain(const Trace *trace, GArray *findings, Finding finding, const char *change,
                   int64_t predicted_ns);

/* "other programs took about 0.9 CPUs", or null if they took little of the run's. */
char *other_programs_text(const Trace *trace);

/* A place's name, or for samples in code without symbols, "libz.so (which has no symbols)". */
char *function_text(const char *name);

/* "solve (main.c:7)", or the name alone. */
char *name_and_line(const Trace *trace, const char *name, uint32_t site);

#endif
