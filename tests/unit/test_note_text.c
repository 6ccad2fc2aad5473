#include "analysis/events/note_text.h"
#include "model/text.h"
#include "support/unit.h"

#define EXPECT(expected, format, ...) \
    expect(expected, format, (const uint64_t[]){__VA_ARGS__}, \
           sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static void expect(const char *expected, const char *format, const uint64_t *args, size_t count) {
    g_autoptr(GString) text = g_string_new(NULL);
    note_text_append(text, format, args, (uint32_t)count);
    assert_string_equal(text->str, expected);
}

static void conversions_that_write_or_are_unknown_stay_as_written(void **state) {
    (void)state;
    EXPECT("%n %y %m 3", "%n %y %m %d", 1, 2, 3);
    EXPECT("%1$s", "%1$s", 1);
    EXPECT("100%", "100%", 0);
}

static void conversions_without_an_argument_stay_as_written(void **state) {
    (void)state;
    EXPECT("1 %s %*d", "%d %s %*d", 1);
}

static void a_string_never_reaches_past_the_arguments(void **state) {
    (void)state;
    EXPECT("aaaaaaaa %d", "%s %d", UINT64_MAX - 1, UINT64_C(0x6161616161616161));
    EXPECT("(null)", "%s", UINT64_MAX);
}

static void widths_and_precisions_are_bounded(void **state) {
    (void)state;
    static const char *const formats[] = {"%99999999999d", "%*d", "%.*f", "%*s", "%.99999999999x"};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        note_text_append(text, formats[i], (const uint64_t[]){INT32_MAX, 0}, 2);
        assert_in_range(text->len, 1024, 1026);
    }
}

static void put_random_field(GString *format, GRand *random) {
    for (const char *flag = "-+ #0"; *flag; flag++) {
        if (g_rand_int_range(random, 0, 4) == 0)
            g_string_append_c(format, *flag);
    }
    if (g_rand_boolean(random))
        g_string_append_printf(format, "%d", g_rand_int_range(random, 1, 30));
    if (g_rand_boolean(random))
        g_string_append_printf(format, ".%d", g_rand_int_range(random, 0, 30));
}

TEST(random_conversions_of_numbers_read_as_printf_writes_them) {
    static const char *const lengths[] = {"hh", "h", "", "l", "ll", "z"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        uint64_t word = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
        g_autoptr(GString) format = g_string_new("[%");
        put_random_field(format, random);
        g_autofree char *expected = NULL;
        if (round % 2) {
            g_string_append_printf(format, "%c]", "fFeEgGaA"[g_rand_int_range(random, 0, 8)]);
            expected = g_strdup_printf(format->str, real_of_bits(word));
        } else {
            int length = g_rand_int_range(random, 0, G_N_ELEMENTS(lengths));
            g_string_append_printf(format, "%s%c]", lengths[length],
                                   "diuxXo"[g_rand_int_range(random, 0, 6)]);
            word >>= g_rand_int_range(random, 0, 64);
            expected =
                length < 3 ? g_strdup_printf(format->str, (int)word) : g_strdup_printf(format->str, word);
        }
        expect(expected, format->str, &word, 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conversions_that_write_or_are_unknown_stay_as_written),
        cmocka_unit_test(conversions_without_an_argument_stay_as_written),
        cmocka_unit_test(a_string_never_reaches_past_the_arguments),
        cmocka_unit_test(widths_and_precisions_are_bounded),
        cmocka_unit_test(random_conversions_of_numbers_read_as_printf_writes_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
