/* A run's totals, under names that stay the same from build to build, so that runs can be compared. */
#ifndef WEFT_ANALYSIS_FINDINGS_DIGEST_H
#define WEFT_ANALYSIS_FINDINGS_DIGEST_H

#include "analysis/analysis.h"

/* Kinds are stored in run databases. Times are summed over the threads. */
#define DIGEST_REGION "region"   /* the self time of a region or an instrumented function */
#define DIGEST_SAMPLED "sampled" /* a function's CPU time, from samples */
#define DIGEST_LOCK "lock"       /* waiting for it */
#define DIGEST_WAIT "wait"       /* any other wait, named by its call and its caller */
#define DIGEST_MACHINE "machine" /* what the run's own time lost to waiting for a CPU and to tracing */
#define DIGEST_LOAD "load"       /* what other programs took of each CPU; it is no part of the run */

#define DIGEST_NO_CPU "waiting for a CPU"
#define DIGEST_OTHERS "other programs"
#define DIGEST_TRACING "tracing"

typedef struct Total {
    char *kind;
    char *name;
    int64_t ns;
} Total;

typedef struct Digest {
    int64_t duration_ns;
    GPtrArray *totals; /* of Total */
} Digest;

Digest *digest_new(int64_t duration_ns);
void digest_add(Digest *digest, const char *kind, const char *name, int64_t ns);
void digest_free(Digest *digest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Digest, digest_free)

/* It has the largest thousand totals, each kind and name once. */
Digest *digest_of(Analysis *analysis);

#endif
