#include "store/walker.h"

typedef enum Phase {
    PHASE_BETWEEN_BLOCKS,
    PHASE_CLOSING,    /* giving ENDs down to shared_depth */
    PHASE_ANNOUNCING, /* giving BEGINs up from shared_depth */
    PHASE_IN_BLOCK,
    PHASE_DONE
} Phase;

static void free_scratch(void *scratch) {
    bytes_clear(scratch);
    g_free(scratch);
}

/* Thousands of walkers may be open on one thread, which decodes for one at a time. */
static Bytes *thread_scratch(void) {
    static GPrivate key = G_PRIVATE_INIT(free_scratch);
    if (!g_private_get(&key))
        g_private_set(&key, g_new0(Bytes, 1));
    return g_private_get(&key);
}

/* Whether the index shows that the track can give no step and holds no lock. Most passes want ops that most
 * threads lack, and would otherwise decode each one's last block for its final state. */
static bool has_nothing_wanted(BlockCursor *cursor, OpSet wanted) {
    uint64_t ordinal = 0;
    for (const BlockInfo *info; (info = block_cursor_peek(cursor)); block_cursor_advance(cursor)) {
        if (info->ops & (wanted | OPS_ON_HOLDS) || info->first_ordinal != ordinal)
            return false;
        ordinal += info->count;
    }
    return true;
}

Walker *walker_new(Trace *trace, const TraceThread *thread, Lane lane, int64_t from_ns, int64_t to_ns,
                   OpSet wanted) {
    if (lane == LANE_PROGRAM) {
        from_ns = MAX(from_ns, trace->reach_from_ns);
        to_ns = MIN(to_ns, trace->reach_to_ns);
    }
    Walker *walker = g_new0(Walker, 1);
    walker->wanted = wanted;
    walker->site_ops = trace->site_ops;
    walker->step = (Step){.thread = thread, .state = &walker->state};
    walker->from_ns = from_ns;
    walker->to_ns = to_ns;
    walker->cursor = block_cursor(trace, thread, lane);
    thread_state_init(&walker->state);
    bool is_whole = from_ns <= thread->start_ns && to_ns >= thread->end_ns;
    if (from_ns > MIN(to_ns, thread->end_ns) || to_ns < thread->start_ns ||
        (is_whole && has_nothing_wanted(&walker->cursor, wanted)))
        walker->phase = PHASE_DONE;
    else
        block_cursor_seek(&walker->cursor, from_ns);
    return walker;
}

void walker_free(Walker *walker) {
    block_cursor_clear(&walker->cursor);
    bytes_clear(&walker->block.storage);
    thread_state_clear(&walker->state);
    thread_state_clear(&walker->incoming);
    g_free(walker);
}

void walker_skip_to_ends(Walker *walker, uint32_t spans) {
    walker->ends_at_or_above = spans;
}

static int64_t ns_of(const Walker *walker, int64_t ticks) {
    return clock_map_ns(walker->cursor.track->clock, ticks);
}

static bool is_wanted(const Walker *walker, const BlockInfo *info) {
    if (walker->ends_at_or_above)
        return info->lowest_depth < walker->ends_at_or_above;
    return (info->ops & walker->wanted) &&
           (walker->in_window || ns_of(walker, info->last_ticks) >= walker->from_ns);
}

/* Moves on to the last block with a state from which the next wanted block can be reached. The block that
 * ends the track or the window counts as wanted, so that the final state is right. */
static const BlockInfo *skip_unwanted_blocks(Walker *walker) {
    BlockCursor *cursor = &walker->cursor;
    BlockPosition start = cursor->position;
    for (const BlockInfo *info; (info = block_cursor_peek(cursor)); block_cursor_advance(cursor)) {
        if (walker->to_ns != INT64_MAX && ns_of(walker, info->first_ticks) > walker->to_ns)
            break;
        if (info->has_state)
            start = cursor->position;
        /* Without a state of its own, a block is the cheapest way to the one after it. */
        if (is_wanted(walker, info) || !info->has_state)
            break;
    }
    cursor->position = start;
    return block_cursor_peek(cursor);
}

static void convert_state(const Walker *walker, ThreadState *state) {
    for (Frame *frame = state->frames + 1; frame <= state->frames + state->depth; frame++) {
        int64_t start_ns = ns_of(walker, frame->start);
        frame->children = ns_of(walker, frame->start + frame->children) - start_ns;
        frame->start = start_ns;
    }
    for (uint32_t i = 0; i < state->hold_count; i++)
        state->holds[i].start = ns_of(walker, state->holds[i].start);
    if (state->last_gap >= 0)
        state->last_gap = ns_of(walker, state->last_gap);
}

/* Decodes the block at the cursor. If it does not follow the last one, its state goes into `incoming`. */
static bool load_block(Walker *walker, const BlockInfo *info) {
    bool follows = info->first_ordinal == walker->ordinal;
    BlockView view;
    if (!follows && !info->has_state) {
        block_cursor_reject(&walker->cursor);
        return false;
    }
    if (!block_cursor_load(&walker->cursor, &view))
        return false;
    walker->block.skips_args = walker->skips_args && !(info->ops & OPS_ON_HOLDS);
    if (ns_of(walker, info->first_ticks) < walker->last_ns ||
        !block_decode(&view, &walker->block, thread_scratch()) ||
        (!follows && !block_read_state(&view, &walker->incoming))) {
        thread_state_clear(&walker->incoming);
        block_cursor_reject(&walker->cursor);
        return false;
    }
    if (!follows)
        convert_state(walker, &walker->incoming);
    clock_map_convert(walker->cursor.track->clock, walker->block.times, info->count);
    walker->time = walker->stop = walker->block.times;
    walker->block_end = walker->time + info->count;
    walker->code = walker->block.codes;
    walker->args = walker->block.args;
    walker->ordinal = info->first_ordinal;
    return true;
}

static bool load_next_block(Walker *walker) {
    for (const BlockInfo *info; (info = skip_unwanted_blocks(walker));) {
        if (ns_of(walker, info->first_ticks) > walker->to_ns)
            return false;
        bool loaded = load_block(walker, info);
        block_cursor_advance(&walker->cursor);
        if (loaded)
            return true;
    }
    return false;
}

static void take_incoming_state(Walker *walker) {
    if (!walker->incoming.frames)
        return;
    thread_state_clear(&walker->state);
    walker->state = walker->incoming;
    walker->incoming = (ThreadState){0};
}

/* Applies the events before the window without giving steps. */
static void enter_window(Walker *walker) {
    OpSet wanted = walker->wanted;
    while (walker->time == walker->block_end && load_next_block(walker)) {
        take_incoming_state(walker);
        walker->wanted = 0;
        while (walker->time != walker->block_end && *walker->time < walker->from_ns)
            walker_apply(walker);
        walker->wanted = wanted;
        walker->stop = walker->time;
    }
    walker->in_window = true;
    walker->shared_depth = 0;
    walker->phase = PHASE_ANNOUNCING;
}

static void close_down_to(Walker *walker, uint32_t depth, StepOrigin origin, int64_t time) {
    walker->shared_depth = depth;
    walker->closing = origin;
    walker->last_ns = MAX(walker->last_ns, time);
    walker->phase = PHASE_CLOSING;
}

static void leave_window(Walker *walker) {
    int64_t end_ns = walker->step.thread->end_ns;
    close_down_to(walker, 0, end_ns > walker->to_ns ? STEP_CLIPPED : STEP_OPEN, MIN(end_ns, walker->to_ns));
}

static void enter_next_block(Walker *walker) {
    if (!load_next_block(walker)) {
        leave_window(walker);
    } else if (!walker->incoming.frames) {
        walker->phase = PHASE_IN_BLOCK;
    } else {
        uint32_t depth = MIN(walker->state.depth, walker->incoming.depth);
        while (depth > 0 && walker->state.frames[depth].ordinal != walker->incoming.frames[depth].ordinal)
            depth--;
        close_down_to(walker, depth, STEP_CUT, walker->last_ns);
    }
}

/* Says whether a step that was not read from the block is wanted. */
static bool make_step(Walker *walker, WireShape shape, StepOrigin origin, uint32_t depth, int64_t time) {
    const Frame *frame = &walker->state.frames[depth];
    Step *step = &walker->step;
    step->time = time;
    step->ordinal = frame->ordinal;
    step->site = frame->site;
    step->code = wire_code(frame->site, shape, shape == SHAPE_BEGIN ? frame->arg_count : 0);
    step->op = walker->site_ops[frame->site];
    step->origin = origin;
    step->depth = depth - 1;
    step->args = frame->args;
    step->frame = frame;
    step->released = NULL;
    return OP_BIT(step->op) & walker->wanted;
}

static bool close_one(Walker *walker) {
    ThreadState *state = &walker->state;
    if (state->depth > walker->shared_depth) {
        Frame *frame = &state->frames[state->depth];
        walker->last_ns = MAX(walker->last_ns, frame->start);
        frame_close(frame, walker->last_ns);
        return make_step(walker, SHAPE_END, walker->closing, state->depth--, walker->last_ns);
    }
    take_incoming_state(walker);
    walker->phase = walker->closing == STEP_CUT ? PHASE_ANNOUNCING : PHASE_DONE;
    return false;
}

static bool announce_one(Walker *walker) {
    if (walker->shared_depth == walker->state.depth) {
        walker->phase = PHASE_IN_BLOCK;
        return false;
    }
    uint32_t depth = ++walker->shared_depth;
    return make_step(walker, SHAPE_BEGIN, STEP_EARLIER, depth, walker->state.frames[depth].start);
}

/* Says whether the block has events to give. */
static bool continue_in_block(Walker *walker) {
    if (walker->time == walker->block_end) {
        walker->phase = PHASE_BETWEEN_BLOCKS;
        return false;
    }
    walker->stop = walker->block_end;
    while (walker->stop != walker->time && walker->stop[-1] > walker->to_ns)
        walker->stop--;
    if (walker->stop == walker->time) {
        leave_window(walker);
        return false;
    }
    walker->last_ns = walker->stop[-1];
    return true;
}

const Step *walker_turn(Walker *walker) {
    for (;;) {
        switch ((Phase)walker->phase) {
        case PHASE_BETWEEN_BLOCKS:
            if (walker->in_window)
                enter_next_block(walker);
            else
                enter_window(walker);
            break;
        case PHASE_CLOSING:
            if (close_one(walker))
                return &walker->step;
            break;
        case PHASE_ANNOUNCING:
            if (announce_one(walker))
                return &walker->step;
            break;
        case PHASE_IN_BLOCK:
            if (continue_in_block(walker))
                return NULL;
            break;
        case PHASE_DONE:
            return NULL;
        }
    }
}

int64_t walker_rest(Walker *walker) {
    if (walker->phase != PHASE_IN_BLOCK || walker->time != walker->block_end)
        return -1;
    walker->phase = PHASE_BETWEEN_BLOCKS;
    walker->time = walker->stop = walker->block_end = NULL;
    bytes_clear(&walker->block.storage);
    const BlockInfo *next = skip_unwanted_blocks(walker);
    bytes_clear(&walker->cursor.buffer);
    return MIN(next ? ns_of(walker, next->first_ticks) : walker->step.thread->end_ns, walker->to_ns);
}

WalkerEvents walker_take_events(Walker *walker) {
    WalkerEvents events = {walker->time, walker->code, (size_t)(walker->stop - walker->time),
                           walker->ordinal};
    thread_state_reserve(&walker->state, walker->state.depth + (uint32_t)events.count);
    walker->time += events.count;
    walker->code += events.count;
    walker->ordinal += events.count;
    return events;
}
