/* The accounts of one channel, which say whether counting from its start still tells whose data a read got.
 *
 * They are kept in bytes on a stream and in messages elsewhere. A write counts in full from its beginning,
 * since a read may return first. The trace is entered twice: what the first pass learns is the second's
 * `survey`, so that a stranger who shows up late does not leave false matches before.
 */
#ifndef WEFT_ANALYSIS_IO_LEDGER_H
#define WEFT_ANALYSIS_IO_LEDGER_H

#include "analysis/blackouts.h"
#include "store/walker.h"

typedef struct Survey {
    bool shared;    /* something unseen writes to it, reads from it or drops its data */
    bool stalled;   /* a read seemed to wait although there was data */
    int64_t reader; /* a process, NO_PROCESS or ANY_PROCESS */
    int64_t writer;
    int64_t last_read_ns;
    int64_t left_by_last_read;
    int64_t peak_backlog;
} Survey;

typedef struct Accounts {
    int64_t balance;   /* written, less read */
    int64_t in_flight; /* the part of it whose writes have not returned */
    int64_t synced_ns; /* when the balance was last known to be true */
    int64_t last_write_ns;
    int64_t last_write_bytes;
    uint32_t writes_begun;
    uint32_t reads_begun;
    uint32_t writes_open;
    uint32_t reads_open;
    bool adrift; /* the balance is not known */
    bool was_restarted;
} Accounts;

typedef struct Ledger {
    WireObjectKind kind;
    bool is_network;
    bool is_on_board;
    Survey survey;
    Accounts now;
} Ledger;

typedef enum Verdict {
    TOOK_NOTHING,
    TOOK_OLDEST,
    TOOK_LAST_WRITE,
    TOOK_UNKNOWN
} Verdict;

static inline bool ledger_is_stream(const Ledger *ledger) {
    return ledger->kind == OBJECT_PIPE || ledger->kind == OBJECT_STREAM_SOCKET;
}

/* Each read says which message it took, so nothing rests on counting. */
static inline bool ledger_is_numbered(const Ledger *ledger) {
    return ledger->is_on_board && ledger->kind == OBJECT_QUEUE;
}

static inline bool ledger_is_trusted(const Ledger *ledger) {
    return ledger_is_numbered(ledger) || (!ledger->survey.shared && !ledger->now.adrift);
}

/* No call moves more than this, which also keeps a hostile trace from overflowing the sums. */
static inline int64_t transfer_bytes(int64_t bytes) {
    return CLAMP(bytes, 0, INT32_MAX);
}

/* To call before each entry, with the blackouts up to its time. */
void ledger_enter(Ledger *ledger, const Step *step, const Blackouts *blackouts);

/* The channel is new, and so empty. */
void ledger_restart(Ledger *ledger, int64_t time_ns);

/* Returns whether the channel may have been too full to take it. */
bool ledger_begin_write(Ledger *ledger, int64_t time_ns, int64_t asked);

/* `written` is negative if it failed. */
void ledger_end_write(Ledger *ledger, int64_t asked, int64_t written);

/* Returns the accounts as the read found them, to pass to ledger_end_read. */
Accounts ledger_begin_read(Ledger *ledger);
Verdict ledger_end_read(Ledger *ledger, const Accounts *before, const Step *step, const Blackouts *blackouts);

/* Draws the first pass's conclusions, and clears the accounts for the second. */
void ledger_close_survey(Ledger *ledger);

#endif
