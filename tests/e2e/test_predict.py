"""`weft predict` against programs whose answer is planted. They work for set amounts of CPU time, so the
ratio of the predicted time to the measured one holds on a busy machine too."""

import json
import os

import pytest
from conftest import despite_noise, weft

pytestmark = [
    despite_noise,
    pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores"),
]


@pytest.fixture
def what_if(build, record):
    def record_shape(*args, options=()):
        cores = sorted(os.sched_getaffinity(0))[:2]
        program = build("what_if.c", probes="shared")
        return record(
            program, *args, options=["-q", *options], preexec_fn=lambda: os.sched_setaffinity(0, cores)
        )

    return record_shape


def ratio(trace, *options):
    result = json.loads(trace.read("predict", "--json", *options))
    assert result["measured"] == trace.value("SELECT measured_time FROM trust")
    return result["predicted"] / result["measured"]


def about(expected):
    return pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("scheduler", [[], ["--scheduler", "off"]])
@pytest.mark.parametrize("shape", ["side_by_side", "in_step", "pipeline"])
def test_only_the_slower_part_pays_and_only_until_the_other_limits(what_if, shape, scheduler):
    trace = what_if(shape, 60, 30, options=scheduler)
    assert ratio(trace, "--faster", "a=1.5") == about(40 / 60)
    assert ratio(trace, "--faster", "a=6") == about(30 / 60)
    assert ratio(trace, "--faster", "b=3") == about(1)
    assert ratio(trace, "--faster", "b=0.25") == about(2)
    assert ratio(trace, "--faster", "a=3", "--faster", "b=3") == about(1 / 3)
    assert ratio(trace, "--cores", "1") == about(90 / 60)


def test_a_faster_consumer_cannot_overtake_a_producer_that_it_never_waited_for(what_if):
    assert ratio(what_if("pipeline", 30, 60), "--faster", "b=inf") == about(0.5)


def test_a_pool_shares_its_tasks_afresh(what_if):
    trace = what_if("pool", 40, 60)
    assert ratio(trace, "--faster", "a=10") == about(32 / 50)
    assert ratio(trace, "--faster", "b=3") == about(40 / 50)


def test_a_lock_held_less_long_stops_being_the_limit(what_if):
    trace = what_if("locked", 30, 20)
    assert ratio(trace, "--faster", "big_lock=1.25") == about(48 / 60)
    assert ratio(trace, "--faster", "big_lock=6") == about(25 / 60)
    assert ratio(trace, "--faster", "b=4") == about(1)


def test_a_busy_lock_goes_to_whoever_comes_first(what_if):
    trace = what_if("locked_late", 15, 40)
    one_core = ratio(trace, "--cores", "1")
    assert ratio(trace, "--faster", "prepare=inf") / one_core == about(55 / 150)


def test_pieces_between_barriers_are_not_split_among_cores(what_if):
    trace = what_if("three_in_step", 20, 20)
    assert ratio(trace, "--cores", "2") / ratio(trace, "--cores", "1") == about(2 / 3)
    assert ratio(trace, "--cores", "3") / ratio(trace, "--cores", "1") == about(1 / 3)


def test_a_thread_goes_by_its_name_or_its_id(what_if):
    trace = what_if("side_by_side", 60, 30)
    first = trace.value("SELECT id FROM threads WHERE name = 'first'")
    assert (
        ratio(trace, "--faster", "first=1.5")
        == ratio(trace, "--faster", f"thread:{first} = 1.5x")
        == about(2 / 3)
    )


def test_a_function_without_probes_is_found_in_the_samples(what_if):
    trace = what_if("unmarked", 120, 40)
    if trace.value("SELECT count(*) FROM samples") == 0:
        pytest.skip("this machine allows no samples")
    assert ratio(trace, "--faster", "unmarked_a=2") == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("watches_a_flag", [0, 1])
def test_a_thread_that_ticks_until_the_work_is_done_does_not_hold_the_run_up(what_if, watches_a_flag):
    assert ratio(what_if("housekept", 60, watches_a_flag), "--faster", "a=2") == about(0.5)


def test_faster_work_does_not_hurry_a_schedule(what_if):
    assert ratio(what_if("periodic", 20, 100), "--faster", "a=10") == about(1)


@pytest.mark.parametrize(
    "options, status, cause",
    [
        ([], 2, "--faster"),
        (["--faster", "a"], 2, "NAME=FACTOR"),
        (["--faster", "a=1,5"], 2, "NAME=FACTOR"),
        (["--faster", "a=0"], 2, "NAME=FACTOR"),
        (["--faster", "missing=2"], 1, "'missing'"),
    ],
)
def test_a_mistake_is_named(what_if, options, status, cause):
    done = weft("predict", what_if("side_by_side", 1, 1).path, *options)
    assert done.returncode == status and cause in done.stderr
