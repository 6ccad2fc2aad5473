/* The perf events through which the kernel reports on this process's future children, with a ring for each
 * CPU.
 *
 * The events are inherited, and come on in a child when it calls exec. One thread uses them.
 */
#ifndef WEFT_COLLECT_KERNEL_EVENTS_H
#define WEFT_COLLECT_KERNEL_EVENTS_H

#include "collect/tracepoints.h"
#include "model/idmap.h"
#include "model/scheduler.h"

#include <glib.h>
#include <linux/perf_event.h>
#include <sys/types.h>

enum {
    MOST_SAMPLED_FRAMES = 32
};

/* What starts a sample and ends any other record. Its ids are those of this process's pid namespace. */
typedef struct RecordOrigin {
    uint32_t pid;
    uint32_t tid;
    uint64_t time;
    uint64_t event;
} RecordOrigin;

typedef struct CpuRing {
    int cpu;
    int fd;
    struct perf_event_mmap_page *page;
} CpuRing;

typedef struct KernelEvents {
    SchedulerAccess access;
    char *why_no_more;
    int64_t sample_period_ns; /* 0 without samples */
    GArray *rings;            /* of CpuRing; empty below SCHEDULER_OWN */
    size_t ring_bytes;
    Tracepoints tracepoints;
    GArray *tracepoint_fds;
    GArray *followed_fds;
    IdMap samplers; /* the ids of the events that sample stacks; any other sample is a tracepoint's */
    bool counts_losses;
    int keeper_pipe;
} KernelEvents;

/* Gets the most access that it can, up to `most`. No other thread may exist. */
KernelEvents *kernel_events_open(SchedulerAccess most, int64_t sample_period_ns);
void kernel_events_free(KernelEvents *events);

/* Reports on another process's future children too. Sets errno if it fails. */
bool kernel_events_follow(KernelEvents *events, pid_t parent);

/* All the records that did not fit the rings, or -1 from a kernel that does not count them. */
int64_t kernel_events_lost(const KernelEvents *events);

#endif
