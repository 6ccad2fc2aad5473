/* A thread overwrites one part of the pool while it emits. Every event is read or counted as lost, or else a
 * gap says that the count is unknown. */
#include "support/recorder_rig.h"
#include "support/unit.h"

enum {
    SITE = SITE_FIRST_FREE,
    EVENTS = 20000,
    EVENT_WORDS = 2,
    POOL_BYTES = 4 << 20,
    AFTER_LAST = EVENTS - 1,
    MIDWAY = EVENTS / 4 /* in a large chunk that is followed by others */
};

typedef void Damage(WireChunk *chunk, uint32_t words);

static Damage *damage;
static WireWord damaged_after;
static int64_t events_in_chunk; /* when it was damaged */

static void emit_and_damage(uint32_t index) {
    (void)index;
    const Writer *writer = &weft_thread.writers[STREAM_THREAD];
    rig_describe_site(SITE, OP_COUNTER);
    for (WireWord number = 0; number < EVENTS; number++) {
        EMIT(SITE, SHAPE_INSTANT, number);
        if (number != damaged_after)
            continue;
        events_in_chunk = progress_events(writer->progress);
        /* What follows the last event is the thread's end, which must not mend the damage. */
        if (number == AFTER_LAST)
            weft_stop();
        damage(writer->chunk, writer_used(writer));
    }
}

typedef struct Outcome {
    int64_t read;
    int64_t lost;
    bool is_exact;
} Outcome;

/* The collector looks only afterwards, so the outcome does not depend on timing. */
static Outcome outcome_of(Damage *chosen, WireWord after) {
    damage = chosen;
    damaged_after = after;
    g_auto(Rig) rig;
    rig_start(&rig, POOL_BYTES);
    rig_run(&rig, emit_and_damage, 1, false);
    g_autoptr(GList) threads = g_hash_table_get_values(rig.threads);
    assert_int_equal(g_list_length(threads), 1);
    const GArray *events = threads->data;
    for (guint i = 1; i < events->len; i++)
        assert_true(g_array_index(events, RigEvent, i).first_arg >
                    g_array_index(events, RigEvent, i - 1).first_arg);
    Outcome outcome = {events->len, rig.lost, rig.uncounted_gaps == 0};
    assert_int_equal(rig.bad_chunks > 0, outcome.lost > 0 || !outcome.is_exact);
    return outcome;
}

static int64_t exactly_lost(Damage *chosen, WireWord after) {
    Outcome outcome = outcome_of(chosen, after);
    assert_true(outcome.is_exact);
    assert_int_equal(outcome.read + outcome.lost, EVENTS);
    return outcome.lost;
}

static void zero_last_three(WireChunk *chunk, uint32_t words) {
    memset(&chunk->words[words - 3 * EVENT_WORDS], 0, sizeof(WireWord[3][EVENT_WORDS]));
}

static void fill_all_words(WireChunk *chunk, uint32_t words) {
    memset(chunk->words, 0xa5, words * sizeof(WireWord));
}

static void forge_gap(WireChunk *chunk, uint32_t words) {
    chunk->words[words - 3 * EVENT_WORDS] = wire_code(CONTROL_GAP, SHAPE_CONTROL, 3 * EVENT_WORDS - 1);
}

static void zero_header(WireChunk *chunk, uint32_t words) {
    (void)words;
    memset(chunk, 0, sizeof *chunk);
}

static void change_thread(WireChunk *chunk, uint32_t words) {
    (void)words;
    chunk->label.thread++;
}

static void change_progress(WireChunk *chunk, uint32_t words) {
    chunk->progress = words + 100;
}

static void zero_heads(WireChunk *chunk, uint32_t words) {
    (void)chunk;
    (void)words;
    memset(weft_state.claims->rings, 0, sizeof weft_state.claims->rings);
}

static void change_count_of_losses(WireChunk *chunk, uint32_t words) {
    (void)chunk;
    weft_state.claims->lost = words;
}

TEST(overwritten_events_are_counted_exactly) {
    assert_int_equal(exactly_lost(zero_last_three, AFTER_LAST), 3);
    assert_int_equal(exactly_lost(forge_gap, AFTER_LAST), 3);
    int64_t lost = exactly_lost(fill_all_words, AFTER_LAST);
    assert_int_equal(lost, events_in_chunk);
    assert_true(exactly_lost(zero_last_three, MIDWAY) > 3);
}

TEST(the_next_chunk_counts_one_whose_label_is_overwritten) {
    assert_int_equal(exactly_lost(zero_header, MIDWAY), pool_chunk_words(POOL_LARGE) / EVENT_WORDS);
    assert_int_equal(exactly_lost(change_thread, MIDWAY), pool_chunk_words(POOL_LARGE) / EVENT_WORDS);
}

TEST(overwritten_progress_or_heads_cost_no_event) {
    assert_int_equal(exactly_lost(change_progress, MIDWAY), 0);
    assert_int_equal(exactly_lost(zero_heads, MIDWAY), 0);
    assert_int_equal(exactly_lost(zero_heads, AFTER_LAST), 0);
}

TEST(a_count_that_nothing_holds_any_more_is_unknown) {
    Damage *const damages[] = {zero_header, change_thread, change_progress, change_count_of_losses};
    for (size_t i = 0; i < G_N_ELEMENTS(damages); i++) {
        Outcome outcome = outcome_of(damages[i], AFTER_LAST);
        assert_false(outcome.is_exact);
        assert_int_equal(outcome.lost, 0);
        assert_int_equal(outcome.read, EVENTS - (damages[i] == change_count_of_losses ? 0 : events_in_chunk));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overwritten_events_are_counted_exactly),
        cmocka_unit_test(the_next_chunk_counts_one_whose_label_is_overwritten),
        cmocka_unit_test(overwritten_progress_or_heads_cost_no_event),
        cmocka_unit_test(a_count_that_nothing_holds_any_more_is_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
