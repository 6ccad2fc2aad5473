/* Finds the cgroups that limit a process, under either version. */
#ifndef WEFT_COLLECT_CGROUP_H
#define WEFT_COLLECT_CGROUP_H

#include <stdint.h>

/* Reads one cgroup's limit; 0 or less for none. */
typedef int64_t CgroupLimit(const char *folder);

/* The folder with the lowest limit among a process's cgroup and those above it, or null if none has one.
 * `membership` is the text of /proc/PID/cgroup. */
char *cgroup_tightest(const char *membership, const char *controller, CgroupLimit *limit_of, int64_t *limit);

/* In bytes, for this process; INT64_MAX for none. */
int64_t cgroup_memory_limit(void);

#endif
