/* Who is to blame: the selected threads' waiting time, charged through chains of waits. */
#ifndef WEFT_ANALYSIS_BLAME_H
#define WEFT_ANALYSIS_BLAME_H

#include "analysis/chains.h"

/* It lasts as long as the Analysis. */
const Charges *blame_of(Analysis *analysis);

#endif
