"""A replay repeats the recorded order of threads and processes, or says where it could not."""

import os
import random
import re
import select
import signal
import subprocess

import pytest
from conftest import TIMEOUT_S, WEFT, Trace, despite_noise, needs_plain_build, wait_until, weft
from live import descendants_of, name_and_state, place
from replays import assert_repeats, assert_varies, difference, replay

SOURCE = "replay_orders.c"


@pytest.fixture
def orders(build):
    return build(SOURCE)


@pytest.fixture
def record(record):
    return lambda *command, options=(), **more: record(*command, options=["-q", *options], **more)


def with_variables(**variables):
    return {**os.environ, **variables}


@pytest.mark.parametrize("program", ["queue", "reduce", "every-kind", "processes", "leave"])
def test_output_that_depends_on_order_comes_again(record, orders, program):
    trace = record(orders, program)
    assert_varies(trace, orders, program)
    assert_repeats(trace, orders, program)


def test_a_thread_that_had_not_started_by_the_exit_is_held_back(record, orders):
    done = replay(record(orders, "hurry"), orders, "hurry", env=with_variables(LINGER="1"))
    assert done.returncode == 0 and "with no difference" in done.stderr, done.stderr


def test_the_processes_of_a_script_are_told_apart(record, orders):
    script = f"{orders} queue > a & {orders} reduce > b & {orders} queue 100 | cat; wait; cat a b"
    assert_repeats(record("sh", "-c", script), "sh", "-c", script)


def test_a_rebuild_without_optimising_and_with_logging_replays(record, build, orders):
    trace = record(orders, "every-kind")
    assert_repeats(trace, build(SOURCE, "-O0", "-DLOGGING"), "every-kind", count=2)


@despite_noise
def test_timed_waits_of_cxx_end_as_recorded_at_any_speed(record, build):
    """A recording in which a wait is woken right at its deadline cannot be repeated exactly."""
    program = build("replay_library.cpp", "-std=c++17")
    trace = record(program, 100)
    assert_repeats(trace, program, 100, count=2)
    assert_repeats(trace, program, 3000, count=1)
    assert_repeats(record(program, 3000), program, 0, count=1)


@needs_plain_build
def test_an_allocators_locks_are_not_compared(record, orders):
    trace = record(orders, "queue", env=with_variables(LD_PRELOAD="libjemalloc.so.2"))
    assert trace.value("select count(*) from locks") > 1
    assert_repeats(trace, orders, "queue", count=1)
    assert_repeats(trace, orders, "queue", count=2, env=with_variables(LD_PRELOAD="libjemalloc.so.2"))


def test_a_replay_can_be_recorded_with_more_probes_and_replayed_in_turn(record, build, orders, tmp_path):
    trace = record(orders, "every-kind")
    done = replay(trace, build(SOURCE, "-finstrument-functions"), "every-kind", options=["-o", "detail.weft"])
    assert (done.returncode, done.stdout) == (0, trace.process.stdout), done.stderr
    detail = Trace(tmp_path / "detail.weft", done)
    assert detail.value("select count(*) from spans where kind = 'function' and name = 'every_kind'") == 4
    holders = """select thread from holds join locks on locks.id = lock
                 where name = 'first_lock' order by start"""
    assert detail.tuples(holders) == trace.tuples(holders) != []
    assert_repeats(detail, orders, "every-kind", count=1)


def test_pigz_replays(record, tmp_path):
    (tmp_path / "input").write_text(random.Random(1).randbytes(1_500_000).hex())
    command = ["sh", "-c", "pigz -1 -p4 -b32 < input | cksum"]
    assert_repeats(record(*command), *command, count=3)


@despite_noise
def test_sysbench_threads_replays(record):
    command = "sysbench threads --threads=4 --events=200 --time=0 --thread-yields=20 run".split()
    done = replay(record(*command), *command)
    assert done.returncode == 0 and "with no difference" in done.stderr, done.stderr


@pytest.mark.parametrize("turn, replayed", [
    ("call", f"pthread_rwlock_rdlock in swerve ({place(SOURCE, 'another call')})"),
    ("object", f"pthread_mutex_lock on another object in swerve ({place(SOURCE, 'another object')})"),
    ("return", "the thread ends"),
    ("exit", "the process exits"),
    ("crash", "the thread crashes"),
])
def test_a_departure_is_told_with_both_source_lines(record, orders, turn, replayed):
    done = replay(record(orders, "swerve"), orders, "swerve", env=with_variables(TURN=turn))
    sides = difference(done)
    assert sides[0] == f"pthread_mutex_lock on first_lock in swerve ({place(SOURCE, 'as recorded')})"
    assert sides[1].startswith(replayed)
    assert f"last that agreed: pthread_mutex_lock on first_lock in swerve ({place(SOURCE, 'the same')})" \
        in done.stderr


def test_a_step_past_the_last_is_a_departure(record, orders):
    done = replay(record(orders, "swerve"), orders, "swerve", env=with_variables(TURN="more"))
    signals = f"pthread_cond_signal in swerve ({place(SOURCE, 'one more')})"
    assert difference(done) == ["the thread ends", signals]


def test_another_exit_status_is_a_departure(record, orders):
    trace = record(orders, "queue", env=with_variables(STATUS="3"), status=3)
    assert_repeats(trace, orders, "queue", count=1, env=with_variables(STATUS="3"))
    assert difference(replay(trace, orders, "queue")) == ["the command exits with status 3",
                                                          "the command exits with status 0"]


def test_another_program_is_a_departure(record, orders):
    assert difference(replay(record(orders, "queue"), "true"))[0].startswith("pthread_create in run_threads")


def test_a_thread_that_spins_instead_of_taking_its_turn_does_not_hang_the_replay(record, orders):
    done = replay(record(orders, "swerve"), orders, "swerve", options=["--patience", "300ms"],
                  env=with_variables(TURN="spin"))
    recorded, replayed = difference(done)
    assert place(SOURCE, "the same") in recorded and replayed.startswith("nothing for")


def test_a_program_that_stalls_with_no_thread_at_a_gate_does_not_hang_the_replay(record):
    done = replay(record("sleep", 0), "sleep", 1000, options=["--patience", "200ms"])
    assert difference(done)[1].startswith("nothing for")


def test_a_server_replays_up_to_the_signal_that_it_handled_and_then_tidies_up(orders, tmp_path):
    path = tmp_path / "served.weft"
    with subprocess.Popen([WEFT, "record", "-q", "-o", path, "--", orders, "serve"], text=True,
                          stdout=subprocess.PIPE) as recording:
        idle = recording.stdout.readline()
        recording.terminate()
        assert recording.wait(TIMEOUT_S) == 0
    done = weft("replay", path, "--", orders, "serve")
    assert done.returncode == 0 and done.stdout.startswith(idle) and done.stdout != idle, done.stderr
    assert "not replayed: what the program did after SIGTERM" in done.stderr


def test_options_after_the_command_are_its_own(record, tmp_path):
    done = weft("replay", record("echo").path, "-q", "echo", "-o", "precious", cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("-o precious\n", "") and not (tmp_path / "precious").exists()


def test_a_deadlock_comes_again_unless_the_program_is_mended(record, orders):
    trace = record(orders, "deadlock", 1, status=-signal.SIGALRM)
    done = replay(trace, orders, "deadlock", 1000)
    assert done.returncode == -signal.SIGALRM
    line = place(SOURCE, "deadlocks")
    for lock in "first_lock", "second_lock":
        assert f"waits at pthread_mutex_lock on {lock} in deadlock ({line})" in done.stderr
    mended = replay(trace, orders, "deadlock", 1000, env=with_variables(MENDED="1"))
    assert difference(mended) == [f"pthread_mutex_lock on second_lock in deadlock ({line}) deadlocks",
                                  "it returns"]


def test_until_stops_every_thread_at_that_point(record, orders):
    trace = record(orders, "ticks", 20)
    starts = [start for start, in trace.tuples("select start from holds order by start")]
    done = replay(trace, orders, "ticks", 20, options=["--until", f"{(starts[16] + starts[17]) // 2}ns"])
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == trace.process.stdout.splitlines()[:17]
    assert "has stopped at" in done.stderr and len(re.findall(r"tid \d+", done.stderr)) == 3


def start_replay(trace, *words):
    return subprocess.Popen([WEFT, "replay", trace.path, *words], text=True, stdout=subprocess.PIPE,
                            stderr=subprocess.PIPE)


def test_hold_leaves_the_program_standing_until_weft_is_ended(record, orders):
    with start_replay(record(orders, "ticks", 20), "--until", "100ms", "--hold", "--", orders, "ticks",
                      "20") as process:
        assert any("stands still" in line for line in process.stderr)
        [pid] = [pid for pid in descendants_of(process.pid) if name_and_state(pid)[0] == orders.name]
        wait_until(lambda: name_and_state(pid)[1] == "T")
        process.terminate()
        assert process.wait(TIMEOUT_S) == 0
    assert name_and_state(pid)[1] == "X"


def test_the_program_runs_on_if_weft_is_killed(record, orders):
    trace = record(orders, "ticks", 40)
    with start_replay(trace, "--until", "300ms", "--", orders, "ticks", "40") as process:
        process.stdout.readline()
        process.kill()
        # Weft stays a zombie meanwhile, as it does under a caller that reads the output to its end first.
        closing = select.poll()
        closing.register(process.stdout, select.POLLHUP)
        assert closing.poll(TIMEOUT_S * 1000)
        assert len(process.stdout.readlines()) == 80


def debug(trace, *command, orders, options=(), **run_options):
    done = replay(trace, *command, options=["--gdb", *options], input="\n".join([*orders, ""]), **run_options)
    return done.stdout + done.stderr


def test_each_run_in_gdb_replays(record, orders):
    trace = record(orders, "every-kind")
    said = debug(trace, orders, "every-kind", orders=["run", "tbreak every_kind", "run", "continue"])
    assert said.count(trace.process.stdout) == 2 and "departed" not in said, said


def test_time_at_a_breakpoint_is_no_stall(record, orders):
    trace = record(orders, "every-kind")
    said = debug(trace, orders, "every-kind", options=["--patience", "1s"],
                 orders=["break dawdle", "ignore 1 50", "run", "shell sleep 1.5", "delete", "continue"])
    assert trace.process.stdout in said and "departed" not in said, said


def test_gdb_stops_in_the_thread_that_departs(record, orders):
    said = debug(record(orders, "swerve"), orders, "swerve", orders=["run", "backtrace", "continue"],
                 env=with_variables(TURN="call"))
    assert re.search(rf"SIGTRAP.*#\d+ .* swerve .*?{place(SOURCE, 'another call')}.*exited normally", said,
                     re.S), said


def test_gdb_stops_at_until(record, orders):
    trace = record(orders, "ticks", 20)
    said = debug(trace, orders, "ticks", 20, options=["--until", "100ms"], orders=["run", "continue"])
    before, _, after = said.partition("SIGTRAP")
    assert "0:19" not in before and "0:19" in after and "exited normally" in after, said


@pytest.mark.parametrize("options, reason", [
    (["--duration", "50ms"], "--duration"),
    (["--delay", "50ms"], "no events were kept"),
])
def test_a_recording_of_a_part_is_refused_with_the_reason(record, orders, options, reason):
    done = replay(record(orders, "ticks", 20, options=options), "echo", "ran")
    assert (done.returncode, done.stdout) == (1, "")
    assert "cannot be replayed" in done.stderr and reason in done.stderr


@pytest.mark.parametrize("harm", ["truncated", "damaged", "--from", "--to", "json"])
def test_a_trace_that_lacks_something_is_refused(record, orders, tmp_path, harm):
    whole = record(orders, "ticks", 20)
    data = whole.path.read_bytes()
    harmed = Trace(tmp_path / ("harmed.json" if harm == "json" else "harmed.weft"))
    if harm in ("--from", "--to", "json"):
        whole.read("convert", harmed.path, *[harm, "100ms"] * (harm != "json"))
    else:
        half = len(data) // 2
        harmed.path.write_bytes(data[:half] + (bytes(400) + data[half + 400:]) * (harm == "damaged"))
    done = replay(harmed, "echo", "ran")
    assert (done.returncode, done.stdout) == (1, "") and "cannot be replayed" in done.stderr, done.stderr


@pytest.mark.parametrize("words, message", [
    ([], "name a trace and the command"),
    (["--until", "1h", "--", "true"], "past the end"),
    (["--until", "5", "--", "true"], "not a duration"),
    (["-o", "trace1.weft", "--", "true"], "would replace the trace"),
    (["--gdb", "--hold", "--", "true"], "--gdb or --hold"),
])
def test_wrong_usage_is_explained(record, tmp_path, words, message):
    done = weft("replay", record("true").path, *words, cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr, done.stderr


def hunt(tmp_path, *words, **options):
    done = weft("record", "-q", "-o", "found.weft", *words, cwd=tmp_path, **options)
    return Trace(tmp_path / "found.weft", done)


def test_shaking_catches_a_rare_bug_which_then_replays_every_time(orders, tmp_path):
    trace = hunt(tmp_path, "--until-fail", 1000, "--shake", "--", orders, "rare-bug")
    assert trace.process.returncode == -signal.SIGSEGV, trace.process.stderr
    assert f"to see it again: weft replay found.weft -- {orders} rare-bug" in trace.process.stderr
    for _ in range(10):
        done = replay(trace, orders, "rare-bug")
        assert done.returncode == -signal.SIGSEGV and "with no difference" in done.stderr, done.stderr


def test_a_seed_gives_the_same_delays(record, orders):
    def delays(seed):
        trace = record(orders, "reduce", 30, options=["--shake", "--seed", seed])
        return trace.tuples("select thread, args from spans where name = 'weft shake' order by thread, start")

    assert delays(7) == delays(7) != delays(8)


def test_until_fail_keeps_the_first_failing_run_and_rewinds_its_input(tmp_path):
    (tmp_path / "input").write_text("line\n")
    with open(tmp_path / "input") as file:
        trace = hunt(tmp_path, "--until-fail", 9, "--", "sh", "-c",
                     "cat >> seen; [ $(wc -l < seen) -lt 3 ] || exit 7", stdin=file)
    assert trace.process.returncode == 7 and "run 3 failed" in trace.process.stderr
    assert (tmp_path / "seen").read_text() == "line\n" * 3
    assert "status 7" in trace.read("report", "summary")


def test_until_fail_keeps_nothing_if_all_runs_pass(tmp_path):
    done = weft("record", "--until-fail", 3, "--", "echo", "ran", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "ran\n" * 3) and "3 runs passed" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_run_that_hangs_counts_as_failed_and_replays(orders, tmp_path):
    trace = hunt(tmp_path, "--until-fail", 3, "--hang-after", "1s", "--", orders, "deadlock", 1000)
    assert trace.process.returncode == -signal.SIGTERM and "counts as hung" in trace.process.stderr
    done = replay(trace, orders, "deadlock", 1000)
    assert done.returncode == -signal.SIGTERM and done.stderr.count(place(SOURCE, "deadlocks")) == 2


def test_only_a_run_that_fails_replaces_an_earlier_trace(tmp_path):
    (tmp_path / "found.weft").write_text("earlier")
    hunt(tmp_path, "--until-fail", 2, "--", "true")
    assert (tmp_path / "found.weft").read_text() == "earlier"
    trace = hunt(tmp_path, "--until-fail", 2, "--", "false")
    assert "status 1" in trace.read("report", "summary")
    assert "weft replay found.weft -- false" in trace.process.stderr
    assert list(tmp_path.iterdir()) == [trace.path]


def test_a_hung_run_that_ignores_sigterm_is_killed_with_its_children(tmp_path):
    """A child that lived on would keep the output open."""
    trace = hunt(tmp_path, "--until-fail", 2, "--hang-after", "500ms", "--", "sh", "-c",
                 "trap '' TERM; sleep 1000; sleep 1000")
    assert trace.process.returncode == -signal.SIGKILL


def test_a_run_that_crashed_is_not_called_healthy(tmp_path):
    done = weft("record", "--", "sh", "-c", "kill -SEGV $$", cwd=tmp_path)
    assert "SIGSEGV" in done.stderr and "nothing to fix" not in done.stderr
