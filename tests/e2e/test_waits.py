"""The tables locks, holds and waits, against a program with one known wait for each primitive."""

import pytest
from conftest import despite_noise

pytestmark = despite_noise

HOLD_NS = 20_000_000

WAITS_OF_WAITER = """
    select kind, object, waits.dur, site, releaser.name as releaser from waits
    join threads waiter on waiter.id = waits.thread left join threads releaser on releaser.id = released_by
    where waiter.name = 'waiter' and kind != 'io' order by waits.start"""


@pytest.fixture
def waiting(build, record):
    return lambda mode: record(build("waiting.c", probes="shared"), mode)


@pytest.mark.parametrize(
    "mode, kind, name",
    [
        ("mutex", "mutex", "mutex"),
        ("reader", "rwlock", "rwlock"),
        ("writer", "rwlock", "rwlock"),
        ("spinlock", "spinlock", "spinlock"),
        ("cond", "cond", "cond"),
        ("semaphore", "semaphore", "semaphore"),
        ("barrier", "barrier", "barrier"),
        ("futex", "futex", "word"),
        ("user", "user", "word"),
        ("pipe", "message", "pipe:"),
        ("join", "join", "thread 2"),
        ("child", "child", ""),
    ],
)
def test_a_wait_is_tied_to_the_thread_that_ended_it(waiting, mode, kind, name):
    wait = waiting(mode).rows(WAITS_OF_WAITER)[0]
    assert (wait["kind"], wait["releaser"]) == (kind, "releaser")
    assert (wait["object"] or "").startswith(name)
    assert wait["dur"] > HOLD_NS / 2
    assert "waiting.c:" in wait["site"]


def test_a_call_inside_a_marked_wait_does_not_count_twice(waiting):
    assert "cond" not in [wait["kind"] for wait in waiting("user").rows(WAITS_OF_WAITER)]


def test_a_lock_counts_its_acquisitions_waits_and_holds(waiting):
    trace = waiting("mutex")
    [lock] = trace.rows("select * from locks where name = 'mutex'")
    assert (lock["kind"], lock["acquisitions"], lock["contended"]) == ("mutex", 2, 1)
    assert lock["wait_time"] == trace.value("select sum(dur) from waits where kind = 'mutex'")
    first, second = trace.rows(f"select * from holds where lock = {lock['id']} order by start")
    assert lock["hold_time"] == first["dur"] + second["dur"]
    assert first["dur"] > HOLD_NS and first["start"] + first["dur"] <= second["start"]
    assert trace.section("locks")["holding_sites"][0]["site"].startswith("release (waiting.c:")


def test_a_window_cuts_a_locks_times_but_not_its_holds(waiting):
    trace = waiting("mutex")
    [(start, dur)] = trace.tuples("select start, dur from waits where kind = 'mutex'")
    window = ("--from", f"{start + 1000}ns", "--to", f"{start + 6000}ns")
    assert trace.tuples("select acquisitions, wait_time, hold_time from locks", *window) == [(0, 5000, 5000)]
    assert trace.value("select dur from holds", *window) > HOLD_NS
    assert trace.value("select dur from waits where kind = 'mutex'", *window) == dur


def test_a_condition_wait_drops_and_retakes_its_mutex(waiting):
    trace = waiting("cond")
    [(start, end)] = trace.tuples("select start, start + dur from spans where name = 'pthread_cond_wait'")
    before, after = trace.tuples("select start, start + dur from holds where thread = 1 order by start")
    assert (before[1], after[0]) == (start, end)


def test_a_long_hold_after_the_signal_is_a_wait_for_the_mutex(waiting):
    cond, mutex = waiting("retake").rows(WAITS_OF_WAITER)[:2]
    assert (cond["kind"], mutex["kind"], mutex["releaser"]) == ("cond", "mutex", "releaser")
    assert mutex["dur"] >= HOLD_NS


def test_waits_that_no_thread_ended_have_no_releaser(waiting):
    found = waiting("alone").tuples("select kind, released_by, timed_out, open from waits order by kind")
    assert [row for row in found if row[0] != "io"] == [
        ("cond", None, 1, 0),
        ("semaphore", None, 0, 1),
        ("timer", None, 0, 0),
    ]


def test_a_recursive_lock_is_held_once_and_an_unreleased_one_stays_open(waiting):
    trace = waiting("alone")
    assert trace.value("select dur from holds where lock_name = 'nested'") >= HOLD_NS
    assert trace.tuples("select open from holds where lock_name = 'mutex' order by start") == [(0,), (1,)]


def test_locks_from_one_site_are_grouped_in_the_report(waiting):
    trace = waiting("alone")
    assert trace.value("select count(*) from locks where name like 'mutex at alone%'") == 100
    groups = [row for row in trace.section("locks")["locks"] if row["name"].startswith("mutex at alone")]
    assert [(row["locks"], row["acquisitions"]) for row in groups] == [(100, 100)]
