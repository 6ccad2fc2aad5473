"""How fast the pager and the plain log are, how soon an event shows, and what watching costs."""

import fcntl
import os
import pty
import random
import re
import select
import struct
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from .comparison import Comparison
from .figures import at_most, number, times_faster
from .harness import BILLION, CORES, MILLION, ROOT, Failure, Harness, Word, remove
from .lttng import Lttng
from .reading import time_reading
from .tracers import Job, Weft

ROWS, COLUMNS = 50, 160
PATIENCE_S = 60
REPAINT = "\f"


class Display:
    """A command on a pseudo-terminal, whose output is read as fast as it comes."""

    def __init__(self, *command: Word) -> None:
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        self.process = subprocess.Popen([str(word) for word in command], stdin=slave, stdout=slave,
                                        stderr=slave,
                                        env={**os.environ, "TERM": "xterm", "LC_ALL": "C.UTF-8"},
                                        start_new_session=True)
        os.close(slave)

    def __enter__(self) -> "Display":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def read(self, timeout_s: float) -> bytes:
        return os.read(self.master, 1 << 16) if select.select([self.master], [], [], timeout_s)[0] else b""

    def wait_for(self, pattern: bytes) -> None:
        seen = b""
        while not re.search(pattern, seen, re.DOTALL):
            if not (more := self.read(PATIENCE_S)):
                raise Failure(f"the display never showed {pattern!r}")
            seen += more

    def time_keys(self, keys: str) -> float:
        """Until the whole screen has been sent again after them."""
        while self.read(0.02):
            pass
        began = time.perf_counter()
        os.write(self.master, (keys + REPAINT).encode())
        self.wait_for(rb"\x1b\[2J.*q quit")
        return (time.perf_counter() - began) * 1000

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    def cpu_ns(self) -> int:
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)


def pager(bench: Comparison) -> None:
    """The pager on a large trace"""
    harness = bench.harness
    choices = random.Random(1)
    moves = {
        "jump": ["G", "g", *(f"{choices.randint(1, 99)}p" for _ in range(harness.choose(40, 10)))],
        "jump and page back": [f"{choices.randint(1, 99)}p20b20bbbbbbbbb" for _ in range(10)],
        "search for a word that is nowhere": ["g/absent\r", "G?absent\r"],
        "change to the dashboard": [f"{choices.randint(1, 99)}p\t\t" for _ in range(5)],
    }
    with Weft(harness).recording(Job("irregular", harness.choose(1000, 50) * MILLION // CORES,
                                     threads=CORES)) as run:
        began = time.perf_counter()
        with Display(harness.weft, "log", run.trace) as display:
            display.wait_for(rb"begins.*q quit")
            slowest = {"open": (time.perf_counter() - began) * 1000}
            slowest |= {f"slowest {what}": max(map(display.time_keys, keys)) for what, keys in moves.items()}
            peak = display.peak_bytes()
    crowd = harness.scratch / "crowd.weft"
    harness.run(harness.build / "bench" / "shapes", crowd, "threads", 10_000)
    with Display(harness.weft, "top", crowd) as display:
        display.wait_for(rb"THREAD.*q quit")
        display.time_keys(" ")
        slowest["slowest jump in the dashboard of another trace, with 10,000 live threads"] = max(
            map(display.time_keys, moves["jump"]))
    remove(crowd)
    for what, milliseconds in slowest.items():
        bench.add(what, Weft.name, f"{number(milliseconds)} ms", at_most(milliseconds, 100, "ms"))
    bench.add_memory("peak memory", Weft.name, peak, 128)
    bench.remark(f"The trace holds {run.events // MILLION:,} M events; the screen is {COLUMNS} by {ROWS}.")


def text(bench: Comparison) -> None:
    """The log as text, through a pipe"""
    harness = bench.harness
    rates = {}
    for tracer in [Weft(harness), *bench.available(Lttng)]:
        is_own = tracer.name == Weft.name
        reader = [str(harness.weft), "log"] if is_own else ["babeltrace2"]
        with tracer.recording(Job("irregular", harness.choose(20 if is_own else 2, 1) * MILLION)) as run:
            command: list[Word] = ["sh", "-c", '"$@" | wc -l', "sh", *reader, run.trace]
            if (lines := int(harness.run(*command))) < run.events:
                raise Failure(f"{reader[0]} printed {lines:,} lines for {run.events:,} events")
            rates[Weft.name if is_own else reader[0]] = lines / time_reading(bench, *command).seconds
    peer = rates.get("babeltrace2")
    target = times_faster(rates[Weft.name] / peer, 10, "babeltrace2") if peer else None
    for name, rate in rates.items():
        bench.add("speed", name, f"{number(rate / MILLION)} M lines/s", target)


@contextmanager
def recording(harness: Harness, *command: Word) -> Iterator[tuple[Path, "subprocess.Popen[bytes]"]]:
    trace = harness.scratch / "live.weft"
    words = [str(word) for word in (harness.weft, "record", "-q", "-o", trace, "--", *command)]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0) as process:
        try:
            while process.poll() is None and not (trace.exists() and trace.stat().st_size):
                time.sleep(0.01)
            yield trace, process
        finally:
            process.terminate()
    remove(trace)


def latencies(harness: Harness) -> list[float]:
    """From a line of input to its note on the screen. The thread is quiet in between."""
    program = harness.compile("displayed", ROOT / "tests" / "programs" / "displayed.c", *harness.weft_flags())
    pauses = random.Random(1)
    found = []
    with recording(harness, program, "echo") as (trace, process):
        assert process.stdin
        with Display(harness.weft, "log", "-f", trace) as display:
            display.wait_for(b"following")
            for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:harness.choose(26, 8)]:
                time.sleep(pauses.uniform(0.1, 0.4))
                began = time.perf_counter()
                process.stdin.write(f"{letter}={letter}\n".encode())
                display.wait_for(f"{letter}={letter}".encode())
                found.append((time.perf_counter() - began) * 1000)
    return found


def watching_share(harness: Harness, viewer: list[str], command: list[Word]) -> float:
    """A program that keeps every core busy loses just the CPU time that the display takes."""
    with recording(harness, *command) as (trace, process), Display(harness.weft, *viewer, trace) as display:
        display.wait_for(b"following")
        began, cpu_before = time.perf_counter(), display.cpu_ns()
        while time.perf_counter() - began < harness.choose(6, 2):
            display.read(0.1)
        if process.poll() is not None:
            raise Failure(f"{command[0]} ended while it was being watched")
        return (display.cpu_ns() - cpu_before) / BILLION / (time.perf_counter() - began) / CORES


def live(bench: Comparison) -> None:
    """Watching a recording"""
    harness = bench.harness
    found = latencies(harness)
    bench.add("delay of an event, median", Weft.name, f"{number(median(found))} ms")
    bench.add("delay of an event, longest", Weft.name, f"{number(max(found))} ms",
              at_most(max(found), 250, "ms"))
    programs: dict[str, list[Word]] = {
        "pigz": ["sh", "-c", f"exec pigz -p {CORES} < /dev/urandom"],
        "a loop of probes": [Weft(harness).program(), "irregular", 100 * BILLION, CORES, "unused"],
    }
    for name, command in programs.items():
        for viewer in ["top"], ["log", "-f"]:
            percent = 100 * watching_share(harness, viewer, command)
            bench.add(f"CPU time of `weft {' '.join(viewer)}` on {name}", Weft.name, f"{number(percent)}%",
                      at_most(percent, 1, "%"))
    bench.remark(f"CPU time is a share of the {CORES} cores, which the program keeps busy.")
