#include "analysis/mpi/mpi_letters.h"

enum {
    /* A rank may have a parcel open for each of thousands of peers. */
    FULL_PARCEL_BYTES = 8192,
    MOST_LETTER_BYTES = 1 + 8 * MAX_VARINT_BYTES
};

/* A letter begins with a byte of these. What they name follows in this order, and then the time. */
enum {
    NEW_COMMUNICATOR = 1,
    NEW_TAG = 2,
    NEW_THREAD = 4,
    NEW_SITE = 8,
    NEW_STRIDE = 16, /* how many events lie between it and the last */
    NEW_BYTES = 32,
    NEW_SERIAL = 64,
    NEXT_SERIAL = 128
};

static inline uint8_t *put_difference(uint8_t *at, uint64_t difference) {
    uint64_t value = zigzag(difference);
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline uint8_t *put_change(uint8_t *at, uint8_t *flags, uint8_t flag, uint64_t difference) {
    if (difference == 0)
        return at;
    *flags |= flag;
    return put_difference(at, difference);
}

static void flush(LetterWriter *writer) {
    if (writer->bytes.size > 0)
        post_send(writer->post, writer->member, writer->address, writer->sender, &writer->bytes);
    writer->bytes.size = 0;
}

void letter_write(LetterWriter *writer, const Letter *letter) {
    const Letter *last = &writer->last;
    uint8_t *first = bytes_reserve(&writer->bytes, MOST_LETTER_BYTES);
    uint64_t stride = letter->ordinal - last->ordinal;
    uint8_t flags = letter->serial - last->serial == 1 ? NEXT_SERIAL : 0;
    uint8_t *at = first + 1;
    at = put_change(at, &flags, NEW_COMMUNICATOR, (uint64_t)letter->communicator - last->communicator);
    at = put_change(at, &flags, NEW_TAG, (uint64_t)letter->tag - (uint64_t)last->tag);
    at = put_change(at, &flags, NEW_THREAD, (uint64_t)letter->thread - last->thread);
    at = put_change(at, &flags, NEW_SITE, (uint64_t)letter->site - last->site);
    at = put_change(at, &flags, NEW_STRIDE, stride - writer->last_stride);
    at = put_change(at, &flags, NEW_BYTES, (uint64_t)(letter->bytes - last->bytes));
    at = put_change(at, &flags, NEW_SERIAL, flags & NEXT_SERIAL ? 0 : letter->serial - last->serial);
    at = put_difference(at, (uint64_t)(letter->time_ns - last->time_ns));
    *first = flags;
    writer->bytes.size += (size_t)(at - first);
    writer->last = *letter;
    writer->last_stride = stride;
    if (G_UNLIKELY(writer->bytes.size >= FULL_PARCEL_BYTES))
        flush(writer);
}

void letter_writer_close(LetterWriter *writer) {
    flush(writer);
    bytes_clear(&writer->bytes);
}

/* The bytes are this program's own, and no letter straddles two parcels, so they need no check. */
static inline uint64_t take_difference(const uint8_t **at) {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return unzigzag(value);
    }
}

bool letter_read(LetterReader *reader) {
    if (G_UNLIKELY(reader->bytes.at == reader->bytes.end)) {
        if (reader->unopened.first == reader->unopened.end)
            return false;
        reader->bytes = post_open(reader->post, reader->unopened.first++, &reader->buffer);
    }
    Letter *letter = &reader->letter;
    const uint8_t *at = reader->bytes.at;
    uint8_t flags = *at++;
    if (flags & NEW_COMMUNICATOR)
        letter->communicator += (uint32_t)take_difference(&at);
    if (flags & NEW_TAG)
        letter->tag = (int64_t)((uint64_t)letter->tag + take_difference(&at));
    if (flags & NEW_THREAD)
        letter->thread += (uint32_t)take_difference(&at);
    if (flags & NEW_SITE)
        letter->site += (uint32_t)take_difference(&at);
    if (flags & NEW_STRIDE)
        reader->last_stride += take_difference(&at);
    if (flags & NEW_BYTES)
        letter->bytes += (int64_t)take_difference(&at);
    letter->serial += flags & NEW_SERIAL ? take_difference(&at) : (flags & NEXT_SERIAL) != 0;
    letter->ordinal += reader->last_stride;
    letter->time_ns += (int64_t)take_difference(&at);
    reader->bytes.at = at;
    return true;
}
