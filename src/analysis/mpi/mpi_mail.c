#include "analysis/mpi/mpi_mail.h"

#include "analysis/team.h"

enum {
    ROUNDS_AT_A_TIME = 1 << 14
};

/* What a rank's job adds up. The entries for Mail.cancelled follow. */
typedef struct Tally {
    uint64_t operations;
    double waiting_ns;
    uint64_t wildcards;
} Tally;

typedef struct Writing {
    const Mail *mail;
    uint32_t rank;
    IdMap writers; /* by bag, and peer or communicator */
    Tally tally;
    bool has_finish; /* since the last call */
    Bytes cancelled;
} Writing;

typedef struct Round {
    Letter last;
    Letter root;
} Round;

/* The letters for a rank that the trace lacks have a writer without a post. */
static LetterWriter *new_writer(const Writing *writing, Mailbag bag, uint32_t to) {
    const MpiWorld *world = writing->mail->world;
    uint32_t job = mpi_rank(world, writing->rank)->job;
    uint32_t owner = bag == BAG_OF_ARRIVALS ? to : mpi_rank_numbered(world, job, (int32_t)to);
    LetterWriter *writer = g_new0(LetterWriter, 1);
    if (owner != NOT_IN_TRACE)
        *writer = (LetterWriter){writing->mail->post, team_member_for(owner), mail_address(world, bag, owner),
                                 writing->rank};
    return writer;
}

static inline void write_to(Writing *writing, Mailbag bag, uint32_t to, const Letter *letter) {
    uint64_t key = (uint64_t)to << 2 | bag;
    LetterWriter *writer = idmap_get_pointer(&writing->writers, key);
    if (G_UNLIKELY(!writer))
        idmap_set_pointer(&writing->writers, key, writer = new_writer(writing, bag, to));
    if (writer->post)
        letter_write(writer, letter);
}

static void write_start(void *context, Operation *operation) {
    Writing *writing = context;
    Letter letter = letter_of(operation);
    if (operation_is_collective(operation)) {
        letter.tag = operation->peer == mpi_rank(writing->mail->world, writing->rank)->number;
        write_to(writing, BAG_OF_ARRIVALS, operation->communicator, &letter);
    } else {
        letter.bytes = operation->bytes;
        write_to(writing, BAG_OF_SENDS, (uint32_t)operation->peer, &letter);
    }
}

static void write_finish(void *context, const Operation *operation, G_GNUC_UNUSED const Party *at) {
    Writing *writing = context;
    writing->tally.operations += operation->kind != START_SEND;
    writing->tally.wildcards += (operation->flags & FINISHED_WILDCARD) != 0;
    writing->has_finish |= operation->kind != START_SEND;
    if (operation->flags & FINISHED_RECEIVE) {
        Letter letter = letter_of(operation);
        write_to(writing, BAG_OF_RECEIVES, (uint32_t)operation->peer, &letter);
    } else if (operation->flags & (FINISHED_CANCELLED | OPERATION_REFUSED) &&
               operation->kind != START_RECEIVE) {
        Letter letter = letter_of(operation);
        bytes_put_unsigned(&writing->cancelled, letter_key(&letter));
        bytes_put_unsigned(&writing->cancelled, operation->flags);
    }
}

static void count_call(void *context, const MpiCall *call) {
    Writing *writing = context;
    if (call->may_wait) {
        writing->tally.operations += !writing->has_finish;
        writing->tally.waiting_ns += (double)(call->end_ns - call->start.time);
    }
    writing->has_finish = false;
}

static void close_writer(void *writer) {
    letter_writer_close(writer);
    g_free(writer);
}

static void write_letters(void *mail, size_t rank, Bytes *result) {
    static const MpiListener listener = {write_start, write_finish, count_call};
    Writing writing = {mail, (uint32_t)rank};
    g_autoptr(MpiReader) reader = mpi_reader_new(writing.mail->world, writing.rank, &listener, &writing);
    while (mpi_reader_advance(reader))
        continue;
    idmap_clear_full(&writing.writers, close_writer);
    RESULT_PUT(result, writing.tally);
    bytes_put(result, writing.cancelled.data, writing.cancelled.size);
    bytes_clear(&writing.cancelled);
}

static void add_tally(void *context, G_GNUC_UNUSED size_t rank, ByteReader result) {
    Mail *mail = context;
    Tally tally = {0};
    RESULT_TAKE(&result, tally);
    mail->operations += tally.operations;
    mail->wildcards += tally.wildcards;
    mail->waiting_ns += tally.waiting_ns;
    while (result.at < result.end) {
        uint64_t *flags = idmap_at(&mail->cancelled, read_unsigned(&result));
        *flags = read_unsigned(&result);
    }
}

static void deliver(void *mail) {
    post_deliver(((Mail *)mail)->post);
}

/* A reader for each member, at its first letter. */
static GArray *open_arrivals(const Mail *mail, uint32_t communicator) {
    GArray *readers = g_array_new(FALSE, FALSE, sizeof(LetterReader));
    size_t address = mail_address(mail->world, BAG_OF_ARRIVALS, communicator);
    for (Parcels left = post_at(mail->post, address); left.first != left.end;) {
        LetterReader reader = {mail->post, post_from(mail->post, address, left.first->sender)};
        left.first = reader.unopened.end;
        letter_read(&reader);
        g_array_append_val(readers, reader);
    }
    return readers;
}

/* Takes a member's letters for the rounds from `first` on. Says whether it has more. */
static bool take_arrivals(LetterReader *reader, uint64_t first, GArray *rounds) {
    const Letter *letter = &reader->letter;
    do {
        if (letter->serial < first)
            continue;
        if (letter->serial - first >= ROUNDS_AT_A_TIME)
            return true;
        guint index = (guint)(letter->serial - first);
        if (index >= rounds->len)
            g_array_set_size(rounds, index + 1);
        Round *round = &g_array_index(rounds, Round, index);
        int64_t arrivals = round->last.tag + 1;
        if (arrivals == 1 || letter->time_ns > round->last.time_ns)
            round->last = *letter;
        round->last.tag = arrivals;
        if (letter->tag) {
            round->root = *letter;
            round->root.tag = TAG_OF_ROOT;
        }
    } while (letter_read(reader));
    return false;
}

static void write_rounds(void *context, size_t communicator, G_GNUC_UNUSED Bytes *result) {
    const Mail *mail = context;
    g_autoptr(GArray) readers = open_arrivals(mail, (uint32_t)communicator);
    g_autoptr(GArray) rounds = g_array_new(FALSE, TRUE, sizeof(Round));
    LetterWriter writer = {mail->post, EVERY_MEMBER,
                           mail_address(mail->world, BAG_OF_ROUNDS, (uint32_t)communicator), 0};
    while (readers->len > 0) {
        uint64_t first = UINT64_MAX;
        for (guint i = 0; i < readers->len; i++)
            first = MIN(first, g_array_index(readers, LetterReader, i).letter.serial);
        for (guint i = readers->len; i-- > 0;) {
            if (take_arrivals(&g_array_index(readers, LetterReader, i), first, rounds))
                continue;
            letter_reader_clear(&g_array_index(readers, LetterReader, i));
            g_array_remove_index_fast(readers, i);
        }
        for (guint i = 0; i < rounds->len; i++) {
            const Round *round = &g_array_index(rounds, Round, i);
            if (round->root.tag)
                letter_write(&writer, &round->root);
            if (round->last.tag)
                letter_write(&writer, &round->last);
        }
        g_array_set_size(rounds, 0);
    }
    letter_writer_close(&writer);
}

static void *write_mail(Analysis *analysis) {
    static const TeamPass ranks_write = {write_letters, add_tally, deliver};
    static const TeamPass communicators_answer = {write_rounds, NULL, deliver};
    const MpiWorld *world = mpi_world_of(analysis);
    Mail *mail = g_new(Mail, 1);
    *mail = (Mail){world, post_new(mail_address(world, BAG_OF_ARRIVALS, world->communicators->len))};
    team_run(&ranks_write, world->ranks->len, mail);
    post_sort(mail->post);
    team_run(&communicators_answer, world->communicators->len, mail);
    return mail;
}

static void free_mail(void *data) {
    Mail *mail = data;
    post_free(mail->post);
    idmap_clear(&mail->cancelled);
    g_free(mail);
}

const Mail *mail_of(Analysis *analysis) {
    static const SharedResult kind = {write_mail, free_mail, .ignores_selection = true};
    return analysis_result(analysis, &kind);
}
