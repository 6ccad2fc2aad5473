/* What a builder's two ways of adding events share: builder.c takes any event, and builder_runs.c takes many
 * plain ones at once. Both must give the same blocks. */
#ifndef WEFT_STORE_BUILDER_PARTS_H
#define WEFT_STORE_BUILDER_PARTS_H

#include "store/builder.h"

struct Builder {
    BuilderContext *context;
    TrackId track;
    ThreadState state;
    LevelSummary *levels; /* beside each frame */
    uint64_t ordinal_of_last_state;
    uint64_t spans_too_deep;
    BlockInfo info; /* of the block being built */
    Bytes stored_state;
    BlockColumns columns;
    uint32_t capacity;
    uint32_t arg_capacity;
};

typedef struct RunOutcome {
    size_t added;
    size_t unfit; /* how many of the next events to add one by one; not 0 if none were added */
} RunOutcome;

/* Adds the plain events of a batch from `first` on, and moves `args` past theirs. */
RunOutcome builder_add_run(Builder *builder, const EventBatch *batch, size_t first, const uint64_t **args);

static inline void add_to_level(LevelSummary *level, uint64_t ticks, uint64_t rank, uint32_t site) {
    level->count++;
    level->busy_ticks += ticks;
    level->longest = MAX(level->longest, rank << SUMMARY_SITE_BITS | site);
}

static inline void summarise(LevelSummary *level, const Frame *frame, int64_t block_start, int64_t end) {
    uint64_t ticks = (uint64_t)(end - MAX(frame->start, block_start));
    add_to_level(level, ticks, MIN(ticks, UINT64_MAX >> SUMMARY_SITE_BITS), frame->site);
}

static inline void close_span(Builder *builder, int64_t ticks) {
    ThreadState *state = &builder->state;
    Frame *frame = &state->frames[state->depth];
    frame_close(frame, ticks);
    summarise(&builder->levels[state->depth], frame, builder->info.first_ticks, ticks);
    builder->info.ops |= OP_BIT(builder->context->site_ops[frame->site]);
    state->depth--;
    builder->info.lowest_depth = MIN(builder->info.lowest_depth, state->depth);
}

/* A BEGIN without arguments names no lock. */
static inline void apply_to_holds(ThreadState *state, const uint8_t *ops, int64_t ticks, uint32_t code,
                                  const uint64_t *args, const Frame *frame) {
    WireOp op = ops[wire_site(code)];
    if (!(OP_BIT(op) & OPS_ON_HOLDS) || code == wire_code(wire_site(code), SHAPE_BEGIN, 0))
        return;
    Call call = call_of(code, args, frame);
    thread_state_apply_to_holds(state, op, code, ticks, &call, NULL);
}

static inline bool names_span(const uint8_t *ops, uint32_t end_site, uint32_t open_site) {
    return end_site <= SITE_ANY_JOB ? ops[end_site] == ops[open_site] : end_site == open_site;
}

static inline bool is_cut(uint32_t end_site) {
    return end_site == SITE_CUT || end_site == SITE_CUT_ALL;
}

/* Whether an event is an END without arguments that closes a span of this site, with no repair. */
static inline bool closes(const uint8_t *ops, uint32_t code, uint32_t open_site) {
    if (G_LIKELY(code == 0))
        return ops[open_site] == OP_REGION;
    return code == wire_code(wire_site(code), SHAPE_END, 0) && !is_cut(wire_site(code)) &&
           names_span(ops, wire_site(code), open_site);
}

#endif
