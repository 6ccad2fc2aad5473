"""The server of `weft view`, on loopback, and the page of `weft report --html`."""

import base64
import contextlib
import ctypes.util
import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

from conftest import TIMEOUT_S, WEFT, Trace, wait_until, weft

STEPS = 200000
HOSTILE_NAME = "</script><b>\ufffd"
ENDLESS_SQL = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url, method="GET", **headers):
    try:
        answer = DIRECT.open(urllib.request.Request(url, headers=headers, method=method), timeout=TIMEOUT_S)
    except urllib.error.HTTPError as refusal:
        answer = refusal
    with answer:
        return answer.status, answer.headers, answer.read()


class Viewer:
    def __init__(self, process):
        self.process = process
        self.url = process.stdout.readline().strip()
        self.parts = urllib.parse.urlsplit(self.url)

    def ask_once(self, request, **parameters):
        query = urllib.parse.urlencode({name.rstrip("_"): value for name, value in parameters.items()})
        status, _, body = fetch(f"{self.url}api/{request}?{query}")
        return status, json.loads(body)

    def settle(self, request, **parameters):
        return wait_until(lambda: (answer := self.ask_once(request, **parameters))[0] != 202 and answer)

    def ask(self, request, **parameters):
        status, answer = self.settle(request, **parameters)
        assert status == 200, answer
        return answer

    def whole(self, request, **parameters):
        return self.ask(request, from_=0, to=self.ask("trace")["duration"], width=1000, **parameters)


@contextlib.contextmanager
def viewing(path, *options, **variables):
    """Ends with Ctrl-C, after which the server must exit cleanly."""
    unwanted = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER", "SSH_CONNECTION")
    environment = {name: value for name, value in os.environ.items() if name not in unwanted} | variables
    with subprocess.Popen([WEFT, "view", path, *options], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True, env=environment) as process:
        try:
            viewer = Viewer(process)
            yield viewer
            process.send_signal(signal.SIGINT)
            viewer.said = process.communicate(timeout=TIMEOUT_S)[1]
            assert process.returncode == 0, viewer.said
        finally:
            process.kill()


@pytest.fixture(scope="module")
def trace(build, tmp_path_factory):
    path = tmp_path_factory.mktemp("view") / "viewed.weft"
    done = weft("record", "-o", path, "--", build("viewed.c", probes="shared"), "--password=hunter2")
    assert done.returncode == 0, done.stderr
    return Trace(path)


@pytest.fixture(scope="module")
def viewer(trace):
    with viewing(trace.path) as running:
        yield running


@pytest.fixture(scope="module")
def producer(trace):
    return trace.value("SELECT id FROM threads WHERE name = 'producer'")


def span(trace, name):
    return trace.tuples(f"SELECT start, start + dur FROM spans WHERE name = '{name}' ORDER BY 1 LIMIT 1")[0]


def test_the_overview_lists_the_threads(viewer, trace):
    listed = [(thread["id"], thread["name"], thread["events"]) for thread in viewer.ask("trace")["threads"]]
    assert listed == trace.tuples("SELECT id, name, events FROM threads ORDER BY id")


def test_the_timeline_merges_narrow_spans_and_loses_none(viewer, trace, producer):
    timeline = viewer.whole("timeline", threads=producer)
    names = [name["text"] for name in timeline["names"]]
    [row] = timeline["rows"]
    assert [*span(trace, "outer"), names.index("outer"), 1, 1] in row["levels"][0]
    nested = trace.value(f"SELECT count(*) FROM spans WHERE thread = {producer} AND depth = 1 "
                         "AND (kind != 'call' OR dur > 0)")
    assert sum(bar[3] for bar in row["levels"][1]) == nested > STEPS
    assert len(row["levels"][1]) <= 2000
    assert HOSTILE_NAME in names
    assert [names[mark[1]] for mark in row["marks"] if "batch" in names[mark[1]]] == [
        f"batch {i} is done" for i in range(5)]
    assert [sample[3] for sample in row["counters"][0]["samples"]] == [-1, 0, 10, 20, 30, 40]


def test_a_span_keeps_its_true_ends_in_a_narrow_window(viewer, trace, producer):
    start = span(trace, "step")[0]
    [row] = viewer.ask("timeline", from_=start + 0.25, to=start + 2000, width=500, threads=producer)["rows"]
    assert [tuple(bar[:2]) for bar in row["levels"][0]] == [span(trace, "outer")]


def test_a_counter_keeps_its_value_from_long_before_the_window(viewer, trace, producer):
    last = trace.value("SELECT max(start) FROM spans WHERE name = 'step'")
    [row] = viewer.ask("timeline", from_=last - 1000, to=last, width=100, threads=producer)["rows"]
    assert [sample[3] for sample in row["counters"][0]["samples"]] == [-1]


def test_damage_shows_as_a_gap_and_the_rest_is_drawn(trace, producer, tmp_path):
    data = bytearray(trace.path.read_bytes())
    data[len(data) // 2] ^= 0xff
    (tmp_path / "damaged.weft").write_bytes(data)
    with viewing(tmp_path / "damaged.weft") as own:
        timeline = own.whole("timeline", threads=producer)
    [gap] = timeline["gaps"]
    assert gap["thread"] == producer and gap["lost"] > 0
    assert sum(bar[3] for bar in timeline["rows"][0]["levels"][1]) >= STEPS - gap["lost"]


def test_the_states_and_the_cores_add_up_to_the_table(viewer, trace, producer):
    if viewer.ask("trace")["scheduler"] not in ("own", "full"):
        pytest.skip("the kernel gives no switches here")
    running = trace.value(f"SELECT sum(dur) FROM states WHERE state = 'running' AND thread = {producer}")
    [row] = viewer.whole("timeline", threads=producer)["rows"]
    assert sum((bar[1] - bar[0]) * bar[2] for bar in row["states"]) == pytest.approx(running, rel=0.05)
    bars = [bar for core in viewer.whole("cores", threads=producer)["rows"] for bar in core["bars"]]
    assert sum((bar[1] - bar[0]) * bar[4] for bar in bars) == pytest.approx(running, rel=0.05)


def test_a_thread_that_hardly_runs_is_not_rounded_up(record):
    idle = record("sleep", "0.4")
    running = idle.value("SELECT sum(dur) FROM states WHERE state = 'running'")
    with viewing(idle.path) as own:
        if own.ask("trace")["scheduler"] not in ("own", "full"):
            pytest.skip("the kernel gives no switches here")
        [row] = own.ask("timeline", from_=0, to=own.ask("trace")["duration"], width=1, threads=1)["rows"]
    assert sum((bar[1] - bar[0]) * bar[2] for bar in row["states"]) == pytest.approx(running, rel=0.06)


def test_a_point_names_the_spans_and_the_note_there(viewer, trace, producer):
    at = trace.value("SELECT time FROM notes WHERE text = 'batch 2 is done'")
    point = viewer.ask("point", thread=producer, at=at, slack=10)
    assert [(found["name"], found["start"], found["end"]) for found in point["spans"]][0] == (
        "outer", *span(trace, "outer"))
    assert point["spans"][0]["text"] == "outer"
    assert {"time": at, "text": "batch 2 is done"} in point["events"]


def test_a_wait_leads_to_the_thread_that_ended_it(viewer, trace, producer):
    [(consumer, start, dur)] = trace.tuples("SELECT thread, start, dur FROM waits WHERE kind = 'message'")
    wait = viewer.ask("wait", thread=consumer, at=start + dur // 2)["wait"]
    assert (wait["start"], wait["kind"], wait["releasedBy"]) == (start, "message", producer)
    overlays = viewer.whole("overlays")
    assert ("message", producer, consumer) in [
        (arrow["kind"], arrow["fromRow"], arrow["toRow"]) for arrow in overlays["arrows"]]
    assert max(overlays["path"], key=lambda stretch: stretch[2] - stretch[1])[0] == producer


def test_a_short_stretch_has_every_arrow_and_wait_when_the_whole_graph_is_a_sample(build, record):
    rally = record(build("rally.c"))
    waits = rally.tuples("SELECT thread, start, dur FROM waits WHERE dur > 0 AND released_by IS NOT NULL "
                         "ORDER BY start")
    stretch = min((waits[i:i + 40] for i in range(len(waits) // 4, len(waits) // 2, 40)),
                  key=lambda part: part[-1][1] - part[0][1])
    window = {"from_": stretch[0][1], "to": stretch[-1][1], "width": 8000}
    with viewing(rally.path) as exact, viewing(rally.path, WEFT_MEMORY="12M") as tight:
        assert tight.whole("overlays")["folded"] and not exact.whole("overlays")["folded"]
        near = tight.ask("overlays", **window)
        assert not near["folded"] and near["arrows"]
        assert near["arrows"] == exact.ask("overlays", **window)["arrows"]
        for thread, start, dur in stretch[:10]:
            moment = {"thread": thread, "at": start + dur // 2}
            assert tight.ask("wait", **moment) == exact.ask("wait", **moment)


def test_by_core_the_arrow_and_the_path_lie_where_their_thread_ran(viewer, trace, producer):
    if viewer.ask("trace")["scheduler"] not in ("own", "full"):
        pytest.skip("the kernel gives no switches here")
    cpus = {core["cpu"] for core in viewer.whole("cores")["rows"]}
    crossings = viewer.whole("crossings")

    def ran_on(time):
        return trace.value(f"SELECT cpu FROM states WHERE thread = {producer} AND state = 'running' "
                           f"AND start + dur >= {time} ORDER BY start LIMIT 1")

    [arrow] = (arrow for arrow in crossings["arrows"] if arrow["kind"] == "message")
    assert arrow["fromRow"] == ran_on(arrow["fromTime"]) and arrow["toRow"] in cpus
    first, last = span(trace, "outer")
    inside = [(row, (start + end) // 2) for row, start, end in crossings["path"] if first < end < last]
    assert inside and all(row == ran_on(middle) for row, middle in inside[:5])


def test_a_stated_deadline_shows_its_miss(viewer, trace, producer):
    assert viewer.whole("overlays")["misses"] == []
    with viewing(trace.path, "--deadline", "outer=1ms") as own:
        [miss] = own.whole("overlays")["misses"]
    start, end = span(trace, "outer")
    assert miss == dict(thread=producer, start=start, deadline=start + 10**6, end=end, name="outer")
    assert weft("view", trace.path, "--deadline", "nobody=1ms").returncode == 2


def test_misses_that_end_in_one_pixel_are_drawn_once(trace):
    first, last = trace.tuples("SELECT min(start), max(start + dur) FROM spans WHERE name = 'step'")[0]
    with viewing(trace.path, "--deadline", "step=1ns") as own:
        misses = own.ask("overlays", from_=first, to=last, width=100)["misses"]
    assert 1 < len(misses) <= 102 < STEPS


def test_search_goes_both_ways_and_ignores_case(viewer, trace):
    times = [time for time, in trace.tuples("SELECT time FROM notes ORDER BY time")]

    def find(text, at, direction):
        return viewer.ask("search", text=text, at=at, direction=direction)["match"]

    assert find("BATCH", times[1], "next")["start"] == times[2]
    assert find("BATCH", times[1], "previous")["text"] == "batch 0 is done"
    assert find("batch", times[-1], "next") is None
    outer = find("oute", times[0], "previous")
    assert (outer["start"], outer["end"]) == span(trace, "outer")


def test_the_pages_of_the_log_join_up(viewer, trace):
    start = trace.value("SELECT min(time) FROM notes")
    whole = viewer.ask("log", from_=start, limit=1000)
    lines, following = [], {"from": start, "skip": 0}
    while following:
        page = viewer.ask("log", limit=3, **following)
        lines, following = lines + page["lines"], page["next"]
    assert len(lines) > 20 and lines == whole["lines"]
    assert len(viewer.ask("log", text="is DONE")["lines"]) == 5


def test_a_section_is_the_report_with_units(viewer, trace, producer):
    items = viewer.ask("section", name="profile", threads=producer)["items"]
    [flat] = (item for item in items if item.get("key") == "flat")
    names = [column["name"] for column in flat["columns"]]
    reported = trace.section("profile", "--threads", producer)["flat"]
    assert [dict(zip(names, row)) for row in flat["rows"]] == reported
    assert "duration" in [column["unit"] for column in flat["columns"]]
    for name in viewer.ask("trace")["sections"]:
        assert viewer.ask("section", name=name)["name"] == name


def test_corrected_time_is_that_of_the_command_line(viewer, trace):
    sql = "SELECT dur FROM spans WHERE name = 'outer'"
    assert viewer.ask("sql", sql=sql, time="corrected")["rows"] == [[trace.value(sql, "--corrected")]]
    assert viewer.ask("sql", sql=sql)["rows"] == [[trace.value(sql)]]


def test_corrected_time_stays_with_its_trace_when_a_new_recording_takes_the_name(trace, tmp_path):
    path = tmp_path / "again.weft"
    path.write_bytes(trace.path.read_bytes())
    with viewing(path) as own:
        assert weft("record", "-o", path, "--", "true").returncode == 0
        measured, corrected = own.ask("trace"), own.ask("trace", time="corrected")
    assert (corrected["file"], corrected["events"]) == ("again.weft", measured["events"])


def test_a_trace_that_grew_is_not_corrected_by_its_beginning(trace, tmp_path):
    path, data = tmp_path / "growing.weft", trace.path.read_bytes()
    path.write_bytes(data[:len(data) // 2])
    with viewing(path) as own:
        path.write_bytes(data)
        status, answer = own.settle("trace", time="corrected")
    assert status == 400 and "still being written" in answer["error"]


def test_sql_cannot_take_the_servers_memory(viewer):
    status, answer = viewer.settle("sql", sql="SELECT length(randomblob(300000000))")
    assert status == 400 and "needs more than" in answer["error"]


def test_sql_is_capped_and_changes_nothing(viewer, tmp_path):
    result = viewer.ask("sql", sql=ENDLESS_SQL.format("i"))
    assert (len(result["rows"]), result["truncated"]) == (10000, True)
    for sql in ["DELETE FROM spans", f"ATTACH '{tmp_path}/other' AS other", f"VACUUM INTO '{tmp_path}/copy'"]:
        assert viewer.settle("sql", sql=sql)[0] == 400
    assert not list(tmp_path.iterdir())


def test_slow_sql_blocks_no_timeline_and_is_cancelled(viewer):
    question = {"sql": ENDLESS_SQL.format("count(*)"), "timeout": 1500}
    assert viewer.ask_once("sql", **question)[1]["pending"]
    assert viewer.ask_once("timeline", from_=0, to=1000, width=10)[0] == 200
    status, answer = viewer.settle("sql", **question)
    assert status == 400 and "cancelled" in answer["error"]


def test_a_query_is_answered_at_its_limit_while_work_that_cannot_be_stopped_goes_on(trace):
    with viewing(trace.path) as own:
        endless = {"sql": ENDLESS_SQL.format("count(*)"), "timeout": 60000}
        assert own.ask_once("sql", **endless)[0] == 202
        status, answer = own.settle("sql", sql="SELECT 1", timeout=50)
        assert status == 400 and "cancelled after 50" in answer["error"]
        assert own.ask_once("sql", **endless)[0] == 202


def test_ctrl_c_does_not_wait_for_an_analysis(trace):
    with viewing(trace.path) as own:
        assert own.ask_once("sql", sql=ENDLESS_SQL.format("count(*)"), timeout=60000)[0] == 202


@pytest.mark.parametrize("request_text, status, reason", [
    ("timeline?from=0&to=5", 400, "width is missing"),
    ("timeline?from=9&to=5&width=10", 400, "later"),
    ("timeline?from=0&to=nan&width=10", 400, "must be a number"),
    ("timeline?from=0&to=5&width=99999", 400, "width must be"),
    ("timeline?from=0&to=5&width=9&threads=4-2", 400, "must list ids"),
    ("point?thread=999&at=0", 400, "no thread"),
    ("section?name=gossip", 400, "no section"),
    ("search?text=a&at=0&direction=up", 400, "next or previous"),
    ("trace?time=wall", 400, "measured or corrected"),
    ("sql?sql=%zz", 400, "%"),
    ("nothing", 404, "no such"),
])
def test_a_bad_request_gets_a_reason(viewer, request_text, status, reason):
    found, _, body = wait_until(lambda: (got := fetch(f"{viewer.url}api/{request_text}"))[0] != 202 and got)
    assert found == status and reason in json.loads(body)["error"]


@pytest.mark.parametrize("start, end", [(-10**18, 10**18), (5, 5), (10**17, 10**18), (-9, -1)])
def test_windows_beyond_the_trace_are_answered(viewer, start, end):
    for request in ("timeline", "cores", "overlays"):
        assert viewer.settle(request, from_=start, to=end, width=1)[0] == 200


def test_nothing_is_served_without_the_token_or_to_another_site(viewer):
    assert viewer.parts.hostname == "127.0.0.1" and re.fullmatch("/[0-9a-f]{32}/", viewer.parts.path)
    root = f"http://{viewer.parts.netloc}"
    for path in ("/", "/api/trace", f"/{'0' * 32}/api/trace", "/viewer.js"):
        assert fetch(root + path)[0] == 403
    assert fetch(viewer.url, Host="weft.invalid")[0] == 403
    assert fetch(viewer.url, Origin="http://weft.invalid")[0] == 403
    assert fetch(viewer.url, "DELETE")[0] == 405
    assert fetch(viewer.url, Host="localhost:9")[0] == 200
    status, headers, _ = fetch(viewer.url, Origin=root)
    assert status == 200 and "default-src 'none'" in headers["Content-Security-Policy"]


def test_listen_uses_the_address_under_a_token_of_its_own(viewer, trace):
    with viewing(trace.path, "--listen", "127.0.0.2") as own:
        assert own.parts.hostname == "127.0.0.2" and own.ask("trace")["threads"]
        assert fetch(f"http://{own.parts.netloc}{viewer.parts.path}")[0] == 403
    assert "not encrypted" in own.said


def test_an_ipv6_address_is_refused_for_the_true_reason(trace):
    ipv6_feature = 8
    if ctypes.CDLL(ctypes.util.find_library("civetweb")).mg_check_feature(ipv6_feature):
        pytest.skip("civetweb has IPv6")
    done = weft("view", trace.path, "--no-open", "--listen", "::1")
    assert done.returncode == 1 and "without IPv6" in done.stderr


def test_a_port_that_is_taken_is_explained(viewer, trace):
    done = weft("view", trace.path, "--port", viewer.parts.port)
    assert done.returncode == 1 and "--port" in done.stderr


def test_over_ssh_it_prints_the_forward(trace):
    with viewing(trace.path, SSH_CONNECTION="127.0.0.1 50000 127.0.0.1 22") as own:
        pass
    assert f"-L {own.parts.port}:127.0.0.1:{own.parts.port} " in own.said and "-p" not in own.said.split()
    with viewing(trace.path, "--listen", "127.0.0.1", SSH_CONNECTION="127.0.0.1 50000 127.0.0.1 2222") as own:
        pass
    assert f"ssh -p 2222 -N -L {own.parts.port}:127.0.0.1:" in own.said and "not encrypted" not in own.said


def test_the_browser_gets_a_private_file_and_not_the_token(trace, tmp_path):
    browser, arguments = tmp_path / "browser", tmp_path / "arguments"
    browser.write_text(f'#!/bin/sh\necho "$@" > {arguments}.new && mv {arguments}.new {arguments}\n')
    browser.chmod(0o700)
    with viewing(trace.path, BROWSER=str(browser), TMPDIR=str(tmp_path)) as own:
        wait_until(arguments.exists)
        signpost = Path(arguments.read_text().strip())
        assert own.url in signpost.read_text() and signpost.stat().st_mode & 0o077 == 0
    assert not signpost.exists()


def page_of(trace, path, *options):
    trace.read("report", "--html", path, *options)
    page = path.read_text()
    return page, json.loads(re.search('id="weft-answers">(.*?)</script>', page, re.S)[1])


def test_the_page_holds_its_answers_as_text_and_allows_only_its_own_script(trace, tmp_path):
    page, answers = page_of(trace, tmp_path / "report.html")
    assert HOSTILE_NAME in [name["text"] for name in answers["timeline"]["names"]]
    assert HOSTILE_NAME not in page
    assert list(answers["sections"]) == answers["trace"]["sections"]
    script = re.search("</script><script>(.*)</script>", page, re.S)[1]
    assert f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'" in page
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_the_page_has_the_arguments_only_when_asked(trace, tmp_path):
    assert "hunter2" not in page_of(trace, tmp_path / "report.html")[0]
    assert "hunter2" in page_of(trace, tmp_path / "report.html", "--keep-private")[0]


def test_the_page_numbers_folders_hosts_and_addresses_and_keeps_files_apart(build, record, tmp_path):
    host = os.uname().nodename
    files = [tmp_path / folder / "data.bin" for folder in ("secret plans", "secret-keys")]
    for file in files:
        file.parent.mkdir()
        file.write_text("x")
    notes = [f"at {host}", "to 192.0.2.7:80", "in /home/someone"]
    script = 'for f in "$1" "$2"; do read x < "$f"; done; echo > /dev/null; exec "$0"'
    private = record("sh", "-c", script, build("watched.c", probes="shared"), *files,
                     input="".join(f"{note}\n" for note in notes))
    answers = page_of(private, tmp_path / "report.html")[1]
    said = json.dumps(answers)
    assert {thread["host"] for thread in answers["trace"]["threads"]} == {"<host1>"}
    assert len(set(re.findall(r"<folder\d+>/data.bin", said))) == 2 and "/dev/null" in said
    for kept in ("heard at <host1>", "heard to <address1>:80", "heard in <folder"):
        assert kept in said
    for secret in ("secret", str(tmp_path), "192.0.2.7", "someone"):
        assert secret not in said
    said = json.dumps(page_of(private, tmp_path / "report.html", "--keep-private")[1])
    assert all(text in said for text in (*map(str, files), *notes))


def test_the_page_hides_folders_of_any_name_in_notes_and_keeps_the_words_around(build, record, tmp_path):
    notes = {
        "in /srv/secret plans/a.txt now": "in <folder>/a.txt now",
        "/home/Ann Secret/Ann's secret (old), v2/b.txt": "<folder>/b.txt",
        "~/my secret/deep/s.txt": "<folder>/s.txt",
        "from /a secret/c.txt to /b secret/d.txt": "from <folder>/c.txt to <folder>/d.txt",
        "(/a secret/e.txt) out='/b secret/f.txt'": "(<folder>/e.txt) out='<folder>/f.txt'",
        "/dev/null at 3 MB/s": "/dev/null at 3 MB/s",
        "/tmp/g.txt needs I/O": "/tmp/g.txt needs I/O",
        "/proc/net has 192.0.2.0/24": "<folder>/24",
    }
    noted = record(build("watched.c", probes="shared"), input="".join(f"{note}\n" for note in notes))
    said = re.sub(r"<folder\d+>", "<folder>", json.dumps(page_of(noted, tmp_path / "report.html")[1]))
    assert "secret" not in said.lower()
    assert [kept for kept in notes.values() if f'"heard {kept}"' not in said] == []


def test_the_page_hides_the_folder_of_a_socket_with_a_relative_path(record, tmp_path):
    (tmp_path / "secret plans").mkdir()
    script = """import os, socket, sys
os.chdir(sys.argv[1])
listener, talker = (socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) for _ in range(2))
listener.bind("secret plans/door")
talker.connect("secret plans/door")
talker.send(b"x")
listener.recv(1)"""
    said = json.dumps(page_of(record(sys.executable, "-ISc", script, tmp_path), tmp_path / "report.html")[1])
    assert re.search(r"unix <folder\d+>/door", said) and "secret plans" not in said


def test_the_page_names_programs_that_were_not_traced_only_when_asked(tmp_path):
    rival, path = tmp_path / "private-rival", tmp_path / "crowded.weft"
    rival.symlink_to("/bin/sh")
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    count = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"
    with subprocess.Popen([*pinned, rival, "-c", "while :; do :; done"]) as process:
        try:
            assert weft("record", "-o", path, "--", *pinned, "sh", "-c", count).returncode == 0
        finally:
            process.kill()
    crowded = Trace(path)
    if not crowded.value(f"SELECT count(*) FROM states WHERE by_name = '{rival.name}'"):
        pytest.skip("the kernel does not name other programs here")
    assert rival.name in page_of(crowded, tmp_path / "report.html", "--keep-private")[0]
    for options in ([], ["--corrected"]):
        page = page_of(crowded, tmp_path / "report.html", *options)[0]
        assert rival.name not in page and count not in page


def test_the_page_never_replaces_its_trace(trace, tmp_path):
    before = trace.path.read_bytes()
    (tmp_path / "link").symlink_to(trace.path)
    for output in (trace.path, tmp_path / "link"):
        assert weft("report", trace.path, "--html", output).returncode == 2
    assert trace.path.read_bytes() == before
