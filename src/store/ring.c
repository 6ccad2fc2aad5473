/* Blocks wait in the order of their last events, and the earliest is dropped first. A dropped block may
 * overlap kept ones of other tracks, so a save begins where the last dropped event was: from there on every
 * track is whole. */
#include "model/search.h"
#include "store/ring_parts.h"

#define UNKEPT_REASON "no events were kept from the time before"

enum {
    /* Records beyond this much take room from the events, so that memory does not depend on the program. */
    FREE_RECORD_BYTES = 4 << 20
};

/* One without a track stands for the closing of its thread. */
typedef struct KeptBlock {
    uint64_t serial;
    RingTrack *track;
    uint32_t thread;
    int64_t last_ns;
    OpSet ops;
    size_t record_bytes;
    size_t size;
    uint8_t bytes[];
} KeptBlock;

static ClockPair pair_at(const EventRing *ring, guint index) {
    return g_array_index(ring->pairs, ClockPair, index);
}

/* Converts ticks to ns or back, along the two pairs around the value or else the nearest two. */
static int64_t convert(const EventRing *ring, int64_t value, bool is_ticks) {
    if (ring->pairs->len < 2)
        return 0;
    guint index = ring->pairs->len - 2;
    while (index > 0 && (is_ticks ? pair_at(ring, index).ticks : pair_at(ring, index).ns) > value)
        index--;
    ClockPair a = pair_at(ring, index);
    ClockPair b = pair_at(ring, index + 1);
    double ns_a_tick = (double)(b.ns - a.ns) / (double)(b.ticks - a.ticks);
    double result = is_ticks ? (double)a.ns + (double)(value - a.ticks) * ns_a_tick
                             : (double)a.ticks + (double)(value - a.ns) / ns_a_tick;
    return (int64_t)CLAMP(result, 0, (double)MAX_TICKS);
}

int64_t ring_ns_of(const EventRing *ring, int64_t clock, int64_t ticks) {
    return clock == CLOCK_OF_TRACE ? ticks : convert(ring, ticks, true);
}

static void add_pair(EventRing *ring, const ClockPair *pair) {
    guint count = ring->pairs->len;
    if (count == 0 ||
        (pair->ticks > pair_at(ring, count - 1).ticks && pair->ns > pair_at(ring, count - 1).ns))
        g_array_append_vals(ring->pairs, pair, 1);
    int64_t needed_from_ns = MAX(ring->dropped_until_ns, ring->saved_until.ns);
    while (ring->pairs->len > 3 && pair_at(ring, 2).ns < needed_from_ns)
        g_array_remove_index(ring->pairs, 0);
}

static void each_track(EventRing *ring, void (*visit)(EventRing *, RingTrack *, void *), void *context) {
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, ring->threads);
    for (RingThread *thread; g_hash_table_iter_next(&threads, NULL, (void **)&thread);) {
        for (RingTrack *track = thread->lanes; track < thread->lanes + LANE_COUNT; track++) {
            if (track->state.frames)
                visit(ring, track, context);
        }
    }
}

static void flush_track(G_GNUC_UNUSED EventRing *ring, RingTrack *track, G_GNUC_UNUSED void *context) {
    if (track->builder)
        builder_flush(track->builder);
}

static void free_thread(void *data) {
    RingThread *thread = data;
    for (int lane = 0; lane < LANE_COUNT; lane++)
        ring_track_clear(&thread->lanes[lane]);
    g_free(thread);
}

static EventBatch decode(EventRing *ring, const KeptBlock *block) {
    BlockView view;
    if (!block_view((ByteReader){.at = block->bytes, .end = block->bytes + block->size}, &view) ||
        !block_decode(&view, &ring->decoded, &ring->scratch))
        g_assert_not_reached();
    return (EventBatch){ring->decoded.times, ring->decoded.codes, ring->decoded.args, view.info.count};
}

static int compare_blocks(const void *a, const void *b) {
    const KeptBlock *first = a;
    const KeptBlock *second = b;
    if (first->last_ns != second->last_ns)
        return first->last_ns > second->last_ns ? 1 : -1;
    return COMPARE(first->serial, second->serial);
}

static KeptBlock *oldest(const EventRing *ring) {
    return g_tree_node_key(g_tree_node_first(ring->blocks));
}

static KeptBlock *take_oldest(EventRing *ring) {
    KeptBlock *block = oldest(ring);
    g_tree_remove(ring->blocks, block);
    ring->bytes -= sizeof *block + block->size;
    ring->record_bytes -= block->record_bytes;
    return block;
}

static void drop_oldest(EventRing *ring) {
    g_autofree KeptBlock *block = take_oldest(ring);
    if (block->track) {
        EventBatch batch = decode(ring, block);
        ring_track_follow(ring, block->track, &batch, block->ops);
        ring->dropped_until_ns = MAX(ring->dropped_until_ns, block->last_ns + 1);
        return;
    }
    g_hash_table_remove(ring->threads, GUINT_TO_POINTER(block->thread));
    if (idmap_get(&ring->saved_threads, block->thread))
        ring->next->close_thread(ring->next, block->thread);
    else
        ring_records_forget_thread(ring, block->thread);
}

static bool is_overfull(const EventRing *ring) {
    return ring->bytes + MAX(ring->record_bytes, FREE_RECORD_BYTES) - FREE_RECORD_BYTES > ring->most_bytes;
}

static void make_room(EventRing *ring) {
    while (g_tree_nnodes(ring->blocks) > 1 && ((is_overfull(ring) && !ring->is_held) ||
                                               (ring->from_ns > 0 && oldest(ring)->last_ns < ring->from_ns)))
        drop_oldest(ring);
}

/* Its bytes are those in `scratch`. */
static void keep(EventRing *ring, RingTrack *track, uint32_t thread, int64_t last_ns, OpSet ops) {
    size_t size = track ? ring->scratch.size : 0;
    KeptBlock *block = g_malloc(sizeof *block + size + BYTES_SLACK); /* decoding loads whole words */
    *block = (KeptBlock){ring->blocks_made++, track, thread, last_ns, ops, ring->unbilled_bytes, size};
    ring->record_bytes += ring->unbilled_bytes;
    ring->unbilled_bytes = 0;
    if (size > 0)
        memcpy(block->bytes, ring->scratch.data, size);
    g_tree_insert(ring->blocks, block, NULL);
    ring->bytes += sizeof *block + size;
}

static void keep_block(BuilderContext *context, BlockParts parts) {
    EventRing *ring = (EventRing *)((char *)context - offsetof(EventRing, context));
    RingThread *thread = g_hash_table_lookup(ring->threads, GUINT_TO_POINTER(parts.track.thread));
    ring->scratch.size = 0;
    block_encode(ring->encoder, &ring->scratch, parts, ring->site_ops);
    RingTrack *track = &thread->lanes[parts.track.lane];
    /* A later clock pair could otherwise put it ahead of the track's earlier blocks. */
    track->last_ns = MAX(track->last_ns, ring_ns_of(ring, parts.track.clock, parts.info->last_ticks));
    keep(ring, track, track->id.thread, track->last_ns, parts.info->ops);
}

static void list_track_objects(G_GNUC_UNUSED EventRing *ring, RingTrack *track, void *ids) {
    ring_track_list_objects(track, ids);
}

/* Any argument of a call counts as an object's id, which errs towards keeping. */
static void sweep_records(EventRing *ring) {
    each_track(ring, flush_track, NULL);
    g_auto(IdMap) ids = ring->used_objects;
    ring->used_objects = (IdMap){0};
    each_track(ring, list_track_objects, &ids);
    for (GTreeNode *node = g_tree_node_first(ring->blocks); node; node = g_tree_node_next(node)) {
        const KeptBlock *block = g_tree_node_key(node);
        EventBatch batch =
            block->ops & (OPS_CALLS | OP_BIT(OP_ACCESS)) ? decode(ring, block) : (EventBatch){0};
        for (size_t i = 0, at = 0; i < batch.count; at += wire_arg_count(batch.codes[i++])) {
            bool names_objects =
                OP_BIT(ring->site_ops[wire_site(batch.codes[i])]) & (OPS_CALLS | OP_BIT(OP_ACCESS));
            for (uint32_t arg = 0; names_objects && arg < wire_arg_count(batch.codes[i]); arg++) {
                if (ring_records_has_object(ring, batch.args[at + arg]))
                    *idmap_at(&ids, batch.args[at + arg]) = true;
            }
        }
    }
    ring_records_sweep(ring, &ids);
}

static void add_record(Sink *sink, RecordType type, const void *record) {
    EventRing *ring = (EventRing *)sink;
    const Site *site = record;
    if (type == RECORD_SITE && site->id >= SITE_FIRST_FREE && site->id < WIRE_MAX_SITES)
        ring->site_ops[site->id] = (uint8_t)site->op;
    if (ring->is_open)
        ring->next->record(ring->next, type, record);
    else if (type == RECORD_CLOCK_PAIR)
        add_pair(ring, record);
    else
        ring_records_add(ring, type, record);
}

static void add_events(Sink *sink, TrackId id, const EventBatch *batch) {
    EventRing *ring = (EventRing *)sink;
    if (ring->is_open) {
        ring->next->events(ring->next, id, batch);
        return;
    }
    RingThread *thread = g_hash_table_lookup(ring->threads, GUINT_TO_POINTER(id.thread));
    if (!thread)
        g_hash_table_insert(ring->threads, GUINT_TO_POINTER(id.thread), thread = g_new0(RingThread, 1));
    RingTrack *track = &thread->lanes[id.lane];
    if (!track->state.frames) {
        track->id = id;
        thread_state_init(&track->state);
    }
    if (thread->is_closed)
        return;
    if (!track->builder)
        track->builder = builder_new(&ring->context, id);
    builder_add(track->builder, batch);
    make_room(ring);
    if (ring_records_are_many(ring))
        sweep_records(ring);
}

static void free_builder(G_GNUC_UNUSED EventRing *ring, RingTrack *track, G_GNUC_UNUSED void *context) {
    g_clear_pointer(&track->builder, builder_free);
}

static void close_thread(Sink *sink, uint32_t id) {
    EventRing *ring = (EventRing *)sink;
    if (ring->is_open) {
        ring->next->close_thread(ring->next, id);
        return;
    }
    RingThread *thread = g_hash_table_lookup(ring->threads, GUINT_TO_POINTER(id));
    int64_t last_ns = pair_at(ring, ring->pairs->len - 1).ns;
    for (int lane = 0; thread && lane < LANE_COUNT; lane++) {
        free_builder(ring, &thread->lanes[lane], NULL);
        last_ns = MAX(last_ns, thread->lanes[lane].last_ns);
        thread->is_closed = true;
    }
    keep(ring, NULL, id, last_ns, 0);
}

static void checkpoint(Sink *sink, int64_t whole_until_ns) {
    EventRing *ring = (EventRing *)sink;
    if (ring->is_open || ring->passed_records)
        ring->next->checkpoint(ring->next, ring->is_open ? whole_until_ns : ring->saved_until.ns);
    ring->passed_records = false;
    each_track(ring, flush_track, NULL);
    make_room(ring);
}

EventRing *ring_new(Sink *next, size_t bytes, int64_t from_ns) {
    EventRing *ring = g_new(EventRing, 1);
    *ring = (EventRing){.sink = {add_record, add_events, close_thread, checkpoint},
                        .skipper = skipper_new(next, true),
                        .encoder = block_encoder_new(),
                        .site_ops = site_ops_new(),
                        .threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
                        .pairs = g_array_new(FALSE, FALSE, sizeof(ClockPair)),
                        .blocks = g_tree_new(compare_blocks),
                        .most_bytes = bytes,
                        .from_ns = from_ns,
                        .dropped_until_ns = from_ns};
    ring->next = skipper_sink(ring->skipper);
    ring->context = (BuilderContext){.site_ops = ring->site_ops, .write_block = keep_block};
    ring_records_init(ring);
    return ring;
}

void ring_free(EventRing *ring) {
    each_track(ring, free_builder, NULL);
    while (g_tree_nnodes(ring->blocks) > 0)
        g_free(take_oldest(ring));
    g_tree_unref(ring->blocks);
    g_hash_table_unref(ring->threads);
    g_hash_table_unref(ring->records);
    g_array_unref(ring->pairs);
    idmap_clear(&ring->saved_keys);
    idmap_clear(&ring->used_objects);
    idmap_clear(&ring->saved_threads);
    bytes_clear(&ring->scratch);
    bytes_clear(&ring->decoded.storage);
    block_encoder_free(ring->encoder);
    skipper_free(ring->skipper);
    g_free(ring->site_ops);
    g_free(ring);
}

Sink *ring_sink(EventRing *ring) {
    return &ring->sink;
}

void ring_hold(EventRing *ring) {
    ring->is_held = true;
}

int64_t ring_ns(const EventRing *ring, int64_t ns) {
    return skipper_ns(ring->skipper, ns);
}

static void fall_behind(G_GNUC_UNUSED EventRing *ring, RingTrack *track, G_GNUC_UNUSED void *context) {
    track->is_behind = true;
}

/* The gap keeps analyses from matching a send or a wake-up across the dropped time. */
static void skip_dropped_time(EventRing *ring, ClockPair now) {
    ClockPair start = {now.clock, ring->saved_until.ticks, ring->saved_until.ns};
    int64_t until_ns = MAX(MIN(ring->dropped_until_ns, now.ns - 1), start.ns + 1);
    ring->horizon = (ClockPair){now.clock, MAX(convert(ring, until_ns, false), start.ticks + 1), until_ns};
    ring->unmarked_ns = until_ns - start.ns;
    skipper_begin(ring->skipper, start);
    skipper_end(ring->skipper, ring->horizon);
    SINK_RECORD(ring->next, GAP, &(Gap){0, now.clock, start.ticks, ring->horizon.ticks, 0, UNKEPT_REASON});
    each_track(ring, fall_behind, NULL);
}

static void save_block(EventRing *ring, const KeptBlock *block) {
    EventBatch batch = decode(ring, block);
    EventBatch early = batch;
    int64_t horizon = block->track->id.clock == CLOCK_OF_TRACE ? ring->horizon.ns : ring->horizon.ticks;
    for (early.count = 0;
         block->track->is_behind && early.count < batch.count && batch.times[early.count] < horizon;)
        early.count++;
    const uint64_t *args = ring_track_follow(ring, block->track, &early, block->ops);
    if (early.count == batch.count)
        return;
    batch =
        (EventBatch){batch.times + early.count, batch.codes + early.count, args, batch.count - early.count};
    ring_track_catch_up(ring, block->track);
    /* A bare end has lost its site, and SITE_LOST closes whatever is innermost. */
    for (size_t i = early.count; i < early.count + batch.count; i++)
        ring->decoded.codes[i] = ring->decoded.codes[i] ?: wire_code(SITE_LOST, SHAPE_END, 0);
    ring->next->events(ring->next, block->track->id, &batch);
    ring_track_follow(ring, block->track, &batch, block->ops);
}

/* A thread that ended in the dropped time is in no record, and must not appear. */
static void catch_up_if_known(EventRing *ring, RingTrack *track, G_GNUC_UNUSED void *context) {
    if (idmap_get(&ring->saved_threads, track->id.thread))
        ring_track_catch_up(ring, track);
}

static void save_closing(EventRing *ring, uint32_t id) {
    RingThread *thread = g_hash_table_lookup(ring->threads, GUINT_TO_POINTER(id));
    for (int lane = 0; thread && lane < LANE_COUNT; lane++) {
        if (thread->lanes[lane].state.frames)
            catch_up_if_known(ring, &thread->lanes[lane], NULL);
    }
    g_hash_table_remove(ring->threads, GUINT_TO_POINTER(id));
    ring->next->close_thread(ring->next, id);
}

void ring_save(EventRing *ring) {
    ClockPair now = pair_at(ring, ring->pairs->len - 1);
    each_track(ring, flush_track, NULL);
    ring->horizon = (ClockPair){0};
    if (ring->dropped_until_ns > 0)
        skip_dropped_time(ring, now);
    for (guint i = 0; i < ring->pairs->len; i++) {
        ClockPair pair = pair_at(ring, i);
        if (pair.ns >= MAX(ring->horizon.ns, ring->saved_until.ns))
            SINK_RECORD(ring->next, CLOCK_PAIR, &pair);
    }
    ring_records_save(ring);
    while (g_tree_nnodes(ring->blocks) > 0) {
        g_autofree KeptBlock *block = take_oldest(ring);
        if (!block->track)
            save_closing(ring, block->thread);
        else if (idmap_get(&ring->saved_threads, block->track->id.thread) ||
                 block->last_ns >= ring->horizon.ns)
            save_block(ring, block);
    }
    each_track(ring, catch_up_if_known, NULL);
    ring->next->checkpoint(ring->next, now.ns);
    ring->saved_until = now;
    ring->dropped_until_ns = 0;
    ring->is_held = false;
}

void ring_open(EventRing *ring) {
    ring_save(ring);
    ring->is_open = true;
}
