/* A thread's scheduler states at the resolution of a screen.
 *
 * A thread with many switches is read once, into sums over a few dozen intervals each, and wide windows are
 * drawn from those.
 */
#ifndef WEFT_SERVE_STATE_BARS_H
#define WEFT_SERVE_STATE_BARS_H

#include "serve/reply.h"
#include "store/outline.h"

typedef struct StateSums StateSums;

StateSums *state_sums_new(Trace *trace);
void state_sums_free(StateSums *sums);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StateSums, state_sums_free)

/* Writes a StateBar for each stretch. Of the request it uses the window, the grain and the budget. */
void reply_state_bars(Reply *reply, StateSums *sums, const TraceThread *thread,
                      const OutlineRequest *request);

#endif
