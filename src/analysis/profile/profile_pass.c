/* Nothing predicts how spans nest, so a block's events are first paired into spans without a branch. A second
 * loop then tallies the spans in the order in which they began, and can fetch their tallies ahead.
 *
 * In that order, recursion needs only a mark in each tally: the time up to which its total is already
 * covered. A worker lays its pieces end to end on a clock of its own, so that marks never need clearing.
 */
#include "analysis/profile/profile_pass.h"

#include "store/vectors.h"
#include "store/walker.h"

#define HOT static inline __attribute__((always_inline))

/* The mark of a tally with a span that is still open. */
#define COVERED_FOR_NOW UINT64_MAX

enum {
    NAMES_THAT_FIT_THE_CACHE = 16384,
    FETCH_AHEAD = 16,
    REMEMBERED_LEAVES = 128
};

typedef struct Span {
    int64_t start;
    int64_t end;
    uint64_t self_ns;
    uint32_t parent;
    uint32_t event; /* its BEGIN's place in the block */
} Span;

typedef struct SpanKey {
    uint32_t name;
    uint32_t path;
} SpanKey;

/* Which of its tallies an open span is the outermost of. */
typedef struct OpenSpan {
    int64_t tallied_from;
    bool leads_name;
    bool leads_path;
} OpenSpan;

/* `spans` and `keys` begin with the open spans, at their depths, and go on with those that begin in the
 * block. */
typedef struct Pass {
    ProfileNames names;
    CallPaths *paths;
    Tallies by_name; /* empty where the paths alone are tallied */
    Tallies by_path;
    int64_t window_from_ns;
    uint64_t to_worker_clock;
    int64_t now;
    Span *spans;
    SpanKey *keys;
    uint32_t *stack; /* the span at each depth */
    OpenSpan *open;
    size_t capacity;
} Pass;

static void reserve_spans(Pass *pass, size_t count) {
    if (count <= pass->capacity)
        return;
    pass->capacity = MAX(2 * pass->capacity, count);
    pass->spans = g_renew(Span, pass->spans, pass->capacity);
    pass->keys = g_renew(SpanKey, pass->keys, pass->capacity);
    pass->stack = g_renew(uint32_t, pass->stack, pass->capacity);
    pass->open = g_renew(OpenSpan, pass->open, pass->capacity);
}

/* A hostile trace can make a sum wrap, which is wrong but harmless. */
HOT void add_ns(int64_t *sum_ns, uint64_t ns) {
    *sum_ns = (int64_t)((uint64_t)*sum_ns + ns);
}

HOT void count_in(Tallies tallies, uint32_t number, int64_t dur_ns) {
    Tally *tally = &tallies.tallies[number];
    tally->count++;
    tally->max_ns = MAX(tally->max_ns, dur_ns);
    tallies.histograms[number & -(uint32_t)(number < MAX_HISTOGRAMS)]
        .counts[histogram_bucket((uint64_t)dur_ns)]++;
}

HOT void add_whole_span(const Pass *pass, Tallies tallies, uint32_t number, Span span) {
    Tally *tally = &tallies.tallies[number];
    uint64_t from = MAX((uint64_t)span.start + pass->to_worker_clock, tally->covered_until);
    tally->covered_until = MAX((uint64_t)span.end + pass->to_worker_clock, from);
    add_ns(&tally->total_ns, tally->covered_until - from);
    count_in(tallies, number, span.end - span.start);
    add_ns(&tally->self_ns, span.self_ns);
}

HOT void add_to_both(const Pass *pass, SpanKey key, Span span) {
    add_whole_span(pass, pass->by_path, key.path, span);
    if (pass->by_name.tallies)
        add_whole_span(pass, pass->by_name, key.name, span);
}

HOT bool take_lead(Tally *tally) {
    bool leads = tally->covered_until != COVERED_FOR_NOW;
    tally->covered_until = COVERED_FOR_NOW;
    return leads;
}

/* The span at `depth` outlasts the block in which it begins, or began before. */
HOT void keep_open(Pass *pass, uint32_t depth, int64_t tallied_from) {
    SpanKey key = pass->keys[depth];
    pass->stack[depth] = depth;
    pass->open[depth] =
        (OpenSpan){tallied_from, pass->by_name.tallies && take_lead(&pass->by_name.tallies[key.name]),
                   take_lead(&pass->by_path.tallies[key.path])};
}

HOT void close_in(const Pass *pass, Tallies tallies, uint32_t number, uint32_t depth, bool leads,
                  bool counts) {
    const Span *span = &pass->spans[depth];
    Tally *tally = &tallies.tallies[number];
    add_ns(&tally->self_ns, span->self_ns);
    if (leads) {
        add_ns(&tally->total_ns, (uint64_t)(span->end - pass->open[depth].tallied_from));
        tally->covered_until = (uint64_t)span->end + pass->to_worker_clock;
    }
    if (counts)
        count_in(tallies, number, span->end - MAX(span->start, pass->window_from_ns));
}

HOT void close_open_span(const Pass *pass, uint32_t depth, bool counts) {
    if (pass->by_name.tallies)
        close_in(pass, pass->by_name, pass->keys[depth].name, depth, pass->open[depth].leads_name, counts);
    close_in(pass, pass->by_path, pass->keys[depth].path, depth, pass->open[depth].leads_path, counts);
}

/* Adds a span for each BEGIN and INSTANT, and returns where they stop. Every event writes the next free span
 * and the free level of the stack, which only those two go on to use. */
VECTOR_CLONES static uint32_t pair_events(const Pass *pass, WalkerEvents events, uint32_t *depth) {
    Span *spans = pass->spans;
    uint32_t *stack = pass->stack;
    size_t level = *depth;
    size_t added = level + 1;
    int64_t now = pass->now;
    for (uint32_t i = 0; i < events.count; i++) {
        int64_t time = events.times[i];
        WireShape shape = wire_shape(events.codes[i]);
        uint32_t current = stack[level];
        spans[current].self_ns += (uint64_t)(time - now);
        spans[current].end = now = time;
        spans[added] = (Span){.start = time, .end = time, .parent = current, .event = i};
        stack[level + 1] = (uint32_t)added;
        level += (size_t)(shape == SHAPE_BEGIN) - ((shape == SHAPE_END) & (level > 0));
        added += shape != SHAPE_END;
    }
    *depth = (uint32_t)level;
    return (uint32_t)added;
}

VECTOR_CLONES static void find_keys(const Pass *shared, const uint32_t *codes, uint32_t first,
                                    uint32_t stop) {
    const Pass pass = *shared;
    for (uint32_t i = first; i < stop; i++)
        pass.keys[i].name = profile_name_of(&pass.names, wire_site(codes[pass.spans[i].event]));
    for (uint32_t i = first; i < stop; i++) {
        uint32_t parent = pass.keys[pass.spans[i].parent].path;
        pass.keys[i].path = pass.keys[i].name == NAME_NONE
                                ? PATH_UNLISTED
                                : call_paths_child(pass.paths, parent, pass.keys[i].name);
    }
}

VECTOR_CLONES static void add_whole_spans(const Pass *shared, uint32_t first, uint32_t stop) {
    const Pass pass = *shared;
    uint32_t fetch_until = pass.names.count > NAMES_THAT_FIT_THE_CACHE ? stop : 0;
    for (uint32_t i = first; i < stop; i++) {
        if (i + FETCH_AHEAD < fetch_until) {
            const Tally *ahead = &pass.by_name.tallies[pass.keys[i + FETCH_AHEAD].name];
            __builtin_prefetch(&ahead->count, 1);
            __builtin_prefetch(&ahead->covered_until, 1);
        }
        SpanKey key = pass.keys[i];
        if (key.name == NAME_NONE)
            continue;
        add_to_both(&pass, key, pass.spans[i]);
    }
}

/* Moves a span that outlasts its block down to its depth. */
HOT void keep_span(Pass *pass, ThreadState *state, WalkerEvents events, uint32_t index) {
    Span span = pass->spans[++state->depth] = pass->spans[index];
    pass->keys[state->depth] = pass->keys[index];
    keep_open(pass, state->depth, span.start);
    state->frames[state->depth] = (Frame){.start = span.start,
                                          .ordinal = events.first_ordinal + span.event,
                                          .site = wire_site(events.codes[span.event])};
}

static void tally_nested(Pass *pass, ThreadState *state, WalkerEvents events) {
    if (events.count == 0)
        return;
    uint32_t depth = state->depth;
    uint32_t first = depth + 1;
    reserve_spans(pass, first + events.count + 1);
    uint32_t stop = pair_events(pass, events, &depth);
    pass->now = events.times[events.count - 1];
    find_keys(pass, events.codes, first, stop);

    for (; state->depth > depth || pass->stack[state->depth] != state->depth; state->depth--)
        close_open_span(pass, state->depth, true);
    while (state->depth < depth) {
        uint32_t index = pass->stack[state->depth + 1];
        add_whole_spans(pass, first, index);
        keep_span(pass, state, events, index);
        first = index + 1;
    }
    add_whole_spans(pass, first, stop);
}

/* Tallies spans for as long as they have nothing inside them, as in a busy inner loop, and so need no
 * pairing. Returns how many events that took. */
VECTOR_CLONES static size_t tally_leaves(Pass *shared, uint32_t depth, WalkerEvents events) {
    const Pass pass = *shared;
    uint32_t parent = pass.keys[depth].path;
    uint32_t known_codes[REMEMBERED_LEAVES] = {0};
    SpanKey known_keys[REMEMBERED_LEAVES] = {0};
    int64_t leaves_ns = 0;
    size_t i = 0;
    for (; i + 1 < events.count && wire_shape(events.codes[i]) == SHAPE_BEGIN &&
           wire_shape(events.codes[i + 1]) == SHAPE_END;
         i += 2) {
        uint32_t code = events.codes[i];
        size_t slot = wire_site(code) % REMEMBERED_LEAVES;
        if (G_UNLIKELY(known_codes[slot] != code)) {
            uint32_t name = profile_name_of(&pass.names, wire_site(code));
            known_codes[slot] = code;
            known_keys[slot] = (SpanKey){name, call_paths_child(pass.paths, parent, name)};
        }
        int64_t dur_ns = events.times[i + 1] - events.times[i];
        add_to_both(
            &pass, known_keys[slot],
            (Span){.start = events.times[i], .end = events.times[i + 1], .self_ns = (uint64_t)dur_ns});
        leaves_ns += dur_ns;
    }
    shared->now = i > 0 ? events.times[i - 1] : pass.now;
    pass.spans[depth].self_ns += (uint64_t)(shared->now - pass.now - leaves_ns);
    return i;
}

/* Splits the first `count` events off. */
static WalkerEvents take_first(WalkerEvents *events, size_t count) {
    WalkerEvents first = {events->times, events->codes, count, events->first_ordinal};
    *events = (WalkerEvents){first.times + count, first.codes + count, events->count - count,
                             first.first_ordinal + count};
    return first;
}

static void tally_events(Pass *pass, ThreadState *state, WalkerEvents events) {
    tally_nested(pass, state, take_first(&events, wire_shape(events.codes[0]) == SHAPE_END));
    take_first(&events, tally_leaves(pass, state->depth, events));
    tally_nested(pass, state, events);
}

/* A step at the edge of the piece, or of a damaged stretch. */
static void tally_step(Pass *pass, const Piece *piece, const Step *step) {
    uint32_t depth = step->depth + 1;
    bool begins = step_shape(step) == SHAPE_BEGIN;
    bool goes_on = step->origin == STEP_CLIPPED && !piece->is_last;
    int64_t time = MAX(pass->now, step->time + goes_on);
    reserve_spans(pass, depth + 1);
    pass->spans[depth - begins].self_ns += (uint64_t)(time - pass->now);
    pass->now = time;
    if (begins) {
        uint32_t name = profile_name_of(&pass->names, step->site);
        pass->spans[depth] = (Span){.start = step->time};
        pass->keys[depth] = (SpanKey){name, call_paths_child(pass->paths, pass->keys[depth - 1].path, name)};
        keep_open(pass, depth, time);
    } else {
        pass->spans[depth].end = time;
        close_open_span(pass, depth, !goes_on);
    }
}

void profile_tally_piece(const Analysis *analysis, const Profile *profile, const Piece *piece,
                         ProfilePart *part) {
    Pass pass = {profile->names,
                 profile->paths,
                 part->by_name,
                 part->by_path,
                 analysis->selection.from_ns,
                 .to_worker_clock = part->elapsed_ns - (uint64_t)piece->from_ns,
                 .now = piece->from_ns};
    reserve_spans(&pass, 1);
    pass.stack[0] = 0;
    pass.spans[0] = (Span){0};
    pass.keys[0] = (SpanKey){.path = PATH_ROOT};
    g_autoptr(Walker) walker =
        walker_new(analysis->trace, piece->thread, LANE_PROGRAM, piece->from_ns, piece->to_ns, OPS_ALL);
    walker_skip_args(walker);
    for (const Step *step; (step = walker_turn(walker)) || walker->time != walker->stop;) {
        if (step)
            tally_step(&pass, piece, step);
        else
            tally_events(&pass, &walker->state, walker_take_events(walker));
    }
    part->elapsed_ns += (uint64_t)(pass.now - piece->from_ns);
    g_free(pass.spans);
    g_free(pass.keys);
    g_free(pass.stack);
    g_free(pass.open);
}
