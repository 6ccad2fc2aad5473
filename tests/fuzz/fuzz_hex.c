/* A dump in Intel HEX or S-records. A line that ends in "??" gets the checksum that it needs. */
#include "fuzz.h"
#include "run/capture_hex.h"

static void seal_line(char *line, char *checksum) {
    uint8_t sum = *line == 'S';
    for (const char *at = line + 1 + (*line == 'S'); at + 1 < checksum; at += 2)
        sum += (uint8_t)(g_ascii_xdigit_value(at[0]) * 16 + g_ascii_xdigit_value(at[1]));
    char digits[3];
    g_snprintf(digits, sizeof digits, "%02X", (uint8_t)-sum);
    memcpy(checksum, digits, 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_memdup2(data, size);
    for (size_t at = 0, line = 0; at + 1 < size; at++) {
        if (text[at] == '\n')
            line = at + 1;
        else if (text[at] == '?' && text[at + 1] == '?')
            seal_line(text + line, text + at);
    }
    g_auto(FuzzFile) file = fuzz_file(text, size);
    g_autoptr(GByteArray) bytes = NULL;
    g_autoptr(GError) error = NULL;
    gboolean is_read = capture_hex_read(file.path.text, &bytes, &error);
    g_assert_true(!is_read != !error);
    g_assert_true(is_read || !bytes);
    return 0;
}
