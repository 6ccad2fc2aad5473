/* A firmware's ELF file: its table of probes, its variables and its debug information. */
#include "collect/board_image.h"
#include "fuzz.h"

enum {
    PROBES_TRIED = 64,
    ADDRESSES_TRIED = 16
};

static void read_probe(const BoardImage *image, uint32_t type, size_t file_bytes) {
    BoardProbe probe;
    if (!board_image_probe(image, type, &probe))
        return;
    g_assert_cmpuint(probe.head.probe, <, WEFT_WIRE_PROBE_COUNT);
    g_assert_cmpuint(strlen(probe.name) + strlen(probe.file), <, file_bytes);
    g_free(g_strdup(probe.function));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_unsetenv("DEBUGINFOD_URLS");
    g_auto(FuzzFile) file = fuzz_file(data, size);
    g_autoptr(GError) error = NULL;
    BoardImage *image = board_image_open(file.path.text, &error);
    g_assert_true(!image != !error);
    if (!image)
        return 0;
    for (uint32_t i = 0; i < PROBES_TRIED; i++)
        read_probe(image, WEFT_WIRE_FIRST_SITE + i, size);
    /* The seeds' code and data start at address 0. */
    for (uint32_t address = 0; address < 16 * ADDRESSES_TRIED; address += 16) {
        g_free(board_image_variable(image, address));
        SourcePlace place = board_image_call(image, address);
        source_place_clear(&place);
    }
    board_image_free(image);
    return 0;
}
