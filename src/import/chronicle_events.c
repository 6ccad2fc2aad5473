/* Turns a chronicle's sorted deeds into events. A span with a duration waits on its task's stack, first for
 * longer ones that start with it, and then for its end. */
#include "import/chronicle_parts.h"
#include "model/state.h"

typedef struct OpenSpan {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t site;
    gboolean is_cut;
    Transfer transfer;
} OpenSpan;

#define EMIT(chronicle, task, ns, site, shape, ...) \
    do { \
        const uint64_t args_[] = {__VA_ARGS__}; \
        emit(chronicle, task, ns, wire_code(site, shape, G_N_ELEMENTS(args_)), args_); \
    } while (0)

GArray *open_spans_new(void) {
    return g_array_new(FALSE, FALSE, sizeof(OpenSpan));
}

static inline OpenSpan *span_at(const Task *task, guint index) {
    return &g_array_index(task->open_spans, OpenSpan, index);
}

static inline void emit(Chronicle *chronicle, Task *task, int64_t ns, uint32_t code, const uint64_t *args) {
    task->now_ns = ns;
    sink_event(chronicle->sink, (TrackId){task->id}, ns, code, args);
}

static void begin_span(Chronicle *chronicle, Task *task, const OpenSpan *span) {
    const Place *place = place_of(chronicle, span->site);
    const Transfer *transfer = &span->transfer;
    task->open_calls += place->op == OP_MPI_CALL;
    if (place->op == OP_MPI_CALL)
        EMIT(chronicle, task, span->start_ns, span->site, SHAPE_BEGIN, [CALL_ROLE] = place->role);
    else if (transfer->file && place->op != OP_OPEN)
        EMIT(chronicle, task, span->start_ns, span->site, SHAPE_BEGIN, transfer->file,
             place->op == OP_SEEK ? transfer->position : transfer->bytes, transfer->descriptor);
    else
        emit(chronicle, task, span->start_ns, wire_code(span->site, SHAPE_BEGIN, 0), NULL);
}

static void end_span(Chronicle *chronicle, Task *task, const OpenSpan *span) {
    WireOp op = place_of(chronicle, span->site)->op;
    const Transfer *transfer = &span->transfer;
    task->open_calls -= op == OP_MPI_CALL && task->open_calls > 0;
    if (op == OP_READ || op == OP_WRITE)
        EMIT(chronicle, task, span->end_ns, span->site, SHAPE_END, transfer->bytes,
             (uint64_t)transfer->position + 1);
    else if (op == OP_OPEN)
        EMIT(chronicle, task, span->end_ns, span->site, SHAPE_END, MAX(transfer->descriptor, 0), 0,
             transfer->file);
    else if (op == OP_SEEK)
        EMIT(chronicle, task, span->end_ns, span->site, SHAPE_END, MAX(transfer->position, 0));
    else
        emit(chronicle, task, span->end_ns, wire_code(span->is_cut ? SITE_CUT : span->site, SHAPE_END, 0),
             NULL);
}

static int latest_end_first(const void *a, const void *b, G_GNUC_UNUSED void *unused) {
    int64_t first = ((const OpenSpan *)a)->end_ns;
    int64_t second = ((const OpenSpan *)b)->end_ns;
    return (first < second) - (first > second);
}

/* Where two spans cross, the one that loses less is cut short. */
static void make_room(Chronicle *chronicle, Task *task, OpenSpan *span) {
    for (; task->begun_spans > 0; task->begun_spans--) {
        OpenSpan *outer = span_at(task, task->begun_spans - 1);
        if (span->end_ns <= outer->end_ns)
            return;
        if (span->end_ns - outer->end_ns < outer->end_ns - span->start_ns) {
            span->end_ns = outer->end_ns;
            span->is_cut = TRUE;
            return;
        }
        outer->end_ns = span->start_ns;
        outer->is_cut = TRUE;
        end_span(chronicle, task, outer);
    }
}

static void begin_waiting_spans(Chronicle *chronicle, Task *task) {
    guint first = task->begun_spans;
    guint count = task->open_spans->len;
    if (count - first > 1)
        g_qsort_with_data(span_at(task, first), (int)(count - first), sizeof(OpenSpan), latest_end_first,
                          NULL);
    for (guint i = first; i < count; i++) {
        OpenSpan span = *span_at(task, i);
        make_room(chronicle, task, &span);
        begin_span(chronicle, task, &span);
        *span_at(task, task->begun_spans++) = span;
    }
    task->open_spans->len = task->begun_spans;
}

/* Ends the spans that are over by this time. */
static inline void catch_up(Chronicle *chronicle, Task *task, int64_t ns) {
    if (task->open_spans->len > task->begun_spans)
        begin_waiting_spans(chronicle, task);
    while (task->begun_spans > 0 && span_at(task, task->begun_spans - 1)->end_ns <= ns)
        end_span(chronicle, task, span_at(task, --task->begun_spans));
    task->open_spans->len = task->begun_spans;
}

static void find_file(Chronicle *chronicle, Node *node, Transfer *transfer) {
    uint64_t *known = idmap_at(&node->files, (uint64_t)transfer->descriptor);
    if (!transfer->file && !*known) {
        g_autofree char *name = g_strdup_printf("file %" G_GINT64_FORMAT, transfer->descriptor);
        *known = chronicle_file(chronicle, name);
    }
    *known = (uint64_t)(transfer->file = transfer->file ?: (int64_t)*known);
}

static void tell_span(Chronicle *chronicle, Task *task, int64_t ns, const SortedItem *item) {
    const Deed *deed = item->bytes;
    OpenSpan span = {ns, ns + (int64_t)deed->words[0], deed->site};
    if (item->size > sizeof *deed + sizeof(uint64_t)) {
        memcpy(&span.transfer, deed->words + 1, sizeof span.transfer);
        find_file(chronicle, task->home, &span.transfer);
    }
    guint count = task->open_spans->len;
    if (count == task->begun_spans || span_at(task, count - 1)->start_ns != ns || span.end_ns == ns)
        catch_up(chronicle, task, ns);
    if (task->open_spans->len == MAX_SPAN_DEPTH)
        chronicle->skipped++;
    else
        g_array_append_val(task->open_spans, span);
    if (span.end_ns == ns)
        catch_up(chronicle, task, ns);
}

/* The end of a wait is held back, since its message may be reported after it. */
static void tell_leave(Chronicle *chronicle, Task *task, OpenSpan span) {
    if (place_of(chronicle, span.site)->role == ROLE_WAIT)
        task->begun_spans = g_array_append_val(task->open_spans, span)->len;
    else
        end_span(chronicle, task, &span);
}

static uint64_t communicator_of(Chronicle *chronicle, Node *node, int64_t channel) {
    uint64_t *object = idmap_at(&node->communicators, (uint64_t)channel);
    if (!*object)
        *object = chronicle_add_object(
            chronicle, (Object){.kind = OBJECT_COMMUNICATOR,
                                .process = node->process,
                                .identity = channel + 1,
                                .peer = (int64_t)membership_make(chronicle->rank_count, (uint32_t)node->rank),
                                .name = chronicle->channels->pdata[channel]});
    return *object;
}

static int64_t rank_of(const Chronicle *chronicle, int64_t number) {
    const Node *node = idmap_get_pointer(&chronicle->nodes_by_number, (uint64_t)number);
    return node && node->rank >= 0 ? node->rank : PEER_FOREIGN;
}

/* None of these formats says whether a send waited for its receiver. */
static void tell_send(Chronicle *chronicle, Task *task, int64_t ns, const Mail *mail, int64_t peer) {
    uint32_t site = chronicle->message_sites.send;
    gboolean is_in_call = task->open_calls > 0;
    EMIT(chronicle, task, ns, site, is_in_call ? SHAPE_INSTANT : SHAPE_BEGIN,
         communicator_of(chronicle, task->home, mail->channel),
         START_BUFFERED_SEND | (is_in_call ? STARTED_ONLY : 0), peer, mail->tag, mail->bytes,
         ++task->home->operations);
    if (!is_in_call)
        emit(chronicle, task, ns, wire_code(site, SHAPE_END, 0), NULL);
}

static void tell_sends(Chronicle *chronicle, Task *task, int64_t ns, const Mail *mail) {
    if (mail->peer != EVERY_NODE)
        tell_send(chronicle, task, ns, mail, rank_of(chronicle, mail->peer));
    for (guint i = 0; mail->peer == EVERY_NODE && i < chronicle->nodes->len; i++) {
        const Node *node = chronicle->nodes->pdata[i];
        if (node != task->home && node->rank >= 0)
            tell_send(chronicle, task, ns, mail, node->rank);
    }
}

/* In a call, the receive starts as early as it can: with the call, unless something came in between. */
static void tell_receive(Chronicle *chronicle, Task *task, int64_t ns, const Mail *mail) {
    const MessageSites *sites = &chronicle->message_sites;
    gboolean is_in_call = task->open_calls > 0;
    uint64_t object = communicator_of(chronicle, task->home, mail->channel);
    uint64_t operation = ++task->home->operations;
    int64_t peer = rank_of(chronicle, mail->peer);
    EMIT(chronicle, task, is_in_call ? task->now_ns : ns, sites->receive,
         is_in_call ? SHAPE_INSTANT : SHAPE_BEGIN, object, START_RECEIVE | (is_in_call ? STARTED_ONLY : 0),
         peer, mail->tag, 0, operation);
    EMIT(chronicle, task, ns, is_in_call ? sites->finish : sites->receive,
         is_in_call ? SHAPE_INSTANT : SHAPE_END, is_in_call ? object : (uint64_t)mail->bytes, operation,
         mail->bytes, FINISHED_RECEIVE, peer, mail->tag);
}

static void tell(Chronicle *chronicle, Task *task, const SortedItem *item) {
    const Deed *deed = item->bytes;
    int64_t ns = item->key - chronicle->origin_ns;
    if (deed->kind == DEED_SPAN) {
        tell_span(chronicle, task, ns, item);
        return;
    }
    catch_up(chronicle, task, ns - (deed->kind == DEED_RECEIVE));
    uint32_t word_count = (uint32_t)((item->size - sizeof *deed) / sizeof(uint64_t));
    if (deed->kind == DEED_INSTANT || place_of(chronicle, deed->site)->op == OP_NOTE)
        emit(chronicle, task, ns, wire_code(deed->site, SHAPE_INSTANT, word_count), deed->words);
    else if (deed->kind == DEED_ENTER || deed->kind == DEED_MARK)
        begin_span(chronicle, task, &(OpenSpan){ns, ns, deed->site});
    else if (deed->kind == DEED_LEAVE)
        tell_leave(chronicle, task, (OpenSpan){ns, ns, deed->site});
    else if (task->home->rank < 0)
        chronicle->skipped++;
    else
        (deed->kind == DEED_SEND ? tell_sends : tell_receive)(chronicle, task, ns, (const Mail *)deed->words);
}

void chronicle_tell(Chronicle *chronicle) {
    /* Ranks are of one job if their first communicator is the same. */
    for (guint i = 0; chronicle->has_mail && i < chronicle->nodes->len; i++) {
        Node *node = chronicle->nodes->pdata[i];
        if (node->rank >= 0)
            communicator_of(chronicle, node, 0);
    }
    for (const SortedItem *item; (item = sorter_next(chronicle->sorter));) {
        Task *task = chronicle->tasks->pdata[((const Deed *)item->bytes)->task];
        tell(chronicle, task, item);
        if (--task->untold == 0) {
            catch_up(chronicle, task, INT64_MAX);
            chronicle->sink->close_thread(chronicle->sink, task->id);
        }
    }
}
