"""How close predictions and corrections come to runs that were really made."""

import json
import random
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from .comparison import Comparison
from .figures import Target, number
from .harness import CORES, MILLION, ROOT, WORKLOADS, Failure, Harness, Word
from .programs import write_input
from .tracers import Untraced, Weft

PROGRAMS = ROOT / "tests" / "programs"
TRACE = "accuracy.weft"
PIECE_BYTES = 16384


def program(harness: Harness, name: str, *flags: Word) -> Path:
    return harness.compile(name, PROGRAMS / f"{name}.c", *flags, *harness.weft_flags())


def repeats(harness: Harness) -> range:
    return range(harness.choose(5, 1))


def untraced_ns(harness: Harness, command: Sequence[Word]) -> float:
    return median(harness.measure(*command).wall_ns for _ in repeats(harness))


def record(harness: Harness, command: Sequence[Word], *options: Word) -> None:
    harness.run(harness.weft, "record", "-q", "-o", TRACE, *options, "--", *command)


def query(harness: Harness, sql: str) -> list[list[int]]:
    rows = json.loads(harness.run(harness.weft, "query", TRACE, "--format", "json", sql))
    return [list(row.values()) for row in rows]


def predict_ns(harness: Harness, wishes: Sequence[str]) -> int:
    return int(
        json.loads(harness.run(harness.weft, "predict", TRACE, "--json", "--faster", *wishes))["predicted"]
    )


def ms(ns: float) -> str:
    return f"{number(ns / MILLION)} ms"


def add_estimate(
    bench: Comparison, what: str, text: str, estimate_ns: float, true_ns: float, limit: float
) -> None:
    error = estimate_ns / true_ns - 1
    bench.add(what, Weft.name, f"{text} ({error:+.1%})", Target(f"within {limit:.0%}", abs(error) <= limit))


def add_prediction(
    bench: Comparison, what: str, before_ns: float, predicted_ns: float, after_ns: float
) -> None:
    text = f"{ms(before_ns)}: predicted {ms(predicted_ns)}, measured {ms(after_ns)}"
    add_estimate(bench, what, text, predicted_ns, after_ns, 0.1)


def predict_planted(bench: Comparison, what: str, before: str, wish: str, after: str) -> None:
    harness = bench.harness
    what_if = program(harness, "what_if")
    record(harness, [what_if, *before.split()])
    [[before_ns]] = query(harness, "SELECT measured_time FROM trust")
    add_prediction(
        bench, what, before_ns, predict_ns(harness, [wish]), untraced_ns(harness, [what_if, *after.split()])
    )


def predict_real(bench: Comparison, what: str, before: str, after: str, threads: str) -> None:
    """The factor is the ratio of the CPU times of the changed threads, which `threads` selects in SQL."""
    harness = bench.harness
    sql = f"SELECT id, cpu_time FROM threads {threads}"
    record(harness, ["sh", "-c", after])
    after_cpu_ns = sum(cpu_ns for _, cpu_ns in query(harness, sql))
    record(harness, ["sh", "-c", before])
    changed = query(harness, sql)
    factor = sum(cpu_ns for _, cpu_ns in changed) / after_cpu_ns
    [[before_ns]] = query(harness, "SELECT measured_time FROM trust")
    predicted_ns = predict_ns(harness, [f"thread:{thread}={factor}" for thread, _ in changed])
    add_prediction(
        bench,
        f"{what} ({number(factor)} times faster)",
        before_ns,
        predicted_ns,
        untraced_ns(harness, ["sh", "-c", after]),
    )


def even_out(path: Path) -> None:
    """A factor stands for one gain throughout, but zstd -12 is ten times as slow as -1 on some headers and
    faster on others. Mixing the pieces makes every stretch of the input alike."""
    content = path.read_bytes()
    pieces = [content[at:at + PIECE_BYTES] for at in range(0, len(content), PIECE_BYTES)]
    random.Random(0).shuffle(pieces)
    path.write_bytes(b"".join(pieces))


def prediction(bench: Comparison) -> None:
    """Predicted beside measured"""
    for case in [
        ("a region on the critical path", "in_step 120 60", "a=1.5", "in_step 80 60"),
        ("a region off it", "pipeline 120 60", "b=3", "pipeline 120 20"),
        ("a region, until the bottleneck moves", "pipeline 120 60", "a=6", "pipeline 20 60"),
        ("a lock's hold", "locked 60 40", "big_lock=6", "locked 10 40"),
        ("one of three threads at a barrier", "three_in_step 80 20", "a=4", "three_in_step 20 20"),
    ]:
        predict_planted(bench, *case)
    write_input(bench.harness, bench.harness.choose(64, 24) * MILLION)
    bench.harness.run("xz", "-kf", "-0", "-T1", "input")
    pigz = f"pigz -p{CORES} -c {{}} input > output"
    predict_real(
        bench, "pigz -9 to -3", pigz.format("-9"), pigz.format("-3"), f"ORDER BY 2 DESC LIMIT {CORES}"
    )
    gzip = "xz -dc input.xz | gzip {} > output"
    predict_real(
        bench, "a pipeline, gzip -9 to -5", gzip.format("-9"), gzip.format("-5"), "WHERE process = 'gzip'"
    )
    zstd = "xz -dc input.xz | zstd --single-thread --no-asyncio {} > output"
    change = zstd.format("-12"), zstd.format("-1"), "WHERE process = 'zstd'"
    predict_real(bench, "a pipeline, zstd -12 to -1, until xz limits", *change)
    even_out(bench.harness.scratch / "input")
    bench.harness.run("xz", "-kf", "-0", "-T1", "input")
    predict_real(bench, "the same on evenly mixed input", *change)


def correct(bench: Comparison, what: str, command: Sequence[Word], limit: float) -> None:
    harness = bench.harness
    sql = "SELECT measured_time, corrected_low, corrected_time, corrected_high FROM trust"
    untraced, plain, calibrated = [], [], []
    for _ in repeats(harness):
        untraced.append(harness.measure(*command).wall_ns)
        record(harness, command)
        plain += query(harness, sql)
        record(harness, command, "--calibrate")
        calibrated += query(harness, sql)
    true_ns = median(untraced)
    measured_ns, low_ns, _, high_ns = (median(row[column] for row in plain) for column in range(4))
    what = f"{what}: {ms(true_ns)} untraced, {ms(measured_ns)} traced"
    bench.add(
        what,
        Weft.name,
        f"by default {ms(low_ns)} to {ms(high_ns)}",
        Target("holds the untraced time", low_ns <= true_ns <= high_ns),
    )
    corrected_ns = median(row[2] for row in calibrated)
    add_estimate(bench, what, f"calibrated {ms(corrected_ns)}", corrected_ns, true_ns, limit)


def correction(bench: Comparison) -> None:
    """Corrected beside untraced"""
    dense = program(bench.harness, "dense")
    steps = bench.harness.choose(6, 2) * MILLION
    correct(bench, "dependent multiplications", [dense, "latency", steps, 1], 0.1)
    correct(bench, "independent additions", [dense, "throughput", steps, 1], 0.1)
    correct(bench, "the same on two threads", [dense, "throughput", steps, 2], 0.1)
    correct(bench, "parallel cache misses", [dense, "misses", steps // 2, 1], 0.15)
    correct(bench, "a lock for each of two threads", [dense, "own_lock", steps, 2], 0.1)
    correct(bench, "probes inside a shared lock", [dense, "shared_lock", steps, 2], 0.1)


def budget(bench: Comparison) -> None:
    """Recursive fib under a budget"""
    harness = bench.harness
    n = harness.choose(40, 36)
    previous, leaves = 0, 1
    for _ in range(n):
        previous, leaves = leaves, previous + leaves
    calls = 3 * leaves
    command: list[Word] = [program(harness, "functions", "-finstrument-functions"), n]
    hooks = harness.compile("counting_hooks.so", "-shared", "-fPIC", WORKLOADS / "counting_hooks.c")
    recording: list[Word] = [harness.weft, "record", "-q", "-o", TRACE]
    commands: dict[tuple[str, str], list[Word]] = {
        ("empty hooks", Untraced.name): command,
        ("hooks that only count", Untraced.name): ["env", f"LD_PRELOAD={hooks}", *command],
        ("every call timed", Weft.name): [*recording, "--", *command],
        ("--budget 2%", Weft.name): [*recording, "--budget", "2%", "--", *command],
    }
    times_ns = {key: untraced_ns(harness, words) / calls for key, words in commands.items()}
    sql = "SELECT (SELECT count(*) FROM spans WHERE kind = 'function') + (SELECT sum(count) FROM counted)"
    if query(harness, sql) != [[calls]]:
        raise Failure(f"the trace does not hold all {calls:,} calls")
    counting_ns = times_ns["hooks that only count", Untraced.name]
    for (what, tool), ns in times_ns.items():
        target = (
            Target("no more than counting, within 10%", ns <= 1.1 * counting_ns) if "budget" in what else None
        )
        bench.add(what, tool, f"{number(ns)} ns a call", target)
