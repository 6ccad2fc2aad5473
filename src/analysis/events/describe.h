/* Events in words. The texts are appended as they are; whoever shows them makes them safe. */
#ifndef WEFT_ANALYSIS_EVENTS_DESCRIBE_H
#define WEFT_ANALYSIS_EVENTS_DESCRIBE_H

#include "store/walker.h"

/* What the table `spans` and the profile show. */
#define OPS_SPANS \
    ((OPS_CALLS & ~OP_BIT(OP_MPI_FINISH)) | OP_BIT(OP_REGION) | OP_BIT(OP_FUNCTION) | OP_BIT(OP_JOB) | \
     OP_BIT(OP_STALL))

/* "region", "function" or "call". */
const char *span_kind_name(WireOp op);

/* A call's arguments, without brackets. */
void describe_call_args(GString *out, Trace *trace, const Step *step);

/* Any step as a line of the log. */
void describe_step(GString *out, Trace *trace, const Step *step);

/* Ops whose lines cannot contain this text in either case of ASCII, so that a search may skip their blocks.
 */
OpSet describe_ops_without(Trace *trace, const char *text);

/* As in "exited with status 1" or "was killed by SIGSEGV". */
void describe_wait_status(GString *out, int status);

/* "work", "partition", "communicate" or "idle". */
const char *phase_kind_name(uint64_t kind);

#endif
