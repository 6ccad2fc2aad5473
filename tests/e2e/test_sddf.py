"""SDDF as input: its dialects, its binary form, its tables, its conventions and its faults."""

import gzip
import json
import os
import random
import re
import struct

import pytest
from conftest import ROOT, Trace, weft

SHARED = ROOT.parent / "shared" / "data" / "sddf"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="other tools' files are not there")

SAMPLE = """SDDFA
/*
 * "run date" "2 January"
 */ ;;

#1:
// "description" "A multicast"
"send" {
    // "Time" "Seconds since start"
    double "When";
    int "To"[];
    char "Label"[];
    char "Hosts"[][];
    float "Load"[][];
    char "Grade";
    long "Big";
};;

"send" { 1.5, [3] { 4, 5, -6 }, [5] { "halo" }, [2][4] { "a", "bcd" }, \
[2][1] { 0.1, 2 }, 'x', 9007199254740993 };;
%7;;
"send" { 2e-3, [0] { }, [1] { "" }, [0][4] { }, [0][0] { }, 'y', -1 };;
"""
SAMPLE_ROWS = [
    (1.5, "[4,5,-6]", "halo", '["a","bcd"]', "[[0.1],[2.0]]", "x", 9007199254740993),
    (0.002, "[]", "", "[]", "[]", "y", -1),
]


def sddf(types, *records):
    """`types` maps a name to fields, as in 'double Seconds, char Name[]'. A record is a name and values."""

    def declare(field):
        kind, name, brackets = re.fullmatch(r"(\w+) ([^[]+)(.*)", field, re.DOTALL).groups()
        return f'\t{kind} "{name}"{brackets};\n'

    def spell(value):
        return f'[{len(value) + 1}] {{ "{value}" }}' if isinstance(value, str) else repr(value)

    text = [
        f'#{tag}:\n"{name}" {{\n{"".join(map(declare, fields.split(", ")))}}};;\n'
        for tag, (name, fields) in enumerate(types.items(), 1)
    ]
    text += [f'"{name}" {{ {", ".join(map(spell, values))} }};;\n' for name, *values in records]
    return "SDDFA\n" + "".join(text)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="input.sddf"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Trace(tmp_path / name)

    return save


def refusal(trace):
    done = weft("report", trace.path.name, cwd=trace.path.parent)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    return done.stderr


def test_a_record_type_is_a_table(saved):
    trace = saved(SAMPLE)
    assert trace.tuples("SELECT * FROM send") == SAMPLE_ROWS
    assert trace.value('SELECT sum(value) FROM sddf.send, json_each("To")') == 3
    assert 'sddf."send"("When", "To"' in trace.read("query", ".schema send")
    assert trace.value("SELECT count(*) FROM threads") == 0


def test_clashing_names_are_settled(saved):
    trace = saved(sddf({"spans": "int a, int A", "Spans": "int b"}, ("spans", 1, 2), ("Spans", 3)))
    assert trace.rows("SELECT * FROM spans") == []
    assert trace.rows("SELECT * FROM sddf.spans") == [{"a": 1, "A (2)": 2}]
    assert trace.value('SELECT b FROM "Spans (2)"') == 3


@pytest.mark.parametrize(
    "change",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.removeprefix("SDDFA\n")
        .replace("*/ ;;", "*/")
        .replace("long", "unsigned long long"),
        lambda text: text.replace("-6 }", "-6, }")
        .replace("[2][4]", "[2] [4]")
        .replace('[5] { "halo" }', '"halo"'),
        lambda text: text.replace("    int", '// prose, with a " in it\n//"one string"\nint').replace(
            "'x'", "x"
        ),
    ],
    ids=["bom-crlf", "cr", "utf-16", "gzip", "tau", "loose", "comments"],
)
def test_dialects_and_encodings_read_alike(saved, change):
    trace = saved(change(SAMPLE), "no-extension")
    assert trace.tuples("SELECT * FROM send") == SAMPLE_ROWS
    assert trace.value("SELECT repairs FROM trust") == 0


@pytest.mark.parametrize(
    "old, new", [("-1 };;\n", "-1\n"), ("-1 };;\n", "-1 }"), ("993 };;", "993"), ("{ 4, 5,", '{ "4", "5",')]
)
def test_plain_faults_are_mended_and_counted(saved, old, new):
    trace = saved(SAMPLE.replace(old, new))
    assert trace.tuples("SELECT * FROM send") == SAMPLE_ROWS
    assert trace.section("trust")["mended_syntax"] == 1


def test_a_record_that_is_cut_short_is_lost_and_not_guessed(saved):
    trace = saved(SAMPLE[: SAMPLE.index("740993")])
    assert trace.rows("SELECT * FROM send") == []
    assert trace.tuples("SELECT lost, verdict != 'good' FROM trust") == [(1, 1)]


def test_quotes_in_a_program_s_output_stay_in_the_string(saved, tmp_path):
    trace = saved(sddf({"out": "char text[]"}, ("out", r'say "hi" to C:\new')))
    for name in "copy.sddf", "copy.sddfb":
        trace.read("convert", tmp_path / name)
        assert Trace(tmp_path / name).value("SELECT text FROM out") == r'say "hi" to C:\new'


def test_packets_may_straddle_the_reader_s_window(saved):
    rows = [("r", i, i / 8, "n" * (i % 50)) for i in range(60000)] + [("r", -1, 0.5, "x" * 3000000)]
    text = sddf({"r": "int i, double d, char s[]"}, *rows)
    assert saved(text).tuples("SELECT count(*), sum(i), sum(d), sum(length(s)) FROM r") == [
        (
            len(rows),
            sum(row[1] for row in rows),
            sum(row[2] for row in rows),
            sum(len(row[3]) for row in rows),
        )
    ]
    line = text.count("\n") + 1
    assert f"input.sddf:{line}: expected a number" in refusal(saved(text + '"r" { oops, 1, "" };;\n'))


@pytest.mark.parametrize(
    "old, new, complaint",
    [
        ("1.5,", "soon,", ":19: expected a number for the field 'When' of 'send', but found 'soon"),
        ("[3] {", "[4] {", ":19: expected as many elements as the sizes say"),
        ("[3] {", "[2] {", ":19: expected '}' after as many elements"),
        ("4, 5,", "4.5, 5,", ":19: expected a whole number"),
        ('"send" { 2e', '"sent" { 2e', ":21: no descriptor of 'sent'"),
        ("[2][1]", "[4000000000][4000000000]", "and the limit for a record is 16,777,216"),
        ('"To"[]', '"To"' + "[]" * 17, "17 dimensions, and the limit is 16"),
        ("float", "complex", ":14: expected char, int, long, float or double"),
    ],
)
def test_an_error_gives_the_line_and_the_cause(saved, old, new, complaint):
    assert complaint in refusal(saved(SAMPLE.replace(old, new)))


def binary(order, int_code="i", spare=b""):
    """A stream that is packed here from the format's description, and not by Weft."""

    def ints(*numbers):
        return struct.pack(f"{order}{len(numbers)}{int_code}", *numbers)

    def string(text):
        return ints(len(text) + 1) + text.encode() + b"\0"

    def packet(kind, tag, body):
        return ints(len(ints(0, 0, 0)) + len(body), kind, tag) + body

    def field(name, kind, rank):
        return string(name) + ints(0, kind, rank)

    header = b"SDDFB" + bytes([19, order == "<", 0, 0, 0, 0, 0, 1, 2, len(ints(0)), 8, 4, 8, 8])
    descriptor = (
        string("cell")
        + ints(1)
        + string("k")
        + string("v")
        + ints(4)
        + field("t", 3, 0)
        + field("m", 1, 2)
        + field("s", 0, 1)
        + field("f", 2, 0)
    )
    record = (
        struct.pack(f"{order}d", 2.5)
        + ints(2, 2, 1, -2, 3, 4)
        + string("abc")
        + struct.pack(f"{order}f", 0.1)
    )
    return header + packet(2, 8, descriptor) + packet(3, 8, record + spare) + packet(4, 5, b"")


@pytest.mark.parametrize(
    "stream", [binary("<"), binary(">"), binary(">", "q", b"pad")], ids=["le", "be", "wide"]
)
def test_the_binary_form_is_read_in_either_order(saved, stream):
    assert saved(stream).tuples("SELECT * FROM cell") == [(2.5, "[[1,-2],[3,4]]", "abc", 0.1)]


@pytest.mark.parametrize("order, form", [("<", "binary"), (">", "big-endian")])
def test_the_binary_form_is_written_as_described(saved, order, form):
    text = weft("sddf", "filter", saved(binary("<")).path).stdout.encode()
    assert weft("sddf", "filter", "-", "--format", form, input=text, text=False).stdout == binary(order)


def test_a_binary_header_that_claims_too_much_is_refused(saved):
    stream = binary("<")
    assert "byte 19: a packet claims 2,000,000,000 bytes" in refusal(
        saved(stream[:19] + struct.pack("<i", 2000000000) + stream[23:])
    )
    assert "claim more than its length" in refusal(
        saved(stream.replace(struct.pack("<3i", 2, 2, 1), struct.pack("<3i", 4000, 4000, 1)))
    )


def test_damage_never_crashes_a_reader(saved):
    chance = random.Random(9)
    for original in [SAMPLE.encode(), binary(">"), pablo().encode()] * 25:
        damaged = bytearray(original[: chance.randrange(len(original) // 2, 2 * len(original))])
        damaged[chance.randrange(len(damaged))] = chance.choice(b'\0\xff"{}[],;-9e')
        done = weft("report", saved(bytes(damaged)).path)
        assert done.returncode == 0 or (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr


STAMP = "double Seconds, int Processor Number"


def pablo(shuffle=lambda records: None):
    records = [
        ("Procedure Entry Trace", 10.0, 0, 5),
        ("Procedure Entry Trace", 10.5, 0, 6),
        ("Procedure Exit Trace", 11.0, 0, -6),
        ("Send", 12.0, 0, 1, 7, 800),
        ("Procedure Exit Trace", 13.0, 0, -5),
        ("Receive", 10.25, 1, 2.0, 0, 7, 800),
        ("HDF read Trace", 12.5, 1, 9),
        ("HDF read Trace", 12.75, 1, -9),
        ("100% mark", 12.8, 1, 3),
        ("Open", 13.0, 1, 0.125, 3, "grid.dat"),
        ("Read", 13.25, 1, 0.25, 3, 4096),
    ]
    shuffle(records)
    return sddf(
        {
            "Procedure Entry Trace": f"{STAMP}, int Event Identifier",
            "Procedure Exit Trace": f"{STAMP}, int Event Identifier",
            "HDF read Trace": f"{STAMP}, int Event Identifier",
            "100% mark": f"{STAMP}, int Event Identifier",
            "Send": f"{STAMP}, int Destination, int Message Type, int Bytes",
            "Receive": f"{STAMP}, double Duration, int Source, int Message Type, int Bytes",
            "Open": f"{STAMP}, double Duration, int File ID, char File Name[]",
            "Read": f"{STAMP}, double Duration, int File ID, int Number Bytes",
        },
        *records,
    )


REGIONS = (
    "SELECT thread, name, start / 1e9, dur / 1e9, depth FROM spans WHERE kind = 'region' ORDER BY 1, 3, 5"
)
MESSAGES = "SELECT sender, receiver, send_time / 1e9, recv_time / 1e9, bytes, tag FROM messages ORDER BY 3, 2"
WAITS = "SELECT thread, start / 1e9, dur / 1e9, released_by FROM waits WHERE kind = 'message'"


@pytest.mark.parametrize("shuffle", [list.sort, list.reverse])
def test_pablo_s_records_become_events_in_any_order(saved, shuffle):
    trace = saved(pablo(shuffle))
    assert trace.tuples(REGIONS) == [
        (1, "Procedure 5", 0, 3, 0),
        (1, "Procedure 6", 0.5, 0.5, 1),
        (2, "HDF read", 2.5, 0.25, 0),
    ]
    assert trace.tuples(MESSAGES) == [(1, 2, 2, 2.25, 800, 7)]
    assert [(thread, by) for thread, _, _, by in trace.tuples(WAITS)] == [(2, 1)]
    assert trace.tuples("SELECT text FROM notes") == [("100% mark",)]
    assert trace.tuples("SELECT op, path, bytes FROM io") == [
        ("open", "grid.dat", None),
        ("read", "grid.dat", 4096),
    ]
    assert trace.section("trust")["unordered_events"] > 0


def test_a_selection_chooses_records_too(saved):
    trace = saved(pablo())
    assert trace.tuples('SELECT Seconds FROM "Procedure Entry Trace"', "--from", "0.1s") == [(10.5,)]
    assert trace.tuples('SELECT Seconds FROM "Procedure Entry Trace"', "--ranks", "1") == []


def test_spans_with_durations_nest_whichever_comes_first(saved):
    trace = saved(
        sddf(
            {"Span": f"{STAMP}, double Duration, char Name[]"},
            ("Span", 0, 0, 1, "inner"),
            ("Span", 0, 0, 4, "outer"),
            ("Span", 3, 0, 1.25, "late"),
            ("Span", 5, 0, -1, "wrong"),
        )
    )
    assert trace.tuples(REGIONS) == [(1, "outer", 0, 4, 0), (1, "inner", 0, 1, 1), (1, "late", 3, 1, 1)]
    trust = trace.section("trust")
    assert (trust["cut_spans"], trust["skipped_events"], trust["verdict"]) == (1, 1, "suspect")


def test_unbalanced_events_are_repaired_and_counted(saved):
    trace = saved(
        sddf(
            {name: STAMP for name in ["a begin", "a end", "b begin", "b end"]},
            ("b end", 0, 0),
            ("a begin", 1, 0),
            ("b begin", 2, 0),
            ("a end", 3, 0),
        )
    )
    assert trace.tuples(REGIONS) == [(1, "a", 1, 2, 0), (1, "b", 2, 1, 1)]
    assert trace.value("SELECT repairs FROM trust") == 2


def test_tags_and_nodes_may_be_negative_or_huge(saved):
    stamp = "double Seconds, long Processor Number"
    types = {"Send": f"{stamp}, long Destination, long Tag", "Receive": f"{stamp}, long Source, long Tag"}
    tags, far = [-5, 2**31 - 1, -2**31, 2**30, 2**30 + 2**32, 2**32 - 1, -2**63], 2**31 - 1
    trace = saved(sddf(types, *[("Send", i, 0, far, tag) for i, tag in enumerate(tags)],
                       *[("Receive", 19 - i, far, 0, tag) for i, tag in enumerate(tags)]))
    assert trace.tuples("SELECT tag, send_time + recv_time FROM messages ORDER BY send_time") == [
        (tag, 19 * 10**9) for tag in tags]
    assert "7 messages" in trace.read("report")


def test_paragraph_s_idle_time_is_a_wait_for_its_message(saved):
    stamp = "double time stamp, int node, int pid"
    types = {name: stamp for name in ["monitor start", "monitor stop", "msgp idle start", "msgp idle end"]}
    types |= {
        "task begin": f"{stamp}, int task id",
        "task end": f"{stamp}, int task id",
        "NX send": f"{stamp}, int msg type, int msg length, int dest node",
        "NX recv": f"{stamp}, int msg type, int msg length, int source node",
    }
    trace = saved(
        sddf(
            types,
            *[("monitor start", 0, node, node) for node in range(3)],
            ("task begin", 0, 0, 0, 4),
            ("msgp idle start", 1, 1, 1),
            ("task end", 3, 0, 0, 4),
            ("NX send", 3, 0, 0, 9, 64, -1),
            ("msgp idle end", 3.5, 1, 1),
            ("NX recv", 3.5, 1, 1, 9, 64, 0),
            ("NX recv", 4, 2, 2, 9, 64, 0),
            ("monitor stop", 5, 1, 1),
        )
    )
    assert trace.tuples(REGIONS) == [(1, "task 4", 0, 3, 0)]
    assert trace.tuples(MESSAGES) == [(1, 2, 3, 3.5, 64, 9), (1, 3, 3, 4, 64, 9)]
    assert trace.tuples(WAITS) == [(2, 1, 2.5, 1)]


def test_tau_s_parameters_are_entries_counters_and_messages(saved):
    stamp = "long Timestamp, int Processor Number, int Thread Id"
    types = {
        "main() ": f"{stamp}, int EntryExit\n",
        "MPI_Recv() ": f"{stamp}, int EntryExit\n",
        "Heap": f"{stamp}, int TriggerValue\n",
        "MESSAGE_SEND": f"{stamp}, int par\n",
        "MESSAGE_RECV": f"{stamp}, int par\n",
    }
    now = 1798896226000000
    tag_and_length = 0x01 << 48 | 0x02 << 32 | 0x03 << 16 | 0x0004
    trace = saved(
        sddf(
            types,
            ("main() ", now, 0, 0, 1),
            ("MPI_Recv() ", now, 1, 0, 1),
            ("Heap", now, 0, 1, 1),
            ("MESSAGE_SEND", now + 1000000, 0, 0, tag_and_length | 1 << 24),
            ("MESSAGE_RECV", now + 1500000, 1, 0, tag_and_length),
            ("MPI_Recv() ", now + 1500000, 1, 0, -1),
            ("main() ", now + 2000000, 0, 0, -1),
        )
    )
    assert trace.tuples(REGIONS) == [(1, "main()", 0, 2, 0)]
    assert trace.tuples("SELECT thread, name, value FROM counters") == [(2, "Heap", 1)]
    assert trace.tuples(MESSAGES) == [(1, 3, 1, 1.5, 0x20004, 0x103)]
    assert trace.tuples(WAITS) == [(3, 0, 1.5, 1)]


def stated_values():
    lines = (SHARED / "SOURCES.txt").read_text() if SHARED.is_dir() else ""
    return re.findall(r"^ +(\S+\.sddf): (descriptors=.*)", lines, re.MULTILINE)


@needs_shared
@pytest.mark.parametrize("name, stated", stated_values(), ids=[name for name, _ in stated_values()])
def test_other_tools_files_give_their_stated_values(name, stated):
    values = {key: int(value) for key, value in re.findall(r"(\S+)=(\d+)", stated)}
    trace = Trace(SHARED / name)
    fields = json.loads(weft("sddf", "stats", trace.path, "--format", "json").stdout)
    counts = {field["Record"]: field["Records"] for field in fields}
    assert (len(counts), sum(counts.values())) == (values["descriptors"], values["data_records"])
    for record in "send(0.0)", "mcast(0.0)", "recv(1.1)":
        found = trace.value(f'SELECT count(*) FROM "{record}"') if record in counts else 0
        assert found == values.get(record, 0)
    assert trace.value("SELECT count(*) FROM threads") == values.get("tasks", 0)
    assert trace.tuples("SELECT count(*), count(sender + receiver), total(bytes) FROM messages") == [
        (values.get("recv(1.1)", 0), values.get("recv(1.1)", 0), values.get("bytes_received", 0))
    ]
    trust = trace.section("trust")
    assert trust["unordered_events"] == trust["repairs"] == values.get("backward_time_steps", 0)


@needs_shared
def test_pvm_s_tasks_have_their_names_parents_and_waits():
    trace = Trace(SHARED / "pvm" / "master1.sddf")
    assert trace.tuples("SELECT name, host, count(*) FROM threads WHERE parent = 2") == [
        ("slave1", "localhost", 3)
    ]
    assert (
        trace.value("SELECT count(*) FROM waits WHERE thread = 2 AND kind = 'message' AND released_by > 2")
        == 3
    )


@needs_shared
def test_a_pvm_run_is_told_in_its_own_words_and_without_its_idle_console():
    trace = Trace(SHARED / "pvm" / "master1.sddf")
    assert trace.section("summary")["duration"] < 0.1e9
    text = trace.read("report", "findings", "mpi", "path")
    assert "of their time in PVM" in text and "MPI_" not in text and text.count(" MPI") == 1
    assert "This run used PVM" in text and "of 4 cores" in text and "waiting for a CPU" not in text


@needs_shared
@pytest.mark.parametrize("name", ["pvm/master1-count", "pvm/master1-time", "dimemas/header-v2.5"])
def test_a_file_without_calls_gets_no_account_of_its_cores(name):
    assert "does not say when threads waited" in Trace(SHARED / f"{name}.sddf").read("report", "findings")


def test_slow_messages_are_told_although_no_rank_is_late(saved):
    types = {"Send": f"{STAMP}, int Destination", "Receive": f"{STAMP}, double Duration, int Source"}
    records = [("Send", turn, turn % 2, 1 - turn % 2) for turn in range(10)]
    records += [("Receive", turn + 0.1, 1 - turn % 2, 0.8, turn % 2) for turn in range(10)]
    text = saved(sddf(types, *records)).read("report", "findings")
    assert re.search(r"communication takes 4\d% of the cores", text)
    assert "  rank 1\n" in text


@needs_shared
def test_a_relative_of_sddf_is_refused_by_name():
    assert "is not SDDF: it is a configuration for Dimemas" in refusal(
        Trace(SHARED / "dimemas" / "ideal.cfg")
    )


def test_a_pipe_is_read_and_nothing_is_left_behind(saved, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    saved(pablo()).read("convert", tmp_path / "own.weft")
    for stream in pablo().encode(), gzip.compress((tmp_path / "own.weft").read_bytes()):
        done = weft(
            "query",
            "-",
            "--format",
            "csv",
            "SELECT sum(bytes) FROM io",
            input=stream,
            text=False,
            env={**os.environ, "TMPDIR": str(scratch)},
        )
        assert done.stdout.split()[-1] == b"4096"
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("name", ["out.sddf", "out.sddfb", "out.sddf.gz"])
def test_an_export_comes_back_with_its_spans_messages_and_matrix(record, tmp_path, name):
    trace = record("sh", "-c", "head -c 300000 /dev/zero | cat | wc -c > count")
    trace.read("convert", tmp_path / name)
    copy = Trace(tmp_path / name)
    for sql in [
        "SELECT name, dur FROM threads ORDER BY id",
        "SELECT total(bytes) FROM messages WHERE sender + receiver",
        "SELECT start - min(start) OVER (), dur, bytes FROM io WHERE path LIKE '%/count' AND op = 'write'",
    ]:
        assert copy.tuples(sql) == trace.tuples(sql) != []
    assert copy.value("SELECT repairs FROM trust") == 0
    matrix = json.loads(copy.value('SELECT Bytes FROM "Communication Matrix"'))
    ids = [id for id, in trace.tuples("SELECT id FROM threads ORDER BY id")]
    cells = {(ids[i], ids[j]): size for i, row in enumerate(matrix) for j, size in enumerate(row) if size}
    assert sorted(cells.values()) == [300000, 300000]
    assert cells == {
        (a, b): size
        for a, b, size in trace.tuples(
            "SELECT sender, receiver, sum(bytes) FROM messages WHERE sender + receiver GROUP BY 1, 2"
        )
    }
