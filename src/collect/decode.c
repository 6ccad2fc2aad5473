#include "collect/traced.h"

#include "wire/clock.h"

enum {
    LOW_BITS = (1 << WIRE_SITE_SHIFT) - 1
};

static void flush_batch(Collector *collector, TracedThread *thread) {
    if (collector->batch_count == 0)
        return;
    EventBatch batch = {collector->batch_times, collector->batch_codes, collector->batch_args,
                        collector->batch_count};
    collector->batch_count = 0;
    collector->batch_arg_count = 0;
    collector->sink->events(collector->sink, traced_track(thread), &batch);
}

void decode_add_event(Collector *collector, TracedThread *thread, int64_t ticks, uint32_t code,
                      const uint64_t *args) {
    flush_batch(collector, thread);
    thread->last_ticks = MAX(thread->last_ticks, ticks);
    sink_event(collector->sink, traced_track(thread), thread->last_ticks, code, args);
}

/* `event` has all its words. Returns false for one that no writer would have made. */
static bool read_control(const WireWord *event, uint32_t code, Control *control) {
    control->type = (WireControl)wire_site(code);
    uint32_t count = wire_arg_count(code);
    if (control->type >= CONTROL_COUNT || count < wire_control_numbers(control->type))
        return false;
    memcpy(control->words, event + 1, count * sizeof *event);
    control->words[count] = 0;
    const char *text = (const char *)&control->words[wire_control_numbers(control->type)];
    const char *end = (const char *)&control->words[count];
    for (size_t i = 0; i < G_N_ELEMENTS(control->texts); i++) {
        control->texts[i] = MIN(text, end);
        text = control->texts[i] + strlen(control->texts[i]) + 1;
    }
    return true;
}

static void search_chunk(Collector *collector, TracedThread *thread, Chunk *chunk, WireControl type) {
    const WireWord *words = chunk->pooled.memory->words;
    uint32_t *at = type == CONTROL_SITE ? &chunk->searched_sites : &chunk->searched_modules;
    uint32_t committed = chunk_committed(chunk);
    for (*at = MAX(*at, chunk->decoded); *at < committed;) {
        const WireWord *event = &words[*at];
        uint32_t code = (uint32_t)*event;
        *at += 1 + wire_arg_count(code);
        Control control;
        if (wire_shape(code) == SHAPE_CONTROL && wire_site(code) == type && *at <= committed &&
            read_control(event, code, &control))
            control_apply(collector, thread, &control);
    }
}

/* A description is committed before its id is used, but perhaps by another thread, whose turn has not come.
 */
static void search_process(Collector *collector, TracedProcess *process, WireControl type) {
    traced_admit_chunks(collector);
    for (GList *link = process->threads.head; link; link = link->next) {
        TracedThread *thread = link->data;
        for (const Stream *stream = thread->streams; stream < thread->streams + STREAM_COUNT; stream++) {
            for (GList *chunk = stream->chunks.head; chunk; chunk = chunk->next)
                search_chunk(collector, thread, chunk->data, type);
        }
    }
}

static bool is_described(const TracedProcess *process, uint64_t wire_site) {
    return wire_site < process->site_count && process->sites[wire_site] != SITE_NOT_DESCRIBED;
}

uint32_t decode_site(Collector *collector, TracedProcess *process, uint64_t wire_site) {
    if (wire_site <= SITE_STALL)
        return (uint32_t)wire_site;
    if (!is_described(process, wire_site))
        search_process(collector, process, CONTROL_SITE);
    return is_described(process, wire_site) ? process->sites[wire_site] >> WIRE_SITE_SHIFT
                                            : SITE_NOT_DESCRIBED;
}

static const ModuleFile *known_module(const TracedProcess *process, uint64_t wire_module) {
    return wire_module < process->modules->len ? process->modules->pdata[wire_module] : NULL;
}

const ModuleFile *decode_module(Collector *collector, TracedProcess *process, uint64_t wire_module) {
    if (wire_module != 0 && !known_module(process, wire_module))
        search_process(collector, process, CONTROL_MODULE);
    return known_module(process, wire_module);
}

/* Decodes events into the batch for as long as they are ordinary, and returns the word that it stopped at. */
static uint32_t decode_plain_events(Collector *collector, TracedThread *thread, const Chunk *chunk,
                                    uint32_t until, uint64_t now_raw) {
    const uint32_t *sites = thread->process->sites;
    const uint32_t site_count = thread->process->site_count;
    const uint64_t reciprocal = collector->timebase.reciprocal;
    const uint64_t base = timebase_since_origin(&collector->timebase, chunk->base_raw);
    const uint64_t latest = now_raw - chunk->base_raw;
    const WireWord *word = chunk->pooled.memory->words + chunk->decoded;
    /* No event is shorter than a word, and none has more arguments than words, so this bounds the batch too.
     */
    const WireWord *end = word + MIN(until - chunk->decoded, BATCH_EVENTS - collector->batch_count);
    int64_t *time = collector->batch_times + collector->batch_count;
    uint32_t *code = collector->batch_codes + collector->batch_count;
    uint64_t *arg = collector->batch_args + collector->batch_arg_count;
    int64_t ticks = thread->last_ticks;

    while (word < end) {
        WireWord event = __atomic_load_n(word, __ATOMIC_RELAXED);
        uint32_t site = wire_site((uint32_t)event);
        uint32_t mapped = site < site_count ? sites[site] : SITE_NOT_DESCRIBED;
        if (G_UNLIKELY(mapped == SITE_NOT_DESCRIBED || event >> WIRE_HALF_BITS > latest))
            break;
        if ((event & LOW_BITS) > SHAPE_INSTANT) {
            uint32_t count = wire_arg_count((uint32_t)event);
            if (G_UNLIKELY(wire_shape((uint32_t)event) == SHAPE_CONTROL || word + count >= end))
                break;
            for (; count > 0; count--)
                *arg++ = __atomic_load_n(++word, __ATOMIC_RELAXED);
        }
        word++;
        /* An interrupted write has an earlier time than the handler's events before it. */
        ticks = MAX(ticks, timebase_scale(reciprocal, base + (event >> WIRE_HALF_BITS)));
        *time++ = ticks;
        *code++ = mapped | (event & LOW_BITS);
    }
    thread->last_ticks = ticks;
    collector->batch_count = (size_t)(time - collector->batch_times);
    collector->batch_arg_count = (size_t)(arg - collector->batch_args);
    return (uint32_t)(word - chunk->pooled.memory->words);
}

typedef enum Outcome {
    GO_ON,
    STOP_AT_POSITION,
    BAD_EVENT
} Outcome;

static Outcome decode_control(Collector *collector, TracedThread *thread, Chunk *chunk,
                              const Control *control) {
    if (control->type == CONTROL_BASE)
        chunk->base_raw = control->words[0] | control->words[1] << 32;
    else if (control->type == CONTROL_POSITION)
        thread->handler_position = control->words[0] << 32 | (uint32_t)control->words[1];
    else
        control_apply(collector, thread, control);
    return control->type == CONTROL_POSITION ? STOP_AT_POSITION : GO_ON;
}

static Outcome decode_one_event(Collector *collector, TracedThread *thread, Chunk *chunk, uint32_t committed,
                                uint64_t now_raw) {
    const WireWord *event = chunk->pooled.memory->words + chunk->decoded;
    WireWord first = __atomic_load_n(event, __ATOMIC_RELAXED);
    uint32_t code = (uint32_t)first;
    uint32_t count = wire_arg_count(code);
    uint64_t raw_time = chunk->base_raw + (first >> WIRE_HALF_BITS);
    if (count >= committed - chunk->decoded || raw_time > now_raw)
        return BAD_EVENT;
    chunk->decoded += 1 + count;
    if (wire_shape(code) == SHAPE_CONTROL) {
        Control control;
        control.raw_time = raw_time;
        return read_control(event, code, &control) ? decode_control(collector, thread, chunk, &control)
                                                   : BAD_EVENT;
    }
    uint32_t site = decode_site(collector, thread->process, wire_site(code));
    if (site == SITE_NOT_DESCRIBED)
        return BAD_EVENT;
    if (collector->batch_count == BATCH_EVENTS)
        flush_batch(collector, thread);
    thread->last_ticks = MAX(thread->last_ticks, timebase_ticks(&collector->timebase, raw_time));
    collector->batch_times[collector->batch_count] = thread->last_ticks;
    collector->batch_codes[collector->batch_count++] = wire_code(site, wire_shape(code), count);
    memcpy(collector->batch_args + collector->batch_arg_count, event + 1, count * sizeof *event);
    collector->batch_arg_count += count;
    return GO_ON;
}

void decode_chunk(Collector *collector, TracedThread *thread, Chunk *chunk, uint32_t until,
                  uint32_t committed) {
    /* Counters on different CPUs may disagree a little, so a time is false only well into the future. */
    uint64_t now_raw = clock_ticks(collector->timebase.use_counter) + 1000 * collector->raw_per_ms;
    Outcome outcome = GO_ON;
    while (chunk->decoded < until && outcome == GO_ON) {
        if (chunk->base_raw <= now_raw)
            chunk->decoded = decode_plain_events(collector, thread, chunk, until, now_raw);
        if (collector->batch_count == BATCH_EVENTS || collector->batch_arg_count >= BATCH_EVENTS)
            flush_batch(collector, thread);
        else if (chunk->decoded < until)
            outcome = decode_one_event(collector, thread, chunk, committed, now_raw);
    }
    if (outcome == BAD_EVENT) {
        /* Nothing says where the next event starts, so the rest is given up. */
        collector->bad_chunks++;
        chunk->decoded = committed;
        decode_add_event(collector, thread, 0, wire_code(SITE_GAP, SHAPE_INSTANT, 0), NULL);
    }
    flush_batch(collector, thread);
}
