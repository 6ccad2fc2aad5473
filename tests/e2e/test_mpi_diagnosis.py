"""Findings, blame and prediction across ranks: on real and generated jobs, folded, and by a team."""

import json
import os
import shutil
import sys

import pytest

from conftest import BUILD, PROGRAMS, ROOT, WEFT, Trace, despite_noise, run, weft
from mpi_jobs import LAUNCHERS, MPIS

MS = 1_000_000
SMALLEST_BUDGET = {**os.environ, "WEFT_MEMORY": "1M"}

needs_open_mpi = pytest.mark.skipif(not shutil.which("mpicc.openmpi"), reason="no Open MPI")


@pytest.fixture(scope="module")
def lateness(tmp_path_factory):
    """Records a case of lateness.c on two ranks."""
    directory = tmp_path_factory.mktemp("lateness")

    def record_case(case, twin="planted", mpi="openmpi", ranks=2, under=()):
        program, path = directory / mpi, directory / "job.weft"
        if not program.exists():
            done = run(f"mpicc.{mpi}", "-O1", "-g", f"-I{ROOT}/include", PROGRAMS / "mpi" / "lateness.c",
                       f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lweft", "-o", program)
            assert done.returncode == 0, done.stderr
        job = [*LAUNCHERS[mpi], "-n", ranks, *under, program, case, twin]
        done = weft("record", "-q", "-o", path, "--", *job)
        assert (done.returncode == 0) == (case != "killed"), done.stderr
        return Trace(path)

    return record_case


def findings(trace):
    return [row for row in trace.tuples("SELECT kind, subject FROM findings") if row[0] != "oversubscription"]


CASES = [("late-sender", "late-sender", "extra"), ("polled-sender", "late-sender", "extra"),
         ("late-receiver", "late-receiver", "extra"), ("collective-wait", "collective-wait", "extra"),
         ("load-imbalance", "load-imbalance", "solve")]


@needs_open_mpi
@despite_noise
@pytest.mark.parametrize("case, kind, region", CASES)
def test_a_planted_delay_is_blamed_on_its_rank_and_region(lateness, case, kind, region):
    assert findings(lateness(case)) == [(kind, f"rank 1: {region}")]


@needs_open_mpi
@despite_noise
@pytest.mark.parametrize("case", [case for case, _, _ in CASES])
def test_a_healthy_twin_raises_nothing(lateness, case):
    assert findings(lateness(case, "healthy")) == []


@needs_open_mpi
@despite_noise
def test_ranks_that_share_cores_are_not_taken_for_unbalanced(lateness):
    assert findings(lateness("load-imbalance", "healthy", ranks=6)) == []


@despite_noise
@pytest.mark.parametrize("mpi", MPIS)
def test_polling_is_waiting_and_the_launcher_takes_no_blame(lateness, mpi):
    trace = lateness("late-sender", mpi=mpi)
    waits = trace.tuples("SELECT count(*) FROM waits w JOIN threads t ON t.id = w.thread "
                         "JOIN threads r ON r.id = w.released_by "
                         "WHERE kind = 'message' AND t.rank = 0 AND r.rank = 1 AND w.dur > 5000000")
    assert waits == [(10,)]
    work = {row["thread"]: row["work"] for row in trace.section("findings")["threads"]}
    assert 90 * MS < work["rank 0"] < 130 * MS and 290 * MS < work["rank 1"] < 330 * MS
    blamed = [row["thread"] for row in trace.section("waits")["threads"]]
    assert blamed[0] == "rank 1" and set(blamed) <= {"rank 0", "rank 1"}
    assert trace.section("path")["places"][0]["name"] == "extra"
    answer = json.loads(trace.read("predict", "--faster", "extra=inf", "--json"))
    assert 120 * MS < answer["measured"] - answer["predicted"] < 0.8 * answer["measured"]


@pytest.mark.parametrize("mpi", MPIS)
def test_a_killed_job_is_said_to_be_and_its_loose_ends_are_listed(lateness, mpi):
    section = lateness("killed", mpi=mpi).section("mpi")
    assert any("Ranks 0-1 did not finish MPI_Finalize" in line for line in section["text"])
    assert [(row["rank"], row["call"], row["what"], row["tag"]) for row in section["unfinished"]] == [
        (0, "MPI_Recv", "waiting for rank 1", 8), (1, "MPI_Send", "never received by rank 0", 7)]


@needs_open_mpi
@despite_noise
def test_polls_are_a_cost_where_they_set_the_pace_and_not_where_they_wait(lateness):
    def polls_and_most_added(case, ranks):
        trust = lateness(case, ranks=ranks, under=["env", "OMPI_MCA_mpi_yield_when_idle=0"]).section("trust")
        polls = max(row["polls"] for row in trust["cost_by_thread"])
        return polls, trust["measured_time"] - trust["corrected_low"] - trust["collector_cpu_time"]

    polls, added = polls_and_most_added("busy-polls", 1)
    assert polls > MS and added > 2 * polls
    polls, added = polls_and_most_added("polled-sender", 2)
    assert polls > MS and added < 2 * polls


def generate(path, *arguments):
    """Gives a trace of bench/workloads/halo_job.c, with its true totals."""
    done = run(BUILD / "bench" / "halo_job", path, *arguments)
    assert done.returncode == 0, done.stderr
    trace = Trace(path)
    trace.truth = json.loads(done.stdout)
    return trace


@pytest.fixture(scope="module")
def halo(tmp_path_factory):
    """144 ranks are more than one batch of a team's jobs. Rank 77 is slow."""
    return generate(tmp_path_factory.mktemp("halo") / "halo.weft", 12, 12, 150, 77)


def folded(trace, *args):
    done = weft(args[0], trace.path, *args[1:], env=SMALLEST_BUDGET)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_totals_are_exact(halo):
    section = halo.section("mpi")
    assert {key: section[key] for key in halo.truth} == halo.truth
    caused = sum(row["caused"] for row in section["ranks"])
    assert caused == section["late_sender"] + section["collective_wait"]
    rows = halo.tuples("SELECT count(*), sum(bytes), min(recv_time > send_time), min(exact) FROM messages")
    assert rows == [(halo.truth["messages"], halo.truth["bytes"], 1, 1)]


def test_windows_add_up_to_the_whole(halo):
    parts = [halo.section("mpi", "--to", "20ms"), halo.section("mpi", "--from", "20ms")]
    assert {key: sum(part[key] for part in parts) for key in halo.truth} == halo.truth


def test_the_slow_rank_is_blamed_and_not_the_neighbours_that_pass_its_delay_on(halo):
    assert {subject for _, subject in findings(halo)} == {"rank 77: compute"}
    assert halo.section("path")["stretches"][0]["thread"] == "rank 77"


@needs_open_mpi
@despite_noise
def test_many_small_messages_are_a_finding_of_their_own(lateness):
    assert findings(lateness("small-messages")) == [("small-messages", "chatter")]


@needs_open_mpi
def test_a_rank_that_has_no_cpu_is_not_moving_messages(lateness):
    """Two pairs of ranks take turns on one CPU, and the critical path goes through one pair."""
    trace = lateness("small-messages", ranks=4, under=["taskset", "-c", min(os.sched_getaffinity(0))])
    if trace.value("SELECT max(coarse) IS NOT 0 FROM states"):
        pytest.skip("the scheduler's events are not allowed")
    parts = {row["what"]: row["time"] for row in trace.section("path")["parts"]}
    running = trace.value("SELECT sum(dur) FROM states WHERE state = 'running' "
                          "AND start > (SELECT min(start) FROM spans WHERE name = 'chatter') "
                          "AND start < (SELECT max(start + dur) FROM spans WHERE name = 'chatter') "
                          "AND thread IN (SELECT id FROM threads WHERE rank IS NOT NULL)")
    assert 0 < parts["moving MPI's messages"] < 0.7 * running


def test_an_even_job_raises_nothing(tmp_path):
    assert findings(generate(tmp_path / "even.weft", 4, 4, 200)) == []


def test_a_prediction_is_the_time_of_the_job_without_its_slow_rank(halo, tmp_path):
    even = generate(tmp_path / "even.weft", 12, 12, 150).section("summary")["duration"]
    question = ["predict", "--faster", "compute=1.5", "--ranks", "77", "--json"]
    assert json.loads(halo.read(*question))["predicted"] == pytest.approx(even, rel=0.01)
    assert folded(halo, *question)["predicted"] == pytest.approx(even, rel=0.06)


def test_a_corrected_trace_is_shorter_and_no_message_arrives_before_it_was_sent(halo):
    sql = "SELECT count(*), min(recv_time >= send_time), max(recv_time) FROM messages"
    [(count, is_causal, last_ns)] = halo.tuples(sql, "--corrected")
    assert (count, is_causal) == (halo.truth["messages"], 1) and last_ns < halo.tuples(sql)[0][2]


def test_a_folded_graph_says_so_and_changes_no_total_or_table(halo):
    whole = json.loads(halo.read("report", "--json"))
    report = folded(halo, "report", "--json")
    assert (whole["waits"]["folded"], report["waits"]["folded"]) == (0, 1)
    assert any("too many waits to follow each" in line for line in report["findings"]["text"])
    assert report["mpi"] == whole["mpi"]
    assert [report["waits"][key] for key in ("count", "wait_time")] == [
        whole["waits"][key] for key in ("count", "wait_time")]
    assert {row["subject"] for row in report["findings"]["findings"]} == {"rank 77: compute"}
    shares = {row["use"]: row["share"] for row in report["findings"]["cores"]}
    assert shares["useful work"] == pytest.approx(whole["findings"]["cores"][0]["share"], abs=0.01)
    sql = "SELECT thread, start, dur, kind, released_by, released_at FROM waits ORDER BY 1, 2"
    assert folded(halo, "query", "--format", "json", sql) == halo.rows(sql)


PING_PONG = """
import os, threading
there, back = os.pipe(), os.pipe()
def play(inward, outward):
    for _ in range(3000):
        os.write(outward[1], os.read(inward[0], 1))
threading.Thread(target=play, args=(there, back)).start()
os.write(there[1], b"x")
play(back, there)
"""


def test_the_waits_of_threads_are_folded_too(record):
    trace = record(sys.executable, "-c", PING_PONG, options=["-q"])
    whole = json.loads(trace.read("report", "waits", "--json"))
    report = folded(trace, "report", "waits", "--json")
    assert report["waits"]["folded"] == 1
    assert [report["waits"][key] for key in ("count", "wait_time")] == [
        whole["waits"][key] for key in ("count", "wait_time")]
    blamed = sum(value for key, value in report["waits"].items() if key.startswith("blamed_on"))
    assert blamed == pytest.approx(report["waits"]["wait_time"], rel=0.02)
    for sql in ("SELECT count(DISTINCT id) n, sum(dur) ns FROM waits",
                "SELECT id, contended, wait_time FROM locks ORDER BY id"):
        assert folded(trace, "query", "--format", "json", sql) == trace.rows(sql)


def test_a_budget_that_is_no_size_is_refused(halo):
    done = weft("report", halo.path, env={**os.environ, "WEFT_MEMORY": "plenty"})
    assert done.returncode == 2 and "WEFT_MEMORY takes a size" in done.stderr


def by_team(mpi, size, *args, env=os.environ):
    """MPI leaks, which a sanitizer would put down to Weft."""
    return run(*LAUNCHERS[mpi], "-n", size, WEFT, *args, env={**env, "ASAN_OPTIONS": "detect_leaks=0"})


@pytest.mark.parametrize("mpi", MPIS)
@pytest.mark.parametrize("env, options", [(os.environ, ["--json"]), (SMALLEST_BUDGET, ["--from", "5ms"])],
                         ids=["whole", "folded"])
def test_a_team_gives_the_output_of_one_process(halo, mpi, env, options):
    done = by_team(mpi, 3, "report", halo.path, *options, env=env)
    assert done.returncode == 0, done.stderr
    assert done.stdout == weft("report", halo.path, *options, env=env).stdout


@needs_open_mpi
def test_a_team_says_an_error_once(halo):
    done = by_team("openmpi", 2, "report", halo.path, "nonsense")
    assert done.returncode == 2 and done.stderr.count("is not a section") == 1


def test_a_missing_library_is_named_and_can_be_done_without(halo):
    launched = {**os.environ, "PMI_SIZE": "2"}
    done = weft("report", halo.path, "mpi", env={**launched, "WEFT_MPI": "libnothing.so"})
    assert done.returncode == 1 and "libnothing.so" in done.stderr and "WEFT_MPI" in done.stderr
    alone = weft("report", halo.path, "mpi", env={**launched, "WEFT_MPI": "none"})
    assert alone.stdout == halo.read("report", "mpi")
