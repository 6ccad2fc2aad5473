/* The part of the section `profile` that needs no instrumentation: CPU time by function, from stack samples.
 */
#ifndef WEFT_ANALYSIS_PROFILE_SAMPLES_H
#define WEFT_ANALYSIS_PROFILE_SAMPLES_H

#include "analysis/analysis.h"
#include "model/report.h"

void report_samples(const Analysis *analysis, Report *report);

#endif
