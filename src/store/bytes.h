/* Byte buffers with variable-length integers: seven bits a byte, low bits first.
 *
 * A reader never leaves its buffer: past the end it gives zeros and sets `bad`, so callers check once.
 */
#ifndef WEFT_STORE_BYTES_H
#define WEFT_STORE_BYTES_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

enum {
    MAX_VARINT_BYTES = 10,
    BYTES_SLACK = 64 /* always allocated past the end, for whole-word loads and stores */
};

/* A zeroed Bytes is empty. */
typedef struct Bytes {
    uint8_t *data;
    size_t size;
    size_t capacity;
} Bytes;

static inline void bytes_clear(Bytes *bytes) {
    g_free(bytes->data);
    *bytes = (Bytes){0};
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bytes, bytes_clear)

/* Makes room for `more` bytes and returns where they go. */
static inline uint8_t *bytes_reserve(Bytes *bytes, size_t more) {
    if (G_UNLIKELY(bytes->size + more + BYTES_SLACK > bytes->capacity)) {
        bytes->capacity = MAX(bytes->capacity * 2, bytes->size + more + BYTES_SLACK);
        bytes->data = g_realloc(bytes->data, bytes->capacity);
    }
    return bytes->data + bytes->size;
}

static inline void bytes_put(Bytes *bytes, const void *data, size_t size) {
    if (size > 0)
        memcpy(bytes_reserve(bytes, size), data, size);
    bytes->size += size;
}

static inline void bytes_put_unsigned(Bytes *bytes, uint64_t value) {
    uint8_t *at = bytes_reserve(bytes, MAX_VARINT_BYTES);
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    bytes->size = (size_t)(at - bytes->data);
}

/* Interleaves the signs, so that small negative numbers are short too. */
static inline uint64_t zigzag(uint64_t value) {
    return value << 1 ^ -(value >> 63);
}

static inline uint64_t unzigzag(uint64_t value) {
    return value >> 1 ^ -(value & 1);
}

static inline void bytes_put_signed(Bytes *bytes, int64_t value) {
    bytes_put_unsigned(bytes, zigzag((uint64_t)value));
}

static inline void bytes_put_sized(Bytes *bytes, const void *data, size_t size) {
    bytes_put_unsigned(bytes, size);
    bytes_put(bytes, data, size);
}

typedef struct ByteReader {
    const uint8_t *at;
    const uint8_t *end;
    bool bad;
} ByteReader;

static inline ByteReader reader_of(const Bytes *bytes) {
    return (ByteReader){.at = bytes->data, .end = bytes->data ? bytes->data + bytes->size : NULL};
}

static inline uint64_t read_unsigned(ByteReader *reader) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && reader->at < reader->end; shift += 7) {
        uint8_t byte = *reader->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    reader->bad = true;
    return 0;
}

static inline uint64_t read_at_most(ByteReader *reader, uint64_t limit) {
    uint64_t value = read_unsigned(reader);
    reader->bad |= value > limit;
    return value > limit ? 0 : value;
}

static inline int64_t read_signed(ByteReader *reader) {
    return (int64_t)unzigzag(read_unsigned(reader));
}

/* Steps over `size` bytes and returns a reader of them. */
static inline ByteReader read_part(ByteReader *reader, size_t size) {
    if (size > (size_t)(reader->end - reader->at)) {
        reader->bad = true;
        size = 0;
    }
    reader->at += size;
    return (ByteReader){.at = reader->at - size, .end = reader->at, .bad = reader->bad};
}

static inline ByteReader read_sized(ByteReader *reader) {
    return read_part(reader, read_unsigned(reader));
}

#endif
