#include "store/builder.h"

#include "store/column.h"
#include "store/vectors.h"

enum {
    FIRST_CAPACITY = 16,
    DEEPEST_SEARCH = 4096, /* for the span that an END names */
    ALWAYS_STORED_STATE = 32,
    EVENTS_PER_STORED_FRAME = 4,
    BARE_MASK = (1 << WIRE_SITE_SHIFT) - 1
};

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

Builder *builder_new(BuilderContext *context, TrackId track) {
    Builder *builder = g_new0(Builder, 1);
    builder->context = context;
    builder->track = track;
    thread_state_init(&builder->state);
    builder->levels = g_new0(LevelSummary, builder->state.frame_capacity);
    return builder;
}

void builder_free(Builder *builder) {
    builder_flush(builder);
    thread_state_clear(&builder->state);
    g_free(builder->levels);
    g_free(builder);
}

static size_t buffered_bytes(const Builder *builder) {
    return builder->capacity * (1 + 3 * sizeof(uint64_t)) + builder->arg_capacity * sizeof(uint64_t);
}

static void resize_columns(Builder *builder, uint32_t capacity, uint32_t arg_capacity) {
    BlockColumns *columns = &builder->columns;
    size_t padded = capacity ? capacity + COLUMN_PADDING : 0;
    builder->context->buffered_bytes -= buffered_bytes(builder);
    builder->capacity = capacity;
    builder->arg_capacity = arg_capacity;
    builder->context->buffered_bytes += buffered_bytes(builder);
    columns->is_bare_end = g_renew(uint8_t, columns->is_bare_end, padded);
    columns->end_gaps = g_renew(uint64_t, columns->end_gaps, padded);
    columns->other_gaps = g_renew(uint64_t, columns->other_gaps, padded);
    columns->other_codes = g_renew(uint64_t, columns->other_codes, padded);
    columns->args = g_renew(uint64_t, columns->args, arg_capacity);
}

static inline void summarise(LevelSummary *level, const Frame *frame, int64_t block_start, int64_t end) {
    uint64_t ticks = (uint64_t)(end - MAX(frame->start, block_start));
    level->count++;
    level->busy_ticks += ticks;
    uint64_t ranked = MIN(ticks, UINT64_MAX >> SUMMARY_SITE_BITS) << SUMMARY_SITE_BITS | frame->site;
    level->longest = MAX(level->longest, ranked);
}

static void end_block(Builder *builder) {
    BlockInfo *info = &builder->info;
    if (info->count == 0)
        return;
    uint32_t depths = MIN(builder->state.frame_capacity - 1, SUMMARY_DEPTHS);
    for (uint32_t depth = 1; depth <= MIN(depths, builder->state.depth); depth++)
        summarise(&builder->levels[depth], &builder->state.frames[depth], info->first_ticks,
                  info->last_ticks);
    while (depths > 0 && builder->levels[depths].count == 0)
        depths--;

    builder->context->write_block(
        builder->context, (BlockParts){.track = builder->track,
                                       .info = info,
                                       .levels = builder->levels + 1,
                                       .level_count = info->count < FEWEST_EVENTS_TO_SUMMARISE ? 0 : depths,
                                       .state = &builder->stored_state,
                                       .columns = &builder->columns});
    memset(builder->levels + 1, 0, depths * sizeof *builder->levels);
    *info = (BlockInfo){.first_ordinal = info->first_ordinal + info->count, .last_ticks = info->last_ticks};
    builder->stored_state.size = 0;
    builder->columns.end_count = 0;
    builder->columns.other_count = 0;
    builder->columns.arg_count = 0;
}

void builder_flush(Builder *builder) {
    end_block(builder);
    resize_columns(builder, 0, 0);
    bytes_clear(&builder->stored_state);
}

/* A large state is stored only every so often, so that it never outweighs the events. */
static void begin_block(Builder *builder, int64_t ticks) {
    BlockInfo *info = &builder->info;
    info->first_ticks = info->last_ticks = ticks;
    info->lowest_depth = builder->state.depth;
    uint64_t state_size = builder->state.depth + builder->state.hold_count;
    info->has_state =
        state_size <= ALWAYS_STORED_STATE ||
        info->first_ordinal - builder->ordinal_of_last_state >= state_size * EVENTS_PER_STORED_FRAME;
    if (info->has_state) {
        block_put_state(&builder->stored_state, &builder->state, info);
        builder->ordinal_of_last_state = info->first_ordinal;
    }
}

static __attribute__((noinline)) void make_room(Builder *builder, int64_t ticks, uint32_t arg_count) {
    if (builder->info.count == MAX_BLOCK_EVENTS || builder->columns.arg_count + arg_count > MAX_BLOCK_ARGS)
        end_block(builder);
    if (builder->info.count == 0)
        begin_block(builder, ticks);
    uint32_t capacity = builder->capacity;
    uint32_t arg_capacity = builder->arg_capacity;
    if (builder->info.count == capacity)
        capacity = CLAMP(capacity * 4, FIRST_CAPACITY, MAX_BLOCK_EVENTS);
    if (builder->columns.arg_count + arg_count > arg_capacity)
        arg_capacity = MIN(MAX(arg_capacity * 4, arg_capacity + arg_count), MAX_BLOCK_ARGS);
    if (capacity != builder->capacity || arg_capacity != builder->arg_capacity)
        resize_columns(builder, capacity, arg_capacity);
}

static void open_span(Builder *builder, uint32_t code, const uint64_t *args, int64_t ticks) {
    ThreadState *state = &builder->state;
    uint32_t old_capacity = state->frame_capacity;
    if (G_UNLIKELY(++state->depth == old_capacity)) {
        thread_state_reserve(state, state->depth);
        builder->levels = g_renew(LevelSummary, builder->levels, state->frame_capacity);
        memset(builder->levels + old_capacity, 0,
               (state->frame_capacity - old_capacity) * sizeof *builder->levels);
    }
    frame_open(&state->frames[state->depth], code, args, ticks,
               builder->info.first_ordinal + builder->info.count);
}

static void close_span(Builder *builder, int64_t ticks) {
    ThreadState *state = &builder->state;
    Frame *frame = &state->frames[state->depth];
    frame_close(frame, ticks);
    summarise(&builder->levels[state->depth], frame, builder->info.first_ticks, ticks);
    builder->info.ops |= OP_BIT(builder->context->site_ops[frame->site]);
    state->depth--;
    builder->info.lowest_depth = MIN(builder->info.lowest_depth, state->depth);
}

/* Stores an event that is known to fit the stack. */
static inline void store(Builder *builder, int64_t ticks, uint32_t code, const uint64_t *args) {
    BlockInfo *info = &builder->info;
    BlockColumns *columns = &builder->columns;
    uint32_t arg_count = wire_arg_count(code);
    if (G_UNLIKELY(info->count == 0 || info->count == builder->capacity ||
                   columns->arg_count + arg_count > builder->arg_capacity))
        make_room(builder, ticks, arg_count);

    const Frame *frame = &builder->state.frames[builder->state.depth];
    if (wire_shape(code) == SHAPE_BEGIN) {
        open_span(builder, code, args, ticks);
        frame = &builder->state.frames[builder->state.depth];
    } else if (wire_shape(code) == SHAPE_END) {
        close_span(builder, ticks);
    }
    WireOp op = builder->context->site_ops[wire_site(code)];
    if (OP_BIT(op) & OPS_ON_HOLDS) {
        Call call = call_of(code, args, frame);
        thread_state_apply_to_holds(&builder->state, op, code, ticks, &call, &(Hold){0});
    }

    uint64_t gap = (uint64_t)(ticks - info->last_ticks);
    info->last_ticks = ticks;
    columns->is_bare_end[info->count++] = code == 0;
    if (code == 0) {
        columns->end_gaps[columns->end_count++] = gap;
        return;
    }
    columns->other_gaps[columns->other_count] = gap;
    columns->other_codes[columns->other_count++] = code;
    for (uint32_t i = 0; i < arg_count; i++)
        columns->args[columns->arg_count++] = args[i];
}

static void cut_to_depth(Builder *builder, int64_t ticks, uint32_t depth) {
    for (; builder->state.depth > depth; builder->context->cut_spans++)
        store(builder, ticks, wire_code(SITE_CUT, SHAPE_END, 0), NULL);
}

/* The depth of the span that an END closes, or 0. */
static uint32_t find_span(const Builder *builder, uint32_t site) {
    const uint8_t *ops = builder->context->site_ops;
    const ThreadState *state = &builder->state;
    for (uint32_t depth = state->depth; depth > 0 && state->depth - depth < DEEPEST_SEARCH; depth--) {
        uint32_t open = state->frames[depth].site;
        if (open == site || open == SITE_LOST || site == SITE_LOST ||
            (site <= SITE_ANY_JOB && ops[site] == ops[open]))
            return depth;
    }
    return 0;
}

static void add_end(Builder *builder, int64_t ticks, uint32_t code, const uint64_t *args) {
    uint32_t site = wire_site(code);
    if (site == SITE_CUT || site == SITE_CUT_ALL) {
        cut_to_depth(builder, ticks,
                     site == SITE_CUT && builder->state.depth > 0 ? builder->state.depth - 1 : 0);
        return;
    }
    uint32_t depth = find_span(builder, site);
    if (depth == 0) {
        builder->context->unmatched_ends++;
        return;
    }
    cut_to_depth(builder, ticks, depth);
    uint32_t arg_count = wire_arg_count(code);
    store(builder, ticks, arg_count ? wire_code(builder->state.frames[depth].site, SHAPE_END, arg_count) : 0,
          args);
}

static bool drop_if_too_deep(Builder *builder, uint32_t code) {
    WireShape shape = wire_shape(code);
    if (wire_site(code) == SITE_CUT_ALL)
        builder->spans_too_deep = 0;
    if (shape == SHAPE_INSTANT || (shape == SHAPE_END && builder->spans_too_deep == 0))
        return false;
    builder->spans_too_deep += shape == SHAPE_BEGIN ? 1 : -1;
    builder->context->too_deep++;
    return true;
}

static inline void add_event(Builder *builder, int64_t ticks, uint32_t code, const uint64_t *args) {
    builder->context->backward_steps += ticks < builder->info.last_ticks;
    ticks = CLAMP(ticks, builder->info.last_ticks, MAX_TICKS);
    if (G_UNLIKELY(builder->state.depth == MAX_SPAN_DEPTH) && drop_if_too_deep(builder, code))
        return;
    if (wire_shape(code) == SHAPE_END)
        add_end(builder, ticks, code, args);
    else
        store(builder, ticks, code, args);
}

/* The same as add_event, for as long as events are plain begins and ends that need no repair and no memory.
 * Nearly all the events of a busy trace pass here, so everything is kept in registers. */
VECTOR_CLONES static size_t add_plain_events(Builder *builder, const int64_t *times, const uint32_t *codes,
                                             size_t count) {
    BlockInfo *info = &builder->info;
    BlockColumns *columns = &builder->columns;
    ThreadState *state = &builder->state;
    const uint8_t *ops = builder->context->site_ops;
    Frame *frame = &state->frames[state->depth];
    const Frame *lowest = &state->frames[info->lowest_depth];
    const Frame *last_frame = &state->frames[MIN(state->frame_capacity, MAX_SPAN_DEPTH) - 1];
    LevelSummary *level = &builder->levels[state->depth];
    uint8_t *is_bare_end = columns->is_bare_end + info->count;
    uint64_t *end_gap = columns->end_gaps + columns->end_count;
    uint64_t *other_gap = columns->other_gaps + columns->other_count;
    uint64_t *other_code = columns->other_codes + columns->other_count;
    uint64_t ordinal = info->first_ordinal + info->count;
    int64_t last_ticks = info->last_ticks;

    size_t i = 0;
    for (count = MIN(count, builder->capacity - info->count); i < count; i++) {
        uint32_t code = codes[i];
        int64_t ticks = times[i];
        uint64_t gap = (uint64_t)ticks - (uint64_t)last_ticks;
        if (G_UNLIKELY(gap > UINT32_MAX))
            break;
        if ((code & BARE_MASK) == SHAPE_BEGIN) {
            if (G_UNLIKELY(frame >= last_frame))
                break;
            frame_open(++frame, code & ~(BARE_MASK - 3U), NULL, ticks, ordinal + i);
            level++;
            is_bare_end[i] = 0;
            *other_gap++ = gap;
            *other_code++ = code;
        } else {
            bool closes_innermost =
                code == frame->site << WIRE_SITE_SHIFT || (code == 0 && ops[frame->site] == OP_REGION);
            if (G_UNLIKELY(!closes_innermost || frame == lowest))
                break;
            frame_close(frame, ticks);
            summarise(level--, frame--, 0, ticks);
            is_bare_end[i] = 1;
            *end_gap++ = gap;
        }
        last_ticks = ticks;
    }
    state->depth = (uint32_t)(frame - state->frames);
    columns->end_count = (uint32_t)(end_gap - columns->end_gaps);
    columns->other_count = (uint32_t)(other_gap - columns->other_gaps);
    info->count += (uint32_t)i;
    info->last_ticks = last_ticks;
    return i;
}

void builder_add(Builder *builder, const EventBatch *batch) {
    const uint64_t *args = batch->args;
    for (size_t i = 0; i < batch->count; i++) {
        if ((batch->codes[i] & BARE_MASK) <= SHAPE_BEGIN && builder->info.count > 0 &&
            builder->spans_too_deep == 0) {
            i += add_plain_events(builder, batch->times + i, batch->codes + i, batch->count - i);
            if (i == batch->count)
                break;
        }
        add_event(builder, batch->times[i], batch->codes[i], args);
        if (args)
            args += wire_arg_count(batch->codes[i]);
    }
}
