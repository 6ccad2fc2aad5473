/* The merged log: every event of the selected threads in order of time, with the threads' starts and ends and
 * the gaps among them. A log belongs to one thread. */
#ifndef WEFT_ANALYSIS_LOG_H
#define WEFT_ANALYSIS_LOG_H

#include "analysis/analysis.h"
#include "store/walker.h"

typedef struct Log Log;

/* It lasts until the next line. */
typedef struct LogLine {
    int64_t time_ns;           /* never before the last line's */
    const TraceThread *thread; /* null for a gap that concerns all, or an unknown one */
    const Step *step;          /* null for a line that is no event */
} LogLine;

Log *log_new(Analysis *analysis);
void log_free(Log *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Log, log_free)

/* Null at the end. */
const LogLine *log_next(Log *log);

/* Appends the current line's text as it is; whoever shows it makes it safe. */
void log_describe(Log *log, GString *out);

#endif
