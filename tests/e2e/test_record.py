"""`weft record` as a command: what it leaves untouched, what it writes, and how it fails."""

import fcntl
import os
import signal
import stat
import subprocess
from pathlib import Path

import pytest
from conftest import WEFT, Trace, run, wait_until, weft


def catches(pid, number):
    mask = Path(f"/proc/{pid}/status").read_text().partition("SigCgt:")[2].split()[0]
    return int(mask, 16) >> (number - 1) & 1


def test_streams_and_exit_status_are_the_commands_own(record):
    trace = record("sh", "-c", "cat; echo problem >&2; exit 7", options=["-q"], status=7, input="data\n")
    assert (trace.process.stdout, trace.process.stderr) == ("data\n", "problem\n")


def test_death_by_a_signal_is_passed_on(record):
    record("sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)


def test_the_command_inherits_descriptors_and_signals_as_it_would_alone(tmp_path):
    def start_awkwardly():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    for command in ["ls", "/proc/self/fd"], ["grep", "-E", "^Sig(Ign|Blk|Cgt)", "/proc/self/status"]:
        alone = run(*command, preexec_fn=start_awkwardly)
        traced = weft("record", "-o", tmp_path / "t.weft", "--", *command, preexec_fn=start_awkwardly)
        assert (traced.returncode, traced.stdout) == (0, alone.stdout)


def test_a_signal_to_weft_reaches_the_command(tmp_path):
    script = "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"
    command = [WEFT, "record", "-o", tmp_path / "t.weft", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as recorder:
        recorder.stdout.readline()
        recorder.terminate()
        assert recorder.wait(60) == 9


def test_a_signal_that_comes_before_the_command_has_started_reaches_it(tmp_path):
    """Weft cannot go on until the FIFO has room."""
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    with open(fifo, "r+b", buffering=0) as full:
        full.write(bytes(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ)))
        recorder = subprocess.Popen([WEFT, "record", "-q", "-o", fifo, "--", "sleep", "20"])
        wait_until(lambda: catches(recorder.pid, signal.SIGTERM))
        recorder.terminate()
        reader = open(fifo, "rb")
        reader.read(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ) + 1)
    with recorder, reader:
        reader.read()
        assert recorder.wait(60) == -signal.SIGTERM


def test_a_signal_ends_the_wait_for_a_reader_of_the_trace(tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    command = [WEFT, "record", "-o", fifo, "--", "touch", tmp_path / "ran"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
        wait_until(lambda: catches(recorder.pid, signal.SIGTERM))
        recorder.terminate()
        assert "nobody came to read it" in recorder.communicate(timeout=60)[1]
    assert recorder.returncode != 0 and not (tmp_path / "ran").exists()


def test_a_signal_ends_a_ranks_wait_for_descendants(tmp_path):
    script = "exec 3<&0; (while kill -0 $$ 2>/dev/null; do sleep 0.01; done; echo orphaned; cat <&3) &"
    command = [WEFT, "record", "-q", "--wait", "-o", tmp_path / "job.weft", "--", "sh", "-c", script]
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen(command, env={**os.environ, "PMI_RANK": "0", "PMI_SIZE": "2"}, **pipes) as rank:
        rank.stdout.readline()
        rank.terminate()
        assert rank.wait(30) == 0


def test_the_default_name_never_replaces_a_file(tmp_path):
    (tmp_path / "true.weft").write_text("precious")
    assert "-> true-2.weft" in weft("record", "--", "true", cwd=tmp_path).stderr
    assert (tmp_path / "true.weft").read_text() == "precious"


def test_a_replaced_file_is_readable_by_its_owner_alone(tmp_path):
    path = tmp_path / "t.weft"
    path.write_text("old")
    path.chmod(0o666)
    assert weft("record", "-o", path, "--", "true").returncode == 0
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert Trace(path).value("SELECT name FROM threads") == "true"


def test_a_trace_holds_no_environment_and_no_buffer_contents(record):
    secrets = {**os.environ, "TOKEN": "variable-secret"}
    trace = record("sh", "-c", "cat | cat > copy", env=secrets, input="buffer-secret")
    data = trace.path.read_bytes()
    frames = [b"\x28\xb5\x2f\xfd" + rest for rest in data.split(b"\x28\xb5\x2f\xfd")[1:]]
    data += b"".join(run("zstd", "-dcq", input=frame, text=False).stdout for frame in frames)
    assert b"cat | cat > copy" in data
    assert b"-secret" not in data


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        (["--", "no-such-program"], 127, "command not found"),
        (["--", "./missing"], 127, "No such file"),
        (["--", "/etc/passwd"], 126, "not an executable"),
        (["-o", "missing/t.weft", "--", "touch", "ran"], 1, "cannot write missing/t.weft"),
        (["--buffers", "lots", "--", "touch", "ran"], 2, "not a size"),
        (["--unknown", "--", "touch", "ran"], 2, "--unknown"),
        ([], 2, "name a command"),
    ],
)
def test_a_mistake_gets_one_line_and_runs_nothing(tmp_path, arguments, status, cause):
    done = weft("record", *arguments, cwd=tmp_path)
    assert done.returncode == status
    assert cause in done.stderr and done.stderr.count("\n") == 1
    assert list(tmp_path.iterdir()) == []


def test_a_mistyped_command_leaves_the_old_trace(record):
    trace = record("true")
    assert weft("record", "-o", trace.path, "--", "no-such-program").returncode == 127
    assert trace.value("SELECT name FROM threads") == "true"


@pytest.mark.parametrize("probes, flags", [("shared", []), ("static", []), ("static", ["-static"])])
def test_probes_are_recorded_however_they_are_linked(build, record, probes, flags):
    program = build("regions.c", *flags, probes=probes)
    assert run(program, 2, 10).returncode == 0
    counts = record(program, 2, 50000).tuples(
        "SELECT name, depth, count(*), count(DISTINCT thread), sum(open + cut) FROM spans"
        " WHERE kind = 'region' GROUP BY 1, 2 ORDER BY 1"
    )
    assert counts == [("first", 1, 100000, 2, 0), ("outer", 0, 100000, 2, 0), ("second", 1, 100000, 2, 0)]


def test_disabled_probes_need_no_library(build, record):
    trace = record(build("regions.c", "-DWEFT_DISABLE"), 1, 10)
    assert trace.value("SELECT count(*) FROM spans WHERE kind = 'region'") == 0


@pytest.mark.parametrize("clock", [[], ["--system-clock"]])
def test_time_is_true_on_either_clock(record, clock):
    trace = record("sleep", "0.3", options=clock)
    slept = trace.value("SELECT max(dur) FROM spans")
    assert 299_000_000 < slept <= trace.value("SELECT dur FROM threads")
    assert trace.value("SELECT count(*) FROM spans WHERE dur < 0 OR start < 0") == 0


@pytest.mark.parametrize(
    "options, expected",
    [
        ([], {"main": 1, "fib": 177, "leaf": 89}),
        (["--functions", "l*", "--functions", "main"], {"main": 1, "leaf": 89}),
        (["--skip-functions", "leaf"], {"main": 1, "fib": 177}),
        (["--depth", "3"], {"main": 1, "fib": 3}),
        (["--skip-functions", "fib", "--depth", "2"], {"main": 1, "leaf": 89}),
    ],
)
def test_instrumented_functions_pass_the_filters(build, record, options, expected):
    trace = record(build("functions.c", "-finstrument-functions"), 10, options=options)
    assert trace.process.stdout == "55\n"
    assert (
        dict(trace.tuples("SELECT name, count(*) FROM spans WHERE kind = 'function' GROUP BY 1")) == expected
    )
