/* What the machine gave the command: its CPUs, its cgroup's quota, and the time that others took. */
#ifndef WEFT_COLLECT_MACHINE_H
#define WEFT_COLLECT_MACHINE_H

#include "model/sink.h"

#include <sys/types.h>

typedef struct Machine Machine;

/* Counts from now. */
Machine *machine_new(Sink *sink);
void machine_free(Machine *machine);

/* Takes the quota from the cgroup that this process is in now, if it still exists. */
void machine_follow(Machine *machine, pid_t pid);

/* Records the totals so far, as facts. */
void machine_record(Machine *machine);

#endif
