"""OpenMP on GCC's runtime, on LLVM's, and on LLVM's under a program that GCC built."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from conftest import BUILD, PROGRAMS, ROOT, Trace, despite_noise, run, weft

CPUS = sorted(os.sched_getaffinity(0))[:2]
LIBWEFT = (f"-I{ROOT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lweft")
PASSIVE = {**os.environ, "OMP_WAIT_POLICY": "passive", "OMP_NUM_THREADS": "2"}
SPINNING = {**PASSIVE, "OMP_WAIT_POLICY": "active"}
TOUR_RESULTS = "9 12350835 5131 4"
# On a busy machine, other programs can chase any thread from core to core.
FINDINGS = "select kind, subject from findings where kind != 'migration-thrash' order by position"

on_two_cores = pytest.mark.skipif(len(CPUS) < 2, reason="the faults need two cores")
on_both = pytest.mark.parametrize("compiler", ["gcc", "clang"])


def library_of(compiler, name):
    path = Path(run(compiler, f"-print-file-name={name}").stdout.strip() if shutil.which(compiler) else "")
    if not path.is_absolute():
        pytest.skip(f"{compiler} with {name} is not installed")
    return path.resolve()


@pytest.fixture(scope="module")
def compile_with(tmp_path_factory):
    built = {}

    def compile_program(compiler, source, *flags):
        if (compiler, source, flags) not in built:
            directory = tmp_path_factory.mktemp("openmp")
            command = [compiler, "-fopenmp"]
            if compiler != "gcc":
                (directory / "libgomp.so.1").symlink_to(library_of("clang", "libomp.so.5"))
            if compiler == "gcc on libomp":
                command = ["gcc", "-fopenmp", f"-Wl,-rpath,{directory}"]
            output = directory / (Path(source).stem + (".so" if "-shared" in flags else ""))
            done = run(*command, "-O2", "-g", "-D_GNU_SOURCE", PROGRAMS / source, *flags, "-o", output)
            assert done.returncode == 0, done.stderr
            built[compiler, source, flags] = output
        return built[compiler, source, flags]

    return compile_program


@pytest.fixture(scope="module", params=["gcc", "clang", "gcc on libomp"])
def tour(request, compile_with, tmp_path_factory):
    path = tmp_path_factory.mktemp("tour") / "tour.weft"
    done = weft("record", "-q", "-o", path, "--", compile_with(request.param, "openmp_tour.c"), env=PASSIVE)
    assert done.returncode == 0, done.stderr
    return Trace(path, done)


@pytest.fixture
def corpus(compile_with, record):
    def record_mode(compiler, mode, variant="planted", env=PASSIVE):
        return record(compile_with(compiler, "corpus/openmp.c", *LIBWEFT), mode, variant, options=["-q"],
                      env=env, preexec_fn=lambda: os.sched_setaffinity(0, CPUS))

    return record_mode


def line_of(source, comment):
    lines = (PROGRAMS / source).read_text().splitlines()
    [number] = [i for i, line in enumerate(lines, 1) if line.endswith(f"/* {comment} */")]
    return f"{Path(source).name}:{number}"


def threads_printed(tour, column):
    return [int(line.split()[column]) for line in tour.process.stdout.splitlines()[1:]]


def count_spans(trace, name):
    return trace.value(f"select count(*) from spans where name = '{name}'")


def test_a_copy_keeps_what_ended_each_wait(tour, tmp_path):
    assert weft("convert", tour.path, tmp_path / "copy.weft").returncode == 0
    sql = "select thread, start, dur, kind, released_by from waits order by thread, start"
    assert Trace(tmp_path / "copy.weft").tuples(sql) == tour.tuples(sql)


def test_every_construct_gives_its_usual_result(tour):
    assert tour.process.stdout.splitlines()[0] == TOUR_RESULTS
    assert tour.tuples("select lost, repairs from trust") == [(0, 0)]
    assert tour.value("select count(*) from spans where open and name != 'omp idle'") == 0


def test_regions_and_tasks_are_named_by_their_lines_and_none_is_doubled(tour):
    region = line_of("openmp_tour.c", "region")
    assert tour.tuples(f"select site, count(*), count(distinct thread) from spans "
                       f"where name = 'omp parallel at {region}'") == [(f"dynamic_loop ({region})", 3, 3)]
    assert count_spans(tour, f"omp task at {line_of('openmp_tour.c', 'task')}") == 88
    assert tour.value("select count(*) from spans where name like 'omp for at %' "
                      "and site like 'dynamic_loop%'") == 3


def test_the_trace_says_which_thread_got_each_chunk(tour):
    chunks = tour.tuples("select text, tid from notes join threads on thread = id "
                         "where site like 'dynamic_loop%'")
    expected = threads_printed(tour, 0)
    assert sorted(chunks) == sorted((f"omp chunk [{i}, {i + 2})", expected[i]) for i in range(0, 24, 2))


def test_the_trace_holds_the_order_of_a_critical_section(tour):
    holders = tour.tuples("select tid from holds join locks on lock = locks.id join threads on "
                          "thread = threads.id where locks.name = 'omp critical(turns)' order by holds.start")
    assert [tid for tid, in holders] == threads_printed(tour, 1)


def test_the_programs_locks_are_seen_and_the_runtimes_are_not(tour):
    assert dict(tour.tuples("select name, acquisitions from locks where name != 'omp atomic'")) == {
        "omp critical(turns)": 24, "own_mutex": 3, "plain": 4, "nestable": 3, "omp ordered": 9}
    assert tour.value("select count(*) from holds where open") == 0
    assert tour.value("select count(*) from waits where kind in ('cond', 'futex')") == 0


def test_every_barrier_is_tied_to_the_thread_that_came_last(tour):
    assert tour.value("select count(*) from waits where kind = 'barrier' and site like 'dynamic_loop%'") == 9
    assert tour.value("select count(*) from waits where kind = 'barrier' and released_by is null") == 0


@on_both
def test_cancelling_detaching_teams_and_forks_leave_the_trace_whole(compile_with, record, compiler):
    trace = record(compile_with(compiler, "openmp_corners.c"), env={**PASSIVE, "OMP_CANCELLATION": "true"})
    assert trace.process.stdout == "1137\n"
    assert trace.tuples("select lost, repairs from trust") == [(0, 0)]
    assert trace.value("select count(*) from spans where open and name != 'omp idle'") == 0
    assert trace.value("select min(name like '%.c:%') from spans where name like 'omp parallel%'") == 1


@on_both
@on_two_cores
@despite_noise
@pytest.mark.parametrize("env", [PASSIVE, SPINNING], ids=["sleeping", "spinning"])
@pytest.mark.parametrize("mode, kinds, subject", [
    ("imbalance", {"load-imbalance"}, "omp (parallel|for) at " + line_of("corpus/openmp.c", "imbalance")),
    ("barriers", {"load-imbalance"}, "omp parallel at " + line_of("corpus/openmp.c", "barriers")),
    ("critical", {"lock-contention"}, r"omp critical\(tally\)"),
    ("serial", {"serial-section"}, "reduce"),
    ("tasks", {"serial-section", "load-imbalance"}, "omp task at " + line_of("corpus/openmp.c", "tasks")),
], ids=["imbalance", "barriers", "critical", "serial", "tasks"])
def test_a_planted_fault_is_found_first_and_its_twin_has_none(corpus, compiler, env, mode, kinds, subject):
    found_kind, found_subject = corpus(compiler, mode, env=env).tuples(FINDINGS)[0]
    assert found_kind in kinds and re.fullmatch(subject, found_subject)
    assert corpus(compiler, mode, "healthy", env).tuples(FINDINGS) == []


@on_two_cores
@despite_noise
@pytest.mark.parametrize("mode", ["small chunks", "small tasks", "small regions"])
def test_pieces_that_are_too_small_are_the_only_finding(corpus, mode):
    assert corpus("gcc", mode, "healthy").tuples(FINDINGS) == []
    trace = corpus("gcc", mode, env={**SPINNING, "OMP_PROC_BIND": "true"})
    uses = {row["use"]: row["share"] for row in trace.section("findings")["cores"]}
    if uses.get("waiting for a CPU", 0) > 0.4:
        pytest.skip("the program got about one core, so its threads seldom met")
    [(kind, subject)] = trace.tuples(FINDINGS)
    assert kind == "fine-grain" and line_of("corpus/openmp.c", mode) in subject


@on_both
@on_two_cores
@despite_noise
def test_a_team_whose_threads_take_turns_at_being_late_has_one_finding(corpus, compiler):
    trace = corpus(compiler, "turns")
    region = f"omp parallel at {line_of('corpus/openmp.c', 'turns')}"
    assert trace.tuples(FINDINGS) == [("load-imbalance", region)]
    assert "2 threads of openmp take turns at finishing late" in trace.read("report", "findings")


@on_both
@on_two_cores
@despite_noise
def test_prediction_passes_through_regions_and_barriers(corpus, compiler):
    trace = corpus(compiler, "serial")
    alone = trace.value("select sum(dur) from spans where name = 'reduce'")
    times = json.loads(trace.read("predict", "--faster", "reduce=2", "--json"))
    assert 0.4 * alone < times["measured"] - times["predicted"] < 0.75 * alone

    trace = corpus(compiler, "barriers")
    region = f"omp parallel at {line_of('corpus/openmp.c', 'barriers')}"
    times = json.loads(trace.read("predict", "--faster", f"{region}=2", "--json"))
    assert times["predicted"] == pytest.approx(times["measured"] / 2, rel=0.25)


@on_both
@on_two_cores
@despite_noise
def test_time_between_regions_is_serial_and_no_barrier_wait(compile_with, record, compiler):
    trace = record(compile_with(compiler, "openmp_pause.c", *LIBWEFT), env=SPINNING,
                   preexec_fn=lambda: os.sched_setaffinity(0, CPUS))
    alone = trace.value("select sum(dur) from spans where name = 'alone'")
    waits = dict(trace.tuples("select kind, sum(dur) from waits group by kind"))
    assert waits["idle"] >= alone > 5 * waits["barrier"]
    assert trace.tuples(FINDINGS) == [("serial-section", "alone")]
    assert {row["use"]: row["share"] for row in trace.section("findings")["cores"]}["useful work"] < 0.6


@pytest.mark.parametrize("compiler", ["gcc", "clang", "gcc on libomp"])
def test_a_runtime_that_comes_with_a_plugin_is_followed(build, compile_with, record, compiler):
    plugin = compile_with(compiler, "openmp_plugin.c", "-shared", "-fPIC", "-DAT_LOAD")
    trace = record(build("openmp_host.c"), plugin, env=PASSIVE)
    assert trace.process.stdout == "3\n"
    assert count_spans(trace, "omp parallel at openmp_plugin.c:8") == 6
    assert trace.value("select acquisitions from locks where name = 'omp critical'") == 4


def test_each_library_keeps_its_own_copy_of_libgomp(build, compile_with, record, tmp_path):
    bundled = tmp_path / "libbndl.so.1"
    original = library_of("gcc", "libgomp.so").read_bytes()
    bundled.write_bytes(original.replace(b"libgomp.so.1", b"libbndl.so.1"))
    first = compile_with("gcc", "openmp_plugin.c", "-shared", "-fPIC", bundled, f"-Wl,-rpath,{tmp_path}",
                         "-Wl,--as-needed")
    second = compile_with("gcc", "openmp_plugin.c", "-shared", "-fPIC")
    trace = record(build("openmp_host.c"), first, second, env=PASSIVE)
    assert trace.process.stdout == "3\n3\n"
    assert trace.value("select count(*) from threads") == 5
    assert count_spans(trace, "omp parallel at openmp_plugin.c:8") == 6


def test_a_program_that_only_looks_for_a_runtime_still_does_its_work(build, record):
    assert record(build("openmp_host.c")).process.stdout == "alone\n"


@pytest.mark.parametrize("where", ["executable", "library", "environment"])
def test_a_programs_own_ompt_tool_keeps_working_and_the_trace_says_so(build, compile_with, record, where):
    tool = build("openmp_tool.c", "-shared", "-fPIC", "-Wno-cast-function-type")
    flags = {"executable": [PROGRAMS / "openmp_tool.c"], "library": [tool], "environment": []}[where]
    program = compile_with("clang", "openmp_tour.c", *flags)
    env = {**PASSIVE, "OMP_TOOL_LIBRARIES": str(tool)} if where == "environment" else PASSIVE
    trace = record(program, options=["-q"], env=env)
    assert trace.process.stdout.splitlines()[0] == TOUR_RESULTS
    assert re.fullmatch(r"the tool saw [1-9].*\n", trace.process.stderr)
    assert trace.process.stderr == run(program, env=env).stderr
    assert "OMPT tool of its own" in trace.read("report", "trust")


@pytest.mark.skipif(not shutil.which("primecount"), reason="primecount is not installed")
def test_unmodified_primecount_shows_its_regions_and_locks(record):
    trace = record("primecount", "1e14", "--threads=2", env=PASSIVE)
    assert trace.process.stdout == "3204941750802\n"
    regions = trace.tuples("select name from spans where name like 'omp parallel at %' group by name "
                           "having count(distinct thread) = 2")
    assert regions and all("libprimecount" in name for name, in regions)
    assert trace.value("select count(*) from spans where name = 'omp_set_lock'") > 0
    assert trace.value("select count(*) from waits where kind = 'barrier' and released_by is null") == 0


@pytest.mark.skipif(not shutil.which("mpirun.mpich"), reason="MPICH is not installed")
@on_both
def test_mpi_openmp_and_pthreads_share_one_trace(compile_with, record, compiler):
    mpi = run("pkg-config", "--cflags", "--libs", "mpich").stdout.split()
    program = compile_with(compiler, "openmp_hybrid.c", *LIBWEFT, *mpi)
    trace = record("mpirun.mpich", "-launcher", "fork", "-hosts", "127.0.0.1", "-n", "2", program,
                   env={**PASSIVE, "UCX_TLS": "self,sm"})
    assert trace.process.stdout == "6\n"

    def threads_by_rank(name):
        return trace.tuples("select rank, count(distinct thread), count(*) from spans join threads on "
                            f"thread = threads.id where spans.name like '{name}' group by rank")

    assert threads_by_rank("omp parallel at openmp_hybrid.c:%") == [(0, 2, 8), (1, 2, 8)]
    assert threads_by_rank("MPI_Allreduce") == [(0, 1, 4), (1, 1, 4)]
    assert threads_by_rank("MPI_Recv") == [(0, 1, 4)]
    assert trace.value("select sum(acquisitions) from locks where name = 'log_lock'") == 2
    assert trace.value("select count(*) from waits where kind = 'barrier' and released_by is not null") == 16


def test_a_runtime_that_is_linked_statically_is_named(compile_with, record):
    trace = record(compile_with("gcc", "openmp_tour.c", library_of("gcc", "libgomp.a")), env=PASSIVE)
    [spot] = trace.section("trust")["blind_spots"]
    assert "OpenMP" in spot["what"] and "linked statically" in spot["why"]
