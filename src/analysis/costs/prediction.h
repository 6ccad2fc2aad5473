/* What if: the run's time had some of its work been faster. It is always about the whole run, though only the
 * selected threads and window are changed.
 *
 * A factor of 2 halves the time, INFINITY removes it, and one below 1 slows it down. Waits for other threads
 * are never scaled: they follow from the rest.
 */
#ifndef WEFT_ANALYSIS_COSTS_PREDICTION_H
#define WEFT_ANALYSIS_COSTS_PREDICTION_H

#include "analysis/analysis.h"

typedef struct Change Change;

Change *change_new(Analysis *analysis);
void change_free(Change *change);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Change, change_free)

/* Narrows what the functions below change to these threads, in place of the selected ones. */
void change_only(Change *change, GPtrArray *threads);

/* Stretches must not overlap, unless one of the functions below is called in between. */
void change_stretch(Change *change, const TraceThread *thread, int64_t from_ns, int64_t to_ns, double factor);

/* Each of these returns how much of the threads' time it found to change, and their factors multiply. */
int64_t change_thread(Change *change, const TraceThread *thread, double factor);
int64_t change_span(Change *change, const char *name, double factor); /* a region, function or call */
int64_t change_lock(Change *change, const char *name,
                    double factor); /* the holds of all that have the name */
int64_t change_sampled_function(Change *change, const char *name, double factor);

void change_cores(Change *change, uint32_t cores);

int64_t change_predict(Change *change);

#endif
