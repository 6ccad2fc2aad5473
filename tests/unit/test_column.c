#include "store/column.h"
#include "support/unit.h"

enum {
    LONG_COLUMN = 4096
};

static const size_t counts[] = {1, 2, 7, 8, 9, 31, 33, 95, 96, 97, 1000, LONG_COLUMN};

static uint64_t random_bits(GRand *random, unsigned width) {
    uint64_t word = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    return width == 0 ? 0 : word >> (64 - width);
}

/* Buffers have just the room that column.h asks for, so that ASan sees any step beyond it. */
static Bytes packed(const uint64_t *values, size_t count, ColumnShape shape) {
    g_autofree uint64_t *copy = g_new0(uint64_t, count + COLUMN_PADDING);
    memcpy(copy, values, count * sizeof *values);
    g_auto(Bytes) out = {0};
    g_auto(Bytes) scratch = {0};
    column_put(&out, copy, count, shape, &scratch);
    Bytes exact = {0};
    bytes_put(&exact, out.data, out.size);
    return exact;
}

/* Returns the packed size. */
static size_t round_trip(const uint64_t *values, size_t count, ColumnShape shape) {
    g_auto(Bytes) bytes = packed(values, count, shape);
    g_autofree uint64_t *unpacked = g_new(uint64_t, count + COLUMN_PADDING);
    ByteReader reader = reader_of(&bytes);
    column_read(&reader, unpacked, count);
    assert_false(reader.bad);
    assert_ptr_equal(reader.at, reader.end);
    assert_memory_equal(unpacked, values, count * sizeof *values);
    return bytes.size;
}

static void round_trip_every_length(const uint64_t *values) {
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        round_trip(values, counts[i], COLUMN_LEVEL);
        round_trip(values, counts[i], COLUMN_MAYBE_TREND);
    }
}

TEST(values_of_every_width_come_back_with_and_without_outliers) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint64_t values[LONG_COLUMN];
    for (unsigned width = 0; width <= 64; width++) {
        uint64_t base = random_bits(random, g_rand_int(random) % 65);
        for (size_t i = 0; i < LONG_COLUMN; i++)
            values[i] = base + random_bits(random, width);
        round_trip_every_length(values);
        for (size_t i = 0; i < LONG_COLUMN; i += 1 + g_rand_int(random) % 60)
            values[i] = random_bits(random, g_rand_int(random) % 65);
        round_trip_every_length(values);
    }
}

TEST(trends_come_back_even_when_they_wrap_around) {
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    uint64_t values[LONG_COLUMN];
    for (unsigned width = 0; width <= 64; width++) {
        uint64_t value = UINT64_MAX - 1000;
        for (size_t i = 0; i < LONG_COLUMN; i++)
            values[i] = value += width % 2 ? random_bits(random, width) : -random_bits(random, width);
        round_trip_every_length(values);
    }
}

TEST(the_extremes_come_back) {
    const uint64_t extremes[] = {0, UINT64_MAX, INT64_MAX, (uint64_t)INT64_MIN, 1, UINT32_MAX};
    uint64_t values[LONG_COLUMN];
    for (size_t i = 0; i < LONG_COLUMN; i++)
        values[i] = extremes[i % G_N_ELEMENTS(extremes)];
    round_trip_every_length(values);
}

TEST(constants_and_steady_counts_take_a_few_bytes) {
    uint64_t values[LONG_COLUMN];
    for (size_t i = 0; i < LONG_COLUMN; i++)
        values[i] = 123456789;
    assert_in_range(round_trip(values, LONG_COLUMN, COLUMN_LEVEL), 1, 16);
    for (size_t i = 0; i < LONG_COLUMN; i++)
        values[i] += i * 4096;
    assert_in_range(round_trip(values, LONG_COLUMN, COLUMN_MAYBE_TREND), 1, 16);
}

TEST(rare_outliers_do_not_widen_a_column) {
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    uint64_t values[LONG_COLUMN];
    for (size_t i = 0; i < LONG_COLUMN; i++)
        values[i] = 1000 + random_bits(random, i % 200 == 0 ? 40 : 4);
    assert_in_range(round_trip(values, LONG_COLUMN, COLUMN_LEVEL), 1, LONG_COLUMN * 5 / 8);
}

TEST(a_column_cut_anywhere_is_refused) {
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    uint64_t values[200 + COLUMN_PADDING];
    for (size_t i = 0; i < 200; i++)
        values[i] = random_bits(random, i % 50 == 0 ? 40 : 5);
    g_auto(Bytes) bytes = packed(values, 200, COLUMN_LEVEL);
    while (bytes.size-- > 0) {
        ByteReader reader = reader_of(&bytes);
        column_read(&reader, values, 200);
        assert_true(reader.bad);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_of_every_width_come_back_with_and_without_outliers),
        cmocka_unit_test(trends_come_back_even_when_they_wrap_around),
        cmocka_unit_test(the_extremes_come_back),
        cmocka_unit_test(constants_and_steady_counts_take_a_few_bytes),
        cmocka_unit_test(rare_outliers_do_not_widen_a_column),
        cmocka_unit_test(a_column_cut_anywhere_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
