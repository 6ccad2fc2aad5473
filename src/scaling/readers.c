#include "scaling/readers.h"

#include "files/input.h"
#include "model/error.h"

static void unify_line_ends(char *text) {
    char *to = text;
    for (const char *from = text; *from; from++) {
        if (*from != '\r' || from[1] != '\n')
            *to++ = (char)(*from == '\r' ? '\n' : *from);
    }
    *to = 0;
}

static gboolean has_match(const char *pattern, const char *text) {
    return g_regex_match_simple(pattern, text, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

static gboolean parse(char *text, size_t size, TableHints hints, Measurements *measurements, GError **error) {
    const char *bad;
    if (!g_utf8_validate_len(text, size, &bad)) {
        size_t line = 1;
        for (const char *at = text; at < bad; at++)
            line += *at == '\n';
        return fail(error, "line %zu is not UTF-8 text; save the file as CSV in UTF-8", line);
    }
    g_autofree char *composed = g_str_is_ascii(text) ? NULL : g_utf8_normalize(text, -1, G_NORMALIZE_NFC);
    unify_line_ends(text = composed ?: text);
    gboolean is_read =
        has_match("\\A\\s*(\\[\\s*)?\\{", text)    ? read_json_measurements(text, measurements, error)
        : has_match("^[ \t]*PARAMETER[ \t]", text) ? read_keyword_text(text, measurements, error)
                                                   : read_csv_measurements(text, hints, measurements, error);
    return is_read && (measurements->series->len > 0 || fail(error, "it holds no measurements"));
}

Measurements *measurements_parse(char *text, size_t size, TableHints hints, GError **error) {
    g_autoptr(Measurements) measurements = measurements_new();
    return parse(text, size, hints, measurements, error) ? g_steal_pointer(&measurements) : NULL;
}

Measurements *measurements_read(const char *path, TableHints hints, GError **error) {
    g_autoptr(Input) input = input_open(path, error);
    if (!input)
        return NULL;
    if (input_need(input, LARGEST_MEASUREMENTS_BYTES + 1)) {
        g_set_error(error, WEFT_ERROR, ERROR_FAILED, "%s is larger than %d MB, the limit for measurements",
                    input->name, LARGEST_MEASUREMENTS_BYTES >> 20);
        return NULL;
    }
    if (!input_check(input, error))
        return NULL;
    g_autofree char *text = g_memdup2(input->at, input_size(input) + 1);
    Measurements *measurements = NULL;
    if (input->is_cut)
        g_set_error_literal(error, WEFT_ERROR, ERROR_FAILED, "it is cut short");
    else
        measurements = measurements_parse(text, input_size(input), hints, error);
    if (!measurements)
        g_prefix_error(error, "%s: ", input->name);
    return measurements;
}
