/* Signals, floating-point exceptions and Weft's own marks, in words. wire/notice.h has their layouts. */
#ifndef WEFT_ANALYSIS_EVENTS_NOTICES_H
#define WEFT_ANALYSIS_EVENTS_NOTICES_H

#include "store/walker.h"
#include "wire/notice.h"

/* What the table `notes` holds. */
#define OPS_NOTES (OP_BIT(OP_NOTE) | OP_BIT(OP_SIGNAL) | OP_BIT(OP_FP))

/* A step among OPS_NOTICES, as a line of the log. */
void describe_notice(GString *out, Trace *trace, const Step *step);

/* "SIGSEGV", or "signal 40". */
void describe_signal(GString *out, int64_t number);

/* The text of a step of OP_MARK. */
char *mark_text(const Step *step);

#endif
