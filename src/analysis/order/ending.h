/* What each thread was doing, and who was waiting for whom, when a run crashed, was interrupted or was last
 * seen. The section `ending` shows it. */
#ifndef WEFT_ANALYSIS_ORDER_ENDING_H
#define WEFT_ANALYSIS_ORDER_ENDING_H

#include "analysis/analysis.h"
#include "model/state.h"

typedef enum EndingCause {
    ENDING_ORDINARY,
    ENDING_CRASH,
    ENDING_INTERRUPT,
    ENDING_UNSEEN /* the program was still running where the trace ends */
} EndingCause;

typedef struct LastState {
    const TraceThread *thread;
    char *doing;      /* a clause, such as "waits in pthread_join from main (a.c:9)" */
    int64_t since_ns; /* when that began */
    char *inside;     /* its innermost regions and functions, or null */
    char *holds;      /* the names of its locks, or null */
    char *awaited;    /* whom it waits for, in words, or null */
    bool is_deadlocked;
    bool got_signal;

    /* ending.c's own. */
    WireOp wait_op;
    Call wait;
} LastState;

typedef struct Ending {
    EndingCause cause;
    int64_t time_ns;
    char *headline;
    GPtrArray *states; /* of the LastState of each selected thread that was alive, the most telling first */
    GPtrArray *deadlocks; /* a sentence for each cycle */
} Ending;

/* An ordinary ending has no headline, states or deadlocks. */
const Ending *ending_of(Analysis *analysis);

/* Whether a report should start with it. */
bool ending_matters(Analysis *analysis);

/* A state as one line. */
char *last_state_text(const Ending *ending, const LastState *state);

/* ending_moment.c: fills the cause, time and headline. Returns the thread that the signal reached, if known.
 */
const TraceThread *ending_find_moment(Analysis *analysis, Ending *ending);

/* The first signal from outside that asked the program to end and that it took in hand, with its time; or 0.
 */
int ending_first_request(Trace *trace, int64_t *time_ns);

#endif
