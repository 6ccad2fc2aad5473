/* What a thread is in at one moment, going by its own events. It costs the decoding of one block. */
#ifndef WEFT_ANALYSIS_LOG_DOING_H
#define WEFT_ANALYSIS_LOG_DOING_H

#include "store/walker.h"

typedef enum Occupation {
    OCCUPIED_OUTSIDE_CALLS,
    OCCUPIED_WITH_LOCK,
    OCCUPIED_WITH_TRANSFER, /* I/O, or a message */
    OCCUPIED_WITH_WAITING,  /* for another thread, a signal or a time */
    OCCUPIED_WITH_WEFT
} Occupation;

typedef struct Doing {
    Occupation occupation;
    Frame call;    /* the innermost; its site is 0 if there is none */
    Frame region;  /* the same, of regions, functions and jobs */
    GArray *holds; /* of Hold; null if there are none */
} Doing;

Doing doing_at(Trace *trace, const TraceThread *thread, int64_t time_ns);
void doing_clear(Doing *doing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Doing, doing_clear)

static inline uint32_t doing_object(const Doing *doing) {
    return (uint32_t)event_arg(doing->call.args, doing->call.arg_count, 0);
}

/* Its call, as in "waits for cache_lock" or "reads /etc/hosts". */
void doing_describe_call(GString *out, Trace *trace, const Doing *doing);

#endif
