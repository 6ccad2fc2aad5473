/* A process that ends or starts another program closes descriptors without a call. If it never used a
 * channel, only the time tells that it ended the stream. */
#ifndef WEFT_ANALYSIS_IO_DEPARTURES_H
#define WEFT_ANALYSIS_IO_DEPARTURES_H

#include "analysis/io/matcher.h"

typedef struct Departures Departures;

Departures *departures_new(const Trace *trace);
void departures_free(Departures *departures);

/* Takes in a step of EXEC. */
void departures_add_exec(Departures *departures, const Step *step);

/* The last departure during the call that this step ends, among the processes that can have inherited a
 * channel made at `made_ns`. A zeroed Party if there is none. */
Party departures_during(const Departures *departures, const Step *step, int64_t made_ns);

#endif
