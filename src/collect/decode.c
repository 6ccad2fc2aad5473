#include "collect/traced.h"

#include "collect/budget.h"
#include "model/clones.h"
#include "wire/clock.h"

enum {
    LOW_BITS = (1 << WIRE_SITE_SHIFT) - 1,
    GROUP = 64, /* events that are decoded together, with vectors */
    /* A reciprocal of 31 bits divides this many raw units exactly, by any step up to 128. */
    GROUP_RAW_LIMIT = 1 << 24,
    SHORT_RECIPROCAL_BITS = 31,
    FEWEST_IN_GROUP = 8,
    FEW_ARGS = 8,
    FULL_BATCH_ARGS = BATCH_ARGS - GROUP * FEW_ARGS - WIRE_MAX_ARGS,
    LINE_WORDS = 8,
    PREFETCH_WORDS = 256 /* chunks come from another core's cache */
};

/* A batch that is not full has room for a group. */
static bool batch_is_full(const Collector *collector) {
    return collector->batch_count > BATCH_EVENTS - GROUP || collector->batch_arg_count > FULL_BATCH_ARGS;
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
    control->type = wire_control_type(code);
    uint32_t count = wire_arg_count(code);
    if (control->type >= CONTROL_COUNT || count < wire_control_numbers(control->type))
        return false;
    memcpy(control->words, event + 1, count * sizeof *event);
    if (code != wire_control_summed(code, control->words))
        return false;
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
        if (wire_shape(code) == SHAPE_CONTROL && wire_control_type(code) == type && *at <= committed &&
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

/* The first words of some events, copied out of their chunk. The last is repeated to fill the array. */
typedef struct Group {
    _Alignas(64) WireWord heads[GROUP];
    uint32_t sites[GROUP];       /* the process's, and then the trace's as they stand in a code */
    uint32_t offsets[GROUP + 1]; /* raw units since the chunk's base */
    size_t count;
    size_t arg_count;
} Group;

static inline bool copy_bare_group(Group *group, const WireWord *word) {
#pragma GCC unroll 8
    for (int i = 0; i < GROUP; i += LINE_WORDS)
        __builtin_prefetch(word + PREFETCH_WORDS + i);
    memcpy(group->heads, word, sizeof group->heads);
    /* From here on the compiler must use the copy, and cannot read the chunk again. */
    __asm__("" ::"r"(group), "r"(word) : "memory");
    WireWord too_much = 0;
#pragma GCC unroll 8
    for (int i = 0; i < GROUP; i++)
        too_much |= SHAPE_INSTANT - (group->heads[i] & LOW_BITS);
    group->count = GROUP;
    group->arg_count = 0;
    return too_much <= LOW_BITS;
}

/* Takes whole events up to the next control event, and puts their arguments past the end of the batch. */
static inline void copy_group(Collector *collector, Group *group, const WireWord *word, const WireWord *end) {
    if (end - word >= GROUP && copy_bare_group(group, word))
        return;
    uint64_t *const first_arg = collector->batch_args + collector->batch_arg_count;
    uint64_t *arg = first_arg;
    size_t count = 0;
    for (; count < GROUP && word < end; count++) {
        __builtin_prefetch(word + PREFETCH_WORDS);
        WireWord head = group->heads[count] = __atomic_load_n(word++, __ATOMIC_RELAXED);
        ptrdiff_t arg_count = wire_arg_count((uint32_t)head);
        if ((head & LOW_BITS) <= SHAPE_INSTANT)
            continue;
        if (G_UNLIKELY(wire_shape((uint32_t)head) == SHAPE_CONTROL))
            break;
        /* Copying a fixed number of words spares a branch on how many there are. */
        if (G_LIKELY(arg_count <= FEW_ARGS && end - word >= FEW_ARGS))
            memcpy(arg, word, FEW_ARGS * sizeof *word);
        else if (arg_count <= end - word && arg - collector->batch_args <= FULL_BATCH_ARGS)
            memcpy(arg, word, (size_t)arg_count * sizeof *word);
        else
            break;
        arg += arg_count;
        word += arg_count;
    }
    group->count = count;
    group->arg_count = (size_t)(arg - first_arg);
    for (size_t i = count; count > 0 && i < GROUP; i++)
        group->heads[i] = group->heads[count - 1];
}

/* Takes the heads apart, and leaves the sites out of `codes`. Returns false if a site is out of range. */
static inline bool split_heads(const TracedProcess *process, Group *restrict group,
                               uint32_t *restrict codes) {
    uint32_t highest = 0;
#pragma GCC unroll 4
    for (int i = 0; i < GROUP; i++) {
        uint32_t code = (uint32_t)group->heads[i];
        group->offsets[i] = (uint32_t)(group->heads[i] >> WIRE_HALF_BITS);
        group->sites[i] = wire_site(code);
        codes[i] = code & LOW_BITS;
        highest = MAX(highest, wire_site(code));
    }
    group->offsets[GROUP] = group->offsets[GROUP - 1];
    return highest < process->site_count;
}

/* Single loads are quicker here than what compilers make of a vector of them. */
static inline void map_sites(const uint32_t *known_sites, Group *group) {
#pragma GCC unroll 64
    for (int i = 0; i < GROUP; i++)
        group->sites[i] = __atomic_load_n(&known_sites[group->sites[i]], __ATOMIC_RELAXED);
}

/* Returns false if the group's last time is far from its first, or in the future. */
static inline bool scale_times(const Timebase *timebase, uint64_t base_raw, uint64_t now_raw,
                               const uint32_t *restrict offsets, int64_t *restrict times) {
    uint32_t last = offsets[GROUP - 1];
    if (base_raw > now_raw || last > now_raw - base_raw ||
        last - offsets[0] >= GROUP_RAW_LIMIT - timebase->step)
        return false;
    uint64_t first_raw = timebase_since_origin(timebase, base_raw) + offsets[0];
    int64_t first_ticks = timebase_scale(timebase->reciprocal, first_raw);
    uint32_t tick_offset = offsets[0] - (uint32_t)(first_raw - (uint64_t)first_ticks * timebase->step);
    uint32_t reciprocal = (uint32_t)((timebase->reciprocal - 1) >> (63 - SHORT_RECIPROCAL_BITS)) + 1;
#pragma GCC unroll 4
    for (int i = 0; i < GROUP; i++)
        times[i] = first_ticks +
                   (int64_t)((uint64_t)(offsets[i] - tick_offset) * reciprocal >> SHORT_RECIPROCAL_BITS);
    return true;
}

/* Returns false unless all the sites have been described and the times are in order. */
static inline bool finish_codes(const Group *restrict group, uint32_t *restrict codes) {
    uint32_t faults = 0;
#pragma GCC unroll 4
    for (int i = 0; i < GROUP; i++) {
        codes[i] |= group->sites[i];
        faults |= (group->sites[i] == SITE_NOT_DESCRIBED) | (group->offsets[i + 1] < group->offsets[i]);
    }
    return !faults;
}

/* Does what decode_one_event does, for as long as events are ordinary and the batch has room. Returns how
 * many events are then best decoded one by one. */
VECTOR_CLONES static size_t decode_groups(Collector *collector, TracedThread *thread, Chunk *chunk,
                                          uint32_t until, uint64_t now_raw) {
    const WireWord *words = chunk->pooled.memory->words;
    while (!batch_is_full(collector)) {
        Group group;
        int64_t *times = collector->batch_times + collector->batch_count;
        copy_group(collector, &group, words + chunk->decoded, words + until);
        if (group.count < FEWEST_IN_GROUP)
            return group.count + 1;
        uint32_t *codes = collector->batch_codes + collector->batch_count;
        if (group.heads[0] == 0 || !split_heads(thread->process, &group, codes))
            return group.count;
        map_sites(thread->process->sites, &group);
        if (!scale_times(&collector->timebase, chunk->base_raw, now_raw, group.offsets, times) ||
            !finish_codes(&group, codes) || times[0] < thread->last_ticks)
            return group.count;
        thread->last_ticks = times[GROUP - 1];
        collector->batch_count += group.count;
        collector->batch_arg_count += group.arg_count;
        chunk->decoded += (uint32_t)(group.count + group.arg_count);
        chunk->events += (uint32_t)group.count;
    }
    return 0;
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
    if (first == 0 || count >= committed - chunk->decoded || raw_time > now_raw)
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
    /* An interrupted write has an earlier time than the handler's events before it. */
    thread->last_ticks = MAX(thread->last_ticks, timebase_ticks(&collector->timebase, raw_time));
    collector->batch_times[collector->batch_count] = thread->last_ticks;
    collector->batch_codes[collector->batch_count++] = wire_code(site, wire_shape(code), count);
    memcpy(collector->batch_args + collector->batch_arg_count, event + 1, count * sizeof *event);
    collector->batch_arg_count += count;
    chunk->events++;
    return GO_ON;
}

void decode_chunk(Collector *collector, TracedThread *thread, Chunk *chunk, uint32_t until,
                  uint32_t committed) {
    /* Counters on different CPUs may disagree a little, so a time is false only well into the future. */
    uint64_t now_raw = clock_ticks(collector->timebase.use_counter) + 1000 * collector->raw_per_ms;
    Outcome outcome = GO_ON;
    while (chunk->decoded < until && outcome == GO_ON) {
        if (batch_is_full(collector))
            flush_batch(collector, thread);
        size_t singles = decode_groups(collector, thread, chunk, until, now_raw);
        for (; singles > 0 && chunk->decoded < until && outcome == GO_ON; singles--)
            outcome = decode_one_event(collector, thread, chunk, committed, now_raw);
    }
    if (outcome == BAD_EVENT) {
        /* Nothing says where the next event starts, so the rest is given up. */
        chunk->decoded = committed;
        chunk->is_spoiled = true;
    }
    flush_batch(collector, thread);
}
