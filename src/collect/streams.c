/* Puts a thread's chunks in order, and its signal handlers' events in their places among its own. What was
 * read is compared with what the writer counted, so that overwritten events become a gap. */
#include "collect/traced.h"

void streams_add(TracedThread *thread, PoolChunk pooled, const WireLabel *label) {
    Chunk *chunk = g_new(Chunk, 1);
    *chunk = (Chunk){.pooled = pooled,
                     .base_raw = label->base_ticks,
                     .sequence = label->sequence,
                     .events_before = label->events_before,
                     .link = {.data = chunk}};
    Stream *stream = &thread->streams[label->stream];
    if (stream->starts_late)
        *stream = (Stream){.next_sequence = label->sequence, .events_before = label->events_before};
    GQueue *chunks = &stream->chunks;
    GList *before = chunks->tail;
    while (before && (int32_t)(((Chunk *)before->data)->sequence - chunk->sequence) > 0)
        before = before->prev;
    g_queue_insert_after_link(chunks, before, &chunk->link);
}

/* 0 if it has been overwritten. */
static uint32_t progress_of(const Chunk *chunk) {
    /* Pairs with writer_commit. */
    uint64_t progress = wire_unseal(__atomic_load_n(&chunk->pooled.memory->progress, __ATOMIC_ACQUIRE));
    uint32_t words = progress_words(progress);
    bool is_sound = progress / PROGRESS_START == 1 && words >= chunk->decoded &&
                    words <= pool_chunk_words(chunk->pooled.size);
    return is_sound ? (uint32_t)progress : 0;
}

uint32_t chunk_committed(const Chunk *chunk) {
    return MAX(progress_words(progress_of(chunk)), chunk->decoded);
}

static Chunk *first_chunk(const Stream *stream) {
    return stream->chunks.head ? stream->chunks.head->data : NULL;
}

static void drop_first(Collector *collector, Stream *stream) {
    Chunk *chunk = g_queue_pop_head_link(&stream->chunks)->data;
    pool_release(collector->pool, chunk->pooled);
    g_free(chunk);
}

static void finish_first(Collector *collector, Stream *stream) {
    stream->next_sequence++;
    stream->events_before += first_chunk(stream)->events;
    drop_first(collector, stream);
}

/* The gap reaches to the start of `next`, or without one to now. `lost` is 0 where it is unknown. */
static void record_gap(Collector *collector, const TracedThread *thread, const Chunk *next, uint64_t lost) {
    int64_t start = MAX(thread->last_ticks, thread->record.start_ticks);
    int64_t end = timebase_pair(&collector->timebase).ticks;
    if (next)
        end = MIN(end, timebase_ticks(&collector->timebase, next->base_raw));
    collector->bad_chunks++;
    SINK_RECORD(collector->sink, GAP,
                &(Gap){thread->record.id, CLOCK_OF_WRITERS, start, MAX(start, end), (int64_t)lost,
                       GAP_OF_OVERWRITING});
}

/* More events than were written mean that some of those read are false, and then no count holds. */
static void account(Collector *collector, TracedThread *thread, const Chunk *next, uint32_t written,
                    uint32_t *known) {
    uint64_t lost = (uint64_t)MAX((int32_t)(written - *known), 0);
    *known = written;
    record_gap(collector, thread, next, lost);
    decode_add_event(collector, thread, 0, wire_code(SITE_GAP, SHAPE_INSTANT, 1), &lost);
    collector->stand_ins++;
}

void streams_release(Collector *collector, TracedThread *thread) {
    for (Stream *stream = thread->streams; stream < thread->streams + STREAM_COUNT; stream++) {
        if (stream->has_unknown_end)
            record_gap(collector, thread, NULL, 0);
        while (stream->chunks.head)
            drop_first(collector, stream);
    }
}

/* Makes the stream go on with its first chunk, whatever is missing before that. */
static Chunk *find_next_chunk(Collector *collector, TracedThread *thread, Stream *stream) {
    /* The chunk before this one was claimed earlier, so one more look finds it, unless it was overwritten. */
    if (stream->chunks.head && first_chunk(stream)->sequence != stream->next_sequence)
        traced_admit_chunks(collector);
    Chunk *chunk;
    while ((chunk = first_chunk(stream)) && (int32_t)(chunk->sequence - stream->next_sequence) < 0) {
        record_gap(collector, thread, NULL, 0);
        drop_first(collector, stream);
    }
    if (chunk &&
        (chunk->sequence != stream->next_sequence || chunk->events_before != stream->events_before)) {
        collector->skipped_chunks += chunk->sequence - stream->next_sequence;
        stream->next_sequence = chunk->sequence;
        account(collector, thread, chunk, chunk->events_before, &stream->events_before);
    }
    return chunk;
}

/* How much of a stream's first chunk there is. */
typedef struct Snapshot {
    Chunk *chunk; /* null if the stream has none */
    uint32_t committed;
    uint32_t events;
    bool closed;
} Snapshot;

static Snapshot snapshot(Collector *collector, TracedThread *thread, Stream *stream) {
    Chunk *chunk = find_next_chunk(collector, thread, stream);
    if (!chunk)
        return (Snapshot){0};
    /* Pairs with weft_writer_close, so that the length read next is final. */
    bool closed = __atomic_load_n(&chunk->pooled.memory->state, __ATOMIC_ACQUIRE) == CHUNK_CLOSED;
    uint32_t progress = progress_of(chunk);
    stream->has_unknown_end = progress == 0;
    return (Snapshot){chunk, MAX(progress_words(progress), chunk->decoded), progress_events(progress),
                      closed || stream->chunks.length > 1};
}

static void decode_until(Collector *collector, TracedThread *thread, Snapshot now, uint32_t until) {
    Chunk *chunk = now.chunk;
    decode_chunk(collector, thread, chunk, until, now.committed);
    if (chunk->decoded == now.committed && (chunk->is_spoiled || chunk->events != now.events))
        account(collector, thread, chunk->link.next ? chunk->link.next->data : NULL, now.events,
                &chunk->events);
    chunk->is_spoiled = false;
}

static uint64_t position_of(const Stream *stream) {
    const Chunk *chunk = first_chunk(stream);
    return (uint64_t)stream->next_sequence << 32 | (chunk ? chunk->decoded : 0);
}

/* Decodes the handlers' events that belong at or before `position`. Returns true if later ones are waiting.
 */
static bool drain_handlers(Collector *collector, TracedThread *thread, uint64_t position) {
    Stream *stream = &thread->streams[STREAM_HANDLER];
    for (guint left = stream->chunks.length; thread->handler_position <= position; left--) {
        Snapshot now = left > 0 ? snapshot(collector, thread, stream) : (Snapshot){0};
        if (!now.chunk)
            return false;
        while (now.chunk->decoded < now.committed && thread->handler_position <= position)
            decode_until(collector, thread, now, now.committed);
        if (now.chunk->decoded < now.committed || !now.closed)
            return thread->handler_position > position;
        finish_first(collector, stream);
    }
    return true;
}

/* Decodes the first chunk of the thread's own stream as far as it goes. Returns true if that finished it. */
static bool drain_first_chunk(Collector *collector, TracedThread *thread) {
    Stream *stream = &thread->streams[STREAM_THREAD];
    Snapshot now = snapshot(collector, thread, stream);
    /* A handler finishes before the write that it interrupted, so its events up to here can now be found. */
    traced_admit_chunks(collector);
    for (;;) {
        bool handler_waits = drain_handlers(collector, thread, position_of(stream));
        if (!now.chunk || now.chunk->decoded >= now.committed)
            break;
        uint32_t until = now.committed;
        if (handler_waits && thread->handler_position >> 32 == now.chunk->sequence)
            until = MIN(until, (uint32_t)thread->handler_position);
        decode_until(collector, thread, now, until);
    }
    if (now.closed)
        finish_first(collector, stream);
    return now.closed;
}

void streams_drain(Collector *collector, TracedThread *thread) {
    Stream *stream = &thread->streams[STREAM_THREAD];
    uint64_t awaited = thread->handler_position;
    /* Chunks that arrive meanwhile are left for the next turn, so that one busy thread cannot starve the
     * rest. */
    guint left = MAX(stream->chunks.length, 1);
    for (; left > 0 && drain_first_chunk(collector, thread); left--)
        pool_beat(collector->pool);
    /* A position that was read on an earlier turn has been committed, so not reaching it means that it is
     * false. */
    if (left > 0 && awaited == thread->handler_position && awaited > position_of(stream)) {
        collector->bad_chunks++;
        thread->handler_position = 0;
    }
}
