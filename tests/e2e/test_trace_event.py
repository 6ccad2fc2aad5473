"""Trace-event JSON, in and out, and the exports of folded stacks and CSV."""

import csv
import gzip
import json
import random
import shutil
from collections import Counter

import pytest

from conftest import ROOT, Trace, run, weft

DATA = ROOT.parent / "shared" / "data" / "chrome"
ENGINE = ROOT / "web" / "node_modules" / "@paulirish" / "trace_engine"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="other tools' files are not here")

SPANS = "SELECT name, start / 1000, dur / 1000, depth FROM spans ORDER BY thread, id"


def event(ph, name, ts, **more):
    return {"ph": ph, "name": name, "ts": ts, "pid": 1, "tid": 1, **more}


@pytest.fixture
def load(tmp_path):
    def write(content, name="in.json"):
        text = content if isinstance(content, (str, bytes)) else json.dumps(content)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return Trace(tmp_path / name)

    return write


def convert(trace, name, *options):
    done = weft("convert", *options, trace.path, name)
    assert done.returncode == 0, done.stderr
    return Trace(name)


def refusal(trace):
    done = weft("report", trace.path)
    assert done.returncode == 1
    return done.stderr


def events_in(path):
    text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
    text = text.strip().rstrip(",")
    whole = json.loads(text + "]" if text.startswith("[") and not text.endswith("]") else text)
    return (whole, []) if isinstance(whole, list) else (whole["traceEvents"], whole.get("samples", []))


@needs_data
@pytest.mark.parametrize("path", sorted(DATA.glob("*/*.json*")), ids=lambda path: path.name)
def test_a_real_file_gives_a_row_for_each_of_its_events(path):
    events, samples = events_in(path)
    phases = Counter("i" if "avg ms" in each.get("args", {}) else each["ph"] for each in events)
    [found] = Trace(path).rows(
        "SELECT (SELECT count(*) FROM spans) spans, (SELECT count(*) FROM notes) notes, "
        "(SELECT count(*) FROM counters) counters, (SELECT count(*) FROM samples) samples, lost FROM trust")
    assert found["spans"] == sum(phases[ph] for ph in "XBbS")
    assert found["notes"] == sum(phases[ph] for ph in "iIRnTp")
    assert found["counters"] == sum(len(each["args"]) for each in events if each["ph"] == "C")
    assert found["samples"] >= len(samples) and found["lost"] == 0


@needs_data
@pytest.mark.parametrize("name, frontend, backend", [
    ("clang19-BuildEvents", 1571, 416), ("clang19-main", 345, 217), ("clang9-Utils", 969, 302),
    ("clang9-Colors", 718, 15)])
def test_clangs_stages_take_their_stated_times(name, frontend, backend):
    times = dict(Trace(DATA / "clang" / f"{name}.json").tuples(
        "SELECT name, sum(dur) / 1000000 FROM spans WHERE name IN ('Frontend', 'Backend') GROUP BY 1"))
    assert times == {"Frontend": frontend, "Backend": backend}


@needs_data
def test_pytorchs_ranks_are_lined_up_by_their_dates(tmp_path):
    parts = [DATA / "pytorch" / f"sampled_rank-{rank}.json.gz" for rank in (0, 1)]
    firsts = [min(each["ts"] for each in events_in(part)[0] if each["ph"] == "X") for part in parts]
    assert weft("convert", *parts, tmp_path / "both.weft").returncode == 0
    starts = Trace(tmp_path / "both.weft").tuples("SELECT rank, min(start) FROM threads GROUP BY 1")
    assert starts == [(rank, (first - min(firsts)) * 1000) for rank, first in enumerate(firsts)]


@needs_data
def test_v8s_samples_belong_to_the_profiled_thread():
    trace = Trace(DATA / "speedscope" / "chrome116-devtools.json")
    assert trace.tuples("SELECT DISTINCT t.name FROM samples s JOIN threads t ON t.id = s.thread "
                        "WHERE stack LIKE '(root);(anonymous);alpha;%'") == [("CrRendererMain",)]


def test_clangs_totals_are_notes_and_no_work(load):
    trace = load([event("X", "Frontend", 3, dur=5),
                  event("X", "Total Frontend", 0, dur=5, tid=9, args={"count": 1, "avg ms": 0})])
    assert trace.tuples("SELECT name FROM spans") == [("Frontend",)]
    assert trace.value("SELECT text FROM notes") == 'Total Frontend: 5.00 us {"count":1,"avg ms":0}'


def test_a_thread_that_idles_between_spans_is_not_said_to_work(load):
    trace = load([event("X", "task", start, dur=10, tid=tid)
                  for tid, start in [(1, 0), (1, 9e6), (2, 0), (2, 2e6), (3, 0), (3, 2e6)]])
    assert trace.rows("SELECT * FROM findings") == []
    for section in "findings", "waits", "path":
        assert "does not say when threads waited" in trace.read("report", section)


def test_complete_and_paired_events_nest_in_any_order(load):
    trace = load([event("E", "outer", 10), event("X", "leaf", 0, dur=2), event("B", "outer", 0),
                  event("X", "top", 0, dur=20), event("X", "middle", 0, dur=5)])
    assert trace.tuples(SPANS) == [("top", 0, 20, 0), ("outer", 0, 10, 1), ("middle", 0, 5, 2),
                                   ("leaf", 0, 2, 3)]
    assert trace.value("SELECT repairs FROM trust") > 0


def test_a_date_keeps_its_nanoseconds(load):
    trace = load('[{"ph":"X","name":"a","ts":1719853884000000.001,"dur":1e-3,"pid":1,"tid":1},'
                 '{"ph":"X","name":"b","ts":"1719853884000000.004","dur":"2.5e3","pid":"1","tid":"1"}]')
    assert trace.tuples("SELECT thread, start, dur FROM spans") == [(1, 0, 1), (1, 3, 2500000)]


def test_unbalanced_ends_are_repaired_and_counted(load):
    trace = load([event("E", "stray", 0), event("B", "a", 1), event("E", "misnamed", 2), event("B", "b", 3),
                  event("i", "last", 9)])
    assert trace.tuples("SELECT name, dur, open FROM spans") == [("a", 1000, 0), ("b", 6000, 1)]
    assert trace.value("SELECT repairs FROM trust") == 2


def test_a_span_that_crosses_another_keeps_its_length(load):
    trace = load([event("X", "a", 0, dur=100), event("X", "b", 50, dur=100)])
    assert trace.tuples("SELECT t.name, s.dur FROM spans s JOIN threads t ON t.id = s.thread") == [
        ("thread 1", 100000), ("thread 1 (overlapping)", 100000)]


def test_async_spans_nest_by_id_and_share_rows(load):
    def pair(name, start, end, **more):
        return [event("b", name, start, cat="net", **more), event("e", name, end, cat="net", tid=2, **more)]

    trace = load(pair("get", 0, 10, id=1) + pair("dns", 1, 3, id=1) + pair("put", 2, 20, id=2)
                 + pair("late", 15, 16, id2={"local": "0x3"}))
    assert trace.tuples(SPANS) == [("get", 0, 10, 0), ("dns", 1, 2, 1), ("late", 15, 1, 0), ("put", 2, 18, 0)]
    assert trace.tuples("SELECT name FROM threads") == [("net (async)",)] * 2


def test_pairs_that_are_written_as_they_end_keep_their_own_arguments(load):
    trace = load([event("b", "Source", 0, id=0, args={"file": "inner"}), event("e", "Source", 1, id=0),
                  event("b", "Source", 0, id=0, args={"file": "outer"}), event("e", "Source", 5, id=0)])
    assert trace.tuples("SELECT args ->> 'file', dur, depth FROM spans ORDER BY id") == [
        ("outer", 5000, 0), ("inner", 1000, 1)]


def test_flows_become_messages(load):
    trace = load([event("s", "job", 0, id="0x10"), event("t", "job", 2, id="0x10", tid=2),
                  event("f", "job", 5, id="0x10", tid=3),
                  event("X", "a", 6, dur=1, bind_id=7, flow_out=True),
                  event("X", "b", 8, dur=1, bind_id=7, flow_in=True, tid=2)])
    assert trace.tuples("SELECT channel, sender, receiver, recv_time - send_time, tag FROM messages") == [
        ("job", 1, 2, 2000, 16), ("job", 2, 3, 3000, 16), ("flow", 1, 2, 2000, 7)]


def test_counters_notes_and_names_fill_their_tables(load):
    trace = load([event("C", "heap", 0, args={"used": 3, "share": 0.5}),
                  event("C", "n", 1, args={"value": "7"}),
                  event("i", "100% done", 2, args={"a": [1]}),
                  event("M", "thread_name", 0, args={"name": "io"}),
                  event("M", "process_name", 0, args={"name": "server"})])
    assert trace.tuples("SELECT name, value FROM counters") == [("heap.used", 3), ("heap.share", 0.5),
                                                                ("n", 7)]
    assert trace.value("SELECT text FROM notes") == '100% done {"a":[1]}'
    assert trace.tuples("SELECT name, process FROM threads") == [("io", "server")]


def test_arguments_are_merged_and_stay_json_when_they_are_shortened(load):
    trace = load([event("B", "a", 0, cat="db", args={"x": 1, "y": 1}), event("E", "a", 1, args={"y": 2}),
                  event("X", "b", 2, dur=1, args={"text": 'é"' * 900, "list": [0] * 900, "n": 1})])
    (category, merged), (_, long) = trace.tuples("SELECT category, args FROM spans")
    assert (category, json.loads(merged)) == ("db", {"x": 1, "y": 2})
    assert json.loads(long)["n"] == 1 and json.loads(long)["text"].endswith("...")


def test_stack_frames_may_follow_their_samples_and_may_loop(load):
    trace = load({"traceEvents": [], "samples": [{"ts": 0, "sf": 2}, {"ts": 1, "sf": "3"}], "stackFrames": {
        "1": {"name": "main"}, "2": {"name": "f", "parent": "1"}, "3": {"name": "g", "parent": 3}}})
    stacks = trace.tuples("SELECT stack FROM samples")
    assert stacks[0] == ("main;f",) and set(stacks[1][0].split(";")) == {"g"}


CLEAN = json.dumps([event("X", "é\U0001f600", 0, dur=2), event("X", "b", 3, dur=1)], indent=1)


@pytest.mark.parametrize("content, repairs", [
    (b"\xef\xbb\xbf" + CLEAN.encode(), 0), (CLEAN.replace("\n", "\r\n"), 0), (CLEAN.encode("utf-16"), 0),
    (gzip.compress(CLEAN.encode()), 0), (CLEAN[:-1], 1), (CLEAN[:-1] + ",\n", 1), (CLEAN[:-1] + ",]", 1),
    (CLEAN[:-1] + ",{}]", 0), ('{"traceEvents":' + CLEAN, 1), ('{"x":NaN,"traceEvents":' + CLEAN + "}", 1),
    ("".join(json.dumps(each) + "\n" for each in json.loads(CLEAN)), 0)], ids=range(11))
def test_a_file_loads_as_it_was_really_saved(load, content, repairs):
    trace = load(content)
    assert trace.tuples(SPANS) == [("é\U0001f600", 0, 2, 0), ("b", 3, 1, 0)]
    assert trace.tuples("SELECT repairs, lost FROM trust") == [(repairs, 0)]


def test_a_file_that_stops_anywhere_in_an_event_keeps_those_before(load):
    last = '{"ph":"X","ts":-1.5e3,"args":{"a":[true,null],"\\u00e9":""}}'
    for length in range(1, len(last)):
        trace = load(CLEAN[:-1] + "," + last[:length])
        assert trace.tuples("SELECT (SELECT count(*) FROM spans), lost FROM trust") == [(2, 1)], length


@pytest.mark.parametrize("layout", [{"separators": (",", ":")}, {}, {"indent": "\t"},
                                    {"separators": (" , ", " : ")}], ids=["tight", "usual", "tabs", "loose"])
def test_members_mean_the_same_however_they_are_spaced(load, layout):
    events = [event("X", "a,}", -1.5e-3, dur="2", args={}, other={}), event("X", {}, 3, dur=1, args="{text}"),
              event("X", 7, 5, dur=1, args={"n": 1}, id2={}, other=[1]), {}]
    trace = load(json.dumps(events, **layout))
    assert trace.tuples("SELECT name, start, dur, args FROM spans") == [
        ("a,}", 0, 2000, None), ("", 3002, 1000, None), ("7", 5002, 1000, '{"n":1}')]
    assert trace.tuples("SELECT repairs, lost FROM trust") == [(0, 0)]


def test_an_id_that_a_data_frame_wrote_as_a_real_is_the_same_id(load):
    trace = load([event("B", "a", 0, pid=7, tid=8.0), event("s", "m", 1, pid=7.0, tid=8, id=5.0),
                  event("f", "m", 2, pid=7, tid="v1.0", id=5), event("E", "a", 3, pid=7.0, tid=8)])
    assert trace.tuples(SPANS) == [("a", 0, 3, 0)]
    assert trace.tuples("SELECT pid, name FROM threads") == [(7, "thread 8"), (7, "v1.0")]
    assert trace.tuples("SELECT tag FROM messages") == [(5,)]


def test_values_may_straddle_the_readers_window(load):
    names = [f"é\n{'x' * (number % 13)}" for number in range(30000)]
    events = [event("X", name, number, dur=0.5) for number, name in enumerate(names)]
    trace = load({"systemTraceEvents": "a\n" * 1_000_000, "traceEvents": events})
    assert trace.tuples("SELECT name, start FROM spans") == [(name, n * 1000) for n, name in enumerate(names)]


@pytest.mark.parametrize("content, complaint", [
    ('[{"ph":"X",\n"ts" 1}]', "in.json, line 2 (byte 17): JSON needs `:` here, and not `1`"),
    ('[{"args":' + "[" * 5000, "nested deeper than the limit of 1,000"),
    ('{"name": "a package"}', "is JSON, but no trace"), ('[{"a": 1}]', "is JSON, but no trace"),
    (CLEAN + "x", "something follows the end"),
    ([event("i", "a", -4e15), event("i", "b", 4e15)], "must be microseconds")], ids=range(6))
def test_bad_input_is_refused_with_its_cause(load, content, complaint):
    assert complaint in refusal(load(content))


def random_tree(draw, tid, start, end, depth, shortest):
    """Spans as (tid, name, start, end, depth), each before those inside it."""
    while depth < 4 and draw.random() < 0.75 and end - start >= shortest:
        first = draw.randint(start, min(start + 2, end - shortest))
        start = draw.randint(first + shortest, end)
        yield tid, draw.choice(["a", "b;c", 'q"\\', "é\t"]), first, start, depth
        yield from random_tree(draw, tid, first, start, depth + 1, shortest)


TREE = ("SELECT tid, s.name, s.start / 1000, (s.start + s.dur) / 1000, depth FROM spans s "
        "JOIN threads t ON t.id = s.thread ORDER BY tid, s.id")


@pytest.mark.parametrize("seed", range(5))
def test_pairs_nest_exactly_as_written_however_their_times_tie(load, seed):
    draw = random.Random(seed)
    spans = [span for tid in range(20) for span in [(tid, "all", 0, 9, 0),
                                                    *random_tree(draw, tid, 0, 9, 1, 0)]]
    events, stack = [], []
    for tid, name, start, end, depth in [*spans, (0, None, 0, 0, 0)]:
        while len(stack) > depth:
            events.append(stack.pop())
        if name:
            events.append(event("B", name, start, tid=tid))
            stack.append(event("E", draw.choice([name, ""]), end, tid=tid))
    assert load(events).tuples(TREE) == spans


def random_events(draw):
    events = []
    for tid in range(1, 4):
        for _, name, start, end, depth in [(tid, "all", 0, 500, 0), *random_tree(draw, tid, 0, 500, 1, 1)]:
            events.append(event("X", name, start, dur=end - start, tid=tid, cat="c", args={"depth": depth}))
        for number in range(5):
            ts, key = draw.uniform(0, 400), 10 * tid + number
            events += [event("C", "load", ts, tid=tid, args={"value": draw.choice([number, ts])}),
                       event("i", f"note {number}", ts, tid=tid),
                       event("s", "mail", ts, tid=tid, id=key, args={"bytes": key}),
                       event("f", "mail", ts + 5, tid=tid % 3 + 1, id=key, args={"bytes": key}),
                       event("b", "request", ts, cat="net", id=key),
                       event("e", "request", ts + 50, cat="net", id=key),
                       event("P", f"function {number}", ts, tid=tid)]
    return [*events, event("B", "never ends", 600)]


CONTENT = [
    "SELECT t.name t, s.name, category, s.start, s.dur, depth, args, open FROM spans s "
    "JOIN threads t ON t.id = s.thread ORDER BY 1, 4, 6",
    "SELECT tid, c.name, time, value FROM counters c JOIN threads t ON t.id = thread ORDER BY 1, 3",
    "SELECT tid, time, text FROM notes JOIN threads t ON t.id = thread ORDER BY 1, 2",
    "SELECT tid, time, stack FROM samples JOIN threads t ON t.id = thread ORDER BY 1, 2",
    "SELECT tid, channel, send_time, recv_time, bytes FROM messages "
    "JOIN threads t ON t.id = sender ORDER BY 3"]


@pytest.mark.parametrize("seed", range(4))
def test_a_round_trip_keeps_everything(load, tmp_path, seed):
    trace = load(random_events(random.Random(seed)))
    copy = convert(convert(trace, tmp_path / "copy.weft"), tmp_path / "copy.json.gz")
    for sql in CONTENT:
        assert copy.tuples(sql) == trace.tuples(sql) != []
    assert copy.value("SELECT repairs FROM trust") == 0


def test_an_export_is_cut_to_the_window(load, tmp_path):
    trace = load([event("X", "a", 0, dur=100), event("X", "b", 10, dur=5), event("X", "c", 30, dur=30)])
    cut = convert(trace, tmp_path / "cut.json", "--from", "20us", "--to", "40us")
    assert cut.tuples(SPANS) == [("a", 0, 20, 0), ("c", 10, 10, 1)]


def test_a_recording_keeps_its_calls_and_messages_and_not_its_command_line(record, tmp_path):
    trace = record("sh", "-c", "echo hello | cat > /dev/null # secret")
    copy = convert(trace, tmp_path / "copy.json")
    for sql in ("SELECT name, count(*), sum(dur) FROM spans WHERE NOT open GROUP BY 1",
                "SELECT bytes, recv_time - send_time FROM messages"):
        assert copy.tuples(sql) == trace.tuples(sql) != []
    assert "secret" not in copy.path.read_text()


@pytest.mark.skipif(not (shutil.which("node") and ENGINE.is_dir()), reason="needs `npm ci --prefix web`")
def test_devtools_reads_an_export(load, tmp_path):
    trace = load(random_events(random.Random(0))[:-1])
    copy = convert(trace, tmp_path / "copy.json")
    done = run("node", ROOT / "web" / "test" / "devtools.js", copy.path)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert sorted(map(tuple, seen["spans"])) == sorted(trace.tuples(
        "SELECT name, count(*), sum(dur) / 1000, max(depth) FROM spans WHERE category = 'c' GROUP BY 1"))


def test_folded_stacks_hold_self_time(load, tmp_path):
    trace = load([event("X", "main", 0, dur=10), event("X", "a;b\n", 1, dur=3), event("X", "a;b\n", 5, dur=1),
                  event("X", "main", 0, dur=1, tid=2, cat="other")])
    assert convert(trace, tmp_path / "all.folded").path.read_text() == "main 7000\nmain;a:b  4000\n"
    assert convert(trace, tmp_path / "cut.folded", "--from", "5.5us").path.read_text() == (
        "main 4000\nmain;a:b  500\n")


def test_folded_stacks_come_from_samples_where_there_are_no_regions(load, tmp_path):
    trace = load({"samples": [{"ts": ts, "sf": 1 + ts % 2} for ts in range(3)],
                  "stackFrames": {"1": {"name": "main"}, "2": {"name": "f", "parent": 1}}})
    assert convert(trace, tmp_path / "out.folded").path.read_text() == "main 2000\nmain;f 1000\n"


@pytest.mark.parametrize("name, table", [("out.csv", "spans"), ("run.notes.csv", "notes"),
                                         ("threads.csv", "threads")])
def test_a_csv_file_holds_the_table_that_it_is_named_after(load, tmp_path, name, table):
    trace = load([event("X", "=1,2", 0, dur=1, args={"a": "b"}), event("i", "hello", 0)])
    text = convert(trace, tmp_path / name).path.read_text()
    assert text == trace.read("query", "--format", "csv", f"SELECT * FROM {table}")
    assert len(list(csv.reader(text.splitlines()))) == 2
