"""The packaged tracers that need no daemon."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from .harness import MILLION, WORKLOADS, Harness, Measured, Word
from .tracers import Tracer

UFTRACE_RECORD = ["uftrace", "record", "--no-libcall", "--no-event"]
OTF2_FILES = {"/usr/include/otf2/otf2.h": "libotf2-trace-dev"}


def count_ctf_events(harness: Harness, trace: Path) -> int:
    counts = harness.run("babeltrace2", trace, "--component=sink.utils.counter", "--params=step=+0")
    return sum(map(int, re.findall(r"(\d+) Event messages?", counts)))


def otf2_reader(harness: Harness) -> Path:
    return harness.compile("otf2_profile", WORKLOADS / "otf2_profile.c", "-lotf2")


def count_otf2_events(harness: Harness, trace: Path) -> int:
    return sum(int(harness.run(otf2_reader(harness), anchor)) for anchor in trace.rglob("*.otf2"))


class Barectf(Tracer):
    """Holds the whole run in memory that is already mapped, and writes it after the timed loop."""

    name = "barectf"
    needs = {"barectf": "python3-barectf", "babeltrace2": "babeltrace2"}
    most_events = 5 * MILLION
    buffer_bytes = 96 << 20

    def generated(self) -> Path:
        def generate(directory: Path) -> None:
            directory.mkdir()
            self.harness.run("barectf", "generate", "-c", directory, "-H", directory, "-m", directory,
                             WORKLOADS / "probes" / "barectf.yaml")

        return self.harness.once("barectf", generate)

    def program(self) -> Path:
        flags: list[Word] = [f"-DBUFFER_BYTES={self.buffer_bytes}", f"-I{self.generated()}",
                             self.generated() / "barectf.c"]
        return self.harness.workload(f"barectf-{self.buffer_bytes}", "barectf_probes.h", flags)

    def execute(self, command: Sequence[Word], trace: Path) -> Measured:
        trace.mkdir()
        shutil.copy(self.generated() / "metadata", trace)
        return super().execute(command, trace)

    def count(self, trace: Path) -> int:
        return count_ctf_events(self.harness, trace)


class StreamingBarectf(Barectf):
    """Writes each packet as it fills, which is its quickest way to a closed file."""

    buffer_bytes = 256 << 10


class Otf2(Tracer):
    name = "OTF2 writer"
    needs = OTF2_FILES
    # These fit the writer's buffer, so that nothing is written during the timed loop.
    most_events = 10 * MILLION

    def program(self) -> Path:
        return self.harness.workload("otf2", "otf2_probes.h", ["-lotf2"])

    def count(self, trace: Path) -> int:
        return count_otf2_events(self.harness, trace)


class Uftrace(Tracer):
    name = "uftrace"
    needs = {"uftrace": "uftrace"}
    most_events = 10 * MILLION

    def execute(self, command: Sequence[Word], trace: Path) -> Measured:
        return self.harness.measure(*UFTRACE_RECORD, "-d", trace, *command)

    def count(self, trace: Path) -> int:
        report = self.harness.run("uftrace", "report", "-d", trace, "--output-fields=call")
        return 2 * sum(map(int, re.findall(r"(\d+) +fib$", report, re.MULTILINE)))


class Eztrace(Tracer):
    name = "EZTrace"
    needs = {"eztrace": "eztrace", **OTF2_FILES}
    most_events = MILLION

    def execute(self, command: Sequence[Word], trace: Path) -> Measured:
        trace.mkdir()
        return self.harness.measure("eztrace", "-t", "pthread", "-o", trace, *command)

    def count(self, trace: Path) -> int:
        return count_otf2_events(self.harness, trace)
