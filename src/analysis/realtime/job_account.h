/* Divides a job's time into its parts, from the thread's calls and the scheduler's record. */
#ifndef WEFT_ANALYSIS_REALTIME_JOB_ACCOUNT_H
#define WEFT_ANALYSIS_REALTIME_JOB_ACCOUNT_H

#include "analysis/realtime/jobs.h"

/* The calls in which a job's time counts as waiting. */
#define ACCOUNT_OPS \
    ((OPS_CALLS | OP_BIT(OP_STALL)) & \
     ~(OP_BIT(OP_CREATE) | OP_BIT(OP_DESTROY) | OP_BIT(OP_UNLOCK) | OP_BIT(OP_WAKE)))

typedef struct Account {
    Timeline *timeline;
    bool exact;
    Job *job;
    int64_t until_ns;    /* the time before this has been divided */
    uint32_t call_depth; /* 1 + the depth of the call that the thread is in, or 0 */
} Account;

/* When a thread that returned from a call at this step was woken, or -1 if that is unknown. */
int64_t account_woken_ns(Account *account, const Step *step);

/* When a thread that was due at `due_ns` first ran, at `until_ns` at the latest. It is -1 if that is unknown.
 */
int64_t account_resumed_ns(Account *account, int64_t due_ns, int64_t until_ns);

/* `job` has its release and start, and the thread began to wait for it at `waiting_ns`. */
void account_open(Account *account, Job *job, int64_t waiting_ns);
void account_step(Account *account, const Step *step);
void account_close(Account *account, int64_t finish_ns);

#endif
