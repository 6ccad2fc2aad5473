/* What a trace lacks: events lost while recording, damaged parts of the file, and a missing end. */
#ifndef WEFT_ANALYSIS_GAPS_H
#define WEFT_ANALYSIS_GAPS_H

#include "analysis/analysis.h"
#include "model/table.h"

/* The recorded gaps and the file's damage, as TraceGap by start. The first call verifies the whole file. */
const GArray *gaps_of(Analysis *analysis);

/* False if more events may be missing than the gaps count. */
bool gaps_are_all_counted(Analysis *analysis);

/* Those that touch a selection, and a cut file's end, with the columns of the table `gaps`. */
Table *gaps_table(Analysis *analysis, const Selection *selection);

/* What is missing from a file that is cut or still growing, as a clause; null for a finished one. */
char *missing_end_text(const Trace *trace);

#endif
