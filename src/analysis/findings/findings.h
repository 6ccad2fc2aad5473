/* What to fix, ranked by what it cost the run. */
#ifndef WEFT_ANALYSIS_FINDINGS_FINDINGS_H
#define WEFT_ANALYSIS_FINDINGS_FINDINGS_H

#include "analysis/analysis.h"

typedef struct Finding {
    const char *kind;     /* static, such as "lock-contention" */
    char *subject;        /* the lock, region, thread or program to blame */
    int64_t cost_ns;      /* of the run's wall time */
    char *evidence;       /* a sentence with the figures */
    char *remedy;         /* a sentence that says what to change, and what that would gain */
    int64_t predicted_ns; /* the run's time after that change; 0 where it is not known */
    const char *section;  /* static: the report's section with the details */
    int64_t from_ns;      /* a stretch in which it shows well */
    int64_t to_ns;
    const TraceThread *thread; /* on which it shows in that stretch, or null */
    bool is_fault;             /* it can hang the program or spoil its result, which outranks any cost */
    bool seems_serial;         /* its waits are unseen, so a lock's holder seems to run alone */
    const char *uneven_region; /* whose work seems serial or uneven only because of it, or null */
} Finding;

/* Every source of findings, one a line. NAME_findings appends to a GArray of Finding, which takes over their
 * texts. A healthy run gives none. */
#define FINDERS(X) \
    X(graph) \
    X(go) \
    X(spin) \
    X(openmp) \
    X(mpi) \
    X(cpu) \
    X(realtime) \
    X(races) \
    /* end of the list */

#define X(name) void name##_findings(Analysis *analysis, GArray *findings);
FINDERS(X)
#undef X

/* An empty array for them. */
GArray *findings_new(void);

/* Of Finding, faults first and then the costliest. It lasts as long as the Analysis. */
const GArray *findings_of(Analysis *analysis);

/* For a run without findings: "nothing to fix" unless too much is unseen, and what its time went into if one
 * thing stands out. */
char *healthy_text(Analysis *analysis);

#endif
