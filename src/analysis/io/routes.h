/* Where what is written to each object arrives, once connects are paired with accepts. See wire/io.h. */
#ifndef WEFT_ANALYSIS_IO_ROUTES_H
#define WEFT_ANALYSIS_IO_ROUTES_H

#include "analysis/io/matcher.h"

typedef struct Routes Routes;

/* Connections made after `lossless_until_ns` are not paired by their order. */
Routes *routes_new(Trace *trace, int64_t lossless_until_ns);
void routes_free(Routes *routes);

/* The identity that receives what is written to an object, or 0. */
uint64_t routes_target(const Routes *routes, const Object *object);

/* The connect that the first accept on a listener to return at or after `time_ns` took. */
Party routes_connect(const Routes *routes, const Object *listener, int64_t time_ns);

static inline bool object_is_channel(const Object *object) {
    return object->kind >= OBJECT_PIPE && object->kind <= OBJECT_EVENT;
}

static inline Party party_of(const Step *step) {
    return (Party){step->thread, step->time, step->ordinal, step->site};
}

#endif
