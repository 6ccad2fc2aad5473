"""docs/file-format.md is enough to read a real trace, and its numbers are the code's."""

import re

from conftest import ROOT
from reference_reader import BEGIN, END, File

OP_REGION, OP_WRITE = 1, 34


def spans_in(file, op):
    """Thread, name, start, duration, depth and the END's arguments. Checks each stored state on the way."""
    sites = {site["id"]: site for site in file.records["site"]}
    for (thread, _, clock), blocks in file.tracks.items():
        stack = []
        for block in blocks:
            assert block.open_spans in (None, stack)
            for event in block.events:
                if event.shape == BEGIN:
                    stack.append((event.site, event.ticks))
                elif event.shape == END:
                    site, ticks = stack.pop()
                    if site in sites and sites[site]["op"] == op:
                        start, end = file.ns(clock, ticks), file.ns(clock, event.ticks)
                        yield thread, sites[site]["name"], start, end - start, len(stack), event.args


def test_the_described_format_gives_the_spans_that_weft_reads(build, record):
    trace = record(build("regions.c", probes="shared"), 2, 4000)
    spans = sorted(span[:5] for span in spans_in(File(trace.path), OP_REGION))
    assert len(spans) == 2 * 4000 * 3
    sql = "select thread, name, start, dur, depth from spans where kind = 'region'"
    assert spans == sorted(trace.tuples(sql))


def test_the_described_format_gives_the_arguments_of_calls(record):
    trace = record("dd", "if=/dev/zero", "of=zeros", "bs=1000", "count=300", "status=none")
    results = [args[:2] for *_, args in spans_in(File(trace.path), OP_WRITE)]
    assert results == [[1000, 1 + position] for position in range(0, 300000, 1000)]


def test_the_index_repeats_what_a_scan_finds(build, record):
    file = File(record(build("regions.c", probes="shared"), 3, 4000).path)
    assert len(file.tracks) >= 4
    assert file.index() == {track: [block.description for block in blocks]
                            for track, blocks in file.tracks.items()}


def test_the_page_numbers_every_op_as_the_code_does():
    header = (ROOT / "src/wire/event.h").read_text()
    ops = re.findall(r"X\((\w+),", header.split("#define WIRE_OPS(X)")[1].split("typedef")[0])
    page = (ROOT / "docs/file-format.md").read_text().split("| op | name |")[1].split("\n\n")[0]
    assert re.findall(r"^\| (\d+) \| (\w+) \|", page, re.M) == [(str(i), op) for i, op in enumerate(ops)]
