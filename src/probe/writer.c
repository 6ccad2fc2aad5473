#include "probe/writer.h"

#include <stddef.h>

/* A base time is just before its first event, whose word is then not 0. */
static uint64_t base_for(uint64_t ticks) {
    return ticks - 1;
}

/* Appends an event at a given time, after a new base time if it is too far from the old one. */
static bool append(Writer *writer, uint64_t ticks, uint32_t code, const WireWord *args) {
    if (ticks - writer->base_ticks > WIRE_HALF_MASK) {
        WireWord base[] = {(uint32_t)base_for(ticks), (uint32_t)(base_for(ticks) >> 32)};
        if (!writer_try(writer, writer->base_ticks,
                        wire_control_summed(wire_code(CONTROL_BASE, SHAPE_CONTROL, 2), base), base))
            return false;
        writer->base_ticks = base_for(ticks);
    }
    return writer_try(writer, ticks,
                      wire_shape(code) == SHAPE_CONTROL ? wire_control_summed(code, args) : code, args);
}

static void report_losses(Writer *writer, uint64_t ticks) {
    if (writer->lost.events == 0 && writer->lost.spans_ended == 0)
        return;
    WireWord gap[] = {writer->lost.events, (WireWord)(ticks - writer->lost.first_ticks),
                      writer->lost.spans_ended, writer->lost.spans_begun};
    append(writer, ticks, wire_code(CONTROL_GAP, SHAPE_CONTROL, 4), gap);
    writer->lost.events = 0;
    writer->lost.spans_ended = 0;
    writer->lost.spans_begun = 0;
}

void weft_writer_open(Writer *writer, WriterGrant grant, WireLabel label) {
    uint64_t now_ticks = weft_port_ticks();
    uint64_t first_ticks = grant.waited_since_ticks ?: now_ticks;
    label.base_ticks = base_for(first_ticks);
    label.sequence = writer->sequence++;
    label.events_before = writer->events_before;
    chunk_open(grant.chunk, &label);

    writer->chunk = grant.chunk;
    writer->progress = (writer->progress & ~WIRE_HALF_MASK) | PROGRESS_START;
    writer->base_ticks = label.base_ticks;
    writer->capacity = grant.capacity;
    report_losses(writer, first_ticks);
    if (grant.waited_since_ticks) {
        append(writer, grant.waited_since_ticks, wire_code(SITE_STALL, SHAPE_BEGIN, 0), NULL);
        append(writer, now_ticks, wire_code(SITE_STALL, SHAPE_END, 0), NULL);
    }
}

void weft_writer_close(Writer *writer) {
    WireChunk *chunk = writer->chunk;
    if (!chunk)
        return;
    writer_commit(chunk, writer->progress);
    writer->events_before += progress_events(writer->progress);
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
    writer->progress += writer_depth_change(code);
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
    __atomic_store_n(&writer->progress, writer->progress - (spans << WIRE_HALF_BITS), __ATOMIC_RELEASE);
}
