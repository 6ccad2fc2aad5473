#include "store/cursor.h"

#include "model/search.h"
#include "store/pages.h"

static uint64_t events_loaded;

uint64_t block_cursor_events_loaded(void) {
    return __atomic_load_n(&events_loaded, __ATOMIC_RELAXED);
}

BlockCursor block_cursor(Trace *trace, const TraceThread *thread, Lane lane) {
    return (BlockCursor){
        .trace = trace, .thread = thread, .track = &thread->tracks[lane], .loaded_run = UINT32_MAX};
}

void block_cursor_clear(BlockCursor *cursor) {
    g_clear_pointer(&cursor->infos, g_free);
    bytes_clear(&cursor->buffer);
}

static void report(BlockCursor *cursor, Extent extent, int64_t first_ticks, int64_t last_ticks,
                   uint64_t events) {
    const ClockMap *clock = cursor->track->clock;
    trace_report_damage(cursor->trace, extent.offset,
                        (TraceGap){cursor->thread->id, clock_map_ns(clock, first_ticks),
                                   clock_map_ns(clock, last_ticks), events, NULL});
}

static bool read_infos(BlockCursor *cursor, const Run *run) {
    if (run->block_count == 1 && run->last.count > 0) {
        cursor->infos[0] = run->last;
        return true;
    }
    ByteReader reader = reader_of(&run->blocks);
    if (!run->blocks.data &&
        pages_read_block(cursor->trace, run->extent, &cursor->buffer, &reader) != BLOCK_RUN)
        return false;
    const BlockInfo *previous = &(BlockInfo){0};
    for (uint32_t i = 0; i < run->block_count && !reader.bad; previous = &cursor->infos[i++])
        cursor->infos[i] = block_info_read(&reader, previous);
    return !reader.bad;
}

static void load_run(BlockCursor *cursor, uint32_t index) {
    if (cursor->loaded_run == index)
        return;
    const Run *run = &cursor->track->runs[index];
    cursor->infos = g_renew(BlockInfo, cursor->infos, run->block_count);
    bool intact = read_infos(cursor, run);
    if (!intact)
        report(cursor, run->extent, run->first_ticks, run->last_ticks, run->events);
    cursor->loaded_run = index;
    cursor->loaded_count = intact ? run->block_count : 0;
}

const BlockInfo *block_cursor_peek(BlockCursor *cursor) {
    BlockPosition *position = &cursor->position;
    for (; position->run < cursor->track->run_count; *position = (BlockPosition){.run = position->run + 1}) {
        load_run(cursor, position->run);
        if (position->block < cursor->loaded_count)
            return &cursor->infos[position->block];
    }
    return NULL;
}

void block_cursor_pass(BlockCursor *cursor, int64_t ns) {
    const ClockMap *clock = cursor->track->clock;
    uint32_t runs = (uint32_t)COUNT_EARLY(i, cursor->track->run_count,
                                          clock_map_ns(clock, cursor->track->runs[i].first_ticks) <= ns);
    cursor->position = (BlockPosition){0};
    if (runs == 0)
        return;
    load_run(cursor, runs - 1);
    size_t blocks =
        COUNT_EARLY(i, cursor->loaded_count, clock_map_ns(clock, cursor->infos[i].first_ticks) <= ns);
    cursor->position = (BlockPosition){runs - 1, (uint32_t)blocks};
}

const BlockInfo *block_cursor_back(BlockCursor *cursor) {
    BlockPosition *position = &cursor->position;
    while (position->block == 0) {
        if (position->run == 0)
            return NULL;
        load_run(cursor, --position->run);
        position->block = cursor->loaded_count;
    }
    load_run(cursor, position->run);
    return &cursor->infos[--position->block];
}

void block_cursor_seek(BlockCursor *cursor, int64_t ns) {
    block_cursor_pass(cursor, MAX(ns, 0) - 1);
    for (const BlockInfo *info; (info = block_cursor_back(cursor)) && !info->has_state;)
        continue;
}

void block_cursor_reject(BlockCursor *cursor) {
    const BlockInfo *info = &cursor->infos[cursor->position.block];
    report(cursor, info->extent, info->first_ticks, info->last_ticks, info->count);
}

bool block_cursor_load(BlockCursor *cursor, BlockView *view) {
    const BlockInfo *info = &cursor->infos[cursor->position.block];
    ByteReader payload;
    bool intact = pages_read_block(cursor->trace, info->extent, &cursor->buffer, &payload) == BLOCK_EVENTS &&
                  block_view(payload, view) && view->info.count == info->count &&
                  view->info.first_ticks == info->first_ticks && view->info.last_ticks == info->last_ticks;
    if (!intact)
        block_cursor_reject(cursor);
    __atomic_fetch_add(&events_loaded, info->count, __ATOMIC_RELAXED);
    return intact;
}
