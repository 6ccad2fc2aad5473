/* Puts a thread's chunks in order, and its signal handlers' events in their places among its own. */
#include "collect/traced.h"

void streams_add(TracedThread *thread, WireStream stream, PoolChunk pooled) {
    Chunk *chunk = g_new(Chunk, 1);
    *chunk = (Chunk){.pooled = pooled,
                     .base_raw = pooled.memory->base_ticks,
                     .sequence = pooled.memory->sequence,
                     .link = {.data = chunk}};
    GQueue *chunks = &thread->streams[stream].chunks;
    GList *before = chunks->tail;
    while (before && (int32_t)(((Chunk *)before->data)->sequence - chunk->sequence) > 0)
        before = before->prev;
    g_queue_insert_after_link(chunks, before, &chunk->link);
}

uint32_t chunk_committed(const Chunk *chunk) {
    /* Pairs with the releasing store in writer_try. */
    WireWord words = __atomic_load_n(&chunk->pooled.memory->progress, __ATOMIC_ACQUIRE) & WIRE_HALF_MASK;
    return (uint32_t)CLAMP(words, chunk->decoded, pool_chunk_words(chunk->pooled.size));
}

static void release_first(Collector *collector, Stream *stream) {
    Chunk *chunk = g_queue_pop_head_link(&stream->chunks)->data;
    stream->next_sequence = chunk->sequence + 1;
    pool_release(collector->pool, chunk->pooled);
    g_free(chunk);
}

void streams_release(Collector *collector, TracedThread *thread) {
    for (Stream *stream = thread->streams; stream < thread->streams + STREAM_COUNT; stream++) {
        while (stream->chunks.head)
            release_first(collector, stream);
    }
}

/* How much of a stream's first chunk there is. */
typedef struct Snapshot {
    Chunk *chunk; /* null if the stream has none */
    uint32_t committed;
    bool closed;
} Snapshot;

static Snapshot snapshot(Collector *collector, Stream *stream) {
    if (!stream->chunks.head)
        return (Snapshot){0};
    /* The chunk before this one was claimed earlier, so one more look finds it, unless it was overwritten. */
    if (((Chunk *)stream->chunks.head->data)->sequence != stream->next_sequence)
        traced_admit_chunks(collector);
    Chunk *chunk = stream->chunks.head->data;
    collector->bad_chunks += chunk->sequence != stream->next_sequence;
    stream->next_sequence = chunk->sequence;
    /* Pairs with weft_writer_close, so that the length read next is final. */
    bool closed = __atomic_load_n(&chunk->pooled.memory->state, __ATOMIC_ACQUIRE) == CHUNK_CLOSED;
    return (Snapshot){chunk, chunk_committed(chunk), closed || stream->chunks.length > 1};
}

static uint64_t position_of(const Stream *stream) {
    const Chunk *chunk = stream->chunks.head ? stream->chunks.head->data : NULL;
    return (uint64_t)stream->next_sequence << 32 | (chunk ? chunk->decoded : 0);
}

/* Decodes the handlers' events that belong at or before `position`. Returns true if later ones are waiting.
 */
static bool drain_handlers(Collector *collector, TracedThread *thread, uint64_t position) {
    Stream *stream = &thread->streams[STREAM_HANDLER];
    for (guint left = stream->chunks.length; thread->handler_position <= position; left--) {
        Snapshot now = left > 0 ? snapshot(collector, stream) : (Snapshot){0};
        if (!now.chunk)
            return false;
        while (now.chunk->decoded < now.committed && thread->handler_position <= position)
            decode_chunk(collector, thread, now.chunk, now.committed, now.committed);
        if (now.chunk->decoded < now.committed || !now.closed)
            return thread->handler_position > position;
        release_first(collector, stream);
    }
    return true;
}

/* Decodes the first chunk of the thread's own stream as far as it goes. Returns true if that finished it. */
static bool drain_first_chunk(Collector *collector, TracedThread *thread) {
    Stream *stream = &thread->streams[STREAM_THREAD];
    Snapshot now = snapshot(collector, stream);
    /* A handler finishes before the write that it interrupted, so its events up to here can now be found. */
    traced_admit_chunks(collector);
    for (;;) {
        bool handler_waits = drain_handlers(collector, thread, position_of(stream));
        if (!now.chunk || now.chunk->decoded >= now.committed)
            break;
        uint32_t until = now.committed;
        if (handler_waits && thread->handler_position >> 32 == now.chunk->sequence)
            until = MIN(until, (uint32_t)thread->handler_position);
        decode_chunk(collector, thread, now.chunk, until, now.committed);
    }
    if (now.closed)
        release_first(collector, stream);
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
