/* Gathers one track's events into blocks, and is the one place where unbalanced spans are repaired. */
#ifndef WEFT_STORE_BUILDER_H
#define WEFT_STORE_BUILDER_H

#include "store/block.h"

typedef struct Builder Builder;

/* What all the builders of a file share. */
typedef struct BuilderContext {
    const uint8_t *site_ops;
    /* Must encode the block, whose parts last until it returns. */
    void (*write_block)(struct BuilderContext *context, BlockParts parts);
    size_t buffered_bytes;
    uint64_t cut_spans;
    uint64_t unmatched_ends;
    uint64_t backward_steps;
    uint64_t too_deep; /* events dropped past MAX_SPAN_DEPTH */
} BuilderContext;

Builder *builder_new(BuilderContext *context, TrackId track);

/* Flushes first. */
void builder_free(Builder *builder);

void builder_add(Builder *builder, const EventBatch *batch);

/* Writes the events so far as a block, and gives back the memory that held them. */
void builder_flush(Builder *builder);

#endif
