#include "store/record_codec.h"

enum {
    COMPRESSION_LEVEL = 1
};

/* A record's struct, seen as its fields in order. */
typedef union Field {
    int64_t number;
    const char *text;
} __attribute__((may_alias)) Field;

#define NUMBER_LETTER(field) "n"
#define TEXT_LETTER(field) "t"

static const char *const layouts[] = {
#define X(NAME, Struct) NAME##_FIELDS(NUMBER_LETTER, TEXT_LETTER),
    RECORD_TYPES(X)
#undef X
};

void record_put(Bytes *out, RecordType type, const void *record) {
    bytes_put_unsigned(out, type);
    size_t size_at = out->size;
    uint32_t size = 0;
    bytes_put(out, &size, sizeof size);
    const Field *field = record;
    for (const char *letter = layouts[type]; *letter; letter++, field++) {
        if (*letter == 'n')
            bytes_put_signed(out, field->number);
        else
            bytes_put_sized(out, field->text, field->text ? strlen(field->text) : 0);
    }
    size = (uint32_t)(out->size - size_at - sizeof size);
    memcpy(out->data + size_at, &size, sizeof size);
}

static const char *keep_text(ByteReader text, GStringChunk *texts, const char *earlier) {
    size_t size = (size_t)(text.end - text.at);
    if (size == 0)
        return "";
    bool repeats = earlier && strnlen(earlier, size + 1) == size && memcmp(earlier, text.at, size) == 0;
    return repeats ? earlier : g_string_chunk_insert_len(texts, (const char *)text.at, (gssize)size);
}

uint64_t record_read(ByteReader *reader, Record *record, GStringChunk *texts, Record *latest) {
    uint64_t type = read_unsigned(reader);
    uint32_t size = 0;
    ByteReader size_bytes = read_part(reader, sizeof size);
    if (!size_bytes.bad)
        memcpy(&size, size_bytes.at, sizeof size);
    ByteReader fields = read_part(reader, size);
    if (reader->bad || type >= RECORD_TYPE_COUNT)
        return RECORD_TYPE_COUNT;
    Field *field = (Field *)record;
    Field *earlier = latest ? (Field *)&latest[type] : NULL;
    for (size_t i = 0; layouts[type][i]; i++) {
        if (layouts[type][i] == 'n')
            field[i].number = read_signed(&fields);
        else
            field[i].text = keep_text(read_sized(&fields), texts, earlier ? earlier[i].text : NULL);
        if (earlier)
            earlier[i] = field[i];
    }
    return type;
}

void records_compress(ZSTD_CCtx *context, const Bytes *records, Bytes *out) {
    size_t bound = ZSTD_compressBound(records->size);
    size_t size = ZSTD_compressCCtx(context, bytes_reserve(out, bound), bound, records->data, records->size,
                                    COMPRESSION_LEVEL);
    g_assert(!ZSTD_isError(size));
    out->size += size;
}

bool records_decompress(ZSTD_DCtx *context, ByteReader payload, Bytes *records) {
    size_t packed_size = (size_t)(payload.end - payload.at);
    unsigned long long size = ZSTD_getFrameContentSize(payload.at, packed_size);
    records->size = 0;
    if (size > MAX_RECORDS_BYTES ||
        ZSTD_decompressDCtx(context, bytes_reserve(records, size), size, payload.at, packed_size) != size)
        return false;
    records->size = size;
    return true;
}
