"""Wrapped calls behave as they do without Weft, and are attributed to the right place."""

import os
import platform
import resource
import shutil

import pytest
from conftest import PROGRAMS, run


@pytest.fixture
def interruptions(build):
    return build("interruptions.c", probes="shared")


@pytest.fixture
def same_output(record):
    """Records a command, and checks that it prints what it does alone."""

    def record_and_compare(*command, **options):
        alone = run(*command, **options)
        assert alone.returncode == 0, alone.stderr
        trace = record(*command, options=["-q"], **options)
        assert (trace.process.stdout, trace.process.stderr) == (alone.stdout, alone.stderr)
        return trace

    return record_and_compare


def line_of(source, marker):
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if marker in line)


def results(trace, name):
    return [result for result, in trace.tuples(f"SELECT result FROM spans WHERE name = '{name}' ORDER BY id")]


def test_every_kind_of_mutex_returns_the_same_codes(build, same_output):
    trace = same_output(build("return_codes.c"), "mutexes")
    assert results(trace, "pthread_mutex_lock")[3:6] == [-130, -131, -131]
    assert results(trace, "pthread_mutex_unlock")[:4] == [0, 0, 0, -1]


def test_other_primitives_return_the_same_codes(build, same_output):
    trace = same_output(build("return_codes.c"), "others")
    assert results(trace, "sem_timedwait") == [-22, -110]
    assert results(trace, "futex_wait") == [-11, -110, -14]
    assert results(trace, "cnd_timedwait") == [-110]
    assert results(trace, "pthread_spin_trylock") == results(trace, "mtx_trylock") == [-16]


def test_the_buffers_do_not_count_against_locked_memory(build, same_output):
    unprivileged = ["setpriv", "--bounding-set=-ipc_lock"] if os.geteuid() == 0 else []
    limit = min(8 << 20, resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] % (1 << 63))
    trace = same_output(
        "prlimit", f"--memlock={limit}", *unprivileged, build("return_codes.c"), "lock_memory"
    )
    assert results(trace, "pthread_mutex_lock") == [0]


def test_a_shared_mutex_is_one_lock_in_two_programs(build, record, tmp_path):
    trace = record(build("return_codes.c"), "shared", tmp_path / "memory")
    assert trace.tuples("SELECT count(DISTINCT lock), count(DISTINCT thread) FROM holds") == [(1, 2)]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has two versions")
def test_callers_of_old_condition_variables_reach_their_own_version(build, same_output):
    trace = same_output(build("return_codes.c"), "old_condition")
    assert results(trace, "pthread_cond_timedwait") == [-110]


def test_a_library_loaded_where_another_was_gets_its_own_names(build, record):
    first, second = (build("plugin.c", "-shared", "-fPIC", f"-DNAME={name}") for name in ("alpha", "omega"))
    trace = record(build("plugin_host.c"), "in_turn", first, second, first)
    calls = trace.tuples("SELECT site, args FROM spans WHERE name = 'pthread_mutex_lock' ORDER BY id")
    line = line_of("plugin.c", "pthread_mutex_lock")
    assert calls == [(f"{name} (plugin.c:{line})", f"{name}_lock") for name in ("alpha", "omega", "alpha")]


def test_names_outlive_the_binary(build, record, tmp_path):
    program = shutil.copy(build("functions.c", "-finstrument-functions"), tmp_path)
    trace = record(program, 1)
    os.remove(program)
    assert trace.value("SELECT site FROM spans WHERE name = 'leaf'").startswith("leaf (functions.c:")


def test_a_binary_rebuilt_between_two_runs_gives_each_its_own_names(build, record, tmp_path):
    first = build("functions.c", "-finstrument-functions", "-Dleaf=old")
    second = build("functions.c", "-finstrument-functions", "-Dleaf=new")
    script = 'cp "$0" program && ./program 1 && sleep 0.5 && cp "$1" program && ./program 1'
    trace = record("sh", "-c", script, first, second)
    shutil.copy(first, tmp_path / "program")
    sql = "SELECT name FROM spans WHERE name IN ('old', 'new') GROUP BY name ORDER BY min(start)"
    assert trace.tuples(sql) == [("old",), ("new",)]


@pytest.mark.parametrize("debug_file", ["functions.debug", ".debug/lines"])
def test_debug_information_is_found_in_a_file_of_its_own(build, record, tmp_path, debug_file):
    whole = build("functions.c", "-finstrument-functions")
    (tmp_path / ".debug").mkdir()
    run("objcopy", "--only-keep-debug", whole, debug_file, cwd=tmp_path)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", whole, "stripped", cwd=tmp_path)
    trace = record(tmp_path / "stripped", 1)
    assert trace.value("SELECT site FROM spans WHERE name = 'leaf'").startswith("leaf (functions.c:")


def test_a_site_without_debug_information_is_a_module_and_offset(build, record):
    trace = record(build("regions.c", "-DWEFT_DISABLE", "-s"), 1, 1)
    assert trace.value("SELECT site FROM spans WHERE name = 'pthread_join'").startswith("regions+0x")


def test_a_library_still_finds_its_sibling_through_its_runpath(build, same_output, tmp_path):
    plugin = build("plugin.c", "-shared", "-fPIC", "-DNAME=alpha", "-Wl,--enable-new-dtags,-rpath,$ORIGIN")
    shutil.copy(plugin, plugin.with_name("sibling.so"))
    trace = same_output(build("plugin_host.c"), "with_sibling", plugin, "sibling.so")
    assert results(trace, "pthread_mutex_lock") == [0]


@pytest.mark.parametrize(
    "library, pthread_locks", [("libjemalloc.so.2", True), ("libtcmalloc_minimal.so.4", False)]
)
def test_an_allocator_that_locks_before_constructors_stays_preloaded(build, record, library, pthread_locks):
    script = f'export LD_PRELOAD={library}; "$0" 2 100 && grep -c -m1 {library} /proc/self/maps'
    trace = record("sh", "-c", script, build("regions.c", probes="shared"))
    assert trace.process.stdout == "1\n"
    assert trace.value("SELECT count(*) FROM spans WHERE name = 'outer'") == 200
    assert trace.value("SELECT count(*) FROM spans WHERE site LIKE '%malloc%'") >= pthread_locks


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_sanitized_program_runs_without_complaint(build, same_output, sanitizer):
    program = build("standard_library.cpp", f"-fsanitize={sanitizer}", probes="shared")
    # Older ThreadSanitizers cannot cope with the wide address randomisation of newer kernels.
    trace = same_output("setarch", "-R", program)
    assert trace.value("SELECT count(*) FROM spans WHERE name = 'fill'") == 1


@pytest.mark.parametrize("flags", ["-O0", "-O1", "-O0 -no-pie -Wl,-z,max-page-size=0x200000"])
def test_calls_through_the_cpp_library_get_the_programs_lines(build, record, flags):
    source = "standard_library.cpp"
    trace = record(build(source, *flags.split(), probes="static"))
    sites = trace.tuples("SELECT name, site FROM spans WHERE kind = 'call'")
    assert ("pthread_mutex_lock", f"cache::fill ({source}:{line_of(source, 'fill locks here')})") in sites
    assert ("pthread_cond_wait", f"main ({source}:{line_of(source, 'main waits here')})") in sites
    assert ("pthread_join", f"main ({source}:{line_of(source, 'main joins here')})") in sites
    assert trace.value("SELECT name FROM locks") == "cache::lock"
    assert trace.value("SELECT text FROM notes") == "3 entries, 99.5% used"


def regions(trace):
    return trace.tuples("SELECT name, depth, cut FROM spans WHERE kind = 'region' AND thread = 1 ORDER BY id")


def test_a_region_that_an_exception_skips_is_closed_and_marked(build, same_output):
    trace = same_output(build("standard_library.cpp", probes="static"))
    assert regions(trace) == [("fail", 0, 0), ("never ended", 1, 1), ("after", 0, 0)]


def test_regions_that_longjmp_skips_are_closed_and_marked(interruptions, same_output):
    skipped = [("skipped", depth, 1) for depth in (1, 2, 3)]
    assert regions(same_output(interruptions, "long_jump")) == [("outer", 0, 0), *skipped, ("after", 1, 0)]


def test_a_region_that_swapcontext_leaves_is_closed_and_marked(interruptions, same_output):
    trace = same_output(interruptions, "contexts")
    assert regions(trace) == [("outer", 0, 0), ("turn", 1, 0), ("coroutine", 2, 1), ("turn", 1, 0)]


def test_cancellation_inside_a_condition_wait_retakes_the_mutex(interruptions, same_output):
    trace = same_output(interruptions, "cancel")
    assert results(trace, "pthread_cond_wait") == [-125]
    assert trace.tuples("SELECT count(*), sum(open) FROM holds") == [(2, 0)]


def test_a_fast_timers_handler_tears_and_loses_nothing(interruptions, record):
    trace = record(interruptions, "timer", 1000, options=["-q"])
    in_main, handled = map(int, trace.process.stdout.split())
    sql = "SELECT sum(name = 'main'), sum(name = 'handler'), sum(open + cut), max(depth) FROM spans"
    [(*counts, depth)] = trace.tuples(sql + " WHERE kind = 'region'")
    assert counts == [in_main, handled, 0] and depth <= 2
    assert trace.value("SELECT count(*) FROM counters WHERE value = 14") == handled


def test_a_handler_that_leaves_by_siglongjmp_leaves_the_stack_right(interruptions, record):
    trace = record(interruptions, "timer_jumps", 1000, options=["-q"])
    sql = "SELECT name, count(*), max(depth), sum(open + cut) FROM spans GROUP BY 1"
    spans = {name: rest for name, *rest in trace.tuples(sql)}
    assert spans["whole run"] == [1, 0, 0] and spans["after"] == [1, 1, 0]
    assert spans["handler"][0] == int(trace.process.stdout) and spans["handler"][2] == 0
