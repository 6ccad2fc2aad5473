/* Who is to blame: the selected threads' waiting time, charged through chains of waits. */
#ifndef WEFT_ANALYSIS_COSTS_BLAME_H
#define WEFT_ANALYSIS_COSTS_BLAME_H

#include "analysis/costs/chains.h"

/* It lasts as long as the Analysis. */
const Charges *blame_of(Analysis *analysis);

/* The same for the waits of some kinds only, given as a bit for each. */
Charges blame_for(Analysis *analysis, uint64_t kinds);

/* What is approximate about a folded graph, as a sentence. Null if it is whole. */
char *folding_text(Analysis *analysis);

#endif
