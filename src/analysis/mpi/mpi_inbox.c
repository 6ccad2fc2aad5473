#include "analysis/mpi/mpi_inbox.h"

enum {
    /* A letter that never comes would have all those after it put aside. So with this many aside, a stream is
     * searched first. A search in vain reads the whole stream, and so their number is limited. */
    FEW_ASIDE = 1 << 14,
    MOST_VAIN_SEARCHES = 256
};

typedef struct Stream {
    LetterReader reader;
    size_t aside;      /* how many of its letters are */
    IdMap cancellings; /* by channel, among the letters so far */
    bool has_round;    /* the reader's letter has not been used up */
} Stream;

typedef struct Aside {
    const Stream *stream;
    Letter letter;
} Aside;

struct Inbox {
    const Mail *mail;
    uint32_t rank;
    IdMap streams;         /* by bag, and peer or communicator */
    GHashTable *aside;     /* a set of Aside */
    IdMap own_cancellings; /* by channel */
    guint vain_searches;
};

static inline bool is_same_message(const Letter *a, const Letter *b) {
    return a->serial == b->serial && a->tag == b->tag && a->communicator == b->communicator;
}

static guint aside_hash(const void *key) {
    const Aside *aside = key;
    const Letter *letter = &aside->letter;
    uint64_t mixed = channel_key(letter->communicator, (int32_t)letter->serial, letter->tag) ^
                     (uintptr_t)aside->stream << 12;
    return (guint)((mixed ^ mixed >> 29) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static gboolean aside_equal(const void *a, const void *b) {
    const Aside *first = a;
    const Aside *second = b;
    return first->stream == second->stream && is_same_message(&first->letter, &second->letter);
}

Inbox *inbox_new(const Mail *mail, uint32_t rank) {
    Inbox *inbox = g_new(Inbox, 1);
    *inbox = (Inbox){mail, rank, .aside = g_hash_table_new_full(aside_hash, aside_equal, g_free, NULL)};
    return inbox;
}

static void free_stream(void *data) {
    Stream *stream = data;
    letter_reader_clear(&stream->reader);
    idmap_clear(&stream->cancellings);
    g_free(stream);
}

void inbox_free(Inbox *inbox) {
    idmap_clear_full(&inbox->streams, free_stream);
    g_hash_table_unref(inbox->aside);
    idmap_clear(&inbox->own_cancellings);
    g_free(inbox);
}

static Stream *open_stream(const Inbox *inbox, Mailbag bag, uint32_t from) {
    const MpiWorld *world = inbox->mail->world;
    const Post *post = inbox->mail->post;
    Stream *stream = g_new0(Stream, 1);
    stream->reader.post = post;
    stream->reader.unopened =
        bag == BAG_OF_ROUNDS
            ? post_at(post, mail_address(world, bag, from))
            : post_from(post, mail_address(world, bag, inbox->rank),
                        mpi_rank_numbered(world, mpi_rank(world, inbox->rank)->job, (int32_t)from));
    return stream;
}

static inline Stream *stream_of(Inbox *inbox, Mailbag bag, uint32_t from) {
    uint64_t key = (uint64_t)from << 2 | bag;
    Stream *stream = idmap_get_pointer(&inbox->streams, key);
    if (G_UNLIKELY(!stream))
        idmap_set_pointer(&inbox->streams, key, stream = open_stream(inbox, bag, from));
    return stream;
}

static inline Party party_in(const Inbox *inbox, const Letter *letter) {
    return (Party){inbox->mail->world->trace->threads->pdata[letter->thread], letter->time_ns,
                   letter->ordinal, letter->site};
}

/* A cancelled send used up a serial that no receive has. False for one that sent nothing. */
static bool skip_cancelled(const Mail *mail, IdMap *cancellings, int32_t peer, Letter *send) {
    uint64_t channel = channel_key(send->communicator, peer, send->tag);
    uint64_t flags = idmap_get(&mail->cancelled, letter_key(send));
    if (flags) {
        *idmap_at(cancellings, channel) += !(flags & OPERATION_REFUSED);
        return false;
    }
    send->serial -= idmap_get(cancellings, channel);
    return true;
}

static bool is_still_to_come(Inbox *inbox, const Stream *stream, const Letter *wanted) {
    if (inbox->vain_searches == MOST_VAIN_SEARCHES || inbox->mail->cancelled.count > 0)
        return true;
    g_auto(LetterReader) scout = stream->reader;
    scout.buffer = (Bytes){0};
    while (letter_read(&scout)) {
        if (is_same_message(&scout.letter, wanted))
            return true;
    }
    inbox->vain_searches++;
    return false;
}

static void put_aside(Inbox *inbox, Stream *stream, const Letter *letter) {
    stream->aside += g_hash_table_add(inbox->aside, g_memdup2(&(Aside){stream, *letter}, sizeof(Aside)));
}

static Party take_aside(Inbox *inbox, Stream *stream, Letter *wanted, bool leaves_it) {
    const Aside *aside = g_hash_table_lookup(inbox->aside, &(Aside){stream, *wanted});
    if (!aside)
        return (Party){0};
    Party party = party_in(inbox, &aside->letter);
    wanted->bytes = aside->letter.bytes;
    stream->aside -= !leaves_it && g_hash_table_remove(inbox->aside, aside);
    return party;
}

/* Also fills in the bytes of `wanted`. */
static inline Party find(Inbox *inbox, Stream *stream, Letter *wanted, bool leaves_it) {
    if (stream->aside > 0) {
        Party party = take_aside(inbox, stream, wanted, leaves_it);
        if (party.thread)
            return party;
    }
    for (bool is_coming = false; letter_read(&stream->reader);) {
        const Letter *letter = &stream->reader.letter;
        Letter renumbered;
        if (G_UNLIKELY(inbox->mail->cancelled.count > 0)) {
            renumbered = *letter;
            letter = &renumbered;
            if (!skip_cancelled(inbox->mail, &stream->cancellings, 0, &renumbered))
                continue;
        }
        bool is_wanted = is_same_message(letter, wanted);
        if (!is_wanted || leaves_it)
            put_aside(inbox, stream, letter);
        if (is_wanted) {
            wanted->bytes = letter->bytes;
            return party_in(inbox, letter);
        }
        if (stream->aside >= FEW_ASIDE && !is_coming &&
            !(is_coming = is_still_to_come(inbox, stream, wanted)))
            break;
    }
    return (Party){0};
}

Party inbox_receive_of(Inbox *inbox, const Operation *send) {
    Letter wanted = letter_of(send);
    if (G_UNLIKELY(inbox->mail->cancelled.count > 0) &&
        !skip_cancelled(inbox->mail, &inbox->own_cancellings, send->peer, &wanted))
        return (Party){0};
    return find(inbox, stream_of(inbox, BAG_OF_RECEIVES, (uint32_t)send->peer), &wanted, false);
}

Party inbox_send_of(Inbox *inbox, const Operation *receive, int64_t *bytes) {
    Letter wanted = {receive->serial, receive->communicator, receive->tag, .bytes = *bytes};
    Party send = find(inbox, stream_of(inbox, BAG_OF_SENDS, (uint32_t)receive->peer), &wanted,
                      !(receive->flags & FINISHED_RECEIVE));
    *bytes = wanted.bytes;
    return send;
}

Meeting inbox_meeting_of(Inbox *inbox, const Operation *collective) {
    Stream *stream = stream_of(inbox, BAG_OF_ROUNDS, collective->communicator);
    const Letter *letter = &stream->reader.letter;
    Meeting meeting = {0};
    while (stream->has_round || letter_read(&stream->reader)) {
        stream->has_round = letter->serial > collective->serial;
        if (stream->has_round)
            break;
        if (letter->serial < collective->serial)
            continue;
        *(letter->tag == TAG_OF_ROOT ? &meeting.root : &meeting.last) = party_in(inbox, letter);
        meeting.arrivals = (uint32_t)MAX(letter->tag, 0);
    }
    return meeting;
}
