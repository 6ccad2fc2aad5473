"""Checks that each folder of src/ includes only from the folders that it may use."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

ANALYSES = ["analysis/findings", "analysis/log"]

# A folder may use itself, what is listed beside it, and whatever the listed folders may use.
# A listed header allows that header alone. "include" is the public header's folder.
USES: dict[str, list[str]] = {
    "include": [],
    "wire": [],
    "probe": ["wire", "include"],
    "interpose": ["probe"],
    "replay": ["interpose"],
    "fortran": ["probe"],
    "model": ["wire"],
    "store": ["model"],
    "collect": ["model"],
    "render": ["model"],
    "files": ["model"],
    "scaling": ["files"],
    "sddf": ["files"],
    "import": ["sddf", "store"],
    "analysis": ["store", "files"],
    "analysis/events": ["analysis"],
    "analysis/profile": ["analysis/events"],
    "analysis/io": ["analysis"],
    "analysis/waits": ["analysis/io"],
    "analysis/mpi": ["analysis/waits"],
    "analysis/graph": ["analysis/mpi", "analysis/events"],
    "analysis/costs": ["analysis/graph"],
    "analysis/cpu": ["analysis/mpi", "analysis/events"],
    "analysis/realtime": ["analysis/graph"],
    "analysis/order": ["analysis/mpi", "analysis/events"],
    "analysis/log": ["analysis/realtime"],
    "analysis/findings": [f"analysis/{name}" for name in ("costs", "cpu", "realtime", "order", "profile")],
    "export": [*ANALYSES, "import", "render"],
    "compare": [*ANALYSES, "scaling"],
    "join": [*ANALYSES, "import"],
    "query": ["export"],
    "run": ["collect", *ANALYSES, "probe/port/linux/launch.h", "probe/writer.h"],
    "experiment": [*ANALYSES, "scaling"],
    "serve": ["query", "render", "run", "experiment"],
    "tui": ["run", "render"],
    "cli": ["tui", "join", "compare", "run", "serve", "export"],
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def allowed(folder: str) -> set[str]:
    return {folder}.union(*(allowed(used) for used in USES.get(folder, [])))


def folder_of(path: Path) -> str:
    top, *below = path.parent.relative_to(ROOT).parts
    return "/".join(below[: 2 if below[0] == "analysis" else 1]) if top == "src" else top


def own_header(source: Path, name: str) -> Path | None:
    """The file of this project that an include names, if any."""
    candidates = (base / name for base in (source.parent, ROOT / "src", ROOT / "include"))
    return next((path.resolve() for path in candidates if path.is_file()), None)


def breaches(source: Path) -> Iterator[str]:
    folder = folder_of(source)
    place = source.relative_to(ROOT)
    if folder not in USES:
        yield f"{place}: src/{folder} is missing from the table in {Path(__file__).name}"
        return
    may_use = allowed(folder)
    for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), 1):
        match = INCLUDE.match(line)
        if match and (header := own_header(source, match[1])):
            if folder_of(header) not in may_use and match[1] not in may_use:
                yield f"{place}:{number}: {folder} may not include {match[1]}"


def main() -> int:
    sources = sorted(path for top in ("src", "include") for path in (ROOT / top).rglob("*.[ch]"))
    found = [breach for source in sources for breach in breaches(source)]
    print("\n".join(found) or f"{len(sources)} files keep to their layers")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
