/* Follows the tasks from outside through /proc, where the kernel gives no events. */
#ifndef WEFT_COLLECT_POLLING_H
#define WEFT_COLLECT_POLLING_H

#include "collect/tasks.h"

/* Adds the descendants of this process, and their threads, that are not known yet. */
void polling_discover(Tasks *tasks);

/* Records what a living task has used since its last poll, or finds that it has ended. */
void polling_read(Tasks *tasks, Task *task);

#endif
