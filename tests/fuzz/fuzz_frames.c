/* The bytes of a board's link. Each frame gets the checksum that it needs, unless its own is 0. */
#include "collect/board_link.h"
#include "rig_board.h"

enum {
    PIECE_BYTES = 301 /* so that frames straddle the reads */
};

/* Frames of an even image become the firmware's own. */
static void seal_frames(uint8_t *bytes, size_t size) {
    struct weft_wire_frame head;
    for (size_t at = 0; at + sizeof head <= size; at++) {
        memcpy(&head, bytes + at, sizeof head);
        uint32_t words[sizeof head / 4 + (1 << WEFT_WIRE_SIZE_BITS)];
        uint32_t count = sizeof head / 4 + head.words_and_core % (1 << WEFT_WIRE_SIZE_BITS);
        size_t frame_size = (count + 1) * sizeof *words;
        if (head.sync_and_type % (1 << WEFT_WIRE_SYNC_BITS) != WEFT_WIRE_SYNC || frame_size > size - at)
            continue;
        memcpy(words, bytes + at, frame_size);
        if (head.image % 2 == 0)
            words[offsetof(struct weft_wire_frame, image) / 4] = RIG_IMAGE_ID;
        if (words[count] != 0)
            words[count] = weft_wire_sum(WEFT_WIRE_FIRST_SUM, words, count);
        memcpy(bytes + at, words, frame_size);
        at += frame_size - 1;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree uint8_t *bytes = g_memdup2(data, size);
    seal_frames(bytes, size);
    RigBoard rig;
    rig_board_start(&rig, size % 2 == 0);
    BoardLink *link = board_link_new(rig.board, &rig.source);
    for (size_t at = 0, piece = 1; piece > 0; at += piece) {
        piece = MIN(PIECE_BYTES, size - at);
        if (!board_link_add(link, bytes + at, piece, NULL))
            break;
        rig_board_deliver(&rig);
    }
    board_link_free(link);
    rig_board_finish(&rig);
    return 0;
}
