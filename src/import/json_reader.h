/* Pulls JSON from a file or a text, a value at a time. A reader belongs to one thread.
 *
 * Tracers write JSON by hand and are killed while they do, so this reader does what yajl cannot: it takes a
 * comma before a closing bracket, NaN and Infinity, and it passes over a string of any length in fixed
 * memory.
 *
 * After a fault, or at the end of the input, every function acts as if all were closed, so that callers need
 * to check only once.
 */
#ifndef WEFT_IMPORT_JSON_READER_H
#define WEFT_IMPORT_JSON_READER_H

#include "files/input.h"

enum {
    JSON_MOST_DEPTH = 1000,
    JSON_LONGEST_TEXT = 16 << 20 /* that is kept */
};

typedef struct JsonReader {
    const char *at;
    const char *end; /* a zero is here */
    Input *input;    /* null for a text */
    int64_t newlines;
    int64_t mended;
    size_t longest;    /* the length past which the text that is being appended to has too much */
    gboolean is_cut;   /* the input ended inside a value */
    gboolean is_first; /* nothing has been read since the last opening bracket */
    GError *error;
} JsonReader;

static inline JsonReader json_of_input(Input *input) {
    return (JsonReader){input->at, input->end, input};
}

static inline JsonReader json_of_text(const GString *text) {
    return (JsonReader){text->str, text->str + text->len};
}

static inline void json_clear(JsonReader *json) {
    g_clear_error(&json->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JsonReader, json_clear)

static inline gboolean json_has_stopped(const JsonReader *json) {
    return json->error || json->is_cut;
}

/* Stops reading, with an error that says where. */
G_GNUC_PRINTF(2, 3) void json_refuse(JsonReader *json, const char *format, ...);

/* Acts as if the input ended here. */
void json_give_up(JsonReader *json);

char json_peek_past_space(JsonReader *json);

/* The first character of what comes next, or 0 at the end. */
static inline char json_peek(JsonReader *json) {
    return G_LIKELY((unsigned char)*json->at > ' ') ? *json->at : json_peek_past_space(json);
}

/* Enters an object or array if the next value starts with this bracket, and otherwise skips the value. */
gboolean json_enter(JsonReader *json, char bracket);

/* Whether the array has another value, which the caller must then read or skip. */
gboolean json_next_item(JsonReader *json);

/* The same for an object. It sets `key`. */
gboolean json_next_member(JsonReader *json, GString *key);

/* Sets `text` to a string's content or a number's digits. Any other value is skipped, and gives FALSE and an
 * empty text. */
gboolean json_read_text(JsonReader *json, GString *text);

/* The same, but it appends. */
gboolean json_append_text(JsonReader *json, GString *text);

/* Appends the next value as strict JSON without spaces, but stops appending past JSON_LONGEST_TEXT. */
void json_copy(JsonReader *json, GString *out);

void json_skip(JsonReader *json);

/* Reads a decimal number times 10 to the power of `shift`, rounded, and without a double's loss of digits.
 * FALSE if it is none, or would be beyond 2 to the 62nd. */
gboolean decimal_parse(const char *text, int shift, int64_t *number);

#endif
