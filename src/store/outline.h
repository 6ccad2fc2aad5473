/* A thread's spans at the resolution of a screen, in a time that does not grow with the events in the window.
 *
 * Blocks are decoded widest first, as far as a budget of events goes; the rest are drawn from their
 * summaries. Either way each span is counted once, and all its time is in some bar.
 */
#ifndef WEFT_STORE_OUTLINE_H
#define WEFT_STORE_OUTLINE_H

#include "store/pyramid.h"

/* One span, or several that are narrower than the grain. */
typedef struct Bar {
    int64_t start_ns;
    int64_t end_ns;
    int64_t busy_ns;
    int64_t longest_ns;
    uint64_t begun; /* 0 for the rest of a span that began in an earlier bar */
    uint32_t site;  /* of the longest */
} Bar;

typedef struct OutlineRequest {
    int64_t from_ns;
    int64_t to_ns;
    int64_t grain_ns; /* at least 1 */
    int64_t budget;   /* about how many events may be decoded */

    /* If set, it gets the INSTANTs of each block that is decoded, in order, those outside the window too. */
    void (*instant)(void *context, int64_t time_ns, uint32_t code, const uint64_t *args);
    void *context;
    OpSet sought;   /* part of the budget goes to narrow blocks with these ops, evenly over the window */
    OpSet recalled; /* the last block before the window that has any of these gives its INSTANTs too */
} OutlineRequest;

typedef struct Outline {
    uint32_t depth;
    GArray *levels[SUMMARY_DEPTHS]; /* of Bar, in order and without overlap; null from `depth` on */
    bool sampled;                   /* some blocks with sought ops were not decoded */
} Outline;

Outline outline_of(Pyramid *pyramid, const TraceThread *thread, const OutlineRequest *request);
void outline_clear(Outline *outline);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outline, outline_clear)

#endif
