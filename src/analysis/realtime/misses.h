/* Why a job missed its deadline: the part of its time that grew most over a normal cycle's, and who is behind
 * it. */
#ifndef WEFT_ANALYSIS_REALTIME_MISSES_H
#define WEFT_ANALYSIS_REALTIME_MISSES_H

#include "analysis/realtime/task_stats.h"

typedef enum Blame {
    BLAME_PROGRAM,
    BLAME_SYSTEM,  /* other programs or the kernel, or nobody that the trace shows */
    BLAME_EXCUSED, /* the machine was not run, Weft was in the way, or the record is missing */
} Blame;

typedef struct Miss {
    Job job;
    JobPart part;
    Blame blame;
    bool follows_miss;   /* the job before it made it late */
    const char *culprit; /* who had the CPU or the lock, or null */
} Miss;

typedef struct Explainer Explainer;

Explainer *explainer_new(Analysis *analysis, const TaskStats *stats);
void explainer_free(Explainer *explainer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Explainer, explainer_free)

/* To call for each of the task's missed jobs, in order. */
Miss explain_miss(Explainer *explainer, const Job *job);

/* A phrase, such as "ran long" or "blocked on chart held by display". */
char *miss_cause_text(Trace *trace, const Miss *miss);

/* The same with its figures, and those of a normal cycle. */
char *miss_text(Trace *trace, const TaskStats *stats, const Miss *miss);

enum {
    WORST_MISSES = 10
};

/* One task's misses in the selected window. */
typedef struct MissSummary {
    const TaskStats *stats;
    uint64_t excused;
    uint64_t charged; /* to the program, which for a task that is real-time by policy or statement is all the
                         rest */
    int64_t late_ns;  /* summed over those, but for followers */
    Miss worst_charged;
    Miss worst[WORST_MISSES]; /* the latest first */
    size_t worst_count;
} MissSummary;

/* Of MissSummary, for the tasks that have misses. */
const GArray *miss_summaries_of(Analysis *analysis);

static inline int64_t miss_late_ns(const Miss *miss) {
    return miss->job.finish_ns - miss->job.deadline_ns;
}

#endif
