"""What it costs to get events into a finished file, and how large that is."""

from .comparison import Comparison, Rounds
from .figures import Target, at_most, number
from .harness import CORES, MILLION
from .lttng import Lttng
from .peers import Barectf, Otf2, StreamingBarectf
from .tracers import Job, Weft


def add_collector(bench: Comparison, work: str, rounds: Rounds, most_reads: float) -> None:
    cpu_ns = rounds.medians(lambda run: run.process.own_cpu_ns / run.events)
    bench.add_times(f"CPU an event, {work}", rounds, cpu_ns, most_reads=most_reads)
    for tool, peak_bytes in rounds.maxima(lambda run: run.process.peak_bytes).items():
        bench.add_memory(f"peak memory, {work}", tool, peak_bytes, 128)


def collector(bench: Comparison) -> None:
    """The collector"""
    events = bench.harness.choose(50, 20) * MILLION
    add_collector(bench, "irregular work",
                  bench.rounds(Job("irregular", events), peers=(Lttng,), count=3), 0.45)
    add_collector(bench, "deep nesting", bench.rounds(Job("nested", events), count=3), 0.6)
    events *= bench.harness.choose(10, 3)
    add_collector(bench, f"{events // MILLION} M irregular events",
                  bench.rounds(Job("irregular", events), count=1), 0.45)


def both_cores(bench: Comparison) -> None:
    """Both cores emitting flat out"""
    job = Job("region", bench.harness.choose(100, 30) * MILLION, CORES)
    rounds = bench.rounds(job, peers=(StreamingBarectf, Otf2, Lttng), count=3)
    bench.add_times("wall time an event, to the closed file", rounds,
                    rounds.medians(lambda run: run.process.wall_ns * CORES / run.events), most_reads=1.7)
    # A run that loses an event fails before it gets here.
    bench.add("events lost", Weft.name, "0", Target("none", True))


def file_size(bench: Comparison) -> None:
    """The size of the file"""
    job = Job("irregular", bench.harness.choose(20, 10) * MILLION)
    rounds = bench.rounds(job, peers=(Barectf, Otf2, Lttng), count=1)
    step_ticks = rounds.clocks[0].printed["step_ticks"]
    if step_ticks > 1:
        bench.remark(f"The counter advances in steps of {step_ticks} ticks, so the lower target applies.")
    for tool, size in rounds.medians(lambda run: run.trace_bytes / run.events).items():
        bench.add("an event of irregular work", tool, f"{number(size)} bytes",
                  at_most(size, 0.7 if step_ticks > 1 else 1.25, "bytes"))
