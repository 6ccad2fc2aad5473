#include "store/pages.h"

#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    MOST_BYTES_OF_TINY_BLOCK = 512,
    PAGE_COUNT_BITS = 7
};

/* It has all of each tiny block that starts in it. A file only grows, so what was read stays true. */
typedef struct Page {
    uint64_t trace; /* its serial number, or 0 */
    Extent extent;
    uint8_t bytes[PAGE_BYTES + MOST_BYTES_OF_TINY_BLOCK];
} Page;

static Page *place_of(uint64_t number) {
    static GPrivate key = G_PRIVATE_INIT(g_free);
    Page *pages = g_private_get(&key);
    if (!pages)
        g_private_set(&key, pages = g_new0(Page, 1 << PAGE_COUNT_BITS));
    return &pages[number * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PAGE_COUNT_BITS)];
}

BlockType pages_read_block(const Trace *trace, Extent extent, Bytes *buffer, ByteReader *payload) {
    if (extent.size > MOST_BYTES_OF_TINY_BLOCK)
        return block_read(trace->fd, extent, buffer, payload);
    uint64_t within = extent.offset % PAGE_BYTES;
    uint64_t start = extent.offset - within;
    Page *page = place_of(start / PAGE_BYTES);
    if (page->trace != trace->serial || page->extent.offset != start ||
        page->extent.size < within + extent.size) {
        ssize_t size = pread(trace->fd, page->bytes, sizeof page->bytes, (off_t)start);
        page->trace = trace->serial;
        page->extent = (Extent){start, (uint64_t)MAX(size, 0)};
    }
    if (page->extent.size < within + extent.size)
        return BLOCK_NONE;
    buffer->size = 0;
    bytes_put(buffer, page->bytes + within, extent.size);
    return block_verify(buffer, payload);
}
