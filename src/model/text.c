#include "model/text.h"

static gboolean continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

char *text_shortened(const char *text, size_t most_bytes) {
    size_t length = strlen(text);
    if (length <= most_bytes)
        return g_strdup(text);
    size_t kept = (most_bytes - strlen("...")) / 2;
    const char *head_end = text + kept;
    const char *tail = text + length - kept;
    while (head_end > text && continues_character(*head_end))
        head_end--;
    while (continues_character(*tail))
        tail++;
    return g_strdup_printf("%.*s...%s", (int)(head_end - text), text, tail);
}
