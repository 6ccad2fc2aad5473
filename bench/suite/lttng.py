"""LTTng-UST, under a session daemon of the suite's own."""

import dataclasses
import os
import re
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from .harness import MILLION, Failure, Harness, Measured, Word
from .peers import count_ctf_events
from .tracers import Job, Tracer

DAEMON_WAIT_S = 20

# LTTng has fixed places for root's daemon, which its programs always try. In namespaces with an empty /run
# and /dev/shm they meet no daemon but this one, and leave nothing behind.
UNSHARE = ["unshare", "--map-root-user", "--mount", "--net"]
START = ("mount -t tmpfs none /run && mount -t tmpfs none /dev/shm && echo isolated && "
         "exec lttng-sessiond --no-kernel --group=root >/dev/null")


class Daemon:
    def __init__(self, harness: Harness) -> None:
        self.harness = harness
        self.env = {"LTTNG_HOME": str(harness.scratch), "LTTNG_UST_ALLOW_BLOCKING": "1"}
        log = harness.scratch / "lttng.log"
        with log.open("w") as errors:
            self.process = subprocess.Popen([*UNSHARE, "sh", "-c", START], env={**os.environ, **self.env},
                                            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors)
        harness.cleanup.callback(self.stop)
        self.enter: list[Word] = ["nsenter", f"--target={self.process.pid}", "--user", "--mount", "--net",
                                  "--preserve-credentials", f"--wd={harness.scratch}"]
        if not (self.process.stdout and self.process.stdout.readline() and self.answers()):
            raise Failure(f"lttng-sessiond did not start: {log.read_text().strip()}")

    def answers(self) -> bool:
        deadline = time.monotonic() + DAEMON_WAIT_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(Failure):
                self.tell("list")
                return True
            time.sleep(0.05)
        return False

    def tell(self, *arguments: Word) -> None:
        self.harness.run(*self.enter, "lttng", "--no-sessiond", *arguments, env=self.env)

    def consumers(self) -> list[Path]:
        """The folders in /proc of the processes that write the traces."""
        lists = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        children = [Path("/proc", pid) for children in lists for pid in children.read_text().split()]
        return [child for child in children if (child / "comm").read_text().strip() == "lttng-consumerd"]

    def consumer_cpu_ns(self) -> int:
        return sum(int(stat.read_text().split()[0])
                   for consumer in self.consumers() for stat in consumer.glob("task/*/schedstat"))

    def consumer_peak_bytes(self) -> int:
        return sum(1024 * int(kb) for consumer in self.consumers()
                   for kb in re.findall(r"VmHWM:\s*(\d+)", (consumer / "status").read_text()))

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(DAEMON_WAIT_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


@cache
def daemon_of(harness: Harness) -> Daemon:
    return Daemon(harness)


class IdleLttng(Tracer):
    """Tracepoints that no session has enabled."""

    name = "LTTng-UST"
    needs = {"lttng-sessiond": "lttng-tools", "babeltrace2": "babeltrace2",
             "lttng-gen-tp": "liblttng-ust-dev"}
    preload = ""

    def lacks(self) -> str | None:
        if lacking := super().lacks():
            return lacking
        try:
            self.harness.run(*UNSHARE, "true")
        except Failure:
            return "it is run in a user namespace, which this system does not allow"
        return None

    def program(self) -> Path:
        return self.harness.workload("lttng", "lttng_probes.h", ["-llttng-ust", "-ldl"])

    def execute(self, command: Sequence[Word], trace: Path) -> Measured:
        daemon = daemon_of(self.harness)
        preload = ["env", f"LD_PRELOAD={self.preload}"] if self.preload else []
        return self.harness.measure(*preload, *command, env=daemon.env, inside=daemon.enter)


class Lttng(IdleLttng):
    """The CPU time and memory of a run are the consumer daemon's. Its wall time ends with the program,
    because `lttng stop` polls too slowly to tell when the files were closed."""

    most_events = 2 * MILLION
    enabled = "bench:*"

    def execute(self, command: Sequence[Word], trace: Path) -> Measured:
        daemon = daemon_of(self.harness)
        daemon.tell("create", "bench", "--output", trace)
        try:
            daemon.tell("enable-channel", "-u", "c", "--subbuf-size=4M", "--num-subbuf=8",
                        "--blocking-timeout=inf")
            daemon.tell("enable-event", "-u", "-c", "c", self.enabled)
            daemon.tell("start")
            # The first program to register has the buffers made, which is no cost of an event.
            IdleLttng(self.harness).run(Job("fib", 2))
            before_ns = daemon.consumer_cpu_ns()
            measured = super().execute(command, trace)
            daemon.tell("stop")
            return dataclasses.replace(measured, own_cpu_ns=daemon.consumer_cpu_ns() - before_ns,
                                       peak_bytes=daemon.consumer_peak_bytes())
        finally:
            daemon.tell("destroy", "bench")

    def count(self, trace: Path) -> int:
        return count_ctf_events(self.harness, trace)


class LttngTracef(Lttng):
    name = "LTTng tracef"
    most_events = MILLION
    enabled = "lttng_ust_tracef:*"

    def program(self) -> Path:
        return self.harness.workload("tracef", "tracef_probes.h", ["-llttng-ust", "-ldl"])


class LttngLocks(Lttng):
    name = "LTTng's pthread wrapper"
    most_events = MILLION
    enabled = "lttng_ust_pthread:*"
    preload = "liblttng-ust-pthread-wrapper.so"

    def program(self) -> Path:
        return Tracer.program(self)
