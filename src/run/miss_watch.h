/* A sink that passes everything on, and notices missed deadlines as their events arrive.
 *
 * It knows the jobs of analysis/realtime/jobs.h that can be told without seeing the whole run: spans with a
 * deadline, the cycles of a loop on absolute sleeps or on a repeating timer, and what a thread that has a
 * deadline does between the calls in which it has waited most so far.
 */
#ifndef WEFT_RUN_MISS_WATCH_H
#define WEFT_RUN_MISS_WATCH_H

#include "model/sink.h"

#include <glib.h>

typedef struct MissWatch MissWatch;

/* `deadlines` may be null; it is as in RecordingOptions. `on_miss` gets the task's name. */
MissWatch *miss_watch_new(Sink *next, GHashTable *deadlines, void (*on_miss)(void *context, const char *task),
                          void *context);
void miss_watch_free(MissWatch *watch);

Sink *miss_watch_sink(MissWatch *watch);

/* Jobs that were due to start before this time are not held to their deadlines. */
void miss_watch_excuse(MissWatch *watch, int64_t until_ns);

#endif
