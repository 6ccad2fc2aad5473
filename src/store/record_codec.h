/* Records as bytes, and blocks of them compressed with zstd. */
#ifndef WEFT_STORE_RECORD_CODEC_H
#define WEFT_STORE_RECORD_CODEC_H

#include "model/records.h"
#include "store/bytes.h"

#include <zstd.h>

enum {
    MAX_RECORDS_BYTES = 64 << 20 /* in one block, uncompressed */
};

void record_put(Bytes *out, RecordType type, const void *record);

/* Reads the next record, with its texts copied into `texts`. The type may be one that this version does not
 * know, and `record` is then left alone. `latest` may be null; otherwise it keeps the last record of each
 * type, whose texts the next shares where they are equal. */
uint64_t record_read(ByteReader *reader, Record *record, GStringChunk *texts, Record *latest);

void records_compress(ZSTD_CCtx *context, const Bytes *records, Bytes *out);
bool records_decompress(ZSTD_DCtx *context, ByteReader payload, Bytes *records);

#endif
