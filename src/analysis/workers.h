/* Spreads numbered jobs over the processors that this process may use. */
#ifndef WEFT_ANALYSIS_WORKERS_H
#define WEFT_ANALYSIS_WORKERS_H

#include <glib.h>

/* `worker` is below the count of workers, and no two jobs run at once with the same one. */
typedef void (*Job)(void *context, guint worker, size_t job);

/* How many workers are worth starting: at least 1. */
guint workers_for(size_t job_count);

/* Returns when all are done. The caller is worker 0, and does all the work if no thread can be started. */
void workers_run(guint worker_count, size_t job_count, Job job, void *context);

#endif
