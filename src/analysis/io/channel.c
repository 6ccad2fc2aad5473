#include "analysis/io/channel.h"

#include "analysis/io/mailboxes.h"
#include "analysis/io/routes.h"
#include "wire/io.h"

struct Send {
    GList in_channel;
    GList in_mailbox; /* on a queue */
    Message message;  /* with its whole size */
    int64_t taken;
    uint32_t writer_changes; /* of the channel, when it began */
    bool open;               /* its call has not returned */
    bool queued;
    bool accounted; /* nothing of it is left to report */
};

static bool has_tags(const Channel *channel) {
    return channel->ledger.kind == OBJECT_QUEUE;
}

static bool shows_tags(const Channel *channel) {
    return has_tags(channel) && !ledger_is_numbered(&channel->ledger);
}

/* A board's number for a message serves as its tag. */
static int64_t tag_of(const Channel *channel, const Step *step) {
    Call call = step_call(step);
    if (ledger_is_numbered(&channel->ledger))
        return step_shape(step) == SHAPE_BEGIN ? call.extra : (uint32_t)call.sequence;
    return !has_tags(channel) ? 0 : step->op == OP_WRITE ? call.extra : (int64_t)call.outcome;
}

/* Traffic with the world outside is I/O, and no message that went astray. */
static void report_unmatched(Traffic *traffic, const Channel *channel, Message message) {
    const Survey *survey = &channel->ledger.survey;
    if (channel->made_in_trace || has_tags(channel) || (survey->reader && survey->writer))
        g_array_append_val(traffic->messages, message);
}

static void free_if_done(Traffic *traffic, const Channel *channel, Send *send) {
    if (send->open || send->queued)
        return;
    traffic->early_sends -= send->message.sender.time <= traffic->horizon_ns;
    send->message.bytes -= send->taken;
    if (!send->accounted)
        report_unmatched(traffic, channel, send->message);
    g_free(send);
}

static void dequeue(Traffic *traffic, Channel *channel, Send *send) {
    g_queue_unlink(&channel->sends, &send->in_channel);
    if (has_tags(channel)) {
        Mailbox *mailbox = mailbox_at(traffic->mailboxes, channel->identity, send->message.tag);
        g_queue_unlink(&mailbox->queue, &send->in_mailbox);
        mailbox_drop_if_empty(traffic->mailboxes, mailbox);
    }
    send->queued = false;
    free_if_done(traffic, channel, send);
}

static void keep_newest(Traffic *traffic, Channel *channel, guint count) {
    while (channel->sends.length > count)
        dequeue(traffic, channel, g_queue_peek_head(&channel->sends));
}

void channel_empty(Traffic *traffic, Channel *channel) {
    keep_newest(traffic, channel, 0);
}

void open_call_abandon(const OpenCall *call) {
    g_free(call->send);
}

void channel_begin_write(Traffic *traffic, OpenCall *open, const Step *step) {
    Channel *channel = open->channel;
    Ledger *ledger = &channel->ledger;
    Call call = step_call(step);
    ledger_enter(ledger, step, &traffic->blackouts);
    bool is_crowded = ledger->now.writes_open > 0 && channel->last_send.thread != step->thread;
    open->may_block = ledger_begin_write(ledger, step->time, transfer_bytes(call.detail)) ||
                      (ledger_is_numbered(ledger) && step_shape(step) == SHAPE_BEGIN);
    if (traffic->surveying)
        return;

    channel->writer_changes += channel->last_send.thread != step->thread;
    channel->last_send = party_of(step);
    Send *send = open->send = g_new(Send, 1);
    *send = (Send){{.data = send},
                   {.data = send},
                   {.sender = channel->last_send,
                    .bytes = transfer_bytes(call.detail),
                    .object = call.object,
                    .channel = channel->identity,
                    .tag = tag_of(channel, step),
                    .has_tag = shows_tags(channel),
                    .exact = !is_crowded},
                   .writer_changes = channel->writer_changes,
                   .open = true,
                   .queued = true};
    traffic->early_sends += step->time <= traffic->horizon_ns;
    g_queue_push_tail_link(&channel->sends, &send->in_channel);
    if (has_tags(channel))
        g_queue_push_tail_link(&mailbox_at(traffic->mailboxes, channel->identity, send->message.tag)->queue,
                               &send->in_mailbox);
    /* Without this, sends that no traced read will take would pile up. */
    if (!ledger_is_trusted(ledger) || step->time > ledger->survey.last_read_ns)
        keep_newest(traffic, channel, 1);
}

static bool is_in_order(const Channel *channel, const Send *send) {
    return ledger_is_numbered(&channel->ledger) ||
           (send->message.exact && (!send->open || send->writer_changes == channel->writer_changes));
}

/* Takes up to `bytes` of a send, and returns how many. */
static int64_t take_from(Traffic *traffic, Channel *channel, Send *send, int64_t bytes) {
    int64_t left = send->message.bytes - send->taken;
    bool takes_all = bytes >= left || !ledger_is_stream(&channel->ledger);
    send->taken += MIN(bytes, left);
    send->accounted = takes_all;
    if (takes_all)
        dequeue(traffic, channel, send);
    return MIN(bytes, left);
}

static void settle(Traffic *traffic, Channel *channel, Send *send, int64_t written) {
    bool is_stream = ledger_is_stream(&channel->ledger);
    send->message.exact = is_in_order(channel, send);
    send->message.bytes = transfer_bytes(written);
    send->open = false;
    /* Reads were credited with more than it wrote, so those bytes were the next sends'. */
    int64_t excess = is_stream ? send->taken - send->message.bytes : 0;
    send->accounted |= is_stream ? excess >= 0 : written < 0;
    if (send->accounted && send->queued)
        dequeue(traffic, channel, send);
    else
        free_if_done(traffic, channel, send);
    while (excess > 0 && channel->sends.length > 0)
        excess -= take_from(traffic, channel, g_queue_peek_head(&channel->sends), excess);
}

/* A board's kernel overwrote them or reset their queue. Sends that are still waiting have yet to enter it. */
static void drop_finished(Traffic *traffic, Channel *channel) {
    for (GList *link = channel->sends.head, *next; link; link = next) {
        next = link->next;
        Send *send = link->data;
        if (!send->open)
            dequeue(traffic, channel, send);
    }
}

Party channel_end_write(Traffic *traffic, const OpenCall *open, const Step *step) {
    Channel *channel = open->channel;
    Call call = step_call(step);
    int64_t asked = transfer_bytes(call.detail);
    /* Only the last byte of urgent data leaves the stream. */
    int64_t written = step_has_result(step) ? MIN(call.result, asked) : -1;
    written -= written > 0 && (call.outcome & TRANSFER_ASIDE);
    ledger_enter(&channel->ledger, step, &traffic->blackouts);
    ledger_end_write(&channel->ledger, asked, written);
    if (ledger_is_numbered(&channel->ledger) && (call.sequence & MESSAGE_IS_ALONE))
        drop_finished(traffic, channel);
    if (open->send)
        settle(traffic, channel, open->send, written);
    return open->may_block && channel->room_maker.time >= step_start(step) ? channel->room_maker : (Party){0};
}

void channel_begin_read(Traffic *traffic, OpenCall *open, const Step *step) {
    Channel *channel = open->channel;
    ledger_enter(&channel->ledger, step, &traffic->blackouts);
    open->before = ledger_begin_read(&channel->ledger);
    /* The writer that it wakes may return before it does. */
    if (open->before.balance > 0)
        channel->room_maker = party_of(step);
}

static Send *oldest_send(Traffic *traffic, Channel *channel, int64_t tag) {
    if (!has_tags(channel))
        return g_queue_peek_head(&channel->sends);
    Mailbox *mailbox = mailbox_at(traffic->mailboxes, channel->identity, tag);
    Send *send = g_queue_peek_head(&mailbox->queue);
    mailbox_drop_if_empty(traffic->mailboxes, mailbox);
    return send;
}

/* Gives a message for each send that the receive took part of, and returns the last one's sender. */
static Party deliver(Traffic *traffic, Channel *channel, Message *receive) {
    /* One read of an eventfd takes the sum of all its writes. */
    bool takes_all = channel->ledger.kind == OBJECT_EVENT;
    Party sender = {0};
    for (Send *send; (send = oldest_send(traffic, channel, receive->tag));) {
        Message message = send->message;
        message.receiver = receive->receiver;
        message.exact = receive->exact && is_in_order(channel, send);
        message.bytes = take_from(traffic, channel, send, receive->bytes);
        if (message.bytes > 0 || !ledger_is_stream(&channel->ledger))
            g_array_append_val(traffic->messages, message);
        sender = message.sender;
        if (!takes_all && (!ledger_is_stream(&channel->ledger) || (receive->bytes -= message.bytes) == 0))
            return sender;
    }
    if (!sender.thread || !takes_all)
        report_unmatched(traffic, channel, *receive);
    return sender;
}

/* A process that exits closes its descriptors without a call. */
static Party last_departure(const Channel *channel, int64_t time_ns) {
    const TraceThread *writer = channel->last_send.thread;
    if (writer && writer->record.ending != THREAD_RUNNING && writer->end_ns <= time_ns &&
        writer->end_ns > channel->last_close.time)
        return (Party){writer, writer->end_ns, UINT64_MAX, 0};
    return channel->last_close;
}

Party channel_waker(const Channel *channel, int64_t time_ns) {
    if (channel->sends.head)
        return ((const Send *)channel->sends.head->data)->message.sender;
    Party departure = last_departure(channel, time_ns);
    return departure.time > channel->last_send.time ? departure : channel->last_send;
}

/* With several reads under way and data left over, they may return in another order than they read. */
static bool read_in_order(Channel *channel, const Step *step) {
    const Accounts *now = &channel->ledger.now;
    if (now->reads_open > 0 && now->balance > 0 && channel->ledger.kind != OBJECT_EVENT)
        channel->doubt_ns = step->time + 1;
    return step_start(step) >= channel->doubt_ns || ledger_is_numbered(&channel->ledger);
}

Party channel_end_read(Traffic *traffic, const OpenCall *open, const Step *step) {
    Channel *channel = open->channel;
    ledger_enter(&channel->ledger, step, &traffic->blackouts);
    bool was_trusted = ledger_is_trusted(&channel->ledger);
    Verdict verdict = ledger_end_read(&channel->ledger, &open->before, step, &traffic->blackouts);
    if (traffic->surveying || !step_has_result(step))
        return (Party){0};
    Call call = step_call(step);
    if (!was_trusted)
        keep_newest(traffic, channel, verdict == TOOK_LAST_WRITE || !ledger_is_trusted(&channel->ledger));
    if (ledger_is_numbered(&channel->ledger) && (call.sequence & MESSAGE_STAYS)) {
        const Send *send = oldest_send(traffic, channel, tag_of(channel, step));
        return send ? send->message.sender : (Party){0};
    }
    if (verdict == TOOK_NOTHING && call.result == 0)
        return last_departure(channel, step->time);
    if (verdict == TOOK_NOTHING)
        return call.result > 0 ? channel_waker(channel, step->time) : (Party){0};

    channel->room_maker = party_of(step);
    Message receive = {.receiver = party_of(step),
                       .bytes = transfer_bytes(call.result),
                       .object = call.object,
                       .channel = channel->identity,
                       .tag = tag_of(channel, step),
                       .has_tag = shows_tags(channel),
                       .exact = read_in_order(channel, step)};
    if (verdict == TOOK_UNKNOWN) {
        report_unmatched(traffic, channel, receive);
        return (Party){0};
    }
    Party sender = deliver(traffic, channel, &receive);
    /* An eventfd that counts like a semaphore lets several reads through for one write. */
    return sender.thread || channel->ledger.kind != OBJECT_EVENT ? sender : channel->last_send;
}
