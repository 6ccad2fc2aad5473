"""The doors that read a trace, and those that run a program, for the shapes of shapes.c and awkward.c."""

import re
import urllib.parse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from shutil import which

from .browser import WIDTH
from .harness import WORKLOADS, Word
from .viewing import ROWS_ON_SCREEN, fetch, serving
from .visits import Cost, Door, Visit, command

TRACE = "trace.weft"
OPENING = command("opening the trace", "query", TRACE, "SELECT 1")
# Those that are written, and whether they are imported.
FORMATS = {"weft": False, "json": True, "otf2": True, "sddf": True, "sddfb": True, "folded": False,
           "csv": False}
# These are meant to verify the whole file, whatever is selected.
VERIFYING = ["trust", "gaps"]
COMPILERS = {"C": ("cc", "awkward.c"), "C++": ("c++", "awkward.c"), "Fortran": ("gfortran", "awkward.f90")}


def write_trace(visit: Visit, shape: str) -> None:
    visit.harness.run(visit.harness.build / "bench" / "shapes", TRACE, shape, visit.size)
    visit.end_ns = int(visit.weft("query", TRACE, "SELECT max(start + dur) FROM threads",
                                  "--format=csv").split()[-1])


def window(visit: Visit) -> tuple[int, int]:
    return visit.end_ns // 2, visit.end_ns // 2 + visit.end_ns // 1000


def with_window(name: str, *words: Word) -> Door:
    def narrow(visit: Visit) -> Cost:
        from_ns, to_ns = window(visit)
        return visit.command(*words, "--from", f"{from_ns}ns", "--to", f"{to_ns}ns")

    return replace(command(name, *words), narrow=Door(f"{name} in a narrow window", narrow), opening=OPENING)


def command_doors(visit: Visit) -> Iterator[Door]:
    yield OPENING
    for table in re.findall(r"\w+", visit.weft("query", TRACE, "--format=csv", ".tables")):
        words = f"table `{table}`", "query", TRACE, "--format=csv", f"SELECT * FROM {table}"
        yield command(*words) if table in VERIFYING else with_window(*words)
    yield with_window("`log`", "log", TRACE)
    with serving(visit.harness, visit.path(TRACE)) as (base, _):
        sections = fetch(f"{base}api/trace")[0]["sections"]
    for section in sections:
        yield command(f"section `{section}`", "report", TRACE, section)
    for option in ["--json", "--corrected", "--html=page.html"]:
        yield command(f"`report {option.partition('=')[0]}`", "report", TRACE, option)
    yield command("`top`", "top", TRACE, "--once")
    yield command("`predict`", "predict", TRACE, "--faster", "work=2")
    yield command("`diff`", "diff", TRACE, TRACE)
    yield command("joining", "convert", TRACE, TRACE, "joined.weft")
    yield command("`runs add`", "runs", "add", "--db=added.db", "--name=shape", TRACE, writes="added.db")


def module_doors(path: str, *needs: Door) -> Iterator[Door]:
    """Those that take the records of any trace."""
    for name, *options in [("stats",), ("filter", "--where=Depth > 0"), ("merge", path),
                           ("map", "--field=Depth", "--rule=1..=x*2"), ("gather", "--index=Thread Id")]:
        yield command(f"`sddf {name}`", "sddf", name, path, *options, needs=needs)


def format_doors() -> Iterator[Door]:
    for extension, is_read in FORMATS.items():
        path = f"{extension}/copy.{extension}"
        writing = command(f"writing .{extension}", "convert", TRACE, path, writes=f"{extension}/")
        yield writing
        if is_read:
            yield command(f"reading .{extension}", "query", path, "SELECT 1", needs=[writing])
        if extension == "sddfb":
            yield from module_doors(path, writing)


def request_door(name: str, parameters: str, has_window: bool = False) -> Door:
    """As the page makes it, after `trace`. A narrow one follows the whole, as a zoom does."""
    def ask(visit: Visit, *windows: tuple[int, int]) -> Cost:
        rows = f"width={WIDTH}&threads=1-{ROWS_ON_SCREEN}"
        return visit.request(TRACE, "trace", *(
            f"{name}?from={start}&to={end}&{rows}" if has_window else
            f"{name}?{parameters.format(middle=visit.end_ns // 2)}" for start, end in windows))

    narrow = Door(f"HTTP `{name}` in a narrow window",
                  lambda visit: ask(visit, (0, visit.end_ns), window(visit)))
    return Door(f"HTTP `{name}`", lambda visit: ask(visit, (0, visit.end_ns)),
                narrow=narrow if has_window else None)


def request_doors() -> Iterator[Door]:
    yield Door("`view`, to HTTP `trace`", lambda visit: visit.request(TRACE, "trace"))
    for name in ["timeline", "cores", "overlays", "crossings"]:
        yield request_door(name, "", has_window=True)
    for name, parameters in {"skips": "", "point": "thread=1&at={middle}", "wait": "thread=1&at={middle}",
                             "log": "from={middle}", "search": "text=absent&at=0&direction=next",
                             "section": "name=findings",
                             "sql": f"sql={urllib.parse.quote('SELECT count(*) FROM spans')}"}.items():
        yield request_door(name, parameters)


def trace_doors(visit: Visit) -> Iterator[Door]:
    yield from command_doors(visit)
    yield from request_doors()
    yield from format_doors()


def fortran_modules(visit: Visit) -> Path:
    return visit.harness.build / "lib" / "weft" / "fortran"


def awkward(visit: Visit, language: str) -> Path:
    compiler, source = COMPILERS[language]
    return visit.build(f"awkward-{compiler}", compiler, "-O2", "-g", "-pthread",
                       f"-I{fortran_modules(visit)}", WORKLOADS / source, *visit.harness.weft_flags())


def program_doors(visit: Visit, shape: str, divisor: int = 1,
                  other_languages: Sequence[str] = ()) -> Iterator[Door]:
    """The times include the program's own, except for `control`."""
    part = "" if divisor == 1 else f" of 1/{divisor}"

    def program(visit: Visit, language: str = "C") -> list[Word]:
        return [awkward(visit, language), shape, max(visit.size // divisor, 1)]

    def running(name: str, *words: Word, language: str = "C") -> Door:
        return Door(name + part, lambda visit: visit.command(*words, "--", *program(visit, language)))

    recording = running("`record`, with probes in C", "record", "-q", "-o", "recorded.weft")
    yield recording
    yield replace(running("`replay`", "replay", "recorded.weft"), needs=[recording])
    yield replace(running("`sweep`", "sweep", "--db=swept.db", "-p", "p=1", "--repeat=1"), writes="swept.db")
    yield Door(f"`control`{part}", lambda visit: visit.orders(
        [*program(visit), "hold"], ["pause"], ["step", "1ms"], ["resume"], ["snapshot"], ["status"]))
    for language in other_languages:
        is_built = language != "Fortran" or (fortran_modules(visit) / "weft.mod").exists()
        if is_built and which(COMPILERS[language][0]):
            yield running(f"`record`, with probes in {language}", "record", "-q", "-o", "other.weft",
                          language=language)
