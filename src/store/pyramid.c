#include "store/pyramid.h"

#include "store/walker.h"

#include <unistd.h>

enum {
    MOST_CACHED_BYTES = 96 << 20,
    FINE_LAYERS = 2, /* whose levels are the first to leave the cache */
    USUAL_HEAD_BYTES = 256,
    LONGEST_HEAD_BYTES = 4096
};

_Static_assert(MAX_RUN_BLOCKS <= 1 << 2 * (PYRAMID_LAYERS - 1), "a run's tree must have one root");

struct Pyramid {
    Trace *trace;
    IdMap runs; /* a thread's id, above a run's -> PyramidRun */
    size_t bytes;
};

Pyramid *pyramid_new(Trace *trace) {
    Pyramid *pyramid = g_new0(Pyramid, 1);
    pyramid->trace = trace;
    return pyramid;
}

/* Returns the bytes that it freed. */
static size_t drop_levels(PyramidRun *run, uint32_t layers) {
    size_t bytes = 0;
    for (uint32_t layer = 0; layer < layers; layer++) {
        for (uint32_t i = 0; i < run->counts[layer]; i++) {
            PyramidNode *node = &run->layers[layer][i];
            bytes += node->level_count * sizeof(Level);
            g_clear_pointer(&node->levels, g_free);
            node->level_count = 0;
            node->has_levels = false;
        }
    }
    return bytes;
}

static void free_run(void *data) {
    PyramidRun *run = data;
    drop_levels(run, PYRAMID_LAYERS);
    for (uint32_t layer = 0; layer <= run->top; layer++)
        g_free(run->layers[layer]);
    g_free(run);
}

void pyramid_free(Pyramid *pyramid) {
    idmap_clear_full(&pyramid->runs, free_run);
    g_free(pyramid);
}

static void trim_cache(Pyramid *pyramid) {
    if (pyramid->bytes <= MOST_CACHED_BYTES)
        return;
    for (size_t i = 0; i <= pyramid->runs.mask; i++) {
        const IdMapEntry *entry = &pyramid->runs.entries[i];
        if (entry->inverted_key)
            pyramid->bytes -= drop_levels((PyramidRun *)(uintptr_t)entry->value, FINE_LAYERS);
    }
    if (pyramid->bytes > MOST_CACHED_BYTES / 4 * 3) {
        idmap_clear_full(&pyramid->runs, free_run);
        *pyramid = (Pyramid){.trace = pyramid->trace};
    }
}

PyramidReader pyramid_reader(Pyramid *pyramid, const TraceThread *thread) {
    return (PyramidReader){.pyramid = pyramid,
                           .cursor = block_cursor(pyramid->trace, thread, LANE_PROGRAM),
                           .run_count = thread->tracks[LANE_PROGRAM].run_count};
}

void pyramid_reader_clear(PyramidReader *reader) {
    block_cursor_clear(&reader->cursor);
    bytes_clear(&reader->scratch);
    bytes_clear(&reader->block.storage);
}

static int64_t ns_of(const PyramidReader *reader, int64_t ticks) {
    return clock_map_ns(reader->cursor.track->clock, ticks);
}

int64_t pyramid_run_end_ns(const PyramidReader *reader, uint32_t index) {
    return ns_of(reader, reader->cursor.track->runs[index].last_ticks);
}

static const BlockInfo *go_to(PyramidReader *reader, uint32_t run, uint32_t block) {
    reader->cursor.position = (BlockPosition){run, block};
    const BlockInfo *info = block_cursor_peek(&reader->cursor);
    return reader->cursor.position.run == run ? info : NULL;
}

static void add_layer(PyramidRun *run) {
    const PyramidNode *below = run->layers[run->top];
    uint32_t below_count = run->counts[run->top++];
    run->counts[run->top] = (below_count + PYRAMID_FAN_OUT - 1) / PYRAMID_FAN_OUT;
    run->layers[run->top] = g_new(PyramidNode, run->counts[run->top]);
    for (uint32_t i = 0; i < below_count; i++) {
        PyramidNode *parent = &run->layers[run->top][i / PYRAMID_FAN_OUT];
        if (i % PYRAMID_FAN_OUT == 0)
            *parent = (PyramidNode){.from_ns = below[i].from_ns, .lowest_depth = SUMMARY_DEPTHS};
        parent->to_ns = below[i].to_ns;
        parent->ops |= below[i].ops;
        parent->events += below[i].events;
        parent->lowest_depth = MIN(parent->lowest_depth, below[i].lowest_depth);
    }
}

static size_t bytes_of_tree(const PyramidRun *run) {
    return sizeof *run + run->counts[0] * sizeof(PyramidNode) * 4 / 3;
}

static PyramidRun *build_run(PyramidReader *reader, uint32_t index) {
    const BlockInfo *infos = go_to(reader, index, 0);
    if (!infos)
        return NULL;
    PyramidRun *run = g_new0(PyramidRun, 1);
    run->index = index;
    run->counts[0] = MIN(reader->cursor.loaded_count, MAX_RUN_BLOCKS);
    run->layers[0] = g_new(PyramidNode, run->counts[0]);
    int64_t from_ns = index > 0 ? pyramid_run_end_ns(reader, index - 1) : ns_of(reader, infos->first_ticks);
    for (uint32_t i = 0; i < run->counts[0]; from_ns = run->layers[0][i++].to_ns)
        run->layers[0][i] =
            (PyramidNode){.from_ns = from_ns,
                          .to_ns = MAX(ns_of(reader, infos[i].last_ticks), from_ns),
                          .ops = infos[i].ops,
                          .events = infos[i].count,
                          .lowest_depth = (uint8_t)MIN(infos[i].lowest_depth, SUMMARY_DEPTHS)};
    while (run->counts[run->top] > 1)
        add_layer(run);
    reader->pyramid->bytes += bytes_of_tree(run);
    return run;
}

/* A run that has grown keeps the levels of the blocks that it had. Frees `shorter`. */
static void take_over(Pyramid *pyramid, PyramidRun *run, PyramidRun *shorter) {
    for (uint32_t i = 0; i < MIN(shorter->counts[0], run->counts[0]); i++) {
        PyramidNode *from = &shorter->layers[0][i], *to = &run->layers[0][i];
        to->levels = g_steal_pointer(&from->levels);
        to->level_count = from->level_count;
        to->has_levels = from->has_levels;
        from->level_count = 0;
    }
    pyramid->bytes -= drop_levels(shorter, PYRAMID_LAYERS) + bytes_of_tree(shorter);
    free_run(shorter);
}

PyramidRun *pyramid_run(PyramidReader *reader, uint32_t index) {
    Pyramid *pyramid = reader->pyramid;
    uint64_t key = (uint64_t)reader->cursor.thread->id << 32 | index;
    trim_cache(pyramid);
    PyramidRun *known = idmap_get_pointer(&pyramid->runs, key);
    uint32_t block_count = reader->cursor.track->runs[index].block_count;
    if (known && known->block_count == block_count)
        return known;
    PyramidRun *run = build_run(reader, index);
    if (!run)
        return NULL;
    run->block_count = block_count;
    if (known)
        take_over(pyramid, run, known);
    idmap_set_pointer(&pyramid->runs, key, run);
    return run;
}

static bool read_open_spans(PyramidReader *reader, const BlockView *view) {
    ThreadState state;
    thread_state_init(&state);
    bool intact = block_read_state(view, &state);
    reader->depth = intact ? state.depth : 0;
    for (uint32_t i = 0; i < MIN(reader->depth, SUMMARY_DEPTHS); i++)
        reader->open[i] = (OpenSpan){ns_of(reader, state.frames[i + 1].start), state.frames[i + 1].site};
    thread_state_clear(&state);
    return intact;
}

/* For a block that stores no state. */
static void walk_to_open_spans(PyramidReader *reader, const BlockInfo *info) {
    int64_t ns = ns_of(reader, info->first_ticks);
    g_autoptr(Walker) walker =
        walker_new(reader->pyramid->trace, reader->cursor.thread, LANE_PROGRAM, ns, ns, OPS_ALL);
    reader->depth = 0;
    for (const Step *step; (step = walker_next(walker));) {
        if (step->origin != STEP_EARLIER && (step->origin > STEP_CUT || step->ordinal >= info->first_ordinal))
            break;
        reader->depth = step->depth + (step_shape(step) == SHAPE_BEGIN);
        if (step_shape(step) == SHAPE_BEGIN && step->depth < SUMMARY_DEPTHS)
            reader->open[step->depth] = (OpenSpan){step->time, step->site};
    }
}

bool pyramid_decode(PyramidReader *reader, const PyramidRun *run, uint32_t leaf) {
    const BlockInfo *info = go_to(reader, run->index, leaf);
    BlockView view;
    if (!info || info->count != run->layers[0][leaf].events || !block_cursor_load(&reader->cursor, &view))
        return false;
    if (!block_decode(&view, &reader->block, &reader->scratch) ||
        (info->has_state && !read_open_spans(reader, &view))) {
        block_cursor_reject(&reader->cursor);
        return false;
    }
    if (!info->has_state)
        walk_to_open_spans(reader, info);
    clock_map_convert(reader->cursor.track->clock, reader->block.times, info->count);
    return true;
}

typedef struct Levels {
    uint32_t count;
    Level at[SUMMARY_DEPTHS];
} Levels;

static void add_level(Levels *levels, uint32_t depth, Level part) {
    while (levels->count <= depth)
        levels->at[levels->count++] = (Level){.longest_ns = -1};
    Level *level = &levels->at[depth];
    level->busy_ns += part.busy_ns;
    level->begun += part.begun;
    if (part.longest_ns > level->longest_ns) {
        level->longest_ns = part.longest_ns;
        level->site = part.site;
    }
}

/* Reads no more than the head of the block, which is a hundredth of it. The checksum covers the whole and so
 * cannot be verified, but the head must agree with the index. */
static bool read_head(PyramidReader *reader, const BlockInfo *info, size_t most_bytes, ByteReader *summary,
                      uint64_t *depth) {
    reader->scratch.size = 0;
    ssize_t size = pread(reader->pyramid->trace->fd, bytes_reserve(&reader->scratch, most_bytes), most_bytes,
                         (off_t)(info->extent.offset + BLOCK_HEADER_BYTES));
    reader->scratch.size = (size_t)MAX(size, 0);
    ByteReader head = reader_of(&reader->scratch);
    track_id_read(&head);
    BlockInfo own = block_info_read(&head, &(BlockInfo){0});
    *summary = read_sized(&head);
    read_unsigned(&head); /* the size of the state, which begins with its depth */
    *depth = read_unsigned(&head);
    return !head.bad && own.count == info->count && own.first_ticks == info->first_ticks &&
           own.last_ticks == info->last_ticks;
}

static bool levels_from_head(PyramidReader *reader, const BlockInfo *info, const PyramidNode *leaf,
                             Levels *levels) {
    ByteReader summary;
    uint64_t depth;
    if (!info->has_state || info->count < FEWEST_EVENTS_TO_SUMMARISE ||
        (!read_head(reader, info, USUAL_HEAD_BYTES, &summary, &depth) &&
         !read_head(reader, info, LONGEST_HEAD_BYTES, &summary, &depth)))
        return false;
    int64_t first_ns = CLAMP(ns_of(reader, info->first_ticks), leaf->from_ns, leaf->to_ns);
    uint64_t ticks = (uint64_t)(info->last_ticks - info->first_ticks);
    float tick_ns = (float)(leaf->to_ns - first_ns) / (float)MAX(ticks, 1);
    for (uint32_t i = 0; i < SUMMARY_DEPTHS && summary.at < summary.end && !summary.bad; i++) {
        uint32_t count = (uint32_t)read_at_most(&summary, MAX_BLOCK_EVENTS + 1);
        float before_ns = i < depth ? (float)(first_ns - leaf->from_ns) : 0;
        Level level = {.begun = count - (count > 0 && i < depth)};
        level.busy_ns = (float)read_at_most(&summary, ticks) * tick_ns + before_ns;
        level.longest_ns = (float)read_at_most(&summary, ticks) * tick_ns;
        level.site = (uint32_t)read_at_most(&summary, WIRE_MAX_SITES - 1);
        add_level(levels, i, level);
    }
    if (summary.bad)
        levels->count = 0;
    return !summary.bad;
}

static void add_span(Levels *levels, const PyramidReader *reader, const PyramidNode *leaf, uint32_t depth,
                     int64_t end_ns) {
    if (depth >= SUMMARY_DEPTHS)
        return;
    float ns = (float)(end_ns - MAX(reader->open[depth].start_ns, leaf->from_ns));
    add_level(levels, depth, (Level){ns, ns, reader->open[depth].site, 0});
}

static void levels_from_events(PyramidReader *reader, const PyramidNode *leaf, Levels *levels) {
    uint32_t depth = reader->depth;
    for (uint32_t i = 0; i < leaf->events; i++) {
        uint32_t code = reader->block.codes[i];
        if (wire_shape(code) == SHAPE_END && depth > 0) {
            add_span(levels, reader, leaf, --depth, reader->block.times[i]);
        } else if (wire_shape(code) == SHAPE_BEGIN && depth++ < SUMMARY_DEPTHS) {
            reader->open[depth - 1] = (OpenSpan){reader->block.times[i], wire_site(code)};
            add_level(levels, depth - 1, (Level){.site = wire_site(code), .begun = 1});
        }
    }
    while (depth > 0)
        add_span(levels, reader, leaf, --depth, leaf->to_ns);
}

const PyramidNode *pyramid_summarise(PyramidReader *reader, PyramidRun *run, uint32_t layer, uint32_t index) {
    PyramidNode *node = &run->layers[layer][index];
    if (node->has_levels)
        return node;
    Levels levels;
    levels.count = 0;
    if (layer == 0) {
        const BlockInfo *info = go_to(reader, run->index, index);
        if (info && !levels_from_head(reader, info, node, &levels) && pyramid_decode(reader, run, index))
            levels_from_events(reader, node, &levels);
    }
    for (uint32_t i = index * PYRAMID_FAN_OUT; layer > 0 && i < pyramid_children_end(run, layer, index);
         i++) {
        const PyramidNode *child = pyramid_summarise(reader, run, layer - 1, i);
        for (uint32_t depth = 0; depth < child->level_count; depth++)
            add_level(&levels, depth, child->levels[depth]);
    }
    node->levels = g_memdup2(levels.at, levels.count * sizeof(Level));
    node->level_count = (uint8_t)levels.count;
    node->has_levels = true;
    reader->pyramid->bytes += levels.count * sizeof(Level);
    return node;
}
