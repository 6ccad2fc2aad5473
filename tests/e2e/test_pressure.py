"""When buffers, disks or the collector give out, the program goes on and the losses are counted."""

import os
import resource
import signal
from pathlib import Path

import pytest
from conftest import Trace, WEFT, despite_noise, needs_plain_build, run, weft


@pytest.fixture
def pressure(build):
    return build("pressure.c", probes="shared")


def steps(trace):
    return trace.value("SELECT count(*) FROM spans WHERE name = 'step'")


def test_a_thread_that_outruns_tiny_buffers_waits_and_loses_nothing(record, pressure):
    trace = record(pressure, "regions", 200000, options=["--buffers", "64k"])
    assert steps(trace) == 200000
    assert trace.value("SELECT lost FROM trust") == 0


def written_and_lost(trace):
    return sum(trace.tuples("SELECT events, lost FROM trust")[0])


@pytest.mark.parametrize("policy", [[], ["real-time"]])
def test_a_stopped_collector_costs_exactly_counted_events(record, pressure, policy):
    if policy and run("chrt", "-f", "1", "true").returncode != 0:
        pytest.skip("needs the right to real-time priorities")
    whole = record(pressure, "without_collector", 0, 0, *policy)
    trace = record(pressure, "without_collector", int(signal.SIGSTOP), 500000, *policy)
    stalls = "SELECT count(*) FROM spans WHERE name = '(waiting for Weft)'"
    emitted = written_and_lost(whole) - 2 * whole.value(stalls) + 2 * 500000
    assert written_and_lost(trace) - 2 * trace.value(stalls) == emitted
    [(lost, kernel_lost)] = trace.tuples("SELECT lost, kernel_lost FROM trust")
    assert trace.value("SELECT sum(lost) FROM gaps") - kernel_lost == lost > 0
    assert trace.value("SELECT verdict FROM trust") != "good"
    outer = trace.tuples(
        "SELECT name, depth, cut FROM spans WHERE kind = 'region' AND depth < 2 AND name != 'step'"
    )
    assert outer == [("ends in the gap", 1, 1), ("(lost)", 1, 0), ("after", 1, 0), ("whole run", 0, 0)]


@despite_noise
def test_a_crowd_of_threads_gives_the_collector_time_for_its_turn(record, pressure):
    trace = record(pressure, "crowd", 2000, options=["-q"])
    [(lost, stalled_ns)] = trace.tuples("SELECT lost, stall_time FROM trust")
    assert lost == 0 and stalled_ns > 100e9


@despite_noise
def test_waiting_threads_go_on_as_soon_as_the_collector_is_killed(record, pressure):
    """To run out of patience with a collector that is only silent, they would nap 6 times on average."""
    trace = record(pressure, "orphaned_crowd", 2000, options=["-q"], status=-signal.SIGKILL)
    assert int(trace.process.stdout) <= 3


def test_a_killed_collector_leaves_the_program_running_and_the_file_readable(record, pressure, tmp_path):
    trace = record(pressure, "without_collector", int(signal.SIGKILL), 500000, status=-signal.SIGKILL)
    assert trace.process.stdout == "done\n"
    assert steps(trace) >= 1000
    assert trace.value("SELECT open FROM spans WHERE name = 'whole run'") == 1
    assert trace.value("SELECT verdict FROM trust") != "good"
    assert "an unknown number lost" in trace.read("report", "trust")
    assert weft("convert", trace.path, tmp_path / "copy.weft").returncode == 0
    for each in trace, Trace(tmp_path / "copy.weft"):
        assert each.tuples("SELECT lost, lost_is_exact FROM trust") == [(0, 0)]
        late_gaps = each.tuples("SELECT lost, reason FROM gaps WHERE start > 5e8")
        assert late_gaps == [(None, "the file is cut short")]


def accounted_for(trace):
    """An end whose beginning was lost is read, but dropped."""
    stalls = trace.value("SELECT count(*) FROM spans WHERE name = '(waiting for Weft)'")
    return written_and_lost(trace) + trace.section("trust")["unmatched_ends"] - 2 * stalls


def test_events_that_the_program_overwrites_are_counted_exactly(record, pressure):
    options = ["--scheduler", "off"]
    whole, trace = (record(pressure, "wipe_events", count, options=options) for count in (0, 7))
    assert whole.value("SELECT count(*) FROM counters") == 40
    assert trace.value("SELECT count(*) FROM counters") == 33
    [(lost, reason)] = trace.tuples("SELECT lost, reason FROM gaps")
    assert reason == "the program overwrote Weft's buffers"
    assert trace.tuples("SELECT lost, lost_is_exact FROM trust") == [(lost, 1)]
    assert accounted_for(trace) == accounted_for(whole)


@pytest.mark.parametrize("seed", range(4))
def test_a_program_that_overwrites_its_buffers_harms_only_its_trace(record, pressure, seed):
    trace = record(pressure, "scribble", seed)
    assert trace.process.stdout == "done\n"
    assert trace.value("SELECT count(*) FROM spans WHERE dur < 0") == 0
    assert trace.value("SELECT verdict FROM trust") != "good"
    assert "trust" in trace.read("report").lower()


def check_cut_short(trace, stderr, cause):
    assert cause in stderr
    assert trace.value("SELECT count(*) FROM counters") > 0
    assert trace.value("SELECT lost FROM trust") > 0
    assert 1000000 <= written_and_lost(trace)


@pytest.mark.parametrize("limit", [100_000, 2_000_000])
def test_a_limit_on_file_size_stops_the_file_and_not_the_program(record, pressure, limit):
    trace = record(
        pressure, "flood", 1000000, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit,) * 2)
    )
    assert trace.process.stdout == "done\n"
    check_cut_short(trace, trace.process.stderr, "ulimit -f")


def record_in_128_megabytes(cgroup, tmp_path, *command):
    procs = cgroup("memory", ("memory.limit_in_bytes", "memory.max"), 128 << 20)
    in_cgroup = ["sh", "-c", f'echo $$ > {procs}; exec "$@"', "sh"]
    path = tmp_path / "t.weft"
    return Trace(path, run(*in_cgroup, WEFT, "record", "-q", "-o", path, "--", *command))


@needs_plain_build
def test_the_buffers_take_a_sixteenth_of_a_memory_limit(cgroup, tmp_path):
    trace = record_in_128_megabytes(cgroup, tmp_path, "grep", "memfd:weft", "/proc/self/maps")
    ranges = [line.split()[0].split("-") for line in trace.process.stdout.splitlines()]
    assert sum(int(end, 16) - int(start, 16) for start, end in ranges) == 8 << 20


@needs_plain_build
@despite_noise
def test_a_program_that_only_fits_without_weft_is_not_killed(cgroup, pressure, tmp_path):
    trace = record_in_128_megabytes(cgroup, tmp_path, pressure, "hoard", 100, 500)
    assert trace.process.stdout == "done\n"
    assert trace.value("SELECT count(*) FROM threads") >= 1


def test_only_weft_is_offered_to_the_kernel_when_memory_runs_out(record):
    script = "until grep -qx 1000 /proc/$PPID/oom_score_adj; do sleep 0.01; done; cat /proc/$$/oom_score_adj"
    assert record("sh", "-c", script).process.stdout == Path("/proc/self/oom_score_adj").read_text()


def test_the_recording_stops_before_the_disk_is_full(pressure, tmp_path):
    unshare = ["unshare", "--mount"] + (["--user", "--map-root-user"] if os.geteuid() != 0 else [])
    (tmp_path / "disk").mkdir()
    mount = "mount -t tmpfs -o size=2m none disk"
    if run(*unshare, "sh", "-c", mount, cwd=tmp_path).returncode != 0:
        pytest.skip("needs a mount namespace")
    afterwards = "echo room > disk/own && cp disk/t.weft ."
    script = f'{mount} && "$0" record -o disk/t.weft -- "$1" flood 1000000 && {afterwards}'
    done = run(*unshare, "sh", "-c", script, WEFT, pressure, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr
    check_cut_short(Trace(tmp_path / "t.weft"), done.stderr, "disk")


def test_a_full_device_is_reported_and_the_status_is_the_programs(pressure):
    done = run(WEFT, "record", "-o", "/dev/full", "--", pressure, "regions", 10)
    assert (done.returncode, done.stdout) == (0, "done\n")
    assert "No space left" in done.stderr
