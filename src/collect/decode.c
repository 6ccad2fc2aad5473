#include "collect/traced.h"

#include "collect/budget.h"
#include "model/clones.h"
#include "wire/clock.h"

enum {
    LOW_BITS = (1 << WIRE_SITE_SHIFT) - 1,
    GROUP = 64, /* words that are decoded together, with vectors */
    /* A reciprocal of 31 bits divides this many raw units exactly, by any step up to 128. */
    GROUP_RAW_LIMIT = 1 << 24,
    SHORT_RECIPROCAL_BITS = 31,
    WORDS_BETWEEN_TRIES = 256,
    LINE_WORDS = 8,
    PREFETCH_WORDS = 256 /* chunks come from another core's cache */
};

/* A batch that is not full has room for the arguments of a stretch of words, and of one event more. */
static bool batch_is_full(const Collector *collector) {
    return collector->batch_count == BATCH_EVENTS ||
           collector->batch_arg_count > BATCH_ARGS - WORDS_BETWEEN_TRIES - WIRE_MAX_ARGS;
}

static void flush_batch(Collector *collector, TracedThread *thread) {
    if (collector->batch_count == 0)
        return;
    EventBatch batch = {collector->batch_times, collector->batch_codes, collector->batch_args,
                        collector->batch_count};
    collector->batch_count = 0;
    collector->batch_arg_count = 0;
    if (thread->budget)
        budget_observe(thread->budget, &batch);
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

/* What turns a chunk's words into a trace's events. */
typedef struct Decoder {
    const uint32_t *sites;
    uint32_t site_count;
    uint32_t step;
    uint32_t short_reciprocal;
    uint64_t reciprocal;
    uint64_t base;   /* the chunk's, since the origin */
    uint64_t latest; /* the largest believable offset from it */
} Decoder;

/* Decodes a group if all its words are ordinary events without arguments, in order and close in time.
 * Otherwise it returns false, and what it wrote means nothing. */
static inline bool decode_bare_group(const Decoder *decoder, const WireWord *restrict shared,
                                     int64_t *restrict times, uint32_t *restrict codes) {
    uint32_t offsets[GROUP + 1];
    uint32_t sites[GROUP];
    uint32_t faults = 0;
    for (int i = 0; i < GROUP; i++) {
        codes[i] = (uint32_t)shared[i];
        offsets[i] = (uint32_t)(shared[i] >> WIRE_HALF_BITS);
    }
    /* From here on the compiler must use the copies, and cannot read the chunk again. */
    __asm__("" ::"r"(codes), "r"(offsets), "r"(shared) : "memory");
    for (int i = 0; i < GROUP; i++) {
        sites[i] = wire_site(codes[i]);
        codes[i] &= LOW_BITS;
        faults |= (sites[i] >= decoder->site_count) | (codes[i] > SHAPE_INSTANT);
    }
    uint32_t last_offset = offsets[GROUP] = offsets[GROUP - 1];
    uint64_t first_raw = decoder->base + offsets[0];
    int64_t first_ticks = timebase_scale(decoder->reciprocal, first_raw);
    uint32_t tick_offset = offsets[0] - (uint32_t)(first_raw - (uint64_t)first_ticks * decoder->step);
    if (faults || last_offset > decoder->latest ||
        last_offset - offsets[0] >= GROUP_RAW_LIMIT - decoder->step)
        return false;
        /* Single loads are quicker here than what compilers make of a vector of them. */
#pragma GCC unroll 16
    for (int i = 0; i < GROUP; i++)
        sites[i] = __atomic_load_n(&decoder->sites[sites[i]], __ATOMIC_RELAXED);
    for (int i = 0; i < GROUP; i++) {
        uint64_t scaled = (uint64_t)(offsets[i] - tick_offset) * decoder->short_reciprocal;
        times[i] = first_ticks + (int64_t)(scaled >> SHORT_RECIPROCAL_BITS);
    }
    for (int i = 0; i < GROUP; i++) {
        faults |= (sites[i] == SITE_NOT_DESCRIBED) | (offsets[i + 1] < offsets[i]);
        codes[i] |= sites[i];
    }
    return !faults;
}

/* These two add events to the batch for as long as they can, and return the word that they stopped at. */
VECTOR_CLONES static const WireWord *decode_bare_groups(Collector *collector, TracedThread *thread,
                                                        Decoder decoder, const WireWord *word,
                                                        const WireWord *end) {
    for (; end - word >= GROUP && collector->batch_count <= BATCH_EVENTS - GROUP; word += GROUP) {
        int64_t *times = collector->batch_times + collector->batch_count;
#pragma GCC unroll 8
        for (int i = 0; i < GROUP; i += LINE_WORDS)
            __builtin_prefetch(word + PREFETCH_WORDS + i);
        if (!decode_bare_group(&decoder, word, times, collector->batch_codes + collector->batch_count) ||
            times[0] < thread->last_ticks)
            break;
        thread->last_ticks = times[GROUP - 1];
        collector->batch_count += GROUP;
    }
    return word;
}

/* Takes the events that start before `pause` and are whole before `end`. */
VECTOR_CLONES static const WireWord *decode_singly(Collector *collector, TracedThread *thread,
                                                   Decoder decoder, const WireWord *word,
                                                   const WireWord *pause, const WireWord *end) {
    int64_t *time = collector->batch_times + collector->batch_count;
    uint32_t *code = collector->batch_codes + collector->batch_count;
    uint64_t *arg = collector->batch_args + collector->batch_arg_count;
    int64_t ticks = thread->last_ticks;
    while (word < pause) {
        __builtin_prefetch(word + PREFETCH_WORDS);
        WireWord event = __atomic_load_n(word, __ATOMIC_RELAXED);
        uint32_t site = wire_site((uint32_t)event);
        uint32_t mapped = site < decoder.site_count ? decoder.sites[site] : SITE_NOT_DESCRIBED;
        size_t count = wire_arg_count((uint32_t)event);
        if (G_UNLIKELY(mapped == SITE_NOT_DESCRIBED || event >> WIRE_HALF_BITS > decoder.latest ||
                       wire_shape((uint32_t)event) == SHAPE_CONTROL))
            break;
        /* Copying a fixed number of words spares a branch on how many there are. */
        if (G_LIKELY(count <= 4 && end - word > 4))
            memcpy(arg, word + 1, 4 * sizeof *word);
        else if (count < (size_t)(end - word))
            for (size_t i = 0; i < count; i++)
                arg[i] = __atomic_load_n(word + 1 + i, __ATOMIC_RELAXED);
        else
            break;
        arg += count;
        word += 1 + count;
        /* An interrupted write has an earlier time than the handler's events before it. */
        ticks = MAX(ticks, timebase_scale(decoder.reciprocal, decoder.base + (event >> WIRE_HALF_BITS)));
        *time++ = ticks;
        *code++ = mapped | (event & LOW_BITS);
    }
    thread->last_ticks = ticks;
    collector->batch_count = (size_t)(time - collector->batch_times);
    collector->batch_arg_count = (size_t)(arg - collector->batch_args);
    return word;
}

/* Decodes events into the batch for as long as they are ordinary, and returns the word that it stopped at. */
static uint32_t decode_plain_events(Collector *collector, TracedThread *thread, const Chunk *chunk,
                                    uint32_t until, uint64_t now_raw) {
    const Timebase *timebase = &collector->timebase;
    const Decoder decoder = {.sites = thread->process->sites,
                             .site_count = thread->process->site_count,
                             .step = timebase->step,
                             .short_reciprocal =
                                 (uint32_t)((timebase->reciprocal - 1) >> (63 - SHORT_RECIPROCAL_BITS)) + 1,
                             .reciprocal = timebase->reciprocal,
                             .base = timebase_since_origin(timebase, chunk->base_raw),
                             .latest = now_raw - chunk->base_raw};
    const WireWord *word = chunk->pooled.memory->words + chunk->decoded;
    const WireWord *end = chunk->pooled.memory->words + until;
    for (const WireWord *pause = word; word >= pause && word < end && !batch_is_full(collector);) {
        if (wire_arg_count((uint32_t)__atomic_load_n(word, __ATOMIC_RELAXED)) == 0)
            word = decode_bare_groups(collector, thread, decoder, word, end);
        /* No event is shorter than a word, so a count of words bounds the batch too. */
        size_t room = MIN(BATCH_EVENTS - collector->batch_count, WORDS_BETWEEN_TRIES);
        pause = word + MIN((size_t)(end - word), room);
        word = decode_singly(collector, thread, decoder, word, pause, end);
    }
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
    if (batch_is_full(collector))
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
        if (batch_is_full(collector))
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
