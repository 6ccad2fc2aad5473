/* A task's jobs in order, in bounded memory, each with an account of its time.
 * A reader belongs to one thread. */
#ifndef WEFT_ANALYSIS_REALTIME_JOBS_H
#define WEFT_ANALYSIS_REALTIME_JOBS_H

#include "analysis/events/timeline.h"
#include "analysis/realtime/tasks.h"

/* Where the time from a job's release to its finish went. */
typedef enum JobPart {
    PART_RUNNING, /* includes being preempted, where the trace cannot tell */
    PART_LATENCY, /* from when the thread was both due and waiting, until its wait returned */
    PART_BACKLOG, /* before that: the thread was still busy */
    PART_READY,
    PART_LOCK,
    PART_WAIT,   /* in any other call, or blocked outside one */
    PART_STALL,  /* waiting for Weft */
    PART_UNSEEN, /* the kernel lost its records */
    PART_COUNT
} JobPart;

typedef struct JobWait {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t site;
    uint32_t object;
} JobWait;

typedef struct Job {
    const TraceThread *thread;
    int64_t released_ns;
    int64_t start_ns;
    int64_t finish_ns;
    int64_t deadline_ns; /* a time, or 0 for none */
    bool knows_release;  /* otherwise the release is the start */
    bool due_from_start; /* so what came before the start cannot cause a miss */
    bool stated;         /* the deadline is not merely the period */
    /* False where the finish is only the last that is known: the job was a loop's last, or never ended, or
     * events were lost. */
    bool finished;
    bool missed;
    bool ended_in_time; /* it is not known when it finished, but its thread ended before the deadline */
    uint64_t skipped;   /* the cycles that a miss left without a job */

    uint64_t preemptions;
    int64_t parts_ns[PART_COUNT];
    int64_t overslept_ns; /* the part of the latency before the kernel woke it, where that is known */
    int first_cpu;
    Stretch longest_ready;
    JobWait longest_lock;
    JobWait longest_wait;
} Job;

typedef struct Jobs Jobs;

/* The task is one of tasks_of. Reading them in that order is cheapest. */
Jobs *jobs_new(Analysis *analysis, const Task *task);
void jobs_free(Jobs *jobs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Jobs, jobs_free)

/* Null at the end. The job lasts until the next call. */
const Job *jobs_next(Jobs *jobs);

/* Whether the trace has this thread's every switch, and so its jobs' preemptions and execution times. */
bool has_exact_states(const Trace *trace, const TraceThread *thread);

/* The time that it was given. It must have a deadline. */
static inline int64_t job_allowed_ns(const Job *job) {
    return job->deadline_ns - (job->due_from_start ? job->start_ns : job->released_ns);
}

static inline bool job_is_selected(const Job *job, const Selection *selection) {
    return job->released_ns <= selection->to_ns && job->finish_ns >= selection->from_ns &&
           selection_has_thread(selection, job->thread->id);
}

#endif
