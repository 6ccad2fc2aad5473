"""The probes' tables, the summary, the log, selections and doctor."""

import json
import os
import re
import signal
import subprocess

import pytest

from conftest import TIMEOUT_S, WEFT, run, weft

LINE = re.compile(r"(\d\d:\d\d:\d\d\.\d{6}) +(\d+) (\S+) +(.*)")
READERS = [("report",), ("log",), ("query", "SELECT count(*) FROM spans")]


@pytest.fixture
def trace(build, record):
    return record(build("every_probe.c", probes="static"), status=3)


def log_lines(trace, *options):
    return [LINE.fullmatch(line).groups() for line in trace.read("log", *options).splitlines()]


def test_notes_read_as_printf_would_have_written_them(trace):
    notes = trace.rows("SELECT * FROM notes")
    assert [note["text"] for note in notes] == trace.process.stdout.splitlines()
    assert re.fullmatch(r"write_notes \(every_probe.c:\d+\)", notes[0]["site"])


def test_counters_and_params_keep_their_values(trace):
    assert trace.tuples("SELECT name, value FROM counters") == [("depth", -3), ("load", 0.25)]
    assert trace.tuples("SELECT * FROM params") == [("W", 64)]


def test_a_phase_begins_where_the_last_ended(trace):
    split, merge = trace.rows("SELECT * FROM phases")
    assert [split[key] for key in ("name", "kind", "operations", "quanta")] == ["split", "partition", 10, 2]
    assert split["start"] == trace.value("SELECT start FROM threads WHERE id = 1")
    assert merge["start"] == split["start"] + split["dur"]
    assert trace.rows("SELECT * FROM phases", "--at", f"{merge['start'] + 1}ns") == [merge]
    assert trace.tuples("SELECT name, start, dur FROM spans WHERE kind = 'phase'") == \
        trace.tuples("SELECT name, start, dur FROM phases")


def test_the_summary_describes_the_run(trace):
    summary = trace.section("summary")
    assert summary["command"].endswith("every_probe")
    assert (summary["exit_status"], summary["processes"], summary["threads"]) == (3, 1, 2)
    assert summary["cpu_time"] == trace.value("SELECT sum(cpu_time) FROM threads")
    [main] = [thread for thread in summary["by_thread"] if thread["id"] == 1]
    assert main["in_calls"] >= 100_000_000
    assert re.search(r"% in usleep from main \(every_probe.c:\d+\)", main["mostly"])


def test_a_program_given_for_its_trace_leads_to_that(tmp_path):
    assert "Did you mean" not in weft("report", "/bin/true", cwd=tmp_path).stderr
    weft("record", "--", "/bin/true", cwd=tmp_path)
    for name in ["/bin/true", "true"]:
        done = weft("report", name, cwd=tmp_path)
        assert done.returncode == 1 and done.stderr.endswith("Did you mean true.weft?\n")


def test_the_summary_names_a_fatal_signal(record):
    trace = record("sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    assert "was killed by SIGTERM" in trace.read("report", "summary")


def test_the_log_words_each_kind_of_event_in_order_of_time(trace):
    lines = log_lines(trace)
    assert [line[0] for line in lines] == sorted(line[0] for line in lines)
    text = "\n".join(f"{name}: {event}" for _, _, name, event in lines)
    assert re.search(".*".join([
        r"^every_probe: thread starts", r"every_probe: plain, 100%\n",
        r"decoder: thread starts: tid \d+ of process \d+, created by thread 1\n",
        r"decoder: decode begins\n", r"decoder: depth = -3\n", r"decoder: load = 0.25\n",
        r"decoder: decode ends after", r"decoder: thread ends\n", r"usleep\(100 ms\) called from main",
        r"write\(3, 128\) called from send_image \(every_probe.c:\d+\)\nevery_probe: write returning 128\n",
        r"open returning ENOENT \(No such file or directory\) for /no/such/file\n",
        r"never ended is still open after", r"thread ends with its process$"]), text, re.DOTALL), text


def test_spans_have_their_calls_arguments(trace):
    assert trace.tuples("SELECT args, result FROM spans WHERE name IN ('write', 'open', 'usleep')") == \
        [("100 ms", 0), ("/dev/null", 3), ("3, 128", 128), ("/no/such/file", -2)]


def test_a_window_of_the_log_begins_with_what_was_open(trace):
    middle = trace.value("SELECT start + dur / 2 FROM spans WHERE name = 'usleep'")
    [(_, _, _, text)] = log_lines(trace, "--at", f"{middle}ns")
    assert text.startswith("usleep has been open since 00:00:")


@pytest.mark.parametrize("threads, ids", [("2", {2}), ("decoder", {2}), ("dec*", {2}), ("1-2", {1, 2}),
                                          (" 1 , decoder,", {1, 2}), ("2 - 9", {2})])
def test_threads_are_chosen_by_id_or_name(trace, threads, ids):
    assert {int(line[1]) for line in log_lines(trace, "--threads", threads)} == ids
    assert {id for id, in trace.tuples("SELECT thread FROM spans", "--threads", threads)} == ids


def test_cpus_choose_the_threads_that_ran_there(record):
    cpu = max(os.sched_getaffinity(0))
    trace = record("sleep", "0.3", preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    assert "nanosleep" in trace.read("log", "--cpus", cpu)
    elsewhere = weft("log", trace.path, "--cpus", cpu + 1)
    assert elsewhere.stdout == ""
    assert "no thread" in elsewhere.stderr


def test_times_are_read_as_people_write_them(trace):
    for text in "50ms", "0.05s", " 50 MS ", "50000µs", "5e7ns", ".05 s", "00:00:00.050000", "0:00.05":
        assert trace.section("summary", "--from", text)["from"] == 50_000_000


def test_a_wrong_option_gets_one_line_that_says_what_is_wrong(trace):
    for options, complaint in [
        (["--from", "5"], "is not a duration"), (["--to", "1,5s"], "is not a duration"),
        (["--from=-1s"], "is not a duration"), (["--at", "1:2:3:4"], "is not a time"),
        (["--from", "2s", "--to", "1s"], "is later than"), (["--at", "1s", "--to", "2s"], "not both"),
        (["--threads", "99"], "no thread has the id '99'"), (["--threads", "x"], "no thread has the name"),
        (["--threads", "2-1"], "runs backwards"), (["--threads", ","], "is empty"),
        (["--ranks", "0"], "has no ranks"), (["--cpus", "fast"], "is not a CPU"),
        (["--rows", "0"], "from 1 up"), (["profil"], "is not a section"),
    ]:
        done = weft("report", trace.path, *options)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), options
        assert complaint in done.stderr


@pytest.mark.parametrize("reader", READERS)
def test_what_is_no_trace_gets_one_line(tmp_path, reader):
    (tmp_path / "empty").touch()
    (tmp_path / "text").write_text("These words are no trace at all.\n")
    for name, complaint in [("missing", "No such file"), ("empty", "is empty"), ("text", "not a Weft trace"),
                            (".", "a directory")]:
        done = weft(reader[0], name, *reader[1:], cwd=tmp_path)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
        assert complaint in done.stderr


@pytest.fixture
def long_trace(build, record):
    return record(build("regions.c", probes="static"), 1, 30_000, options=["-q"])


def test_a_cut_file_gives_what_is_intact_and_says_what_is_missing(long_trace):
    data = long_trace.path.read_bytes()
    long_trace.path.write_bytes(data[:len(data) // 2])
    for command, *args in READERS:
        done = weft(command, long_trace.path, *args)
        assert done.returncode == 0
        assert "is cut short" in done.stderr
    assert 0 < long_trace.value("SELECT count(*) FROM spans WHERE name = 'outer'") < 30_000
    assert long_trace.value("SELECT verdict FROM trust") != "good"


def test_a_damaged_block_costs_only_its_own_events(long_trace):
    events = long_trace.value("SELECT events FROM trust")
    data = bytearray(long_trace.path.read_bytes())
    data[len(data) // 2] ^= 0xff
    long_trace.path.write_bytes(data)
    for command, *args in READERS:
        done = weft(command, long_trace.path, *args)
        assert done.returncode == 0
        assert "is damaged in 1 place" in done.stderr
    lost = long_trace.value("SELECT lost FROM gaps")
    assert 0 < lost <= 8192
    assert long_trace.tuples("SELECT events, lost FROM trust") == [(events - lost, lost)]
    assert f"gap: {lost:,} events lost" in long_trace.read("log")
    assert {row["name"]: row["count"] for row in long_trace.section("profile")["flat"]} == \
        dict(long_trace.tuples("SELECT name, count(*) FROM spans GROUP BY name"))

    early = weft("query", long_trace.path, "SELECT count(*) FROM spans WHERE start < 1000")
    assert early.stderr == "", "a narrow window must not read the rest"


@pytest.mark.parametrize("reader", [("log",), ("query", "--format", "csv", "SELECT * FROM spans")])
def test_a_closed_pipe_ends_a_command_quietly(long_trace, reader):
    with subprocess.Popen([WEFT, reader[0], long_trace.path, *reader[1:]], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, restore_signals=False) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait(TIMEOUT_S) == -signal.SIGPIPE


def test_a_full_disk_under_the_output_is_an_error(long_trace):
    with open("/dev/full", "w") as full:
        done = weft("log", long_trace.path, capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert "No space left" in done.stderr


def test_doctor_records_a_trial_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    done = weft("doctor", "--json", cwd=tmp_path)
    checks = {check["check"]: check for check in json.loads(done.stdout)}
    assert done.returncode == 0
    assert checks["recording"]["status"] == checks["library"]["status"] == "ok"
    assert {"clock", "scheduler", "limits", "debug information", "build"} <= checks.keys()
    assert list(tmp_path.iterdir()) == []


def test_doctor_gives_the_fix_for_a_limit():
    done = run("sh", "-c", 'ulimit -f 1000000; exec "$0" doctor', WEFT)
    assert "Fix: ulimit -f unlimited" in done.stdout


def test_doctor_fails_without_the_library(tmp_path):
    run("cp", WEFT, tmp_path, check=True)
    done = run(tmp_path / "weft", "doctor")
    assert done.returncode == 1
    assert "install Weft again" in done.stdout
