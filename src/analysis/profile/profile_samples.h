/* The part of the section `profile` that needs no instrumentation: CPU time by function, from stack samples.
 */
#ifndef WEFT_ANALYSIS_PROFILE_PROFILE_SAMPLES_H
#define WEFT_ANALYSIS_PROFILE_PROFILE_SAMPLES_H

#include "analysis/analysis.h"
#include "model/report.h"

void report_samples(const Analysis *analysis, Report *report);

/* The function that was running most often, and in what share of the samples; null if they are too few. */
const char *most_sampled_function(const Analysis *analysis, double *share);

#endif
