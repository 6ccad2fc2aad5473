/* The outer layer of a .weft file: its header and its checksummed blocks. See docs/file-format.md. */
#ifndef WEFT_STORE_FRAMING_H
#define WEFT_STORE_FRAMING_H

#include "store/bytes.h"

#define FILE_MAGIC "WEFT\r\n\x1a\n"
#define BLOCK_SYNC UINT32_C(0xb10c57f7)

enum {
    FILE_VERSION = 1,
    BLOCK_HEADER_BYTES = 12,
    MAX_BLOCK_BYTES = (1 << 28) - 1,
    TRAILER_BYTES = BLOCK_HEADER_BYTES + 8
};

typedef struct FileHeader {
    char magic[8];
    uint32_t version;
    uint32_t reserved;
} FileHeader;

typedef enum BlockType {
    BLOCK_NONE, /* no intact block is there */
    BLOCK_RECORDS,
    BLOCK_EVENTS,
    BLOCK_RUN,
    BLOCK_DIRECTORY,
    BLOCK_TRAILER,
    BLOCK_ATTACHMENT
} BlockType;

/* Where a block is, its header included. */
typedef struct Extent {
    uint64_t offset;
    uint64_t size;
} Extent;

/* A block is framed in place: its payload is whatever is added to `out` between these two calls. */
size_t block_begin(Bytes *out);
void block_end(Bytes *out, size_t start, BlockType type);

/* Reads and verifies the block at a known extent. `payload` then reads from `buffer`. Thread-safe. */
BlockType block_read(int fd, Extent extent, Bytes *buffer, ByteReader *payload);

/* The same for a block that fills `buffer` already. */
BlockType block_verify(Bytes *buffer, ByteReader *payload);

/* Reads only the start of the block at `offset`, which is therefore not verified. BLOCK_NONE unless the file
 * has all of it. */
BlockType block_peek(int fd, uint64_t offset, uint64_t file_size, Bytes *buffer, ByteReader *start,
                     Extent *found);

/* Reads the first intact block at or after `offset`, and says where it was. BLOCK_NONE at the end. */
BlockType block_find(int fd, uint64_t offset, uint64_t file_size, Bytes *buffer, ByteReader *payload,
                     Extent *found);

#endif
