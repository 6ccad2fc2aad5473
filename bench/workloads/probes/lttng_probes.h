/* LTTng-UST's probes. A note is a tracepoint of its own, which stores the two integers. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "probes/lttng_provider.h"

#define PROBE_BEGIN(region) lttng_ust_tracepoint(bench, begin, region)
#define PROBE_END() lttng_ust_tracepoint(bench, end)
#define PROBE_NOTE(format, a, b) lttng_ust_tracepoint(bench, note, a, b)
