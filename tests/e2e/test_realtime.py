"""Jobs, deadlines, priorities and inversions, against planted truth and against other tools' own figures."""

import json
import re
import shutil
import statistics
import sys

import pytest
from conftest import ROOT, despite_noise, run, weft

pytestmark = despite_noise

MS = 1_000_000
SPOILT = 5
REPEATING_TIMERS = ["timerfd", "poll", "posix", "setitimer", "signalfd"]
WITHOUT_RIGHT = ["setpriv", "--bounding-set", "-sys_nice", "prlimit", "--rtprio=0"]

needs_fifo = pytest.mark.skipif(
    run("chrt", "--fifo", "50", "true").returncode != 0, reason="no right to SCHED_FIFO"
)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def findings(trace, *options):
    sql = "SELECT kind, subject, text FROM findings WHERE kind IN ('deadline-miss', 'priority-inversion')"
    return {(kind, subject): text for kind, subject, text in trace.tuples(sql, *options)}


def first_miss(trace, *options):
    """Its place among the jobs, and its row."""
    jobs = trace.rows("SELECT * FROM jobs ORDER BY start", *options)
    missed = [(place, job) for place, job in enumerate(jobs) if job["missed"]]
    assert missed
    return missed[0]


def recorder_at(level, record, tmp_path):
    options = ["--scheduler", level]
    done = weft("record", "-q", "-o", tmp_path / "probe.weft", *options, "--", "true")
    if "is not available" in done.stderr:
        pytest.skip(done.stderr)
    return lambda *command: record(*command, options=options)


@pytest.fixture(params=["full", "own", "coarse"])
def at_each_level(request, record, tmp_path):
    """Records at one level of access to the scheduler."""
    return recorder_at(request.param, record, tmp_path)


@pytest.fixture
def periodic(build):
    return build("periodic.c", probes="shared")


@pytest.fixture(scope="module")
def sonar(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sonar")
    for step in (["-S", ROOT / "examples" / "sonar", "-B", folder], ["--build", folder]):
        done = run("cmake", *step)
        assert done.returncode == 0, done.stderr
    return folder / "sonar"


@pytest.mark.parametrize("wait", ["sleep", "wall-clock", "one-shot", *REPEATING_TIMERS])
def test_a_periodic_task_is_recognised_with_its_overrun(record, periodic, wait):
    trace = record(periodic, wait, "long", 0)
    [task] = trace.section("realtime")["tasks"]
    assert (task["name"], task["period"], task["deadline"], task["jobs"]) == ("loop", 30 * MS, 30 * MS, 12)
    place, job = first_miss(trace)
    assert (place, job["cause"]) == (SPOILT, "ran long")
    assert job["execution"] >= 64 * MS
    # A repeating timer drops the expiries that were missed, where the other loops catch up.
    assert (job["skipped"] > 0) == (wait in REPEATING_TIMERS)
    assert list(findings(trace)) == [("deadline-miss", "loop")]


def test_each_timer_of_an_event_loop_is_a_task_with_its_own_jobs(record, build):
    trace = record(build("event_loop.c"), "timers", 20)
    tasks = trace.section("realtime")["tasks"]
    assert [(task["period"], task["jobs"]) for task in tasks] == [(30 * MS, 6)] * 20
    jobs = trace.rows("SELECT * FROM jobs ORDER BY start")
    [(start, end)] = trace.tuples("SELECT start, start + dur FROM spans WHERE name = 'usleep'")
    [spoilt] = [job for job in jobs if job["start"] <= start and (job["finish"] or 0) >= end]
    assert spoilt["missed"]
    assert all(earlier["finish"] <= later["start"] for earlier, later in zip(jobs, jobs[1:]))


def test_a_punctual_task_raises_nothing(record, periodic):
    trace = record(periodic, "sleep", "none", 0)
    sql = "SELECT count(*), count(finish), count(missed), sum(missed) FROM jobs"
    assert trace.tuples(sql) == [(12, 11, 12, 0)]
    releases = [time for (time,) in trace.tuples("SELECT released FROM jobs")]
    steps = [later - earlier for earlier, later in zip(releases, releases[1:])]
    assert statistics.median(steps) == pytest.approx(30 * MS, abs=5000)
    assert not findings(trace)


def test_work_in_a_timers_handler_is_execution(at_each_level, periodic):
    trace = at_each_level(periodic, "handler", "none", 0)
    place, job = first_miss(trace)
    assert (place, job["cause"]) == (SPOILT, "ran long")
    assert list(findings(trace)) == [("deadline-miss", "loop")]


def test_a_timers_callbacks_on_new_threads_are_one_task(at_each_level, build):
    trace = at_each_level(build("timer_callback.c"), 12)
    [task] = trace.section("realtime")["tasks"]
    assert (task["name"], task["period"], task["jobs"], task["misses"]) == ("on_tick", 30 * MS, 12, 1)
    place, job = first_miss(trace)
    assert (place, job["cause"]) == (SPOILT, "ran long")
    assert trace.rows(f"SELECT * FROM jobs WHERE thread = {job['thread']}") == [job]
    assert list(findings(trace)) == [("deadline-miss", "on_tick")]
    assert not findings(trace, "--deadline", "on_tick=10s")


def test_a_timer_that_calls_back_only_twice_is_no_task(record, build):
    assert record(build("timer_callback.c"), 2).value("SELECT count(*) FROM jobs") == 0


@pytest.mark.parametrize("wait", ["sleep", "timerfd"])
def test_a_miss_in_the_last_cycle_is_found(record, periodic, wait):
    place, job = first_miss(record(periodic, wait, "last", 0))
    assert (place, job["cause"], job["finish"]) == (11, "ran long", None)


def test_work_after_the_loop_is_no_miss(record, periodic):
    trace = record(periodic, "sleep", "afterwards", 0)
    assert trace.tuples("SELECT missed FROM jobs ORDER BY start") == [(0,)] * 11 + [(None,)]


@pytest.mark.parametrize("wait", ["relative", "from-now"])
def test_a_loop_that_merely_sleeps_is_no_task(record, periodic, wait):
    trace = record(periodic, wait, "long", 0)
    assert trace.value("SELECT count(*) FROM jobs") == 0
    assert not findings(trace)


def test_sleeps_in_python_are_no_task(record):
    trace = record(sys.executable, "-c", "import time\nfor i in range(200): time.sleep(0.001)")
    assert trace.value("SELECT count(*) FROM jobs") == 0


def test_job_probes_replace_the_recognised_task(record, periodic):
    trace = record(periodic, "probes", "long", 0)
    tasks = trace.tuples("SELECT name, deadline - start, count(*) FROM jobs GROUP BY 1, 2")
    assert tasks == [("control", 25 * MS, 12)]
    assert trace.value("SELECT sum(missed) FROM jobs") == 1
    assert first_miss(trace)[0] == SPOILT


@pytest.mark.parametrize("name", ["loop", "update"])
def test_a_stated_deadline_makes_a_task_of_a_thread_or_region(record, periodic, name):
    trace = record(periodic, "relative", "long", 0)
    place, job = first_miss(trace, "--deadline", f"{name}=50ms")
    assert (place, job["name"], job["deadline"] - job["released"]) == (SPOILT, name, 50 * MS)
    assert list(findings(trace, "--deadline", f"{name}=50ms")) == [("deadline-miss", name)]
    assert not findings(trace, "--deadline", f"{name}=10s")


def test_a_deadline_given_when_recording_stays_in_the_trace(record, periodic):
    trace = record(periodic, "relative", "long", 0, options=["--deadline", "update=50ms"])
    assert first_miss(trace)[0] == SPOILT
    assert list(findings(trace, "--corrected")) == [("deadline-miss", "update")]
    assert not findings(trace, "--deadline", "update=10s")


def test_recording_refuses_a_malformed_deadline_and_warns_of_an_unknown_name(tmp_path):
    def record_with(text):
        return weft("record", "-q", "-o", tmp_path / "t.weft", "--deadline", text, "--", "echo", "ran")

    refused, warned = record_with("echo=5"), record_with("nobody=1ms")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert (warned.returncode, warned.stdout) == (0, "ran\n") and "'nobody'" in warned.stderr


@pytest.mark.parametrize("text", ["true", "=1ms", "true=5", "true=0", "nobody=1ms"])
def test_a_bad_deadline_is_wrong_usage(record, text):
    done = weft("report", record("true").path, "--deadline", text)
    assert done.returncode == 2 and "--deadline" in done.stderr


def test_a_window_chooses_jobs_and_keeps_their_values(record, periodic):
    trace = record(periodic, "timerfd", "long", 0)
    job = first_miss(trace)[1]
    assert trace.rows("SELECT * FROM jobs", "--at", f"{job['start'] + MS}ns") == [job]
    assert trace.section("realtime", "--to", f"{job['released'] - 1}ns")["misses"] == 0


def test_a_miss_on_a_lock_names_it_and_its_holder(at_each_level, periodic):
    place, job = first_miss(at_each_level(periodic, "sleep", "lock", 0))
    assert (place, job["cause"]) == (SPOILT, "blocked on table_lock held by rival")


@needs_fifo
@pytest.mark.parametrize(
    "plant, cause", [("preempted", "preempted by rival"), ("late", "woke late, preempted by rival")]
)
def test_a_miss_names_who_had_the_cpu(at_each_level, periodic, plant, cause):
    place, job = first_miss(at_each_level(periodic, "sleep", plant, 10))
    assert (place, job["cause"]) == (SPOILT, cause)


@needs_fifo
def test_an_inversion_names_the_lock_and_all_three_threads(at_each_level, build):
    found = findings(at_each_level(build("inversion.c"), "plain"))
    assert list(found) == [("priority-inversion", "bus_lock")]
    for thread in ("high (fifo 30)", "medium (fifo 20)", "low (fifo 10)"):
        assert thread in found["priority-inversion", "bus_lock"]


@needs_fifo
@pytest.mark.parametrize("mode", ["inherit", "alone"])
def test_a_bounded_wait_is_no_inversion(at_each_level, build, mode):
    trace = at_each_level(build("inversion.c"), mode)
    assert trace.value("SELECT count(*) FROM waits WHERE object = 'bus_lock'") == 1
    assert not findings(trace)


@needs_fifo
def test_an_inversion_is_followed_through_a_chain_of_locks(at_each_level, build):
    rows = at_each_level(build("inversion.c"), "chain").section("realtime")["inversions"]
    assert [(row["lock"], row["waiter"], row["holder"], row["preempted_by"]) for row in rows] == [
        ("bus_lock", "high", "low", "medium")
    ]


@needs_fifo
def test_an_inherited_priority_is_listed_as_such(record, build, tmp_path):
    trace = recorder_at("full", record, tmp_path)(build("inversion.c"), "inherit")
    sql = """SELECT p.priority, inherited FROM priorities p JOIN threads t ON t.id = thread
             WHERE name = 'low' ORDER BY time"""
    assert trace.tuples(sql)[-3:] == [(10, 0), (30, 1), (10, 0)]


@needs_fifo
def test_each_change_of_priority_is_listed_once(at_each_level, build):
    trace = at_each_level(build("priority_calls.c"))
    changes = {}
    sql = "SELECT name, policy, p.priority FROM priorities p JOIN threads t ON t.id = thread ORDER BY time"
    for name, *change in trace.tuples(sql):
        changes.setdefault(name, []).append(tuple(change))
    assert {name: rows[1:] for name, rows in changes.items()} == {
        "caller": [("normal", 16), ("normal", 18), ("fifo", 5), ("fifo", 6), ("rr", 3)],
        "target": [("rr", 7), ("rr", 8)],
        "child": [("fifo", 9)],
    }


def without_right():
    """A prefix for a command that must not get real-time priorities."""
    for prefix in (WITHOUT_RIGHT, WITHOUT_RIGHT[3:]):
        works = run(*prefix, "true").returncode == 0
        if works and run(*prefix, "chrt", "--fifo", "1", "true").returncode != 0:
            return prefix
    pytest.skip("cannot give up the right to SCHED_FIFO")


def test_a_refused_priority_is_reported(record, build):
    trace = record(*without_right(), build("priority_calls.c"), "refused")
    assert "caller asked for the priority fifo 5" in " ".join(trace.section("realtime")["text"])


@needs_fifo
@needs("cyclictest")
def test_latencies_agree_with_cyclictest(record):
    options = ["--priority=50", "--interval=1000", "--loops=500", "--nsecs", "--verbose", "--default-system"]
    trace = record("cyclictest", *options)
    theirs = [int(ns) for ns in re.findall(r"^\s*0:\s*\d+:\s*(\d+)$", trace.process.stdout, re.MULTILINE)]
    ours = [ns for (ns,) in trace.tuples("SELECT start - released FROM jobs ORDER BY start")]
    assert len(ours) == 500 and len(theirs) >= 490
    # Cyclictest reads the clock a moment after Weft does.
    assert statistics.median(abs(a - b) for a, b in zip(theirs, ours)) < 5000


@needs_fifo
@needs("rt-app")
def test_the_misses_planted_in_an_rt_app_task_set_are_found(record, tmp_path):
    def phase(loops, run_us):
        return {"loop": loops, "runtime": run_us, "timer": {"ref": "unique", "period": 20000}}

    def task(priority, phases):
        return {"policy": "SCHED_FIFO", "priority": priority, "loop": 3, "phases": phases}

    tasks = {
        "steady": task(30, {"only": phase(10, 1000)}),
        "bursty": task(20, {"before": phase(6, 1000), "burst": phase(1, 28000), "after": phase(3, 1000)}),
    }
    settings = {"duration": -1, "calibration": 100, "logdir": str(tmp_path), "lock_pages": False}
    (tmp_path / "set.json").write_text(json.dumps({"tasks": tasks, "global": settings}))
    trace = record("rt-app", "set.json")
    found = {row["name"][:6]: (row["period"], row["misses"]) for row in trace.section("realtime")["tasks"]}
    assert found == {"steady": (20 * MS, 0), "bursty": (20 * MS, 3)}
    assert trace.tuples("SELECT DISTINCT cause FROM jobs WHERE missed") == [("ran long",)]


@needs_fifo
def test_sonar_is_diagnosed(at_each_level, sonar):
    trace = at_each_level(sonar, "--seconds", 1)
    report = trace.section("realtime")
    [inversion] = report["inversions"]
    threads = [inversion[role] for role in ("waiter", "holder", "preempted_by")]
    assert threads == ["acquire", "display", "detect"]
    periods = {task["name"]: task["period"] for task in report["tasks"]}
    assert periods == {"acquire": 20 * MS, "display": 200 * MS}
    assert "held by display" in findings(trace)["deadline-miss", "acquire"]


@needs_fifo
def test_correction_keeps_the_misses_that_tracing_did_not_cause(record, sonar):
    trace = record(sonar, "--seconds", 1)
    longest = "SELECT max(dur) FROM waits WHERE kind = 'mutex'"
    assert trace.value(longest, "--corrected") == pytest.approx(trace.value(longest), rel=0.05)
    missed = "SELECT sum(missed) FROM jobs"
    assert trace.value(missed, "--corrected") == pytest.approx(trace.value(missed), abs=1)


@needs_fifo
def test_sonar_is_healthy_with_the_inversion_off(record, sonar):
    trace = record(sonar, "--seconds", 1, "--inversion", "off")
    assert " deg " in trace.process.stdout
    assert trace.value("SELECT sum(missed) FROM jobs") == 0
    assert not findings(trace)


def test_sonar_says_which_right_it_lacks(sonar):
    done = run(*without_right(), sonar)
    assert done.returncode == 1 and "CAP_SYS_NICE" in done.stderr


@needs_fifo
def test_recording_neither_faults_nor_blocks_a_thread_with_locked_memory(record, build):
    program = build("locked_loop.c", probes="shared")
    if run(program).returncode == 77:
        pytest.skip("no right to lock memory")
    trace = record(program)
    assert trace.process.stdout.split() == ["0", "0"]
    assert trace.value("SELECT lost FROM trust") == 0


@needs_fifo
@needs("strace")
def test_recording_makes_system_calls_only_to_change_buffers(record, build, tmp_path):
    program = build("locked_loop.c", probes="shared")
    if run("strace", "-o", tmp_path / "calls", program).returncode != 0:
        pytest.skip("no right to lock memory or to trace system calls")
    trace = record("strace", "-o", "calls", program)
    calls = re.findall(r"^\w+", (tmp_path / "calls").read_text(), re.MULTILINE)
    in_loop = calls[calls.index("getrusage"):]
    added = [call for call in in_loop if call not in ("getrusage", "clock_nanosleep")]
    # A change of buffer takes two calls, and strace can slow the loop enough to keep it on the small ones.
    assert len(added) < trace.value("SELECT events FROM trust") / 50
