"""The program, the collector and the viewer are killed at random moments. WEFT_KILLS says how many times."""

import contextlib
import os
import random
import signal
import struct
import subprocess
import time

import pytest
from conftest import TIMEOUT_S, WEFT, Trace, wait_until, weft
from test_view import viewing

VICTIMS = ["program", "collector", "viewer"]
HEADER_BYTES = 16
NUMBERS = """SELECT t.name, count(*), count(DISTINCT value), min(value), max(value)
             FROM counters JOIN threads t ON t.id = thread GROUP BY thread"""


def a_while(chance):
    """From 0.3 ms to two of the collector's checkpoints, so that its start is hit as well."""
    time.sleep(0.0003 * 700 ** chance.random())


class Round:
    def __init__(self, program, directory, chance):
        self.chance = chance
        self.trace = Trace(directory / "killed.weft")
        self.progress_file = directory / "progress"
        self.progress_file.write_bytes(bytes(24))
        options = chance.choice([[], ["--buffers", "256k"], ["--scheduler", "off"]])
        command = [WEFT, "record", "-q", "-o", self.trace.path, *options, "--", program, "until_input_ends"]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.collector = subprocess.Popen([*command, self.progress_file], text=True, **pipes)

    def progress(self):
        """The program's pid, and how many numbers each of its threads has emitted."""
        pid, *counted = struct.unpack("3q", self.progress_file.read_bytes())
        return pid, counted

    def has_header(self):
        return self.trace.path.exists() and self.trace.path.stat().st_size >= HEADER_BYTES

    def kill(self, victim):
        if victim == "program":
            pid = wait_until(lambda: self.progress()[0])
        a_while(self.chance)
        os.kill(pid if victim == "program" else self.collector.pid, signal.SIGKILL)

    def kill_viewer(self):
        wait_until(self.has_header)
        with subprocess.Popen([WEFT, "view", self.trace.path], env={}, stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL) as viewer:
            a_while(self.chance)
            viewer.kill()
        assert viewer.returncode == -signal.SIGKILL

    def numbers_read(self):
        """How many of each thread's numbers are in the trace. They must be its first, each once."""
        read = [0, 0]
        for name, count, distinct, lowest, highest in self.trace.tuples(NUMBERS):
            assert (distinct, lowest, highest) == (count, 0, count - 1)
            read[int(name)] = count
        return read


def check_without_collector(played, output):
    pid, counted = played.progress()
    assert output == ("done\n" if pid else "")
    if played.has_header():
        assert all(read <= emitted for read, emitted in zip(played.numbers_read(), counted))
        assert played.trace.tuples("SELECT verdict != 'good', lost_is_exact FROM trust") == [(1, 0)]
    else:
        assert weft("report", played.trace.path).returncode == 1


@pytest.mark.parametrize("seed", range(int(os.environ.get("WEFT_KILLS", 6))))
def test_a_kill_harms_no_other_and_every_event_is_read_or_said_to_be_missing(build, tmp_path, seed):
    victim, is_watched = VICTIMS[seed % 3], seed % 2
    played = Round(build("pressure.c", probes="shared"), tmp_path, random.Random(seed))
    with played.collector, contextlib.ExitStack() as stack:
        if is_watched:
            wait_until(played.has_header)
            viewer = stack.enter_context(viewing(played.trace.path))
            viewer.ask_once("sql", sql=NUMBERS)
        played.kill_viewer() if victim == "viewer" else played.kill(victim)
        a_while(played.chance)
        output, said = played.collector.communicate(timeout=TIMEOUT_S)
        assert played.collector.returncode == (0 if victim == "viewer" else -signal.SIGKILL), said
        if is_watched:
            wait_until(lambda: viewer.ask("news", since=0)["ending"] != "growing")

    if victim == "collector":
        return check_without_collector(played, output)
    assert output == ("done\n" if victim == "viewer" else "")
    in_flight = {read - emitted for read, emitted in zip(played.numbers_read(), played.progress()[1])}
    assert in_flight <= ({0} if victim == "viewer" else {0, 1})
    assert played.trace.tuples("SELECT lost, lost_is_exact FROM trust") == [(0, 1)]
