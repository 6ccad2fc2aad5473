"""What tracing cost, and the run corrected for it. How close the figures come is in `./dev bench`."""

import pytest
from conftest import despite_noise

pytestmark = despite_noise


@pytest.fixture
def dense(build):
    return build("dense.c", "-O2", probes="shared")


def times(trace):
    [row] = trace.tuples("SELECT corrected_low, corrected_time, corrected_high, measured_time FROM trust")
    assert list(row) == sorted(row)
    return row


def test_dense_probes_get_a_range_a_reason_and_advice(dense, record):
    trace = record(dense, "latency", 1000000, 2)
    low, _, high, _ = times(trace)
    trust = trace.section("trust")
    assert trust["verdict"] != "good" and "tracing added between" in trust["reasons"]
    assert trust["event_cost_in_place_ps"] is None and high > 1.2 * low
    assert "--calibrate" in " ".join(trust["text"]) and "--budget" in " ".join(trust["text"])
    assert trust["costliest_sites"][0]["name"] == "step"
    assert trust["costliest_sites"][0]["events"] == pytest.approx(4000000, rel=0.05)
    probes = [row["probes"] for row in trust["cost_by_thread"] if row["thread"] > 1]
    assert probes == [pytest.approx(2000000 * trust["event_cost_ps"] / 1000, rel=0.01)] * 2


def test_calibration_measures_the_cost_in_place_and_narrows_the_range(dense, record):
    plain_low, _, plain_high, plain = times(record(dense, "latency", 2000000, 1))
    trace = record(dense, "latency", 2000000, 1, options=["--calibrate"])
    low, _, high, measured = times(trace)
    assert trace.section("trust")["event_cost_in_place_ps"] is not None
    assert (high - low) / measured < (plain_high - plain_low) / plain


def test_a_sparse_program_is_trusted(record):
    trace = record("sleep", "1")
    low, _, _, measured = times(trace)
    assert trace.value("SELECT verdict FROM trust") == "good" and low > 0.95 * measured


def test_a_corrected_trace_has_the_same_events_in_less_time(dense, record):
    trace = record(dense, "shared_lock", 400000, 2, options=["--buffers", "256k"])
    shape = (
        "SELECT thread, name, depth, count(*), sum(open), sum(cut), min(dur) >= 0 FROM spans GROUP BY 1, 2, 3"
    )
    assert trace.tuples(shape, "--corrected") == trace.tuples(shape)
    steps = "SELECT sum(dur) FROM spans WHERE name = 'step'"
    assert trace.value(steps, "--corrected") < trace.value(steps)
    assert trace.value("SELECT coalesce(sum(dur), 0) FROM waits WHERE kind = 'weft'", "--corrected") < 1000
    _, corrected, _, _ = times(trace)
    assert trace.value("SELECT max(start + dur) FROM threads", "--corrected") == pytest.approx(
        corrected, rel=0.1
    )
    assert trace.rows("SELECT * FROM trust", "--corrected") == trace.rows("SELECT * FROM trust")


def test_corrected_holds_of_one_lock_still_do_not_overlap(dense, record):
    trace = record(dense, "shared_lock", 400000, 2)
    holds = trace.tuples("SELECT start, start + dur FROM holds ORDER BY start", "--corrected")
    assert len(holds) == 40
    assert all(end <= start for (_, end), (start, _) in zip(holds, holds[1:]))
