"""Which send each receive is tied to, and which is blamed for a wait."""

import socket

import pytest
from conftest import despite_noise

pytestmark = despite_noise

MATCHED = "sender IS NOT NULL AND receiver IS NOT NULL"


@pytest.fixture
def traffic(build):
    return build("traffic.c", probes="shared")


def matched(trace, columns="bytes", *options):
    sql = f"SELECT {columns} FROM messages WHERE {MATCHED} ORDER BY recv_time, send_time"
    return trace.tuples(sql, *options)


def unmatched(trace):
    return sorted(trace.tuples(f"SELECT sender IS NOT NULL, bytes FROM messages WHERE NOT ({MATCHED})"))


def thread_named(trace, name):
    return trace.value(f"SELECT id FROM threads WHERE name = '{name}'")


@pytest.mark.parametrize(
    "transport",
    [
        "pipes",
        f"pair {int(socket.SOCK_STREAM)}",
        f"pair {int(socket.SOCK_DGRAM)}",
        f"pair {int(socket.SOCK_SEQPACKET)}",
        "connection unix",
        "connection ip",
        "datagrams unix",
        "datagrams ip",
    ],
)
def test_questions_and_answers_are_matched_across_fork_and_exec(record, traffic, transport):
    trace = record(traffic, *transport.split())
    client, server = thread_named(trace, "client"), thread_named(trace, "server")
    expected = []
    for size in range(1, 21):
        expected += [(client, server, size, 1, 1), (server, client, size + 100, 1, 1)]
    assert matched(trace, "sender, receiver, bytes, send_time <= recv_time, exact") == expected
    assert unmatched(trace) == []


@pytest.mark.parametrize("family", ["unix", "ip"])
def test_each_datagram_of_a_batch_is_a_message_and_a_peek_is_none(record, traffic, family):
    trace = record(traffic, "batches", family)
    assert sorted(matched(trace)) == [(0,), (2,), (3,), (4,)]
    assert unmatched(trace) == []
    assert trace.value("SELECT sum(bytes) FROM io WHERE op = 'read' AND kind = 'datagram'") == 9


def test_a_stream_splits_and_joins_sends_and_what_is_left_is_unmatched(record, traffic):
    trace = record(traffic, "split_and_joined")
    rows = matched(trace, "bytes, send_time, recv_time")
    assert [row[0] for row in rows] == [4, 6, 15]
    assert rows[0][1] == rows[1][1] < rows[2][1] and rows[0][2] < rows[1][2] == rows[2][2]
    assert unmatched(trace) == [(1, 5)]
    [stray] = trace.section("messages")["unmatched_by_channel"]
    assert (stray["only"], stray["bytes"]) == ("sent", 5)


def test_reads_that_return_before_their_write_are_matched_and_release_it(record, traffic):
    trace = record(traffic, "one_big_write")
    assert matched(trace, "count(*), sum(bytes), count(DISTINCT send_time)") == [(256, 1 << 20, 1)]
    releaser = trace.value("SELECT released_by FROM waits WHERE kind = 'message' AND site LIKE 'put %'")
    assert releaser == thread_named(trace, "reader")


@pytest.mark.parametrize("scenario", ["unseen_writer", "unseen_reader", "dropped_datagram"])
def test_traffic_that_was_not_seen_gives_no_false_match(record, traffic, scenario):
    trace = record(traffic, scenario)
    assert matched(trace) == []
    assert len(unmatched(trace)) == 3


def test_nothing_is_matched_across_a_gap_and_matching_resumes_after_it(record, traffic):
    trace = record(traffic, "across_gap", options=["--buffers", "64k"])
    assert trace.value("SELECT lost FROM trust") > 0
    assert matched(trace) == [(9,)]


def test_a_queue_gives_its_highest_priority_first(record, traffic):
    trace = record(traffic, "priorities")
    assert matched(trace, "bytes, tag, sender != receiver") == [(2, 9, 1), (3, 9, 1), (1, 0, 1)]


def test_a_system_v_queue_is_matched_by_type_however_large(record, traffic):
    assert matched(record(traffic, "types"), "bytes, tag") == [(2, 5), (1, 2**63 - 1)]


def test_one_read_of_an_eventfd_takes_all_its_writes(record, traffic):
    trace = record(traffic, "events")
    assert matched(trace, "count(*), count(DISTINCT recv_time), min(sender != receiver)") == [(2, 1, 1)]


def test_own_channels_are_matched_by_name_and_by_negative_or_huge_ids(record, traffic):
    trace = record(traffic, "own_channels")
    assert sorted(matched(trace, "bytes, channel, tag")) == [
        (1, "frames", 2**63 - 1), (2, "frames", -1), (3, "frames", -(2**63)), (5, "early", 7)
    ]
    assert unmatched(trace) == [(1, 4)]


def test_a_window_or_a_choice_of_threads_keeps_the_matches_of_the_whole(record, traffic):
    trace = record(traffic, "pipes")
    columns = "send_time, recv_time, sender, receiver, bytes"
    whole = matched(trace, columns)
    start, end = whole[10][1], whole[20][0]
    within = matched(trace, columns, "--from", f"{start}ns", "--to", f"{end}ns")
    assert within == [row for row in whole if row[1] >= start and row[0] <= end]
    assert matched(trace, columns, "--threads", thread_named(trace, "server")) == whole


def test_reads_polls_and_the_end_of_a_stream_are_blamed_on_the_writer(record, traffic):
    trace = record(traffic, "waiters")
    waits = trace.tuples("SELECT released_by FROM waits WHERE kind IN ('message', 'poll') AND thread = 1")
    assert waits and set(waits) == {(thread_named(trace, "writer"),)}
    pipe = trace.value("SELECT DISTINCT channel FROM messages")
    assert trace.tuples("SELECT DISTINCT object FROM waits WHERE kind = 'poll'") == [(pipe,)]


@pytest.mark.parametrize("mode", ["exit", "exec", "poll"])
def test_the_end_of_a_stream_is_blamed_on_a_child_that_never_touched_it(build, record, mode):
    trace = record(build("silent_child.c"), mode)
    [(releaser, dur)] = trace.tuples("SELECT released_by, dur FROM waits WHERE kind IN ('message', 'poll')")
    assert releaser == thread_named(trace, "holder" if mode != "exec" else "sleep") and dur > 20_000_000


def test_the_section_follows_the_bytes_through_a_shell_pipeline(record):
    trace = record("sh", "-c", "seq 100000 | tr 1 x | wc -c")
    size = int(trace.process.stdout)
    section = trace.section("messages")
    for table in "channels", "pairs":
        assert {(row["from"], row["to"], row["bytes"]) for row in section[table]} == {
            ("seq", "tr", size), ("tr", "wc", size)
        }
        assert all(0 < row["p50"] <= row["p99"] <= row["max"] for row in section[table])
    assert section["unmatched"] == 0
