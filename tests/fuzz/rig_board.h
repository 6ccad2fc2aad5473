/* A Board with one source, which writes a trace. Its firmware is made up, and has every kind of probe and of
 * value. */
#ifndef WEFT_TESTS_RIG_BOARD_H
#define WEFT_TESTS_RIG_BOARD_H

#include "collect/board.h"
#include "fuzz.h"

enum {
    RIG_IMAGE_ID = 0x1a6e
};

typedef struct RigBoard {
    BoardSource source;
    GPtrArray *sources;
    GPtrArray *images;
    FuzzFile file;
    Board *board;
    StoreWriter *writer;
} RigBoard;

void rig_board_start(RigBoard *rig, bool has_image);
void rig_board_deliver(RigBoard *rig);

/* Checks the trace, and frees the rig's parts. */
void rig_board_finish(RigBoard *rig);

#endif
