"""What the scheduler did: each level of access, the section `cpu` and its findings."""

import os
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from conftest import BUILD, WEFT, Trace, despite_noise, run, wait_until, weft

pytestmark = despite_noise

MS = 1_000_000
CPUS = sorted(os.sched_getaffinity(0))
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
every_level = pytest.mark.parametrize("level", ["full", "own", "coarse"])
exact_levels = pytest.mark.parametrize("level", ["full", "own"])


@pytest.fixture
def program(build):
    return build("scheduling.c")


@pytest.fixture
def record_at(record):
    def record_at_level(level, *command, **options):
        trial = weft("record", "-q", "-o", "/dev/null", f"--scheduler={level}", "--", "true")
        if "is not available" in trial.stderr:
            pytest.skip(trial.stderr)
        return record(*command, options=["-q", f"--scheduler={level}"], **options)

    return record_at_level


def time_in(trace, name, state):
    return trace.value(
        "select total(s.dur) from states s join threads t on t.id = s.thread "
        f"where t.name = '{name}' and state = '{state}'"
    )


def findings(trace):
    return [kind for (kind,) in trace.tuples("select kind from findings order by position")]


def assert_runs_as_its_clock_says(trace):
    clock = int(trace.process.stdout)
    # A switch's times include what the host stole, which a thread's clock leaves out.
    stolen = trace.section("cpu")["stolen"]
    assert 0.98 * clock <= time_in(trace, "worker", "running") <= 1.02 * clock + stolen + (stolen and 10 * MS)


@every_level
def test_running_time_is_within_two_percent_of_the_cpu_clock(record_at, program, level):
    trace = record_at(level, program, "work", 400)
    assert trace.section("cpu")["access"] == level
    assert_runs_as_its_clock_says(trace)


@every_level
def test_sleeping_is_told_from_blocking(record_at, program, level):
    trace = record_at(level, program, "work", 20)
    assert time_in(trace, "worker", "sleeping") > 25 * MS
    assert time_in(trace, "scheduling", "sleeping") == 0
    assert time_in(trace, "scheduling", "blocked") > 25 * MS


def test_running_time_is_not_placed_in_a_sleep_when_polls_are_far_apart(record_at, build):
    trace = record_at("coarse", build("unpolled.c"))
    start = trace.value("select start from states where state = 'running' order by dur desc limit 1")
    assert start > 290 * MS


@every_level
@pytest.mark.parametrize("linking", ["-static", "-pie"])
def test_states_add_up_to_each_threads_life(record_at, build, level, linking):
    trace = record_at(level, build("scheduling.c", linking), "spin", 4)
    rows = trace.tuples("select dur, (select total(dur) from states where thread = t.id) from threads t")
    assert len(rows) == 5
    for life, states in rows:
        assert states == pytest.approx(life, abs=MS / 20)


@needs_two_cpus
@exact_levels
def test_migrations_are_counted_exactly_and_found(record_at, program, level):
    trace = record_at(level, program, "hop", 100)
    routes = trace.tuples(
        "select from_cpu, to_cpu, count(*) from migrations m join threads t on t.id = m.thread "
        "where name = 'hopper' group by 1, 2"
    )
    assert routes == [(CPUS[0], CPUS[1], 50), (CPUS[1], CPUS[0], 50)]
    cpu = trace.section("cpu")
    assert sum(row["migrations"] for row in cpu["migration_histogram"]) == cpu["migrations"] >= 100
    assert trace.value("select subject from findings where kind = 'migration-thrash'") == "hopper"


@every_level
def test_more_busy_threads_than_cpus_is_the_first_finding(record_at, program, level):
    trace = record_at(level, program, "spin", 4)
    assert findings(trace)[0] == "oversubscription"
    assert trace.section("cpu")["affinity"] == str(CPUS[0])


@every_level
def test_one_busy_thread_on_one_cpu_raises_no_finding(record_at, program, level):
    assert not {"oversubscription", "migration-thrash"} & set(findings(record_at(level, program, "spin", 1)))


def test_a_quota_is_named_as_the_limit(record_at, program, cgroup):
    procs = cgroup("cpu", ("cpu.cfs_quota_us", "cpu.max"), 30000)
    trace = record_at("coarse", "sh", "-c", f"echo $$ > {procs}; exec {program} spin 1")
    assert trace.section("cpu")["quota"] == 0.3
    assert "quota is 0.3 CPUs" in trace.value("select text from findings where kind = 'oversubscription'")


@every_level
def test_a_static_program_has_threads_and_states(record_at, build, level):
    trace = record_at(level, "sh", "-c", f"{build('scheduling.c', '-static')} work 200; true")
    assert trace.value("select process from threads where name = 'worker'") == "scheduling"
    assert time_in(trace, "worker", "running") > 100 * MS


@every_level
@pytest.mark.parametrize("number", [0, int(signal.SIGKILL)])
def test_a_thread_that_never_returns_has_its_cpu_time(record_at, program, level, number):
    trace = record_at(level, program, "linger", number, status=-number)
    assert trace.value("select cpu_time from threads where name = 'lingerer'") > 50 * MS
    assert trace.value("select count(*) from threads where cpu_time is null") == 0


@exact_levels
def test_a_thread_keeps_its_id_when_it_calls_exec(record_at, program, level):
    trace = record_at(level, program, "exec", program, "spin", 1)
    assert trace.tuples("select id from threads") == [(1,), (2,), (3,)]
    assert trace.value("select total(dur) from states where thread = 2 and state = 'blocked'") > 200 * MS


@every_level
def test_threads_in_another_pid_namespace_are_matched(record_at, program, level):
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    if run(*unshare, "true").returncode != 0:
        pytest.skip("needs namespaces")
    trace = record_at(level, *unshare, program, "work", 300)
    assert trace.tuples("select tid from threads where name = 'worker'") == [(2,)]
    assert_runs_as_its_clock_says(trace)


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_samples_name_the_function_that_ran(record_at, build, flag):
    trace = record_at("own", build("scheduling.c", flag), "work", 200)
    rows = trace.tuples("select stack from samples where function = 'burn'")
    assert len(rows) > 0.6 * trace.value("select count(*) from samples") > 10
    if flag == "-fno-omit-frame-pointer":
        assert sum(stack.endswith("work;burn") for (stack,) in rows) > 0.8 * len(rows)


def test_the_messages_of_thousands_of_channels_are_all_counted(record_at, build):
    cpu = record_at("own", build("event_loop.c"), "pipes", 25_000).section("cpu")
    assert [row["requests"] for row in cpu["servers"]] == [25_000]


def test_the_profile_owns_up_to_threads_that_are_too_short_to_be_sampled(record_at, build, program):
    script = f"{program} work 100; {build('lifetimes.c', probes='shared')} short_threads 3000"
    assert "threads too short to be sampled" in record_at("own", "sh", "-c", script).read("report", "profile")
    assert "too short" not in record_at("own", program, "work", 100).read("report", "profile")


@needs_two_cpus
def test_a_server_is_charged_to_its_clients_and_its_wake_ups_are_explained(record_at, program):
    trace = record_at("full", program, "clients")
    cpu = trace.section("cpu")
    served = {row["client_name"]: row for row in cpu["servers"]}
    assert {name: row["requests"] for name, row in served.items()} == {"light": 10, "heavy": 10}
    assert served["heavy"]["running"] > 55 * MS and served["light"]["running"] < served["heavy"]["running"]
    assert cpu["crossing_messages"] == cpu["messages"] == 40

    moment = trace.value(
        "select max(s.start + s.dur / 2) from states s join threads t on t.id = s.thread "
        "where name = 'heavy' and state = 'running' and s.start < (select max(recv_time) from messages)"
    )
    at = trace.section("cpu", "--at", f"{moment}ns")
    [heavy] = [row for row in at["moment"] if row["name"] == "heavy"]
    assert heavy["state"] == "running"
    first = next(row for row in at["wakeup_chains"] if row["running"] == heavy["thread"])
    assert first["by_name"] == "server"


def test_a_sleeper_is_woken_by_an_interrupt(record_at):
    trace = record_at("full", "sleep", "0.02")
    assert trace.tuples("select by_kind from states where state = 'sleeping'") == [("interrupt",)]


@exact_levels
def test_lost_kernel_records_are_counted_as_a_gap(record_at, program, level):
    rounds = 60_000
    trace = record_at(level, program, "flood", rounds)
    lost = trace.value("select sum(lost) from gaps where reason like '%scheduler events%'")
    # Each round has two switches, each of two records.
    assert lost + 2 * trace.section("cpu")["switches"] >= 3.9 * rounds and lost > 0


@needs_root
def test_a_real_time_hog_on_the_collectors_cpu_loses_nothing_silently(record_at, program):
    if run(program, "hog", 1).returncode == 77:
        pytest.skip("needs SCHED_FIFO")
    trace = record_at("own", program, "hog", 60_000, preexec_fn=lambda: os.sched_setaffinity(0, CPUS[:1]))
    lost = trace.value("select total(lost) from gaps")
    assert lost + 2 * trace.section("cpu")["switches"] >= 2 * 60_000


def test_a_refused_perf_event_open_falls_back_to_polling(program, tmp_path):
    path = tmp_path / "refused.weft"
    done = run(program, "refuse", WEFT, "record", "-q", "-o", path, "--", program, "work", 200)
    trace = Trace(path, done)
    assert trace.section("cpu")["access"] == "coarse"
    assert "perf_event_open was refused" in trace.read("report", "cpu")
    assert_runs_as_its_clock_says(trace)

    forced = run(program, "refuse", WEFT, "record", "--scheduler=own", "-o", path, "--", "true")
    assert forced.returncode == 1 and "--scheduler=own is not available" in forced.stderr


@needs_root
def test_an_ordinary_user_without_lockable_memory_gets_switches(program):
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "2":
        pytest.skip("needs the kernel's default perf_event_paranoid")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for part in "bin", "lib":
            shutil.copytree(BUILD / part, Path(folder, part))
        copy = shutil.copy(program, folder)
        command = [f"{folder}/bin/weft", "record", "-q", "-o", "user.weft", "--", copy]
        no_locking = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))}
        done = run(*command, "work", 300, cwd=folder, user=65534, group=65534, **no_locking)
        trace = Trace(Path(folder, "user.weft"), done)
        if "was refused" in trace.read("report", "cpu"):
            pytest.skip("perf_event_open is refused")
        assert trace.section("cpu")["access"] == "own"
        assert_runs_as_its_clock_says(trace)


def test_off_records_no_states(record_at, program):
    trace = record_at("off", program, "work", 2)
    assert trace.value("select count(*) from states") == 0
    assert trace.section("cpu")["access"] == "off"


def test_weft_stops_and_goes_on_with_a_command_that_stops_itself(tmp_path):
    command = [WEFT, "record", "-q", "-o", tmp_path / "t.weft", "--", "sh", "-c", "kill -TSTP $$; exit 7"]

    def as_a_job():
        os.setpgid(0, 0)
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)

    with subprocess.Popen(command, preexec_fn=as_a_job) as job:
        try:
            wait_until(lambda: os.waitid(os.P_PID, job.pid, os.WSTOPPED | os.WNOHANG))
        finally:
            os.killpg(job.pid, signal.SIGCONT)
    assert job.returncode == 7
