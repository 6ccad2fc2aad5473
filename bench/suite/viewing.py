"""How fast the viewer's server answers, and in how much memory."""

import json
import random
import re
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from statistics import quantiles
from typing import Any

from .comparison import Comparison
from .figures import at_most, number
from .harness import MILLION, WORKLOADS, Failure, remove
from .tracers import Weft

WIDTH = 1920
ROWS_ON_SCREEN = 40
NARROWEST_NS = 10_000
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url: str) -> tuple[Any, float]:
    """The answer, and the milliseconds until its last byte."""
    start = time.perf_counter()
    with DIRECT.open(url) as response:
        body = response.read()
    elapsed = time.perf_counter() - start
    return json.loads(body), elapsed * 1000


def timeline_url(base: str, start: float, end: float, threads: list[Any]) -> str:
    ids = ",".join(str(thread["id"]) for thread in threads)
    return f"{base}api/timeline?from={start:.0f}&to={end:.0f}&width={WIDTH}&threads={ids}"


def moves(base: str, trace: Any, count: int) -> Iterator[str]:
    """Jumps to windows of every scale alike, each centred on a thread that is on the screen and alive."""
    chance = random.Random(1)
    threads = trace["threads"]
    for _ in range(count):
        top = chance.randrange(max(len(threads) - ROWS_ON_SCREEN, 0) + 1)
        shown = threads[top:top + ROWS_ON_SCREEN]
        thread = chance.choice(shown)
        middle = chance.uniform(thread["start"], thread["end"])
        length = NARROWEST_NS * (trace["duration"] / NARROWEST_NS) ** chance.random()
        yield timeline_url(base, middle - length / 2, middle + length / 2, shown)


def moves_beside_analyses(base: str, trace: Any) -> list[float]:
    """Has every section worked out, and times moves for as long as one is pending."""
    urls = cycle(moves(base, trace, 400))
    times = []
    for section in trace["sections"]:
        while fetch(f"{base}api/section?name={section}")[0].get("pending"):
            times.append(fetch(next(urls))[1])
    return times


def peak_bytes(pid: int) -> int:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) * 1024


def explore(bench: Comparison, path: Path, events: int, what: str) -> None:
    start = time.perf_counter()
    with subprocess.Popen([bench.harness.weft, "view", path, "--no-open"], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True) as server:
        try:
            if not server.stdout or not (base := server.stdout.readline().strip()):
                raise Failure("weft view did not start")
            trace, _ = fetch(f"{base}api/trace")
            fetch(timeline_url(base, 0, trace["duration"], trace["threads"][:ROWS_ON_SCREEN]))
            first = time.perf_counter() - start
            if trace["events"] < events:
                raise Failure(f"the trace holds {trace['events']:,} of {events:,} events")
            times = [fetch(url)[1] for url in moves(base, trace, bench.harness.choose(400, 100))]
            beside = moves_beside_analyses(base, trace)
            peak = peak_bytes(server.pid)
        finally:
            server.terminate()
    usual = quantiles(times, n=20)[-1]
    bench.add(f"first timeline, {what}", Weft.name, f"{number(first)} s", at_most(first, 1, "s"))
    bench.add(f"pan or zoom, 95th percentile, {what}", Weft.name, f"{number(usual)} ms",
              at_most(usual, 50, "ms"))
    bench.add(f"pan or zoom, slowest, {what}", Weft.name, f"{number(max(times))} ms")
    if len(beside) > 1:
        busy = quantiles(beside, n=20, method="inclusive")[-1]
        bench.add(f"pan or zoom beside the analyses, 95th percentile, {what}", Weft.name,
                  f"{number(busy)} ms", at_most(busy, 50, "ms"))
    bench.add_memory(f"peak memory, {what}", Weft.name, peak, 256)


def viewer(bench: Comparison) -> None:
    """The viewer's server"""
    harness = bench.harness
    bursts = harness.compile("bursts", '-DPROBES="probes/weft_probes.h"', WORKLOADS / "bursts.c",
                             *harness.weft_flags())
    path = harness.scratch / "bursts.weft"
    for events, threads in ((harness.choose(1000, 100) * MILLION, 8),
                            (harness.choose(100, 10) * MILLION, 10_000)):
        try:
            Weft(harness).execute([bursts, events, threads], path)
            bench.time_clock()
            explore(bench, path, events, f"{events // MILLION:,} M events on {threads:,} threads")
        finally:
            remove(path)
    bench.remark(f"The timeline is {WIDTH:,} pixels wide and shows up to {ROWS_ON_SCREEN} threads. The trace "
                 "is in the page cache, and the peak memory includes every section of the report.")
