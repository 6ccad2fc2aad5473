/* Where a thread is at one point of its events: the spans that are open and the locks that it holds.
 *
 * The file's writer and its readers keep this with the same functions, so a reader can start from a state
 * that the writer stored. Times are ticks in the writer and nanoseconds in readers.
 */
#ifndef WEFT_MODEL_STATE_H
#define WEFT_MODEL_STATE_H

#include "model/idmap.h"
#include "wire/event.h"

#include <stdbool.h>

enum {
    FRAME_ARGS = 3,
    MAX_SPAN_DEPTH = 100000,
    SITE_ROOT = SITE_FIRST_FREE - 1 /* of frames[0], which is no span */
};

typedef struct Frame {
    int64_t start;
    int64_t children; /* the time of the spans that have ended directly inside it */
    uint64_t ordinal; /* of its BEGIN, among the events of its track */
    uint32_t site;
    uint32_t arg_count;
    uint64_t args[FRAME_ARGS];
} Frame;

typedef struct Hold {
    uint32_t lock;
    uint32_t site; /* that acquired it */
    int64_t start;
    uint32_t count; /* a thread may take a shared lock again */
    bool shared;
} Hold;

typedef struct ThreadState {
    Frame *frames; /* open spans are at 1 to `depth` */
    uint32_t depth;
    uint32_t frame_capacity;
    Hold *holds;
    uint32_t hold_count;
    uint32_t hold_capacity;
    IdMap hold_index; /* only while there are many */
    int64_t last_gap; /* a hold that began by this time may have lost its release; -1 without a gap */
} ThreadState;

/* A call's fields, as wire/event.h describes them, whichever shape it was recorded in. */
typedef struct Call {
    uint32_t object;
    int64_t detail;
    int64_t extra;
    int64_t result;
    uint64_t sequence;
    uint64_t outcome;
} Call;

#define OPS_ON_HOLDS \
    (OP_BIT(OP_LOCK) | OP_BIT(OP_READ_LOCK) | OP_BIT(OP_UNLOCK) | OP_BIT(OP_COND_WAIT) | OP_BIT(OP_GAP))

/* An op for every possible site, so that lookups need no check, with the built-in sites filled in. Only the
 * pages in use take memory. */
uint8_t *site_ops_new(void);

void thread_state_init(ThreadState *state);
void thread_state_clear(ThreadState *state);

/* Makes room for frames up to this depth. */
void thread_state_reserve(ThreadState *state, uint32_t depth);

void thread_state_add_hold(ThreadState *state, Hold hold);

/* Applies an event whose op is among OPS_ON_HOLDS. Returns true, with the hold in `released` unless that is
 * null, if it ended one. */
bool thread_state_apply_to_holds(ThreadState *state, WireOp op, uint32_t code, int64_t time, const Call *call,
                                 Hold *released);

static inline uint64_t event_arg(const uint64_t *args, uint32_t count, uint32_t index) {
    return index < count ? args[index] : 0;
}

/* `frame` is the span that a BEGIN opened or an END closed. */
static inline Call call_of(uint32_t code, const uint64_t *args, const Frame *frame) {
    uint32_t count = wire_arg_count(code);
    if (wire_shape(code) == SHAPE_INSTANT)
        return (Call){.object = (uint32_t)event_arg(args, count, 0),
                      .sequence = event_arg(args, count, 1),
                      .result = (int64_t)event_arg(args, count, 2),
                      .detail = (int64_t)event_arg(args, count, 3)};
    if (wire_shape(code) == SHAPE_BEGIN)
        count = 0;
    return (Call){.object = (uint32_t)event_arg(frame->args, frame->arg_count, 0),
                  .detail = (int64_t)event_arg(frame->args, frame->arg_count, 1),
                  .extra = (int64_t)event_arg(frame->args, frame->arg_count, 2),
                  .result = (int64_t)event_arg(args, count, 0),
                  .sequence = event_arg(args, count, 1),
                  .outcome = event_arg(args, count, 2)};
}

static inline void frame_open(Frame *frame, uint32_t code, const uint64_t *args, int64_t time,
                              uint64_t ordinal) {
    frame->start = time;
    frame->children = 0;
    frame->ordinal = ordinal;
    frame->site = wire_site(code);
    frame->arg_count = MIN(wire_arg_count(code), FRAME_ARGS);
    for (uint32_t i = 0; i < FRAME_ARGS && i < wire_arg_count(code); i++)
        frame->args[i] = args[i];
}

/* The frame stays readable until the next span opens. */
static inline void frame_close(Frame *frame, int64_t time) {
    frame[-1].children = (int64_t)((uint64_t)frame[-1].children + (uint64_t)time - (uint64_t)frame->start);
}

#endif
