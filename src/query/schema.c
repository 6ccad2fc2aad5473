#include "query/schema.h"

const Source *const *schema_sources(void) {
#define X(name) &name##_source,
    static const Source *const sources[] = {SOURCES(X) NULL};
#undef X
    return sources;
}

char *schema_table_names(void) {
    GString *names = g_string_new(NULL);
    for (const Source *const *source = schema_sources(); *source; source++)
        g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "", (*source)->name);
    return g_string_free(names, FALSE);
}

static gboolean mentions(const char *text, const char *word) {
    g_autofree char *pattern = g_strdup_printf("\\b%s\\b", word);
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

char *schema_columns(const char *text, const char *separator) {
    GString *out = g_string_new(NULL);
    for (const Source *const *source = schema_sources(); *source; source++) {
        if (text && !mentions(text, (*source)->name))
            continue;
        g_string_append_printf(out, "%s%s", out->len > 0 ? separator : "", (*source)->name);
        for (size_t i = 0; i < (*source)->column_count; i++)
            g_string_append_printf(out, "%s%s", i == 0 ? "(" : ", ", (*source)->columns[i].name);
        g_string_append_c(out, ')');
    }
    return g_string_free(out, FALSE);
}
