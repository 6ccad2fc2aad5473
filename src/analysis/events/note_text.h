/* Formats a note. Its format comes from the trace, so printf only ever sees conversions that are rebuilt
 * here. */
#ifndef WEFT_ANALYSIS_EVENTS_NOTE_TEXT_H
#define WEFT_ANALYSIS_EVENTS_NOTE_TEXT_H

#include <glib.h>
#include <stdint.h>

/* `args` are laid out as wire/format.h says. A conversion that is unknown, or has no argument, stays as it
 * was written. A final newline is dropped. */
void note_text_append(GString *out, const char *format, const uint64_t *args, uint32_t arg_count);

#endif
