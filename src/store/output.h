/* The file under a StoreWriter: buffers its blocks, and watches the room that is left for them. */
#ifndef WEFT_STORE_OUTPUT_H
#define WEFT_STORE_OUTPUT_H

#include "store/framing.h"

typedef struct Output Output;

/* Takes over the descriptor and writes the file's header. */
Output *output_new(int fd);

/* Frees the output. Fails if some write did. */
gboolean output_close(Output *output, GError **error);

/* The block's payload is whatever is added to the result before output_end_block. A block of events for
 * which there is no room is taken back, and has an empty extent. */
Bytes *output_begin_block(Output *output);
Extent output_end_block(Output *output, BlockType type);

void output_flush(Output *output);
uint64_t output_size(const Output *output);

/* Why only what closes the file should still be written, or null. The text is static. The disk is never
 * filled, since the traced program may need it. */
const char *output_trouble(const Output *output);

#endif
