/* The push interface between whatever produces a trace and whatever keeps it. One thread uses a sink.
 *
 * A producer gives each track's events in order, and a site's record before its first event. It need not
 * balance them: the sink closes spans whose end never came, drops ends that close nothing, keeps time from
 * running backwards, and counts all three.
 */
#ifndef WEFT_MODEL_SINK_H
#define WEFT_MODEL_SINK_H

#include "model/records.h"

#include <stddef.h>

/* A thread has a track of events for each source that reports on it. The numbers are stored in traces. */
typedef enum Lane {
    LANE_PROGRAM,
    LANE_SCHEDULER, /* model/scheduler.h describes this lane and the next */
    LANE_SAMPLES,
    LANE_COUNT
} Lane;

typedef struct TrackId {
    uint32_t thread;
    uint16_t lane;
    uint16_t clock; /* the same for all of a track's events */
} TrackId;

/* `args` holds the arguments of all the events, one after another. */
typedef struct EventBatch {
    const int64_t *times;
    const uint32_t *codes;
    const uint64_t *args;
    size_t count;
} EventBatch;

typedef struct Sink Sink;

struct Sink {
    /* Copies the record. A null text stands for "". */
    void (*record)(Sink *sink, RecordType type, const void *record);
    void (*events)(Sink *sink, TrackId track, const EventBatch *batch);
    /* No more events will come for this thread. Spans that are still open stay open. */
    void (*close_thread)(Sink *sink, uint32_t thread);
    /* Makes everything so far readable, and safe from a crash of the producer. */
    void (*checkpoint)(Sink *sink, int64_t whole_until_ns);
};

#define SINK_RECORD(sink, NAME, ...) (sink)->record(sink, RECORD_##NAME, __VA_ARGS__)

static inline void sink_fact(Sink *sink, const char *key, int64_t number, const char *text) {
    SINK_RECORD(sink, FACT, &(Fact){key, number, text});
}

static inline void sink_event(Sink *sink, TrackId track, int64_t ticks, uint32_t code, const uint64_t *args) {
    sink->events(sink, track, &(EventBatch){.times = &ticks, .codes = &code, .args = args, .count = 1});
}

#endif
