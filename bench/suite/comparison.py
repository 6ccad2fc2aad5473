"""Runs tracers side by side, in rounds that each begin by timing the clock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median

from .figures import Figure, Results, Target, at_most, number
from .harness import MILLION, Harness
from .tracers import Job, Run, Tracer, Untraced, Weft

CLOCK_JOB = Job("clock", 4 * MILLION)


@dataclass
class Rounds:
    clocks: list[Run] = field(default_factory=list)
    runs: dict[str, list[Run]] = field(default_factory=dict)  # by the tracer's name

    @property
    def clock_ns(self) -> float:
        return median(run.event_ns for run in self.clocks)

    def medians(self, value: Callable[[Run], float]) -> dict[str, float]:
        return {name: median(map(value, runs)) for name, runs in self.runs.items()}

    def maxima(self, value: Callable[[Run], float]) -> dict[str, float]:
        return {name: max(map(value, runs)) for name, runs in self.runs.items()}


class Comparison:
    """One benchmark in progress."""

    def __init__(self, harness: Harness) -> None:
        self.harness = harness
        self.results = Results()

    def available(self, *peers: type[Tracer]) -> list[Tracer]:
        found = []
        for peer in (kind(self.harness) for kind in peers if self.harness.use_peers):
            if lacking := peer.lacks():
                self.remark(f"Skipped {peer.name}: {lacking}.")
            else:
                found.append(peer)
        return found

    def remark(self, text: str) -> None:
        if text not in self.results.remarks:
            self.results.remarks.append(text)

    def time_clock(self) -> None:
        self.results.clock_ns.append(Untraced(self.harness).run(CLOCK_JOB).event_ns)

    def rounds(self, job: Job, own: Sequence[type[Tracer]] = (Weft,), peers: Sequence[type[Tracer]] = (),
               count: int = 5) -> Rounds:
        tracers = [kind(self.harness) for kind in own] + self.available(*peers)
        rounds = Rounds()
        for _ in range(self.harness.choose(count, min(count, 3))):
            rounds.clocks.append(Untraced(self.harness).run(CLOCK_JOB))
            for tracer in tracers:
                rounds.runs.setdefault(tracer.name, []).append(tracer.run(job))
        self.results.clock_ns.append(rounds.clock_ns)
        return rounds

    def add(self, what: str, tool: str, text: str, target: Target | None = None,
            clock_reads: float | None = None) -> None:
        """Targets are Weft's: one that is given with another tool's figure is left out."""
        own_target = target if tool == Weft.name else None
        self.results.figures.append(Figure(what, tool, text, clock_reads, own_target))

    def add_times(self, what: str, rounds: Rounds, times_ns: dict[str, float],
                  target: Target | None = None, most_reads: float | None = None) -> None:
        for tool, ns in times_ns.items():
            reads = ns / rounds.clock_ns
            self.add(what, tool, f"{number(ns)} ns",
                     at_most(reads, most_reads, "clock reads") if most_reads else target, reads)

    def add_memory(self, what: str, tool: str, peak_bytes: float, most_mb: int | None = None) -> None:
        mb = peak_bytes / MILLION
        self.add(what, tool, f"{number(mb)} MB", at_most(mb, most_mb, "MB") if most_mb else None)
