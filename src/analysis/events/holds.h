/* One thread's acquisitions and holds of locks. A reader belongs to one thread. */
#ifndef WEFT_ANALYSIS_EVENTS_HOLDS_H
#define WEFT_ANALYSIS_EVENTS_HOLDS_H

#include "store/walker.h"

typedef struct HoldEvent {
    Hold hold;
    int64_t end_ns;
    bool acquired; /* it only marks an acquisition; the hold comes again when it ends */
    bool open;     /* its release was not seen, so it ends with the thread, or where events were lost */
} HoldEvent;

typedef struct HoldReader {
    Walker *walker;
    int64_t to_ns;
    bool exhausted;
    uint32_t still_held; /* once the walker is exhausted: holds that are yet to be given */
} HoldReader;

/* Gives the acquisitions within the window, and the holds that overlap it, with their true ends. */
void hold_reader_init(HoldReader *reader, Trace *trace, const TraceThread *thread, int64_t from_ns,
                      int64_t to_ns);
void hold_reader_clear(HoldReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HoldReader, hold_reader_clear)

bool hold_reader_next(HoldReader *reader, HoldEvent *event);

/* Whether one of the locks that it holds was taken by this time. */
bool holds_any_from(const ThreadState *state, int64_t time_ns);

#endif
