/* One direction of a pipe, socket, queue or eventfd, with the sends that are in it, for the matcher. */
#ifndef WEFT_ANALYSIS_IO_CHANNEL_H
#define WEFT_ANALYSIS_IO_CHANNEL_H

#include "analysis/io/ledger.h"
#include "analysis/io/matcher.h"

typedef struct Send Send;

/* What all channels of one pass share. */
typedef struct Traffic {
    Blackouts blackouts;
    GHashTable *mailboxes; /* the sends of queues, by tag */
    GArray *messages;      /* of Message: the output */
    int64_t horizon_ns;
    uint64_t early_sends; /* that began by the horizon, and may yet give a message */
    bool surveying;       /* only the ledgers are kept */
} Traffic;

typedef struct Channel {
    uint64_t identity;
    bool made_in_trace;
    int64_t made_ns;
    Ledger ledger;
    GQueue sends; /* oldest first */
    uint32_t writer_changes;
    int64_t doubt_ns; /* when reads of several threads last had a choice of data */
    Party last_send;
    Party last_close;
    Party room_maker;
} Channel;

/* What a call's BEGIN leaves for its END. */
typedef struct OpenCall {
    Channel *channel; /* null for a call on something else */
    Send *send;
    bool may_block;
    Accounts before;
} OpenCall;

void channel_begin_write(Traffic *traffic, OpenCall *call, const Step *step);
void channel_begin_read(Traffic *traffic, OpenCall *call, const Step *step);

/* These return the call's cause, as matcher_cause describes it. */
Party channel_end_write(Traffic *traffic, const OpenCall *call, const Step *step);
Party channel_end_read(Traffic *traffic, const OpenCall *call, const Step *step);

/* What made the channel readable. */
Party channel_waker(const Channel *channel, int64_t time_ns);

/* Gives up on all that is in it. */
void channel_empty(Traffic *traffic, Channel *channel);

/* Frees the send of a write that will not be ended. Its channel must have been emptied. */
void open_call_abandon(const OpenCall *call);

#endif
