"""Calls on files: their paths, sizes and positions, and the section that sums them up."""

import re
import shutil
from collections import Counter

import pytest
from conftest import run


@pytest.fixture
def io_calls(build):
    return build("io_calls.c")


def rows_on(trace, name, columns="op, bytes, position", where="op IN ('read', 'write')"):
    path = trace.path.parent.resolve() / name
    return trace.tuples(f"SELECT {columns} FROM io WHERE path = '{path}' AND {where} ORDER BY start")


@pytest.mark.parametrize(
    "flags, some_calls",
    [
        ([], {"open", "read", "pread", "pwritev2", "lseek"}),
        (["-D_FILE_OFFSET_BITS=64"], {"open64", "pread64", "pwritev64v2", "lseek64"}),
        (["-D_FORTIFY_SOURCE=2"], {"__open_2", "__read_chk", "__pread_chk"}),
        (["-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"], {"__open64_2", "__pread64_chk"}),
    ],
)
def test_fortified_and_64_bit_calls_are_seen_like_the_plain_ones(record, build, flags, some_calls):
    trace = record(build("io_calls.c", "-U_FORTIFY_SOURCE", *flags), "variants", 10)
    writes = [(100, 0), (7, 100), (5, 200), (7, 300), (7, 107)]
    reads = [(10, 20), (7, 30), (5, 302), (7, 1)]
    opened, synced, closed = [(op, None, None) for op in ("open", "sync", "close")]
    assert rows_on(trace, "data", where="1") == [
        opened, *[("write", *row) for row in writes], synced, closed,
        opened, ("seek", None, 20), *[("read", *row) for row in reads], closed,
    ]
    assert some_calls <= {call for (call,) in rows_on(trace, "data", "call", "1")}
    assert rows_on(trace, "missing", "op, error", "1") == [("open", "ENOENT")]


def test_positions_hold_with_shared_offsets_and_appends(record, io_calls):
    trace = record(io_calls, "shared_offsets")
    assert rows_on(trace, "shared", "bytes, position") == [(10, 0), (11, 10), (12, 21), (13, 33), (14, None)]


def test_a_reused_descriptor_gets_its_new_path_however_it_was_closed(record, io_calls):
    trace = record(io_calls, "reused_numbers")
    paths = trace.tuples("SELECT path FROM io WHERE op = 'write' AND bytes = 2 ORDER BY start")
    closers = "close fclose mapped closedir syscall closefrom close_range dup2 freopen"
    assert [path.rsplit("/")[-1] for (path,) in paths] == closers.split()


def test_a_file_has_one_absolute_path_however_it_was_reached(record, io_calls, tmp_path):
    paths = record(io_calls, "paths").tuples("SELECT path FROM io WHERE op = 'write' ORDER BY start")
    folders = "one one two one one one  one one two  one one two  two".split()
    assert paths == [(str(tmp_path.resolve() / folder / "file"),) for folder in folders]


def test_a_vfork_child_leaves_its_parents_descriptors_alone(record, io_calls):
    assert rows_on(record(io_calls, "vfork_child"), "parent", "bytes") == [(1,), (2,)]


def test_stdio_gives_a_row_for_each_transfer_with_the_programs_line(record, io_calls):
    trace = record(io_calls, "streams")
    writes = rows_on(trace, "text", "bytes, position, site", "op = 'write'")
    assert [row[:2] for row in writes] == [(4096, 0), (4096, 4096), (1808, 8192)]
    assert writes[0][2].startswith("write_lines (io_calls.c:")
    assert rows_on(trace, "text", "sum(bytes)", "op = 'read'") == [(10000,)]
    assert rows_on(trace, "wide", "sum(bytes)") == [(4,)]
    assert rows_on(trace, "late") == [("write", 22, 0)]
    assert trace.tuples("SELECT bytes FROM messages WHERE sender != receiver") == [(6,)]
    assert "secret" not in trace.read("log")


def test_a_copy_in_the_kernel_is_a_read_and_a_write(record, io_calls):
    trace = record(io_calls, "copies")
    assert rows_on(trace, "source", "bytes, position", "op = 'read'") == [(100, 10), (200, 110), (300, 310)]
    assert rows_on(trace, "target", "bytes, position") == [(100, 0), (200, 100), (300, 300)]
    assert trace.tuples("SELECT bytes, sender = receiver FROM messages") == [(300, 1)]


def test_bad_arguments_give_the_same_results_and_errno_as_untraced(record, io_calls, tmp_path):
    untraced = run(io_calls, "bad_arguments", cwd=tmp_path)
    assert untraced.returncode == 0
    assert record(io_calls, "bad_arguments").process.stdout == untraced.stdout


def test_a_read_can_be_cancelled_and_then_has_no_result(record, io_calls):
    trace = record(io_calls, "cancelled")
    assert trace.tuples("SELECT bytes FROM io WHERE op = 'read' AND kind = 'pipe'") == [(None,)]


def test_the_section_sums_up_a_file_and_points_at_small_writes(record, io_calls):
    trace = record(io_calls, "pieces", 16, 100000)
    [log] = [file for file in trace.section("io")["files"] if file["path"].endswith("/log")]
    expected = {"writes": 100000, "written": 1600000, "per_write": 16, "reads": 0, "opens": 1}
    assert {key: log[key] for key in expected} == expected
    assert log["write_time"] == trace.value("SELECT sum(dur) FROM io WHERE op = 'write'")
    text = " ".join(trace.section("io")["text"])
    assert re.search(r"100,000 writes of under 512 bytes .* put \(io_calls", text)


def test_large_writes_draw_no_remark(record, io_calls):
    assert len(record(io_calls, "pieces", 8192, 1500).section("io")["text"]) == 1


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_real_programs_move_the_bytes_that_strace_sees(record, tmp_path):
    script = "seq 50000 > a; sort -r a > b; gzip -c b > c; tar cf d a b c; sed s/1/x/ a > e; tail -c 9 e > f"
    if run("strace", "-ff", "-y", "-s0", "-o", "calls", "sh", "-c", script, cwd=tmp_path).returncode != 0:
        pytest.skip("strace is not allowed here")
    expected = Counter()
    folder = tmp_path.resolve()
    for log in tmp_path.glob("calls.*"):
        pattern = rf"^p?(read|write)\w*\(\d+<({re.escape(str(folder))}/\w)>.* = (\d+)$"
        for op, path, size in re.findall(pattern, log.read_text(), re.MULTILINE):
            expected[op, path, int(size)] += 1
    rows = record("sh", "-c", script).tuples(
        f"SELECT op, path, bytes FROM io WHERE op IN ('read', 'write') AND path GLOB '{folder}/?'"
    )
    assert len(expected) > 10
    assert Counter(rows) == expected
