/* How far a trace can be trusted: what was lost, and what tracing cost. It is about the whole recording,
 * whatever is selected. */
#ifndef WEFT_ANALYSIS_COSTS_TRUST_H
#define WEFT_ANALYSIS_COSTS_TRUST_H

#include "analysis/analysis.h"
#include "model/table.h"

typedef enum Verdict {
    VERDICT_GOOD,
    VERDICT_SUSPECT,
    VERDICT_INVALID
} Verdict;

typedef struct Trust {
    int64_t events;         /* that can be read */
    int64_t lost;           /* while recording, or in damaged parts of the file */
    bool is_lost_exact;     /* or else it is the least that was lost */
    int64_t kernel_lost;    /* scheduler records and samples */
    int64_t repairs;        /* of all kinds */
    int64_t clock_error_ns; /* between hosts or cores; 0 with one clock, and -1 if it has no bound */
    int64_t event_cost_ps;  /* 0 if it was not measured */
    int64_t probe_ns;       /* summed over threads, like stall_ns */
    int64_t stall_ns;       /* spent waiting for the collector */
    int64_t measured_ns;
    int64_t corrected_ns; /* the likely time of the run without tracing */
    int64_t corrected_low_ns;
    int64_t corrected_high_ns;
    gboolean is_perturbed; /* tracing may have added more than a good trace allows */
    Verdict verdict;
    GPtrArray *reasons; /* clauses that explain any verdict but a good one */
    char *headline;     /* "good: tracing added about 0.8%, nothing lost" */
} Trust;

typedef struct Repair {
    const char *fact; /* that counts it */
    const char *text;
} Repair;

/* The list ends with a null fact. */
extern const Repair trust_repairs[];

const Trust *trust_of(Analysis *analysis);

/* Those of the file, without the ones that Weft put there itself. */
int64_t trust_recorded_events(const Trace *trace);

/* The one row of the table `trust`. */
Table *trust_table(const Trust *trust);

/* "about 2.1 s (2.0 s to 2.2 s)", or only the range where that is wide. */
char *trust_untraced_text(const Trust *trust);

const char *verdict_name(Verdict verdict);

#endif
