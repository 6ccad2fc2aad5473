/* Takes out of an open trace what should not go into a report for strangers. The file stays as it is. */
#ifndef WEFT_STORE_REDACT_H
#define WEFT_STORE_REDACT_H

#include "store/trace.h"

/* Drops the arguments of every command line, and the names of programs and interrupts that were not traced.
 * Call it before anything reads the trace. */
void trace_redact(Trace *trace);

#endif
