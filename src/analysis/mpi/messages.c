/* The table `messages`. */
#include "analysis/mpi/messages.h"

#include "analysis/mpi/mpi_pass.h"
#include "analysis/sources.h"
#include "store/names.h"

#define COLUMNS(X) \
    X(SENDER, "sender", UNIT_ID) \
    X(RECEIVER, "receiver", UNIT_ID) \
    X(SEND_TIME, "send_time", UNIT_TIME) \
    X(RECV_TIME, "recv_time", UNIT_TIME) \
    X(BYTES, "bytes", UNIT_BYTES) \
    X(CHANNEL, "channel", UNIT_TEXT) \
    X(TAG, "tag", UNIT_ID) \
    X(EXACT, "exact", UNIT_ID) \
    X(SEND_SITE, "send_site", UNIT_TEXT) \
    X(RECV_SITE, "recv_site", UNIT_TEXT)
DEFINE_COLUMNS(COLUMNS);

typedef struct MessageRows {
    Rows rows;
    Trace *trace;
    const Selection *selection;
    Matcher *matcher; /* null once it is done */
    MpiMessages *mpi;
    const Message *message;
} MessageRows;

struct MpiMessages {
    const Mail *mail;
    guint next_rank;
    MpiPass *pass;
    GArray *found;
    guint next_found;
};

MpiMessages *mpi_messages_new(Analysis *analysis) {
    MpiMessages *messages = g_new(MpiMessages, 1);
    *messages = (MpiMessages){mail_of(analysis), .found = g_array_new(FALSE, FALSE, sizeof(Message))};
    return messages;
}

void mpi_messages_free(MpiMessages *messages) {
    g_clear_pointer(&messages->pass, mpi_pass_free);
    g_array_unref(messages->found);
    g_free(messages);
}

static void keep_message(void *found, const Message *message, G_GNUC_UNUSED const Operation *operation) {
    g_array_append_vals(found, message, 1);
}

const Message *mpi_messages_next(MpiMessages *messages) {
    static const OutcomeListener listener = {.message = keep_message};
    while (messages->next_found == messages->found->len) {
        g_array_set_size(messages->found, messages->next_found = 0);
        if (!messages->pass && messages->next_rank == messages->mail->world->ranks->len)
            return NULL;
        if (!messages->pass)
            messages->pass = mpi_pass_new(messages->mail, messages->next_rank++, &listener, messages->found);
        if (!mpi_pass_advance(messages->pass))
            g_clear_pointer(&messages->pass, mpi_pass_free);
    }
    return &g_array_index(messages->found, Message, messages->next_found++);
}

static bool is_selected(const Message *message, const Selection *selection) {
    const Party *sender = message->sender.thread ? &message->sender : &message->receiver;
    const Party *receiver = message->receiver.thread ? &message->receiver : sender;
    return MIN(sender->time, receiver->time) <= selection->to_ns &&
           MAX(sender->time, receiver->time) >= selection->from_ns &&
           (selection_has_thread(selection, sender->thread->id) ||
            selection_has_thread(selection, receiver->thread->id));
}

const Message *next_selected_message(Matcher *matcher, const Selection *selection) {
    matcher_set_horizon(matcher, selection->to_ns);
    const Message *message = matcher_next(matcher);
    while (message && !is_selected(message, selection))
        message = matcher_next(matcher);
    return message;
}

const char *message_channel_name(Trace *trace, const Message *message) {
    if (message->object)
        return trace_object_name(trace, message->object);
    return trace_site_name(trace, message->sender.thread ? message->sender.site : message->receiver.site);
}

static gboolean next_row(Rows *base) {
    MessageRows *rows = (MessageRows *)base;
    if (rows->matcher && (rows->message = next_selected_message(rows->matcher, rows->selection)))
        return TRUE;
    g_clear_pointer(&rows->matcher, matcher_free);
    do
        rows->message = mpi_messages_next(rows->mpi);
    while (rows->message && !is_selected(rows->message, rows->selection));
    return rows->message != NULL;
}

static Value message_value(Rows *base, int column) {
    MessageRows *rows = (MessageRows *)base;
    const Message *message = rows->message;
    bool of_sender = column == COLUMN_SENDER || column == COLUMN_SEND_TIME || column == COLUMN_SEND_SITE;
    const Party *party = of_sender ? &message->sender : &message->receiver;
    switch (column) {
    case COLUMN_SENDER:
    case COLUMN_RECEIVER:
        return party->thread ? integer_value(party->thread->id) : NULL_VALUE;
    case COLUMN_SEND_TIME:
    case COLUMN_RECV_TIME:
        return integer_if(party->thread != NULL, party->time);
    case COLUMN_BYTES:
        return integer_value(message->bytes);
    case COLUMN_CHANNEL:
        return text_value(message_channel_name(rows->trace, message));
    case COLUMN_TAG:
        return integer_if(message->has_tag, message->tag);
    case COLUMN_EXACT:
        return integer_if(message->sender.thread && message->receiver.thread, message->exact);
    default:
        return text_value(party->thread ? trace_site_place(rows->trace, party->site) : NULL);
    }
}

static void free_rows(Rows *base) {
    MessageRows *rows = (MessageRows *)base;
    g_clear_pointer(&rows->matcher, matcher_free);
    mpi_messages_free(rows->mpi);
    g_free(base);
}

static Rows *open_messages(Analysis *analysis, const Selection *selection) {
    MessageRows *rows = g_new(MessageRows, 1);
    *rows = (MessageRows){{next_row, message_value, free_rows},
                          analysis->trace,
                          selection,
                          matcher_new(analysis->trace),
                          mpi_messages_new(analysis),
                          NULL};
    return &rows->rows;
}

const Source messages_source = {"messages",  columns,       G_N_ELEMENTS(columns), NULL,
                                "send_time", open_messages, .is_dear = true};
