#include "store/index.h"

#include "model/state.h"

void track_id_put(Bytes *out, TrackId track) {
    bytes_put_unsigned(out, track.thread);
    bytes_put_unsigned(out, track.lane);
    bytes_put_unsigned(out, track.clock);
}

TrackId track_id_read(ByteReader *reader) {
    TrackId track;
    track.thread = (uint32_t)read_at_most(reader, UINT32_MAX);
    track.lane = (uint16_t)read_at_most(reader, UINT16_MAX);
    track.clock = (uint16_t)read_at_most(reader, UINT16_MAX);
    return track;
}

void extent_put(Bytes *out, Extent extent) {
    bytes_put_unsigned(out, extent.offset);
    bytes_put_unsigned(out, extent.size);
}

Extent extent_read(ByteReader *reader) {
    Extent extent;
    extent.offset = read_at_most(reader, INT64_MAX);
    extent.size = read_at_most(reader, MAX_BLOCK_BYTES + BLOCK_HEADER_BYTES);
    return extent;
}

void block_info_put(Bytes *out, const BlockInfo *info, const BlockInfo *previous) {
    extent_put(out, (Extent){info->extent.offset - previous->extent.offset, info->extent.size});
    bytes_put_unsigned(out, info->first_ordinal - previous->first_ordinal - previous->count);
    bytes_put_unsigned(out, (uint64_t)(info->first_ticks - previous->last_ticks));
    bytes_put_unsigned(out, (uint64_t)(info->last_ticks - info->first_ticks));
    bytes_put_unsigned(out, info->ops ^ previous->ops);
    bytes_put_unsigned(out, info->count);
    bytes_put_unsigned(out, (uint64_t)info->lowest_depth << 1 | info->has_state);
}

static int64_t read_ticks_after(ByteReader *reader, int64_t ticks) {
    return ticks + (int64_t)read_at_most(reader, (uint64_t)(MAX_TICKS - ticks));
}

BlockInfo block_info_read(ByteReader *reader, const BlockInfo *previous) {
    BlockInfo info = {.extent = extent_read(reader)};
    info.extent.offset += previous->extent.offset;
    info.first_ordinal = previous->first_ordinal + previous->count + read_unsigned(reader);
    info.first_ticks = read_ticks_after(reader, previous->last_ticks);
    info.last_ticks = read_ticks_after(reader, info.first_ticks);
    info.ops = previous->ops ^ read_unsigned(reader);
    info.count = (uint32_t)read_at_most(reader, MAX_BLOCK_EVENTS);
    uint64_t depth_and_state = read_at_most(reader, MAX_SPAN_DEPTH << 1 | 1);
    info.lowest_depth = (uint32_t)(depth_and_state >> 1);
    info.has_state = depth_and_state & 1;
    reader->bad |= info.count == 0;
    return info;
}

void run_add(Run *run, const BlockInfo *info) {
    if (run->block_count++ == 0)
        run->first_ticks = info->first_ticks;
    block_info_put(&run->blocks, info, &run->last);
    run->last = *info;
    run->last_ticks = info->last_ticks;
    run->events += info->count;
}

void run_put(Bytes *out, const Run *run) {
    track_id_put(out, run->track);
    extent_put(out, run->extent);
    bytes_put_unsigned(out, run->block_count);
    bytes_put_unsigned(out, run->events);
    bytes_put_unsigned(out, (uint64_t)run->first_ticks);
    bytes_put_unsigned(out, (uint64_t)(run->last_ticks - run->first_ticks));
}

Run run_read(ByteReader *reader) {
    Run run = {.track = track_id_read(reader)};
    run.extent = extent_read(reader);
    run.block_count = (uint32_t)read_at_most(reader, MAX_RUN_BLOCKS);
    run.events = read_at_most(reader, (uint64_t)MAX_RUN_BLOCKS * MAX_BLOCK_EVENTS);
    run.first_ticks = read_ticks_after(reader, 0);
    run.last_ticks = read_ticks_after(reader, run.first_ticks);
    return run;
}
