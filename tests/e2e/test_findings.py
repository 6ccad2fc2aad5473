"""The diagnosis, against programs with a planted fault and their healthy twins."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
from conftest import ROOT, despite_noise, run

CPUS = sorted(os.sched_getaffinity(0))[:2]
pytestmark = [
    despite_noise,
    pytest.mark.skipif(len(CPUS) < 2, reason="the corpus needs two cores"),
]

CORPUS = [
    ("contention", "mutex", "lock-contention", "cache_lock"),
    ("contention", "crowd", "lock-contention", "cache_lock"),
    ("contention", "decoy", "lock-contention", "cache_lock"),
    ("contention", "rwlock", "lock-contention", "index_lock"),
    ("contention", "spinlock", "lock-contention", "table_spin"),
    ("contention", "sleeper", "lock-contention", "log_lock"),
    ("contention", "link", "lock-contention", "log_lock"),
    ("contention", "inboxes", "lock-contention", "log_lock"),
    ("contention", "processes", "lock-contention", "shared_lock"),
    ("phases", "start", "serial-section", "load_config"),
    ("phases", "end", "serial-section", "write_results"),
    ("phases", "reduce", "serial-section", "reduce"),
    ("phases", "dispatcher", "serial-section", "plan"),
    ("phases", "joined", "serial-section", "search"),
    ("phases", "awaited", "serial-section", "answer"),
    ("phases", "script", "serial-section", "compile"),
    ("phases", "pool", "load-imbalance", "render"),
    ("phases", "join", "load-imbalance", "right"),
    ("phases", "crowd", "load-imbalance", "trace_rays"),
    ("phases", "barrier", "load-imbalance", "relax"),
    ("phases", "moving", "load-imbalance", "relax"),
    ("phases", "children", "load-imbalance", "compile"),
    ("stages", "producer", "pipeline-bottleneck", "decode"),
    ("stages", "middle", "pipeline-bottleneck", "filter"),
    ("stages", "consumer", "pipeline-bottleneck", "filter"),
    ("stages", "pipes", "pipeline-bottleneck", "encode"),
    ("stages", "writes", "small-io", "data.bin"),
    ("stages", "reads", "small-io", "data.bin"),
    ("contention", "semaphore", "lock-contention", "door"),
]

# These twins have more busy threads than cores, and the scheduler's findings rightly say so.
CROWDED = {"crowd", "middle", "pipes"}
# On a busy machine, other programs can chase any thread from core to core.
FINDINGS = "select * from findings where kind != 'migration-thrash'"


def on_two_cores():
    os.sched_setaffinity(0, CPUS)


@pytest.fixture
def corpus(build, record):
    def record_mode(program, mode, variant="planted", options=()):
        path = build(f"corpus/{program}.c", probes="shared")
        return record(path, mode, variant, options=options, preexec_fn=on_two_cores)

    return record_mode


def shares(trace, *options):
    return {row["use"]: row["share"] for row in trace.section("findings", *options)["cores"]}


@pytest.mark.parametrize("program, mode, kind, subject", CORPUS)
def test_the_planted_cause_is_the_first_finding(corpus, program, mode, kind, subject):
    trace = corpus(program, mode)
    found = trace.rows(FINDINGS)
    assert found, trace.read("report", "findings")
    assert (found[0]["kind"], os.path.basename(found[0]["subject"])) == (kind, subject)
    assert 0 < found[0]["predicted"] < trace.value("select measured_time from trust")


@pytest.mark.parametrize("program, mode", [row[:2] for row in CORPUS])
def test_a_healthy_twin_raises_no_finding(corpus, program, mode):
    trace = corpus(program, mode, "healthy")
    kinds = {row["kind"] for row in trace.rows(FINDINGS)}
    assert kinds <= ({"oversubscription"} if mode in CROWDED else set()), trace.read("report", "findings")


@pytest.mark.parametrize("variant", ["planted", "healthy"])
def test_an_idle_pool_is_no_problem_whether_another_thread_works_or_sleeps(corpus, variant):
    assert corpus("phases", "idle", variant).rows(FINDINGS) == []


def test_time_blocked_outside_any_traced_call_is_not_work(corpus):
    assert corpus("phases", "hidden").rows(FINDINGS) == []


def test_a_lock_built_on_a_futex_is_found_and_its_healthy_twin_is_not(corpus):
    assert corpus("contention", "futex", "healthy").rows(FINDINGS) == []
    trace = corpus("contention", "futex")
    found = trace.rows(FINDINGS)
    if not found and shares(trace).get("waiting for a CPU", 0) > 0.6:
        pytest.skip("the program got less than one core, so its threads seldom met at the lock")
    assert [(row["kind"], row["subject"]) for row in found[:1]] == [("lock-contention", "queue_word")]


DISGUISED = [
    ("random", "lock-contention", "the lock of rand and random"),
    ("stream", "lock-contention", "the lock of a stdio stream"),
    ("try", "lock-contention", "table_lock"),
    ("yield", "busy-waiting", "sched_yield"),
    ("steps", "fine-grain", "step (disguised.c:"),
    ("threads", "fine-grain", "run_team (harness.h:"),
]


@pytest.mark.parametrize("mode, kind, subject", DISGUISED)
def test_cores_that_are_busy_with_overhead_raise_a_finding(corpus, mode, kind, subject):
    assert corpus("disguised", mode, "healthy").rows(FINDINGS) == []
    trace = corpus("disguised", mode)
    if kind != "fine-grain" and trace.value("select count(*) from samples") == 0:
        pytest.skip("needs stack samples")
    if shares(trace).get("waiting for a CPU", 0) > 0.4:
        pytest.skip("the program got about one core, so its threads seldom met")
    found = trace.rows(FINDINGS)
    assert found, trace.read("report", "findings", "profile")
    assert found[0]["kind"] == kind and found[0]["subject"].startswith(subject)


def test_yielding_has_its_time_in_the_kernel_though_that_is_not_sampled(corpus):
    trace = corpus("disguised", "yield", options=["--scheduler", "own"])
    if trace.value("select count(*) from samples") == 0 or shares(trace).get("waiting for a CPU", 0) > 0.15:
        pytest.skip("needs stack samples and two free cores")
    [found] = [row for row in trace.rows(FINDINGS) if row["kind"] == "busy-waiting"]
    assert 35 < int(re.search(r"(\d+)% of the CPU time", found["evidence"])[1]) < 65


def test_small_writes_of_several_threads_are_not_put_down_to_one(record):
    copy = "dd if=/dev/zero of=/dev/null bs=1 count=100000"
    for script, is_shared in [(copy, False), (f"{copy} & {copy}; wait", True)]:
        told = record("sh", "-c", script).tuples("select evidence from findings where kind = 'small-io'")
        assert {"with other threads" in text for text, in told} == {is_shared}


def test_workers_that_queue_to_wait_for_work_are_idle(corpus):
    assert shares(corpus("contention", "link", "healthy")).get("locks", 0) < 0.1


def test_the_lock_that_an_idle_pool_of_python_waits_behind_is_not_accused(record):
    script = ("import concurrent.futures, time\n"
              "with concurrent.futures.ProcessPoolExecutor(2) as pool:\n"
              "    for _ in range(40): pool.submit(sum, range(50000)); time.sleep(0.01)")
    trace = record(sys.executable, "-c", script, preexec_fn=on_two_cores)
    assert trace.value("select count(*) from waits where kind = 'semaphore'") > 20
    assert "lock-contention" not in [row["kind"] for row in trace.rows(FINDINGS)]


def test_a_vector_of_threads_is_one_pool_though_it_grew(build, record):
    trace = record(build("corpus/pool.cpp"), "awaited", preexec_fn=on_two_cores)
    [found] = trace.rows(FINDINGS)
    assert found["evidence"].startswith("8 threads of ") and "hand out several" in found["remedy"]


def test_work_that_the_run_does_not_wait_for_is_not_said_to_set_its_pace(build, record):
    said = record(build("corpus/pool.cpp"), "paced", preexec_fn=on_two_cores).read("report", "findings")
    assert "nothing to fix; it sleeps" in said


def test_a_lost_wake_up_is_not_called_healthy(build, record):
    trace = record(build("corpus/pool.cpp"), "lost", status=-signal.SIGALRM)
    said = trace.read("report", "findings")
    assert "every thread waited for another" in said and "nothing to fix" not in said


def test_a_futex_that_counts_turns_is_no_lock(corpus):
    trace = corpus("contention", "turns")
    assert trace.value("select count(*) from waits where kind = 'futex'") > 10
    assert "locks" not in shares(trace)


def test_a_lock_that_parks_its_waiters_is_named_by_the_programs_own_line(corpus):
    assert corpus("parking", "lock", "healthy").rows(FINDINGS) == []
    first = corpus("parking", "lock").rows(FINDINGS)[0]
    assert first["kind"] == "lock-contention" and first["subject"].startswith("lock at update (parking.c:")


def test_waiting_for_a_condition_in_a_locks_code_is_no_lock(corpus):
    trace = corpus("parking", "condition")
    assert trace.value("select count(*) from waits where kind = 'futex'") > 10
    assert "locks" not in shares(trace)


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
@pytest.mark.parametrize("flags", [[], ["-gcflags=-l"]], ids=["inlined", "in a leaf without a frame"])
def test_a_mutex_of_go_is_found_in_the_samples(record, tmp_path, flags):
    built = run("go", "build", *flags, "-o", tmp_path / "tally", ROOT / "bench" / "workloads" / "tally.go")
    assert built.returncode == 0, built.stderr
    trace = record(tmp_path / "tally", preexec_fn=on_two_cores)
    if trace.value("select count(*) from samples") == 0:
        pytest.skip("this machine allows no samples")
    found = [(row["kind"], row["subject"].split(":")[0]) for row in trace.rows(FINDINGS)]
    assert found[0] == ("lock-contention", "lock at main.tally (tally.go")
    assert "serial-section" not in dict(found)


def test_a_sync_after_each_small_write_is_a_finding(corpus):
    assert corpus("stages", "commits", "healthy").rows(FINDINGS) == []
    trace = corpus("stages", "commits")
    if sum(row["time"] for row in trace.section("findings")["cores"] if row["use"] == "I/O") < 15_000_000:
        pytest.skip("this file system syncs at once")
    [first, *_] = trace.rows(FINDINGS)
    assert first["kind"] == "small-io" and "data.bin 120 times, after about 100 B each" in first["evidence"]


@contextlib.contextmanager
def other_programs(count, cpus):
    spin = ["sh", "-c", "while :; do :; done"]
    others = [subprocess.Popen(spin, preexec_fn=lambda: os.sched_setaffinity(0, cpus)) for _ in range(count)]
    try:
        yield
    finally:
        for other in others:
            other.kill()
            other.wait()


def test_a_lock_over_all_the_work_is_named_though_its_threads_share_a_core(build, record):
    program = build("corpus/one_lock.c")
    with other_programs(4, CPUS[1:]):
        trace = record(program, options=["-q"], preexec_fn=on_two_cores)
    said = trace.read("report", "findings")
    assert "ledger_lock" in said and "more cores will help" not in said


def test_light_threads_that_other_programs_keep_waiting_are_no_oversubscription(corpus):
    with other_programs(8, CPUS):
        trace = corpus("phases", "chores", "healthy", options=["-q"])
    assert "oversubscription" not in {row["kind"] for row in trace.rows(FINDINGS)}
    assert "since other programs took about" in trace.read("report", "findings")


def test_threads_of_python_queue_for_its_interpreter(record):
    script = ("import threading\n"
              "def count(): sum(n % 7 for n in range(1_000_000))\n"
              "for _ in range(3): threading.Thread(target=count).start()")
    trace = record(sys.executable, "-S", "-c", script, preexec_fn=on_two_cores)
    [first, *_] = trace.rows(FINDINGS)
    assert (first["kind"], first["subject"]) == ("lock-contention", "Python's global interpreter lock")
    assert "use processes" in first["remedy"]


def test_a_finding_says_which_run_of_a_program_it_means(record):
    script = ('count() { awk "BEGIN { while (n++ < ARGV[1]); }" $1; }; '
              "count 600000 & count 6000000 & wait")
    trace = record("sh", "-c", script, preexec_fn=on_two_cores)
    assert "awk (6000000) " in trace.rows(FINDINGS)[0]["evidence"]


def test_a_static_program_gets_no_clean_bill(build, record):
    program = build("corpus/contention.c", "-static", "-DWEFT_DISABLE")
    said = record(program, "mutex", "planted", preexec_fn=on_two_cores).process.stderr
    assert "cannot see what its threads wait for" in said and "nothing to fix" not in said


@pytest.mark.parametrize("level", ["coarse", "off"])
@pytest.mark.parametrize("program, mode, kind, subject", [CORPUS[0], CORPUS[7], CORPUS[14], CORPUS[17]])
def test_causes_are_found_without_the_schedulers_events(corpus, level, program, mode, kind, subject):
    trace = corpus(program, mode, options=["--scheduler", level])
    found = trace.rows(FINDINGS)
    if not found and shares(trace).get("waiting for a CPU", 0) > 0.5:
        pytest.skip("the program got less than one core, and only the scheduler's events could say when")
    assert [(row["kind"], row["subject"]) for row in found[:1]] == [(kind, subject)]


def test_cores_that_wait_for_a_sleeper_are_idle(corpus):
    found = shares(corpus("phases", "idle", "healthy"))
    assert found["idle"] > 10 * (found.get("serial code", 0) + found.get("communication", 0))


def test_the_cores_add_up_for_the_run_each_thread_and_a_window(corpus):
    trace = corpus("phases", "reduce")
    for options in [(), ("--from", "20ms", "--to", "60ms"), ("--threads", "2")]:
        assert sum(shares(trace, *options).values()) == pytest.approx(1, abs=1e-3)
    for row in trace.section("findings")["threads"]:
        parts = [value for key, value in row.items() if key not in ("id", "work", "life", "thread")]
        assert sum(parts) == pytest.approx(1, abs=1e-3)


def test_a_window_has_only_its_own_losses(corpus):
    trace = corpus("phases", "start")
    start, end = trace.tuples("select start, start + dur from spans where name = 'load_config'")[0]
    inside = shares(trace, "--from", f"{start}ns", "--to", f"{end}ns")
    assert inside["serial code"] == pytest.approx(inside["useful work"], rel=0.1)
    assert shares(trace, "--from", f"{end}ns").get("serial code", 0) < 0.1


def test_spinning_is_not_work(corpus):
    trace = corpus("contention", "spinlock")
    [useful] = [row["time"] for row in trace.section("findings")["cores"] if row["use"] == "useful work"]
    assert useful < 0.85 * trace.value("select sum(cpu_time) from threads")


def test_waits_for_a_lock_are_blamed_on_the_work_under_it(corpus):
    waits = corpus("contention", "crowd").section("waits")
    assert waits["places"][0]["name"] == "scan"
    ends = sum(value for key, value in waits.items() if key.startswith("blamed_on_"))
    assert ends == pytest.approx(waits["wait_time"], rel=0.01)


def test_blame_passes_through_a_stage_that_was_waiting_too(corpus):
    waits = corpus("stages", "pipes").section("waits")
    assert waits["threads"][0]["thread"] == "encode"
    assert waits["threads"][0]["time"] > 3 * waits["threads"][1]["time"]


def test_the_critical_path_spans_the_run_and_goes_through_the_serial_code(corpus):
    trace = corpus("phases", "start")
    path = trace.section("path")
    assert path["length"] == pytest.approx(trace.value("select dur from threads where id = 1"), rel=0.01)
    assert sum(row["share"] for row in path["parts"]) == pytest.approx(1, abs=1e-3)
    places = {row["name"]: row["time"] for row in path["places"]}
    assert places["load_config"] == pytest.approx(2 * places["solve"], rel=0.5)


def test_record_ends_with_the_cores_and_the_findings(corpus):
    trace = corpus("contention", "mutex")
    for expected in ["weft: trust ", " of 2 cores did useful work; lost to ", "cache_lock is held for ",
                     "from evict (contention.c:", "-> about ", f"weft report {trace.path} locks"]:
        assert expected in trace.process.stderr


def test_record_says_when_there_is_nothing_to_fix(record):
    assert "weft: nothing to fix; it sleeps for " in record("sleep", "0.05").process.stderr


def test_of_very_many_findings_the_costliest_are_told(record, build):
    trace = record(build("many_faults.c", probes="shared"), options=["-q"])
    counts = dict(trace.tuples("SELECT kind, count(*) FROM findings GROUP BY kind"))
    assert counts["lock-contention"] == 20 and counts["deadline-miss"] > 20
    text = trace.read("report", "findings")
    assert text.count("(see section ") == 30 and f"There are {sum(counts.values()) - 30} more" in text
    assert trace.read("report", "findings", "--rows=all").count("(see section ") == sum(counts.values())
