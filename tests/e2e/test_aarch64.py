"""The recorder, built for AArch64 and run under qemu-user, writing to this machine's collector.

Emulation checks the port's assembly and calling conventions. It is no test of weak memory ordering.
"""

import platform

import pytest
from conftest import PROGRAMS, ROOT, Trace, run, weft

COMPILER = "aarch64-linux-gnu-gcc"

pytestmark = pytest.mark.skipif(platform.machine() == "aarch64", reason="every other test covers it here")


def succeed(*command):
    done = run(*command)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def trace(tmp_path_factory, build):
    cross = tmp_path_factory.mktemp("aarch64")
    succeed("cmake", "-S", ROOT, "-B", cross, "-G", "Ninja", "-DWEFT_TOOL=OFF", "-DWEFT_WERROR=ON",
            "-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64", f"-DCMAKE_C_COMPILER={COMPILER}")
    succeed("cmake", "--build", cross)
    succeed(COMPILER, "-O1", "-g", "-pthread", f"-I{ROOT}/include", PROGRAMS / "portable_tour.c",
            f"-L{cross}/lib", f"-Wl,-rpath,{cross}/lib", "-lweft", "-o", cross / "tour")
    # The emulated counter is not the collector's, so both sides read the system clock. The emulator
    # itself is kept out of the recording, since it shares its process and threads with the program.
    path = cross / "tour.weft"
    done = weft("record", "-q", "--system-clock", "-o", path, "--", build("without_preload.c", "-static"),
                "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu",
                "-E", f"LD_PRELOAD={cross}/lib/weft/libweft-preload.so", cross / "tour")
    assert done.returncode == 0, done.stderr
    return Trace(path, done)


def test_the_program_computes_what_it_would_untraced(trace):
    assert trace.process.stdout == "6000 7 8 1\n"
    assert trace.value("select lost from trust") == 0


def test_each_thread_has_all_its_regions(trace):
    assert trace.tuples("select count(*) from spans where name = 'round' group by thread") == [(2000,)] * 3


def test_a_lock_has_its_symbol_and_every_acquisition(trace):
    assert trace.value("select acquisitions from locks where name = 'counter_lock'") == 6000


def test_calls_are_placed_at_their_source_lines(trace):
    sites = trace.tuples("select site from spans where name = 'pthread_join'")
    assert len(sites) == 3
    assert all(site.startswith("main (portable_tour.c:") for (site,) in sites)


def test_a_note_keeps_integers_strings_and_reals(trace):
    assert trace.value("select text from notes") == "6000 rounds, done, 2.5"


def test_a_jump_closes_the_regions_that_it_leaves(trace):
    names = "'landing', 'abandoned', 'after the jump'"
    assert trace.tuples(f"select name, depth from spans where name in ({names}) order by start") == [
        ("landing", 0), ("abandoned", 1), ("after the jump", 1)]


def test_a_forked_child_records_as_a_process_of_its_own(trace):
    pids = "select pid from spans join threads on thread = threads.id where spans.name = "
    assert trace.value(pids + "'child'") != trace.value(pids + "'landing'")
