/* The stretches that a trace's clock leaves out: pauses, and time whose events --ring or --delay did not
 * keep.
 *
 * Each is a single moment of the trace, so no analysis counts it as anything. Only times that come from the
 * program's own clocks, which ran on, need the conversions here.
 */
#ifndef WEFT_ANALYSIS_EVENTS_SKIPS_H
#define WEFT_ANALYSIS_EVENTS_SKIPS_H

#include "analysis/analysis.h"
#include "model/report.h"

enum {
    /* Processes stop one after another, and on resuming they all want a CPU at once. */
    PAUSE_STOPPING_NS = 2000000,
    PAUSE_STARTING_NS = 10000000
};

typedef struct Skip {
    int64_t time_ns;
    int64_t length_ns;       /* 0 for a pause that has not ended */
    int64_t paused_until_ns; /* the lengths of all pauses up to and with this one */
    bool is_pause;
    char *reason;
} Skip;

/* Of Skip, by time. */
const GArray *skips_of(Analysis *analysis);

/* A time of the trace with the pauses before it put back, and the reverse. */
int64_t skips_with_pauses(const GArray *skips, int64_t time_ns);
int64_t skips_without_pauses(const GArray *skips, int64_t elapsed_ns);

/* Whether a pause, or the stopping and starting around it, touches this stretch. */
bool skips_pause_touches(const GArray *skips, int64_t start_ns, int64_t end_ns);

/* Adds a sentence on what the clock leaves out, if anything. */
void skips_report(Analysis *analysis, Report *report);

/* That sentence as a clause, or null. */
char *skips_text(Analysis *analysis);

#endif
