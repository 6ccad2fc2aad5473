"""A recording that a test steers while it runs."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAMS, TIMEOUT_S, WEFT, Trace, wait_until, weft


def place(source, word):
    """As in "crash.c:12", for the line whose comment is that word."""
    lines = (PROGRAMS / source).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if f"/* {word} */" in line]
    return f"{source}:{number}"


def children_of(pid):
    try:
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return []
    return [int(child) for child in " ".join(lists).split()]


def descendants_of(pid):
    return [found for child in children_of(pid) for found in (child, *descendants_of(child))]


def name_and_state(pid):
    try:
        name, _, rest = Path(f"/proc/{pid}/stat").read_text().partition("(")[2].rpartition(")")
    except OSError:
        return "", "X"
    return name, rest.split()[0]


class Live(Trace):
    def control(self, *order):
        return self.read("control", *order)

    def await_ready(self):
        assert self.process.stdout.readline() == "ready\n"
        return self

    def await_pause(self):
        wait_until(lambda: weft("control", self.path, "status").stdout.startswith("paused"))
        return self.control("status")

    def has_unbroken_ticks(self):
        return not self.rows("""select thread from (select thread, 0 + substr(text, 6) as n from notes)
                                group by thread having count(*) != max(n) - min(n) + 1""")

    def states(self):
        """Of the command's processes, by pid."""
        found = {pid: name_and_state(pid) for pid in descendants_of(self.process.pid)}
        own = ("weft cleanup", "pause-watchdog", "signal-witness", "weft")
        return {pid: state for pid, (name, state) in found.items() if name not in own}

    def finish(self, status=0):
        """Ends the program's input, and gives its output and Weft's."""
        said = self.process.communicate(timeout=TIMEOUT_S)
        assert self.process.returncode == status, said
        return said


@pytest.fixture(name="live")
def live_fixture(tmp_path):
    """Starts a recording in a process group of its own, as a shell would."""
    started = []

    def start(*command, options=()):
        path = tmp_path / f"live{len(started)}.weft"
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        words = [str(word) for word in (WEFT, "record", "-o", path, *options, "--", *command)]

        def as_a_job():
            os.setpgid(0, 0)
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        started.append(subprocess.Popen(words, text=True, cwd=tmp_path, preexec_fn=as_a_job, **pipes))
        wait_until(lambda: started[-1].poll() is not None or (path.exists() and path.stat().st_size > 0))
        return Live(path, started[-1])

    yield start
    for process in started:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
