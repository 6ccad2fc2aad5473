"""What the recorder costs a Cortex-M3, from the emulator's log of every instruction that it runs."""

import json
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .comparison import Comparison
from .figures import Target, at_most, number
from .harness import WORKLOADS, Failure, Harness, Word
from .peers import Barectf
from .tracers import Weft

FIRMWARE = WORKLOADS / "board"
NEEDS = {"arm-none-eabi-gcc": "gcc-arm-none-eabi", "qemu-system-arm": "qemu-system-arm"}
COMPILER = "arm-none-eabi-gcc -mcpu=cortex-m3 -mthumb -Os -g -ffunction-sections -fdata-sections".split()
EMULATOR = ("qemu-system-arm -M mps2-an385 -nic none -display none -monitor none -semihosting "
            "-icount shift=5,sleep=off").split()
ROUNDS = 30
EVENTS = 200 * ROUNDS
BUFFER_BYTES = 4096
# What regions, counters and the hooks of weft_firmware.h call.
CORE_FUNCTIONS = "start put_bare put describe forget switch priority interrupt".split()


@dataclass(frozen=True)
class Instruction:
    function: str
    text: str


@dataclass(frozen=True)
class Execution:
    elf: Path
    link: Path
    instructions: list[Instruction]

    def inside_regions(self) -> Iterator[Instruction]:
        inside = False
        for instruction in self.instructions:
            inside = instruction.function == "regions" or (inside and instruction.function != "reset")
            if inside:
                yield instruction


def recorder(harness: Harness) -> Path:
    return harness.build / "share" / "weft" / "board"


def disassemble(harness: Harness, elf: Path) -> dict[int, Instruction]:
    found = {}
    function = ""
    for line in harness.run("arm-none-eabi-objdump", "-d", "--no-show-raw-insn", elf).splitlines():
        if label := re.match(r"[0-9a-f]+ <(.*)>:", line):
            function = label[1]
        elif row := re.match(r" *([0-9a-f]+):\t(.*)", line):
            found[int(row[1], 16)] = Instruction(function, row[2])
    return found


def build(harness: Harness, source: str, elf: Word, *flags: Word) -> None:
    harness.run(*COMPILER, "-nostartfiles", "-Wl,--gc-sections", f"-I{FIRMWARE}", f"-I{recorder(harness)}",
                FIRMWARE / source, *flags, "-T", recorder(harness) / "weft.ld",
                "-T", FIRMWARE / "firmware.ld", "-o", elf)


def execute(harness: Harness, name: str, flags: Sequence[Word], every_path: bool = False) -> Execution:
    elf, link, log = (harness.scratch / f"board-{name}.{ending}" for ending in ("elf", "link", "log"))
    build(harness, "firmware.c", elf, f"-DROUNDS={ROUNDS}", f"-DEVERY_PATH={every_path:d}", *flags)
    steps = ["-singlestep"] if "-singlestep" in harness.run("qemu-system-arm", "-help") else [
        "-accel", "tcg,one-insn-per-tb=on"]
    harness.run(*EMULATOR, *steps, "-d", "exec,nochain", "-D", log, "-kernel", elf, "-serial", f"file:{link}")
    addresses = [int(address, 16) for address in re.findall(r"^Trace.*?\[\w+/(\w+)/", log.read_text(), re.M)]
    log.unlink()
    code = disassemble(harness, elf)
    # An instruction that reads a device is begun again, and so is logged twice.
    return Execution(elf, link,
                     [code[now] for before, now in zip([-1, *addresses], addresses) if now != before])


def masked_stretches(instructions: Iterator[Instruction]) -> Iterator[tuple[str, int]]:
    """Each with its function, from the instruction after the one that masks to the one that unmasks."""
    start = None
    for index, instruction in enumerate(instructions):
        if instruction.text.startswith("cpsid"):
            start = index
        elif start is not None and instruction.text.startswith("msr\tPRIMASK"):
            yield instruction.function, index - start
            start = None


def sizes(harness: Harness, *arguments: Word) -> tuple[int, int]:
    """The code and the RAM of sources that are linked together."""
    output = harness.scratch / "board-size.o"
    harness.run(*COMPILER, "-nostdlib", "-r", *arguments, "-o", output)
    code, data, zeroed = map(int, harness.run("arm-none-eabi-size", output).splitlines()[1].split()[:3])
    return code, data + zeroed


def add_sizes(bench: Comparison, sources: Sequence[Path]) -> None:
    """These are with the port's own clock, as most firmware would have it."""
    harness = bench.harness
    roots = [f"-Wl,--undefined=weft_{name}_" for name in CORE_FUNCTIONS]
    core, _ = sizes(harness, *sources, "-Wl,--gc-sections", *roots)
    everything, ram_with_names = sizes(harness, *sources)
    _, ram = sizes(harness, *sources, "-DWEFT_NAMES=0")
    for what, size, most in [("code for regions, counters and kernel hooks", core, 1024),
                             ("code with everything", everything, 2048),
                             ("RAM for a core, beside its buffer", ram - BUFFER_BYTES, 128)]:
        bench.add(what, Weft.name, f"{size:,} bytes", at_most(size, most, "bytes"))
    bench.add("RAM for the optional table of 24 names", Weft.name, f"{ram_with_names - ram:,} bytes")


def check_complete(harness: Harness, run: Execution) -> None:
    trace = harness.scratch / "board.weft"
    harness.run(harness.weft, "capture", "-q", "--elf", run.elf, "--from", f"file:{run.link}", "-o", trace)
    [row] = json.loads(harness.run(harness.weft, "query", "--format", "json", trace,
                                   "SELECT events FROM trust"))
    if row["events"] != EVENTS:
        raise Failure(f"the board's trace has {row['events']:,} of the {EVENTS:,} events")


def barectf_sources(harness: Harness) -> list[Word]:
    directory = harness.scratch / "board-barectf"
    directory.mkdir(exist_ok=True)
    harness.run("barectf", "generate", "-c", directory, "-H", directory, "-m", directory,
                FIRMWARE / "barectf.yaml")
    return [f"-I{directory}", "-DNDEBUG", directory / "barectf.c"]


def board(bench: Comparison) -> None:
    """The recorder on an emulated Cortex-M3"""
    harness = bench.harness
    if lacking := [package for command, package in NEEDS.items() if not shutil.which(command)]:
        bench.remark(f"Skipped: install {' and '.join(lacking)}.")
        return
    sources = sorted(recorder(harness).glob("*.c"))
    runs = {Weft.name: execute(harness, "weft", sources)}
    check_complete(harness, runs[Weft.name])
    if bench.available(Barectf):
        runs[Barectf.name] = execute(harness, "barectf",
                                     ["-DBARECTF", "-DWEFT_DISABLE", *barectf_sources(harness)])
    loop = len(list(execute(harness, "bare", ["-DWEFT_DISABLE"]).inside_regions()))
    means = {tool: (len(list(run.inside_regions())) - loop) / EVENTS for tool, run in runs.items()}

    for tool, mean in means.items():
        bench.add("a region event", tool, f"{number(mean)} instructions", at_most(mean, 32, "instructions"))
    if Barectf.name in means:
        share = means[Weft.name] / means[Barectf.name]
        bench.add("that, against barectf", Weft.name, f"{share:.0%}", Target("at most 40%", share <= 0.4))
    usual = max(count for function, count in masked_stretches(runs[Weft.name].inside_regions())
                if function == "weft_put_bare_")
    every_path = execute(harness, "every-path", sources, every_path=True)
    slowest = max(count for _, count in masked_stretches(iter(every_path.instructions)))
    for what, count, most in [("masked for a region event", usual, 24),
                              ("masked on the slowest path", slowest, 45)]:
        bench.add(what, Weft.name, f"{count} instructions", at_most(count, most, "instructions"))
    for tool, run in runs.items():
        size = run.link.stat().st_size / EVENTS
        bench.add("on the link, with framing", tool, f"{number(size)} bytes an event",
                  at_most(size, 4.5, "bytes"))
    add_sizes(bench, sources)
    if Barectf.name in runs:
        code, _ = sizes(harness, *barectf_sources(harness))
        bench.add("code for two types of event, without a platform", Barectf.name, f"{code:,} bytes")
    bench.remark("These are counts of instructions under QEMU, not cycles on a chip. An event's count "
                 "includes its call and its share of opening chunks, and leaves out sending.")
