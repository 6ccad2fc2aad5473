#include "import/otf2/relay.h"

#include "import/conveyor.h"
#include "model/text.h"

enum {
    SHORTEST_RELAYED = 1024
};

/* It starts a parcel, and the times, words and codes follow. */
typedef struct Label {
    TrackId track;
    size_t count;
} Label;

typedef struct Relay {
    Sink sink;
    Sink *to;
    Conveyor *conveyor;
} Relay;

static gboolean deliver(void *context, const GString *parcel) {
    Sink *to = context;
    const Label *label = (const void *)parcel->str;
    const int64_t *times = (const void *)(label + 1);
    const uint32_t *codes_end = (const void *)(parcel->str + parcel->len);
    to->events(
        to, label->track,
        &(EventBatch){times, codes_end - label->count, (const uint64_t *)times + label->count, label->count});
    return TRUE;
}

/* Gives the other sink, once it has everything. */
static Sink *drained(Sink *sink) {
    Relay *relay = (Relay *)sink;
    conveyor_drain(relay->conveyor);
    return relay->to;
}

static void relay_events(Sink *sink, TrackId track, const EventBatch *batch) {
    if (batch->count < SHORTEST_RELAYED) {
        Sink *to = drained(sink);
        to->events(to, track, batch);
        return;
    }
    size_t word_count = 0;
    for (size_t i = 0; i < batch->count; i++)
        word_count += wire_arg_count(batch->codes[i]);
    Conveyor *conveyor = ((Relay *)sink)->conveyor;
    GString *parcel = conveyor_parcel(conveyor);
    text_put_bytes(parcel, (const char *)&(Label){track, batch->count}, sizeof(Label));
    text_put_bytes(parcel, (const char *)batch->times, batch->count * sizeof *batch->times);
    text_put_bytes(parcel, (const char *)batch->args, word_count * sizeof *batch->args);
    text_put_bytes(parcel, (const char *)batch->codes, batch->count * sizeof *batch->codes);
    conveyor_send(conveyor);
}

static void relay_record(Sink *sink, RecordType type, const void *record) {
    Sink *to = drained(sink);
    to->record(to, type, record);
}

static void relay_close_thread(Sink *sink, uint32_t thread) {
    Sink *to = drained(sink);
    to->close_thread(to, thread);
}

static void relay_checkpoint(Sink *sink, int64_t whole_until_ns) {
    Sink *to = drained(sink);
    to->checkpoint(to, whole_until_ns);
}

Sink *relay_new(Sink *to) {
    Relay relay = {
        {relay_record, relay_events, relay_close_thread, relay_checkpoint}, to, conveyor_new(deliver, to)};
    return g_memdup2(&relay, sizeof relay);
}

void relay_free(Sink *relay) {
    conveyor_free(((Relay *)relay)->conveyor);
    g_free(relay);
}
