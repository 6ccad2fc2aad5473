/* From a line of the log to the line that caused it: from the end of a wait to the unlock, signal, send or
 * exit that ended it, from a wake-up to the waker, and from a thread's start to the call that made it.
 *
 * A short trace is analysed whole, so the answer is that of the table `waits`. Of a long one only the stretch
 * before the line is read.
 */
#ifndef WEFT_ANALYSIS_LOG_LOG_CAUSE_H
#define WEFT_ANALYSIS_LOG_LOG_CAUSE_H

#include "analysis/log/log.h"

typedef struct LineCause {
    LineId line;
    int64_t effect_ns; /* when it took effect; for the first line of a call, when that returned */
    bool is_certain;   /* false where what came before the stretch could change the answer */
} LineCause;

/* The error says, as a sentence, why there is none. Nobody else may read the trace meanwhile. */
gboolean line_cause(Trace *trace, const LineId *effect, LineCause *cause, GError **error);

/* A thread's last event up to a time and an ordinal, or else its start. */
LineId line_of_thread_at(Trace *trace, const TraceThread *thread, int64_t time_ns, uint64_t ordinal);

#endif
