/* Turns a trace into one of the run as it would likely have been untraced. */
#ifndef WEFT_ANALYSIS_COSTS_CORRECTION_H
#define WEFT_ANALYSIS_COSTS_CORRECTION_H

#include "analysis/analysis.h"

/* Retimes `trace` by what `recorded` finds in another opening of the same file. */
gboolean trace_correct(Trace *trace, Analysis *recorded, GError **error);

#endif
