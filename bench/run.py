#!/usr/bin/python3
"""Measures Weft against its speed targets, beside the other tracers that are installed."""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from suite import accuracy, boards, collecting, document, mpi, probes, programs, reading, scientific, sddf
from suite import modelling, races, replay, scaling, steering, terminal, viewing
from suite import diagnoses, doors, formats
from suite.comparison import Comparison
from suite.figures import Results, as_text
from suite.harness import CORES, ROOT, Failure, Harness

# A benchmark's docstring is its title.
BENCHMARKS: dict[str, Callable[[Comparison], None]] = {
    "region": probes.region,
    "note": probes.note,
    "function": probes.function,
    "lock": probes.lock,
    "collector": collecting.collector,
    "both-cores": collecting.both_cores,
    "file": collecting.file_size,
    "profile": reading.profile,
    "switches": reading.switches,
    "report": reading.report,
    "ranks": scaling.many_ranks,
    "sddf": sddf.sddf,
    "json": formats.trace_event,
    "otf2": formats.otf2,
    "models": modelling.models,
    "gate": modelling.gate,
    "viewer": viewing.viewer,
    "pager": terminal.pager,
    "text": terminal.text,
    "live": terminal.live,
    "watching": viewing.watching,
    "steering": steering.steering,
    "replay": replay.replay,
    "races": races.races,
    "doors": doors.doors,
    "programs": programs.programs,
    "diagnoses": diagnoses.diagnoses,
    "openmp": scientific.openmp,
    "fortran": scientific.fortran,
    "round-trip": mpi.round_trip,
    "hpcc": mpi.hpcc,
    "startup": programs.startup,
    "prediction": accuracy.prediction,
    "correction": accuracy.correction,
    "budget": accuracy.budget,
    "board": boards.board,
}


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:12}{benchmark.__doc__}" for name, benchmark in BENCHMARKS.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"benchmarks:\n{listing}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="BENCHMARK", help="those to run; all by default")
    parser.add_argument("--build", type=Path, default=os.environ.get("WEFT_BUILD", ROOT / "build"),
                        metavar="DIR", help="Weft's build tree")
    parser.add_argument("--quick", action="store_true", help="shorter and fewer runs, for tuning")
    parser.add_argument("--no-peers", action="store_true", help="measure Weft alone")
    parser.add_argument("--document", action="store_true", help="write the results to docs/performance.md")
    parser.add_argument("--shapes", default="", metavar="REGEX",
                        help="of the doors, try only these shapes")
    parser.add_argument("--doors", default="", metavar="REGEX",
                        help="try only these doors, and list each of them")
    arguments = parser.parse_intermixed_args()
    if arguments.document and (arguments.shapes or arguments.doors):
        parser.error("--document needs every shape and door")
    for name in arguments.names:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark '{name}'; choose from {', '.join(BENCHMARKS)}")
    if not (arguments.build / "bin" / "weft").exists():
        parser.error(f"{arguments.build} has no bin/weft; build it, or name another tree with --build")
    return arguments


def run_benchmark(harness: Harness, name: str) -> Results:
    print(f"{BENCHMARKS[name].__doc__} ({name})", flush=True)
    bench = Comparison(harness)
    try:
        BENCHMARKS[name](bench)
    except Failure as failure:
        bench.results.failed = True
        bench.remark(f"FAILED: {failure}")
    print(as_text(bench.results), end="\n\n", flush=True)
    return bench.results


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The targets are stated for two cores, which the program and the collector share.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="weft-bench-")))
        harness = Harness(arguments.build.resolve(), scratch, cleanup, quick=arguments.quick,
                          use_peers=not arguments.no_peers, shapes=arguments.shapes, doors=arguments.doors)
        results = {name: run_benchmark(harness, name) for name in arguments.names or BENCHMARKS}
        if arguments.document:
            document.update(harness, results)
    return int(any(result.failed for result in results.values()))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
