/* A signal handler interrupts the real recorder at each of the steps that WRITER_TEST_POINT marks. */
#include "support/recorder_rig.h"
#include "support/unit.h"

enum {
    PROGRAM_SITE = SITE_FIRST_FREE,
    HANDLER_SITE,
    POINTS_IN_A_WRITE = 6,
    POINTS_BEFORE_COMMIT = 4,
    /* Enough to fill several chunks of both streams, so that the slow path is interrupted too. */
    EVENTS = 1500,
    POOL_BYTES = 4 << 20
};

typedef enum Interruption {
    HANDLER_RETURNS,
    HANDLER_JUMPS_OUT
} Interruption;

static Interruption interruption;
static uint32_t chosen_point;
static uint32_t points_passed;
static WireWord number; /* of the event that is being written */
static WireWord handled;
static jmp_buf way_out;

static void on_signal(int signal_number) {
    (void)signal_number;
    EMIT(HANDLER_SITE, SHAPE_BEGIN, number, handled);
    EMIT(HANDLER_SITE, SHAPE_END, number, handled);
    handled++;
    if (interruption == HANDLER_JUMPS_OUT) {
        weft_unwind(0, true);
        longjmp(way_out, 1);
    }
}

/* A real signal, which waits wherever the recorder holds signals back. */
static void raise_at_chosen_point(void) {
    if (points_passed++ == chosen_point)
        raise(SIGUSR1);
}

static void write_interrupted(uint32_t index) {
    (void)index;
    rig_describe_site(PROGRAM_SITE, OP_COUNTER);
    rig_describe_site(HANDLER_SITE, OP_REGION);
    at_test_point = raise_at_chosen_point;
    for (number = 0; number < EVENTS; number++) {
        points_passed = 0;
        if (setjmp(way_out) == 0)
            EMIT(PROGRAM_SITE, SHAPE_INSTANT, number, number, number);
    }
    at_test_point = NULL;
}

/* Returns how many of the program's own events came. */
static uint32_t check_events(const GArray *array) {
    const RigEvent *events = (const RigEvent *)array->data;
    uint32_t own = 0;
    uint64_t next_own = 0;
    uint64_t next_handled = 0;
    for (guint i = 0; i < array->len; i++) {
        /* A handler's events stand just before or just after the write that they interrupted. */
        assert_true(i == 0 || events[i].first_arg >= events[i - 1].first_arg);
        assert_true(i == 0 || events[i].ticks >= events[i - 1].ticks);
        if (wire_shape(events[i].code) == SHAPE_INSTANT) {
            assert_int_equal(events[i].last_arg, events[i].first_arg);
            assert_in_range(events[i].first_arg, next_own, EVENTS - 1);
            next_own = events[i].first_arg + 1;
            own++;
            continue;
        }
        assert_int_equal(events[i].last_arg, next_handled);
        if (wire_shape(events[i].code) == SHAPE_END)
            next_handled++;
        else
            assert_true(i + 1 < array->len && wire_shape(events[i + 1].code) == SHAPE_END);
    }
    assert_int_equal(next_handled, EVENTS);
    return own;
}

static uint32_t own_events_after(Interruption kind, uint32_t point) {
    interruption = kind;
    chosen_point = point;
    handled = 0;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_NODEFER}, NULL);
    g_auto(Rig) rig;
    rig_start(&rig, POOL_BYTES);
    rig_run(&rig, write_interrupted, 1, true);
    assert_int_equal(rig.lost, 0);
    assert_int_equal(rig.bad_chunks, 0);
    g_autoptr(GList) threads = g_hash_table_get_values(rig.threads);
    assert_int_equal(g_list_length(threads), 1);
    return check_events(threads->data);
}

TEST(a_handler_at_any_step_of_a_write_loses_and_tears_nothing) {
    for (uint32_t point = 0; point < POINTS_IN_A_WRITE; point++)
        assert_int_equal(own_events_after(HANDLER_RETURNS, point), EVENTS);
}

TEST(a_jump_out_of_a_write_drops_it_whole_unless_it_was_committed) {
    for (uint32_t point = 0; point < POINTS_IN_A_WRITE; point++)
        assert_int_equal(own_events_after(HANDLER_JUMPS_OUT, point),
                         point < POINTS_BEFORE_COMMIT ? 0 : EVENTS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_handler_at_any_step_of_a_write_loses_and_tears_nothing),
        cmocka_unit_test(a_jump_out_of_a_write_drops_it_whole_unless_it_was_committed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
