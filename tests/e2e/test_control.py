"""Pausing, stepping and following a recording in progress."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

import pytest
from conftest import BUILD, TIMEOUT_S, WEFT, despite_noise, run, wait_until, weft
from live import Live, children_of, descendants_of, live_fixture, name_and_state  # noqa: F401

MS = 1_000_000


@pytest.fixture(scope="session")
def steered(build):
    return build("steered.c", probes="shared")


@pytest.fixture(name="start")
def start_steered(live, steered):
    def start(*args, options=()):
        return live(steered, *args, options=options)

    return start


def test_a_pause_stops_every_process_and_flushes_and_a_step_runs_them_on(start):
    trace = start("ticking").await_ready()
    wait_until(lambda: trace.value("select count(distinct thread) from notes") == 4)
    assert "2 processes stopped" in trace.control("pause")
    assert set(trace.states().values()) == {"T"}
    before = trace.tuples("select count(*), max(time) from notes")
    time.sleep(0.25)
    assert trace.tuples("select count(*), max(time) from notes") == before

    assert "paused after a step" in trace.control("step", "50ms")
    assert set(trace.states().values()) == {"T"}
    assert trace.value("select count(*) from notes") > before[0][0]
    first, second = trace.tuples("select time, dur from skips")
    assert second[0] - first[0] >= 50 * MS and first[1] >= 250 * MS and second[1] is None
    assert trace.control("resume").startswith("running")
    trace.finish()
    assert trace.has_unbroken_ticks()


@despite_noise
@pytest.mark.parametrize("scheduler", [[], ["--scheduler=coarse"]])
def test_paused_time_is_marked_and_counts_as_nothing(start, scheduler):
    trace = start("ticking", options=scheduler).await_ready()
    time.sleep(0.05)
    trace.control("pause")
    time.sleep(0.5)
    trace.control("resume")
    time.sleep(0.05)
    _, said = trace.finish()
    assert "times leave out 1 pause" in said
    assert trace.value("select dur from skips where kind = 'pause' and reason = 'on request'") >= 500 * MS
    assert trace.value("select measured_time from trust") < 400 * MS
    assert trace.value("select max(dur) from waits where kind in ('mutex', 'timer')") < 200 * MS
    assert trace.value("select max(start + dur) from states") < 400 * MS
    assert trace.tuples("select lost from trust") == [(0,)] and not trace.rows("select * from gaps")
    log = trace.read("log")
    assert "(paused on request)" in log and "(resumed after a pause of" in log


@despite_noise
@pytest.mark.parametrize("style", ["sleep", "timerfd", "probes"])
def test_a_pause_makes_no_job_miss_and_hides_no_later_miss(start, style):
    trace = start("periodic", style, 25, 32, 26, options=["--pause-on", "miss"]).await_ready()
    time.sleep(0.15)
    trace.control("pause")
    time.sleep(0.21)
    trace.control("resume")
    assert "at a missed deadline of" in trace.await_pause()
    assert trace.value("select max(0 + substr(text, 7)) from notes") >= 26 - (style == "timerfd")
    while "ended" not in (said := weft("control", trace.path, "resume")).stdout and said.returncode == 0:
        time.sleep(0.02)
    trace.finish()
    late_from = trace.value("select min(time) from notes where text like 'cycle 26,%'")
    assert trace.value("select min(finish) from jobs where missed") > late_from


@despite_noise
def test_a_thread_without_a_period_is_held_to_its_deadline(start):
    trace = start("serving", options=["--pause-on", "miss", "--deadline", "steered=200ms"]).await_ready()
    for request, idle_s in zip("aaaaax", [0.01, 0.01, 0.01, 0.01, 0.3, 0.1]):
        time.sleep(idle_s)
        assert trace.control("status").startswith("running")
        print(request, end="", file=trace.process.stdin, flush=True)
        trace.await_ready()
    assert "at a missed deadline of steered" in trace.await_pause()
    trace.control("resume")
    trace.finish()
    assert trace.value("select sum(missed) from jobs") == 1


@pytest.fixture
def ranks(steered, tmp_path):
    """Starts two ranks of a job of some size, as srun would."""
    started = []

    def start(size, *options):
        for rank in range(2):
            process = subprocess.Popen(
                [WEFT, "record", "-q", "-o", tmp_path / "job.weft", *options, "--", steered, "ticking"],
                env={**os.environ, "SLURM_PROCID": str(rank), "SLURM_STEP_NUM_TASKS": str(size)}, text=True,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            started.append(Live(tmp_path / "job.weft", process).await_ready())
        return started

    yield start
    weft("control", tmp_path / "job.weft", "resume")
    for rank in started:
        if rank.process.returncode is None:
            rank.process.communicate(timeout=TIMEOUT_S)


def test_a_job_on_one_host_is_steered_and_followed_through_its_folder(ranks):
    first, second = ranks(2)
    assert "4 processes stopped" in first.control("pause")
    with subprocess.Popen([WEFT, "log", "-f", first.path], stdout=subprocess.PIPE, text=True) as follower:
        assert follower.stdout.readline()
        assert {*first.states().values(), *second.states().values()} == {"T"}
        assert "paused after a step" in first.control("step", "20ms")
        second.process.terminate()
        second.finish(-signal.SIGTERM)
        first.finish()
        assert follower.stdout.read().count("(resumed after") == 2
    assert first.value("select count(*) from skips") == 2 and first.has_unbroken_ticks()


def test_a_job_with_ranks_elsewhere_is_not_paused_but_its_ring_is_saved(ranks):
    job, _ = ranks(3, "--ring", "1M")
    refused = weft("control", job.path, "pause")
    assert refused.returncode != 0 and "1 rank on other hosts" in refused.stderr
    assert "saved 1 time" in job.control("snapshot")
    assert job.value("select count(*) from threads") >= 4


def test_calls_that_a_pause_interrupts_return_as_they_would_alone_and_keep_their_deadlines(start):
    timed = ["epoll_wait", "poll", "select", "nanosleep", "sigtimedwait"]
    trace = start("blocked", *timed, "recv", "write").await_ready()
    for _ in range(3):
        trace.control("step", "10ms")
    trace.control("resume")
    lines = [line.split() for line in trace.finish()[0].splitlines()]
    assert {call: as_alone for call, as_alone, _ in lines} == dict.fromkeys([*timed, "recv", "write"], "1")
    assert min(int(ms) for call, _, ms in lines if call in timed) >= 1200


def test_a_signal_that_comes_in_a_pause_still_interrupts_its_call(start):
    trace = start("interrupted")
    pid = int(trace.process.stdout.readline())
    wait_until(lambda: trace.rows("select * from spans where name = 'epoll_wait'"))
    trace.control("pause")
    os.kill(pid, signal.SIGUSR1)
    trace.control("resume")
    trace.finish()


def test_a_parent_that_waits_for_stops_hears_nothing_of_a_pause(start):
    trace = start("like_a_shell").await_ready()
    for _ in range(5):
        trace.control("step", "5ms")
    trace.control("resume")
    assert trace.finish()[0] == "exit 7 after 1 signal\n"


def test_a_shell_with_job_control_does_not_take_its_job_for_stopped(live):
    trace = live("bash", "-c", "set -m; (echo ready; cat); echo status $?").await_ready()
    for _ in range(3):
        trace.control("step", "5ms")
    trace.control("resume")
    assert trace.finish()[0] == "status 0\n"


def test_a_process_that_was_stopped_already_stays_stopped(start):
    trace = start("has_stopped_child").await_ready()
    assert "1 process stopped" in trace.control("pause")
    trace.control("resume")
    trace.finish()


def test_children_that_are_being_started_are_stopped_too(start):
    trace = start("forking").await_ready()
    for _ in range(25):
        trace.control("step", "2ms")
        assert not {"R", "S"} & set(trace.states().values())
    trace.control("resume")
    trace.finish()


def test_the_watchdog_resumes_the_program_when_weft_is_killed(start):
    trace = start("like_a_shell").await_ready()
    trace.control("pause")
    helpers = [pid for pid in children_of(trace.process.pid) if name_and_state(pid)[0] == "pause-watchdog"]
    trace.process.kill()
    assert trace.finish(-signal.SIGKILL)[0] == "exit 7 after 1 signal\n"
    wait_until(lambda: name_and_state(helpers[0])[1] in "XZ")
    assert trace.value("select count(*) from skips") == 1


def test_the_watchdog_is_not_killed_along_with_weft_when_memory_runs_out(start):
    def score(pid):
        return int(Path(f"/proc/{pid}/oom_score_adj").read_text())

    trace = start("ticking").await_ready()
    trace.control("pause")
    helpers = [pid for pid in descendants_of(trace.process.pid) if name_and_state(pid)[0] == "pause-watchdog"]
    assert [score(pid) for pid in (trace.process.pid, *helpers)] == [1000, score("self"), score("self")]


def test_ctrl_c_ends_a_paused_program(start):
    trace = start("ticking").await_ready()
    trace.control("pause")
    os.killpg(trace.process.pid, signal.SIGINT)
    trace.process.wait(timeout=60)
    assert "killed by SIGINT" in trace.finish(-signal.SIGINT)[1]


def test_fg_does_not_end_a_pause(start):
    trace = start("ticking").await_ready()
    trace.control("pause")
    os.killpg(trace.process.pid, signal.SIGTSTP)
    wait_until(lambda: name_and_state(trace.process.pid)[1] == "T")
    assert "does not answer" in weft("control", trace.path, "status").stderr
    os.killpg(trace.process.pid, signal.SIGCONT)
    assert trace.control("status").startswith("paused")
    wait_until(lambda: set(trace.states().values()) == {"T"})
    trace.control("resume")
    trace.finish()


def test_pause_on_stops_right_behind_each_note_that_matches(start):
    trace = start("passes", 100_000, options=["--pause-on", "pass 500 of sol", "--pause-on", "9*at 700.9%"])
    for text in "pass 500 of solver, at 50.0%", "pass 7009 of solver, at 700.9%":
        assert f'at the note "{text}"' in trace.await_pause()
        assert trace.value("select text from notes order by 0 + substr(text, 6) desc limit 1") == text
        trace.control("resume")
    assert trace.finish()[1].count("weft: paused at the note") == 2
    assert trace.value("select count(*) from notes") == 100_000


def test_an_event_reaches_the_file_although_its_thread_goes_quiet(start):
    trace = start("quiet")
    trace.process.stdin.write("x")
    trace.process.stdin.flush()
    assert wait_until(lambda: trace.tuples("select text from notes")) == [("read x",)]
    trace.finish()


def test_a_static_program_is_paused_too(live, build):
    trace = live(build("steered.c", "-static", "-DWEFT_DISABLE"), "ticking").await_ready()
    assert "2 processes stopped" in trace.control("pause")
    trace.control("resume")
    trace.finish()
    assert trace.value("select count(*) from skips where dur > 0") == 1


def test_a_step_that_outlasts_the_program_says_so(start):
    trace = start("passes", 5, options=["--pause-on", "pass 2"])
    trace.await_pause()
    assert trace.control("step", "100s") == "the recording has ended\n"
    trace.finish()
    refused = weft("control", trace.path, "pause")
    assert refused.returncode == 1 and "is not being recorded" in refused.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_only_the_owner_controls_a_recording(start):
    trace = start("quiet")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        program = shutil.copy(BUILD / "bin" / "weft", folder)
        os.link(trace.path, link := Path(folder) / "t.weft")
        for owner in 0, 65534:
            os.chown(link, owner, 0)
            refused = run(program, "control", link, "pause", user=65534)
            assert refused.returncode == 1 and "only its owner" in refused.stderr
    assert trace.control("status").startswith("running")
    trace.finish()


@pytest.mark.parametrize("words", [
    "control t", "control t halt", "control t step", "control t step 5", "control t pause 1s",
    "record --ring 1k true", "record --duration 0 true", "record --delay soon true",
    "record --fp inexact true", "record --pause-on note: true", f"record --pause-on {'x' * 600} true"],
    ids=lambda words: words[:30])
def test_wrong_usage_is_refused_before_anything_runs(words, tmp_path):
    assert weft(*words.split(), cwd=tmp_path).returncode == 2
    assert not list(tmp_path.iterdir())


def viewer_of(trace):
    url = wait_until(lambda: (line := trace.process.stderr.readline()).startswith("http") and line.strip())
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    urllib.request.build_opener(*handlers).open(url).close()
    wanted = f"view\0--\0{trace.path}\0"
    commands = Path("/proc").glob("[0-9]*/cmdline")
    return min(int(path.parent.name) for path in commands if command_of(path).endswith(wanted))


def command_of(path):
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


@pytest.mark.parametrize("killed", [False, True])
def test_the_viewer_is_not_traced_or_paused_and_its_death_does_no_harm(start, killed, monkeypatch):
    monkeypatch.setenv("BROWSER", "/bin/true")
    trace = start("ticking", options=["--view"]).await_ready()
    viewer = viewer_of(trace)
    assert "2 processes stopped" in trace.control("pause")
    if killed:
        os.kill(viewer, signal.SIGKILL)
    trace.control("resume")
    assert trace.finish()[0] == ""
    wait_until(lambda: name_and_state(viewer)[1] in "XZ")
    assert trace.tuples("select distinct process from threads") == [("steered",)]
