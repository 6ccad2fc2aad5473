/* The index: for each track, runs of descriptions of its blocks, and a directory of the runs.
 *
 * A reader keeps only the directory and short runs, and loads any other run when it gets there. The writer
 * and a scan of an unfinished file build runs with the same code.
 */
#ifndef WEFT_STORE_INDEX_H
#define WEFT_STORE_INDEX_H

#include "model/sink.h"
#include "store/framing.h"

enum {
    MAX_BLOCK_EVENTS = 8192,
    MAX_RUN_BLOCKS = 1024
};

/* Ticks stay below this, so that sums and differences of them cannot overflow. */
#define MAX_TICKS (INT64_MAX / 4)

typedef struct BlockInfo {
    Extent extent;
    uint64_t first_ordinal;
    int64_t first_ticks;
    int64_t last_ticks;
    OpSet ops; /* of its events, and of the spans that end in it */
    uint32_t count;
    uint32_t lowest_depth;
    bool has_state; /* it stores the thread's state at its start, so reading can begin here */
} BlockInfo;

typedef struct Run {
    TrackId track;
    Extent extent;
    uint64_t events;
    int64_t first_ticks;
    int64_t last_ticks;
    uint32_t block_count;
    BlockInfo last; /* while it is being built, or if it is the only one; otherwise zeroed */
    Bytes blocks;   /* empty if they are at `extent` in the file */
} Run;

void track_id_put(Bytes *out, TrackId track);
TrackId track_id_read(ByteReader *reader);

/* Each field is stored as its difference from `previous`, which is zeroed for a description on its own. */
void block_info_put(Bytes *out, const BlockInfo *info, const BlockInfo *previous);
BlockInfo block_info_read(ByteReader *reader, const BlockInfo *previous);

void run_add(Run *run, const BlockInfo *info);

/* A run's entry in the directory. */
void run_put(Bytes *out, const Run *run);
Run run_read(ByteReader *reader);

void extent_put(Bytes *out, Extent extent);
Extent extent_read(ByteReader *reader);

#endif
