#include "analysis/io/handoffs.h"

#include "analysis/io/mailboxes.h"
#include "analysis/io/routes.h"

/* A send or receive that waits for its partner. A receive can come first, when the program puts the probe
 * after the real send. */
typedef struct Half {
    GList in_all;
    GList in_channel;
    GList in_process;
    Message message;
} Half;

struct Handoffs {
    Trace *trace;
    const Blackouts *blackouts;
    GArray *messages;
    GQueue all;
    GHashTable *by_channel;
    /* Copies of one program use the same names and ids, so a partner in the same process goes first. */
    GHashTable *by_process;
    GHashTable *names; /* -> the first site with the name */
    IdMap channels;    /* site -> its channel */
};

Handoffs *handoffs_new(Trace *trace, const Blackouts *blackouts, GArray *messages) {
    Handoffs *handoffs = g_new(Handoffs, 1);
    *handoffs = (Handoffs){trace,
                           blackouts,
                           messages,
                           .by_channel = mailboxes_new(),
                           .by_process = mailboxes_new(),
                           .names = g_hash_table_new(g_str_hash, g_str_equal)};
    return handoffs;
}

void handoffs_free(Handoffs *handoffs) {
    for (GList *link; (link = g_queue_pop_head_link(&handoffs->all));)
        g_free(link->data);
    g_hash_table_unref(handoffs->by_channel);
    g_hash_table_unref(handoffs->by_process);
    g_hash_table_unref(handoffs->names);
    idmap_clear(&handoffs->channels);
    g_free(handoffs);
}

/* The low bits are zero, which sets it apart from every identity. */
static uint64_t channel_of(Handoffs *handoffs, uint32_t site) {
    uint64_t *channel = idmap_at(&handoffs->channels, site);
    if (*channel == 0) {
        const char *name = trace_site(handoffs->trace, site)->name;
        if (!g_hash_table_contains(handoffs->names, name))
            g_hash_table_insert(handoffs->names, (void *)name, GUINT_TO_POINTER(site));
        *channel = ((uint64_t)GPOINTER_TO_UINT(g_hash_table_lookup(handoffs->names, name)) + 1) << 8;
    }
    return *channel;
}

static const Party *known_party(const Message *message) {
    return message->sender.thread ? &message->sender : &message->receiver;
}

static Mailbox *channel_mailbox(Handoffs *handoffs, const Message *message, bool of_sends) {
    return mailbox_at(handoffs->by_channel, message->channel + of_sends, message->tag);
}

static Mailbox *process_mailbox(Handoffs *handoffs, const Message *message, bool of_sends) {
    uint64_t process = (uint64_t)known_party(message)->thread->process->id;
    return mailbox_at(handoffs->by_process, (process << 32) + message->channel + of_sends, message->tag);
}

static void keep(Handoffs *handoffs, const Message *message) {
    Half *half = g_new(Half, 1);
    *half = (Half){{.data = half}, {.data = half}, {.data = half}, *message};
    bool is_send = message->sender.thread;
    g_queue_push_tail_link(&handoffs->all, &half->in_all);
    g_queue_push_tail_link(&channel_mailbox(handoffs, message, is_send)->queue, &half->in_channel);
    g_queue_push_tail_link(&process_mailbox(handoffs, message, is_send)->queue, &half->in_process);
}

static void unlink_from(GHashTable *mailboxes, Mailbox *mailbox, GList *link) {
    g_queue_unlink(&mailbox->queue, link);
    mailbox_drop_if_empty(mailboxes, mailbox);
}

static Message take(Handoffs *handoffs, Half *half) {
    Message message = half->message;
    bool is_send = message.sender.thread;
    g_queue_unlink(&handoffs->all, &half->in_all);
    unlink_from(handoffs->by_channel, channel_mailbox(handoffs, &message, is_send), &half->in_channel);
    unlink_from(handoffs->by_process, process_mailbox(handoffs, &message, is_send), &half->in_process);
    g_free(half);
    return message;
}

static Half *oldest_in(GHashTable *mailboxes, Mailbox *mailbox) {
    Half *half = g_queue_peek_head(&mailbox->queue);
    mailbox_drop_if_empty(mailboxes, mailbox);
    return half;
}

static Half *find_partner(Handoffs *handoffs, const Message *message) {
    bool of_sends = !message->sender.thread;
    Half *half = oldest_in(handoffs->by_channel, channel_mailbox(handoffs, message, of_sends));
    if (!half || known_party(&half->message)->thread->process == known_party(message)->thread->process)
        return half;
    return oldest_in(handoffs->by_process, process_mailbox(handoffs, message, of_sends)) ?: half;
}

static int64_t last_loss_ns(const Handoffs *handoffs, const Party *party) {
    return blackouts_last_ns(handoffs->blackouts, party->thread->process->id);
}

Party handoffs_add(Handoffs *handoffs, const Step *step) {
    Message message = {.bytes = (int64_t)MIN(step_arg(step, 1), INT64_MAX),
                       .channel = channel_of(handoffs, step->site),
                       .tag = (int64_t)step_arg(step, 0),
                       .has_tag = true,
                       .exact = true};
    Party own = party_of(step);
    *(step->op == OP_SEND ? &message.sender : &message.receiver) = own;
    for (Half *half; (half = find_partner(handoffs, &message));) {
        Message older = take(handoffs, half);
        const Party *other = known_party(&older);
        int64_t loss_ns = MAX(last_loss_ns(handoffs, other), last_loss_ns(handoffs, &own));
        /* After a loss, a receive that came first is likelier to be the partner of a lost send. */
        bool is_match = step->op == OP_SEND ? loss_ns < 0 : loss_ns < other->time;
        if (is_match && step->op == OP_SEND)
            older = (Message){own, older.receiver, message.bytes, 0, older.channel, older.tag, true, true};
        else if (is_match)
            older.receiver = own;
        g_array_append_val(handoffs->messages, older);
        if (is_match)
            return older.sender;
    }
    keep(handoffs, &message);
    return (Party){0};
}

int64_t handoffs_oldest_ns(Handoffs *handoffs) {
    const Half *half = g_queue_peek_head(&handoffs->all);
    return half ? known_party(&half->message)->time : INT64_MAX;
}

bool handoffs_give_up(Handoffs *handoffs) {
    Half *half = g_queue_peek_head(&handoffs->all);
    if (!half)
        return false;
    Message message = take(handoffs, half);
    g_array_append_val(handoffs->messages, message);
    return true;
}
