"""Fixtures that build small programs, record them with the real `weft`, and query the result."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WEFT_BUILD", ROOT / "build")).resolve()
WEFT = BUILD / "bin" / "weft"
PROGRAMS = ROOT / "tests" / "programs"

# A guard against hangs, far above what any test takes.
TIMEOUT_S = 120

# For tests that measure a real run, which a busy machine spoils now and then. Reruns are listed at the end.
despite_noise = pytest.mark.flaky(reruns=4)

needs_plain_build = pytest.mark.skipif(
    "WEFT_SANITIZE:STRING=address" in (BUILD / "CMakeCache.txt").read_text(),
    reason="ASan has an allocator and memory of its own",
)


def run(*command, **options):
    options.setdefault("capture_output", True)
    options.setdefault("text", True)
    options.setdefault("errors", "backslashreplace" if options["text"] else None)
    return subprocess.run([str(part) for part in command], timeout=TIMEOUT_S, **options)


def weft(*args, **options):
    return run(WEFT, *args, **options)


def wait_until(condition):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


class Trace:
    def __init__(self, path, process=None):
        self.path = path
        self.process = process

    def read(self, command, *args):
        done = weft(command, self.path, *args)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def rows(self, sql, *options):
        """The result as a list of dictionaries."""
        return json.loads(self.read("query", "--format", "json", *options, sql))

    def tuples(self, sql, *options):
        return [tuple(row.values()) for row in self.rows(sql, *options)]

    def value(self, sql, *options):
        [(value,)] = self.tuples(sql, *options)
        return value

    def section(self, name, *options):
        return json.loads(self.read("report", name, "--json", *options))[name]


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles a file of tests/programs, once for each set of flags. `probes` is "shared" or "static"."""
    built = {}

    def compile_program(source, *flags, probes=None):
        key = (source, flags, probes)
        if key not in built:
            output = tmp_path_factory.mktemp("program") / Path(source).stem
            compiler = "c++" if source.endswith(".cpp") else "cc"
            library = {
                None: [],
                "shared": [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lweft"],
                "static": [BUILD / "lib" / "libweft.a"],
            }[probes]
            common = [
                "-O1",
                "-g",
                "-pthread",
                "-D_GNU_SOURCE",
                "-Wall",
                "-Wextra",
                "-Werror",
                f"-I{ROOT}/include",
            ]
            done = run(compiler, *common, PROGRAMS / source, *flags, *library, "-o", output)
            assert done.returncode == 0, done.stderr
            built[key] = output
        return built[key]

    return compile_program


@pytest.fixture
def record(tmp_path):
    """Records a command in the test's own directory, and checks its exit status."""
    count = 0

    def record_command(*command, options=(), status=0, **run_options):
        nonlocal count
        count += 1
        path = tmp_path / f"trace{count}.weft"
        run_options.setdefault("cwd", tmp_path)
        done = weft("record", "-o", path, *options, "--", *command, **run_options)
        assert done.returncode == status, done.stderr
        return Trace(path, done)

    return record_command


@pytest.fixture
def cgroup():
    """Makes a limited cgroup below this process's own, and gives its file cgroup.procs."""
    folders = []

    def make(controller, limit_files, limit):
        own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
        version_1 = [path for controllers, path in own.items() if controller in controllers.split(",")]
        parent = f"/sys/fs/cgroup/{controller}{version_1[0]}" if version_1 else f"/sys/fs/cgroup{own['']}"
        try:
            folders.append(Path(tempfile.mkdtemp(dir=parent)))
        except OSError:
            pytest.skip("needs a writable cgroup")
        limit_file = folders[-1] / limit_files[not version_1]
        if not limit_file.exists():
            pytest.skip(f"needs the {controller} controller")
        limit_file.write_text(str(limit))
        return folders[-1] / "cgroup.procs"

    yield make
    for folder in folders:
        wait_until(lambda: not (folder / "cgroup.procs").read_text())
        folder.rmdir()
