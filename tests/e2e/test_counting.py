"""--budget and --calibrate: events that are counted in place of being timed."""

import pytest
from conftest import despite_noise, weft

pytestmark = despite_noise


@pytest.fixture
def dense(build):
    return build("dense.c", "-O2", probes="shared")


def calls(trace, name):
    """How often a site was timed, and how often only counted."""
    timed = trace.value(f"SELECT count(*) FROM spans WHERE name = '{name}'")
    return timed, trace.value(f"SELECT coalesce(sum(count), 0) FROM counted WHERE name = '{name}'")


def repairs(trace):
    trust = trace.section("trust")
    return trust["cut_spans"] + trust["unmatched_ends"] + trace.value("SELECT count(*) FROM spans WHERE open")


def test_a_budget_keeps_the_counts_of_recursive_functions_exact(build, record):
    trace = record(
        build("functions.c", "-finstrument-functions"), 34, options=["--budget", "2%", "--buffers", "4M"]
    )
    timed, counted = calls(trace, "fib")
    assert (timed + counted, sum(calls(trace, "leaf")), calls(trace, "main")) == (18454929, 9227465, (1, 0))
    assert counted > 10 * timed
    assert repairs(trace) == 0


@pytest.mark.parametrize("probes", ["shared", "static"])
def test_a_site_steps_down_in_a_burst_and_back_up_after_it(build, record, probes):
    steps = 5000000
    trace = record(
        build("dense.c", "-O2", probes=probes),
        "burst",
        steps,
        2,
        options=["--budget", "2%", "--buffers", "4M"],
    )
    timed, counted = calls(trace, "step")
    assert timed + counted == 2 * (steps + 400) and counted > timed
    assert trace.value("SELECT count(*) FROM counters") + calls(trace, "position")[1] == 2 * (steps + 400)
    assert calls(trace, "rare") == (2 * 51, 0)
    assert trace.value(f"SELECT count(*) FROM counters WHERE value = {steps + 399}") == 2
    assert repairs(trace) == 0


def test_a_budget_leaves_a_sparse_program_alone(dense, record):
    trace = record(dense, "burst", 0, 1, options=["--budget", "2%"])
    assert calls(trace, "step") == (400, 0)


@pytest.mark.parametrize("kind, events_a_step", [("latency", 2), ("throughput", 4), ("own_lock", 2)])
def test_calibration_accounts_for_every_event(dense, record, kind, events_a_step):
    steps = 200000
    trace = record(dense, kind, steps, 2, options=["--calibrate"])
    sql = "SELECT sum(iif(kind = 'region', 2, 1)) FROM spans WHERE thread > 1 AND name NOT LIKE '(%'"
    counted = trace.value("SELECT sum(count) FROM counted WHERE reason = 'calibrate'")
    assert counted > 0 and trace.value(sql) + counted == 2 * steps * events_a_step
    assert repairs(trace) == 0


def test_calibration_keeps_functions_nested_and_named(build, record):
    trace = record(build("functions.c", "-finstrument-functions"), 25, options=["--calibrate"])
    timed = trace.value("SELECT count(*) FROM spans WHERE name IN ('main', 'fib', 'leaf')")
    counted = trace.value("SELECT sum(count) FROM counted")
    assert counted > 0 and 2 * timed + counted == 2 * (1 + 242785 + 121393)
    assert trace.value("SELECT max(depth) FROM spans WHERE name = 'fib'") <= 25
    assert repairs(trace) == 0


@pytest.mark.parametrize(
    "options", [["--budget", "2"], ["--budget", "0%"], ["--budget", "2%", "--calibrate"]]
)
def test_a_senseless_budget_is_refused(tmp_path, options):
    done = weft("record", *options, "--", "true", cwd=tmp_path)
    assert done.returncode == 2 and done.stderr.count("\n") == 1
