#include "model/units.h"
#include "support/unit.h"

typedef gboolean Parser(const char *text, int64_t *value, GError **error);

static int64_t parsed(Parser *parse, const char *text) {
    int64_t value = -1;
    assert_true(parse(text, &value, NULL));
    return value;
}

static void assert_refused(Parser *parse, const char *text) {
    g_autoptr(GError) error = NULL;
    int64_t value;
    assert_false(parse(text, &value, &error));
    assert_non_null(strstr(error->message, text));
}

TEST(durations_are_read_in_every_unit) {
    assert_int_equal(parsed(duration_parse, "7ns"), 7);
    assert_int_equal(parsed(duration_parse, "250us"), 250000);
    assert_int_equal(parsed(duration_parse, "250µs"), 250000);
    assert_int_equal(parsed(duration_parse, "0.3ms"), 300000);
    assert_int_equal(parsed(duration_parse, "1.5 s"), 1500000000);
    assert_int_equal(parsed(duration_parse, "2min"), 120000000000);
    assert_int_equal(parsed(duration_parse, "8h"), 28800000000000);
    assert_int_equal(parsed(duration_parse, "0"), 0);
}

TEST(what_is_no_duration_is_refused_by_name) {
    const char *texts[] = {"", "5", "ms", "-1s", "1 fortnight", "1s2", "nans", "infs", "1e30s", "1,5s"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_refused(duration_parse, texts[i]);
}

TEST(sizes_are_read_in_powers_of_1024) {
    assert_int_equal(parsed(bytes_parse, "512kB"), 512 << 10);
    assert_int_equal(parsed(bytes_parse, "64M"), 64 << 20);
    assert_int_equal(parsed(bytes_parse, "1.5GiB"), 3 << 29);
    assert_refused(bytes_parse, "64");
    assert_refused(bytes_parse, "-1M");
    assert_refused(bytes_parse, "1e20G");
}

TEST(rounding_up_moves_to_the_next_unit) {
    assert_string_equal(duration_text(999).text, "999 ns");
    assert_string_equal(duration_text(9996).text, "10.0 us");
    assert_string_equal(duration_text(999499).text, "999 us");
    assert_string_equal(duration_text(999500).text, "1.00 ms");
    assert_string_equal(bytes_text(1600000).text, "1.60 MB");
}

TEST(a_printed_duration_reads_back_to_three_digits) {
    for (int64_t ns = 1; ns < INT64_C(60000000000); ns += ns / 3 + 1)
        assert_in_range(parsed(duration_parse, duration_text(ns).text), ns - ns / 190, ns + ns / 190);
}

TEST(counts_are_grouped_in_thousands) {
    assert_string_equal(count_text(0).text, "0");
    assert_string_equal(count_text(-123).text, "-123");
    assert_string_equal(count_text(1234567).text, "1,234,567");
    assert_string_equal(count_text(INT64_MIN).text, "-9,223,372,036,854,775,808");
}

TEST(a_tiny_share_is_not_shown_as_zero) {
    assert_string_equal(share_text(0).text, "0%");
    assert_string_equal(share_text(0.0001).text, "<0.1%");
    assert_string_equal(share_text(0.008).text, "0.8%");
    assert_string_equal(share_text(0.44).text, "44%");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_are_read_in_every_unit),
        cmocka_unit_test(what_is_no_duration_is_refused_by_name),
        cmocka_unit_test(sizes_are_read_in_powers_of_1024),
        cmocka_unit_test(rounding_up_moves_to_the_next_unit),
        cmocka_unit_test(a_printed_duration_reads_back_to_three_digits),
        cmocka_unit_test(counts_are_grouped_in_thousands),
        cmocka_unit_test(a_tiny_share_is_not_shown_as_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
