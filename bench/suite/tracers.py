"""What a tracer must do to be measured, and the two that always are: Weft, and none at all."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .harness import Failure, Harness, Measured, Word, remove, size_of


@dataclass(frozen=True)
class Job:
    loop: str  # as workload.c names it
    events: int  # on each thread
    threads: int = 1


@dataclass(frozen=True)
class Run:
    process: Measured
    printed: Mapping[str, float]  # by the workload
    trace: Path
    trace_bytes: int

    @property
    def events(self) -> int:
        return int(self.printed["events"])

    @property
    def event_ns(self) -> float:
        return self.printed["loop_ns"] / self.events


class Tracer:
    name: str
    # The commands and files that it needs, each with its Debian package.
    needs: Mapping[str, str] = {}
    # Slow tracers, and those with a fixed buffer, run shorter loops.
    most_events: int | None = None

    def __init__(self, harness: Harness) -> None:
        self.harness = harness

    def lacks(self) -> str | None:
        """Why this tracer cannot run here, if so."""
        missing = [package for need, package in self.needs.items()
                   if not (Path(need).exists() if need.startswith("/") else shutil.which(need))]
        return f"install {' and '.join(missing)}" if missing else None

    def program(self) -> Path:
        return self.harness.workload("plain", "none.h")

    def execute(self, command: Sequence[Word], trace: Path) -> Measured:
        return self.harness.measure(*command)

    def count(self, trace: Path) -> int | None:
        """The number of events in a trace, or None from a tracer that writes none."""
        return None

    @contextmanager
    def recording(self, job: Job) -> Iterator[Run]:
        """Runs a job and checks that no event was dropped. The trace lasts as long as the context."""
        trace = self.harness.scratch / f"trace-{type(self).__name__}"
        events = min(job.events, self.most_events or job.events)
        try:
            process = self.execute([self.program(), job.loop, events, job.threads, trace], trace)
            [line] = (line for line in process.output.splitlines() if line.startswith("{"))
            run = Run(process, json.loads(line), trace, size_of(trace))
            found = self.count(trace)
            if found is not None and found < run.events:
                raise Failure(f"{self.name} kept {found:,} of the {run.events:,} events of '{job.loop}'")
            yield run
        finally:
            remove(trace)

    def run(self, job: Job) -> Run:
        with self.recording(job) as run:
            return run


class Untraced(Tracer):
    name = "no tracer"


class IdleWeft(Tracer):
    """Weft's probes, outside a recording."""

    name = "Weft"

    def program(self) -> Path:
        return self.harness.workload("weft", "weft_probes.h", self.harness.weft_flags())


class Weft(IdleWeft):
    def execute(self, command: Sequence[Word], trace: Path) -> Measured:
        return self.harness.measure(self.harness.weft, "record", "-q", "-o", trace, "--", *command)

    def count(self, trace: Path) -> int:
        trust = json.loads(self.harness.run(self.harness.weft, "report", trace, "trust", "--json"))["trust"]
        if trust["lost"]:
            raise Failure(f"Weft lost {trust['lost']:,} events")
        return int(trust["events"])
