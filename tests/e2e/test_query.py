"""SQL: how it is given, what it may do, and that shortcuts never change an answer."""

import sqlite3

import pytest

from conftest import weft


@pytest.fixture
def trace(build, record):
    return record(build("regions.c", probes="static"), 3, 300, options=["-q"])


def plain_copy(trace, *tables):
    database = sqlite3.connect(":memory:")
    for table in tables:
        rows = trace.rows(f"SELECT * FROM {table}")
        columns = ", ".join(f"{name} {'TEXT' if isinstance(value, str) else 'NUMERIC'}"
                            for name, value in rows[0].items())
        database.execute(f"CREATE TABLE {table}({columns})")
        database.executemany(f"INSERT INTO {table} VALUES({', '.join('?' * len(rows[0]))})",
                             [tuple(row.values()) for row in rows])
    return database


def test_answers_are_those_of_plain_tables(trace):
    plain = plain_copy(trace, "spans", "threads")
    middle = trace.value("SELECT start FROM spans ORDER BY start LIMIT 1 OFFSET 1300")
    for sql in [
        f"SELECT id FROM spans WHERE start BETWEEN {middle} AND {middle} + 2000.5",
        f"SELECT id FROM spans WHERE start = {middle} AND thread IN (2, 3, 4, 99)",
        f"SELECT name FROM spans WHERE thread = 2 OR start < {middle} OR name = 'first'",
        "SELECT id FROM spans WHERE thread = '3' AND name IN ('first', 'outer')",
        "SELECT id FROM spans WHERE name = 'FIRST' COLLATE NOCASE",
        "SELECT id FROM spans WHERE thread = NULL OR start > 'text'",
        "SELECT c.id, p.name FROM spans c JOIN spans p ON c.parent = p.id",
        "SELECT c.id, ifnull(p.dur, -1) FROM spans c LEFT JOIN spans p ON p.id = c.parent "
        "AND p.thread = c.thread",
        "SELECT id, (SELECT count(*) FROM spans c WHERE c.parent = p.id) AS children FROM spans p",
        "SELECT a.id, count(*) FROM spans a JOIN spans b ON b.thread = a.thread "
        "AND b.start > a.start AND b.start < a.start + 300 GROUP BY a.id",
        "SELECT s.id, t.tid FROM spans s JOIN threads t ON t.id = s.thread",
    ]:
        assert sorted(trace.tuples(sql)) == sorted(plain.execute(sql)), sql


def test_a_join_on_parent_is_not_quadratic(build, record):
    """Scanning for each row would take hours."""
    trace = record(build("regions.c", probes="static"), 1, 70_000, options=["-q"])
    assert trace.value("SELECT count(*) FROM spans c JOIN spans p ON c.parent = p.id "
                       "WHERE p.name = 'outer' AND c.kind = 'region'") == 140_000


def test_nothing_can_be_changed_and_no_other_file_reached(trace, tmp_path):
    for sql in ["DELETE FROM spans", "DROP TABLE spans", "CREATE TABLE t(x)", "ATTACH 'other.db' AS other",
                "VACUUM INTO 'copy.db'", "PRAGMA temp_store_directory = '.'", "PRAGMA writable_schema = 1",
                "SELECT load_extension('library')", ".output copy.txt"]:
        done = weft("query", trace.path, sql, cwd=tmp_path)
        assert (done.returncode, done.stdout) == (1, ""), sql
    assert list(tmp_path.iterdir()) == [trace.path]


@pytest.mark.parametrize("sql, hint", [
    ("SELECT * FROM span", "the tables are threads, spans,"),
    ("SELECT nme FROM Notes", "notes(thread, time, kind, text, site)"),
    ("SELECT * FROM spans WHERE name = ‘outer’", "write quotes straight"),
    (".schema span", "the tables are threads, spans,"),
])
def test_an_error_says_what_there_is(trace, sql, hint):
    done = weft("query", trace.path, sql)
    assert done.returncode == 1
    assert hint in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_script_is_read_as_an_editor_saved_it(trace, encoding, newline):
    script = ".format csv\n-- Who ran?\n\nSELECT count(*) AS n\n  FROM threads; -- all\nSELECT 'é;' AS s"
    done = weft("query", trace.path, input=script.replace("\n", newline).encode(encoding), text=False)
    assert done.stdout.decode() == 'n\n4\ns\n"é;"\n', done.stderr


def test_a_script_stops_at_its_first_error(trace):
    done = weft("query", trace.path, "--format", "csv", input="SELECT 1;\nSELEC 2;\nSELECT 3;\n")
    assert (done.returncode, done.stdout) == (1, "1\n1\n")


def test_every_listed_table_can_be_read(trace):
    tables = trace.read("query", ".tables").strip().split(", ")
    assert tables == [name for name, in trace.tuples("SELECT name FROM sqlite_master")]
    for table in tables:
        header = trace.read("query", "--format", "csv", f"SELECT * FROM {table}").splitlines()[0]
        assert trace.read("query", f".schema {table}") == f"{table}({header.replace(',', ', ')})\n"
