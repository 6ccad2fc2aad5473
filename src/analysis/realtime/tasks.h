/* The real-time tasks of the selected threads. A task is a series of jobs on one thread, but for callbacks;
 * see jobs.h. */
#ifndef WEFT_ANALYSIS_REALTIME_TASKS_H
#define WEFT_ANALYSIS_REALTIME_TASKS_H

#include "analysis/analysis.h"
#include "store/walker.h"

/* The calls in which a task without a period may wait for its next job. */
#define INPUT_OPS \
    (OP_BIT(OP_READ) | OP_BIT(OP_POLL) | OP_BIT(OP_COND_WAIT) | OP_BIT(OP_WAIT) | OP_BIT(OP_SIGNAL_WAIT) | \
     OP_BIT(OP_SLEEP) | OP_BIT(OP_ACCEPT))

enum {
    LEAST_REPEATS = 3, /* of a step or an expiry, for it to make a task */
    MOST_PERIODS = 8
};

typedef enum TaskKind {
    TASK_OF_TARGETS,   /* the thread waits for absolute times that lie a fixed step apart */
    TASK_OF_TIMER,     /* it waits on a timer that repeats */
    TASK_OF_SPANS,     /* each WEFT_JOB_BEGIN, region or function of the task's name is a job */
    TASK_OF_CALLBACKS, /* a repeating timer starts a thread for each job; `thread` is the first */
    TASK_OF_INPUT      /* it has a stated deadline but no period: a job starts when its main wait returns */
} TaskKind;

typedef struct Task {
    const TraceThread *thread;
    const char *name; /* lasts as long as the trace */
    TaskKind kind;
    int64_t period_ns;   /* the most common one, or 0 */
    int64_t deadline_ns; /* as stated by the user, or 0 */

    /* What its kind needs. */
    int64_t steps_ns[MOST_PERIODS]; /* between targets, in order of first use; 0 ends the list */
    IdMap waits_by_site;            /* how often each site waited for a target */
    uint32_t timer;
    OpSet span_ops;
    uint64_t most_jobs; /* of a task of spans or of a timer */
    uint64_t input;     /* an input_key */
    GPtrArray *threads; /* of the callbacks, in order */
} Task;

/* Gives the deadline of every task, thread, program, region or function of this name. Returns false if the
 * trace has none. Call it before any other function here. */
bool tasks_state_deadline(Analysis *analysis, const char *name, int64_t deadline_ns);

/* Of Task, by thread; those of callbacks come last. */
const GArray *tasks_of(Analysis *analysis);

/* Whether a wait for a target at this site belongs to the task's loop, unlike one for its start. */
bool task_loops_at(const Task *task, uint32_t site);

/* The task's step that equals this one but for rounding, or 0. */
int64_t task_step(const Task *task, int64_t step_ns);

/* Calls with equal keys wait for the same thing. It is 0 for a step that is no wait for input. */
uint64_t input_key(const Step *step);

#endif
