/* A board's memory. With an odd size it is live: its first half is read, and then turns into its second. */
#include "collect/board_memory.h"
#include "rig_board.h"

/* Buffers of an even image become the firmware's own. */
static void adopt_buffers(uint32_t *words, size_t count) {
    for (size_t i = 0; i + 1 < count; i++) {
        if (words[i] == WEFT_WIRE_MARK && words[i + 1] % 2 == 0)
            words[i + 1] = RIG_IMAGE_ID;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    RigBoard rig;
    rig_board_start(&rig, size % 4 < 2);
    rig.source.is_live = size % 2;
    size_t readings = rig.source.is_live ? 2 : 1;
    size_t count = size / sizeof(uint32_t) / readings;
    g_autofree uint32_t *words = g_new(uint32_t, count);
    BoardMemory *memory = board_memory_new(rig.board, &rig.source, words, count);
    for (size_t i = 0; count > 0 && i < readings; i++) {
        memcpy(words, data + i * count * sizeof *words, count * sizeof *words);
        adopt_buffers(words, count);
        if (!board_memory_read(memory, i + 1 == readings, NULL))
            break;
        rig_board_deliver(&rig);
    }
    board_memory_free(memory);
    rig_board_finish(&rig);
    return 0;
}
