/* Queues of what waits to be received, by channel and tag. Only those that hold something take memory. */
#ifndef WEFT_ANALYSIS_IO_MAILBOXES_H
#define WEFT_ANALYSIS_IO_MAILBOXES_H

#include <glib.h>
#include <stdint.h>

typedef struct Mailbox {
    uint64_t channel;
    int64_t tag;
    GQueue queue;
} Mailbox;

static inline guint mailbox_hash(const void *key) {
    const Mailbox *mailbox = key;
    uint64_t mixed = mailbox->channel + (uint64_t)mailbox->tag * UINT64_C(0xbf58476d1ce4e5b9);
    return (guint)((mixed ^ mixed >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static inline gboolean mailbox_equal(const void *a, const void *b) {
    const Mailbox *first = a;
    const Mailbox *second = b;
    return first->channel == second->channel && first->tag == second->tag;
}

/* A set of Mailbox. Their queues' links are the caller's. */
static inline GHashTable *mailboxes_new(void) {
    return g_hash_table_new_full(mailbox_hash, mailbox_equal, g_free, NULL);
}

static inline Mailbox *mailbox_at(GHashTable *mailboxes, uint64_t channel, int64_t tag) {
    Mailbox key = {channel, tag, G_QUEUE_INIT};
    Mailbox *mailbox = g_hash_table_lookup(mailboxes, &key);
    if (!mailbox)
        g_hash_table_add(mailboxes, mailbox = g_memdup2(&key, sizeof key));
    return mailbox;
}

static inline void mailbox_drop_if_empty(GHashTable *mailboxes, Mailbox *mailbox) {
    if (mailbox->queue.length == 0)
        g_hash_table_remove(mailboxes, mailbox);
}

#endif
