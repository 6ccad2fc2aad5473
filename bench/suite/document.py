"""Rewrites the measured parts of docs/performance.md, which lie between pairs of HTML comments."""

import os
import platform
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .figures import Results, as_markdown, markdown_table
from .harness import ROOT, Failure, Harness

DOCUMENT = ROOT / "docs" / "performance.md"
PACKAGES = ["libc6", "liblttng-ust-dev", "lttng-tools", "babeltrace2", "python3-barectf",
            "libotf2-trace-dev", "uftrace", "eztrace", "pigz", "xz-utils", "zstd", "make"]
BLOCK = re.compile(r"<!-- figures: (\S+) -->\n(.*?)<!-- end -->", re.DOTALL)


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", cpuinfo, re.MULTILINE)
    # A virtual machine gives processors of many generations one name.
    family = re.search(r"^cpu family\s*: (.*)\nmodel\s*: (.*)", cpuinfo, re.MULTILINE)
    generation = f" (family {family[1]}, model {family[2]})" if family else ""
    kind = "virtual cores" if " hypervisor" in cpuinfo else "cores"
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    kernel = ".".join(platform.release().split(".")[:2])
    cores = len(os.sched_getaffinity(0))
    return (f"{cores} {kind} of {model[1] if model else platform.machine()}{generation}, {system}, "
            f"Linux {kernel}, {'as' if os.geteuid() == 0 else 'without'} root")


def versions(harness: Harness) -> str:
    found = [f"cc {harness.run('cc', '-dumpfullversion', '-dumpversion').strip()}"]
    for package in PACKAGES:
        with suppress(Failure):
            version = harness.run("dpkg-query", "--show", "--showformat=${source:Upstream-Version}", package)
            found += [f"{package} {version}"] if version else []
    return f"Versions: {', '.join(found)}."


def table_rows(block: str) -> list[dict[str, str]]:
    lines = [re.split(r" *\| *", line) for line in block.splitlines() if line.startswith("|")]
    return [dict(zip(lines[0], cells)) for cells in lines[2:]]


def misses(text: str) -> str:
    """Reads the page's own tables, since a run may have renewed only some of them."""
    rows = []
    for name, block in BLOCK.findall(text):
        for row in table_rows(block):
            if row.get("verdict", "").startswith("MISSED"):
                reads = f", {row['clock reads']} clock reads" if row.get("clock reads") else ""
                rows.append([name, row["what"], row["figure"] + reads, row["target"]])
    if not rows:
        return "The tables below show no missed target."
    return markdown_table(["benchmark", "what", "figure", "target"], *rows)


def replace(text: str, blocks: Mapping[str, str]) -> str:
    return BLOCK.sub(lambda old: f"<!-- figures: {old[1]} -->\n{blocks[old[1]]}\n<!-- end -->"
                     if old[1] in blocks else old[0], text)


def update(harness: Harness, results: Mapping[str, Results]) -> None:
    options = " --quick" * harness.quick + " --no-peers" * (not harness.use_peers)
    blocks = {name: f"{as_markdown(result)}\n\n`./dev bench{options} {name}` on {machine()}, "
                    f"{time.strftime('%Y-%m-%d')}." for name, result in results.items() if not result.failed}
    text = replace(DOCUMENT.read_text(), {**blocks, "versions": versions(harness)})
    DOCUMENT.write_text(replace(text, {"misses": misses(text)}))
