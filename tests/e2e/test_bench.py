"""The benchmark suite's own honesty. Nothing here asserts a speed."""

import re
import shutil
import sys
from contextlib import ExitStack

import pytest
from conftest import BUILD, ROOT, run, weft

sys.path.insert(0, str(ROOT / "bench"))
from suite import document, doors, programs, shapes, tracers  # noqa: E402
from suite.comparison import Comparison  # noqa: E402
from suite.figures import Figure, Results, at_most  # noqa: E402
from suite.harness import Failure, Harness  # noqa: E402
from suite.visits import Cost  # noqa: E402


@pytest.fixture
def harness(tmp_path):
    with ExitStack() as cleanup:
        yield Harness(BUILD, tmp_path, cleanup, quick=True, use_peers=True)


def test_a_benchmark_prints_its_verdict_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    done = run(sys.executable, ROOT / "bench" / "run.py", "--build", BUILD, "--quick", "--no-peers", "note")
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"Weft +[\d.,]+ ns +[\d.,]+ +at most 1.3 clock reads +(met|MISSED)\n", done.stdout)
    assert list(tmp_path.iterdir()) == []


def test_a_trace_without_the_loops_events_gives_no_figure(harness):
    class WithoutProbes(tracers.Weft):
        program = tracers.Tracer.program

    with pytest.raises(Failure, match="of the 1,000 events"):
        WithoutProbes(harness).run(tracers.Job("region", 1000))


def test_a_program_whose_output_changes_gives_no_figure(harness):
    with pytest.raises(Failure, match="output of sh changed"):
        programs.run_pairs(harness, programs.Program(["sh", "-c", "echo $$ > out"], "out"))


def test_every_command_and_module_has_a_door_that_opens(harness):
    opened = set()
    for shape in shapes.SHAPES:
        if shape.name not in ("processes", "names", "waits", "threads", "frames", "seconds", "points"):
            with doors.visiting(harness, shape, [8]) as [visit]:
                for door in shape.doors(visit):
                    visit.open(door)
            opened |= set(visit.costs)
    assert {"table `holds`", "section `races`", "HTTP `sql`", "reading .json"} <= opened
    elsewhere = {"query", "convert", "doctor"} | (set() if shapes.has_emulator() else {"capture"})
    for parent in [], ["sddf"], ["runs"]:
        listed = weft(*parent, "--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
        for name in {line.split()[0] for line in listed.splitlines()} - elsewhere:
            assert any(door.startswith(f"`{' '.join([*parent, name])}") for door in opened), name


def test_a_fixed_cost_does_not_hide_a_doors_growth():
    def growth(cpu_s):
        return doors.Timing("", *(doors.Sample(n, Cost(cpu_s(n), 1)) for n in (4, 100, 1000))).growth

    assert growth(lambda n: 5 + n / 100) == pytest.approx(10)
    assert growth(lambda n: 5 + n * n / 1e5) == pytest.approx(96.5, abs=0.1)


def test_a_peer_that_is_not_installed_is_named_as_skipped(harness):
    class Absent(tracers.Tracer):
        name = "Absent"
        needs = {"weft-no-such-command": "its-package"}

    bench = Comparison(harness)
    assert bench.available(Absent) == []
    assert bench.results.remarks == ["Skipped Absent: install its-package."]


def test_the_interval_of_a_slowdown_widens_with_the_spread_of_the_pairs():
    assert programs.slowdown([(100, 102)] * 8) == pytest.approx((0.02, 0.02, 0.02))
    assert programs.slowdown([(100, 110), (110, 100)] * 4) == pytest.approx((-0.0817, 0, 0.0889), abs=1e-4)


def test_the_page_lists_a_miss_until_that_benchmark_meets_its_target(harness, tmp_path, monkeypatch):
    page = shutil.copy(document.DOCUMENT, tmp_path)
    monkeypatch.setattr(document, "DOCUMENT", tmp_path / page)

    def misses_after(name, value):
        figure = Figure("planted", "Weft", f"{value} ns", target=at_most(value, 5, "ns"))
        document.update(harness, {name: Results([figure])})
        return dict(document.BLOCK.findall(document.DOCUMENT.read_text()))["misses"]

    assert "| note | planted | 9 ns | at most 5 ns |" in misses_after("note", 9)
    assert "| note | planted | 9 ns |" in misses_after("lock", 1)
    assert "planted" not in misses_after("note", 1)
