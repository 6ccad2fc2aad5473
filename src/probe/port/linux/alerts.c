/* A note is matched here and not in the collector, so that its thread stops right behind it. */
#include "probe/port/linux/alerts.h"

#include "probe/port/linux/sys.h"
#include "probe/port/linux/text.h"
#include "wire/format.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>

enum {
    NOTE_BYTES = 512,
    NAP_MS = 20,
    PATIENCE_NAPS = 100
};

uint32_t weft_alert(WireAlert alert, const char *text) {
    weft_control(CONTROL_ALERT, NUMBERS(alert), TEXTS(text));
    __atomic_store_n(&weft_state.claims->alerting_thread, weft_thread.origin.id, __ATOMIC_RELAXED);
    uint32_t number = __atomic_add_fetch(&weft_state.claims->alerts, 1, __ATOMIC_SEQ_CST);
    weft_wake_collector();
    return number;
}

typedef struct Arguments {
    const uint64_t *next;
    const uint64_t *end;
} Arguments;

static uint64_t take(Arguments *arguments) {
    return arguments->next < arguments->end ? *arguments->next++ : 0;
}

/* Bounded, since printf turns to the heap for a wide field. */
static int take_number(Arguments *arguments, int written, int absent) {
    int number = written == FORMAT_STAR ? (int)take(arguments) : written == FORMAT_ABSENT ? absent : written;
    return number > NOTE_BYTES ? NOTE_BYTES : number < -NOTE_BYTES ? -NOTE_BYTES : number;
}

static void add_conversion(Text *text, const FormatConversion *conversion, Arguments *arguments) {
    int width = take_number(arguments, conversion->width, 0);
    int precision = take_number(arguments, conversion->precision, -1);
    uint64_t value = format_takes_value(conversion) ? take(arguments) : 0;
    char letter = conversion->letter;
    char spec[24];
    Text built = text_start(spec, sizeof spec);
    for (const char *flag = conversion->start; flag < conversion->flags_end && flag < conversion->start + 8;
         flag++)
        text_add_char(&built, *flag);
    text_add(&built, "*.*");
    if (letter && strchr("diuxXo", letter))
        text_add(&built, conversion->bits == 64   ? "ll"
                         : conversion->bits == 16 ? "h"
                         : conversion->bits == 8  ? "hh"
                                                  : "");
    text_add_char(&built, letter);

    size_t room = (size_t)(text->last - text->at) + 1;
    double real;
    memcpy(&real, &value, sizeof real);
    if (letter == '%')
        text_add_char(text, '%');
    else if (letter && strchr("fFeEgGaA", letter))
        (void)snprintf(text->at, room, spec, width, precision, real);
    else if (format_takes_string(conversion) || (letter && strchr("diuxXocp", letter)))
        (void)snprintf(text->at, room, spec, width, precision, value);
    text->at += strlen(text->at);
}

static void format_note(Text *text, const char *format, Arguments arguments) {
    for (FormatConversion conversion; format_next(format, &conversion); format = conversion.end) {
        for (; format < conversion.start; format++)
            text_add_char(text, *format);
        add_conversion(text, &conversion, &arguments);
    }
    text_add(text, format);
}

/* The pieces between a pattern's stars must all be in the text, in order. */
static bool matches(const char *text, const char *pattern) {
    while (text && *pattern) {
        size_t length = strcspn(pattern, "*");
        text = memmem(text, strlen(text), pattern, length);
        text = text ? text + length : NULL;
        pattern += length + (pattern[length] == '*');
    }
    return text != NULL;
}

static bool matches_any(const char *text) {
    for (const char *pattern = weft_state.pool->pause_on; *pattern; pattern += strlen(pattern) + 1) {
        if (matches(text, pattern))
            return true;
    }
    return false;
}

/* The collector stops this process before it answers. */
static void await_answer(uint32_t alert) {
    const uint32_t *answered = &weft_state.pool->alerts_answered;
    for (int naps = 0; naps < PATIENCE_NAPS && !pool_is_over(weft_state.pool); naps++) {
        uint32_t seen = __atomic_load_n(answered, __ATOMIC_ACQUIRE);
        if ((int32_t)(seen - alert) >= 0)
            return;
        SYS(futex, answered, FUTEX_WAIT, seen, &(struct timespec){.tv_nsec = NAP_MS * 1000000L});
    }
}

void weft_pause_if_matching(const char *format, const uint64_t *args, unsigned count) {
    int saved_errno = errno;
    char note[NOTE_BYTES];
    Text text = text_start(note, sizeof note);
    format_note(&text, format, (Arguments){args, args + count});
    if (matches_any(note))
        await_answer(weft_alert(ALERT_NOTE, note));
    errno = saved_errno;
}
