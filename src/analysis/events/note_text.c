#include "analysis/events/note_text.h"

#include "model/text.h"
#include "wire/format.h"

typedef struct Words {
    const uint64_t *next;
    const uint64_t *end;
} Words;

/* A conversion with its stars filled in. As for printf, a negative width pads on the right. */
typedef struct Field {
    const FormatConversion *conversion;
    int width;
    int precision;
    uint64_t value;
} Field;

static bool take(Words *words, uint64_t *word) {
    if (words->next == words->end)
        return false;
    *word = *words->next++;
    return true;
}

static int take_number(Words *words, int written, int absent) {
    uint64_t word;
    if (written != FORMAT_STAR)
        return written == FORMAT_ABSENT ? absent : written;
    return take(words, &word) ? CLAMP((int)word, -FORMAT_MAX_NUMBER, FORMAT_MAX_NUMBER) : absent;
}

static bool has_flag(const FormatConversion *conversion, char flag) {
    return memchr(conversion->start, flag, (size_t)(conversion->flags_end - conversion->start));
}

static bool is_plain(const Field *field) {
    return field->conversion->flags_end == field->conversion->start + 1 && !field->width &&
           field->precision < 0;
}

typedef struct Spec {
    char text[16];
} Spec;

static Spec spec_of(const Field *field, const char *length) {
    Spec spec = {"%"};
    char *at = spec.text + 1;
    for (const char *flag = "-+ #0"; *flag; flag++) {
        if (has_flag(field->conversion, *flag))
            *at++ = *flag;
    }
    *g_stpcpy(g_stpcpy(at, "*.*"), length) = field->conversion->letter;
    return spec;
}

static void put_padded(GString *out, const Field *field, const char *bytes, size_t length) {
    size_t padding = MAX((size_t)ABS(field->width), length) - length;
    bool on_right = field->width < 0 || has_flag(field->conversion, '-');
    char *to = text_extend(out, length + padding);
    memset(to, ' ', length + padding);
    memcpy(to + (on_right ? 0 : padding), bytes, length);
}

static void put_string(GString *out, const Field *field, Words *words) {
    if (field->value == FORMAT_NULL_STRING) {
        put_padded(out, field, "(null)", strlen("(null)"));
        return;
    }
    size_t length = MIN(field->value, (size_t)(words->end - words->next) * sizeof *words->next);
    const char *bytes = (const char *)words->next;
    words->next += (length + sizeof *words->next - 1) / sizeof *words->next;
    put_padded(out, field, bytes, strnlen(bytes, length));
}

static void put_integer(GString *out, const Field *field) {
    char letter = field->conversion->letter;
    bool is_signed = letter == 'd' || letter == 'i';
    int unused_bits = 64 - field->conversion->bits;
    uint64_t shifted = field->value << unused_bits;
    uint64_t value = is_signed ? (uint64_t)((int64_t)shifted >> unused_bits) : shifted >> unused_bits;
    if (is_plain(field) && is_signed)
        text_put_integer(out, (int64_t)value);
    else if (is_plain(field) && letter == 'u')
        text_put_unsigned(out, value);
    else
        g_string_append_printf(out, spec_of(field, "ll").text, field->width, field->precision,
                               (long long)value);
}

static void put_address(GString *out, const Field *field) {
    char text[24] = "(nil)";
    if (field->value)
        g_snprintf(text, sizeof text, "0x%" G_GINT64_MODIFIER "x", field->value);
    put_padded(out, field, text, strlen(text));
}

static void put_character(GString *out, const Field *field) {
    char bytes[8] = {(char)field->value};
    if (field->conversion->bits == 64)
        g_unichar_to_utf8(g_unichar_validate((gunichar)field->value) ? (gunichar)field->value : 0xfffd,
                          bytes);
    put_padded(out, field, bytes, strlen(bytes));
}

/* Says whether it could. */
static bool put_conversion(GString *out, const FormatConversion *conversion, Words *words) {
    Field field = {.conversion = conversion, .width = take_number(words, conversion->width, 0)};
    field.precision = take_number(words, conversion->precision, -1);
    char letter = conversion->letter;
    if (letter == '%')
        text_put(out, "%");
    else if (!format_takes_value(conversion) || !take(words, &field.value))
        return false;
    else if (letter == 'd' || strchr("iuxXo", letter))
        put_integer(out, &field);
    else if (format_takes_string(conversion))
        put_string(out, &field, words);
    else if (strchr("fFeEgGaA", letter))
        g_string_append_printf(out, spec_of(&field, "").text, field.width, field.precision,
                               real_of_bits(field.value));
    else if (letter == 'p' || letter == 's')
        put_address(out, &field);
    else if (letter == 'c')
        put_character(out, &field);
    else
        return false;
    return true;
}

void note_text_append(GString *out, const char *format, const uint64_t *args, uint32_t arg_count) {
    Words words = {args, args + arg_count};
    size_t start = out->len;
    for (FormatConversion conversion; format_next(format, &conversion); format = conversion.end) {
        text_put_bytes(out, format, (size_t)(conversion.start - format));
        if (!put_conversion(out, &conversion, &words))
            text_put_bytes(out, conversion.start, (size_t)(conversion.end - conversion.start));
    }
    text_put(out, format);
    if (out->len > start && out->str[out->len - 1] == '\n')
        g_string_truncate(out, out->len - 1);
}
