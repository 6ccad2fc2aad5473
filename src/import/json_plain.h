/* Scans the JSON that needs no decoding and no repair, in a text that ends with a zero. Nothing here stores a
 * byte, which is what makes it quick. All else is left to json_reader.h.
 */
#ifndef WEFT_IMPORT_JSON_PLAIN_H
#define WEFT_IMPORT_JSON_PLAIN_H

#include <glib.h>

typedef struct PlainMember {
    const char *key;
    size_t key_length;
    const char *value; /* a string's content or a number's digits; nothing for {} */
    size_t value_length;
} PlainMember;

static inline const char *past_plain_text(const char *at) {
    static const char stops[256] = {[0 ... ' ' - 1] = 1, ['"'] = 1, ['\\'] = 1};
    while (!stops[(unsigned char)*at])
        at++;
    return at;
}

static inline const char *past_blanks(const char *at) {
    while (*at == ' ')
        at++;
    return at;
}

static inline const char *past_digits(const char *at) {
    while (*at >= '0' && *at <= '9')
        at++;
    return at;
}

/* Gives `start` if no number is there. */
static inline const char *past_number(const char *start) {
    const char *digits = start + (*start == '-');
    const char *at = *digits == '0' ? digits + 1 : past_digits(digits);
    if (at == digits)
        return start;
    if (*at == '.' && g_ascii_isdigit(at[1]))
        at = past_digits(at + 1);
    if (*at != 'e' && *at != 'E')
        return at;
    digits = at + 1 + (at[1] == '-' || at[1] == '+');
    return g_ascii_isdigit(*digits) ? past_digits(digits) : at;
}

/* Gives the end of an object's next member, or null unless it is plain and a comma or brace shows it whole.
 */
static inline const char *past_plain_member(const char *at, gboolean is_first, PlainMember *member) {
    if (!is_first && *at++ != ',')
        return NULL;
    if (*(at = past_blanks(at)) != '"')
        return NULL;
    at = past_plain_text(member->key = at + 1);
    member->key_length = (size_t)(at - member->key);
    if (at[0] != '"' || at[1] != ':')
        return NULL;
    member->value = at = past_blanks(at + 2);
    if (*at == '"') {
        at = past_plain_text(++member->value);
        member->value_length = (size_t)(at - member->value);
        if (*at++ != '"')
            return NULL;
    } else if (at[0] == '{' && at[1] == '}') {
        member->value_length = 0;
        at += 2;
    } else {
        at = past_number(at);
        if ((member->value_length = (size_t)(at - member->value)) == 0)
            return NULL;
    }
    return *at == ',' || *at == '}' ? at : NULL;
}

#endif
