#include "probe/writer.h"

#include <stddef.h>

void weft_writer_init(Writer *writer) {
    *writer = (Writer){.progress = &writer->detached_progress};
}

/* Appends an event at a given time, after a new base time if it is too far from the old one. */
static bool append(Writer *writer, uint64_t ticks, uint32_t code, const WireWord *args) {
    if (ticks - writer->base_ticks > WIRE_HALF_MASK) {
        WireWord base[] = {(uint32_t)ticks, (uint32_t)(ticks >> 32)};
        if (!writer_try(writer, writer->base_ticks, wire_code(CONTROL_BASE, SHAPE_CONTROL, 2), base))
            return false;
        writer->base_ticks = ticks;
    }
    return writer_try(writer, ticks, code, args);
}

static void report_losses(Writer *writer) {
    if (writer->lost.events == 0 && writer->lost.spans_ended == 0)
        return;
    WireWord gap[] = {writer->lost.events, (WireWord)(writer->base_ticks - writer->lost.first_ticks),
                      writer->lost.spans_ended, writer->lost.spans_begun};
    append(writer, writer->base_ticks, wire_code(CONTROL_GAP, SHAPE_CONTROL, 4), gap);
    writer->lost.events = 0;
    writer->lost.spans_ended = 0;
    writer->lost.spans_begun = 0;
}

void weft_writer_open(Writer *writer, WriterGrant grant) {
    uint64_t now_ticks = weft_port_ticks();
    WireChunk *chunk = grant.chunk;
    chunk->base_ticks = grant.waited_since_ticks ? grant.waited_since_ticks : now_ticks;
    chunk->sequence = writer->sequence++;
    chunk->progress = writer->detached_progress;
    /* Pairs with the collector's acquiring load of `state`, after which it can see the whole header. */
    __atomic_store_n(&chunk->state, CHUNK_OPEN, __ATOMIC_RELEASE);

    writer->chunk = chunk;
    writer->progress = &chunk->progress;
    writer->words = chunk->words;
    writer->base_ticks = grant.waited_since_ticks ? grant.waited_since_ticks : now_ticks;
    writer->capacity = grant.capacity;
    report_losses(writer);
    if (grant.waited_since_ticks) {
        append(writer, grant.waited_since_ticks, wire_code(SITE_STALL, SHAPE_BEGIN, 0), NULL);
        append(writer, now_ticks, wire_code(SITE_STALL, SHAPE_END, 0), NULL);
    }
}

void weft_writer_close(Writer *writer) {
    WireChunk *chunk = writer->chunk;
    if (!chunk)
        return;
    writer->detached_progress = writer_depth(writer) << WIRE_HALF_BITS;
    writer->progress = &writer->detached_progress;
    writer->capacity = 0;
    writer->chunk = NULL;
    /* Pairs with the collector's acquiring load of `state`: from here on it may reuse the chunk. */
    __atomic_store_n(&chunk->state, CHUNK_CLOSED, __ATOMIC_RELEASE);
}

static void lose_ends(Writer *writer, WireWord ends) {
    WireWord matched = ends < writer->lost.spans_begun ? ends : writer->lost.spans_begun;
    writer->lost.spans_begun -= matched;
    writer->lost.spans_ended += ends - matched;
}

static void lose(Writer *writer, uint32_t code) {
    if (writer->lost.events == 0)
        writer->lost.first_ticks = weft_port_ticks();
    WireShape shape = wire_shape(code);
    writer->lost.events += shape != SHAPE_CONTROL;
    writer->lost.spans_begun += shape == SHAPE_BEGIN;
    lose_ends(writer, shape == SHAPE_END);
    writer->detached_progress += writer_depth_change(code);
}

bool weft_writer_put(Writer *writer, uint32_t code, const WireWord *args) {
    if (append(writer, weft_port_ticks(), code, args))
        return true;
    weft_port_refill(writer);
    if (append(writer, weft_port_ticks(), code, args))
        return true;
    lose(writer, code);
    return false;
}

void weft_writer_unwind(Writer *writer, WireWord spans) {
    if (!weft_writer_put(writer, wire_code(CONTROL_UNWIND, SHAPE_CONTROL, 1), &spans))
        lose_ends(writer, spans);
    WireWord progress = __atomic_load_n(writer->progress, __ATOMIC_RELAXED);
    __atomic_store_n(writer->progress, progress - (spans << WIRE_HALF_BITS), __ATOMIC_RELEASE);
}
