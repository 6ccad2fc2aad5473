"""What `weft record` writes for MPI programs, on both libraries."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from conftest import BUILD, PROGRAMS, ROOT, WEFT, Trace, despite_noise, run, weft
from mpi_jobs import (CANCELLED, FAILED, LAUNCHERS, MPIS, OPEN_MPI, PROBED, RECEIVED, WILDCARD, compile_with,
                      record_job)


@pytest.fixture(scope="module", params=MPIS)
def mpi(request):
    return request.param


@pytest.fixture(scope="module")
def cases_program(mpi, tmp_path_factory):
    return compile_with(mpi, tmp_path_factory.mktemp("cases"), "cases.c")


@pytest.fixture(scope="module", params=[(), ("multiple",)], ids=["single", "multiple"])
def cases(mpi, cases_program, request, tmp_path_factory):
    return record_job(tmp_path_factory.mktemp("job"), *LAUNCHERS[mpi], "-n", 3, cases_program, *request.param)


def test_wildcards_give_the_true_sender_and_tag_when_the_status_is_ignored(cases):
    assert cases.traffic("wildcards") == [(rank, 0, 10 * rank + i) for rank in (1, 2) for i in range(3)]
    assert all(receive.flags & WILDCARD for _, receive in cases.messages("wildcards"))


def test_receives_match_in_the_order_that_they_were_posted(cases):
    assert cases.traffic("finished_backwards") == [(0, 1, 1), (0, 1, 2), (0, 1, 3)]
    assert [finish.bytes for finish in cases.on("finished_backwards", cases.finishes)] == [3, 2, 1]


def test_requests_that_share_a_handle_each_finish_once(cases):
    assert cases.traffic("shared_handles") == [(0, 1, 1 + i) for i in range(100)]
    finishes = cases.on("shared_handles", cases.finishes)
    sends = cases.on("shared_handles", cases.sends())
    assert sorted(f.operation for f in finishes if f.rank == 0) == [send.operation for send in sends]
    assert all(finish.index == finish.bytes - 1 for finish in finishes if finish.rank == 1)
    assert Counter(f.call for f in finishes) == {"MPI_Waitall": 100, "MPI_Waitany": 10, "MPI_Testsome": 90}


def test_proc_null_and_cancelled_receives_are_no_messages(cases):
    assert cases.traffic("nothing_sent") == []
    assert [finish.flags for finish in cases.on("nothing_sent", cases.finishes)] == [CANCELLED] * 3


def test_a_persistent_request_is_one_message_for_each_start(cases):
    assert cases.traffic("persistent") == [
        (rank, (rank + 1) % 3, 2**20) for rank in range(3) for _ in range(4)]
    assert len(cases.on("persistent", cases.finishes)) == 24


def test_every_mode_of_sending_is_recorded_with_its_bytes(cases):
    pairs = cases.messages("modes")
    assert [(send.call, send.kind & 0xff, send.bytes, receive.bytes) for send, receive in pairs] == [
        ("MPI_Rsend", 4, 4, 4), ("MPI_Ssend", 2, 8, 8), *[("MPI_Start", 3, 100000, 100000)] * 2,
        ("MPI_Isend", 1, 24, 24)]
    assert cases.traffic("ring") == [(0, 1, 1), (0, 2, 9), (1, 0, 9), (1, 2, 2), (2, 0, 3), (2, 1, 9)]


def test_a_matching_probe_takes_its_message_and_a_plain_one_leaves_it(cases):
    assert [(receive.call, receive.bytes) for _, receive in cases.messages("probes")] == [
        ("MPI_Mprobe", 1), ("MPI_Improbe", 2), ("MPI_Recv", 3)]
    [seen] = [finish for finish in cases.on("probes", cases.finishes) if finish.flags & PROBED]
    assert (seen.peer, seen.tag, seen.bytes, seen.serial) == (2, 7, 1, 1)


def test_refused_sends_and_truncated_receives_leave_later_messages_matched(cases):
    assert cases.traffic("refused") == [(0, 1, 3), (0, 1, 8)]
    assert cases.messages("refused")[0][1].flags == RECEIVED | FAILED


@pytest.mark.parametrize("name, count", [("reversed", 2), ("copy of reversed", 2), ("inter", 1),
                                         ("merged", 1), ("pair", 1)])
def test_communicators_are_recorded_with_world_ranks(cases, name, count):
    assert cases.traffic(name) == [(2, 0, len(name))] * count
    assert len({item["identity"] for item in cases.objects.values() if item["name"] == name}) == count


def test_every_member_is_found_in_every_collective(cases):
    for starts in cases.collectives():
        size = cases.objects[starts[0].object]["peer"] >> 32
        assert len({start.rank for start in starts}) == len(starts) == size
        assert len({start.call for start in starts}) == 1
    across = cases.on("inter", cases.starts)
    assert sorted((start.rank, start.peer, start.bytes, start.tag) for start in across
                  if start.call == "MPI_Bcast") == [(0, 0, 5, 0), (1, -2, 0, 0), (2, 0, 0, 5)]


@pytest.mark.parametrize("call, root, out_and_in", [
    ("MPI_Bcast", 1, [(0, 8), (8, 0), (0, 8)]),
    ("MPI_Allreduce", -2, [(12, 12)] * 3),
    ("MPI_Gatherv", 2, [(4, 0), (8, 0), (12, 24)]),
    ("MPI_Scatter", 0, [(12, 4), (0, 4), (0, 4)]),
    ("MPI_Alltoallw", -2, [(24, 12), (24, 24), (24, 36)]),
    ("MPI_Reduce_scatter", -2, [(24, 4), (24, 8), (24, 12)]),
    ("MPI_Scan", -2, [(4, 4)] * 3),
    ("MPI_Iallgather", -2, [(4, 12)] * 3),
    ("MPI_Neighbor_alltoall", -2, [(8, 8)] * 3)])
def test_collectives_have_their_root_and_bytes(cases, call, root, out_and_in):
    across = cases.on("inter", cases.starts)
    starts = sorted(start for start in cases.starts if start.call == call and start not in across)
    assert [(start.peer, start.bytes, start.tag) for start in starts] == [
        (root, *pair) for pair in out_and_in]


def test_one_sided_calls_are_spans_with_their_target_and_bytes(cases):
    assert [(span.rank, span.call, *span.begin[2:4]) for span in sorted(cases.spans)
            if span.call in ("MPI_Put", "MPI_Get", "MPI_Fetch_and_op", "MPI_Win_lock")] == [
        (0, "MPI_Put", 20, 2), (1, "MPI_Fetch_and_op", 8, 2), (1, "MPI_Get", 12, 2),
        (1, "MPI_Win_lock", 0, 2)]
    moved = {row["call"]: row["bytes"] for row in cases.section("mpi", "--rows", 1000)["calls"]}
    assert [moved[call] for call in ("MPI_Put", "MPI_Get", "MPI_Fetch_and_op")] == [20, 12, 8]


def test_mpi_io_is_in_the_io_table_once_with_byte_positions(cases):
    assert cases.tuples("SELECT rank, op, bytes, position FROM io JOIN threads ON threads.id = thread "
                        "WHERE path LIKE '/%/shared.dat' AND op IN ('read', 'write') ORDER BY 2, 1") == [
        (0, "read", 20, 1100), (0, "write", 40, 1000), (1, "write", 40, 1040), (2, "write", 40, 1080)]


def test_calls_of_mpi_4_are_recorded_where_the_library_has_them(cases, mpi):
    expected = [(0, 1, 1), (0, 1, 77), (1, 2, 2), (2, 0, 3)] if mpi == "mpich" else []
    assert cases.traffic("version_4") == expected
    assert cases.traffic().count((0, 1, 20)) == 1 + 2 * (mpi == "mpich")


def test_fruitless_polls_are_counted_exactly_and_work_between_them_is_not_waiting(cases):
    tests = [span for span in cases.spans if span.call == "MPI_Test"]
    assert sum(span.end[1] for span in tests) == int(cases.process.stdout)
    assert [span.end[2] for span in tests] == [0] * (len(tests) - 1) + [1]
    assert [span.end for span in cases.spans if span.call == "MPI_Iprobe"] == [[0, 1, 0]] * 3
    gaps = cases.tuples("SELECT lead(start) OVER (ORDER BY start) - start - dur FROM spans "
                        "WHERE name = 'MPI_Iprobe' ORDER BY start LIMIT 2")
    assert min(gaps) > (4e6,)


def test_only_ranks_have_a_rank_and_the_library_shows_nothing_of_its_own(cases):
    assert cases.tuples("SELECT rank, pid = tid FROM threads WHERE rank IS NOT NULL ORDER BY 1") == [
        (0, 1), (1, 1), (2, 1)]
    assert cases.tuples("SELECT inner.name FROM spans AS inner JOIN spans AS call ON inner.parent = call.id "
                        "WHERE call.name LIKE 'MPI%' AND inner.name NOT LIKE '%MPI%'") == []
    assert cases.tuples("SELECT name FROM spans WHERE site LIKE 'libmpi%' AND start BETWEEN "
                        "(SELECT max(start) FROM spans WHERE name = 'MPI_Init_thread') AND "
                        "(SELECT min(start) FROM spans WHERE name = 'MPI_Finalize')") == []
    assert cases.value("SELECT lost FROM trust") == 0


def test_the_log_says_what_each_call_did(cases):
    log = cases.read("log", "--ranks", "0")
    assert "MPI_Put(table, to rank 2, 20 bytes) called from one_sided (cases.c:" in log
    assert "MPI_Recv(wildcards, from any rank, any tag) called from" in log
    assert "MPI_Recv returning a message from rank 2, tag 30001, 21 bytes" in log
    assert re.search(r"MPI_Send returning MPI error \d+", log)


def test_racing_threads_are_matched_exactly_and_finish_each_others_requests(mpi, tmp_path):
    job = record_job(tmp_path, *LAUNCHERS[mpi], "-n", 2, compile_with(mpi, tmp_path, "threads.c"))
    assert job.traffic() == [(0, 1, length) for length in range(1, 182)]
    [receive] = [receive for send, receive in job.messages() if send.tag == 1]
    assert job.value(f"SELECT name FROM threads WHERE id = {receive.thread}") == "completer"
    assert job.value("SELECT count(*) FROM threads WHERE rank = 1") == 5


def check_tour(job, source):
    assert job.traffic() == [(0, 1, 8), (0, 1, 12), (1, 0, 12)]
    for rank, transfer in enumerate(("MPI_Send", "MPI_Recv")):
        calls = job.tuples("SELECT spans.name, site FROM spans JOIN threads ON threads.id = thread "
                           f"WHERE rank = {rank} AND spans.name GLOB 'MPI_*' ORDER BY spans.start")
        assert [name for name, _ in calls] == ["MPI_Init", "MPI_Comm_split", "MPI_Irecv", "MPI_Isend",
                                               "MPI_Waitall", transfer, "MPI_Allgather", "MPI_Finalize"]
        assert all(f"({source}:" in site for _, site in calls), calls
    assert [(start.bytes, start.tag) for start in job.starts if start.call == "MPI_Allgather"] == [(4, 8)] * 2


@pytest.mark.skipif(not shutil.which("gfortran"), reason="no Fortran compiler")
@pytest.mark.parametrize("binding", ["HEADER", "MODULE", "F08"])
def test_each_fortran_binding_gives_the_events_of_c_at_its_own_lines(mpi, binding, tmp_path):
    program = compile_with(mpi, tmp_path, "bindings.F90", f"-D{binding}")
    check_tour(record_job(tmp_path, *LAUNCHERS[mpi], "-n", 2, program), "bindings.F90")


def test_a_privately_loaded_mpi_is_recorded_beside_a_stand_in(mpi, build, tmp_path):
    plugin = compile_with(mpi, tmp_path, "tour.c", "-shared", "-fPIC")
    stand_in = build("mpi/stand_in.c", "-shared", "-fPIC")
    job = record_job(tmp_path, *LAUNCHERS[mpi], "-n", 2, build("mpi/loader.c"), stand_in, plugin)
    assert sorted(job.process.stdout.split()) == ["0", "0", "42", "42"]
    check_tour(job, "tour.c")


def test_a_profiling_tool_still_sees_the_calls_and_none_is_doubled(mpi, tmp_path):
    tool = compile_with(mpi, tmp_path, "tool.c", "-shared", "-fPIC")
    job = record_job(tmp_path, *LAUNCHERS[mpi], "-n", 2, "sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{tool}" "$0"',
                     compile_with(mpi, tmp_path, "tour.c"))
    assert job.process.stdout == "the tool sees tag 8\n"
    check_tour(job, "tour.c")


def test_calls_through_dlsym_are_recorded_and_two_jobs_are_told_apart(mpi, build, tmp_path):
    library = {"openmpi": "libmpi.so.40", "mpich": "libmpich.so.12"}[mpi]
    job = record_job(tmp_path, "sh", "-c", '"$@" && "$@"', "-", *LAUNCHERS[mpi], "-n", 2,
                     build("mpi/loader.c"), library)
    assert sorted([start.call for start in starts] for starts in job.collectives()) == [
        ["MPI_Finalize"] * 2] * 2 + [["MPI_Init"] * 2] * 2


def test_an_unknown_mpi_runs_unchanged_and_is_named(build, record):
    trace = record(build("mpi/loader.c"), build("mpi/stand_in.c", "-shared", "-fPIC"))
    assert trace.process.stdout == "42\n"
    assert "(Homemade MPI 0.1) is an unknown MPI" in " ".join(trace.process.stderr.split())


@pytest.mark.skipif(not shutil.which("mpicc.mpich"), reason="no mpich")
def test_an_mpi_that_is_linked_statically_runs_unchanged_and_is_named(tmp_path):
    libraries = run("pkg-config", "--static", "--cflags", "--libs", "mpich").stdout.split()
    flags = ["-l:libmpich.a" if flag == "-lmpich" else flag for flag in libraries]
    done = run("cc", "-s", PROGRAMS / "mpi" / "tour.c", *flags, "-o", tmp_path / "static")
    assert done.returncode == 0, done.stderr
    job = record_job(tmp_path, *LAUNCHERS["mpich"], "-n", 2, tmp_path / "static")
    [spot] = job.section("trust")["blind_spots"]
    assert "linked statically" in spot["why"]
    assert run("cc", PROGRAMS / "mpi" / "tour.c", *flags, "-o", tmp_path / "alone").returncode == 0
    weft("record", "-o", tmp_path / "alone.weft", "--", tmp_path / "alone")
    assert Trace(tmp_path / "alone.weft").section("trust")["blind_spots"] == [spot]


@despite_noise
def test_a_killed_job_keeps_its_events_and_a_million_polls_are_one_wait(mpi, tmp_path):
    # A million polls that each give up the CPU would take long on a busy machine.
    quickly = "--mca mpi_yield_when_idle 1 ", "--mca mpi_yield_when_idle 0 --mca odls_base_sigkill_timeout 0 "
    launcher = " ".join(LAUNCHERS[mpi]).replace(*quickly).split()
    job = record_job(tmp_path, *launcher, "-n", 2, compile_with(mpi, tmp_path, "endings.cpp"), succeeds=False)
    polls = [span.end[1] for span in job.spans if span.call == "MPI_Iprobe"]
    assert sum(polls) == 1000000 and max(polls) > 900000
    assert job.tuples("SELECT name FROM spans WHERE open AND name GLOB 'MPI_*'") == [("MPI_Recv",)]
    assert job.tuples("SELECT name, depth FROM spans WHERE cut OR name = 'MPI_Barrier' ORDER BY 1") == [
        ("MPI_Barrier", 0)] * 2 + [("MPI_Send", 0)] * 2


PARAMETER_TYPES = {
    "bB": r"void \*", "nm": r"(int|MPI_Count) \w+$", "NM": r"(int|MPI_Count) .*[][*]",
    "tu": r"MPI_Datatype \w+$", "TU": r"MPI_Datatype .*[][*]", "ds": r"int \w*(source|dest|rank)$",
    "gh": r"int \w*tag$", "r": "int root$", "k": r"int \w*count$", "c": r"MPI_(Comm|Win|File) \w+$",
    "Cw": r"MPI_(Comm|Win|File) ?\*", "p": r"char \*", "qQR": r"MPI_Request .*[][*]",
    "v": r"MPI_Request \w+$", "f": r"int \*flag", "i": "int .*ind", "o": r"int \*outcount",
    "S": "MPI_Status ", "e": r"MPI_Message \*", "x": r"MPI_Offset \w+$", "P": "int partitions",
    "H": r"MPI_Errhandler \w+$", ".": ""}
PRINT_TABLE = """#include "interpose/mpi_functions.h"
#define X(name, family, variant, wide, signature) @name wide signature
MPI_FUNCTIONS(X)
"""


def test_the_table_of_functions_agrees_with_the_librarys_own_header(mpi):
    header = run(f"mpicc.{mpi}", "-E", "-P", PROGRAMS / "mpi/tour.c").stdout
    declared = dict(re.findall(r"\bint MPI_(\w+) ?\(([^)]*)\)", " ".join(header.split())))
    table = run("cc", "-E", "-P", f"-I{ROOT}/src", "-xc", "-", input=PRINT_TABLE).stdout
    rows = [row for row in re.findall(r"@(\w+) (\d) ([^@]*)", table) if row[0] in declared]
    assert len(rows) > 150
    for name, wide, strings in rows:
        letters = re.sub(r'["\s]', "", strings)
        parameters = [] if declared[name] == "void" else declared[name].split(",")
        assert len(letters) == len(parameters), name
        for letter, parameter in zip(letters, parameters):
            [pattern] = (pattern for group, pattern in PARAMETER_TYPES.items() if letter in group)
            assert re.search(pattern, parameter.strip()), (name, parameter)
            assert letter not in "nmNM" or ("MPI_Count" in parameter) == (wide == "1"), (name, parameter)


def test_a_launcher_shows_only_what_it_starts(cases):
    assert {name for name, in cases.tuples(
        "SELECT spans.name FROM spans JOIN threads ON threads.id = thread WHERE rank IS NULL "
        "AND spans.start > (SELECT min(start) FROM spans WHERE name = 'fork')")} <= {
            "pthread_create", "pthread_join", "fork", "execve", "execvp", "waitpid", "exit"}


def test_weft_and_its_library_link_no_mpi():
    assert "libmpi" not in run("ldd", WEFT, BUILD / "lib/weft/libweft-preload.so").stdout


def write_hpcc_input(directory):
    """The numbers that hpcc reads, a line each: one small problem on a grid of 1 by 2."""
    lines = "title title HPL.out 8 1 128 1 32 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 # 0 0 0 0 "
    (directory / "hpccinf.txt").write_text(lines.replace(" ", "\n"))


@pytest.mark.parametrize("program, stdin", [
    ("/usr/bin/hpcc", "/dev/null"), ("/usr/lib/mumps/dsimpletest", "/usr/lib/mumps/input_simpletest_real")],
    ids=["hpcc", "mumps"])
def test_messages_and_bytes_agree_with_open_mpis_own_monitoring(program, stdin, tmp_path):
    if not Path(program).exists():
        pytest.skip(f"no {program}")
    write_hpcc_input(tmp_path)
    monitoring = ("--mca pml ob1,monitoring --mca pml_monitoring_enable 2 "
                  "--mca pml_monitoring_enable_output 3 --mca pml_monitoring_filename sent").split()
    job = record_job(tmp_path, "sh", "-c", f'exec "$@" < {stdin}', "-", *OPEN_MPI, *monitoring, "-n", 2,
                     program)
    lines = re.findall(r"^E\t(\d+)\t(\d+)\t(\d+) bytes\t(\d+) msgs",
                       "".join(path.read_text() for path in tmp_path.glob("sent.*.prof")), re.MULTILINE)
    theirs = {(int(sender), int(receiver)): (int(count), int(size))
              for sender, receiver, size, count in lines}
    ours = {}
    for sender, receiver, size in job.traffic():
        count, total = ours.get((sender, receiver), (0, 0))
        ours[sender, receiver] = (count + 1, total + size)
    assert ours == theirs and len(ours) >= 2


MULTIGRID = BUILD / "examples/multigrid/multigrid"


@pytest.mark.skipif(not MULTIGRID.exists() or "libmpi.so.40" not in run("ldd", MULTIGRID).stdout,
                    reason="multigrid was not built with Open MPI")
@pytest.mark.parametrize("copied_side, grids", [(0, {"grid 4", "grid 8", "grid 16"}), (8, {"grid 16"})])
def test_multigrid_converges_and_only_its_shared_grids_send(copied_side, grids, record):
    job = record(*LAUNCHERS["openmpi"], "-n", 2, MULTIGRID, 16, copied_side, options=["-q"])
    assert job.process.stdout.startswith("36 problems converged in 207 cycles")
    senders = job.tuples("SELECT DISTINCT region.name FROM spans AS region JOIN spans AS call "
                         "ON call.parent = region.id WHERE call.name = 'MPI_Sendrecv'")
    assert {name for name, in senders} == grids
