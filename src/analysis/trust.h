/* How far a trace can be trusted: what was lost, and what tracing cost. It is about the whole recording,
 * whatever is selected, and decodes only the blocks in which a thread waited for the collector. */
#ifndef WEFT_ANALYSIS_TRUST_H
#define WEFT_ANALYSIS_TRUST_H

#include "analysis/analysis.h"

typedef enum Verdict {
    VERDICT_GOOD,
    VERDICT_SUSPECT,
    VERDICT_INVALID
} Verdict;

typedef struct Trust {
    int64_t events;        /* that can be read */
    int64_t lost;          /* while recording, or in damaged parts of the file */
    int64_t event_cost_ps; /* 0 if it was not measured */
    int64_t probe_ns;      /* summed over threads, like stall_ns */
    int64_t stall_ns;      /* spent waiting for the collector */
    int64_t stalls;
    int64_t measured_ns;
    int64_t corrected_ns; /* the likely time of the run without tracing */
    int64_t corrected_low_ns;
    int64_t corrected_high_ns;
    Verdict verdict;
    GPtrArray *reasons; /* clauses that explain any verdict but a good one */
    char *headline;     /* "good: tracing added about 0.8%, nothing lost" */
} Trust;

const Trust *trust_of(Analysis *analysis);

const char *verdict_name(Verdict verdict);

#endif
