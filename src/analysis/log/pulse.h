/* The rates of a run just before one moment: its locks, its transfers, its deadlines and Weft's own cost.
 *
 * Taking a pulse has a bounded cost. Where events are dense it covers less than it was asked to, and says how
 * much.
 */
#ifndef WEFT_ANALYSIS_LOG_PULSE_H
#define WEFT_ANALYSIS_LOG_PULSE_H

#include "store/trace.h"

typedef struct LockPulse {
    uint32_t lock;
    int64_t acquisitions;
    int64_t waited_ns;
    int64_t held_ns;
} LockPulse;

enum {
    FLOW_IN,
    FLOW_OUT
};

/* Of one channel, pipe, socket, queue or file. */
typedef struct FlowPulse {
    const char *name; /* lasts as long as the trace */
    bool is_message;  /* and not a file or device */
    int64_t transfers[2];
    double bytes[2];
} FlowPulse;

/* What goes in at one end and out at the other counts once. */
static inline int64_t flow_transfers(const FlowPulse *flow) {
    const int64_t *counts = flow->transfers;
    return flow->is_message ? MAX(counts[FLOW_IN], counts[FLOW_OUT]) : counts[FLOW_IN] + counts[FLOW_OUT];
}

typedef struct TaskPulse {
    const TraceThread *thread;
    const char *name;
    int64_t allowed_ns;
    int64_t jobs;
    int64_t missed;
    int64_t worst_ns; /* of the times that its jobs took */
} TaskPulse;

typedef struct PulseMiss {
    const TraceThread *thread;
    int64_t deadline_ns;
} PulseMiss;

typedef struct Pulse {
    int64_t length_ns; /* that the locks, flows and stalls cover */
    GArray *locks;     /* the most waited for first */
    GArray *flows;     /* messages first, and then the busiest */
    int64_t stalled_ns;

    int64_t tasks_length_ns;
    GArray *tasks; /* those with most misses first */
    GArray *misses;

    double events_per_s;
    int64_t lost; /* since the start */
} Pulse;

/* Rates cover up to `rates_ns` before the window's end, and deadlines up to the whole window. Nobody else may
 * read the trace meanwhile. */
Pulse pulse_take(Trace *trace, const Selection *window, int64_t rates_ns);
void pulse_clear(Pulse *pulse);

#endif
