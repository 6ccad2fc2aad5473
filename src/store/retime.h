/* Gives an open trace's events other times, so that every reader sees the run as it might have been.
 *
 * The events are written again, to memory; the file stays as it is. No walker may be open meanwhile.
 */
#ifndef WEFT_STORE_RETIME_H
#define WEFT_STORE_RETIME_H

#include "store/trace.h"

#define NO_ORDINAL UINT64_MAX

/* `ordinal` is that of an event of LANE_PROGRAM, and NO_ORDINAL for any other moment of the thread. */
typedef int64_t (*Retimer)(void *context, const TraceThread *thread, int64_t time_ns, uint64_t ordinal);

gboolean trace_retime(Trace *trace, Retimer retimer, void *context, int64_t end_ns, GError **error);

#endif
