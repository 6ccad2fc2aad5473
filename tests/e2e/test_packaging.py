"""The Debian package, and the manual pages and completions in it."""

import gzip
import os
import re
import shutil

import pytest
from conftest import BUILD, PROGRAMS, Trace, run, weft


def output_of(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def offers(*words):
    return [line.split("\t")[0] for line in weft("help", "--complete", *words).stdout.splitlines()]


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("no dpkg-dev")
    folder = tmp_path_factory.mktemp("package")
    output_of(
        "cpack",
        "--config",
        BUILD / "CPackConfig.cmake",
        "-B",
        folder,
        "-D",
        "CPACK_DEBIAN_COMPRESSION_TYPE=gzip",
    )
    [deb] = folder.glob("*.deb")
    output_of("dpkg-deb", "--extract", deb, folder / "root")
    return deb, folder / "root" / "usr"


def test_the_package_records_a_program_that_was_built_against_it(package, tmp_path):
    deb, usr = package
    assert "libglib2.0" in output_of("dpkg-deb", "--field", deb, "Depends")
    flags = output_of(
        "pkg-config",
        "--cflags",
        "--libs",
        "weft",
        env={**os.environ, "PKG_CONFIG_PATH": f"{usr}/lib/pkgconfig"},
    )
    output_of("cc", PROGRAMS / "user_project" / "user.c", *flags.split(), "-o", tmp_path / "user")
    output_of(usr / "bin" / "weft", "record", "--", "./user", cwd=tmp_path)
    assert Trace(tmp_path / "user.weft").value("SELECT text FROM notes") == "3 apples"


def test_the_guides_come_with_their_examples_in_one_folder(package):
    [folder] = (package[1] / "share" / "doc").iterdir()
    linked = [page.parent / link for page in folder.rglob("*.md")
              for link in re.findall(r"\]\(([./]*examples/[^)#]*)", page.read_text())]
    assert linked and [path for path in linked if not path.exists()] == []


def test_every_option_of_every_command_is_in_its_manual_page(package):
    pages = package[1] / "share" / "man" / "man1"
    commands = offers("")
    assert {"record", "report", "sddf"} <= set(commands)
    for command in commands:
        page = gzip.decompress((pages / f"weft-{command}.1.gz").read_bytes()).decode()
        text = re.sub(
            ".\b", "", output_of("mandoc", "-W", "error,stop", "-T", "ascii", "-O", "width=300", input=page)
        )
        for part in [[], *([part] for part in offers(command, ""))]:
            options = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", weft(command, *part, "--help").stdout, re.M))
            assert options == set(offers(command, *part, "--"))
            assert [option for option in options - {"--help"} if option not in text] == []


@pytest.mark.parametrize(
    "words, expected",
    [
        (["repo"], ["report"]),
        (["report", "lo"], []),
        (["report", "--from", "1s", "run.weft", "lo"], ["locks"]),
        (["report", "run.weft", "--threads", "lo"], []),
        (["record", "--qu"], ["--quiet"]),
        (["record", "-o", "x", "--", "ls", "--qu"], []),
        (["nonsense", "--"], []),
    ],
)
def test_completion_knows_where_it_is(words, expected):
    assert offers(*words) == expected


def test_the_shells_ask_weft(package):
    share = package[1] / "share"
    options = {"env": {**os.environ, "PATH": f"{package[1]}/bin:{os.environ['PATH']}"}}
    bash = "COMP_WORDS=(weft report x tr); COMP_CWORD=3; _weft weft; echo ${COMPREPLY[*]}"
    assert (
        output_of("bash", "-c", f". {share}/bash-completion/completions/weft; {bash}", **options) == "trust\n"
    )
    zsh = "_describe() { print -l ${(P)2} }; words=(weft report x tr); CURRENT=4; _weft"
    loading = f"fpath=({share}/zsh/vendor-completions); autoload _weft"
    assert output_of("zsh", "-fc", f"{loading}; {zsh}", **options).startswith("trust:how far")
    fish = f"source {share}/fish/vendor_completions.d/weft.fish; complete -C 'weft report x tr'"
    assert output_of("fish", "--no-config", "-c", fish, **options).startswith("trust\thow far")
