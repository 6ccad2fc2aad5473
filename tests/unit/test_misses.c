/* Misses that no real run can be made to have: those of a virtual machine that its host did not run, and one
 * among very many tasks. */
#include "support/unit.h"

#include "analysis/realtime/misses.h"
#include "collect/timebase.h"
#include "run/miss_watch.h"
#include "store/writer.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <sched.h>

#define MS INT64_C(1000000)

enum {
    SITE_SLEEP = SITE_FIRST_FREE,
    SITE_OF_JOBS,
    PAIRS = 15000, /* too many for one batch */
    ROUNDS = 3,
    CYCLES = 10,
    SPOILT = 5
};

/* What happens to one cycle of a task that runs for 1 ms in every 10. */
typedef struct Plant {
    int64_t oversleep_ns;
    int64_t extra_running_ns;
    int64_t stolen_ns; /* of that running time */
} Plant;

static void add_event(Sink *sink, Lane lane, int64_t ns, uint32_t site, WireShape shape, uint64_t second,
                      uint64_t third) {
    sink_event(sink, (TrackId){1, lane, CLOCK_OF_TRACE}, ns, wire_code(site, shape, 3),
               (uint64_t[]){0, second, third});
}

static void write_task(Sink *sink, Plant plant) {
    SINK_RECORD(sink, SITE, &(Site){.id = SITE_SLEEP, .op = OP_SLEEP, .name = "clock_nanosleep"});
    sink_fact(sink, FACT_SCHEDULER, SCHEDULER_FULL, "");
    sink_fact(sink, FACT_STOLEN, plant.stolen_ns, "");
    int64_t now_ns = MS;
    for (int64_t cycle = 1; cycle <= CYCLES; cycle++) {
        int64_t due_ns = cycle * 10 * MS;
        add_event(sink, LANE_PROGRAM, now_ns, SITE_SLEEP, SHAPE_BEGIN, (uint64_t)due_ns, 1 + CLOCK_MONOTONIC);
        if (now_ns < due_ns) {
            add_event(sink, LANE_SCHEDULER, now_ns, SITE_BLOCKS, SHAPE_INSTANT, 0, 0);
            now_ns = due_ns + (cycle == SPOILT ? plant.oversleep_ns : 0);
            add_event(sink, LANE_SCHEDULER, now_ns, SITE_WOKEN, SHAPE_INSTANT, 0, 0);
            add_event(sink, LANE_SCHEDULER, now_ns += 1000, SITE_RUNS, SHAPE_INSTANT, 0, 0);
        }
        add_event(sink, LANE_PROGRAM, now_ns, SITE_SLEEP, SHAPE_END, 0, (uint64_t)(now_ns - due_ns));
        now_ns += MS + (cycle == SPOILT ? plant.extra_running_ns : 0);
    }
    SINK_RECORD(sink, THREAD,
                &(Thread){.id = 1,
                          .end_ticks = now_ns,
                          .ending = THREAD_EXITED,
                          .policy = SCHED_FIFO,
                          .priority = 10,
                          .cpu_ns = CYCLES * MS + plant.extra_running_ns - plant.stolen_ns});
}

static Trace *trace_of(void (*write)(Sink *sink, Plant plant), Plant plant) {
    g_autofree char *path = NULL;
    StoreWriter *writer = store_writer_new(g_file_open_tmp("weft-unit-XXXXXX", &path, NULL));
    write(store_writer_sink(writer), plant);
    assert_true(store_writer_finish(writer, NULL));
    Trace *trace = trace_open(path, NULL);
    g_unlink(path);
    return trace;
}

static void expect_misses(Plant plant, const char *cause, uint64_t charged, uint64_t excused) {
    g_autoptr(Trace) trace = trace_of(write_task, plant);
    g_autoptr(Analysis) analysis = analysis_new(trace, trace_whole(trace));
    const GArray *summaries = miss_summaries_of(analysis);
    assert_int_equal(summaries->len, 1);
    const MissSummary *summary = &g_array_index(summaries, MissSummary, 0);
    g_autofree char *worst = miss_cause_text(trace, &summary->worst[0]);
    assert_string_equal(worst, cause);
    assert_int_equal(summary->charged, charged);
    assert_int_equal(summary->excused, excused);
}

TEST(a_long_run_and_the_job_behind_it_are_charged_to_the_program) {
    expect_misses((Plant){.extra_running_ns = 20 * MS}, "ran long", 2, 0);
}

TEST(the_same_run_is_excused_when_the_host_took_the_time) {
    expect_misses((Plant){.extra_running_ns = 20 * MS, .stolen_ns = 20 * MS}, "the host paused the machine",
                  0, 2);
}

TEST(a_little_stolen_time_excuses_no_long_run) {
    expect_misses((Plant){.extra_running_ns = 20 * MS, .stolen_ns = 5 * MS}, "ran long", 2, 0);
}

TEST(a_late_timer_is_excused) {
    expect_misses((Plant){.oversleep_ns = 20 * MS}, "woke late: the timer fired late", 0, 2);
}

static void count_miss(void *count, G_GNUC_UNUSED const char *task) {
    ++*(int *)count;
}

TEST(sleeps_until_nearly_the_same_time_are_no_cycles_to_the_live_watch) {
    StoreWriter *writer = store_writer_new(g_open("/dev/null", O_WRONLY, 0));
    int misses = 0;
    MissWatch *watch = miss_watch_new(store_writer_sink(writer), NULL, count_miss, &misses);
    Sink *sink = miss_watch_sink(watch);
    SINK_RECORD(sink, CLOCK_PAIR, &(ClockPair){CLOCK_OF_WRITERS, 0, 0});
    SINK_RECORD(sink, CLOCK_PAIR, &(ClockPair){CLOCK_OF_WRITERS, MS, MS});
    SINK_RECORD(sink, SITE, &(Site){.id = SITE_SLEEP, .op = OP_SLEEP, .name = "clock_nanosleep"});
    const TrackId track = {1, LANE_PROGRAM, CLOCK_OF_WRITERS};
    const uint64_t targets_ns[] = {MS, MS, MS + 1, MS + 2, 20 * MS};
    for (int64_t i = 0; i < (int64_t)G_N_ELEMENTS(targets_ns); i++) {
        sink_event(sink, track, 2 * i * MS, wire_code(SITE_SLEEP, SHAPE_BEGIN, 3),
                   (uint64_t[]){0, targets_ns[i], 1 + CLOCK_MONOTONIC});
        sink_event(sink, track, (2 * i + 1) * MS, wire_code(SITE_SLEEP, SHAPE_END, 1), &(uint64_t){0});
    }
    miss_watch_free(watch);
    assert_true(store_writer_finish(writer, NULL));
    assert_int_equal(misses, 0);
}

/* A cyclic executive: each cycle sleeps until it is due, and then runs one pair of jobs, one inside the
 * other. */
static void write_pairs(Sink *sink, Plant plant) {
    SINK_RECORD(sink, SITE, &(Site){.id = SITE_SLEEP, .op = OP_SLEEP, .name = "clock_nanosleep"});
    for (uint32_t task = 0; task < 2 * PAIRS; task++) {
        g_autofree char *name = g_strdup_printf("task %u", task);
        SINK_RECORD(sink, SITE, &(Site){.id = SITE_OF_JOBS + task, .op = OP_JOB, .name = name});
    }
    const TrackId track = {1, LANE_PROGRAM, CLOCK_OF_TRACE};
    for (int64_t cycle = 0; cycle < (int64_t)ROUNDS * PAIRS; cycle++) {
        int64_t due_ns = (cycle + 1) * 10 * MS;
        uint32_t outer = SITE_OF_JOBS + 2 * (uint32_t)(cycle % PAIRS);
        int64_t end_ns = due_ns + 2 * MS + (cycle == PAIRS + SPOILT ? plant.extra_running_ns : 0);
        add_event(sink, LANE_PROGRAM, due_ns - MS, SITE_SLEEP, SHAPE_BEGIN, (uint64_t)due_ns,
                  1 + CLOCK_MONOTONIC);
        add_event(sink, LANE_PROGRAM, due_ns + 1000, SITE_SLEEP, SHAPE_END, 0, 1000);
        sink_event(sink, track, due_ns + 1000, wire_code(outer, SHAPE_BEGIN, 1), (uint64_t[]){8 * MS});
        sink_event(sink, track, due_ns + MS, wire_code(outer + 1, SHAPE_BEGIN, 1), (uint64_t[]){2 * MS});
        sink_event(sink, track, end_ns, wire_code(outer + 1, SHAPE_END, 0), NULL);
        sink_event(sink, track, end_ns + MS, wire_code(outer, SHAPE_END, 0), NULL);
    }
}

TEST(thousands_of_tasks_on_one_thread_have_their_own_jobs_after_a_few_passes) {
    g_autoptr(Trace) trace = trace_of(write_pairs, (Plant){.extra_running_ns = 3 * MS});
    g_autoptr(Analysis) analysis = analysis_new(trace, trace_whole(trace));
    const GArray *tasks = tasks_of(analysis);
    assert_int_equal(tasks->len, 2 * PAIRS);
    uint64_t loaded = block_cursor_events_loaded();
    for (guint i = 0; i < tasks->len; i++) {
        g_autoptr(Jobs) jobs = jobs_new(analysis, &g_array_index(tasks, Task, i));
        bool is_inner = i % 2;
        for (int64_t cycle = i / 2; cycle < (int64_t)ROUNDS * PAIRS; cycle += PAIRS) {
            const Job *job = jobs_next(jobs);
            int64_t due_ns = (cycle + 1) * 10 * MS;
            bool ran_long = cycle == PAIRS + SPOILT;
            assert_int_equal(job->released_ns, due_ns + (is_inner ? MS : 0));
            assert_int_equal(job->finish_ns, due_ns + (is_inner ? 2 : 3) * MS + (ran_long ? 3 * MS : 0));
            assert_int_equal(job->missed, is_inner && ran_long);
        }
        assert_null(jobs_next(jobs));
    }
    assert_in_range(block_cursor_events_loaded() - loaded, 2 * trace->events, 6 * trace->events);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_run_and_the_job_behind_it_are_charged_to_the_program),
        cmocka_unit_test(the_same_run_is_excused_when_the_host_took_the_time),
        cmocka_unit_test(a_little_stolen_time_excuses_no_long_run),
        cmocka_unit_test(a_late_timer_is_excused),
        cmocka_unit_test(sleeps_until_nearly_the_same_time_are_no_cycles_to_the_live_watch),
        cmocka_unit_test(thousands_of_tasks_on_one_thread_have_their_own_jobs_after_a_few_passes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
