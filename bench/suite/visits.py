"""Measures one door at a time on one input: a command, an HTTP request, or the orders to a recording."""

import json
import subprocess
import threading
import time
import urllib.error
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .figures import number
from .harness import BILLION, MILLION, Failure, Harness, Word, remove
from .viewing import fetch, peak_bytes, serving

MOST_CPU_S = 40
TOO_LONG = f"stopped after {MOST_CPU_S} s of CPU time"
BUILDING = threading.Lock()


class Refusal(Exception):
    """The door did not open, for this reason."""


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    peak_bytes: int

    def least(self, other: "Cost") -> "Cost":
        return Cost(min(self.cpu_s, other.cpu_s), min(self.peak_bytes, other.peak_bytes))

    def __str__(self) -> str:
        return f"{number(self.cpu_s)} s and {number(self.peak_bytes / MILLION)} MB"


@dataclass(frozen=True)
class Door:
    name: str
    measure: Callable[["Visit"], Cost]
    needs: Sequence["Door"] = ()  # they write its input
    writes: str = ""  # a file that is removed before each try, or a folder/ that is emptied
    narrow: "Door | None" = None  # the same over a thousandth of the run
    opening: "Door | None" = None  # what both spend before they come to the window


def cpu_s(pid: int) -> float:
    """From the process's own clock, whose id clock_getcpuclockid forms like this. /proc counts in 10 ms."""
    return time.clock_gettime(~pid << 3 | 2)


class Visit:
    """A folder with an input of one size, and the least that each door has cost on it."""

    def __init__(self, harness: Harness, name: str, size: int) -> None:
        self.shared = harness
        self.harness = replace(harness, scratch=harness.scratch / f"{name}-{size}")
        self.harness.scratch.mkdir()
        self.size = size
        self.end_ns = 0
        self.costs: dict[str, Cost] = {}
        with BUILDING:
            harness.measure("true")

    def path(self, name: str) -> Path:
        return self.harness.scratch / name

    def build(self, name: str, *command: Word) -> Path:
        """A program that all visits share."""
        with BUILDING:
            return self.shared.once(name, lambda output: self.shared.run(*command, "-o", output))

    def weft(self, *words: Word) -> str:
        return self.harness.run(self.harness.weft, *words)

    def open(self, door: Door) -> Cost:
        for earlier in door.needs:
            if earlier.name not in self.costs:
                self.open(earlier)
        if door.writes:
            remove(self.path(door.writes))
        if door.writes.endswith("/"):
            self.path(door.writes).mkdir()
        cost = door.measure(self)
        self.costs[door.name] = cost.least(self.costs.get(door.name, cost))
        return self.costs[door.name]

    def command(self, *words: Word) -> Cost:
        try:
            measured = self.harness.measure(self.harness.weft, *words, inside=[
                "sh", "-c", f'ulimit -t {MOST_CPU_S}; exec "$@" >/dev/null', "sh"])
        except Failure as failure:
            raise Refusal(str(failure).partition("\n")[2].partition("\n")[0] or TOO_LONG) from failure
        return Cost(measured.all_cpu_ns / BILLION, measured.peak_bytes)

    def request(self, name: str, *requests: str) -> Cost:
        """Of the last of these, from a new server. The first of all is charged with the server's start."""
        with serving(self.harness, self.path(name)) as (base, pid):
            before_s = after_s = 0.0
            for request in requests:
                before_s = after_s
                try:
                    while fetch(f"{base}api/{request}")[0].get("pending"):
                        if cpu_s(pid) - before_s > MOST_CPU_S:
                            raise Refusal(TOO_LONG)
                except urllib.error.HTTPError as error:
                    raise Refusal(json.load(error)["error"]) from error
                after_s = cpu_s(pid)
            return Cost(after_s - before_s, peak_bytes(pid))

    def orders(self, program: Sequence[Word], *orders: Sequence[str]) -> Cost:
        """With the recorder's part in them. The program prints a line, and waits for its input to end."""
        words = [str(word) for word in (self.harness.weft, "record", "-q", "-o", "held.weft", "--", *program)]
        with subprocess.Popen(words, cwd=self.harness.scratch, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as recorder:
            try:
                if not recorder.stdout or not recorder.stdout.readline():
                    raise Refusal("the program ended too soon")
                before_s = cpu_s(recorder.pid)
                own_s = sum(self.command("control", "held.weft", *order).cpu_s for order in orders)
                return Cost(own_s + cpu_s(recorder.pid) - before_s, peak_bytes(recorder.pid))
            except Refusal:
                recorder.terminate()
                raise


def command(name: str, *words: Word, needs: Sequence[Door] = (), writes: str = "") -> Door:
    return Door(name, lambda visit: visit.command(*words), needs, writes)
