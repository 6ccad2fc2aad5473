"""The flight recorder, --delay and --duration."""

import signal
import time

import pytest
from conftest import despite_noise, wait_until
from live import live_fixture, name_and_state  # noqa: F401

MS = 1_000_000
ROUNDS = 400_000
RING = ["--ring", "32k"]


@pytest.fixture(scope="session")
def steered(build):
    return build("steered.c", probes="shared")


def stretches(trace):
    """The first and last number of each unbroken run of the flood's notes."""
    return trace.tuples("""
        select min(n), max(n) from (select 0 + text as n, text - row_number() over (order by 0 + text) as run
                                    from notes where text glob '[0-9]*') group by run order by 1""")


def test_a_crash_saves_the_latest_events_with_their_names_and_what_was_open(record, steered):
    trace = record(steered, "flood", ROUNDS, "crash", options=RING, status=-signal.SIGSEGV)
    [(first, last)] = stretches(trace)
    assert last == ROUNDS - 1 and 1000 < last - first < ROUNDS // 3
    assert trace.tuples("select distinct name, depth from spans where kind = 'region' order by 2") == [
        ("whole run", 0), ("round", 1)]
    assert trace.tuples("select name, start, open from holds join locks on lock = id") == [("ledger", 1, 1)]
    assert trace.tuples("select kind, time from skips") == [("unkept", 1)]
    assert trace.value("select lost from trust") == 0
    rows = {row["name"]: row for row in trace.section("ending")["threads"]}
    assert rows["latecomer"]["waits_for"].startswith("steered") and rows["steered"]["holds"] == "ledger"


def test_names_survive_a_ring_that_wraps_100_times(record, build):
    """A save also has what was still in the buffers, so those are small. A value's 8 bytes are random."""
    options = [*RING, "--buffers", "4M"]
    trace = record(build("pressure.c", probes="shared"), "flood", 2_000_000, "snapshot", options=options)
    [(name, kept)] = trace.tuples("select name, count(*) from counters group by name")
    assert name == "noise" and kept > 0 and (2_000_000 - kept) * 8 > 100 * 32 * 1024


def test_a_ring_writes_nothing_until_it_is_asked_to(live, steered):
    trace = live(steered, "flood", ROUNDS, "wait", "nothing", options=RING)
    size = trace.path.stat().st_size
    trace.await_ready()
    time.sleep(0.25)
    assert trace.path.stat().st_size == size < 1000
    assert "saved 1 time" in trace.control("snapshot")
    [(_, last)] = kept = stretches(trace)
    assert last == ROUNDS - 1 and trace.path.stat().st_size < 200_000
    assert "(ring saved on request)" in trace.read("log")
    trace.finish()
    assert stretches(trace) == kept


def test_each_snapshot_keeps_what_led_up_to_it(record, steered):
    trace = record(steered, "flood", ROUNDS, "snapshot", "rest", "snapshot", "rest", options=RING)
    (first, after_first), (second, after_second) = stretches(trace)
    assert 0 < first < ROUNDS - 1 <= after_first < second < 3 * ROUNDS - 1 <= after_second
    assert trace.value("select count(*) from skips") == 2
    assert trace.value("select max(depth) from spans where name = 'round'") == 1
    assert "saved the ring by weft_snapshot()" in trace.process.stderr


def test_a_ring_that_never_wraps_keeps_the_whole_run(record, steered):
    trace = record(steered, "flood", 1000, "snapshot", "rest", "snapshot", options=["--ring", "4M"])
    assert stretches(trace) == [(0, 2999)]
    assert not trace.rows("select * from skips") and not trace.rows("select * from gaps")
    assert trace.value("select count(*) from spans where name = 'whole run'") == 1


@despite_noise
@pytest.mark.parametrize("style", ["sleep", "timerfd", "probes"])
def test_a_missed_deadline_saves_the_ring(record, steered, style):
    trace = record(steered, "periodic", style, 15, 50, 25, options=["--ring", "192k"])
    assert "saved the ring at a missed deadline" in trace.process.stderr
    first, last = trace.tuples("select min(0 + substr(text, 7)), max(0 + substr(text, 7)) from notes")[0]
    assert 0 < first < 25 <= last < 49
    assert trace.value("select sum(missed) from jobs") >= 1


def test_a_ring_forgets_dead_threads_and_objects_but_not_those_in_use(record, steered):
    trace = record(steered, "churn", 300_000, options=RING)
    assert trace.value("select count(*) from threads") < 500
    assert trace.value("select count(*) from threads where name = ''") == 0
    assert trace.value("select acquisitions from locks where name = 'ledger'") > 0


def test_a_ring_restates_the_timers_that_run_and_not_those_that_were_closed(record, steered):
    lines = record(steered, "timers", 20_000, options=RING).read("log").splitlines()
    settings = [line for line in lines if "timerfd_settime(" in line]
    assert sum("every 70" in line for line in settings) == 1
    assert 0 < len(settings) <= sum("close(" in line for line in lines) + 2 < 20_000


def test_the_descriptions_of_objects_count_towards_a_rings_size(record, steered):
    trace = record(steered, "churn", 300_000, options=["--ring", "4M"])
    assert 10_000 < trace.read("log").count("pthread_mutex_init(") < 100_000


def test_delay_and_duration_bound_the_trace_and_the_program_runs_on(live, steered):
    trace = live(steered, "ticking", options=["--delay", "200ms", "--duration", "150ms"])
    assert "the program runs on" in trace.process.stderr.readline()
    size = trace.path.stat().st_size
    assert trace.process.poll() is None
    assert trace.tuples("select kind, dur from skips") == [("unkept", 200 * MS)]
    assert trace.value("select measured_time from trust") >= 150 * MS
    assert trace.value("select min(0 + substr(text, 6)) from notes") > 0
    assert trace.has_unbroken_ticks()
    wait_until(lambda: len(trace.states()) == 2)
    trace.finish()
    assert trace.path.stat().st_size == size and trace.value("select lost from trust") == 0


def test_the_exit_status_is_passed_on_after_the_duration(record):
    record("sh", "-c", "sleep 0.1; exit 5", options=["--duration", "10ms"], status=5)


def test_weft_stops_with_a_program_that_stops_itself_after_the_duration(live):
    trace = live("sh", "-c", "read line; sleep 0.2; kill -TSTP $$; exit 5", options=["--duration", "10ms"])
    assert "the program runs on" in trace.process.stderr.readline()
    print(file=trace.process.stdin, flush=True)
    wait_until(lambda: name_and_state(trace.process.pid)[1] == "T")
    trace.process.send_signal(signal.SIGCONT)
    trace.finish(5)


def test_a_program_that_ends_within_the_delay_is_reported(record):
    assert "ended before --delay was over" in record("true", options=["--delay", "100s"]).process.stderr
