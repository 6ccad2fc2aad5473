/* Builds text in a fixed buffer, where snprintf would be neither signal-safe nor free of malloc. */
#ifndef WEFT_PROBE_TEXT_H
#define WEFT_PROBE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Text {
    char *at; /* always points at a NUL */
    char *last;
    bool cut; /* something did not fit */
} Text;

static inline Text text_start(char *buffer, size_t size) {
    buffer[0] = 0;
    return (Text){.at = buffer, .last = buffer + size - 1};
}

static inline void text_add_char(Text *text, char c) {
    if (text->at == text->last) {
        text->cut = true;
        return;
    }
    *text->at++ = c;
    *text->at = 0;
}

static inline void text_add(Text *text, const char *string) {
    for (; *string && !text->cut; string++)
        text_add_char(text, *string);
}

static inline void text_add_number(Text *text, uint64_t number, unsigned base) {
    char digits[64];
    int count = 0;
    do {
        digits[count++] = "0123456789abcdef"[number % base];
        number /= base;
    } while (number);
    while (count > 0)
        text_add_char(text, digits[--count]);
}

/* Reads lower-case digits, and steps over them and the separator that follows. */
static inline uint64_t text_take_number(const char **at, unsigned base) {
    uint64_t number = 0;
    for (; **at; ++*at) {
        unsigned digit = **at >= 'a' ? (unsigned)(**at - 'a' + 10) : (unsigned)(**at - '0');
        if (digit >= base) {
            ++*at;
            break;
        }
        number = number * base + digit;
    }
    return number;
}

#endif
