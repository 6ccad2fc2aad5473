/* Stops every descendant of this process, and lets them go on.
 *
 * From the first stop on a watchdog, which is a process of its own, continues them if this one is killed.
 */
#ifndef WEFT_RUN_STOPPING_H
#define WEFT_RUN_STOPPING_H

#include "collect/pool.h"

#include <sys/types.h>

typedef struct Stopper Stopper;

/* The ranks of a job for which a launcher started Weft. They are no descendants of their collector. */
typedef struct LaunchedRanks {
    GHashTable *parents; /* its values are the pids of their `weft record` */
    int64_t absent;      /* those of the job that have not come to this collector */
} LaunchedRanks;

/* With `ranks`, their descendants are stopped instead. */
Stopper *stopper_new(Pool *pool, const LaunchedRanks *ranks);
void stopper_free(Stopper *stopper);

/* Sends the signals, parents first. Fails, and stops nothing, if they could not be taken back safely. */
gboolean stopper_stop(Stopper *stopper, GError **error);

/* Waits until no descendant can run, and stops any that has been started or continued meanwhile. */
void stopper_settle(Stopper *stopper);

/* Continues children first. A process that was stopped already stays so. */
void stopper_continue(Stopper *stopper);

/* The pid_t of every descendant of this process that is not Weft's own, each after its parent. */
GArray *program_pids(void);

uint32_t stopper_stopped(const Stopper *stopper);
uint32_t stopper_refused(const Stopper *stopper);

#endif
