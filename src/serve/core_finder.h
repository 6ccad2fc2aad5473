/* Where threads ran, for an answer that asks about many moments. A thread's moments mostly come in order, so
 * each block is decoded about once. A finder belongs to one thread. */
#ifndef WEFT_SERVE_CORE_FINDER_H
#define WEFT_SERVE_CORE_FINDER_H

#include "analysis/events/states.h"

typedef struct CoreFinder CoreFinder;

CoreFinder *core_finder_new(Trace *trace);
void core_finder_free(CoreFinder *finder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CoreFinder, core_finder_free)

/* The thread's first interval on a known CPU that ends at or after this time, or null. It lasts until the
 * next call. */
const StateInterval *core_finder_run(CoreFinder *finder, const TraceThread *thread, int64_t time_ns);

#endif
