/* The merged log: every event of the selected threads in order of time, with the threads' starts and ends and
 * the gaps among them. A log belongs to one thread. */
#ifndef WEFT_ANALYSIS_LOG_LOG_H
#define WEFT_ANALYSIS_LOG_LOG_H

#include "analysis/analysis.h"
#include "analysis/log/log_kinds.h"
#include "store/lulls.h"
#include "store/walker.h"

typedef struct Log Log;

/* Where times tie, this is the order of the lines. */
typedef enum LineKind {
    LINE_START,
    LINE_GAP,
    LINE_EVENT,
    LINE_END
} LineKind;

/* It lasts until the next line. */
typedef struct LogLine {
    int64_t time_ns;           /* never before the last line's */
    const TraceThread *thread; /* null for a gap that concerns all, or an unknown one */
    const Step *step;          /* null for a line that is no event */
    LineKind kind;
    int cpu; /* negative if it is unknown, or was not asked for */
} LogLine;

/* Names a line in any log of the trace. Only its time can change, by a little, while the trace grows. */
typedef struct LineId {
    int64_t time_ns;
    const TraceThread *thread;
    uint64_t ordinal;
    LineKind kind;
    WireOp op;
    StepOrigin origin;
} LineId;

/* What successive logs of a growing trace have given, so that each line comes once, however late it was
 * written. A zeroed one is at the start. */
typedef struct LogProgress {
    IdMap next_ordinals; /* by track_key */
    IdMap resume_ns;
    IdMap marks_given;
} LogProgress;

typedef struct LogRequest {
    Selection selection;
    LogKinds kinds;
    OpSet left_out;   /* of those kinds */
    const bool *cpus; /* a flag for each of MOST_CPUS, to keep only what happened on them; or null */
    bool tells_cpus;
    bool restates_earlier; /* it begins with the spans and gaps that the window's start cuts */
    bool restates_open;    /* a thread that is still running ends with its open spans */
    LogProgress *progress; /* or null */
    Lulls *lulls;          /* or null; they make a short log of many threads quick */

    /* If set, it is asked now and then, and the log ends once it says no. */
    bool (*goes_on)(void *context, int64_t time_ns);
    void *context;
} LogRequest;

/* The usual kinds of line for an analysis's selection. */
LogRequest log_request(const Analysis *analysis);
Log *log_new(Analysis *analysis);

/* What the request points to must last as long as the log. */
Log *log_open(Trace *trace, const LogRequest *request);
void log_free(Log *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Log, log_free)

/* Null at the end. */
const LogLine *log_next(Log *log);

/* Appends the current line's text as it is; whoever shows it makes it safe. */
void log_describe(Log *log, GString *out);

/* The start of a window that ends with the request's, and costs about as much as decoding so many events. */
int64_t log_window_start(Trace *trace, const LogRequest *request, uint64_t events);

void log_progress_clear(LogProgress *progress);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LogProgress, log_progress_clear)

LineId line_id(const LogLine *line);

static inline bool line_ids_equal(const LineId *a, const LineId *b) {
    return a->thread == b->thread && a->ordinal == b->ordinal && a->kind == b->kind && a->op == b->op &&
           a->origin == b->origin;
}

#endif
