/* The builder and the chunk decoder take many events at once where they can. One event at a time takes their
 * general paths, so both ways must give the same. */
#include "collect/traced.h"
#include "store/builder.h"
#include "support/unit.h"

enum {
    EVENTS = 40000,
    SEEDS = 4,
    SITES_PER_OP = 8,
    FIRST_REGION = SITE_FIRST_FREE,
    FIRST_FUNCTION = FIRST_REGION + SITES_PER_OP,
    FIRST_NOTE = FIRST_FUNCTION + SITES_PER_OP,
    FIRST_LOCK = FIRST_NOTE + SITES_PER_OP,
    FIRST_UNLOCK = FIRST_LOCK + SITES_PER_OP,
    SITE_COUNT = FIRST_UNLOCK + SITES_PER_OP
};

/* How often each thing happens, in 10,000 events. The rest are ends. */
typedef struct Mix {
    int begins;
    int instants;
    int calls;
    int faults;
    uint32_t deepest;
    bool sections; /* nothing but locks, each followed by an unlock, nearly always its own */
} Mix;

static const Mix MIXES[] = {
    {.begins = 10000, .deepest = 1},
    {.begins = 9900, .faults = 10, .deepest = 5},
    {.begins = 5000, .deepest = 30},
    {.begins = 5000, .faults = 20, .deepest = 300},
    {.begins = 9000, .faults = 2, .deepest = 3000},
    {.instants = 10000},
    {.sections = true},
    {.begins = 4000, .instants = 2000, .faults = 10, .deepest = 100},
    {.begins = 4000, .instants = 1000, .calls = 100, .faults = 500, .deepest = 10},
    {.begins = 10000, .calls = 10000, .deepest = 1},
    {.begins = 3000, .instants = 100, .calls = 9800, .faults = 20, .deepest = 3},
};

typedef struct Events {
    GArray *times;
    GArray *codes;
    GArray *args;
} Events;

static void events_clear(Events *events) {
    g_array_unref(events->times);
    g_array_unref(events->codes);
    g_array_unref(events->args);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Events, events_clear)

static Events events_new(void) {
    return (Events){g_array_new(FALSE, FALSE, sizeof(int64_t)), g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                    g_array_sized_new(FALSE, FALSE, sizeof(uint64_t), 1)};
}

static uint32_t below(GRand *random, uint32_t limit) {
    return g_rand_int(random) % limit;
}

static bool happens(GRand *random, int in_10000) {
    return (int)below(random, 10000) < in_10000;
}

static uint32_t next_code(GRand *random, const Mix *mix, GArray *end_codes) {
    uint32_t variant = below(random, SITES_PER_OP);
    if (happens(random, mix->faults))
        return wire_code(below(random, 2) ? variant : FIRST_FUNCTION + variant, below(random, 3), 0);
    if (happens(random, mix->instants)) {
        const uint32_t codes[] = {wire_code(FIRST_NOTE + variant, SHAPE_INSTANT, variant),
                                  wire_code(FIRST_LOCK + variant, SHAPE_INSTANT, 2),
                                  wire_code(FIRST_UNLOCK + variant, SHAPE_INSTANT, 1)};
        return codes[below(random, G_N_ELEMENTS(codes))];
    }
    if (end_codes->len > 0 && (end_codes->len >= mix->deepest || !happens(random, mix->begins))) {
        uint32_t code = g_array_index(end_codes, uint32_t, end_codes->len - 1);
        g_array_set_size(end_codes, end_codes->len - 1);
        return code;
    }
    bool is_call = happens(random, mix->calls);
    bool locks = is_call && below(random, mix->calls > 100 ? 50 : 2) == 0;
    uint32_t arg_count = locks ? 2 : is_call * (variant + 2);
    uint32_t site = (locks                          ? FIRST_LOCK
                     : !is_call && below(random, 2) ? FIRST_REGION
                                                    : FIRST_FUNCTION) +
                    variant;
    site = happens(random, mix->faults) ? variant : site;
    uint32_t end_code = site >= FIRST_REGION && site < FIRST_FUNCTION
                            ? 0
                            : wire_code(site, SHAPE_END, arg_count % 3 ? arg_count : 0);
    g_array_append_val(end_codes, end_code);
    return wire_code(site, SHAPE_BEGIN, arg_count);
}

/* Where the mix has faults, time sometimes steps back or leaps by up to `longest_leap`. */
static Events make_events(GRand *random, const Mix *mix, size_t count, int64_t longest_leap) {
    Events events = events_new();
    g_autoptr(GArray) end_codes = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    int64_t time = 1000;
    uint64_t arg = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t code = mix->sections ? wire_code(i % 2 ? FIRST_UNLOCK : FIRST_LOCK, SHAPE_INSTANT, 2 - i % 2)
                                      : next_code(random, mix, end_codes);
        time += happens(random, mix->faults / 2) ? longest_leap >> below(random, 16) : below(random, 200);
        int64_t stamp = time - (happens(random, mix->faults) ? 500 : 0);
        g_array_append_val(events.times, stamp);
        g_array_append_val(events.codes, code);
        for (uint32_t left = wire_arg_count(code); left > 0; left--) {
            if (!mix->sections || (left == 2 && below(random, 2)) || happens(random, 10))
                arg = below(random, mix->sections ? 300 : 60);
            g_array_append_val(events.args, arg);
        }
    }
    return events;
}

typedef struct Blocks {
    BuilderContext context;
    BlockEncoder *encoder;
    Bytes bytes;
} Blocks;

static void keep_block(BuilderContext *context, BlockParts parts) {
    Blocks *blocks = (Blocks *)context;
    block_encode(blocks->encoder, &blocks->bytes, parts, context->site_ops);
}

/* The payloads of the blocks, and then the counts of the repairs. */
static Bytes build(const Events *events, GRand *random, uint32_t longest_batch) {
    static const WireOp ops_of_sites[] = {OP_REGION, OP_FUNCTION, OP_NOTE, OP_LOCK, OP_UNLOCK};
    g_autofree uint8_t *ops = site_ops_new();
    for (uint32_t site = FIRST_REGION; site < SITE_COUNT; site++)
        ops[site] = ops_of_sites[(site - FIRST_REGION) / SITES_PER_OP];
    Blocks blocks = {.context = {.site_ops = ops, .write_block = keep_block}, .encoder = block_encoder_new()};
    Builder *builder = builder_new(&blocks.context, (TrackId){.thread = 1});
    EventBatch batch = {(int64_t *)events->times->data, (uint32_t *)events->codes->data,
                        (uint64_t *)events->args->data, 0};
    for (size_t left = events->times->len; left > 0; left -= batch.count) {
        batch.count = 1 + below(random, (uint32_t)MIN(longest_batch, left));
        builder_add(builder, &batch);
        for (size_t i = 0; i < batch.count; i++, batch.times++)
            batch.args += wire_arg_count(*batch.codes++);
    }
    builder_free(builder);
    block_encoder_free(blocks.encoder);
    const BuilderContext *context = &blocks.context;
    uint64_t repairs[] = {context->cut_spans, context->unmatched_ends, context->backward_steps,
                          context->too_deep};
    bytes_put(&blocks.bytes, repairs, sizeof repairs);
    return blocks.bytes;
}

static void assert_batches_do_not_matter(const Mix *mix, size_t count, guint32 seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_auto(Events) events = make_events(random, mix, count, INT64_C(1) << 44);
    g_auto(Bytes) singly = build(&events, random, 1);
    g_auto(Bytes) batched = build(&events, random, seed % 2 ? 100 : 3000);
    assert_int_equal(batched.size, singly.size);
    assert_true(memcmp(batched.data, singly.data, singly.size) == 0);
}

TEST(blocks_are_the_same_however_events_are_batched) {
    for (size_t i = 0; i < G_N_ELEMENTS(MIXES) * SEEDS; i++)
        assert_batches_do_not_matter(&MIXES[i / SEEDS], EVENTS, (guint32)i);
}

TEST(batches_drop_the_same_spans_past_the_deepest_nesting) {
    assert_batches_do_not_matter(&(Mix){.begins = 9000, .deepest = MAX_SPAN_DEPTH + 20}, 150000, 0);
}

typedef struct Decoded {
    Sink sink;
    Events events;
} Decoded;

static void keep_events(Sink *sink, TrackId track, const EventBatch *batch) {
    (void)track;
    Events *events = &((Decoded *)sink)->events;
    g_array_append_vals(events->times, batch->times, (guint)batch->count);
    g_array_append_vals(events->codes, batch->codes, (guint)batch->count);
    guint arg_count = 0;
    for (size_t i = 0; i < batch->count; i++)
        arg_count += wire_arg_count(batch->codes[i]);
    g_array_append_vals(events->args, batch->args, arg_count);
}

static uint32_t word_count(const Events *events) {
    return events->codes->len + events->args->len;
}

static WireChunk *chunk_of(const Events *events) {
    WireChunk *chunk = g_malloc0(sizeof *chunk + word_count(events) * sizeof(WireWord));
    WireWord *word = chunk->words;
    const uint64_t *arg = (uint64_t *)events->args->data;
    for (size_t i = 0; i < events->codes->len; i++) {
        uint32_t code = g_array_index(events->codes, uint32_t, i);
        *word++ = ((WireWord)g_array_index(events->times, int64_t, i) << WIRE_HALF_BITS | code)
                      ?: UINT64_C(1) << WIRE_HALF_BITS;
        for (uint32_t left = wire_arg_count(code); left > 0; left--)
            *word++ = *arg++;
    }
    return chunk;
}

/* Decodes `stride` words at a time. The process's sites are the trace's in reverse. */
static Events decode(WireChunk *memory, uint32_t words, uint32_t step, uint32_t stride) {
    uint32_t sites[SITE_COUNT];
    for (uint32_t i = 0; i < SITE_COUNT; i++)
        sites[i] = wire_code(i < SITE_FIRST_FREE ? i : SITE_COUNT + SITE_FIRST_FREE - i, 0, 0);
    Decoded decoded = {.sink = {.events = keep_events}, .events = events_new()};
    g_autofree Collector *collector = g_new0(Collector, 1);
    collector->sink = &decoded.sink;
    collector->timebase = (Timebase){.step = step, .reciprocal = ((UINT64_C(1) << 63) - 1) / step + 1};
    collector->raw_per_ms = 1000000;
    TracedThread thread = {.process = &(TracedProcess){.sites = sites, .site_count = SITE_COUNT}};
    Chunk chunk = {.pooled = {.memory = memory}, .base_raw = 12345};
    while (chunk.decoded < words)
        decode_chunk(collector, &thread, &chunk, MIN(chunk.decoded + stride, words), words);
    assert_false(chunk.is_spoiled);
    assert_int_equal(chunk.events, decoded.events.codes->len);
    return decoded.events;
}

static void assert_arrays_equal(GArray *a, GArray *b) {
    assert_int_equal(a->len, b->len);
    assert_true(memcmp(a->data, b->data, (size_t)a->len * g_array_get_element_size(a)) == 0);
}

TEST(a_chunk_decodes_the_same_whole_as_word_by_word) {
    static const uint32_t steps[] = {1, 26, 127, 128};
    for (size_t i = 0; i < G_N_ELEMENTS(MIXES) * G_N_ELEMENTS(steps); i++) {
        g_autoptr(GRand) random = g_rand_new_with_seed((guint32)i);
        g_auto(Events) events = make_events(random, &MIXES[i / G_N_ELEMENTS(steps)], EVENTS / 4, 1 << 24);
        g_autofree WireChunk *chunk = chunk_of(&events);
        uint32_t step = steps[i % G_N_ELEMENTS(steps)];
        g_auto(Events) singly = decode(chunk, word_count(&events), step, 1);
        g_auto(Events) whole = decode(chunk, word_count(&events), step, word_count(&events));
        assert_int_equal(whole.times->len, events.times->len);
        assert_arrays_equal(whole.times, singly.times);
        assert_arrays_equal(whole.codes, singly.codes);
        assert_arrays_equal(whole.args, events.args);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_the_same_however_events_are_batched),
        cmocka_unit_test(batches_drop_the_same_spans_past_the_deepest_nesting),
        cmocka_unit_test(a_chunk_decodes_the_same_whole_as_word_by_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
