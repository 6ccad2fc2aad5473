/* What one rank tells another through the post: that it started one end of a message, or came to a
 * collective.
 *
 * The letters from one sender to one address form a stream. Each is stored as its difference from the one
 * before, in about five bytes.
 */
#ifndef WEFT_ANALYSIS_MPI_MPI_LETTERS_H
#define WEFT_ANALYSIS_MPI_MPI_LETTERS_H

#include "analysis/post.h"

typedef struct Letter {
    uint64_t serial;
    uint32_t communicator;
    int64_t tag;
    /* The start. */
    uint32_t thread; /* its index */
    uint32_t site;
    int64_t time_ns;
    uint64_t ordinal;
    int64_t bytes; /* of a send */
} Letter;

/* Set the first four members and zero the rest. */
typedef struct LetterWriter {
    Post *post;
    guint member;
    size_t address;
    uint32_t sender;
    Letter last;
    uint64_t last_stride;
    Bytes bytes;
} LetterWriter;

void letter_write(LetterWriter *writer, const Letter *letter);

/* Sends what is left, and frees the writer's memory. */
void letter_writer_close(LetterWriter *writer);

/* Set the first two members and zero the rest. A copy reads on by itself once its `buffer` is zeroed. */
typedef struct LetterReader {
    const Post *post;
    Parcels unopened;
    ByteReader bytes;
    Bytes buffer;
    Letter letter;
    uint64_t last_stride;
} LetterReader;

/* Moves `letter` on to the next. False at the end. */
bool letter_read(LetterReader *reader);

static inline void letter_reader_clear(LetterReader *reader) {
    bytes_clear(&reader->buffer);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LetterReader, letter_reader_clear)

#endif
