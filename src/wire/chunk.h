/* A chunk: a run of events with one writer. Freestanding.
 *
 * An event's first word has the ticks since the chunk's base in its upper half and its code in the lower;
 * its arguments follow. No event spans two chunks, and no first word is 0.
 *
 * A program may overwrite any of this. So the header shows whether it is intact, and says how many events the
 * writer has made: the collector can count those that it cannot read.
 */
#ifndef WEFT_WIRE_CHUNK_H
#define WEFT_WIRE_CHUNK_H

#include "wire/event.h"
#include "wire/weft_wire.h"

#include <stdbool.h>

/* The machine's word. Firmware has chunks of its own: see weft_wire.h. */
typedef uintptr_t WireWord;

#define WIRE_HALF_BITS (sizeof(WireWord) * 4)
#define WIRE_HALF_MASK (((WireWord)1 << WIRE_HALF_BITS) - 1)

/* No stray write is likely to leave one of these. */
typedef enum WireChunkState {
    CHUNK_FREE = 0x5f7ee0c1, /* or claimed, with its header still to be written */
    CHUNK_OPEN = 0x30be2a97,
    CHUNK_CLOSED = 0x6c105ed3
} WireChunkState;

typedef enum WireStream {
    STREAM_THREAD,
    STREAM_HANDLER, /* signal handlers that interrupted a write to the thread's stream */
    STREAM_COUNT,
    STREAM_TALLIES = STREAM_COUNT /* no stream: one chunk of WireTally */
} WireStream;

/* A sealed number is above 0, and is stored multiplied by this prime. */
#define WIRE_SEAL UINT64_C(1000003)

/* 0 if the word has been overwritten. */
WIRE_INLINE uint64_t wire_unseal(uint64_t word) {
    return word % WIRE_SEAL == 0 ? word / WIRE_SEAL : 0;
}

/* A chunk's progress has its committed words in the low 16 bits, and its events above. The highest of 32 bits
 * is always set. */
#define PROGRESS_START (UINT32_C(1) << 31)
#define PROGRESS_EVENT (UINT32_C(1) << 16)

WIRE_INLINE uint32_t progress_words(WireWord progress) {
    return (uint16_t)progress;
}

WIRE_INLINE uint32_t progress_events(WireWord progress) {
    return (uint32_t)progress % PROGRESS_START / PROGRESS_EVENT;
}

/* The part of a header that never changes. */
typedef struct WireLabel {
    uint64_t base_ticks;
    uint32_t sequence;      /* in its stream, from 0 */
    uint32_t events_before; /* in the stream's earlier chunks, modulo 2^32 */
    uint32_t thread;        /* the thread's object id */
    uint32_t process;       /* unique to one program image of one process */
    uint32_t pid;
    uint32_t tid;
    uint32_t pid_namespace;
    uint16_t stream;
    uint16_t late; /* written after the thread's end, when the collector may have forgotten the thread */
} WireLabel;

typedef struct WireChunk {
    uint64_t progress; /* sealed; one store commits an event, so a killed writer leaves no half state */
    uint32_t state;
    uint32_t label_sum;
    WireLabel label;
    WireWord words[];
} WireChunk;

static inline uint32_t label_sum(const WireLabel *label) {
    return weft_wire_sum(WEFT_WIRE_FIRST_SUM, (const weft_wire_word *)label, sizeof *label / 4);
}

static inline void chunk_open(WireChunk *chunk, const WireLabel *label) {
    chunk->progress = PROGRESS_START * WIRE_SEAL;
    chunk->label = *label;
    chunk->label_sum = label_sum(label);
    /* Pairs with the load in chunk_is_labelled, after which all that was written so far can be seen. */
    __atomic_store_n(&chunk->state, CHUNK_OPEN, __ATOMIC_RELEASE);
}

static inline bool chunk_is_labelled(const WireChunk *chunk) {
    uint32_t state = __atomic_load_n(&chunk->state, __ATOMIC_ACQUIRE);
    return state == CHUNK_OPEN || state == CHUNK_CLOSED;
}

#endif
