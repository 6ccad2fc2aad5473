/* One thread's stack samples, in order of time. A reader belongs to one thread. */
#ifndef WEFT_ANALYSIS_EVENTS_SAMPLES_H
#define WEFT_ANALYSIS_EVENTS_SAMPLES_H

#include "model/scheduler.h"
#include "store/walker.h"

typedef struct Sample {
    int64_t time_ns;
    uint32_t site;           /* of the instruction that was running */
    uint32_t caller_count;   /* callers are missing where the code keeps no frame pointers */
    const uint64_t *callers; /* sites, innermost first; they last until the next sample */
} Sample;

/* The CPU time that one sample stands for; 0 in a trace without samples. */
static inline int64_t sample_period_ns(const Trace *trace) {
    return CLAMP(trace_fact_number(trace, FACT_SAMPLE_PERIOD, 0), 0, INT32_MAX);
}

static inline Walker *samples_new(Trace *trace, const TraceThread *thread, int64_t from_ns, int64_t to_ns) {
    return walker_new(trace, thread, LANE_SAMPLES, from_ns, to_ns, OP_BIT(OP_SAMPLE));
}

bool samples_next(Walker *samples, Sample *sample);

/* The function at a sample's site, or "[module]" without symbols. It lasts as long as the trace, and equal
 * names have equal pointers. */
const char *sample_function(Trace *trace, uint32_t site);

static inline bool name_is_module(const char *name) {
    return name[0] == '[' && g_str_has_suffix(name, "]");
}

#endif
