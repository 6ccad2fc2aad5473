#include "analysis/mpi/mpi_tally.h"

#include "analysis/team.h"
#include "analysis/waits/folding.h"

typedef struct ThreadTally {
    bool is_selected;
    bool has_calls;
    int64_t at_work_ns; /* in calls, between MPI_Init and MPI_Finalize */
    Folder folder;
    int64_t brief_ns; /* in calls that did not block, since the last wait that was kept */
} ThreadTally;

typedef struct Tally {
    const MpiWorld *world;
    const GPtrArray *threads;
    const Selection *selection;
    const WaitSink *sink;
    Bytes *result;
    ThreadTally *by_thread;
    RankUse rank;
    MessageCounts messages;
    /* Each map has 1 + an index into its array. */
    GArray *sites;
    GArray *peers;
    GArray *strays;
    IdMap site_numbers;
    IdMap peer_numbers;
    IdMap stray_numbers;
} Tally;

static void put_record(Bytes *result, TallyRecord type, const void *record, size_t size) {
    bytes_put_unsigned(result, type);
    bytes_put(result, record, size);
}

/* Adds a zeroed element for a new key. */
static inline void *element_at(GArray *array, size_t size, IdMap *numbers, uint64_t key) {
    uint64_t number = idmap_get(numbers, key);
    if (G_UNLIKELY(number == 0))
        *idmap_at(numbers, key) = number = g_array_set_size(array, array->len + 1)->len;
    return array->data + (number - 1) * size;
}

static inline ThreadTally *tally_of(const Tally *tally, const TraceThread *thread) {
    return &tally->by_thread[thread_place(tally->threads, thread)];
}

static inline PeerUse *peer_of(Tally *tally, const TraceThread *thread) {
    uint32_t rank = tally->world->rank_of_thread[thread->index];
    PeerUse *peer = element_at(tally->peers, sizeof *peer, &tally->peer_numbers, rank);
    peer->rank = rank;
    return peer;
}

static inline bool is_selected(const Tally *tally, const Party *party) {
    return party->time >= tally->selection->from_ns && party->time <= tally->selection->to_ns &&
           tally_of(tally, party->thread)->is_selected;
}

static void count_stray(Tally *tally, StrayKind kind, const Operation *operation, uint32_t site) {
    const Party *start = &operation->start;
    if (!is_selected(tally, start))
        return;
    uint64_t key = channel_key(start->thread->index, operation->peer, (int32_t)(site << 2 | kind));
    Stray *stray = element_at(tally->strays, sizeof *stray, &tally->stray_numbers, key);
    if (stray->count == 0)
        *stray = (Stray){kind,
                         start->thread->index,
                         site,
                         .time_ns = start->time,
                         .communicator = operation->communicator,
                         .peer = operation->peer,
                         .tag = operation->tag,
                         .start_kind = operation->kind,
                         .arrivals = operation_is_collective(operation) ? operation->arrivals : 0};
    stray->count++;
    stray->bytes = add_capped(stray->bytes, operation->bytes);
    tally->messages.strays[kind]++;
}

static void count_message(void *context, const Message *message, const Operation *operation) {
    Tally *tally = context;
    if (G_UNLIKELY(!message->sender.thread || !message->receiver.thread)) {
        count_stray(tally, message->sender.thread ? STRAY_SEND : STRAY_RECEIVE, operation,
                    operation->start.site);
        return;
    }
    if (!is_selected(tally, &message->receiver))
        return;
    PeerUse *peer = peer_of(tally, message->sender.thread);
    MessageCounts *counts = &tally->messages;
    size_t size_class = message->bytes ? g_bit_storage((gulong)message->bytes) : 0;
    peer->messages++;
    peer->bytes = add_capped(peer->bytes, message->bytes);
    counts->unsure += !message->exact;
    counts->backward += message->receiver.time < message->sender.time;
    counts->by_size[size_class]++;
    counts->bytes_by_size[size_class] = add_capped(counts->bytes_by_size[size_class], message->bytes);
}

static void count_unfinished(void *context, const Operation *operation, uint32_t call_site) {
    if (call_site)
        count_stray(context, STRAY_STUCK, operation, call_site);
    else if (operation->kind == START_RECEIVE)
        count_stray(context, STRAY_POSTED, operation, operation->start.site);
}

static uint32_t index_of(const TraceThread *thread) {
    return thread ? thread->index : NOT_IN_TRACE;
}

static void put_wait(Tally *tally, ThreadTally *thread, Wait wait) {
    folder_settle(&thread->folder, &wait);
    wait.brief_ns = (float)thread->brief_ns;
    thread->brief_ns = 0;
    KeptWait kept = {wait, wait.end.thread->index, index_of(wait.cause.thread)};
    kept.wait.end.thread = kept.wait.cause.thread = NULL;
    put_record(tally->result, TALLY_WAIT, &kept, sizeof kept);
}

static inline void keep_waits(Tally *tally, ThreadTally *thread, const Outcome *outcome) {
    int64_t ns = outcome->call->end_ns - outcome->call->start.time;
    bool is_whole = thread->folder.quantum_ns == 0;
    thread->brief_ns += outcome->blocked ? 0 : ns;
    bool keeps = outcome->blocked
                     ? is_milestone(outcome->kind, outcome->call->open) || folder_keeps(&thread->folder, ns)
                     : is_whole && outcome->cause.thread;
    if (keeps) {
        Wait wait = outcome_wait(outcome);
        wait.round = is_whole || wait.kind == NODE_START_UP ? wait.round : 0;
        put_wait(tally, thread, wait);
    }
    for (size_t i = 0; is_whole && i < outcome->other_count; i++) {
        Outcome order = {outcome->call,
                         NODE_RECEIVE,
                         outcome->object,
                         .cause = outcome->others[i],
                         .time_ns = outcome->time_ns,
                         .ordinal = outcome->ordinal};
        put_wait(tally, thread, outcome_wait(&order));
    }
}

/* A thread's calls do not overlap, so these sums stay within the trace's length. */
static inline void count_site(Tally *tally, const Outcome *outcome, int64_t ns, int64_t late_ns) {
    const MpiCall *call = outcome->call;
    uint64_t key = (uint64_t)call->start.thread->index << 32 | call->start.site << 8 | outcome->kind;
    SiteUse *use = element_at(tally->sites, sizeof *use, &tally->site_numbers, key);
    if (G_UNLIKELY(use->time.calls == 0 || late_ns > use->late_ns ||
                   (use->late_ns == 0 && call->end_ns - call->start.time > use->end_ns - use->start_ns)))
        *use = (SiteUse){
            call->start.thread->index,       call->start.site, outcome->kind,    use->time,   outcome->object,
            index_of(outcome->cause.thread), late_ns,          call->start.time, call->end_ns};
    use->time.calls++;
    use->time.bytes = add_capped(use->time.bytes, outcome->bytes);
    use->time.ns += ns;
    if (!outcome->blocked)
        return;
    use->time.waits++;
    use->time.wait_ns += ns;
    use->time.late_ns[lateness_of(outcome->kind)] += late_ns;
}

/* Returns when the part of the call ends that falls within the rank's time at work. */
static int64_t note_setup(Tally *tally, const Outcome *outcome) {
    const MpiCall *call = outcome->call;
    if (outcome->kind == NODE_START_UP) {
        tally->rank.from_ns = call->end_ns;
        tally->rank.initialized = true;
        return call->start.time;
    }
    if (call->open || strcmp(trace_site(tally->world->trace, call->start.site)->name, "MPI_Finalize") != 0)
        return call->end_ns;
    tally->rank.finalized = true;
    return tally->rank.to_ns = call->start.time + outcome_late_ns(outcome);
}

static void count_call(void *context, const Outcome *outcome) {
    Tally *tally = context;
    const MpiCall *call = outcome->call;
    const Selection *selection = tally->selection;
    ThreadTally *thread = tally_of(tally, call->start.thread);
    if (tally->sink)
        keep_waits(tally, thread, outcome);
    int64_t start_ns = call->start.time;
    int64_t work_ends_ns =
        G_UNLIKELY(outcome->kind >= NODE_SETUP) ? note_setup(tally, outcome) : call->end_ns;
    thread->has_calls = true;
    if (!thread->is_selected || call->end_ns < selection->from_ns || start_ns > selection->to_ns)
        return;
    int64_t ns = selection_overlap_ns(selection, start_ns, call->end_ns);
    int64_t late_ns = outcome->cause.thread && outcome->kind != NODE_START_UP
                          ? selection_overlap_ns(selection, start_ns, outcome->cause.time)
                          : 0;
    if (late_ns > 0) {
        int64_t *caused_ns = &peer_of(tally, outcome->cause.thread)->late_ns[lateness_of(outcome->kind)];
        *caused_ns = add_capped(*caused_ns, late_ns);
    }
    count_site(tally, outcome, ns, late_ns);
    thread->at_work_ns += selection_overlap_ns(selection, start_ns, MIN(work_ends_ns, tally->rank.to_ns));
}

static void sum_threads(Tally *tally) {
    RankUse *rank = &tally->rank;
    for (guint i = 0; i < tally->sites->len; i++)
        mpi_time_add(&rank->time, &g_array_index(tally->sites, SiteUse, i).time);
    rank->time.ns = 0;
    int64_t most_ns = -1;
    int64_t first_ns = INT64_MAX;
    int64_t last_ns = 0;
    for (guint i = 0; i < tally->threads->len; i++) {
        const TraceThread *traced = tally->threads->pdata[i];
        ThreadTally *thread = &tally->by_thread[i];
        if (tally->sink && thread->has_calls)
            put_wait(tally, thread, (Wait){.end.thread = traced, .kind = NODE_END});
        first_ns = MIN(first_ns, traced->start_ns);
        last_ns = MAX(last_ns, traced->end_ns);
        int64_t life_ns = selection_overlap_ns(tally->selection, MAX(traced->start_ns, rank->from_ns),
                                               MIN(traced->end_ns, rank->to_ns));
        if (!thread->is_selected || !thread->has_calls || life_ns == 0)
            continue;
        rank->callers++;
        rank->callers_ns = add_capped(rank->callers_ns, life_ns);
        rank->time.ns = add_capped(rank->time.ns, MIN(thread->at_work_ns, life_ns));
        if (life_ns - thread->at_work_ns > most_ns || rank->callers == 1) {
            most_ns = life_ns - thread->at_work_ns;
            rank->busiest = traced->index;
        }
    }
    rank->from_ns = MAX(MAX(rank->from_ns, first_ns), tally->selection->from_ns);
    rank->to_ns = MAX(MIN(MIN(rank->to_ns, last_ns), tally->selection->to_ns), rank->from_ns);
}

/* Frees the array. */
static void put_records(Bytes *result, TallyRecord type, GArray *records) {
    size_t size = g_array_get_element_size(records);
    for (guint i = 0; i < records->len; i++)
        put_record(result, type, records->data + i * size, size);
    g_array_unref(records);
}

void mpi_tally_rank(const Mail *mail, uint32_t rank, const Selection *selection, const WaitSink *sink,
                    Bytes *result) {
    static const OutcomeListener listener = {count_message, count_unfinished, count_call};
    if (!rank_is_selected(mpi_rank(mail->world, rank), selection))
        return;
    const GPtrArray *threads = mpi_rank(mail->world, rank)->threads;
    g_autofree ThreadTally *by_thread = g_new(ThreadTally, threads->len);
    for (guint i = 0; i < threads->len; i++) {
        const TraceThread *thread = threads->pdata[i];
        by_thread[i] = (ThreadTally){selection_has_thread(selection, thread->id),
                                     .folder = folder_for(thread, sink ? sink->quantum_ns : 0)};
    }
    Tally tally = {mail->world,
                   threads,
                   selection,
                   sink,
                   result,
                   by_thread,
                   .rank.to_ns = INT64_MAX,
                   .sites = g_array_new(FALSE, TRUE, sizeof(SiteUse)),
                   .peers = g_array_new(FALSE, TRUE, sizeof(PeerUse)),
                   .strays = g_array_new(FALSE, TRUE, sizeof(Stray))};
    g_autoptr(MpiPass) pass = mpi_pass_new(mail, rank, &listener, &tally);
    while (mpi_pass_advance(pass))
        continue;
    sum_threads(&tally);
    put_record(result, TALLY_RANK, &tally.rank, sizeof tally.rank);
    put_record(result, TALLY_MESSAGES, &tally.messages, sizeof tally.messages);
    put_records(result, TALLY_SITE, tally.sites);
    put_records(result, TALLY_PEER, tally.peers);
    put_records(result, TALLY_STRAY, tally.strays);
    idmap_clear(&tally.site_numbers);
    idmap_clear(&tally.peer_numbers);
    idmap_clear(&tally.stray_numbers);
}
