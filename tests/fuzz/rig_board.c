#include "rig_board.h"

void rig_board_start(RigBoard *rig, bool has_image) {
    *rig = (RigBoard){{.name = "the board"}, g_ptr_array_new(), g_ptr_array_new(), fuzz_file(NULL, 0)};
    g_ptr_array_add(rig->sources, &rig->source);
    if (has_image)
        g_ptr_array_add(rig->images, "firmware.c");
    rig->board = board_new(rig->images, rig->sources);
    rig->writer = fuzz_writer_new(&rig->file);
}

void rig_board_deliver(RigBoard *rig) {
    if (board_is_heard(rig->board, NULL))
        board_deliver(rig->board, store_writer_sink(rig->writer));
}

void rig_board_finish(RigBoard *rig) {
    rig->source.has_ended = true;
    if (board_is_heard(rig->board, NULL))
        board_finish(rig->board, store_writer_sink(rig->writer));
    fuzz_writer_finish(rig->writer, &rig->file);
    board_free(rig->board);
    fuzz_file_clear(&rig->file);
    g_ptr_array_unref(rig->images);
    g_ptr_array_unref(rig->sources);
}

/* These stand in for board_image.c. */

const char *board_image_path(const BoardImage *image) {
    return (const char *)image;
}

uint32_t board_image_id(const BoardImage *image) {
    (void)image;
    return RIG_IMAGE_ID;
}

bool board_image_probe(const BoardImage *image, uint32_t type, BoardProbe *probe) {
    uint32_t number = type - WEFT_WIRE_FIRST_SITE;
    *probe = (BoardProbe){{type, number % WEFT_WIRE_PROBE_COUNT}, "%d %s %f", board_image_path(image)};
    number /= WEFT_WIRE_PROBE_COUNT;
    for (uint8_t *value = probe->head.values; number > 0; number /= WEFT_WIRE_DOUBLE + 1)
        *value++ = number % (WEFT_WIRE_DOUBLE + 1);
    return type >= WEFT_WIRE_FIRST_SITE && type % 61 != 0;
}

char *board_image_variable(BoardImage *image, uint32_t address) {
    (void)image;
    return address % 16 == 0 ? g_strdup("variable") : NULL;
}

SourcePlace board_image_call(BoardImage *image, uint32_t return_address) {
    return return_address % 2 ? (SourcePlace){g_strdup("caller"), g_strdup(board_image_path(image)), 1}
                              : (SourcePlace){0};
}
