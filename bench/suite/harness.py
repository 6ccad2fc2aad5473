"""Builds the workloads, and runs and times commands in a scratch directory."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "bench" / "workloads"
MILLION = 1_000_000
BILLION = 1_000_000_000
CORES = 2

Word = str | int | Path
T = TypeVar("T")


class Failure(Exception):
    """A command failed, or its result was wrong, so there is no figure to give."""


@dataclass(frozen=True)
class Measured:
    output: str
    wall_ns: int
    own_cpu_ns: int  # without the command's children
    all_cpu_ns: int  # with them
    peak_bytes: int  # of the largest process, children included


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


@dataclass(eq=False)
class Harness:
    build: Path
    scratch: Path
    cleanup: ExitStack
    quick: bool
    use_peers: bool
    shapes: str = ""  # regular expressions that choose among the doors
    doors: str = ""
    built: dict[str, Path] = field(default_factory=dict)

    @property
    def weft(self) -> Path:
        return self.build / "bin" / "weft"

    def choose(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def run(self, *command: Word, env: Mapping[str, str] | None = None) -> str:
        words = [str(word) for word in command]
        try:
            done = subprocess.run(words, cwd=self.scratch, env={**os.environ, **(env or {})}, text=True,
                                  errors="replace", stdin=subprocess.DEVNULL, capture_output=True)
        except OSError as error:
            raise Failure(f"cannot run {words[0]}: {error.strerror}") from error
        if done.returncode != 0:
            raise Failure(f"`{' '.join(words)}` ended with status {done.returncode}:\n{done.stderr.strip()}")
        return done.stdout

    def measure(self, *command: Word, env: Mapping[str, str] | None = None,
                inside: Sequence[Word] = ()) -> Measured:
        """`inside` is a command that starts the measurement, and is not part of it."""
        result = self.scratch / "measured.json"
        measure = self.compile("measure", WORKLOADS / "measure.c")
        output = self.run(*inside, measure, result, *command, env=env)
        return Measured(output, **json.loads(result.read_text()))

    def once(self, name: str, make: Callable[[Path], object]) -> Path:
        """A file of the scratch directory, which `make` writes when it is first asked for."""
        if name not in self.built:
            make(self.scratch / name)
            self.built[name] = self.scratch / name
        return self.built[name]

    def compile(self, name: str, *arguments: Word) -> Path:
        common = ["-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{ROOT}/src", f"-I{WORKLOADS}"]
        return self.once(name, lambda output: self.run("cc", *common, *arguments, "-o", output))

    def workload(self, name: str, probes: str, flags: Sequence[Word] = ()) -> Path:
        fib = self.compile("fib.o", "-c", "-finstrument-functions", WORKLOADS / "fib.c")
        return self.compile(f"workload-{name}", f'-DPROBES="probes/{probes}"', WORKLOADS / "workload.c", fib,
                            *flags)

    def weft_flags(self) -> list[Word]:
        return [f"-I{ROOT}/include", f"-L{self.build}/lib", f"-Wl,-rpath,{self.build}/lib", "-lweft"]
