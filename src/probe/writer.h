/* The writer: appends events to the chunks of one stream, without calling libc. Firmware has its own, in
 * port/board; docs/architecture.md says why.
 *
 * A Writer has one user at a time. The port sees to that (with a busy mark, on Linux)
 * and supplies the two functions below, so there is no lock and no atomic
 * read-modify-write here. A zeroed Writer is ready for use.
 */
#ifndef WEFT_PROBE_WRITER_H
#define WEFT_PROBE_WRITER_H

#include "wire/chunk.h"
#include "wire/control.h"

/* Tests define this to interrupt a write at each of its steps. */
#ifndef WRITER_TEST_POINT
#define WRITER_TEST_POINT()
#endif

typedef struct Writer {
    /* The chunk's progress, below the stream's count of open spans. One store moves it, so a write that is
     * jumped out of leaves no half state. The chunk gets a copy, which is never read back. */
    WireWord progress;
    WireChunk *chunk;
    uint64_t base_ticks;
    uint32_t capacity;      /* in words; 0 without a chunk */
    uint32_t sequence;      /* of the next chunk */
    uint32_t events_before; /* in closed chunks */
    struct {
        WireWord events;
        WireWord spans_ended;
        WireWord spans_begun;
        uint64_t first_ticks;
    } lost;
} Writer;

typedef struct WriterGrant {
    WireChunk *chunk; /* null if there is none to be had */
    uint32_t capacity;
    uint64_t waited_since_ticks; /* 0 unless the port had to wait for it */
} WriterGrant;

uint64_t weft_port_ticks(void);

/* Gives up the writer's chunk with weft_writer_close, and opens another with weft_writer_open if it can. */
void weft_port_refill(Writer *writer);

/* Starts on a chunk. `label` need only say whose stream it is. */
void weft_writer_open(Writer *writer, WriterGrant grant, WireLabel label);

/* Hands the chunk, if any, to the collector. */
void weft_writer_close(Writer *writer);

/* Appends an event stamped now, moving to a new base time or chunk as needed. Without a chunk it counts the
 * event as lost and returns false. */
bool weft_writer_put(Writer *writer, uint32_t code, const WireWord *args);

/* Tells the collector that a jump left `spans` open spans. */
void weft_writer_unwind(Writer *writer, WireWord spans);

/* How an event changes the upper half of `progress`. */
WIRE_INLINE WireWord writer_depth_change(uint32_t code) {
    WireShape shape = wire_shape(code);
    return ((WireWord)(shape == SHAPE_BEGIN) - (WireWord)(shape == SHAPE_END)) << WIRE_HALF_BITS;
}

/* Open spans, modulo half a word: only differences mean anything. */
WIRE_INLINE WireWord writer_depth(const Writer *writer) {
    return __atomic_load_n(&writer->progress, __ATOMIC_RELAXED) >> WIRE_HALF_BITS;
}

/* Words of its latest chunk. */
WIRE_INLINE uint32_t writer_used(const Writer *writer) {
    return progress_words(__atomic_load_n(&writer->progress, __ATOMIC_RELAXED));
}

WIRE_INLINE void writer_commit(WireChunk *chunk, WireWord progress) {
    /* Pairs with the collector's acquiring load of `progress`, after which it can see the words. */
    __atomic_store_n(&chunk->progress, (uint32_t)progress * WIRE_SEAL, __ATOMIC_RELEASE);
}

/* The hot path: appends an event if it fits the chunk and its base time. */
WIRE_INLINE bool writer_try(Writer *writer, uint64_t ticks, uint32_t code, const WireWord *args) {
    uint32_t arg_count = wire_arg_count(code);
    WireWord progress = __atomic_load_n(&writer->progress, __ATOMIC_RELAXED);
    WireWord used = progress_words(progress);
    uint64_t elapsed_ticks = ticks - writer->base_ticks;
    if (WIRE_UNLIKELY(used + arg_count >= writer->capacity || elapsed_ticks > WIRE_HALF_MASK))
        return false;
    WRITER_TEST_POINT();
    WireChunk *chunk = writer->chunk;
    WireWord *event = chunk->words + used;
    event[0] = (WireWord)elapsed_ticks << WIRE_HALF_BITS | code;
    for (uint32_t i = 0; i < arg_count; i++) {
        event[1 + i] = args[i];
        /* Keeps this a loop of stores: a call to memcpy costs more than the few words that it would copy. */
        __asm__("");
    }
    WRITER_TEST_POINT();
    progress += 1 + arg_count + PROGRESS_EVENT * (WireWord)(wire_shape(code) != SHAPE_CONTROL) +
                writer_depth_change(code);
    __atomic_store_n(&writer->progress, progress, __ATOMIC_RELEASE);
    WRITER_TEST_POINT();
    writer_commit(chunk, progress);
    WRITER_TEST_POINT();
    return true;
}

#endif
