/* Appends to a GString without a call or a format, for loops that build millions of lines. */
#ifndef WEFT_MODEL_TEXT_H
#define WEFT_MODEL_TEXT_H

#include <glib.h>
#include <stdint.h>
#include <string.h>

/* Lengthens the text, and returns where the new bytes go. */
static inline char *text_extend(GString *out, size_t length) {
    size_t start = out->len;
    if (G_UNLIKELY(start + length >= out->allocated_len))
        g_string_set_size(out, start + length);
    out->str[out->len = start + length] = 0;
    return out->str + start;
}

static inline void text_put_bytes(GString *out, const char *bytes, size_t length) {
    memcpy(text_extend(out, length), bytes, length);
}

static inline __attribute__((always_inline)) void text_put(GString *out, const char *text) {
    text_put_bytes(out, text, strlen(text));
}

/* Writes the last `count` decimal digits of a number, with leading zeros. */
static inline void write_digits(char *to, uint64_t number, size_t count) {
    for (; count > 0; number /= 10)
        to[--count] = (char)('0' + number % 10);
}

static inline size_t digit_count(uint64_t number) {
    size_t count = 1;
    for (uint64_t limit = 10; count < 20 && number >= limit; limit *= 10)
        count++;
    return count;
}

static inline void text_put_unsigned(GString *out, uint64_t number) {
    size_t count = digit_count(number);
    write_digits(text_extend(out, count), number, count);
}

static inline void text_put_integer(GString *out, int64_t number) {
    if (number < 0)
        text_put(out, "-");
    text_put_unsigned(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

/* A copy, with the middle left out if it has more than `most_bytes`. No character of UTF-8 is cut. */
char *text_shortened(const char *text, size_t most_bytes);

static inline double real_of_bits(uint64_t bits) {
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

#endif
