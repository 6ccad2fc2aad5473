"""Every way into a trace, on shapes that nothing is tuned for, at two sizes a factor of ten apart."""

import json
import re
import urllib.error
import urllib.parse
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from .browser import WIDTH
from .comparison import Comparison
from .figures import Target, number
from .harness import BILLION, CORES, MILLION, WORKLOADS, Failure, Harness, Word, remove
from .tracers import Weft
from .viewing import ROWS_ON_SCREEN, cpu_seconds, fetch, peak_bytes, serving

# The large size of each, in the unit by which shapes.c names it. Those that take longest come first.
SHAPES = {"names": MILLION, "locks": MILLION, "processes": 100_000, "waits": 500_000, "threads": 10_000,
          "frames": 10_000, "seconds": 3600}
# Those that are written, and whether they are imported.
FORMATS = {"weft": False, "json": True, "otf2": True, "sddf": True, "sddfb": True, "folded": False}
MOST_CPU_S = 40
# Sorting, and tables that outgrow the caches, make ten times the input cost somewhat more than ten times.
MOST_GROWTH = 20
MOST_SHARE_OF_NARROW = 0.2
LEAST_S_TO_JUDGE = 0.2
LISTED = 8
OPENING = "opening the trace"
# These are meant to verify the whole file, whatever is selected.
VERIFYING = ["table `trust`", "table `gaps`"]
# The shapes that awkward.c really runs, and what their sizes are divided by to keep that short.
RECORDED = {"names": 1, "locks": 1, "processes": 10, "waits": 5, "threads": 1, "frames": 1}


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{number(self.cpu_s)} s and {number(self.peak_bytes / MILLION)} MB"


@dataclass(frozen=True)
class Timing:
    door: str
    shape: str
    small: Cost
    large: Cost

    @property
    def what(self) -> str:
        return f"{self.door}, {self.shape}"

    @property
    def growth(self) -> float:
        return max(self.large.cpu_s / max(self.small.cpu_s, LEAST_S_TO_JUDGE / MOST_GROWTH),
                   self.large.peak_bytes / self.small.peak_bytes)

    @property
    def text(self) -> str:
        return f"{self.large}; for a tenth, {self.small}"


class Visit:
    """Tries the doors on one trace. A door that fails has its reason in `refusals`, and no cost."""

    def __init__(self, harness: Harness, shape: str, size: int) -> None:
        self.harness = replace(harness, scratch=harness.scratch / f"{shape}-{size}")
        self.harness.scratch.mkdir()
        self.trace = self.harness.scratch / "trace.weft"
        self.costs: dict[str, Cost] = {}
        self.refusals: dict[str, str] = {}
        harness.run(harness.build / "bench" / "shapes", self.trace, shape, size)
        self.end_ns = int(self.query("SELECT max(start + dur) FROM threads").split()[-1])
        self.window = (self.end_ns // 2, self.end_ns // 2 + self.end_ns // 1000)

    def query(self, sql: str) -> str:
        return self.harness.run(self.harness.weft, "query", self.trace, "--format=csv", sql)

    def wants(self, *doors: str) -> bool:
        return any(door == OPENING or re.search(self.harness.doors, door) for door in doors)

    def run(self, door: str, *words: Word, needed_by: Sequence[str] = ()) -> None:
        if not self.wants(door, *needed_by):
            return
        try:
            measured = self.harness.measure(self.harness.weft, *words, inside=[
                "sh", "-c", f'ulimit -t {MOST_CPU_S}; exec "$@" >/dev/null', "sh"])
            self.costs[door] = Cost(measured.all_cpu_ns / BILLION, measured.peak_bytes)
        except Failure as failure:
            reason = str(failure).partition("\n")[2].replace(f"{self.harness.scratch}/", "")
            self.refusals[door] = reason.partition("\n")[0] or f"stopped after {MOST_CPU_S} s of CPU time"

    def run_whole_and_narrow(self, door: str, *words: Word) -> None:
        self.run(door, *words, needed_by=[narrow(door)])
        reading_s = self.costs[door].cpu_s - self.costs[OPENING].cpu_s if door in self.costs else 0
        if reading_s > LEAST_S_TO_JUDGE and door not in VERIFYING:
            self.run(narrow(door), *words, "--from", f"{self.window[0]}ns", "--to", f"{self.window[1]}ns",
                     needed_by=[door])

    def try_commands(self, sections: Sequence[str]) -> None:
        trace = self.trace
        self.run(OPENING, "query", trace, "SELECT 1")
        for table in re.findall(r"\w+", self.query(".tables")):
            self.run_whole_and_narrow(f"table `{table}`", "query", trace, "--format=csv",
                                      f"SELECT * FROM {table}")
        self.run_whole_and_narrow("`log`", "log", trace)
        for section in sections:
            self.run(f"section `{section}`", "report", trace, section)
        for options in ["--json", "--corrected", "--html=page.html"]:
            self.run(f"`report {options.partition('=')[0]}`", "report", trace, options)
        self.run("`top`", "top", trace, "--once")
        self.run("`predict`", "predict", trace, "--faster", "work=2")
        self.run("`diff`", "diff", trace, trace)
        self.run("joining", "convert", trace, trace, "joined.weft")

    def try_recording(self, shape: str, size: int) -> None:
        """The times include the program's own."""
        part = "" if RECORDED[shape] == 1 else f" of 1/{RECORDED[shape]}"
        command: list[Word] = ["--", awkward(self.harness), shape, size // RECORDED[shape]]
        self.run(f"`record`{part}", "record", "-q", "-o", "recorded.weft", *command,
                 needed_by=[f"`replay`{part}"])
        self.run(f"`replay`{part}", "replay", "recorded.weft", *command)

    def try_formats(self) -> None:
        for extension, is_read in FORMATS.items():
            folder = self.harness.scratch / extension
            folder.mkdir()
            path = folder / f"copy.{extension}"
            self.run(f"writing .{extension}", "convert", self.trace, path,
                     needed_by=[f"reading .{extension}"] + ["`sddf stats`"] * (extension == "sddfb"))
            if is_read and path.exists():
                self.run(f"reading .{extension}", "query", path, "SELECT 1")
            if extension == "sddfb" and path.exists():
                self.run("`sddf stats`", "sddf", "stats", path)
            remove(folder)

    def requests(self, threads: int) -> Iterator[tuple[str, str]]:
        """As the page makes them. The first to need the wait graph pays for it."""
        middle = self.window[0]
        rows = f"width={WIDTH}&threads=1-{min(threads, ROWS_ON_SCREEN)}"
        for name in ["timeline", "cores", "overlays", "crossings"]:
            yield f"HTTP `{name}`", f"{name}?from=0&to={self.end_ns}&{rows}"
            yield narrow(f"HTTP `{name}`"), f"{name}?from={middle}&to={self.window[1]}&{rows}"
        for request in ["trace", "skips", f"point?thread=1&at={middle}", f"wait?thread=1&at={middle}",
                        f"log?from={middle}", "search?text=absent&at=0&direction=next",
                        "section?name=findings",
                        f"sql?sql={urllib.parse.quote('SELECT count(*) FROM spans')}"]:
            yield f"HTTP `{request.partition('?')[0]}`", request

    def try_server(self) -> list[str]:
        """Returns the report's sections."""
        with serving(self.harness, self.trace) as (base, pid):
            trace, _ = fetch(f"{base}api/trace")
            for door, request in self.requests(len(trace["threads"])):
                if not self.wants(door):
                    continue
                before_s = cpu_seconds([pid])
                try:
                    while fetch(f"{base}api/{request}")[0].get("pending"):
                        if cpu_seconds([pid]) - before_s > MOST_CPU_S:
                            self.refusals[door] = f"stopped after {MOST_CPU_S} s of CPU time"
                            return list(trace["sections"])
                    self.costs[door] = Cost(cpu_seconds([pid]) - before_s, peak_bytes(pid))
                except urllib.error.HTTPError as error:
                    self.refusals[door] = json.load(error)["error"]
            return list(trace["sections"])

    def narrow_shares(self) -> Iterator[tuple[str, float]]:
        """What a thousandth of the run costs, over what all of it does, once the trace is open."""
        for door, whole in self.costs.items():
            opening_s = 0 if door.startswith("HTTP") else self.costs[OPENING].cpu_s
            if narrow(door) in self.costs and whole.cpu_s - opening_s > LEAST_S_TO_JUDGE:
                yield door, max(self.costs[narrow(door)].cpu_s - opening_s, 0) / (whole.cpu_s - opening_s)


def narrow(door: str) -> str:
    return f"{door} in a narrow window"


def awkward(harness: Harness) -> Path:
    return harness.compile("awkward", WORKLOADS / "awkward.c", *harness.weft_flags())


def visit(harness: Harness, shape: str, size: int) -> Visit:
    tried = Visit(harness, shape, size)
    tried.try_commands(tried.try_server())
    tried.try_formats()
    if shape in RECORDED:
        tried.try_recording(shape, size)
    remove(tried.harness.scratch)
    return tried


def add_faults(bench: Comparison, what: str, faults: Sequence[tuple[str, str]], count: int,
               target: str) -> None:
    bench.add(what, Weft.name, f"{len(faults)} of {count}", Target(target, not faults))
    for door, text in faults:
        bench.add(f"{what}: {door}", Weft.name, text)


def doors(bench: Comparison) -> None:
    """Every door, on awkward shapes"""
    harness = bench.harness
    # The programs are built before two threads ask for them.
    harness.measure(awkward(harness), "frames", 1)
    sizes = {shape: size // harness.choose(1, 10) for shape, size in SHAPES.items()
             if re.search(harness.shapes, shape)}
    with ThreadPoolExecutor(CORES) as pool:
        jobs = {f"{size:,} {shape}": [pool.submit(visit, harness, shape, part) for part in (size, size // 10)]
                for shape, size in sizes.items()}
    visits = {shape: (large.result(), small.result()) for shape, (large, small) in jobs.items()}
    timings = [Timing(door, shape, small.costs[door], cost) for shape, (large, small) in visits.items()
               for door, cost in large.costs.items() if door in small.costs]
    listed = len(timings) if harness.doors else LISTED
    for timing in sorted(timings, key=lambda timing: -timing.large.cpu_s)[:listed]:
        bench.add(f"slowest: {timing.what}", Weft.name, timing.text)
    for timing in sorted(timings, key=lambda timing: -timing.large.peak_bytes)[:LISTED // 2]:
        bench.add(f"most memory: {timing.what}", Weft.name, timing.text)
    add_faults(bench, "outgrow the input",
               [(timing.what, timing.text) for timing in timings if timing.growth > MOST_GROWTH],
               len(timings), f"at most {MOST_GROWTH} times the time and memory for ten times the input")
    shares = sorted((share, door, shape) for shape, (large, _) in visits.items()
                    for door, share in large.narrow_shares())
    worst = {door: (share, shape) for share, door, shape in shares}
    add_faults(bench, "read past a narrow window",
               [(door, f"up to {share:.0%} of the whole's time, with {shape}")
                for door, (share, shape) in worst.items() if share > MOST_SHARE_OF_NARROW],
               len(worst), f"at most {MOST_SHARE_OF_NARROW:.0%} of the time for a thousandth of the run")
    for shape, (large, _) in visits.items():
        for door, reason in large.refusals.items():
            bench.add(f"refused: {door}, {shape}", Weft.name, reason)
