"""What it costs to get events into a finished file, and how large that is."""

from .comparison import Comparison
from .figures import Target, at_most, number
from .harness import CORES, MILLION
from .tracers import Job, Weft


def collector(bench: Comparison) -> None:
    """The collector"""
    events = bench.harness.choose(50, 10) * MILLION
    long_run = bench.harness.choose(20, 5) * events
    for work, job, most_reads, count in [("irregular work", Job("irregular", events), 0.45, 3),
                                         ("deep nesting", Job("nested", events), 0.6, 3),
                                         ("irregular work", Job("irregular", long_run), 0.45, 1)]:
        rounds = bench.rounds(job, count=count)
        if job.events == long_run:
            work = f"a run of {long_run // MILLION:,} M events"
        bench.add_times(f"CPU an event, {work}", rounds,
                        rounds.medians(lambda run: run.process.own_cpu_ns / run.events), most_reads=most_reads)
        for tool, peak_bytes in rounds.maxima(lambda run: run.process.peak_bytes).items():
            bench.add_memory(f"peak memory, {work}", tool, peak_bytes, 128)


def both_cores(bench: Comparison) -> None:
    """Both cores emitting flat out"""
    job = Job("region", bench.harness.choose(100, 30) * MILLION, CORES)
    rounds = bench.rounds(job, count=3)
    bench.add_times("wall time an event, to the closed file", rounds,
                    rounds.medians(lambda run: run.process.wall_ns * CORES / run.events), most_reads=1.7)
    # A run that loses an event fails before it gets here.
    bench.add("events lost", Weft.name, "0", Target("none", True))


def file_size(bench: Comparison) -> None:
    """The size of the file"""
    job = Job("irregular", bench.harness.choose(20, 10) * MILLION)
    rounds = bench.rounds(job, count=1)
    step_ticks = rounds.clocks[0].printed["step_ticks"]
    if step_ticks > 1:
        bench.remark(f"The counter advances in steps of {step_ticks} ticks, so the lower target applies.")
    for tool, size in rounds.medians(lambda run: run.trace_bytes / run.events).items():
        bench.add("an event of irregular work", tool, f"{number(size)} bytes",
                  at_most(size, 0.7 if step_ticks > 1 else 1.25, "bytes"))
