#include "store/framing.h"

#include <unistd.h>
#include <xxhash.h>

enum {
    TYPE_BITS = 4,
    PEEK_BYTES = 128,
    SEARCH_BYTES = 64 * 1024
};

typedef struct BlockHeader {
    uint32_t sync;
    uint32_t size_and_type;
    uint32_t checksum;
} BlockHeader;

G_STATIC_ASSERT(sizeof(BlockHeader) == BLOCK_HEADER_BYTES);

static uint32_t checksum(const uint8_t *payload, uint32_t size_and_type) {
    return (uint32_t)XXH3_64bits(payload, size_and_type >> TYPE_BITS) ^ size_and_type;
}

size_t block_begin(Bytes *out) {
    bytes_put(out, &(BlockHeader){0}, sizeof(BlockHeader));
    return out->size - sizeof(BlockHeader);
}

void block_end(Bytes *out, size_t start, BlockType type) {
    size_t size = out->size - start - sizeof(BlockHeader);
    g_assert(size <= MAX_BLOCK_BYTES);
    BlockHeader header = {.sync = BLOCK_SYNC, .size_and_type = (uint32_t)size << TYPE_BITS | type};
    header.checksum = checksum(out->data + start + sizeof header, header.size_and_type);
    memcpy(out->data + start, &header, sizeof header);
}

static bool read_exactly(int fd, void *data, Extent extent) {
    return pread(fd, data, extent.size, (off_t)extent.offset) == (ssize_t)extent.size;
}

BlockType block_verify(Bytes *buffer, ByteReader *payload) {
    BlockHeader header;
    if (buffer->size < sizeof header)
        return BLOCK_NONE;
    memset(buffer->data + buffer->size, 0, BYTES_SLACK);
    memcpy(&header, buffer->data, sizeof header);
    *payload = reader_of(buffer);
    payload->at += sizeof header;
    bool intact = header.sync == BLOCK_SYNC &&
                  header.size_and_type >> TYPE_BITS == buffer->size - sizeof header &&
                  header.checksum == checksum(payload->at, header.size_and_type);
    return intact ? (BlockType)(header.size_and_type & ((1 << TYPE_BITS) - 1)) : BLOCK_NONE;
}

BlockType block_read(int fd, Extent extent, Bytes *buffer, ByteReader *payload) {
    buffer->size = 0;
    if (extent.size > sizeof(BlockHeader) + MAX_BLOCK_BYTES ||
        !read_exactly(fd, bytes_reserve(buffer, extent.size), extent))
        return BLOCK_NONE;
    buffer->size = extent.size;
    return block_verify(buffer, payload);
}

BlockType block_peek(int fd, uint64_t offset, uint64_t file_size, Bytes *buffer, ByteReader *start,
                     Extent *found) {
    BlockHeader header;
    buffer->size = 0;
    if (offset + PEEK_BYTES > file_size ||
        !read_exactly(fd, bytes_reserve(buffer, PEEK_BYTES), (Extent){offset, PEEK_BYTES}))
        return BLOCK_NONE;
    memcpy(&header, buffer->data, sizeof header);
    *found = (Extent){offset, sizeof header + (header.size_and_type >> TYPE_BITS)};
    buffer->size = MIN(PEEK_BYTES, found->size);
    *start = reader_of(buffer);
    start->at += sizeof header;
    bool is_whole = header.sync == BLOCK_SYNC && found->size <= file_size - offset;
    return is_whole ? (BlockType)(header.size_and_type & ((1 << TYPE_BITS) - 1)) : BLOCK_NONE;
}

/* The next place that starts like a block, or the end of the file. */
static uint64_t find_sync(int fd, uint64_t offset, uint64_t file_size, Bytes *buffer) {
    const uint32_t sync = BLOCK_SYNC;
    buffer->size = 0;
    uint8_t *window = bytes_reserve(buffer, SEARCH_BYTES);
    for (; offset + sizeof(BlockHeader) <= file_size; offset += SEARCH_BYTES - sizeof sync) {
        Extent extent = {offset, MIN(SEARCH_BYTES, file_size - offset)};
        const uint8_t *found =
            read_exactly(fd, window, extent) ? memmem(window, extent.size, &sync, sizeof sync) : NULL;
        if (found)
            return offset + (uint64_t)(found - window);
    }
    return file_size;
}

BlockType block_find(int fd, uint64_t offset, uint64_t file_size, Bytes *buffer, ByteReader *payload,
                     Extent *found) {
    BlockHeader header;
    for (; offset + sizeof header <= file_size; offset = find_sync(fd, offset + 1, file_size, buffer)) {
        if (!read_exactly(fd, &header, (Extent){offset, sizeof header}) || header.sync != BLOCK_SYNC)
            continue;
        *found = (Extent){offset, sizeof header + (header.size_and_type >> TYPE_BITS)};
        BlockType type =
            found->size <= file_size - offset ? block_read(fd, *found, buffer, payload) : BLOCK_NONE;
        if (type != BLOCK_NONE)
            return type;
    }
    return BLOCK_NONE;
}
