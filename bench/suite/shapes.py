"""Inputs that nothing is tuned for, each with the doors that take it."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from shutil import copyfile, which

from . import boards
from .harness import MILLION
from .trace_doors import TRACE, module_doors, program_doors, trace_doors, write_trace
from .visits import Cost, Door, Visit, command

PROCESSORS = [1, 2, 4, 8, 16]
MATRIX_WIDTH = 10


@dataclass(frozen=True)
class Shape:
    name: str  # the unit of its size
    size: int
    doors: Callable[[Visit], Iterable[Door]]
    write: Callable[[Visit], object] = lambda visit: None


def traced(name: str, size: int, divisor: int = 1, other_languages: Sequence[str] = ()) -> Shape:
    """awkward.c runs it at its size over `divisor`, to keep that short, or not at all for 0."""
    return Shape(name, size,
                 lambda visit: chain(trace_doors(visit),
                                     program_doors(visit, name, divisor, other_languages) if divisor else ()),
                 lambda visit: write_trace(visit, name))


def write_runs(visit: Visit) -> None:
    """Two experiments, of copies of one run with other parameters and times: two at each point."""
    visit.harness.run(visit.harness.build / "bench" / "shapes", TRACE, "waits", 8)
    visit.weft("runs", "add", "--db=runs.db", "--name=a", "-p", "p=1", "-p", "W=1", TRACE)
    with closing(sqlite3.connect(visit.path("runs.db"))) as database, database:
        for run in range(2, visit.size + 1):
            p, work = PROCESSORS[run // 4 % len(PROCESSORS)], 1 + run // (4 * len(PROCESSORS))
            database.execute(
                "INSERT INTO weft_runs SELECT ?1, ?1, ?2, started_us, program, command, host, 0, ?3, 16,"
                " wall_ns * ?4, 0, 0 FROM weft_runs WHERE id = 1",
                (run, "ba"[run % 2], p, round(work * (10 + 160 / p) + run % 7)))
            database.execute("INSERT INTO weft_params VALUES (?1, 0, 'p', ?2), (?1, 1, 'W', ?3)",
                             (run, p, work))
        for table in ["workers", "phases", "causes", "totals", "spans"]:
            names = [row[1] for row in database.execute(f"PRAGMA table_info(weft_{table})")][1:]
            columns = ", ".join(f"part.{name}" + " * copy.wall_ns / first.wall_ns" * name.endswith("ns")
                                for name in names)
            database.execute(f"INSERT INTO weft_{table} SELECT copy.id, {columns} FROM weft_{table} part,"
                             " weft_runs copy, weft_runs first"
                             " WHERE run = first.id AND run = 1 AND copy.id > 1")


def database_doors(_: Visit) -> Iterator[Door]:
    for words in ["runs list", "runs experiments", "runs export", "runs export --phases", "model",
                  "model --json", "model --html=page.html", "diff a b"]:
        yield command(f"`{words.partition('=')[0]} --db`", *words.split(), "--db=runs.db")
    for name, parameters in {"experiments": "", "experiment": "name=a", "run": "id=1"}.items():
        yield database_request(name, parameters)
    yield command("`runs copy`", "runs", "copy", "--db=runs.db", "--to=copy.db", writes="copy.db")
    yield Door("`runs delete`", delete_from_copy)


def delete_from_copy(visit: Visit) -> Cost:
    copyfile(visit.path("runs.db"), visit.path("doomed.db"))
    return visit.command("runs", "delete", "--db=doomed.db", "--name=a")


def database_request(name: str, parameters: str) -> Door:
    return Door(f"HTTP `{name}`", lambda visit: visit.request("runs.db", f"{name}?{parameters}"))


def sweep_doors(_: Visit) -> Iterator[Door]:
    def sweep(visit: Visit) -> list[str]:
        return ["sweep", "--db=swept/runs.db", "--traces=swept", "--repeat=1", "-p", "p=1",
                "-p", f"W=1..{visit.size}", "--", "true", "{W}"]

    sweeping = Door("`sweep`", lambda visit: visit.command(*sweep(visit)), writes="swept/")
    yield sweeping
    yield Door("`sweep`, once more", lambda visit: visit.command(*sweep(visit)), [sweeping])
    yield command("`diff` of folders", "diff", "swept", "swept", needs=[sweeping])
    yield Door("`runs add`", lambda visit: visit.command("runs", "add", "--db=added.db", "--name=a",
                                                         *visit.path("swept").glob("*.weft")),
               [sweeping], "added.db")


def write_measurements(visit: Visit, series: int, points: int) -> None:
    """In each format that `weft model` reads."""
    ps = range(1, points + 1)
    values = {f"region{i}": [5 + (95 + i) / p + p * i % 7 / 100 for p in ps] for i in range(series)}
    rows = [(region, p, value) for region, own in values.items() for p, value in zip(ps, own)]
    texts = {
        "csv": ["region,p,time", *(f"{region},{p},{value}" for region, p, value in rows)],
        "txt": ["PARAMETER p", f"POINTS {' '.join(map(str, ps))}", "METRIC time",
                *(f"REGION {region}" + "".join(f"\nDATA {value}" for value in own)
                  for region, own in values.items())],
        "json": [json.dumps({"parameters": ["p"], "measurements": {
            region: {"time": [{"point": [p], "values": [value]} for p, value in zip(ps, own)]}
            for region, own in values.items()}})],
        "jsonl": [json.dumps({"params": {"p": p}, "callpath": region, "metric": "time", "value": value})
                  for region, p, value in rows]}
    for extension, lines in texts.items():
        visit.path(f"timings.{extension}").write_text("\n".join(lines) + "\n")


def model_doors(_: Visit) -> Iterator[Door]:
    for extension in ["csv", "txt", "json", "jsonl"]:
        yield command(f"`model` of .{extension}", "model", f"timings.{extension}", "--at", "p=100000")


def write_matrix(visit: Visit) -> None:
    height = -(-visit.size // MATRIX_WIDTH)
    cells = ", ".join(str(cell * 7919 % 1000003) for cell in range(height * MATRIX_WIDTH))
    visit.path("matrix.sddf").write_text(
        '#1: "Matrix" { long "Bytes"[][]; };;\n'
        f'"Matrix" {{ [{height}][{MATRIX_WIDTH}] {{ {cells} }} }};;\n')


def matrix_doors(_: Visit) -> Iterator[Door]:
    for name in ["row", "column"]:
        yield command(f"`sddf {name}`", "sddf", name, "matrix.sddf", "--index=0")
    elements = command("`sddf elements`", "sddf", "elements", "matrix.sddf", "-o", "elements.sddfb")
    yield elements
    yield command("`sddf gather`", "sddf", "gather", "elements.sddfb", "--field=Bytes", "--index=Row",
                  "--index=Column", needs=[elements])
    yield command("`sddf stats`", "sddf", "stats", "matrix.sddf")
    yield command("`sddf map --dense`", "sddf", "map", "matrix.sddf", "--field=Bytes", "--dense")
    yield command("a record type as a table", "query", "matrix.sddf", "--format=csv", "SELECT * FROM Matrix")


def write_types(visit: Visit) -> None:
    fields = 'double "Seconds"; int "Processor Number"; int "Thread Id"; double "Duration"; int "Depth";'
    visit.path("types.sddf").write_text("".join(
        f'#{tag}: "Type {tag}" {{ {fields} }};;\n"Type {tag}" {{ {tag}.0, 0, 1, 0.5, 1 }};;\n'
        for tag in range(1, visit.size + 1)))


def type_doors(_: Visit) -> Iterator[Door]:
    yield from module_doors("types.sddf")
    yield command("a record type as a table", "query", "types.sddf", 'SELECT * FROM "Type 1"')
    for extension in ["weft", "sddfb"]:
        yield command(f"writing .{extension}", "convert", "types.sddf", f"copy.{extension}")


def has_emulator() -> bool:
    return all(map(which, boards.NEEDS))


def write_link(visit: Visit) -> None:
    if has_emulator():
        boards.build(visit.harness, "awkward.c", "board.elf", f"-DTASKS={visit.size}",
                     *boards.recorder(visit.harness).glob("*.c"))
        visit.harness.run(*boards.EMULATOR, "-kernel", "board.elf", "-serial", "null")


def board_doors(_: Visit) -> Iterator[Door]:
    if has_emulator():
        capture = command("`capture`", "capture", "-q", "--elf=board.elf", "--from=file:board.link",
                          "-o", TRACE)
        yield capture
        yield command("`report`", "report", TRACE, needs=[capture])


# Those that take longest come first.
SHAPES = [
    traced("processes", 100_000, divisor=10),
    traced("names", MILLION, other_languages=["C++", "Fortran"]),
    traced("locks", MILLION, other_languages=["C++"]),
    traced("waits", 500_000, divisor=5),
    traced("threads", 10_000),
    traced("frames", 10_000, other_languages=["C++", "Fortran"]),
    Shape("runs", 10_000, database_doors, write_runs),
    Shape("settings", 300, sweep_doors),
    Shape("tasks", 10_000, board_doors, write_link),
    Shape("rounds", 200_000, lambda visit: program_doors(visit, "rounds", 1, ["C++", "Fortran"])),
    Shape("elements", 2 * MILLION, matrix_doors, write_matrix),
    Shape("types", 100_000, type_doors, write_types),
    Shape("series", 10_000, model_doors, lambda visit: write_measurements(visit, visit.size, 6)),
    Shape("points", 10_000, model_doors, lambda visit: write_measurements(visit, 1, visit.size)),
    traced("seconds", 3600, divisor=0),
]
