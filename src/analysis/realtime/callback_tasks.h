/* Tasks of timers that notify through SIGEV_THREAD, and so run each job on a new thread. For tasks.c. */
#ifndef WEFT_ANALYSIS_REALTIME_CALLBACK_TASKS_H
#define WEFT_ANALYSIS_REALTIME_CALLBACK_TASKS_H

#include "analysis/realtime/tasks.h"

bool is_callback_site(Trace *trace, uint32_t site);

/* The name of the function that is called there, where it is known. */
const char *callback_name(Trace *trace, uint32_t site);

/* Appends a Task, without a stated deadline, for each repeating timer that called on a selected thread. */
void add_callback_tasks(Analysis *analysis, GArray *tasks);

#endif
