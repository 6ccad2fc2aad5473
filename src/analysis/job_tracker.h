/* Finds one task's jobs in the steps that it is fed. For jobs.c. */
#ifndef WEFT_ANALYSIS_JOB_TRACKER_H
#define WEFT_ANALYSIS_JOB_TRACKER_H

#include "analysis/jobs.h"

typedef struct JobTracker JobTracker;

JobTracker *job_tracker_new(Analysis *analysis, const Task *task);
void job_tracker_free(JobTracker *tracker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobTracker, job_tracker_free)

/* The ops that it must be fed. */
OpSet job_tracker_ops(const Task *task);

/* Call it before a thread's first step. The timeline is that thread's, and stays the caller's. */
void job_tracker_enter(JobTracker *tracker, Timeline *timeline);

/* These two give the job that a step or the end of the steps closed, or null. It lasts until the next call.
 */
const Job *job_tracker_step(JobTracker *tracker, const Step *step);
const Job *job_tracker_leave(JobTracker *tracker);

bool job_tracker_in_job(const JobTracker *tracker);

/* Between its jobs, a task of spans only watches for releases. One tracker may do that for many, which catch
 * up with it before each of their jobs. */
void job_tracker_catch_up(JobTracker *tracker, const JobTracker *watcher);

#endif
