/* A note: its format, a zero byte, and its arguments. */
#include "analysis/events/note_text.h"
#include "fuzz.h"
#include "wire/event.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *format = g_strndup((const char *)data, strnlen((const char *)data, size));
    size_t used = MIN(strlen(format) + 1, size);
    size_t count = MIN((size - used) / sizeof(uint64_t), WIRE_MAX_ARGS);
    g_autofree uint64_t *args = g_memdup2(data + used, count * sizeof(uint64_t));
    g_autoptr(GString) text = g_string_new(NULL);
    note_text_append(text, format, args, (uint32_t)count);
    /* A conversion of three bytes or more gives at most a double's 309 digits and the greatest precision. */
    g_assert_cmpuint(text->len, <=, size * 1024);
    return 0;
}
