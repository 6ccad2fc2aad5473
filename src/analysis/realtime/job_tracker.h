/* Finds one task's jobs in the steps that it is fed. For jobs.c. */
#ifndef WEFT_ANALYSIS_REALTIME_JOB_TRACKER_H
#define WEFT_ANALYSIS_REALTIME_JOB_TRACKER_H

#include "analysis/realtime/jobs.h"
#include "analysis/realtime/releases.h"

typedef struct JobTracker JobTracker;

/* What a step means to the watch of its thread, which any number of trackers may share. */
typedef struct Cue {
    bool is_wait;
    bool has_release;
    Release release;
} Cue;

/* Feeds the step to the watch. */
Cue cue_of(ReleaseWatch *watch, const Step *step);

JobTracker *job_tracker_new(Analysis *analysis, const Task *task, ReleaseWatch *watch);
void job_tracker_free(JobTracker *tracker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobTracker, job_tracker_free)

/* The ops that it must be fed. */
OpSet job_tracker_ops(const Task *task);

/* Call it before a thread's first step, and after leaving steps out. The timeline is that thread's, and stays
 * the caller's. */
void job_tracker_enter(JobTracker *tracker, Timeline *timeline);

/* These two give the job that a step or the end of the steps closed, or null. It lasts until the next call.
 * Between jobs, the steps that cannot begin one may be left out, if the next cue has the latest release. */
const Job *job_tracker_step(JobTracker *tracker, const Step *step, const Cue *cue);
const Job *job_tracker_leave(JobTracker *tracker);

bool job_tracker_in_job(const JobTracker *tracker);

#endif
