#include "import/json_reader.h"

#include "import/json_plain.h"
#include "model/error.h"
#include "model/text.h"

enum {
    LONGEST_ESCAPE = 12, /* a pair of surrogates */
    LONGEST_WORD = 1024,
    REPLACEMENT_CHARACTER = 0xfffd
};

static void stop(JsonReader *json) {
    json->at = json->end = "";
}

void json_refuse(JsonReader *json, const char *format, ...) {
    if (json_has_stopped(json))
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *why = g_strdup_vprintf(format, args);
    va_end(args);
    Input *input = json->input;
    g_set_error(&json->error, WEFT_ERROR, ERROR_FAILED,
                "%s, line %" G_GINT64_FORMAT " (byte %" G_GUINT64_FORMAT "): %s",
                input ? input->name : "text", json->newlines + 1,
                input ? input_offset(input) + (uint64_t)(json->at - input->at) : 0, why);
    stop(json);
}

/* Keeps what lies from `at` on. */
static gboolean read_more(JsonReader *json) {
    if (!json->input || json_has_stopped(json))
        return FALSE;
    json->input->at = json->at;
    gboolean has_more = input_more(json->input);
    json->at = json->input->at;
    json->end = json->input->end;
    return has_more;
}

static void look_ahead(JsonReader *json, ptrdiff_t size) {
    while (G_UNLIKELY(json->end - json->at < size) && read_more(json))
        continue;
}

void json_give_up(JsonReader *json) {
    json->is_cut = !json->error;
    stop(json);
}

static void expect(JsonReader *json, const char *what) {
    if (json->at == json->end)
        json_give_up(json);
    else if (g_ascii_isgraph(*json->at))
        json_refuse(json, "JSON needs %s here, and not `%c`", what, *json->at);
    else
        json_refuse(json, "JSON needs %s here, and not the byte 0x%02x", what, (unsigned char)*json->at);
}

char json_peek_past_space(JsonReader *json) {
    do {
        const char *at = json->at;
        for (; *at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'; at++)
            json->newlines += *at == '\n';
        json->at = at;
    } while (json->at == json->end && read_more(json));
    return *json->at;
}

static inline void keep(const JsonReader *json, GString *out, const char *bytes, size_t length) {
    if (out && G_LIKELY(out->len <= json->longest))
        text_put_bytes(out, bytes, length);
}

/* The number that \uXXXX stands for, or -1. */
static int code_unit(const char *at) {
    int unit = at[0] == '\\' && at[1] == 'u' ? 0 : -1;
    for (int i = 2; i < 6 && unit >= 0; i++)
        unit = g_ascii_isxdigit(at[i]) ? unit << 4 | g_ascii_xdigit_value(at[i]) : -1;
    return unit;
}

/* Gives the escape's length, or 0 if it is none. */
static size_t decode_escape(const char *at, gunichar *character) {
    static const char letters[] = "\"\\/bfnrt";
    const char *letter = at[1] ? strchr(letters, at[1]) : NULL;
    if (letter) {
        *character = (gunichar) "\"\\/\b\f\n\r\t"[letter - letters];
        return 2;
    }
    int high = code_unit(at);
    int low = high >= 0xd800 && high < 0xdc00 ? code_unit(at + 6) : -1;
    if (low >= 0xdc00 && low < 0xe000) {
        *character = (gunichar)(0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00));
        return LONGEST_ESCAPE;
    }
    *character = high > 0 && g_unichar_validate((gunichar)high) ? (gunichar)high : REPLACEMENT_CHARACTER;
    return high < 0 ? 0 : 6;
}

/* A backslash that starts no escape, as in a Windows path, stands for itself. */
static void read_escape(JsonReader *json, GString *out, gboolean decodes) {
    look_ahead(json, LONGEST_ESCAPE);
    gunichar character;
    size_t length = decode_escape(json->at, &character);
    char bytes[6];
    if (length == 0)
        keep(json, out, "\\\\", decodes ? 1 : 2);
    else if (decodes)
        keep(json, out, bytes, (size_t)g_unichar_to_utf8(character, bytes));
    else
        keep(json, out, json->at, length);
    json->mended += length == 0;
    json->at += MAX(length, 1);
}

static void read_control(JsonReader *json, GString *out, gboolean decodes) {
    char control = *json->at++;
    char escape[8];
    if (decodes && control)
        keep(json, out, &control, 1);
    else if (!decodes)
        keep(json, out, escape, (size_t)g_snprintf(escape, sizeof escape, "\\u%04x", control));
    json->newlines += control == '\n';
    json->mended++;
}

/* Appends what is between the quotes, if `out` is not null, which it may be unless `decodes`. */
static inline __attribute__((always_inline)) void read_string(JsonReader *json, GString *out,
                                                              gboolean decodes) {
    for (json->at++;;) {
        const char *at = past_plain_text(json->at);
        keep(json, out, json->at, (size_t)(at - json->at));
        json->at = at;
        if (decodes && G_UNLIKELY(out->len > json->longest)) {
            json_refuse(json, "a text is longer than the limit of 16 MB");
            return;
        }
        if (G_LIKELY(*at == '"')) {
            json->at++;
            return;
        }
        if (at != json->end) {
            (*at == '\\' ? read_escape : read_control)(json, out, decodes);
        } else if (!read_more(json)) {
            json_give_up(json);
            return;
        }
    }
}

static void read_name(JsonReader *json, GString *out) {
    static const char *const names[] = {"true", "false",    "null",      "NaN", "nan",
                                        "-nan", "Infinity", "-Infinity", "inf", "-inf"};
    const size_t last_strict = 2;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (g_str_has_prefix(names[i], json->at) && strlen(json->at) == (size_t)(json->end - json->at) &&
            !g_str_equal(names[i], json->at)) {
            json_give_up(json);
            return;
        }
        if (strncmp(json->at, names[i], strlen(names[i])) == 0) {
            keep(json, out, names[MIN(i, last_strict)], strlen(names[MIN(i, last_strict)]));
            json->mended += i > last_strict;
            json->at += strlen(names[i]);
            return;
        }
    }
    expect(json, "a value");
}

/* Reads a value that has no quotes or brackets, and says whether it was a number. */
static inline gboolean read_word(JsonReader *json, GString *out) {
    look_ahead(json, LONGEST_WORD);
    const char *end = past_number(json->at);
    if (G_UNLIKELY(end == json->at)) {
        read_name(json, out);
        return FALSE;
    }
    keep(json, out, json->at, (size_t)(end - json->at));
    json->at = end;
    /* The input may stop in the middle of a number. */
    if (G_UNLIKELY(json->input && json->end - end <= 2 && end + strspn(end, ".eE+-") == json->end))
        json_give_up(json);
    return TRUE;
}

static inline gboolean next_in(JsonReader *json, char closer) {
    char next = json_peek(json);
    gboolean is_first = json->is_first;
    json->is_first = FALSE;
    if (!is_first && G_LIKELY(next == ',')) {
        json->at++;
        next = json_peek(json);
        json->mended += next == closer;
    } else if (!is_first && next != closer) {
        expect(json, closer == '}' ? "`,` or `}`" : "`,` or `]`");
        return FALSE;
    }
    if (G_UNLIKELY(json->at == json->end)) {
        json_give_up(json);
        return FALSE;
    }
    json->at += next == closer;
    return next != closer;
}

static inline __attribute__((always_inline)) gboolean read_key(JsonReader *json, GString *out,
                                                               gboolean decodes) {
    if (G_UNLIKELY(*json->at != '"')) {
        expect(json, "a name in quotes");
        return FALSE;
    }
    read_string(json, out, decodes);
    if (G_UNLIKELY(json_peek(json) != ':')) {
        expect(json, "`:`");
        return FALSE;
    }
    json->at++;
    return TRUE;
}

/* Makes ready to append a value to what is left. */
static inline GString *cut_to(JsonReader *json, GString *text, size_t length) {
    text->str[text->len = length] = 0;
    json->longest = length + JSON_LONGEST_TEXT;
    return text;
}

gboolean json_next_item(JsonReader *json) {
    return next_in(json, ']');
}

gboolean json_next_member(JsonReader *json, GString *key) {
    return next_in(json, '}') && read_key(json, cut_to(json, key, 0), TRUE);
}

static void copy_value(JsonReader *json, GString *out, int depth) {
    char first = json_peek(json);
    if (first == '"') {
        keep(json, out, "\"", 1);
        read_string(json, out, FALSE);
        keep(json, out, "\"", 1);
        return;
    }
    if (first != '{' && first != '[') {
        read_word(json, out);
        return;
    }
    if (depth == JSON_MOST_DEPTH) {
        json_refuse(json, "values are nested deeper than the limit of 1,000");
        return;
    }
    char closer = first == '{' ? '}' : ']';
    keep(json, out, json->at++, 1);
    json->is_first = TRUE;
    for (size_t commas = 0; next_in(json, closer); commas = 1) {
        keep(json, out, ",", commas);
        if (first == '{') {
            keep(json, out, "\"", 1);
            read_key(json, out, FALSE);
            keep(json, out, "\":", 2);
        }
        copy_value(json, out, depth + 1);
    }
    keep(json, out, &closer, 1);
}

void json_copy(JsonReader *json, GString *out) {
    copy_value(json, cut_to(json, out, out->len), 0);
}

void json_skip(JsonReader *json) {
    copy_value(json, NULL, 0);
}

gboolean json_enter(JsonReader *json, char bracket) {
    if (json_peek(json) != bracket) {
        json_skip(json);
        return FALSE;
    }
    json->at++;
    return json->is_first = TRUE;
}

gboolean json_append_text(JsonReader *json, GString *text) {
    size_t start = text->len;
    char first = json_peek(json);
    cut_to(json, text, start);
    if (first == '"') {
        read_string(json, text, TRUE);
        return TRUE;
    }
    if (first == '{' || first == '[')
        json_skip(json);
    else if (read_word(json, text))
        return TRUE;
    cut_to(json, text, start);
    return FALSE;
}

gboolean json_read_text(JsonReader *json, GString *text) {
    return json_append_text(json, cut_to(json, text, 0));
}

gboolean decimal_parse(const char *text, int shift, int64_t *number) {
    const int64_t most = INT64_C(1) << 62;
    const char *at = text + (*text == '-');
    const char *point = past_digits(at);
    const char *end = *point == '.' ? past_digits(point + 1) : point;
    char *rest = (char *)end;
    int64_t exponent = *end == 'e' || *end == 'E' ? g_ascii_strtoll(end + 1, &rest, 10) : 0;
    if (point == at || *rest)
        return FALSE;
    int64_t value = 0;
    int64_t wanted = point - at + shift + CLAMP(exponent, -LONGEST_WORD, LONGEST_WORD);
    for (; wanted > 0 && at < point && value < most / 10; wanted--)
        value = value * 10 + (*at++ - '0');
    at += at == point && at < end;
    for (; wanted > 0 && value < most / 10; wanted--)
        value = value * 10 + (at < end ? *at++ - '0' : 0);
    if (wanted > 0)
        return FALSE;
    value += wanted == 0 && at < end && *at >= '5';
    *number = *text == '-' ? -value : value;
    return TRUE;
}
