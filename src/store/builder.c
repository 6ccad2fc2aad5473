#include "store/builder_parts.h"

enum {
    FIRST_CAPACITY = 16,
    DEEPEST_SEARCH = 4096, /* for the span that an END names */
    ALWAYS_STORED_STATE = 32,
    EVENTS_PER_STORED_FRAME = 4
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
    return builder->capacity * (sizeof(uint64_t) + sizeof(uint32_t)) +
           builder->arg_capacity * sizeof(uint64_t);
}

static void resize_columns(Builder *builder, uint32_t capacity, uint32_t arg_capacity) {
    BlockColumns *columns = &builder->columns;
    builder->context->buffered_bytes -= buffered_bytes(builder);
    builder->capacity = capacity;
    builder->arg_capacity = arg_capacity;
    builder->context->buffered_bytes += buffered_bytes(builder);
    columns->gaps = g_renew(uint64_t, columns->gaps, capacity);
    columns->codes = g_renew(uint32_t, columns->codes, capacity);
    columns->args = g_renew(uint64_t, columns->args, arg_capacity);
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

static inline void open_span(Builder *builder, uint32_t code, const uint64_t *args, int64_t ticks) {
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

/* Stores an event that is known to fit the stack. Each caller gets a copy, cut to the codes that it passes.
 */
static inline __attribute__((always_inline)) void store(Builder *builder, int64_t ticks, uint32_t code,
                                                        const uint64_t *args) {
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
    apply_to_holds(&builder->state, builder->context->site_ops, ticks, code, args, frame);

    columns->gaps[info->count] = (uint64_t)(ticks - info->last_ticks);
    columns->codes[info->count++] = code;
    info->last_ticks = ticks;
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
        if (names_span(ops, site, open) || open == SITE_LOST || site == SITE_LOST)
            return depth;
    }
    return 0;
}

static void add_end(Builder *builder, int64_t ticks, uint32_t code, const uint64_t *args) {
    uint32_t site = wire_site(code);
    if (is_cut(site)) {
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
    const ThreadState *state = &builder->state;
    if (code == wire_code(wire_site(code), SHAPE_BEGIN, 0))
        store(builder, ticks, wire_code(wire_site(code), SHAPE_BEGIN, 0), NULL);
    else if (state->depth > 0 && closes(builder->context->site_ops, code, state->frames[state->depth].site))
        store(builder, ticks, 0, NULL);
    else if (wire_shape(code) == SHAPE_END)
        add_end(builder, ticks, code, args);
    else
        store(builder, ticks, code, args);
}

void builder_add(Builder *builder, const EventBatch *batch) {
    const uint64_t *args = batch->args;
    for (size_t i = 0; i < batch->count;) {
        RunOutcome run = builder_add_run(builder, batch, i, &args);
        i += run.added;
        for (size_t stop = MIN(i + run.unfit, batch->count); i < stop; i++) {
            add_event(builder, batch->times[i], batch->codes[i], args);
            if (args)
                args += wire_arg_count(batch->codes[i]);
        }
    }
}
