/* Chunks pass from the real recorder to the real collector. `./dev sanitize` runs this under TSan. */
#include "support/recorder_rig.h"
#include "support/unit.h"

enum {
    SITE = SITE_FIRST_FREE,
    THREADS = 4,
    SMALL_POOL_BYTES = 64 << 10,
    LARGE_POOL_BYTES = 4 << 20
};

static uint32_t event_count;

/* Events of varying length meet the end of a chunk in every way. */
static uint32_t code_of(uint64_t number) {
    return wire_code(SITE, SHAPE_INSTANT, 2 + number % 5);
}

static void emit_numbers(uint32_t index) {
    rig_describe_site(SITE, OP_COUNTER);
    for (WireWord number = 0; number < event_count; number++)
        weft_emit(code_of(number), NUMBERS(index, number, number, number, number, number));
}

/* Returns how many events came, each of them whole and in order. */
static uint64_t check_numbers(const Rig *rig) {
    uint64_t total = 0;
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, rig->threads);
    for (const GArray *array; g_hash_table_iter_next(&threads, NULL, (void **)&array); total += array->len) {
        const RigEvent *events = (const RigEvent *)array->data;
        for (guint i = 0; i < array->len; i++) {
            assert_int_equal(wire_arg_count(events[i].code), wire_arg_count(code_of(events[i].last_arg)));
            assert_int_equal(events[i].first_arg, events[0].first_arg);
            assert_in_range(events[i].last_arg, i ? events[i - 1].last_arg + 1 : 0, event_count - 1);
            assert_true(i == 0 || events[i].ticks >= events[i - 1].ticks);
        }
    }
    assert_int_equal(rig->bad_chunks, 0);
    return total;
}

static void check_lossless(uint32_t pool_bytes, uint32_t thread_count, uint32_t events_each) {
    g_auto(Rig) rig;
    rig_start(&rig, pool_bytes);
    event_count = events_each;
    rig_run(&rig, emit_numbers, thread_count, true);
    assert_int_equal(rig.lost, 0);
    assert_int_equal(g_hash_table_size(rig.threads), thread_count);
    assert_int_equal(check_numbers(&rig), thread_count * events_each);
}

TEST(busy_threads_lose_nothing_while_the_pool_grows) {
    check_lossless(LARGE_POOL_BYTES, THREADS, 100000);
}

TEST(threads_wait_for_a_small_pool_and_lose_nothing) {
    check_lossless(SMALL_POOL_BYTES, THREADS, 20000);
}

TEST(more_threads_than_first_chunks_lose_nothing) {
    check_lossless(LARGE_POOL_BYTES, 200, 100);
}

TEST(without_a_collector_threads_run_on_and_count_their_losses) {
    g_auto(Rig) rig;
    rig_start(&rig, SMALL_POOL_BYTES);
    event_count = 5000;
    rig_run(&rig, emit_numbers, THREADS, false);
    assert_true(rig.lost > 0);
    assert_int_equal(check_numbers(&rig) + (uint64_t)rig.lost, THREADS * event_count);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(busy_threads_lose_nothing_while_the_pool_grows),
        cmocka_unit_test(threads_wait_for_a_small_pool_and_lose_nothing),
        cmocka_unit_test(more_threads_than_first_chunks_lose_nothing),
        cmocka_unit_test(without_a_collector_threads_run_on_and_count_their_losses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
