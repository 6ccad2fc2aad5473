#include "analysis/mpi/mpi_totals.h"

#include "analysis/mpi/mpi_tally.h"
#include "analysis/team.h"
#include "model/search.h"

typedef struct Summing {
    const Mail *mail;
    const Selection *selection;
    const WaitSink *sink;
    MpiTotals *totals;
    guint strays[STRAY_KIND_COUNT];
} Summing;

static void tally_rank(void *context, size_t rank, Bytes *result) {
    const Summing *summing = context;
    mpi_tally_rank(summing->mail, (uint32_t)rank, summing->selection, summing->sink, result);
}

static void add_wait(const Summing *summing, KeptWait *kept) {
    const GPtrArray *threads = summing->mail->world->trace->threads;
    kept->wait.end.thread = threads->pdata[kept->thread];
    kept->wait.cause.thread = kept->releaser == NOT_IN_TRACE ? NULL : threads->pdata[kept->releaser];
    summing->sink->function(&kept->wait, summing->sink->data);
}

/* Ranks that were merged earlier may have added to it already. */
static void add_rank(MpiTotals *totals, RankUse *rank, RankUse own) {
    memcpy(own.caused_ns, rank->caused_ns, sizeof own.caused_ns);
    own.sent = rank->sent;
    own.sent_bytes = rank->sent_bytes;
    *rank = own;
    mpi_time_add(&totals->time, &own.time);
    totals->callers += own.callers;
    totals->callers_ns = add_capped(totals->callers_ns, own.callers_ns);
}

static void add_counts(MessageCounts *sum, const MessageCounts *more) {
    sum->unsure += more->unsure;
    sum->backward += more->backward;
    for (StrayKind kind = 0; kind < STRAY_KIND_COUNT; kind++)
        sum->strays[kind] += more->strays[kind];
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        sum->matched += more->by_size[i];
        sum->bytes = add_capped(sum->bytes, more->bytes_by_size[i]);
        sum->by_size[i] += more->by_size[i];
        sum->bytes_by_size[i] = add_capped(sum->bytes_by_size[i], more->bytes_by_size[i]);
    }
}

static int compare_pairs(const void *a, const void *b) {
    const Pair *first = a;
    const Pair *second = b;
    if (first->bytes != second->bytes)
        return first->bytes > second->bytes ? -1 : 1;
    return COMPARE(first->sender, second->sender);
}

static void keep_busiest_pairs(GArray *pairs) {
    g_array_sort(pairs, compare_pairs);
    g_array_set_size(pairs, MIN(pairs->len, MOST_PAIRS));
}

static void add_peer(MpiTotals *totals, uint32_t rank, const PeerUse *peer) {
    RankUse *sender = &totals->ranks[peer->rank];
    RankUse *receiver = &totals->ranks[rank];
    for (Lateness lateness = 0; lateness < LATENESS_COUNT; lateness++)
        sender->caused_ns[lateness] = add_capped(sender->caused_ns[lateness], peer->late_ns[lateness]);
    if (peer->messages == 0)
        return;
    sender->sent += peer->messages;
    sender->sent_bytes = add_capped(sender->sent_bytes, peer->bytes);
    receiver->received += peer->messages;
    receiver->received_bytes = add_capped(receiver->received_bytes, peer->bytes);
    Pair pair = {peer->rank, rank, peer->messages, peer->bytes};
    bool was_cut = totals->pair_count++ >= 2 * (int64_t)MOST_PAIRS;
    if (was_cut && compare_pairs(&pair, &g_array_index(totals->pairs, Pair, MOST_PAIRS - 1)) >= 0)
        return;
    if (g_array_append_val(totals->pairs, pair)->len == 2 * MOST_PAIRS)
        keep_busiest_pairs(totals->pairs);
}

static void merge_rank(void *context, size_t rank, ByteReader result) {
    Summing *summing = context;
    MpiTotals *totals = summing->totals;
    union {
        KeptWait wait;
        RankUse rank;
        MessageCounts messages;
        SiteUse site;
        PeerUse peer;
        Stray stray;
    } record;
    while (result.at < result.end) {
        TallyRecord type = (TallyRecord)read_unsigned(&result);
        if (type == TALLY_WAIT && RESULT_TAKE(&result, record.wait))
            add_wait(summing, &record.wait);
        else if (type == TALLY_RANK && RESULT_TAKE(&result, record.rank))
            add_rank(totals, &totals->ranks[rank], record.rank);
        else if (type == TALLY_MESSAGES && RESULT_TAKE(&result, record.messages))
            add_counts(&totals->messages, &record.messages);
        else if (type == TALLY_SITE && RESULT_TAKE(&result, record.site))
            g_array_append_val(totals->sites, record.site);
        else if (type == TALLY_PEER && RESULT_TAKE(&result, record.peer))
            add_peer(totals, (uint32_t)rank, &record.peer);
        else if (RESULT_TAKE(&result, record.stray) && summing->strays[record.stray.kind]++ < MOST_STRAYS)
            g_array_append_val(totals->strays, record.stray);
    }
}

MpiTotals *mpi_totals_new(const Mail *mail, const Selection *selection, const WaitSink *sink) {
    static const TeamPass pass = {tally_rank, merge_rank, NULL};
    MpiTotals *totals = g_new(MpiTotals, 1);
    *totals = (MpiTotals){mail->world, g_new0(RankUse, mail->world->ranks->len),
                          g_array_new(FALSE, FALSE, sizeof(SiteUse)), g_array_new(FALSE, FALSE, sizeof(Pair)),
                          .strays = g_array_new(FALSE, FALSE, sizeof(Stray))};
    team_run(&pass, mail->world->ranks->len, &(Summing){mail, selection, sink, totals});
    keep_busiest_pairs(totals->pairs);
    return totals;
}

void mpi_totals_free(MpiTotals *totals) {
    g_free(totals->ranks);
    g_array_unref(totals->sites);
    g_array_unref(totals->pairs);
    g_array_unref(totals->strays);
    g_free(totals);
}
