/* The moments at which a thread was due to wake, from its absolute sleeps and the timers that it waits on.
 *
 * A watch is fed one thread's steps in order, from the thread's start.
 */
#ifndef WEFT_ANALYSIS_REALTIME_RELEASES_H
#define WEFT_ANALYSIS_REALTIME_RELEASES_H

#include "analysis/analysis.h"
#include "store/walker.h"

typedef struct Release {
    int64_t due_ns;     /* the first expiry that the thread had not seen yet */
    int64_t waiting_ns; /* when it began to wait, which is later than that if it was behind */
    bool polled;        /* it waited in poll or the like, and so perhaps for other things too */
    bool ran_handler;   /* the timer's signal was handled before the wait returned */

    /* A timer that repeats fills these; any other wait has only a target, on a clock of the program's. */
    uint32_t timer;
    int64_t period_ns;
    int64_t setting_ends_ns; /* when that timer was set again or stopped */
    int64_t target_ns;
} Release;

typedef struct Timers Timers;

typedef struct ReleaseWatch {
    Trace *trace;
    const Timers *timers;
    IdMap last_seen_ns;     /* of each timer that signals */
    int64_t next_target_ns; /* the latest that the thread has asked for */
    uint32_t one_shot;      /* the timer that it last set to an absolute time */
    int64_t one_shot_due_ns;
    int64_t poll_start_ns;
    int64_t poll_end_ns;
} ReleaseWatch;

ReleaseWatch release_watch(Analysis *analysis);
void release_watch_clear(ReleaseWatch *watch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReleaseWatch, release_watch_clear)

/* The ops that it must be fed. */
OpSet release_watch_ops(const ReleaseWatch *watch);

/* Returns true, and fills `release`, if the step is the return from a wait for a known time. */
bool release_watch_step(ReleaseWatch *watch, const Step *step, Release *release);

/* The same for the beginning of a timer's callback. These steps come from a thread after another. */
bool release_of_callback(ReleaseWatch *watch, const Step *step, Release *release);

/* Whether the step belongs to a call that may be such a wait. */
bool release_watch_is_wait(const ReleaseWatch *watch, const Step *step);

#endif
