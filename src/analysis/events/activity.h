/* What each selected thread mostly did within the window. It reads only the blocks that hold calls. */
#ifndef WEFT_ANALYSIS_EVENTS_ACTIVITY_H
#define WEFT_ANALYSIS_EVENTS_ACTIVITY_H

#include "analysis/analysis.h"

typedef struct Activity {
    const TraceThread *thread;
    int64_t life_ns;
    int64_t cpu_ns;     /* -1 where it is not known */
    int64_t calls_ns;   /* inside any wrapped call, or waiting for the collector */
    uint32_t call_site; /* with the most of that */
    int64_t call_site_ns;
    const char *function; /* with the most samples, or null */
} Activity;

/* One for each selected thread that lived in the window, by rising id. */
GArray *activities_of(const Analysis *analysis);

#endif
