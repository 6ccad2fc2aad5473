/* What users type, a line for each word: a sweep's plan, a model's point, quantities, lists and patterns. */
#include "analysis/log/log_kinds.h"
#include "analysis/log/pattern.h"
#include "experiment/grid.h"
#include "fuzz.h"
#include "model/cpu_list.h"

enum {
    REPEAT = MOST_PLANNED_RUNS / 100 /* so that a plan of over 100 points is refused before it is made */
};

static void plan_sweep(char **words) {
    g_auto(Grid) grid = {0};
    g_autoptr(GError) error = NULL;
    if (!grid_parse(&grid, words, &error)) {
        g_assert_nonnull(error);
        return;
    }
    char *command[] = {"run", "{p}", "-n{W}x{p}", "{", "{{other}}", NULL};
    grid_check_commands(&grid, command, command, NULL);
    g_autoptr(GPtrArray) errands = grid_errands(&grid, g_strv_length(words) % 2, REPEAT, &error);
    g_assert_true(!errands != !error);
    for (guint i = 0; errands && i < errands->len; i++) {
        g_auto(GStrv) filled = errand_command(errands->pdata[i], &grid, command);
        g_assert_cmpuint(g_strv_length(filled), ==, g_strv_length(command));
    }
}

static void read_quantities(const char *word) {
    int64_t number;
    double share;
    g_assert_true(!duration_parse(word, &number, NULL) || number >= 0);
    g_assert_true(!time_parse(word, &number, NULL) || number >= 0);
    g_assert_true(!bytes_parse(word, &number, NULL) || number >= 0);
    g_assert_true(!share_parse(word, &share, NULL) || (share > 0 && share <= 1));
}

/* What is written of a list must read as the same list. */
static void read_lists(const char *word) {
    cpu_set_t cpus[2] = {0};
    cpu_list_add(&cpus[0], word);
    g_autofree char *cpus_text = cpu_list_text(&cpus[0]);
    cpu_list_add(&cpus[1], cpus_text);
    g_assert_true(CPU_EQUAL(&cpus[0], &cpus[1]));

    LogKinds kinds[2] = {KINDS_USUAL, KINDS_USUAL};
    if (!log_kinds_parse(word, &kinds[0], NULL))
        return;
    g_autofree char *kinds_text = log_kinds_text(kinds[0]);
    g_assert_true(!*kinds_text || log_kinds_parse(kinds_text, &kinds[1], NULL));
    g_assert_cmpuint(kinds[0], ==, kinds[1]);
}

static void search(const char *word) {
    static const char line[] = "write(3, 4.1 kB) on /tmp/\u00c4rger.log in evict (cache.c:88)";
    g_autoptr(Pattern) pattern = pattern_new(word);
    pattern_matches(pattern, line);
    for (int start = 0, end; pattern && pattern_find(pattern, line, &start, &end); start = end)
        g_assert_true(start < end && end < (int)sizeof line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_strndup((const char *)data, strnlen((const char *)data, size));
    g_auto(GStrv) words = g_strsplit(text, "\n", -1);
    plan_sweep(words);
    g_auto(Setting) setting = {0};
    setting_parse(&setting, words, NULL);
    for (char **word = words; *word; word++) {
        read_quantities(*word);
        read_lists(*word);
        search(*word);
    }
    return 0;
}
