/* Which call started each thread and process, and whose end a join or a wait for a child was waiting for. */
#ifndef WEFT_ANALYSIS_WAITS_LIFE_CAUSES_H
#define WEFT_ANALYSIS_WAITS_LIFE_CAUSES_H

#include "analysis/waits/wait_pass.h"
#include "store/walker.h"

typedef struct LifeCauses {
    Trace *trace;
    GPtrArray *unborn; /* of TraceThread, the next to start last */
    int64_t next_start_ns;
    GArray *calls;     /* of Mark, for each call that may have started something */
    IdMap by_thread;   /* these three give 1 + an index into `calls` */
    IdMap by_ordinal;  /* of a child among its creator's */
    IdMap by_process;  /* its latest */
    IdMap last_thread; /* of each pid: the one that ends last */
    IdMap last_exit;   /* among the children of each pid */
} LifeCauses;

void life_causes_init(LifeCauses *life, Trace *trace);
void life_causes_clear(LifeCauses *life);

/* Takes in a step of THREAD_CREATE, SPAWN, WAIT_CHILD or EXIT. */
void life_step(LifeCauses *life, const Step *step, const Mark *at);

/* The START of the next thread, which is due once the pass is beyond `next_start_ns`. */
Wait life_next_start(LifeCauses *life);

Mark life_end_of_thread(const TraceThread *thread);
Mark life_end_of_child(const LifeCauses *life, const TraceThread *parent, int64_t pid);

/* The end of the child of this thread's process that exited last, if that was at or after `since_ns`. */
Mark life_latest_child_end(const LifeCauses *life, const TraceThread *parent, int64_t since_ns);

#endif
