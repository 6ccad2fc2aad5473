/* MPI's messages and collectives, on traces that are written event by event. A message's length is its name.
 */
#include "analysis/costs/cores.h"
#include "analysis/graph/mpi_sums.h"
#include "analysis/mpi/messages.h"
#include "analysis/mpi/mpi_totals.h"
#include "analysis/sections.h"
#include "store/writer.h"

#include "support/unit.h"

#include <glib/gstdio.h>

enum {
    RANKS = 3,
    END_NS = 100000000
};

/* Rank r has the thread, process and communicator with the id r + 1. */
typedef struct Rig {
    char *path;
    StoreWriter *writer;
    Sink *sink;
    uint64_t operations[RANKS];
    Trace *trace;
    Analysis *analysis;
} Rig;

static Rig rig_begin(uint32_t world_size) {
    Rig rig = {0};
    rig.writer = store_writer_new(g_file_open_tmp(NULL, &rig.path, NULL));
    Sink *sink = rig.sink = store_writer_sink(rig.writer);
    for (int64_t id = 1; id <= RANKS; id++) {
        SINK_RECORD(sink, PROCESS, &(Process){.id = id, .pid = id, .name = "rig"});
        SINK_RECORD(sink, THREAD,
                    &(Thread){id, id, id, .end_ticks = END_NS, .ending = THREAD_EXITED, .cpu_ns = -1,
                              .rank = id - 1});
        SINK_RECORD(sink, OBJECT,
                    &(Object){id, OBJECT_COMMUNICATOR, id, .identity = 9,
                              .peer = (int64_t)membership_make(world_size, 0)});
    }
    for (int64_t op = 1; op < OP_COUNT; op++)
        SINK_RECORD(sink, SITE, &(Site){SITE_FIRST_FREE + op, op, .name = "call"});
    return rig;
}

static const MpiTotals *rig_totals(Rig *rig) {
    assert_true(store_writer_finish(rig->writer, NULL));
    rig->trace = trace_open(rig->path, NULL);
    assert_non_null(rig->trace);
    rig->analysis = analysis_new(rig->trace, trace_whole(rig->trace));
    return mpi_totals_of(rig->analysis);
}

static void rig_clear(Rig *rig) {
    analysis_free(rig->analysis);
    trace_close(rig->trace);
    g_unlink(rig->path);
    g_free(rig->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rig, rig_clear)

static void emit(Rig *rig, int rank, int64_t ns, WireOp op, WireShape shape,
                 const int64_t args[FINISH_WORDS]) {
    sink_event(rig->sink, (TrackId){.thread = (uint32_t)rank + 1}, ns,
               wire_code(SITE_FIRST_FREE + op, shape, FINISH_WORDS), (const uint64_t *)args);
}

#define EMIT(rank, ns, op, shape, ...) \
    emit(rig, rank, ns, OP_MPI_##op, SHAPE_##shape, (const int64_t[FINISH_WORDS]){__VA_ARGS__})

/* Returns its number. A serial of 0 is left to be counted. */
static int64_t start(Rig *rig, int rank, int64_t ns, int kind, int peer, int tag, int64_t bytes,
                     int64_t serial) {
    int64_t number = (int64_t)++rig->operations[rank];
    EMIT(rank, ns, MESSAGE, BEGIN, rank + 1, kind, peer, tag, bytes, number, serial);
    return number;
}

static int64_t post(Rig *rig, int rank, int64_t ns, int kind, int peer, int tag, int64_t bytes) {
    int64_t number = start(rig, rank, ns, kind | STARTED_ONLY, peer, tag, bytes, 0);
    EMIT(rank, ns, MESSAGE, END, 0);
    return number;
}

static void send_to(Rig *rig, int rank, int64_t ns, int peer, int tag, int64_t bytes, int64_t serial) {
    start(rig, rank, ns, START_SEND, peer, tag, bytes, serial);
    EMIT(rank, ns + 1, MESSAGE, END, 0);
}

static void receive(Rig *rig, int rank, int64_t from_ns, int64_t to_ns, int peer, int tag, int64_t serial) {
    int64_t number = start(rig, rank, from_ns, START_RECEIVE, peer, tag, 0, 0);
    EMIT(rank, to_ns, MESSAGE, END, 0, number, 0, FINISHED_RECEIVE, peer, tag, serial);
}

static void finish(Rig *rig, int rank, int64_t ns, int64_t number, int flags, int peer, int tag) {
    EMIT(rank, ns, CALL, BEGIN, 0, ROLE_WAIT);
    EMIT(rank, ns, FINISH, INSTANT, rank + 1, number, 0, flags, peer, tag);
    EMIT(rank, ns, CALL, END, 0);
}

static void collective(Rig *rig, int rank, int64_t from_ns, int64_t to_ns, int kind, int root) {
    EMIT(rank, from_ns, COLLECTIVE, BEGIN, rank + 1, kind, root, 0, 0, (int64_t)++rig->operations[rank]);
    EMIT(rank, to_ns, COLLECTIVE, END, 0);
}

/* The length of the message whose receive ended then, or 0 if its send was not found. */
static int64_t received_at(const Rig *rig, int64_t ns) {
    g_autoptr(MpiMessages) messages = mpi_messages_new(rig->analysis);
    const Message *message = mpi_messages_next(messages);
    for (; !message->receiver.thread || message->receiver.time != ns; message = mpi_messages_next(messages))
        assert_non_null(message);
    return message->sender.thread ? message->bytes : 0;
}

TEST(receives_take_messages_in_the_order_of_posting_whatever_the_order_of_finishing) {
    g_auto(Rig) rig = rig_begin(RANKS);
    int64_t numbers[4];
    for (int i = 0; i < 4; i++) {
        send_to(&rig, 0, 10 + 10 * i, 1, 5, 1 + i, 0);
        numbers[i] =
            post(&rig, 1, 10 + 10 * i, START_RECEIVE, i == 1 ? PEER_ANY : 0, i == 2 ? TAG_ANY : 5, 0);
    }
    const int order[] = {2, 0, 3, 1};
    for (int i = 0; i < 4; i++)
        finish(&rig, 1, 100 + i, numbers[order[i]], FINISHED_RECEIVE, 0, 5);
    assert_int_equal(rig_totals(&rig)->messages.matched, 4);
    for (int i = 0; i < 4; i++)
        assert_int_equal(received_at(&rig, 100 + i), 1 + order[i]);
}

TEST(a_cancelled_send_is_no_message_and_the_next_takes_its_place) {
    g_auto(Rig) rig = rig_begin(RANKS);
    int64_t cancelled = post(&rig, 0, 10, START_SEND, 1, 5, 1);
    send_to(&rig, 0, 20, 1, 5, 2, 0);
    finish(&rig, 0, 30, cancelled, FINISHED_CANCELLED, 0, 0);
    receive(&rig, 1, 40, 50, 0, 5, 0);
    assert_int_equal(rig_totals(&rig)->messages.strays[STRAY_SEND], 0);
    assert_int_equal(received_at(&rig, 50), 2);
}

TEST(serials_carry_the_matching_across_a_part_that_is_missing) {
    g_auto(Rig) rig = rig_begin(RANKS);
    send_to(&rig, 0, 10, 1, 5, 7, 7);
    send_to(&rig, 0, 20, 1, 5, 9, 9);
    receive(&rig, 1, 30, 31, 0, 5, 8);
    receive(&rig, 1, 40, 41, 0, 5, 9);
    const MessageCounts *counts = &rig_totals(&rig)->messages;
    assert_int_equal(counts->strays[STRAY_SEND], 1);
    assert_int_equal(counts->strays[STRAY_RECEIVE], 1);
    assert_int_equal(received_at(&rig, 31), 0);
    assert_int_equal(received_at(&rig, 41), 9);
}

TEST(messages_that_are_overtaken_by_many_or_never_received_leave_the_rest_matched) {
    const int many = 40000;
    g_auto(Rig) rig = rig_begin(RANKS);
    send_to(&rig, 0, 1, 1, 1, 11, 0);
    send_to(&rig, 0, 3, 1, 2, 22, 0);
    for (int64_t i = 1; i <= many; i++) {
        send_to(&rig, 0, 10 * i, 1, 3, 33, 0);
        receive(&rig, 1, 10 * i, 10 * i + 5, 0, 3, 0);
    }
    receive(&rig, 1, END_NS - 2, END_NS - 1, 0, 2, 0);
    const MessageCounts *counts = &rig_totals(&rig)->messages;
    assert_int_equal(counts->matched, many + 1);
    assert_int_equal(counts->strays[STRAY_SEND], 1);
    assert_int_equal(received_at(&rig, END_NS - 1), 22);
}

TEST(clocks_that_disagree_spoil_no_pair_and_blame_nobody) {
    g_auto(Rig) rig = rig_begin(RANKS);
    send_to(&rig, 0, 5000, 1, 5, 3, 0);
    receive(&rig, 1, 100, 200, 0, 5, 0);
    const MpiTotals *totals = rig_totals(&rig);
    assert_int_equal(received_at(&rig, 200), 3);
    assert_int_equal(totals->messages.backward, 1);
    assert_int_equal(late_total(totals->time.late_ns), 0);
}

TEST(a_rooted_collective_waits_only_for_those_that_it_needs) {
    g_auto(Rig) rig = rig_begin(RANKS);
    collective(&rig, 0, 500, 510, START_ONE_TO_ALL, 0);
    collective(&rig, 1, 100, 700, START_ONE_TO_ALL, 0);
    collective(&rig, 2, 600, 610, START_ONE_TO_ALL, 0);
    collective(&rig, 0, 1000, 1310, START_ALL_TO_ONE, 0);
    collective(&rig, 1, 1100, 1110, START_ALL_TO_ONE, 0);
    collective(&rig, 2, 1300, 1310, START_ALL_TO_ONE, 0);
    const RankUse *ranks = rig_totals(&rig)->ranks;
    assert_int_equal(ranks[0].caused_ns[LATE_MEMBER], 400);
    assert_int_equal(ranks[1].caused_ns[LATE_MEMBER], 0);
    assert_int_equal(ranks[2].caused_ns[LATE_MEMBER], 300);
}

static bool says(const Report *report, const char *words) {
    for (guint i = 0; i < report->items->len; i++) {
        const ReportItem *item = &g_array_index(report->items, ReportItem, i);
        if (item->kind == ITEM_LINE && strstr(item->text, words))
            return true;
    }
    return false;
}

TEST(missing_ranks_are_named_and_the_others_are_analysed) {
    g_auto(Rig) rig = rig_begin(RANKS + 2);
    send_to(&rig, 0, 10, RANKS, 5, 1, 0);
    send_to(&rig, 0, 300, 1, 5, 2, 0);
    receive(&rig, 1, 100, 400, 0, 5, 0);
    assert_int_equal(rig_totals(&rig)->time.late_ns[LATE_SENDER], 200);
    g_autoptr(Report) report = report_new("mpi");
    mpi_section(rig.analysis, report);
    assert_true(says(report, "Ranks 3-4 are missing"));
    assert_true(says(report, "1 message was sent and not seen to be received"));
}

static void write_nonsense(Rig *rig, GRand *random) {
    for (int64_t ns = 0; ns < END_NS; ns += g_rand_int_range(random, 0, END_NS / 1000)) {
        int rank = g_rand_int_range(random, 0, RANKS);
        int64_t args[FINISH_WORDS] = {rank + 1};
        for (int i = g_rand_int_range(random, 0, 9) > 0; i < FINISH_WORDS; i++)
            args[i] = g_rand_int_range(random, 0, 30)
                          ? g_rand_int_range(random, -1, i == START_KIND ? START_KIND_COUNT : 3)
                          : (int64_t)((uint64_t)g_rand_int(random) << 32 | g_rand_int(random));
        emit(rig, rank, ns, (WireOp)g_rand_int_range(random, OP_MPI_CALL, OP_MPI_FINISH + 1),
             (WireShape)(g_rand_int_range(random, 0, 5) % 3 ?: g_rand_int_range(random, 0, 5) == 0), args);
    }
}

TEST(nonsense_gives_causes_that_come_first_and_cores_that_add_up) {
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < 30; round++) {
        g_auto(Rig) rig = rig_begin(RANKS);
        write_nonsense(&rig, random);
        rig_totals(&rig);
        const Graph *graph = graph_of(rig.analysis);
        for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
            assert_true(node->cause == NO_NODE || graph_cause(graph, node)->leave_ns <= node->leave_ns);
        const Cores *cores = cores_of(rig.analysis);
        double sum_ns = 0;
        for (CoreUse use = 0; use < USE_COUNT; use++)
            sum_ns += cores->ns[use];
        assert_true(ABS(sum_ns / cores->available_ns - 1) < 1e-6);
        for (const Section *section = report_sections; section->name; section++) {
            g_autoptr(Report) report = report_new(section->name);
            section->fill(rig.analysis, report);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(receives_take_messages_in_the_order_of_posting_whatever_the_order_of_finishing),
        cmocka_unit_test(a_cancelled_send_is_no_message_and_the_next_takes_its_place),
        cmocka_unit_test(serials_carry_the_matching_across_a_part_that_is_missing),
        cmocka_unit_test(messages_that_are_overtaken_by_many_or_never_received_leave_the_rest_matched),
        cmocka_unit_test(clocks_that_disagree_spoil_no_pair_and_blame_nobody),
        cmocka_unit_test(a_rooted_collective_waits_only_for_those_that_it_needs),
        cmocka_unit_test(missing_ranks_are_named_and_the_others_are_analysed),
        cmocka_unit_test(nonsense_gives_causes_that_come_first_and_cores_that_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
