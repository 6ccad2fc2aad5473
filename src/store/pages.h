/* Reads blocks through a small cache of pages, of which each thread has its own. Thousands of threads with
 * few events each make tiny blocks that lie side by side, and a system call for each would be most of a walk.
 */
#ifndef WEFT_STORE_PAGES_H
#define WEFT_STORE_PAGES_H

#include "store/trace.h"

/* As block_read. */
BlockType pages_read_block(const Trace *trace, Extent extent, Bytes *buffer, ByteReader *payload);

#endif
