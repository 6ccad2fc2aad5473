/* Outlines against a brute-force scan of the events, at every mix of decoded and summarised blocks. */
#include "store/outline.h"
#include "support/script.h"
#include "support/unit.h"

#include <math.h>

typedef struct Truth {
    uint64_t spans[SUMMARY_DEPTHS];
    int64_t busy_ns[SUMMARY_DEPTHS];
} Truth;

/* The spans that touch a window, with their time inside it. */
static Truth scan(const GArray *steps, int64_t from_ns, int64_t to_ns) {
    Truth truth = {0};
    for (guint i = 0; i < steps->len; i++) {
        const ModelStep *step = model_step(steps, i);
        if (step->shape == SHAPE_END && step->depth < SUMMARY_DEPTHS && step->start <= to_ns &&
            step->time >= from_ns) {
            truth.spans[step->depth]++;
            truth.busy_ns[step->depth] += MIN(step->time, to_ns) - MAX(step->start, from_ns);
        }
    }
    return truth;
}

static Truth add_up(const Outline *outline) {
    Truth sums = {0};
    for (uint32_t depth = 0; depth < outline->depth; depth++) {
        const Bar *bars = (const Bar *)outline->levels[depth]->data;
        for (guint i = 0; i < outline->levels[depth]->len; i++) {
            assert_true(i == 0 || bars[i].start_ns >= bars[i - 1].end_ns);
            assert_true(bars[i].start_ns <= bars[i].end_ns);
            sums.spans[depth] += bars[i].begun;
            sums.busy_ns[depth] += bars[i].busy_ns;
        }
    }
    return sums;
}

static void check_whole(Pyramid *pyramid, const TraceThread *thread, const GArray *steps, int64_t pixels,
                        int64_t budget) {
    OutlineRequest request = {0, thread->end_ns, MAX(thread->end_ns / pixels, 1), .budget = budget};
    g_auto(Outline) outline = outline_of(pyramid, thread, &request);
    Truth truth = scan(steps, 0, INT64_MAX), sums = add_up(&outline);
    for (uint32_t depth = 0; depth < SUMMARY_DEPTHS; depth++) {
        assert_int_equal(sums.spans[depth], truth.spans[depth]);
        assert_true(fabs((double)(sums.busy_ns[depth] - truth.busy_ns[depth])) <=
                    1e-4 * (double)truth.busy_ns[depth] + 1000);
    }
}

/* Bars at the edges reach outside the window, so those inside it and those that touch it bound the truth. */
static void check_window(Pyramid *pyramid, const TraceThread *thread, const GArray *steps,
                         OutlineRequest request) {
    g_auto(Outline) outline = outline_of(pyramid, thread, &request);
    Truth truth = scan(steps, request.from_ns, request.to_ns), touching = add_up(&outline);
    for (uint32_t depth = 0; depth < SUMMARY_DEPTHS; depth++) {
        int64_t inside_ns = 0;
        for (guint i = 0; depth < outline.depth && i < outline.levels[depth]->len; i++) {
            const Bar *bar = &g_array_index(outline.levels[depth], Bar, i);
            inside_ns += bar->start_ns >= request.from_ns && bar->end_ns <= request.to_ns ? bar->busy_ns : 0;
        }
        assert_true((double)inside_ns <= 1.0001 * (double)truth.busy_ns[depth] + 1000);
        assert_true((double)truth.busy_ns[depth] <= 1.0001 * (double)touching.busy_ns[depth] + 1000);
    }
}

/* With the budget to decode the window, each span wider than the grain is a bar with its true ends. */
static void check_exact(Pyramid *pyramid, const TraceThread *thread, const GArray *steps,
                        OutlineRequest request) {
    g_auto(Outline) outline = outline_of(pyramid, thread, &request);
    guint next[SUMMARY_DEPTHS] = {0};
    for (guint i = 0; i < steps->len; i++) {
        const ModelStep *step = model_step(steps, i);
        if (step->shape != SHAPE_END || step->depth >= SUMMARY_DEPTHS || step->start > request.to_ns ||
            step->time < request.from_ns || step->time - step->start <= request.grain_ns)
            continue;
        assert_true(step->depth < outline.depth);
        const GArray *level = outline.levels[step->depth];
        const Bar *bar;
        do {
            assert_true(next[step->depth] < level->len);
            bar = &g_array_index(level, Bar, next[step->depth]++);
        } while (bar->end_ns < step->time);
        assert_int_equal(bar->start_ns, step->start);
        assert_int_equal(bar->end_ns, step->time);
        assert_int_equal(bar->site, step->site);
    }
}

static void check_mix(Mix mix, uint32_t longest_turn, uint32_t turns_per_checkpoint) {
    g_auto(Scripted) scripted = scripted_write(mix, 1, longest_turn, turns_per_checkpoint);
    g_autoptr(Trace) trace = trace_open(scripted.path, NULL);
    g_autoptr(Pyramid) pyramid = pyramid_new(trace);
    g_autoptr(GArray) steps = script_window(scripted.scripts->pdata[0], 0, INT64_MAX, OPS_ALL);
    const TraceThread *thread = trace->threads->pdata[0];
    for (int64_t pixels = 1; pixels <= 10000; pixels *= 10) {
        check_whole(pyramid, thread, steps, pixels, 0);
        check_whole(pyramid, thread, steps, pixels, mix.events / 3);
        check_whole(pyramid, thread, steps, pixels, INT32_MAX);
    }
    g_autoptr(GRand) random = g_rand_new_with_seed(mix.seed);
    for (int round = 0; round < 24; round++) {
        int64_t from_ns = (int64_t)(g_rand_double(random) * (double)thread->end_ns);
        int64_t length_ns = thread->end_ns >> round / 2;
        OutlineRequest request = {from_ns, from_ns + length_ns, MAX(length_ns / 100, 1), .budget = 0};
        check_window(pyramid, thread, steps, request);
        request.budget = INT32_MAX;
        check_exact(pyramid, thread, steps, request);
    }
}

TEST(full_blocks_agree_with_a_scan) {
    check_mix((Mix){.seed = 1, .events = 300000, .usual_depth = 6, .call_percent = 10}, 5000, 1000);
}

TEST(small_blocks_in_several_runs_agree_with_a_scan) {
    check_mix((Mix){.seed = 2, .events = 300000, .usual_depth = 4, .fault_percent = 1}, 400, 1);
}

TEST(deep_stacks_without_stored_states_agree_with_a_scan) {
    check_mix((Mix){.seed = 3, .events = 40000, .usual_depth = 90}, 400, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(full_blocks_agree_with_a_scan),
        cmocka_unit_test(small_blocks_in_several_runs_agree_with_a_scan),
        cmocka_unit_test(deep_stacks_without_stored_states_agree_with_a_scan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
