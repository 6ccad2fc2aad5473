/* What the wrapper of `syscall` needs of priorities.c. */
#ifndef WEFT_INTERPOSE_PRIORITIES_H
#define WEFT_INTERPOSE_PRIORITIES_H

#include <sys/types.h>

/* Stands in for `syscall(SYS_sched_setattr, ...)`, a call for which older libcs have no function. */
long weft_trace_sched_setattr(long number, pid_t tid, const void *attributes, unsigned flags);

#endif
