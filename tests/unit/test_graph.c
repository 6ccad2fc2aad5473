/* The wait graph and its walks, on traces that are written event by event: ties, skew, gaps and nonsense. */
#include "analysis/costs/blame.h"
#include "analysis/costs/cores.h"
#include "analysis/costs/critical_path.h"
#include "analysis/findings/findings.h"
#include "store/writer.h"

#include "support/unit.h"

#include <glib/gstdio.h>

enum {
    THREADS = 4,
    END_NS = 10000000,
    LOCK = 100,
    COND,
    SEMAPHORE,
    BARRIER,
    FUTEX,
    PIPE
};

typedef struct Rig {
    char *path;
    StoreWriter *writer;
    Sink *sink;
    Trace *trace;
    Analysis *analysis;
} Rig;

/* Each op has one site, and each thread's object has the thread's id. */
static Rig rig_begin(void) {
    Rig rig = {0};
    rig.writer = store_writer_new(g_file_open_tmp(NULL, &rig.path, NULL));
    Sink *sink = rig.sink = store_writer_sink(rig.writer);
    sink_fact(sink, FACT_CPUS, 2, NULL);
    SINK_RECORD(sink, PROCESS, &(Process){.id = 1, .pid = 1, .name = "rig"});
    for (int64_t id = 1; id <= THREADS; id++) {
        SINK_RECORD(sink, THREAD,
                    &(Thread){id, 1, id, .end_ticks = END_NS, .ending = THREAD_EXITED, .cpu_ns = -1});
        SINK_RECORD(sink, OBJECT, &(Object){id, OBJECT_THREAD, .identity = id});
    }
    for (int64_t op = 1; op < OP_COUNT; op++)
        SINK_RECORD(sink, SITE, &(Site){SITE_FIRST_FREE + op, op, .name = "call"});
    const WireObjectKind kinds[] = {OBJECT_MUTEX,   OBJECT_COND,  OBJECT_SEMAPHORE,
                                    OBJECT_BARRIER, OBJECT_FUTEX, OBJECT_PIPE};
    for (int64_t id = LOCK; id <= PIPE; id++)
        SINK_RECORD(sink, OBJECT, &(Object){id, kinds[id - LOCK], .identity = id});
    return rig;
}

static void emit(Rig *rig, uint32_t thread, int64_t ns, WireOp op, WireShape shape, const uint64_t args[4]) {
    sink_event(rig->sink, (TrackId){.thread = thread}, ns, wire_code(SITE_FIRST_FREE + op, shape, 4), args);
}

#define EMIT(thread, ns, op, shape, ...) \
    emit(&rig, thread, ns, OP_##op, SHAPE_##shape, (const uint64_t[4]){__VA_ARGS__})

static const Graph *rig_graph(Rig *rig) {
    assert_true(store_writer_finish(rig->writer, NULL));
    rig->trace = trace_open(rig->path, NULL);
    assert_non_null(rig->trace);
    rig->analysis = analysis_new(rig->trace, trace_whole(rig->trace));
    return graph_of(rig->analysis);
}

static void rig_clear(Rig *rig) {
    analysis_free(rig->analysis);
    trace_close(rig->trace);
    g_unlink(rig->path);
    g_free(rig->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rig, rig_clear)

/* The id of the thread that ended this one's first wait, or 0. */
static uint32_t releaser_of(const Graph *graph, uint32_t id) {
    const Node *node = graph_first(graph, id - 1);
    for (; !node->blocked; node++)
        assert_int_not_equal(node->kind, NODE_END);
    return node->cause == NO_NODE ? 0 : graph_cause(graph, node)->thread + 1;
}

TEST(a_release_that_is_stamped_late_is_found_by_its_sequence) {
    g_auto(Rig) rig = rig_begin();
    EMIT(1, 100, LOCK, INSTANT, LOCK, 1);
    EMIT(1, 510, UNLOCK, INSTANT, LOCK);
    EMIT(2, 200, LOCK, BEGIN, LOCK);
    EMIT(2, 500, LOCK, END, 0, 2);
    EMIT(2, 600, UNLOCK, INSTANT, LOCK);
    EMIT(3, 300, LOCK, BEGIN, LOCK);
    EMIT(3, 600, LOCK, END, 0, 3);
    const Graph *graph = rig_graph(&rig);
    assert_int_equal(releaser_of(graph, 2), 1);
    assert_int_equal(releaser_of(graph, 3), 2);
}

TEST(a_holder_that_was_not_seen_leaves_the_wait_without_a_cause) {
    g_auto(Rig) rig = rig_begin();
    EMIT(1, 100, LOCK, INSTANT, LOCK, 1);
    EMIT(1, 300, UNLOCK, INSTANT, LOCK);
    EMIT(2, 200, LOCK, BEGIN, LOCK);
    EMIT(2, 500, LOCK, END, 0, 3);
    assert_int_equal(releaser_of(rig_graph(&rig), 2), 0);
}

TEST(a_signal_at_the_time_of_entry_counts_only_if_it_is_numbered_after_it) {
    g_auto(Rig) rig = rig_begin();
    EMIT(1, 100, COND_WAIT, BEGIN, COND, LOCK, 2);
    EMIT(2, 100, WAKE, INSTANT, COND, 1, 0, 1);
    EMIT(3, 200, WAKE, INSTANT, COND, 3, 0, 1);
    EMIT(1, 300, COND_WAIT, END, 0, 1, 4);
    assert_int_equal(releaser_of(rig_graph(&rig), 1), 3);
}

TEST(waiters_that_wake_out_of_order_each_get_their_own_signal) {
    g_auto(Rig) rig = rig_begin();
    EMIT(1, 100, COND_WAIT, BEGIN, COND, LOCK, 1);
    EMIT(2, 110, COND_WAIT, BEGIN, COND, LOCK, 2);
    EMIT(3, 200, WAKE, INSTANT, COND, 3, 0, 1);
    EMIT(2, 300, COND_WAIT, END, 0, 1, 4);
    EMIT(4, 400, WAKE, INSTANT, COND, 5, 0, 1);
    EMIT(1, 500, COND_WAIT, END, 0, 2, 6);
    const Graph *graph = rig_graph(&rig);
    assert_int_equal(releaser_of(graph, 2), 3);
    assert_int_equal(releaser_of(graph, 1), 4);
}

TEST(nothing_is_matched_across_a_gap) {
    g_auto(Rig) rig = rig_begin();
    for (uint32_t thread = 1; thread <= 2; thread++) {
        int64_t base_ns = (int64_t)thread * 1000;
        EMIT(thread, base_ns, WAIT, BEGIN, SEMAPHORE);
        EMIT(3, base_ns + 100, WAKE, BEGIN, SEMAPHORE, 1);
        EMIT(3, base_ns + 110, WAKE, END, 0);
        EMIT(thread, base_ns + 500, WAIT, END, 0);
    }
    SINK_RECORD(rig.sink, GAP, &(Gap){4, CLOCK_OF_TRACE, 1200, 1300, 7, "full"});
    const Graph *graph = rig_graph(&rig);
    assert_int_equal(releaser_of(graph, 1), 0);
    assert_int_equal(releaser_of(graph, 2), 3);
}

static double blame_on(Rig *rig, uint32_t id) {
    const Graph *graph = graph_of(rig->analysis);
    double ns = 0;
    for (uint32_t i = graph->first_node[id - 1]; i < graph->first_node[id]; i++)
        ns += blame_of(rig->analysis)->on_work[i];
    return ns;
}

TEST(a_queue_for_a_lock_is_blamed_on_the_long_hold_and_not_on_the_last) {
    g_auto(Rig) rig = rig_begin();
    EMIT(1, 1000, LOCK, INSTANT, LOCK, 1);
    EMIT(1, 11000, UNLOCK, INSTANT, LOCK);
    for (uint32_t thread = 2; thread <= THREADS; thread++) {
        EMIT(thread, 1000, LOCK, BEGIN, LOCK);
        EMIT(thread, 11000 + (thread - 2) * 100, LOCK, END, 0, thread);
        EMIT(thread, 11100 + (thread - 2) * 100, UNLOCK, INSTANT, LOCK);
    }
    rig_graph(&rig);
    assert_float_equal(blame_on(&rig, 1), 3 * 10000, 10);
    assert_float_equal(blame_on(&rig, 2), 2 * 100, 10);
    assert_float_equal(blame_on(&rig, 3), 100, 10);
}

static void emit_nonsense(Rig *rig, GRand *random, uint32_t thread) {
    int64_t ns = 0;
    for (int i = 0; i < 300; i++) {
        ns += g_rand_boolean(random) ? 0 : g_rand_int_range(random, 0, 3) * 30000;
        uint64_t args[4];
        for (size_t arg = 0; arg < G_N_ELEMENTS(args); arg++)
            args[arg] = (uint64_t)(g_rand_boolean(random) ? g_rand_int_range(random, LOCK, PIPE + 1)
                                                          : g_rand_int_range(random, 0, THREADS + 1));
        WireOp op = (WireOp)g_rand_int_range(random, OP_SEND, OP_ACCEPT + 1);
        bool is_span = g_rand_boolean(random);
        emit(rig, thread, ns, op, is_span ? SHAPE_BEGIN : SHAPE_INSTANT, args);
        if (is_span && g_rand_int_range(random, 0, 200) > 0)
            emit(rig, thread, ns += g_rand_int_range(random, 0, 2) * 60000, op, SHAPE_END,
                 (const uint64_t[4]){0, args[2], args[3]});
    }
}

static void assert_causes_come_first(const Graph *graph) {
    g_autofree bool *seen = g_new0(bool, graph->node_count);
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[graph->order[i]];
        assert_true(node_work_ns(node) >= 0 && node_wait_ns(node) >= 0);
        assert_true(node->kind == NODE_START || seen[graph->order[i] - 1]);
        assert_true(node->cause == NO_NODE ||
                    (seen[node->cause] && graph_cause(graph, node)->leave_ns <= node->leave_ns));
        seen[graph->order[i]] = true;
    }
}

TEST(nonsense_gives_a_graph_without_cycles_whose_cores_add_up) {
    for (uint32_t seed = 0; seed < 200; seed++) {
        g_auto(Rig) rig = rig_begin();
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        for (uint32_t thread = 1; thread <= THREADS; thread++)
            emit_nonsense(&rig, random, thread);
        assert_causes_come_first(rig_graph(&rig));
        const Cores *cores = cores_of(rig.analysis);
        double sum_ns = 0;
        for (CoreUse use = 0; use < USE_COUNT; use++)
            sum_ns += cores->ns[use];
        assert_float_equal(sum_ns / cores->available_ns, 1, 1e-6);
        assert_true(critical_path_of(rig.analysis)->stretches->len > 0);
        assert_non_null(findings_of(rig.analysis));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_release_that_is_stamped_late_is_found_by_its_sequence),
        cmocka_unit_test(a_holder_that_was_not_seen_leaves_the_wait_without_a_cause),
        cmocka_unit_test(a_signal_at_the_time_of_entry_counts_only_if_it_is_numbered_after_it),
        cmocka_unit_test(waiters_that_wake_out_of_order_each_get_their_own_signal),
        cmocka_unit_test(nothing_is_matched_across_a_gap),
        cmocka_unit_test(a_queue_for_a_lock_is_blamed_on_the_long_hold_and_not_on_the_last),
        cmocka_unit_test(nonsense_gives_a_graph_without_cycles_whose_cores_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
