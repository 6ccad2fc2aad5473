#include "store/block.h"

#include "store/column.h"

enum {
    HASH_BITS = 14 /* room for twice MAX_BLOCK_EVENTS */
};

/* One distinct code of a block. */
typedef struct Entry {
    uint32_t code;
    uint32_t slot;
    uint32_t count; /* of its events, if it has arguments */
    uint32_t next_arg;
} Entry;

struct BlockEncoder {
    struct {
        uint32_t code; /* 0 in a free slot: only a bare end has that code */
        uint32_t entry;
    } slots[1 << HASH_BITS];
    Entry entries[MAX_BLOCK_EVENTS];
    uint32_t entry_count;
    uint64_t by_column[MAX_BLOCK_ARGS];
    uint64_t column[MAX_BLOCK_EVENTS + COLUMN_PADDING];
    Bytes scratch;
};

BlockEncoder *block_encoder_new(void) {
    return g_new0(BlockEncoder, 1);
}

void block_encoder_free(BlockEncoder *encoder) {
    bytes_clear(&encoder->scratch);
    g_free(encoder);
}

void block_put_state(Bytes *out, const ThreadState *state, const BlockInfo *info) {
    bytes_put_unsigned(out, state->depth);
    const Frame *inner = &(Frame){.start = info->first_ticks, .ordinal = info->first_ordinal};
    for (const Frame *frame = &state->frames[state->depth]; frame > state->frames; inner = frame--) {
        bytes_put_unsigned(out, (uint64_t)frame->site << 2 | frame->arg_count);
        bytes_put_unsigned(out, (uint64_t)(inner->start - frame->start));
        bytes_put_unsigned(out, inner->ordinal - frame->ordinal);
        bytes_put_unsigned(out, (uint64_t)frame->children);
        for (uint32_t i = 0; i < frame->arg_count; i++)
            bytes_put_signed(out, (int64_t)frame->args[i]);
    }
    bytes_put_signed(out, state->last_gap);
    bytes_put_unsigned(out, state->hold_count);
    for (const Hold *hold = state->holds; hold && hold < state->holds + state->hold_count; hold++) {
        bytes_put_unsigned(out, hold->lock);
        bytes_put_unsigned(out, hold->site);
        bytes_put_unsigned(out, (uint64_t)(info->first_ticks - hold->start));
        bytes_put_unsigned(out, (uint64_t)hold->count << 1 | hold->shared);
    }
}

static uint32_t add_entry(BlockEncoder *encoder, uint32_t code, uint32_t slot) {
    while (encoder->slots[slot].code != code && encoder->slots[slot].code != 0)
        slot = (slot + 1) % G_N_ELEMENTS(encoder->slots);
    if (encoder->slots[slot].code == 0) {
        encoder->slots[slot].code = code;
        encoder->slots[slot].entry = encoder->entry_count;
        encoder->entries[encoder->entry_count++] = (Entry){.code = code, .slot = slot};
    }
    return encoder->slots[slot].entry;
}

/* Replaces each code by its position in the block's dictionary. */
static void build_dictionary(BlockEncoder *encoder, uint64_t *codes, size_t count) {
    for (uint32_t i = 0; i < encoder->entry_count; i++)
        encoder->slots[encoder->entries[i].slot].code = 0;
    encoder->entry_count = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t code = (uint32_t)codes[i];
        uint32_t slot = code * UINT32_C(0x9e3779b1) >> (32 - HASH_BITS);
        codes[i] = G_LIKELY(encoder->slots[slot].code == code) ? encoder->slots[slot].entry
                                                               : add_entry(encoder, code, slot);
    }
}

static void put_summary(BlockEncoder *encoder, Bytes *out, const BlockParts *parts) {
    Bytes *summary = &encoder->scratch;
    summary->size = 0;
    for (const LevelSummary *level = parts->levels; level < parts->levels + parts->level_count; level++) {
        bytes_put_unsigned(summary, level->count);
        bytes_put_unsigned(summary, level->busy_ticks);
        bytes_put_unsigned(summary, level->longest >> SUMMARY_SITE_BITS);
        bytes_put_unsigned(summary, level->longest & (WIRE_MAX_SITES - 1));
    }
    bytes_put_sized(out, summary->data, summary->size);
}

/* Packs a flag for each event into words. Spans that do not nest make every word the same. */
static void put_bare_ends(BlockEncoder *encoder, Bytes *out, uint8_t *flags, uint32_t count) {
    size_t word_count = (count + 63) / 64;
    encoder->column[word_count - 1] = 0;
    memset(flags + count, 0, COLUMN_PADDING);
    uint8_t *bits = (uint8_t *)encoder->column;
    for (size_t i = 0; i < count; i += 8) {
        uint64_t eight;
        memcpy(&eight, flags + i, sizeof eight);
        *bits++ = (uint8_t)(eight * UINT64_C(0x0102040810204080) >> 56);
    }
    column_put(out, encoder->column, word_count, COLUMN_LEVEL, &encoder->scratch);
}

/* Gathers each argument of each code into a column of its own, where its values resemble each other. */
static void sort_args(BlockEncoder *encoder, const BlockColumns *columns) {
    for (uint32_t i = 0; i < columns->other_count; i++)
        encoder->entries[columns->other_codes[i]].count++;
    uint32_t next = 0;
    for (Entry *entry = encoder->entries; entry < encoder->entries + encoder->entry_count; entry++) {
        entry->next_arg = next;
        next += entry->count * wire_arg_count(entry->code);
    }
    const uint64_t *arg = columns->args;
    for (uint32_t i = 0; i < columns->other_count; i++) {
        Entry *entry = &encoder->entries[columns->other_codes[i]];
        uint64_t *to = &encoder->by_column[entry->next_arg++];
        for (uint32_t left = wire_arg_count(entry->code); left > 0; left--, to += entry->count)
            *to = *arg++;
    }
}

static void put_args(BlockEncoder *encoder, Bytes *out) {
    const uint64_t *from = encoder->by_column;
    for (const Entry *entry = encoder->entries; entry < encoder->entries + encoder->entry_count; entry++) {
        for (uint32_t left = wire_arg_count(entry->code); left > 0; left--, from += entry->count) {
            memcpy(encoder->column, from, entry->count * sizeof *from);
            column_put(out, encoder->column, entry->count, COLUMN_MAYBE_TREND, &encoder->scratch);
        }
    }
}

void block_encode(BlockEncoder *encoder, Bytes *out, BlockParts parts, const uint8_t *site_ops) {
    BlockColumns *columns = parts.columns;
    build_dictionary(encoder, columns->other_codes, columns->other_count);
    for (uint32_t i = 0; i < encoder->entry_count; i++)
        parts.info->ops |= OP_BIT(site_ops[wire_site(encoder->entries[i].code)]);
    if (columns->arg_count > 0)
        sort_args(encoder, columns);

    track_id_put(out, parts.track);
    block_info_put(out, parts.info, &(BlockInfo){0});
    put_summary(encoder, out, &parts);
    bytes_put_sized(out, parts.state->data, parts.state->size);
    bytes_put_unsigned(out, encoder->entry_count);
    for (uint32_t i = 0; i < encoder->entry_count; i++)
        bytes_put_unsigned(out, encoder->entries[i].code);
    put_bare_ends(encoder, out, columns->is_bare_end, parts.info->count);
    column_put(out, columns->other_codes, columns->other_count, COLUMN_LEVEL, &encoder->scratch);
    column_put(out, columns->other_gaps, columns->other_count, COLUMN_LEVEL, &encoder->scratch);
    column_put(out, columns->end_gaps, columns->end_count, COLUMN_LEVEL, &encoder->scratch);
    put_args(encoder, out);
}
