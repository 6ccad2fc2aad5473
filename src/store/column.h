/* Packs a column of integers: a base, a few bits for each value, and a list of those that do not fit. */
#ifndef WEFT_STORE_COLUMN_H
#define WEFT_STORE_COLUMN_H

#include "store/bytes.h"

/* column_read may overwrite this many values past the end of a column. */
enum {
    COLUMN_PADDING = 8
};

typedef enum ColumnShape {
    COLUMN_LEVEL,      /* the values scatter around a level */
    COLUMN_MAYBE_TREND /* their differences may be smaller */
} ColumnShape;

/* Leaves `values` in no useful state. `scratch` is any buffer. */
void column_put(Bytes *out, uint64_t *values, size_t count, ColumnShape shape, Bytes *scratch);

/* The reader's buffer must have BYTES_SLACK past its end. */
void column_read(ByteReader *reader, uint64_t *values, size_t count);

#endif
