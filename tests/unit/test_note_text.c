#include "analysis/note_text.h"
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conversions_that_write_or_are_unknown_stay_as_written),
        cmocka_unit_test(conversions_without_an_argument_stay_as_written),
        cmocka_unit_test(a_string_never_reaches_past_the_arguments),
        cmocka_unit_test(widths_and_precisions_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
