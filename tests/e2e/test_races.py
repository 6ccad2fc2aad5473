"""The findings about order, on programs with a planted fault and on their healthy twins."""

import os
import signal
import subprocess

import pytest

from conftest import PROGRAMS, WEFT, Trace, wait_until, weft
from mpi_jobs import LAUNCHERS, MPIS, compile_with, record_job

KINDS = "('deadlock', 'lock-order', 'message-race', 'unordered-access')"


@pytest.fixture(scope="module")
def races(build):
    return build("races.c", "-fopenmp", probes="shared")


def found(trace, *options):
    return trace.rows(f"SELECT * FROM findings WHERE kind IN {KINDS}", *options)


def place(comment):
    lines = (PROGRAMS / "races.c").read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if line.endswith(f"/* {comment} */")]
    return f"(races.c:{number})"


@pytest.mark.parametrize("how", ["plain", "one_mutex", "read_lock", "passing_lock", "other_message"])
def test_an_inversion_that_did_not_strike_is_found_with_its_lines(record, races, how):
    trace = record(races, "inversion", how)
    [finding] = found(trace)
    assert (finding["position"], finding["kind"], finding["subject"]) == (1, "lock-order", "left, right")
    assert finding["text"].count(place("takes the inner")) == 2
    assert finding["text"].count(place("takes the outer")) == 2
    assert "can deadlock" in trace.process.stderr and "nothing to fix" not in trace.process.stderr


@pytest.mark.parametrize("how", ["same_order", "mutex", "rwlock", "try", "timed", "joined", "one_thread",
                                 "semaphore", "barrier", "pipe", "wake", "message", "queue", "remade"])
def test_an_inversion_that_cannot_strike_is_no_finding(record, races, how):
    assert found(record(races, "inversion", how)) == []


@pytest.mark.parametrize("how, is_doubted", [("zeroed", True), ("initialised", False)])
def test_locks_that_may_only_share_an_address_are_doubted(record, races, how, is_doubted):
    [finding] = found(record(races, "heap", how))
    assert finding["kind"] == "lock-order" and ("only by address" in finding["remedy"]) == is_doubted


@pytest.mark.parametrize("seats", [3, 40])
def test_a_circle_of_any_length_is_found_and_one_left_hander_breaks_it(record, races, seats):
    section = record(races, "circle", "plain", seats).section("races")
    assert [hazard["kind"] for hazard in section["hazards"]] == ["lock-order"]
    assert len({step["thread"] for step in section["steps"]}) == len(section["steps"]) == seats
    assert found(record(races, "circle", "ordered", seats)) == []


@pytest.mark.parametrize("how, count", [("both_read", 0), ("one_writes", 0), ("both_write", 1)])
def test_readers_do_not_hold_up_readers(record, races, how, count):
    assert len(found(record(races, "readers", how))) == count


@pytest.mark.parametrize("how", ["plain", "one_mutex", "read_lock", "other_message"])
def test_accesses_that_nothing_orders_are_found_with_both_lines(record, races, how):
    trace = record(races, "accesses", how)
    [finding] = found(trace)
    assert (finding["kind"], finding["subject"], finding["cost"]) == ("unordered-access", "balance", 0)
    assert place("the write") in finding["text"] and place("the read") in finding["text"]
    report = trace.read("report")
    assert "unordered-access" in report and "nothing to fix" not in report + trace.process.stderr


@pytest.mark.parametrize("how", ["only_reads", "mutex", "rwlock", "condition", "semaphore", "barrier",
                                 "joined", "pipe", "wake", "message"])
def test_every_kind_of_synchronisation_orders_accesses(record, races, how):
    assert found(record(races, "accesses", how)) == []


@pytest.mark.parametrize("scenario, racy, healthy", [
    ("accesses", ["one_barrier", 150], ["two_barriers", 150]),
    ("processes", ["before_wait"], ["after_wait"]),
    ("openmp", ["no_barrier"], ["barrier"])])
def test_rounds_processes_and_openmp_order_only_what_they_do(record, races, scenario, racy, healthy):
    assert {finding["kind"] for finding in found(record(races, scenario, *racy))} == {"unordered-access"}
    assert found(record(races, scenario, *healthy)) == []


def test_a_selection_keeps_the_hazards_that_touch_it(record, races):
    trace = record(races, "accesses", "plain")
    [finding] = found(trace)
    main = trace.value("SELECT min(id) FROM threads")
    assert len(found(trace, "--threads", finding["thread"])) == 1
    assert found(trace, "--threads", main) == []


def test_a_damaged_trace_invents_no_race(record, races):
    trace = record(races, "crowded", "plain", 4, options=["-q"])
    assert found(trace) == []
    data = bytearray(trace.path.read_bytes())
    for at in range(len(data) // 8, len(data) * 7 // 8, len(data) // 8):
        data[at] ^= 0xff
    trace.path.write_bytes(data)
    assert trace.value("SELECT count(*) FROM gaps") > 0
    assert found(trace) == []
    assert "Events were lost" in trace.read("report", "races")


@pytest.mark.parametrize("options", [["--calibrate"], ["--ring", "1M"]])
def test_events_that_were_left_out_on_purpose_invent_no_race(record, races, options):
    assert found(record(races, "crowded", "plain", 4, options=["-q", *options])) == []


def test_a_deadlock_is_the_first_finding_with_its_whole_cycle(record, races):
    trace = record(races, "deadlock", "plain", 3, status=-signal.SIGALRM)
    [finding] = found(trace)
    assert (finding["position"], finding["kind"]) == (1, "deadlock") and finding["cost"] > 0
    assert finding["text"].count(place("wants the next")) == finding["text"].count(place("holds one")) == 3
    assert trace.process.stderr.count("Deadlock: ") == 1
    assert trace.value("SELECT count(*) FROM findings WHERE kind = 'lock-contention'") == 0


@pytest.mark.parametrize("how, words", [
    ("join", ["waits for left, held by", "to end"]),
    ("itself", ["waits for left, held by itself"]),
    ("abandoned", ["waits for left, held by", "ended without releasing it"]),
    ("condition", ["waits for left, held by", "waits for changed"]),
    ("processes", ["waits for shared_lock, held by", "in waitpid"])])
def test_a_deadlock_may_pass_through_other_waits(record, races, how, words):
    [finding] = found(record(races, "deadlock", how, options=["--wait"], status=-signal.SIGALRM))
    assert finding["kind"] == "deadlock" and all(part in finding["text"] for part in words)


def test_a_deadlock_is_found_in_a_child_that_was_killed(record, races):
    trace = record("sh", "-c", f"{races} deadlock plain; true")
    assert [finding["kind"] for finding in found(trace)] == ["deadlock"]


@pytest.mark.parametrize("how", ["timed", "slow", "idle"])
def test_a_wait_that_can_still_end_is_no_deadlock(record, races, how):
    trace = record(races, "deadlock", how, status=-signal.SIGALRM)
    assert found(trace) == [] and "Deadlock" not in trace.process.stderr


@pytest.fixture(scope="module", params=MPIS)
def launch(request, tmp_path_factory):
    program = compile_with(request.param, tmp_path_factory.mktemp("races"), "races.c", "-fopenmp")
    return [*LAUNCHERS[request.param], "-n", "3", program]


def test_exactly_the_wildcards_that_had_a_rival_race(launch, tmp_path):
    job = record_job(tmp_path, *launch)
    hazards = {hazard["subject"].split()[2]: hazard for hazard in job.section("races")["hazards"]}
    assert set(hazards) == {"racy_sum", "racy_lines", "racy_requests", "racy_probe", "racy_across_reduce",
                            "racy_master"}
    assert "which went to racy_lines" in hazards["racy_lines"]["evidence"]
    assert "depends on their order" in hazards["racy_sum"]["remedy"]
    assert "probably meant" in hazards["racy_master"]["remedy"]
    last = job.rows("SELECT * FROM findings ORDER BY position DESC LIMIT 1")[0]
    assert last["kind"] == "message-race" and last["subject"].startswith("rank 0: racy_master")


@pytest.fixture
def hanging(launch, tmp_path):
    """Starts a job that hangs, and ends it with the test."""
    if "openmpi" not in launch[0]:
        pytest.skip("its ranks spin while they hang")
    path = tmp_path / "hang.weft"
    started = []

    def start(how):
        started.append(subprocess.Popen([WEFT, "record", "-q", "-o", path, "--", *launch, how],
                                        stderr=subprocess.DEVNULL, start_new_session=True))
        wait_until(lambda: weft("query", path, "SELECT 1").returncode == 0)
        return Trace(path)

    yield start
    os.killpg(started[0].pid, signal.SIGINT)
    try:
        started[0].wait(5)
    except subprocess.TimeoutExpired:
        # Open MPI's mpirun, traced or not, can hang if it is interrupted while a rank is in MPI_Finalize.
        os.killpg(started[0].pid, signal.SIGKILL)
        started[0].wait()


@pytest.mark.parametrize("how, words", [
    ("receives", ["tag 9 from rank 0", "tag 9 from rank 1", "tag 9 from rank 2"]),
    ("sends", ["rank 0 to receive", "rank 1 to receive"]),
    ("lock", ["waits for mailbox, held by rank 0", "tag 9 from rank 0", "tag 9 from rank 1"]),
    ("finalize", ["in MPI_Finalize", "tag 9 from rank 1"]),
    ("openmp", ["tag 9 from rank 0", "tag 9 from rank 1", "tag 9 from rank 2"]),
    ("collective", ["in MPI_Barrier", "from any rank"])])
def test_ranks_that_wait_for_each_other_are_named_while_they_hang(hanging, how, words):
    trace = hanging(how)
    [finding] = wait_until(lambda: found(trace))
    assert finding["kind"] == "deadlock"
    assert finding["subject"].startswith("mailbox" if how == "lock" else "rank ")
    assert all(part in finding["text"] for part in words)


def test_ranks_that_a_slow_one_could_release_are_no_deadlock(hanging):
    trace = hanging("slow")
    wait_until(lambda: trace.value("SELECT count(*) FROM spans WHERE name = 'MPI_Recv' AND dur > 7e8") == 2)
    assert found(trace) == []
