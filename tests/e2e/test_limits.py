"""Input past a stated limit is refused, with little memory and little CPU time."""

import gzip
import resource
import shutil

import pytest
from conftest import needs_plain_build, run, weft

pytestmark = needs_plain_build

MB = 1 << 20
STAMP = 'double "Seconds"; int "Processor Number";'
NAMED_SPAN = f'#1: "r" {{ {STAMP} double "Duration"; char "Name"[]; }};;\n'


def endless(start, part):
    """4 GB of one part, of which Weft can have read only the start when it answers."""
    return lambda: gzip.compress(start.encode()) + gzip.compress(part.encode() * (MB // len(part))) * 4096


def numbered(start, part, count):
    return lambda: (start + "".join(map(part.__mod__, range(count)))).encode()


def long_names(start, before, after):
    """257 that differ, of a megabyte each."""
    def content():
        rest = gzip.compress(b"n" * MB + after.encode())
        return gzip.compress(start.encode()) + b"".join(gzip.compress(f"{before}{i}".encode()) + rest
                                                        for i in range(257))

    return content


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (768 * MB,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (10,) * 2)


def refusal(directory, content, *command):
    (directory / "in").write_bytes(content())
    done = weft(*command, cwd=directory, preexec_fn=capped)
    assert done.returncode in (1, 2) and done.stderr.count("\n") == 1 and len(done.stderr) < 1000
    return done.stderr


TRACES = {
    "json-depth": (endless('[{"args":', "["), "limit of 1,000"),
    "json-name": (endless('[{"ph":"i","ts":0,"name":"', "n"), "limit of 16 MB"),
    "json-event": (endless("[{", '"name":"' + "n" * 1000 + '",'), "limit of 64 MB"),
    "json-begins": (endless("[", '{"ph":"B","ts":0},'), "begins without an end"),
    "json-unended": (endless("[", '{"ph":"X","ts":0,"args":{"a":"' + "n" * 900 + '"}},'),
                     "begins without an end"),
    "json-threads": (numbered("[", '{"ph":"i","ts":0,"tid":%d},', 250_001), "limit of 250,000"),
    "json-names": (numbered("[", '{"ph":"X","ts":0,"name":"%d"},', 2_000_001), "limit of 2,000,000"),
    "json-name-bytes": (long_names("[", '{"ph":"X","ts":0,"name":"', '"},'), "or 256 MB"),
    "sddf-packet": (endless('#1: "r" { char "s"[]; };;\n"r" { [5] { "', "s"), "limit of 128 MB"),
    "sddf-array": (endless('#1: "r" { int "a"[]; };;\n"r" { [16777217] { ', "0,"), "16,777,216"),
    "sddf-fields": (endless('#1: "r" { ', 'int "a";'), "limit of 1,000"),
    "sddf-types": (numbered("SDDFA\n", '#1: "r%d" { int "a"; };;\n', 100_001), "limit of 100,000"),
    "sddf-threads": (numbered(f'#1: "r" {{ {STAMP} }};;\n', '"r" { 0, %d };;\n', 250_001), "of 250,000"),
    "sddf-names": (numbered(NAMED_SPAN, '"r"{0,0,0,"%d"};;', 2_000_001), "limit of 2,000,000"),
    "sddf-name-bytes": (long_names(NAMED_SPAN, '"r" { 0, 0, 0, "', '" };;\n'), "or 256 MB"),
}


@pytest.mark.parametrize("content, complaint", TRACES.values(), ids=TRACES)
def test_a_trace_in_another_format(tmp_path, content, complaint):
    assert complaint in refusal(tmp_path, content, "report", "in")


@pytest.mark.skipif(not shutil.which("otf2-print"), reason="needs OTF2")
@pytest.mark.parametrize("kind, count, complaint", [
    ("regions", 2_000_001, "limit of 2,000,000"), ("locations", 250_001, "limit of 250,000"),
    ("texts", 270, "limit of 256 MB")])
def test_the_definitions_of_otf2(build, tmp_path, kind, count, complaint):
    assert run(build("otf2_flood.c", "-lotf2"), tmp_path / "archive", kind, count).returncode == 0
    assert complaint in refusal(tmp_path, bytes, "report", "archive")
    shutil.rmtree(tmp_path / "archive")


def test_the_values_of_a_dense_map(tmp_path):
    values = numbered('#1: "r" { int "a"[]; };;\n"r" { [4194305] { ', "%d,", 4_194_305)
    assert "4,194,304" in refusal(tmp_path, lambda: values() + b"} };;\n", "sddf", "map", "in", "--field=a",
                                  "--dense")


@pytest.mark.parametrize("content, complaint", [
    (endless("p,time\n", "1,1\n"), "larger than 64 MB"),
    (numbered("p,time\n", "1%d,1\n", 10_001), "more than 10000"),
], ids=["bytes", "points"])
def test_measurements(tmp_path, content, complaint):
    assert complaint in refusal(tmp_path, content, "model", "in")


@pytest.mark.parametrize("content, complaint", [
    (endless("", "1=2\n"), "limit of 64 MB"),
    (lambda: b"1=" + b"x+" * MB + b"x", "limit of 2,000 terms"),
    (lambda: b"1=" + b"(" * MB, "limit of 2,000 terms"),
], ids=["bytes", "terms", "brackets"])
def test_rules(tmp_path, content, complaint):
    (tmp_path / "records").write_text('#1: "r" { int "a"; };;\n"r" { 1 };;\n')
    assert complaint in refusal(tmp_path, content, "sddf", "map", "records", "--field", "a", "--rules", "in")
