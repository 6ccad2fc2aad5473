"""Whether replays repeat their recordings, and what they cost."""

import re
import shutil
import signal
import subprocess
from collections.abc import Sequence
from statistics import median

from .comparison import Comparison
from .figures import Target, at_most, number
from .harness import BILLION, CORES, MILLION, ROOT, WORKLOADS, Failure, Harness, Word
from .mpi import OPEN_MPI
from .programs import write_input
from .tracers import Weft

PROGRAMS = ROOT / "tests" / "programs"
TRACE = "replayed.weft"
TIMING_TRIES = 5


def attempt(harness: Harness, *command: Word) -> "subprocess.CompletedProcess[str]":
    """For a command that may fail."""
    return subprocess.run([str(word) for word in command], cwd=harness.scratch, text=True,
                          stdin=subprocess.DEVNULL, capture_output=True)


def record(harness: Harness, command: Sequence[Word]) -> str:
    return harness.run(harness.weft, "record", "-q", "-o", TRACE, "--", *command)


def replaying(harness: Harness, command: Sequence[Word]) -> list[Word]:
    return [harness.weft, "replay", TRACE, "--", *command]


def sysbench(threads: int, events: int) -> list[Word]:
    return ["sysbench", "threads", f"--threads={threads}", f"--events={events}", "--time=0", "--verbosity=1",
            "run"]


def add_tally(bench: Comparison, what: str, successes: Sequence[bool]) -> None:
    bench.add(what, Weft.name, f"{sum(successes)} of {len(successes)}", Target("all", all(successes)))


def add_outputs(bench: Comparison, name: str, command: Sequence[Word]) -> None:
    harness = bench.harness
    recorded = record(harness, command)
    if all(harness.run(*command) == recorded for _ in range(20)):
        raise Failure(f"the output of {name} does not vary, so it proves nothing")
    replays = [attempt(harness, *replaying(harness, command)) for _ in range(harness.choose(100, 10))]
    add_tally(bench, f"{name}: replays with the recorded output",
              [done.returncode == 0 and done.stdout == recorded for done in replays])


def add_rare_bug(bench: Comparison, command: Sequence[Word]) -> None:
    harness = bench.harness
    runs = harness.choose(5000, 1500)
    failures = sum(attempt(harness, *command).returncode != 0 for _ in range(runs))
    bench.add("a rare crash: plain runs that have it", Weft.name, f"{failures} of {runs:,}",
              Target("under 1 in 1,000", failures * 1000 < runs))
    hunt = attempt(harness, harness.weft, "record", "-q", "-o", TRACE, "--until-fail", 1000, "--shake", "--",
                   *command)
    caught = re.search(r"run (\d+), shaken", hunt.stderr)
    if not caught:
        raise Failure(f"--shake did not catch the crash:\n{hunt.stderr}")
    bench.add("a rare crash: runs until `--shake` caught it", Weft.name, caught[1])
    replays = [attempt(harness, *replaying(harness, command)) for _ in range(harness.choose(100, 10))]
    add_tally(bench, "a rare crash: replays that have it",
              [done.returncode == -signal.SIGSEGV for done in replays])


def add_sysbench(bench: Comparison) -> None:
    harness = bench.harness
    command = sysbench(8, 100)
    matches = []
    for _ in range(harness.choose(20, 5)):
        record(harness, command)
        matches.append(attempt(harness, *replaying(harness, command)).returncode == 0)
    add_tally(bench, "`sysbench threads`: recordings that replay", matches)


def record_for_timing(bench: Comparison, name: str, command: Sequence[Word]) -> str | None:
    """A replay that departs stops early, so it has no time to compare."""
    for departed in range(TIMING_TRIES):
        recorded = record(bench.harness, command)
        if attempt(bench.harness, *replaying(bench.harness, command)).returncode == 0:
            if departed:
                bench.remark(f"Recordings of {name} that departed before the one that was timed: {departed}.")
            return recorded
    return None


def add_speed(bench: Comparison, name: str, command: Sequence[Word], most: float) -> None:
    harness = bench.harness
    recorded = record_for_timing(bench, name, command)
    if recorded is None:
        bench.add(name, Weft.name, f"all {TIMING_TRIES} recordings departed",
                  Target(f"at most {most:g} times", False))
        return
    plain_ns, replay_ns = [], []
    for _ in range(harness.choose(5, 3)):
        plain_ns.append(harness.measure(*command).wall_ns)
        replayed = harness.measure(*replaying(harness, command))
        if replayed.output != recorded:
            raise Failure(f"a replay of {name} gave another output")
        replay_ns.append(replayed.wall_ns)
    ratio = median(replay_ns) / median(plain_ns)
    bench.add(f"{name}, {number(median(plain_ns) / BILLION)} s", Weft.name, f"{number(ratio)} times as long",
              at_most(ratio, most, "times"))


def add_costs(bench: Comparison) -> None:
    harness = bench.harness
    write_input(harness, harness.choose(160, 40) * MILLION)
    add_speed(bench, "pigz", ["sh", "-c", f"pigz -p{CORES} < input | cksum"], 1.2)
    add_speed(bench, "`sysbench threads`", sysbench(CORES, harness.choose(2000, 500)), 3)
    contended = harness.compile("contended", WORKLOADS / "contended.c")
    rounds = harness.choose(2_000_000, 500_000)
    for name, shape in {"2 threads on 1 mutex": [2, 2 * rounds, 1, 0],
                        "8 threads on 1 mutex, held longer": [8, rounds // 8, 1, 100],
                        "4 threads on 16 mutexes": [4, rounds, 16, 0]}.items():
        add_speed(bench, name, [contended, *shape], 3)
    for steps in (rounds, 10 * rounds):
        command: list[Word] = [contended, 2, steps // 2, 16, 0]
        record(harness, command)
        bench.add_memory(f"peak memory, {number(steps / MILLION)} M steps", Weft.name,
                         harness.measure(*replaying(harness, command)).peak_bytes)


def replay(bench: Comparison) -> None:
    """Replay"""
    harness = bench.harness
    add_costs(bench)
    orders = harness.compile("replay_orders", PROGRAMS / "replay_orders.c")
    add_outputs(bench, "a task queue", [orders, "queue"])
    add_outputs(bench, "a floating-point sum", [orders, "reduce"])
    if shutil.which("mpicc.openmpi"):
        master = harness.once("replay_choices", lambda output: harness.run(
            "mpicc.openmpi", "-O2", "-g", PROGRAMS / "mpi" / "replay_choices.c", "-o", output))
        add_outputs(bench, "an MPI master and 2 workers",
                    [*OPEN_MPI, "--mca", "mpi_yield_when_idle", 1, "-n", 3, master])
    else:
        bench.remark("Skipped MPI: install libopenmpi-dev.")
    add_sysbench(bench)
    add_rare_bug(bench, [orders, "rare-bug"])
    (harness.scratch / TRACE).unlink()
