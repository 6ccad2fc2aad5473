/* Walks the conversions of a note's printf format, for the writer and the reader alike. Freestanding.
 *
 * A note's arguments are a word for each `*` and each value, in order. In place of a string there is its
 * length (FORMAT_NULL_STRING for a null pointer), then its bytes, padded to whole words.
 */
#ifndef WEFT_WIRE_FORMAT_H
#define WEFT_WIRE_FORMAT_H

#include <stdbool.h>
#include <stdint.h>

#define FORMAT_NULL_STRING UINT64_MAX

enum {
    FORMAT_ABSENT = -1,
    FORMAT_STAR = -2,
    FORMAT_MAX_NUMBER = 1024 /* widths and precisions saturate here */
};

typedef struct FormatConversion {
    const char *start; /* the percent sign */
    const char *flags_end;
    const char *end;
    int width;
    int precision;
    int bits;    /* of an integer argument */
    char letter; /* 0 where the format ends inside the conversion */
} FormatConversion;

static inline int format_number(const char **at) {
    if (**at == '*') {
        ++*at;
        return FORMAT_STAR;
    }
    int number = FORMAT_ABSENT;
    for (; **at >= '0' && **at <= '9'; ++*at) {
        number = (number < 0 ? 0 : number * 10) + (**at - '0');
        if (number > FORMAT_MAX_NUMBER)
            number = FORMAT_MAX_NUMBER;
    }
    return number;
}

/* Finds the first conversion at or after `at`. */
static inline bool format_next(const char *at, FormatConversion *conversion) {
    while (*at && *at != '%')
        at++;
    if (!*at)
        return false;
    conversion->start = at++;
    while (*at == '-' || *at == '+' || *at == ' ' || *at == '#' || *at == '0' || *at == '\'')
        at++;
    conversion->flags_end = at;
    conversion->width = format_number(&at);
    conversion->precision = FORMAT_ABSENT;
    if (*at == '.') {
        at++;
        int precision = format_number(&at);
        conversion->precision = precision == FORMAT_ABSENT ? 0 : precision;
    }
    conversion->bits = 32;
    for (; *at == 'h' || *at == 'l' || *at == 'L' || *at == 'q' || *at == 'j' || *at == 'z' || *at == 't';
         at++)
        conversion->bits = *at != 'h' ? 64 : conversion->bits == 32 ? 16 : 8;
    conversion->letter = *at;
    conversion->end = *at ? at + 1 : at;
    return true;
}

static inline bool format_takes_value(const FormatConversion *conversion) {
    return conversion->letter != '%' && conversion->letter != 'm' && conversion->letter != 0;
}

/* Wide strings are kept as their addresses. */
static inline bool format_takes_string(const FormatConversion *conversion) {
    return conversion->letter == 's' && conversion->bits == 32;
}

#endif
