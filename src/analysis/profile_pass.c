#include "analysis/profile_pass.h"

#include "store/vectors.h"
#include "store/walker.h"

#define HOT static inline __attribute__((always_inline))

enum {
    NAMES_THAT_FIT_THE_CACHE = 16384
};

/* Beside each of the walker's frames. A span's end sets each total to what it was at the beginning plus the
 * span's own time, which takes back whatever the same name or path added in between. The sums may wrap. */
typedef struct OpenSpan {
    uint32_t name;
    uint32_t path;
    uint64_t name_base; /* the total, less the time at which the piece's part of the span began */
    uint64_t path_base;
    uint64_t self_base; /* that time, plus the children's */
    uint64_t start;
} OpenSpan;

typedef struct Pass {
    ProfileNames names;
    CallPaths *paths;
    ProfilePart part;
    int64_t window_from_ns;
    OpenSpan *spans;
    uint32_t capacity;
} Pass;

HOT void open_span(const Pass *pass, OpenSpan *span, uint32_t site, int64_t time) {
    span->name = profile_name_of(&pass->names, site);
    span->path = call_paths_child(pass->paths, span[-1].path, span->name);
    span->name_base = (uint64_t)pass->part.by_name.tallies[span->name].total_ns - (uint64_t)time;
    span->path_base = (uint64_t)pass->part.by_path.tallies[span->path].total_ns - (uint64_t)time;
    span->self_base = span->start = (uint64_t)time;
}

HOT void add_time(Tally *tally, uint64_t total_ns, uint64_t self_ns) {
    tally->total_ns = (int64_t)total_ns;
    tally->self_ns = (int64_t)((uint64_t)tally->self_ns + self_ns);
}

HOT void close_span(const Pass *pass, OpenSpan *span, int64_t time) {
    uint64_t self_ns = (uint64_t)time - span->self_base;
    add_time(&pass->part.by_name.tallies[span->name], span->name_base + (uint64_t)time, self_ns);
    add_time(&pass->part.by_path.tallies[span->path], span->path_base + (uint64_t)time, self_ns);
    span[-1].self_base += (uint64_t)time - span->start;
}

HOT void count_in(Tallies tallies, uint32_t number, int64_t dur_ns, size_t bucket) {
    Tally *tally = &tallies.tallies[number];
    tally->count++;
    tally->max_ns = MAX(tally->max_ns, dur_ns);
    tallies.histograms[number < MAX_HISTOGRAMS ? number : 0].counts[bucket]++;
}

HOT void count_span(const Pass *pass, uint32_t name, uint32_t path, int64_t start, int64_t end) {
    int64_t dur_ns = end - MAX(start, pass->window_from_ns);
    size_t bucket = histogram_bucket((uint64_t)dur_ns);
    count_in(pass->part.by_name, name, dur_ns, bucket);
    count_in(pass->part.by_path, path, dur_ns, bucket);
}

static void reserve_spans(Pass *pass, uint32_t depth) {
    if (depth < pass->capacity)
        return;
    pass->capacity = MAX(2 * pass->capacity, depth + 1);
    pass->spans = g_renew(OpenSpan, pass->spans, pass->capacity);
}

/* Fetches the tallies of a block's names side by side, which the loop itself would do one after another. */
static void prefetch_tallies(const Pass *pass, const uint32_t *codes, size_t count) {
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&pass->part.by_name.tallies[profile_name_of(&pass->names, wire_site(codes[i]))], 1,
                           2);
}

VECTOR_CLONES static void tally_events(const Pass *shared, Walker *walker, WalkerEvents events) {
    const Pass pass = *shared;
    Frame *root = walker->state.frames;
    Frame *frame = root + walker->state.depth;
    OpenSpan *span = pass.spans + walker->state.depth;
    for (size_t i = 0; i < events.count; i++) {
        uint32_t code = events.codes[i];
        int64_t time = events.times[i];
        if (wire_shape(code) == SHAPE_BEGIN) {
            frame++;
            frame->start = time;
            frame->site = wire_site(code);
            frame->ordinal = events.first_ordinal + i;
            open_span(&pass, ++span, wire_site(code), time);
        } else if (wire_shape(code) == SHAPE_END) {
            if (G_UNLIKELY(frame == root))
                continue;
            close_span(&pass, span, time);
            count_span(&pass, span->name, span->path, frame->start, time);
            frame--;
            span--;
        } else {
            uint32_t name = profile_name_of(&pass.names, wire_site(code));
            if (name != NAME_NONE)
                count_span(&pass, name, call_paths_child(pass.paths, span->path, name), time, time);
        }
    }
    walker->state.depth = (uint32_t)(frame - root);
}

/* A step at the edge of the piece, or of a damaged stretch. */
static void tally_step(Pass *pass, const Piece *piece, const Step *step, int64_t *last_ns) {
    reserve_spans(pass, step->depth + 1);
    OpenSpan *span = &pass->spans[step->depth + 1];
    gboolean goes_on = step->origin == STEP_CLIPPED && !piece->is_last;
    *last_ns = MAX(*last_ns, step->time + goes_on);
    if (step_shape(step) == SHAPE_BEGIN) {
        open_span(pass, span, step->site, *last_ns);
        return;
    }
    close_span(pass, span, *last_ns);
    if (!goes_on)
        count_span(pass, span->name, span->path, step->frame->start, *last_ns);
}

void profile_tally_piece(const Analysis *analysis, const Profile *profile, const Piece *piece,
                         ProfilePart *part) {
    Pass pass = {profile->names, profile->paths, *part, .window_from_ns = analysis->selection.from_ns};
    reserve_spans(&pass, 0);
    pass.spans[0] = (OpenSpan){.path = PATH_ROOT};
    int64_t last_ns = piece->from_ns;
    g_autoptr(Walker) walker =
        walker_new(analysis->trace, piece->thread, LANE_PROGRAM, piece->from_ns, piece->to_ns, OPS_ALL);
    for (const Step *step; (step = walker_turn(walker)) || walker->time != walker->stop;) {
        if (step) {
            tally_step(&pass, piece, step, &last_ns);
            continue;
        }
        WalkerEvents events = walker_take_events(walker);
        reserve_spans(&pass, walker->state.depth + (uint32_t)events.count);
        if (pass.names.count > NAMES_THAT_FIT_THE_CACHE)
            prefetch_tallies(&pass, events.codes, events.count);
        tally_events(&pass, walker, events);
        last_ns = events.times[events.count - 1];
    }
    g_free(pass.spans);
}
