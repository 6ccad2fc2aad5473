/* Reads the records of every CPU's ring in order of time, and accounts for those that did not fit.
 *
 * One thread calls these functions. Another, of its own, wakes the collector when a ring is filling.
 */
#ifndef WEFT_COLLECT_RINGS_H
#define WEFT_COLLECT_RINGS_H

#include "collect/kernel_events.h"
#include "collect/pool.h"
#include "model/sink.h"

typedef struct Rings Rings;

/* It lasts until the next is read. */
typedef struct KernelRecord {
    const struct perf_event_header *header;
    const uint8_t *body; /* without the header and the origin */
    size_t body_size;
    RecordOrigin origin;
    int64_t time_ns; /* of the trace */
    guint ring;      /* its index */
    bool last_before_loss;
    bool during_loss; /* some ring was full at this time */
} KernelRecord;

/* `origin_ns` is the start of the trace on this process's CLOCK_MONOTONIC. */
Rings *rings_new(const KernelEvents *events, Sink *sink, uint64_t origin_ns);

/* Wakes `pool` from now on. */
void rings_watch(Rings *rings, Pool *pool);

/* Whether a ring has asked to be drained since the last time. */
bool rings_are_filling(const Rings *rings);

/* Records the losses that no ring has reported yet, and frees them. */
void rings_finish(Rings *rings);

typedef void RecordReader(void *context, const KernelRecord *record);

/* Reads everything that happened before this call. */
void rings_drain(Rings *rings, RecordReader *read, void *context);

/* For a reader: the next record of the same ring, if it is there yet. Its body is left out. */
bool rings_peek(Rings *rings, const KernelRecord *record, struct perf_event_header *header,
                KernelRecord *next);

#endif
