/* The real recorder and the real collector in one process, joined by one mapping of the pool.
 *
 * Threads made after rig_start record as those of a traced program do. One rig runs at a time.
 */
#ifndef WEFT_TESTS_RECORDER_RIG_H
#define WEFT_TESTS_RECORDER_RIG_H

#include "collect/collector.h"
#include "probe/port/linux/recorder.h"

typedef struct RigEvent {
    int64_t ticks;
    uint32_t code;
    uint64_t first_arg;
    uint64_t last_arg;
} RigEvent;

typedef struct Rig {
    Sink sink;
    Pool *pool;
    Collector *collector;
    GHashTable *threads; /* id -> GArray of RigEvent, as the sink got them, without Weft's own */
    int64_t lost;
    int64_t uncounted_gaps;
    int64_t bad_chunks;
} Rig;

void rig_start(Rig *rig, uint32_t pool_bytes);

/* Runs `work` on a thread for each index from 0, collects until they have ended, and ends the recording.
 * Unless `collect_meanwhile`, the collector stands still while they run. */
void rig_run(Rig *rig, void (*work)(uint32_t index), uint32_t thread_count, bool collect_meanwhile);

void rig_clear(Rig *rig);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rig, rig_clear)

/* Describes a site, in a recorded thread. */
void rig_describe_site(uint32_t id, WireOp op);

#endif
