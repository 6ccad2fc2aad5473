#include "model/state.h"

enum {
    FIRST_CAPACITY = 4,
    MOST_HOLDS_TO_SEARCH = 32
};

void thread_state_init(ThreadState *state) {
    *state = (ThreadState){.last_gap = -1};
    thread_state_reserve(state, 0);
    state->frames[0] = (Frame){.site = SITE_ROOT};
}

void thread_state_clear(ThreadState *state) {
    g_free(state->frames);
    g_free(state->holds);
    idmap_clear(&state->hold_index);
    *state = (ThreadState){0};
}

void thread_state_reserve(ThreadState *state, uint32_t depth) {
    if (depth < state->frame_capacity)
        return;
    state->frame_capacity = MAX(MAX(state->frame_capacity * 2, depth + 1), FIRST_CAPACITY);
    state->frames = g_renew(Frame, state->frames, state->frame_capacity);
}

static inline Hold *find_hold(ThreadState *state, uint32_t lock) {
    if (state->hold_index.entries) {
        uint64_t position = idmap_get(&state->hold_index, lock);
        return position ? &state->holds[position - 1] : NULL;
    }
    for (uint32_t i = state->hold_count; i-- > 0;) {
        if (state->holds[i].lock == lock)
            return &state->holds[i];
    }
    return NULL;
}

static __attribute__((noinline)) void index_holds(ThreadState *state) {
    for (uint32_t i = state->hold_index.entries ? state->hold_count - 1 : 0; i < state->hold_count; i++)
        *idmap_at(&state->hold_index, state->holds[i].lock) = i + 1;
}

static inline void add_hold(ThreadState *state, Hold hold) {
    if (G_UNLIKELY(state->hold_count == state->hold_capacity)) {
        state->hold_capacity = MAX(state->hold_capacity * 2, FIRST_CAPACITY);
        state->holds = g_renew(Hold, state->holds, state->hold_capacity);
    }
    state->holds[state->hold_count++] = hold;
    if (G_UNLIKELY(state->hold_count > MOST_HOLDS_TO_SEARCH || state->hold_index.entries))
        index_holds(state);
}

void thread_state_add_hold(ThreadState *state, Hold hold) {
    add_hold(state, hold);
}

static inline void acquire(ThreadState *state, Hold hold) {
    Hold *held = find_hold(state, hold.lock);
    if (!held)
        add_hold(state, hold);
    else if (held->shared && hold.shared && held->start > state->last_gap)
        held->count++;
    else
        *held = hold; /* Another thread released it, or its release was lost. */
}

static inline bool release(ThreadState *state, uint32_t lock, Hold *released) {
    Hold *held = find_hold(state, lock);
    if (!held || --held->count > 0)
        return false;
    if (released)
        *released = *held;
    if (held != &state->holds[--state->hold_count])
        *held = state->holds[state->hold_count];
    if (state->hold_index.entries) {
        *idmap_at(&state->hold_index, held->lock) = (uint64_t)(held - state->holds) + 1;
        *idmap_at(&state->hold_index, lock) = 0;
        if (state->hold_count <= MOST_HOLDS_TO_SEARCH / 2)
            idmap_clear(&state->hold_index);
    }
    return true;
}

bool thread_state_apply_to_holds(ThreadState *state, WireOp op, uint32_t code, int64_t time, const Call *call,
                                 Hold *released) {
    WireShape shape = wire_shape(code);
    if (op == OP_GAP) {
        state->last_gap = time;
        return false;
    }
    if (op == OP_UNLOCK) {
        bool releases = shape == SHAPE_INSTANT
                            ? call->sequence == 0
                            : shape == SHAPE_END && wire_arg_count(code) > 0 && call->result == 0;
        return releases && release(state, call->object, released);
    }
    uint32_t lock = op == OP_COND_WAIT ? (uint32_t)call->detail : call->object;
    if (op == OP_COND_WAIT && shape == SHAPE_BEGIN)
        return release(state, lock, released);
    if (call->sequence != 0)
        acquire(state, (Hold){.lock = lock,
                              .site = wire_site(code),
                              .start = time,
                              .count = 1,
                              .shared = op == OP_READ_LOCK});
    return false;
}

uint8_t *site_ops_new(void) {
    uint8_t *ops = g_malloc0(WIRE_MAX_SITES);
#define X(name, op, text) ops[SITE_##name] = OP_##op;
    WIRE_BUILTIN_SITES(X)
#undef X
    return ops;
}
