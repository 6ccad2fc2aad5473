"""weft.h under the warnings that strict projects turn on."""

import shutil

import pytest
from conftest import BUILD, PROGRAMS, ROOT, run

WARNINGS = "-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wcast-qual -Wundef -Werror".split()
CPP = "-xc++ -Wold-style-cast -Wzero-as-null-pointer-constant"
COMPILERS = ["gcc -std=c99", "clang -std=c11", f"g++ -std=c++11 {CPP}", f"clang++ -std=c++20 {CPP}"]


@pytest.fixture(params=COMPILERS, ids=lambda command: command.split()[0])
def compile_strictly(request, tmp_path):
    compiler = request.param.split()
    if not shutil.which(compiler[0]):
        pytest.skip(f"{compiler[0]} is not installed")

    def compile_program(*flags):
        program = tmp_path / "strict"
        source = PROGRAMS / "strict_probes.c"
        done = run(*compiler, *WARNINGS, f"-I{ROOT}/include", source, *flags, "-o", program)
        assert done.returncode == 0, done.stderr
        return program

    return compile_program


def test_every_probe_compiles_cleanly_and_records(compile_strictly, record):
    trace = record(compile_strictly("-O2", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lweft"))
    assert trace.tuples("SELECT text FROM notes") == [("plain",), ("1 4 text 0.5",), ("snapshot requested",)]


def test_disabled_probes_need_no_library_even_unoptimised(compile_strictly, record):
    trace = record(compile_strictly("-O0", "-DWEFT_DISABLE"))
    assert trace.value("SELECT count(*) FROM spans WHERE kind != 'call'") == 0
