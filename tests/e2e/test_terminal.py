"""The pager and the dashboard, with keys sent through tmux and its screens compared."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
import unicodedata
from contextlib import contextmanager
from pathlib import Path

import pytest

from conftest import BUILD, PROGRAMS, ROOT, WEFT, Trace, run, wait_until, weft
from mpi_jobs import LAUNCHERS, MPIS

PATIENCE_S = 15
PROMPT = "ready>"


class Screen:
    """One pane of a tmux server that has a socket of its own."""

    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *words):
        done = run("tmux", "-u", "-S", self.socket, "-f", "/dev/null", *words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, *command, size=(80, 24), **environment):
        """The pane stays after the command, so that what it left can be seen."""
        settings = [f"{name}={value}" for name,
                    value in {"LC_ALL": "C.UTF-8", "NO_COLOR": "", **environment}.items()]
        line = shlex.join(["env", *settings, *map(str, command)])
        script = f'trap : INT; {line}; echo "status $?"; exec cat'
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "sh", "-c", script)
        return self

    def start_shell(self):
        self.start("bash", "--norc", "--noprofile", PS1=PROMPT + " ", HISTFILE="/dev/null").sees(PROMPT)

    def press(self, *keys):
        self.tmux("send-keys", *keys)
        return self

    def enter(self, text):
        return self.press("-l", "--", text).press("Enter")

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def rows(self, *options):
        return [row.rstrip() for row in self.tmux("capture-pane", "-p", *options).splitlines()]

    def until(self, look):
        deadline = time.monotonic() + PATIENCE_S
        while not (found := look()):
            assert time.monotonic() < deadline, "\n".join(self.rows())
            time.sleep(0.01)
        return found

    def sees(self, pattern):
        return self.until(lambda: re.search(pattern, "\n".join(self.rows()), re.MULTILINE))

    def shows_page(self, lines, width=80):
        """The page holds just these lines of the plain log, as far as they fit."""
        def is_same(row, line):
            if row.endswith("…"):
                return len(row) == width and squeezed(line).startswith(squeezed(row[:-1]))
            return squeezed(row) == squeezed(line)

        self.until(lambda: len(page := self.rows()[1:-2]) == len(lines) and all(map(is_same, page, lines)))

    def highlights(self, pattern):
        def look():
            marked = [row
                      for row in self.rows("-e")[1:-2] if re.match(r"(\x1b\[[\d;]*m)*\x1b\[(\d+;)*7m", row)]
            return marked and re.search(pattern, re.sub(r"\x1b\[[\d;]*m", "", marked[0]))

        return self.until(look)

    def modes(self):
        return self.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}").split()


def squeezed(text):
    return " ".join(text.split())


def width_of(text):
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) == "W") for c in text)


def descendants(pid):
    children = [int(child) for child in run("pgrep", "-P", pid).stdout.split()]
    return [*children, *(below for child in children for below in descendants(child))]


@pytest.fixture
def screen():
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder:
        screen = Screen(Path(folder) / "tmux")
        yield screen
        screen.tmux("kill-server")


@pytest.fixture(scope="module")
def displayed(build):
    return build("displayed.c", probes="static")


def record_story(displayed, folder, *args):
    path = folder / "story.weft"
    assert weft("record", "-q", "-o", path, "--", displayed, "story", *args).returncode == 3
    return Trace(path)


@pytest.fixture(scope="module")
def story(displayed, tmp_path_factory):
    return record_story(displayed, tmp_path_factory.mktemp("story"))


@pytest.fixture(scope="module")
def long_story(displayed, tmp_path_factory):
    return record_story(displayed, tmp_path_factory.mktemp("story"), 300_000)


@pytest.fixture(scope="module")
def lines(story):
    return story.read("log").splitlines()


@contextmanager
def recording(displayed, path, mode):
    command = [WEFT, "record", "-q", "-o", path, "--", displayed, mode]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True,
                          bufsize=1) as process:
        try:
            wait_until(lambda: "thread starts" in weft("log", path).stdout)
            yield process
        finally:
            weft("control", path, "resume")
            process.terminate()


def test_the_keys_of_less_page_through_the_plain_log(screen, story, lines):
    screen.start(WEFT, "log", story.path)
    moves = [([], 0), (["f"], 21), (["Space"], 42), (["d"], 53), (["u"], 42), (["b"], 21), (["e"], 22),
             (["y"], 21), (["2", "5", "j"], 26), (["p"], 0), (["1", "0", "0", "g"], 99), (["g"], 0)]
    for keys, first in moves:
        screen.press(*keys).shows_page(lines[first:first + 21])
    screen.sees(r"\d% of .* clock ±\d.* h help  q quit")
    screen.press("q").sees("^status 0")
    assert screen.modes() == ["0", "1"]


def test_a_resize_fills_the_new_size_and_keeps_the_place(screen, story, lines):
    screen.start(WEFT, "log", story.path).press("f").shows_page(lines[21:42])
    screen.resize(120, 40)
    screen.shows_page(lines[21:58], 120)
    for size in (12, 4), (3, 2), (1, 1):
        screen.resize(*size)
        screen.press("Tab", "h", "q", "Tab", "|", "t", "q", "|", "|", "a")
    screen.resize(80, 24)
    screen.press("g").sees("thread starts")
    screen.press("q").sees("status 0")


def test_going_back_from_the_end_of_a_long_trace_misses_no_line(screen, long_story):
    end_ns = long_story.value("SELECT max(time) FROM notes")
    start_ns = long_story.value("SELECT start FROM spans WHERE name = 'write'") - 3_000_000
    tail = long_story.read("log", "--from", f"{start_ns}ns", "--to", f"{end_ns + 10**9}ns").splitlines()
    distance = min(len(tail) - 50, 25_000)
    screen.start(WEFT, "log", long_story.path).press("G").sees("END")
    screen.press(*str(distance), "y").shows_page(tail[-distance - 21:-distance])
    screen.press("f").shows_page(tail[-distance:-distance + 21])


def test_search_goes_both_ways_and_says_when_it_fails(screen, story):
    screen.start(WEFT, "log", story.path).enter("/LINE").sees("No line after this one matches 'LINE'")
    screen.enter(r"/line \d50").highlights(r"line 150\.")
    screen.press("n").highlights(r"line 250\.")
    screen.press("N").highlights(r"line 150\.")
    screen.enter("/write(").highlights(r"write\(\d+, 5\) called from tell_story")
    screen.enter("?line 7.").highlights(r"line 79\.")
    screen.press("BSpace").highlights(r"write\(")


def test_a_time_or_a_mark_is_gone_to(screen, story):
    time_ns = story.value("SELECT time FROM notes WHERE text = 'worker is done'")
    screen.start(WEFT, "log", story.path).press("j", "m",
                                                "a").enter(f"@{time_ns}ns").highlights("worker is done")
    screen.press("=").sees(f"At {time_ns:,} ns: thread 2")
    screen.enter("@soon").sees("'soon' is not a time")
    screen.press("'", "a", "=").sees("thread 1, tid")


def test_filters_leave_the_lines_that_their_options_print(screen, story):
    screen.start(WEFT, "log", story.path).enter("&line 1.5")
    screen.shows_page([*(kept := story.read("log", "--grep", "line 1.5").splitlines()), *[""] * 11])
    assert [line.split()[-1] for line in kept] == [f"1{tens}5." for tens in range(10)]
    screen.press("a", "K", "o", "Enter",
                 "g").shows_page(story.read("log", "--kinds", "notes").splitlines()[:21])
    screen.press("a", "t").sees(r"\[x\] +2 worker")
    worker = story.read("log", "--threads", "worker").splitlines()
    screen.press("j", "o", "Enter").shows_page([*worker, *[""] * (21 - len(worker))])
    screen.press("t").enter("/nobody").sees("no thread has the name 'nobody'")


def test_columns_put_each_thread_under_its_heading(screen, story):
    screen.start(WEFT, "log", story.path, "--threads", "1,2", "--columns", "threads", size=(160, 24))
    screen.enter("/worker is done").highlights("worker is done")
    rows = screen.rows()
    assert rows[0].index("2 worker") > rows[0].index("1 displayed")
    for heading, text in ("2 worker", "worker is done"), ("1 displayed", "write returning 5"):
        assert [row.index(text) for row in rows[1:-2] if text in row] == [rows[0].index(heading)]


@pytest.mark.parametrize("trace_name", ["story", "long_story"])
def test_a_wait_leads_to_its_cause(screen, request, trace_name):
    screen.start(WEFT, "log", request.getfixturevalue(trace_name).path, size=(140, 24))
    causes = {"thread starts": r"pthread_create\(thread 2", "lock(gate)": r"pthread_mutex_unlock\(gate",
              "read returning": r"write\(\d+, 5\)", "receives": "sends message 7"}
    for effect, cause in causes.items():
        screen.press("a", "t").enter("/worker").press("g").enter(f"&{effect}").highlights(re.escape(effect))
        screen.press("c").highlights(f"1 displayed .*{cause}")
        screen.sees(r"cause, [\d.]+ .?s earlier")
        screen.press("BSpace").highlights(f"2 worker .*{re.escape(effect)}")
    screen.enter("/worker is done").press("c").sees("Only a call")
    screen.enter("/join returning").press("c").highlights("2 worker +thread ends")


@pytest.mark.parametrize("mpi", MPIS[:1])
def test_ranks_have_columns_and_a_receive_leads_to_its_send(screen, tmp_path, mpi):
    ring, path = tmp_path / "ring", tmp_path / "ring.weft"
    source = PROGRAMS / "mpi" / "token_ring.c"
    compiled = run(f"mpicc.{mpi}", f"-I{ROOT}/include", source, BUILD / "lib" / "libweft.a", "-o", ring)
    assert compiled.returncode == 0, compiled.stderr
    assert weft("record", "-q", "-o", path, "--", *LAUNCHERS[mpi], "-n", 3, ring).returncode == 0
    screen.start(WEFT, "log", path, "--ranks", "0-2", "--columns", "ranks", size=(200, 24))
    screen.sees(r"rank 0 +│rank 1 +│rank 2")
    screen.press("G").enter("?a message from rank 1").press("c").highlights(r"MPI_Send\(.* to rank 2")


def test_the_schedulers_lines_come_when_asked_for_and_a_wake_up_leads_to_the_waker(screen, story, lines):
    with_scheduler = story.read("log", "--kinds", "+scheduler").splitlines()
    screen.start(WEFT, "log", story.path, "--threads", "2", size=(140, 24)).sees("thread starts")
    if not any("is woken by thread 1" in line for line in with_scheduler):
        pytest.skip("the kernel does not show wake-ups to this user")
    assert [line for line in with_scheduler if line in lines] == lines
    screen.press("x", "G").enter("?is woken by thread 1").highlights("is woken")
    screen.press("c").highlights(r"1 displayed +write\(")


@pytest.mark.parametrize("locale, wide", [("C.UTF-8", "日本語"), ("C", r"\u65e5\u672c")])
def test_odd_names_stay_text_and_keep_the_rows_whole(screen, story, tmp_path, locale, wide):
    screen.start(WEFT, "log", story.path, LC_ALL=locale).sees("thread starts")
    screen.tmux("pipe-pane", f"cat > {tmp_path}/bytes")
    screen.press("G").sees(re.escape(r"odd: \x1b]0;title\x07\x0d\xc2\x9b\xe4\xb8"))
    row = screen.sees(f"^.*wide: {re.escape(wide)}.*$")[0]
    assert r"e\x1b[31m\x07\xff"[:12] in row and width_of(row) == 80
    screen.press("Right", "|", "t").sees("Pick threads")
    screen.press("q", "Tab").sees("THREAD")
    screen.press("q").sees("status 0")
    sent = screen.until(lambda: b"status 0" in (sent := (tmp_path / "bytes").read_bytes()) and sent)
    assert not re.search(rb"\x07|\x1b\]|\xc2\x9b|\xff", sent)
    sent.decode("utf-8" if locale != "C" else "ascii")


@pytest.mark.parametrize("no_colour, coloured", [("", True), ("1", False)])
def test_colour_follows_no_color(screen, story, no_colour, coloured):
    screen.start(WEFT, "top", story.path, NO_COLOR=no_colour).sees("1 displayed")
    assert bool(re.search(r"\x1b\[(\d+;)*3[1-7]m", "".join(screen.rows("-e")))) == coloured


@pytest.mark.parametrize("terminal", ["dumb", "no-such-terminal"])
def test_a_terminal_that_cannot_show_a_display_gets_plain_text(screen, story, terminal):
    screen.start("sh", "-c", '"$0" log "$1" --threads 2 && "$0" top "$1"', WEFT, story.path, size=(130, 80),
                 TERM=terminal)
    screen.sees(r"(?s)worker is done.*THREAD.*WEFT.*status 0")


def test_ctrl_z_gives_the_terminal_back_and_fg_takes_it_again(screen, story, lines):
    screen.start_shell()
    screen.enter(f"{WEFT} log {story.path}").press("f").shows_page(lines[21:42])
    screen.press("C-z").sees(f"(?s)Stopped.*{PROMPT}")
    assert screen.modes() == ["0", "1"]
    screen.enter("fg").shows_page(lines[21:42])
    screen.press("b").shows_page(lines[:21])


def test_the_dashboard_says_who_waits_for_whom(story):
    start_ns, dur_ns = story.tuples("SELECT start, dur FROM waits WHERE object = 'gate'")[0]
    text = story.read("top", "--to", f"{start_ns + dur_ns * 3 // 4}ns")
    assert re.search(r"^2 worker .*××.* waits for gate, held by 1 displayed", text, re.MULTILINE), text
    assert re.search(r"^1 displayed .* sleeps; holds gate", text, re.MULTILINE), text
    held, waiters = map(float, re.search(r"^gate .* (\d+)% +([\d.]+)$", text, re.MULTILINE).groups())
    assert held / 100 + 0.01 >= waiters > 0.1
    at_end = story.read("top")
    assert "waits for gate" not in at_end and re.search(r"^frames +\d", at_end, re.MULTILINE)


def test_the_dashboard_plays_a_run_back_and_leads_to_the_log(screen, story):
    screen.start(WEFT, "top", story.path).sees(r"playing 0\.\d+x")
    screen.press("+", "+", "+", "+").sees("END")
    middle_ns = story.value("SELECT start + dur / 2 FROM waits WHERE object = 'gate'")
    screen.enter(f"@{middle_ns}ns").sees("waits for gate, held by 1")
    screen.resize(170, 50)
    screen.sees("waits for gate, held by 1 displayed; from work")
    screen.press("j", "j", "Enter").highlights(r"2 worker +pthread_mutex_lock\(gate\)")
    screen.press("Tab").sees("THREAD")


def test_among_thousands_of_threads_the_panels_catch_up_with_a_jump(screen, tmp_path):
    trace = Trace(tmp_path / "many.weft")
    assert run(BUILD / "bench" / "shapes", trace.path, "threads", 2500).returncode == 0
    screen.start(WEFT, "top", trace.path, size=(120, 40)).sees("THREAD")
    screen.enter("@20ms").sees(r"^LOCKS  last 1\d\.\d ms.*\nshared_lock")
    screen.enter("@7ms").sees(r"^LOCKS  last [5-7]\.\d+ ms.*\nshared_lock")


def test_following_shows_a_quiet_threads_event_and_killing_the_viewer_harms_nothing(screen, displayed,
                                                                                    tmp_path):
    path = tmp_path / "live.weft"
    with recording(displayed, path, "echo") as process:
        screen.start(WEFT, "log", "-f", path).sees("LIVE +following")
        for word in "one", "two":
            print(word, file=process.stdin)
            screen.sees(f"heard {word}")
        for pid in descendants(int(screen.tmux("display-message", "-p", "#{pane_pid}"))):
            os.kill(pid, signal.SIGKILL)
        screen.sees("status 137")
        process.communicate("three\n")
        assert process.returncode == 3
    assert Trace(path).tuples("SELECT text FROM notes") == [("heard one",), ("heard two",), ("heard three",)]


def test_plain_following_prints_each_line_once(displayed, tmp_path):
    path = tmp_path / "live.weft"
    with recording(displayed, path, "tick") as process:
        with subprocess.Popen([WEFT, "log", "-f", path, "--kinds", "notes,threads"], stdout=subprocess.PIPE,
                              text=True) as log:
            followed = [log.stdout.readline() for _ in range(100)]
            process.terminate()
            followed += log.stdout.readlines()
    finished = Trace(path).read("log", "--kinds", "notes,threads").splitlines()
    assert [line.split()[3:] for line in followed] == [line.split()[3:] for line in finished]


def test_the_dashboard_counts_misses_and_steers_a_recording(screen, displayed, tmp_path):
    path = tmp_path / "live.weft"

    def ticks():
        return weft("log", path, "--kinds", "notes").stdout.count("\n")

    def notices():
        return weft("log", path, "--kinds", "other").stdout.splitlines()

    with recording(displayed, path, "tick"):
        screen.start(WEFT, "top", path)
        missed, jobs = map(int, screen.sees(r"1 displayed: control, last missed .* (\d+)/(\d\d+)$").groups())
        assert abs(missed - jobs / 10) <= 1
        screen.press("P").sees("(?s)paused for .* PAUSED")
        before = ticks()
        screen.press("Tab").sees(rf"tick {before}\.")
        screen.press("S").enter("200ms")
        wait_until(lambda: ticks() > before and "resumed" not in notices()[-1])
        screen.sees("PAUSED")
        screen.press("P").sees("LIVE")
    screen.until(lambda: "LIVE" not in screen.rows()[-1])
    screen.press("P").sees("The recording is over")


def test_a_key_saves_the_ring(screen, displayed, tmp_path):
    path = tmp_path / "ring.weft"
    screen.start(WEFT, "record", "--top", "--ring", "4M", "-q", "-o", path, "--", displayed, "tick")
    screen.sees("RING.*W save")
    screen.press("W").sees("Everything so far is in")
    screen.press("Tab").sees(r"tick \d+\.")
    screen.press("C-c").until(lambda: screen.modes() == ["0", "1"])


def test_record_top_keeps_the_programs_output_and_passes_input_on_afterwards(screen, displayed, tmp_path):
    screen.start(WEFT, "record", "--top", "-o", tmp_path / "t.weft", "--", displayed, "echo")
    screen.sees("(?s)THREAD.*OUTPUT\noutput is a terminal")
    screen.press("q").until(lambda: screen.modes() == ["0", "1"])
    screen.sees("^output is a terminal")
    screen.enter("hello").sees("said hello")
    screen.press("C-d").sees("status 3")
    assert screen.rows()[:3] == ["output is a terminal", "hello", "said hello"]
    assert screen.rows()[3].startswith("weft: ")


def test_record_top_prints_all_output_once_the_program_ends(screen, tmp_path):
    script = "seq 1500; echo trouble >&2; until [ -e $0 ]; do sleep 0.05; done"
    screen.start(WEFT, "record", "--top", "-q", "-o", tmp_path / "t.weft", "--", "sh", "-c", script,
                 tmp_path / "go")
    screen.sees("(?s)THREAD.*1500\ntrouble")
    (tmp_path / "go").touch()
    screen.sees("status 0")
    assert [row for row in screen.rows("-S", "-") if row] == [*map(str, range(1, 1501)), "trouble",
                                                              "status 0"]


def test_record_top_survives_its_dashboard_and_ctrl_z(screen, displayed, tmp_path):
    path = tmp_path / "t.weft"
    screen.start_shell()
    screen.enter(f"{WEFT} record --top -q -o {path} -- {displayed} echo").sees("THREAD")
    screen.press("C-z").sees(f"(?s)Stopped.*{PROMPT}")
    screen.enter("fg").sees("THREAD")
    # The dashboard is the newest process with this test's own path among its arguments.
    os.kill(int(run("pgrep", "--newest", "--full", f"record --top -q -o {path}").stdout), signal.SIGKILL)
    screen.until(lambda: screen.modes() == ["0", "1"])
    screen.enter("still here").sees("^still here\nsaid still here")
    screen.press("C-c").sees(rf"{PROMPT}\s*\Z")
    assert Trace(path).tuples("SELECT text FROM notes WHERE kind = 'note'") == [("heard still here",)]


@pytest.mark.parametrize("args, complaint", [
    (["--kinds", "notes,nonsense"], "'nonsense' is not a kind of line"),
    (["--columns", "hosts"], "--columns takes"),
    (["--columns", "ranks"], "knows no ranks"),
])
def test_wrong_options_are_named(story, args, complaint):
    done = weft("log", story.path, *args)
    assert done.returncode == 2 and complaint in done.stderr


def test_record_top_without_a_terminal_starts_nothing(tmp_path):
    done = weft("record", "--top", "--", "touch", "ran", cwd=tmp_path, start_new_session=True)
    assert done.returncode == 2 and "weft top" in done.stderr and not list(tmp_path.iterdir())
