#include "analysis/log/pattern.h"
#include "support/unit.h"

static char *pieced(GRand *dice, const char *const *pieces, size_t count, int most) {
    GString *text = g_string_new(NULL);
    for (int left = g_rand_int_range(dice, 1, most); left > 0; left--)
        g_string_append(text, pieces[g_rand_int_range(dice, 0, (int)count)]);
    return g_string_free(text, FALSE);
}

TEST(the_texts_that_an_expression_needs_hide_no_match) {
    static const char *const syntax[] = {
        "a",   "b",   "ab",   "1",     ".",    "*",     "+",     "?",     "|",           "(",    ")",   "[",
        "]",   "^",   "$",    "{",     "}",    "{0}",   "{1,2}", "(a|b)", "[^a]",        "[]a]", "\\d", "\\b",
        "\\.", "\\(", "\\\\", "\\x61", "(?i)", "(?!a)", "\\Qa(", "\\141", "[[:alpha:]]", "[)]",  "A"};
    static const char *const letters[] = {"a", "b", "ab", "A", "1", ".", "(", "]", "}", "{", "\\"};
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    int shortcuts = 0;
    for (int round = 0; round < 10000; round++) {
        g_autofree char *text = pieced(dice, syntax, G_N_ELEMENTS(syntax), 7);
        g_autoptr(Pattern) pattern = pattern_new(text);
        shortcuts += pattern->needs != NULL;
        for (int i = 0; pattern->needs && i < 30; i++) {
            g_autofree char *line = pieced(dice, letters, G_N_ELEMENTS(letters), 8);
            if (g_regex_match(pattern->expression, line, 0, NULL) && !pattern_matches(pattern, line))
                g_error("%s should match %s", text, line);
        }
    }
    assert_true(shortcuts > 500);
}

TEST(each_alternative_gives_its_longest_plain_text) {
    g_autoptr(Pattern) pattern = pattern_new("^pass \\d+ failed$|colou?r|(a|b)io\\.c");
    assert_true(
        g_strv_equal((const char *const *)pattern->needs, (const char *[]){" failed", "colo", "io.c", NULL}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_texts_that_an_expression_needs_hide_no_match),
        cmocka_unit_test(each_alternative_gives_its_longest_plain_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
