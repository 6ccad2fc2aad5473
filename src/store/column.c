#include "store/column.h"

#include "store/vectors.h"

enum {
    GROUP = 8, /* values that always fill whole bytes */
    SAMPLE_RUNS = 12,
    SAMPLE_SIZE = SAMPLE_RUNS * GROUP,
    MAX_PACKED_WIDTH = 56, /* wider values take whole words */
    WIDTH_MASK = 63,
    WIDTH_OF_WORDS = 63,
    FLAG_DIFFERENCES = 64,
    FLAG_EXCEPTIONS = 128,
    EXCEPTION_BITS = 12 /* for its position, and a little for the time that it takes */
};

typedef struct Plan {
    uint64_t base;
    unsigned width;
    size_t cost_bits;
} Plan;

static unsigned bit_length(uint64_t value) {
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static size_t exception_bits(uint64_t offset) {
    return EXCEPTION_BITS + (bit_length(zigzag(offset)) + 6) / 7 * 8;
}

static Plan plan_for(const uint64_t *sample, size_t count) {
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < count; i++)
        least = MIN(least, (int64_t)sample[i]);
    uint32_t cost_by_length[65] = {0};
    uint64_t all = 0;
    Plan constant = {.base = sample[count / 2]};
    for (size_t i = 0; i < count; i++) {
        uint64_t offset = sample[i] - (uint64_t)least;
        all |= offset;
        cost_by_length[bit_length(offset)] += (uint32_t)exception_bits(offset);
        constant.cost_bits += sample[i] == constant.base ? 0 : exception_bits(sample[i] - constant.base);
    }
    Plan best = constant;
    size_t exceptions_bits = 0;
    for (unsigned width = bit_length(all); width > 0; exceptions_bits += cost_by_length[width--]) {
        unsigned stored = width > MAX_PACKED_WIDTH ? 64 : width;
        if (stored * count + exceptions_bits < best.cost_bits)
            best = (Plan){(uint64_t)least, stored, stored * count + exceptions_bits};
    }
    return best;
}

/* Takes short runs, which a periodic pattern cannot hide from as it could from a fixed stride. */
static size_t take_sample(const uint64_t *values, size_t count, bool differences, uint64_t *sample) {
    size_t taken = MIN(count - differences, SAMPLE_SIZE);
    size_t spare_per_run = (count - differences - taken) / SAMPLE_RUNS;
    for (size_t i = 0; i < taken; i++) {
        const uint64_t *at = values + differences + i + (i / GROUP + 1) * spare_per_run;
        sample[i] = differences ? at[0] - at[-1] : at[0];
    }
    return taken;
}

typedef struct Exceptions {
    Bytes *bytes;
    size_t count;
    size_t next_position;
} Exceptions;

static void move_exceptions(Exceptions *exceptions, uint64_t *values, size_t first, Plan plan) {
    for (size_t i = first; i < first + GROUP; i++) {
        uint64_t offset = values[i] - plan.base;
        if (offset >> plan.width == 0)
            continue;
        bytes_put_unsigned(exceptions->bytes, i - exceptions->next_position);
        bytes_put_signed(exceptions->bytes, (int64_t)offset);
        exceptions->next_position = i + 1;
        exceptions->count++;
        values[i] = plan.base;
    }
}

static inline void pack_group(uint8_t *out, const uint64_t *group, Plan plan) {
    uint64_t word = 0;
    if (plan.width <= 64 / GROUP) {
#pragma GCC unroll 8
        for (unsigned i = 0; i < GROUP; i++)
            word |= (group[i] - plan.base) << (i * plan.width);
        memcpy(out, &word, sizeof word);
        return;
    }
    for (unsigned i = 0, bits = 0; i < GROUP; i++) {
        word |= (group[i] - plan.base) << bits;
        memcpy(out, &word, sizeof word);
        bits += plan.width;
        out += bits / 8;
        word >>= bits & ~7U;
        bits &= 7;
    }
}

VECTOR_CLONES static void pack(uint8_t *out, uint64_t *values, size_t count, Plan plan,
                               Exceptions *exceptions) {
    for (size_t first = 0; first < count; first += GROUP, out += plan.width) {
        uint64_t all = 0;
#pragma GCC unroll 8
        for (size_t i = first; i < first + GROUP; i++)
            all |= values[i] - plan.base;
        if (G_UNLIKELY(all >> plan.width))
            move_exceptions(exceptions, values, first, plan);
        pack_group(out, values + first, plan);
    }
}

void column_put(Bytes *out, uint64_t *values, size_t count, ColumnShape shape, Bytes *scratch) {
    if (count == 0)
        return;
    uint64_t sample[SAMPLE_SIZE];
    Plan plan = plan_for(sample, take_sample(values, count, false, sample));
    uint8_t flags = 0;
    uint64_t origin = 0;
    if (shape == COLUMN_MAYBE_TREND && count > GROUP && plan.cost_bits > 0) {
        Plan trend = plan_for(sample, take_sample(values, count, true, sample));
        if (trend.cost_bits + trend.cost_bits / 8 < plan.cost_bits) {
            plan = trend;
            flags = FLAG_DIFFERENCES;
            origin = values[0] - plan.base;
            for (size_t i = count - 1; i > 0; i--)
                values[i] -= values[i - 1];
            values[0] = plan.base;
        }
    }

    size_t header_at = out->size;
    bytes_put(out, &flags, 1);
    bytes_put_signed(out, (int64_t)plan.base);
    if (flags & FLAG_DIFFERENCES)
        bytes_put_signed(out, (int64_t)origin);
    scratch->size = 0;
    Exceptions exceptions = {.bytes = scratch};
    if (plan.width == 64) {
        bytes_put(out, values, count * sizeof *values);
    } else {
        for (size_t i = count; i % GROUP != 0; i++)
            values[i] = plan.base;
        size_t size = (count * plan.width + 7) / 8;
        pack(bytes_reserve(out, size), values, count, plan, &exceptions);
        out->size += size;
    }
    out->data[header_at] =
        flags | (uint8_t)MIN(plan.width, WIDTH_OF_WORDS) | (exceptions.count ? FLAG_EXCEPTIONS : 0);
    if (exceptions.count) {
        bytes_put_unsigned(out, exceptions.count);
        bytes_put(out, scratch->data, scratch->size);
    }
}

VECTOR_CLONES static void unpack(const uint8_t *in, uint64_t *values, size_t count, uint64_t base,
                                 unsigned width) {
    uint64_t mask = (UINT64_C(1) << width) - 1;
    uint64_t word;
    if (width <= 64 / GROUP) {
        const Words4 low_shifts = (Words4){0, 1, 2, 3} * width;
        const Words4 high_shifts = (Words4){4, 5, 6, 7} * width;
        for (size_t first = 0; first < count; first += GROUP, in += width) {
            memcpy(&word, in, sizeof word);
            Words4 words = {word, word, word, word};
            *(Words4 *)&values[first] = (words >> low_shifts & mask) + base;
            *(Words4 *)&values[first + 4] = (words >> high_shifts & mask) + base;
        }
        return;
    }
    for (size_t i = 0, bit = 0; i < count; i++, bit += width) {
        memcpy(&word, in + bit / 8, sizeof word);
        values[i] = (word >> (bit % 8) & mask) + base;
    }
}

void column_read(ByteReader *reader, uint64_t *values, size_t count) {
    if (count == 0)
        return;
    ByteReader header = read_part(reader, 1);
    unsigned flags = header.bad ? 0 : *header.at;
    unsigned width = (flags & WIDTH_MASK) > MAX_PACKED_WIDTH ? 64 : flags & WIDTH_MASK;
    uint64_t base = (uint64_t)read_signed(reader);
    uint64_t origin = flags & FLAG_DIFFERENCES ? (uint64_t)read_signed(reader) : 0;
    ByteReader packed = read_part(reader, (count * width + 7) / 8);
    if (packed.bad)
        memset(values, 0, count * sizeof *values);
    else if (width == 64)
        memcpy(values, packed.at, count * sizeof *values);
    else
        unpack(packed.at, values, count, base, width);

    size_t position = 0;
    for (size_t left = flags & FLAG_EXCEPTIONS ? read_at_most(reader, count) : 0; left > 0; left--) {
        position += read_at_most(reader, count);
        reader->bad |= position >= count;
        if (reader->bad)
            return;
        values[position++] = base + (uint64_t)read_signed(reader);
    }
    for (size_t i = 0; (flags & FLAG_DIFFERENCES) && i < count; i++)
        values[i] = origin += values[i];
}
