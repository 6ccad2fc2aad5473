/* Ties what was received to what was sent, on pipes, sockets, queues, eventfds and the channels of weft.h.
 *
 * A matcher walks the whole trace by itself, as far as it is asked to, so its answers do not depend on any
 * window or choice of threads. It holds only what is in flight. It belongs to one thread.
 *
 * It surveys the trace first. Where the accounts of a channel do not balance, because events were lost or an
 * untraced program shares it, it matches only a read that was waiting for a lone write of the same size.
 */
#ifndef WEFT_ANALYSIS_IO_MATCHER_H
#define WEFT_ANALYSIS_IO_MATCHER_H

#include "store/walker.h"

/* A call at one end of a channel. */
typedef struct Party {
    const TraceThread *thread; /* null if it is not known */
    int64_t time;              /* when a send began, or a receive returned */
    uint64_t ordinal;          /* of the event at that time; UINT64_MAX for the end of a thread */
    uint32_t site;             /* 0 for the end of a thread */
} Party;

/* The bytes of one send that one receive took. A stream may split a send among receives, or join several. */
typedef struct Message {
    Party sender;
    Party receiver;
    int64_t bytes;
    uint32_t object;  /* 0 on a channel of weft.h, which has the name of the parties' sites */
    uint64_t channel; /* the same for all messages that go one way through one pipe, socket or queue */
    int64_t tag;      /* a priority, type or id */
    bool has_tag;
    bool exact; /* false if calls of several threads overlapped, so that their order is a guess */
} Message;

typedef struct Matcher Matcher;

Matcher *matcher_new(Trace *trace);
void matcher_free(Matcher *matcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Matcher, matcher_free)

#define OPS_RELEASED_BY_TRAFFIC \
    (OP_BIT(OP_READ) | OP_BIT(OP_WRITE) | OP_BIT(OP_POLL) | OP_BIT(OP_ACCEPT) | OP_BIT(OP_RECEIVE))

/* What let a call go on: for a read or a RECEIVE, the last send that it took bytes of, or the close, exit or
 * exec that ended its stream; for a write that met a full channel, the last read that made room; for a poll,
 * the first of these on its ready object; for an accept, the connect.
 *
 * `step` is the END or INSTANT of a call; steps must come in a Merge's order, but any may be left out. The
 * cause's time is never after the step's. If it is before the call began, the call had no need to wait. */
bool matcher_cause(Matcher *matcher, const Step *step, Party *cause);

/* Lets matcher_next end once no message with an end at or before this time is left. It must not change
 * after the first message. */
void matcher_set_horizon(Matcher *matcher, int64_t time_ns);

/* The next message, or null at the end. It lasts until the next call. A send that nobody was seen to receive
 * has no receiver, and the other way round; channels to the world outside the trace give none. Not to be
 * mixed with matcher_cause on one matcher. */
const Message *matcher_next(Matcher *matcher);

#endif
