"""What recording adds to the run of a real, unmodified program."""

import hashlib
import math
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median, stdev

from .comparison import Comparison
from .figures import Target, number
from .harness import BILLION, CORES, MILLION, ROOT, WORKLOADS, Failure, Harness, Word, remove
from .peers import UFTRACE_RECORD, Uftrace
from .tracers import Tracer, Untraced, Weft

MOST_SLOWDOWN = 0.03

# Long enough for `weft cleanup` to end, and for the kernel to turn perf events off.
IDLE_S = 3

# Student's t for a 95% interval, by the number of pairs.
T_95 = {2: 12.706, 4: 3.182, 8: 2.365}


@dataclass(frozen=True)
class Program:
    command: Sequence[Word]
    output: str
    input_mb: int = 0
    litter: Sequence[str] = ()


def write_input(harness: Harness, size: int) -> None:
    """A tar of the system's headers, cut or repeated to the size."""
    tar = harness.once("headers.tar", lambda path: harness.run("tar", "-cf", path, "-C", "/usr", "include"))
    with tar.open("rb") as file:
        content = file.read(size)
    (harness.scratch / "input").write_bytes((content * math.ceil(size / len(content)))[:size])


def run_once(tracer: Tracer, program: Program) -> tuple[int, bytes]:
    """The wall time, and a digest of the output."""
    scratch = tracer.harness.scratch
    trace = scratch / "program.weft"
    try:
        wall_ns = tracer.execute(program.command, trace).wall_ns
        if tracer.count(trace) == 0:
            raise Failure(f"the trace of {program.command[0]} is empty")
        return wall_ns, hashlib.sha256((scratch / program.output).read_bytes()).digest()
    finally:
        for path in [trace.name, program.output, *program.litter]:
            remove(scratch / path)


def run_pairs(harness: Harness, program: Program) -> list[tuple[int, int]]:
    """Untraced and traced wall times. The two take turns at going first, so that a drift favours neither."""
    tracers = [Untraced(harness), Weft(harness)]
    _, expected = run_once(tracers[0], program)
    pairs = []
    for _ in range(harness.choose(8, 2)):
        times_ns = {}
        for tracer in tracers:
            times_ns[tracer.name], digest = run_once(tracer, program)
            if digest != expected:
                raise Failure(f"the output of {program.command[0]} changed in a run under {tracer.name}")
        pairs.append((times_ns[Untraced.name], times_ns[Weft.name]))
        tracers.reverse()
    return pairs


def slowdown(pairs: Sequence[tuple[int, int]]) -> tuple[float, float, float]:
    """The geometric mean of the pairs' slowdowns, between the ends of its 95% interval."""
    logs = [math.log(traced / untraced) for untraced, traced in pairs]
    mean, margin = fmean(logs), T_95[len(logs)] * stdev(logs) / math.sqrt(len(logs))
    return math.expm1(mean - margin), math.expm1(mean), math.expm1(mean + margin)


def compare(bench: Comparison, name: str, program: Program) -> None:
    if not shutil.which(str(program.command[0])):
        bench.remark(f"Skipped {name}: it is not installed.")
        return
    if program.input_mb:
        write_input(bench.harness, program.input_mb * MILLION // bench.harness.choose(1, 4))
    bench.time_clock()
    pairs = run_pairs(bench.harness, program)
    low, mean, high = slowdown(pairs)
    seconds = median(untraced for untraced, _ in pairs) / BILLION
    bench.add(f"{name}, {number(seconds)} s", Weft.name, f"{mean:+.1%} ({low:+.1%} to {high:+.1%})",
              Target(f"at most {MOST_SLOWDOWN:.0%} slower, identical output", mean <= MOST_SLOWDOWN,
                     is_certain=not low <= MOST_SLOWDOWN < high))


def programs(bench: Comparison) -> None:
    """Real programs"""
    pigz = ["pigz", "-k", f"-p{CORES}", "input"]
    for name, program in {
        "pigz": Program(pigz, "input.gz", 560),
        "pigz, a short run": Program(pigz, "input.gz", 160),
        "xz -T": Program(["xz", "-k", "-3", f"-T{CORES}", "input"], "input.xz", 320),
        "zstd -T": Program(["zstd", "-q", "-12", f"-T{CORES}", "input"], "input.zst", 560),
        "make -j": Program(["make", "-s", f"-j{CORES}", "-f", WORKLOADS / "recorder.mk", f"ROOT={ROOT}"],
                           "recorder.a", litter=["objects"]),
    }.items():
        compare(bench, name, program)


def startup(bench: Comparison) -> None:
    """Starting and finishing"""
    harness = bench.harness
    trace = harness.scratch / "true.trace"
    commands: dict[str, list[Word]] = {
        Weft.name: [harness.weft, "record", "-o", trace, "--", "true"],
        Uftrace.name: [*UFTRACE_RECORD, "--force", "-d", trace, "/bin/true"],
        Untraced.name: ["true"],
    }
    bench.time_clock()
    tracers = [Weft(harness), *bench.available(Uftrace), Untraced(harness)]
    cases = [("recording `true`", tracer, 0, harness.choose(21, 5)) for tracer in tracers]
    cases.append((f"the same after {IDLE_S} s of rest", Weft(harness), IDLE_S, harness.choose(7, 1)))
    for what, tracer, rest_s, runs in cases:
        times_ms = []
        for _ in range(runs):
            time.sleep(rest_s)
            times_ms.append(harness.measure(*commands[tracer.name]).wall_ns / MILLION)
            remove(trace)
        ms = median(times_ms)
        bench.add(what, tracer.name, f"{number(ms)} ms", Target("under 30 ms", ms < 30))
