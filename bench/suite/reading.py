"""How fast traces are read and analysed, and in how much memory."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from .comparison import Comparison
from .figures import Target, at_most, number, times_faster
from .harness import BILLION, MILLION, WORKLOADS, Failure, Harness, Word, remove
from .lttng import Lttng
from .peers import Otf2, Uftrace, otf2_reader
from .tracers import Job, Weft

OTF2_READER = "OTF2 C reader"

# The relay cannot be sure that it blocked, so it aims a little above the waits that it must yield.
SPARE_WAITS = 1.002


@dataclass(frozen=True)
class Reading:
    seconds: float
    peak_bytes: int


def time_reading(bench: Comparison, *command: Word) -> Reading:
    bench.time_clock()
    runs = [bench.harness.measure(*command) for _ in range(bench.harness.choose(3, 1))]
    return Reading(median(run.wall_ns for run in runs) / BILLION, max(run.peak_bytes for run in runs))


def millions(count: float) -> str:
    return f"{count / MILLION:.3g} M"


def check_profile(harness: Harness, trace: Path, events: int) -> None:
    flat = json.loads(harness.run(harness.weft, "report", trace, "profile", "--json"))["profile"]["flat"]
    regions = sum(row["count"] for row in flat if row["name"].startswith("region "))
    if 2 * regions != events:
        raise Failure(f"the profile counts {regions:,} of {events // 2:,} regions")


def profile(bench: Comparison) -> None:
    """The profile of a large trace"""
    harness = bench.harness
    events = harness.choose(100, 20) * MILLION
    readers: dict[str, tuple[str, str, Callable[[Path], list[Word]]]] = {
        Weft.name: (Weft.name, "irregular", lambda trace: [harness.weft, "report", trace, "profile"]),
        Otf2.name: (OTF2_READER, "irregular", lambda trace: [otf2_reader(harness), trace / "trace.otf2"]),
        Uftrace.name: ("uftrace report", "fib", lambda trace: ["uftrace", "report", "-d", trace]),
        Lttng.name: ("babeltrace2", "irregular", lambda trace: ["babeltrace2", "-o", "dummy", trace]),
    }
    rates, peaks = {}, {}
    for tracer in [Weft(harness), *bench.available(Otf2, Uftrace, Lttng)]:
        reader, loop, command = readers[tracer.name]
        with tracer.recording(Job(loop, events)) as run:
            if reader == Weft.name:
                check_profile(harness, run.trace, run.events)
            reading = time_reading(bench, *command(run.trace))
        rates[reader], peaks[reader] = run.events / reading.seconds, reading.peak_bytes

    target = times_faster(rates[Weft.name] / rates[OTF2_READER], 10, f"the {OTF2_READER}") \
        if OTF2_READER in rates else None
    for reader, rate in rates.items():
        bench.add("speed", reader, f"{number(rate / MILLION)} M events/s", target)
        bench.add_memory("peak memory", reader, peaks[reader], 256)
    bench.remark(f"Weft's trace holds {millions(events)} events.")


@contextmanager
def relay_trace(harness: Harness, waits: int, events: int) -> Iterator[tuple[Path, int]]:
    """Records the relay. Gives the trace, and the number of context switches that the kernel counted."""
    relay = harness.compile("relay", '-DPROBES="probes/weft_probes.h"', WORKLOADS / "relay.c",
                            *harness.weft_flags())
    weft = Weft(harness)
    trace = harness.scratch / "relay.weft"
    try:
        recorded = weft.execute([relay, int(waits * SPARE_WAITS), events // waits], trace)
        if (found := weft.count(trace)) < events:
            raise Failure(f"the trace holds {found:,} of {events:,} events")
        yield trace, json.loads(recorded.output)["switches"]
    finally:
        remove(trace)


def count_rows(harness: Harness, trace: Path, source: str, least: int) -> int:
    output = harness.run(harness.weft, "query", trace, "--format", "json", f"SELECT count(*) n FROM {source}")
    found = int(json.loads(output)[0]["n"])
    if found < least:
        raise Failure(f"the trace has {found:,} rows in {source}, and the benchmark needs {least:,}")
    return found


def add_reading(bench: Comparison, what: str, reading: Reading, target: Target, most_mb: int | None) -> None:
    bench.add(f"time, {what}", Weft.name, f"{number(reading.seconds)} s", target)
    bench.add_memory(f"peak memory, {what}", Weft.name, reading.peak_bytes, most_mb)


def switches(bench: Comparison) -> None:
    """The analysis of context switches"""
    harness = bench.harness
    shrink = harness.choose(1, 20)
    with relay_trace(harness, 10 * MILLION // shrink, 0) as (trace, counted):
        found = count_rows(harness, trace, "states WHERE state = 'running'", 10 * MILLION // shrink)
        reading = time_reading(bench, harness.weft, "report", trace, "cpu")
    add_reading(bench, f"{millions(found)} switches", reading, at_most(reading.seconds, 2 / shrink, "s"), 256)
    bench.remark(f"The trace has {found:,} switches; the program's own count was {counted:,}.")


def time_report(bench: Comparison, waits: int, events: int) -> tuple[str, Reading]:
    with relay_trace(bench.harness, waits, events) as (trace, _):
        found = count_rows(bench.harness, trace, "waits", waits)
        return (f"{millions(events)} region events and {millions(found)} waits",
                time_reading(bench, bench.harness.weft, "report", trace))


def report(bench: Comparison) -> None:
    """The whole report"""
    shrink = bench.harness.choose(1, 20)
    waits, events = MILLION // shrink, 100 * MILLION // shrink
    what, few = time_report(bench, waits, events)
    add_reading(bench, what, few, at_most(few.seconds, 3 / shrink, "s"), 512)
    what, many = time_report(bench, 10 * waits, events)
    ratio = many.seconds / few.seconds
    target = Target(f"at most 10 times as long (is {number(ratio)})", ratio <= 10)
    add_reading(bench, what, many, target, None)
