/* Matches WEFT_SEND with WEFT_RECV by channel and id, for the matcher. */
#ifndef WEFT_ANALYSIS_IO_HANDOFFS_H
#define WEFT_ANALYSIS_IO_HANDOFFS_H

#include "analysis/blackouts.h"
#include "analysis/io/matcher.h"

typedef struct Handoffs Handoffs;

/* It appends to `messages`, a GArray of Message. */
Handoffs *handoffs_new(Trace *trace, const Blackouts *blackouts, GArray *messages);
void handoffs_free(Handoffs *handoffs);

/* Takes a SEND or RECEIVE, in order of time. Returns the send that a RECEIVE got, if that has been seen. */
Party handoffs_add(Handoffs *handoffs, const Step *step);

/* The time of the oldest that is still unmatched, or INT64_MAX. */
int64_t handoffs_oldest_ns(Handoffs *handoffs);

/* Gives up on some of those still unmatched, and says whether there were any. */
bool handoffs_give_up(Handoffs *handoffs);

#endif
