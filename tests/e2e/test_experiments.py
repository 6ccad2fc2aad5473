"""The overheads and their interpretation, against programs and runs whose true answer is planted."""

import json
import os
import sqlite3
from contextlib import closing

import planted_runs
import pytest
from conftest import BUILD, despite_noise, run, weft
from planted_runs import empty_database, plant
from pytest import approx

OVERHEADS = ["partitioning", "communication", "idling", "extra_work", "no_core"]
SIZES = [1e4, 1e5, 1e6, 1e7]
PROCESSORS = [1, 2, 4, 8, 16]

needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


def model(database, *words):
    done = weft("model", "--db", database, *words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def view(database, name, *words):
    return json.loads(model(database, name, "--json", *words))[name]


def points(database, *words):
    return {row["point"]: row for row in view(database, "overhead", *words)["points"]}


@pytest.fixture
def sweep(tmp_path):
    def sweep_over(*command, options=("-p", "p=1,2")):
        done = weft("sweep", "--db", tmp_path / "runs.db", "--repeat", "1", *options, "--", *command)
        assert done.returncode == 0, done.stderr
        return tmp_path / "runs.db"

    return sweep_over


@pytest.fixture
def program(build):
    return build("planted_phases.c", probes="shared")


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    path = empty_database(tmp_path_factory.mktemp("planted") / "runs.db")
    for name in ["healthy", "serial", "uneven", "chatty", "dividing", "contending", "redundant", "gathering"]:
        plant(path, name, getattr(planted_runs, name), SIZES, PROCESSORS, noise=0.01)
    return path


def test_the_tables_have_the_phases_and_the_parameters(record, program):
    trace = record(program, "phases", 2)
    assert trace.tuples("SELECT name, value FROM params ORDER BY name") == [("W", 1200), ("share", 600)]
    rows = trace.rows("SELECT * FROM phases WHERE thread = (SELECT thread FROM phases WHERE name = 'split')")
    assert [(row["name"], row["kind"], row["operations"], row["quanta"]) for row in rows] == [
        ("split", "partition", 1, 100),
        ("await", "idle", 0, 0),
        ("solve", "work", 8000, 80),
        ("exchange", "communicate", 1, 100),
    ]
    assert [row["start"] + row["dur"] for row in rows[:-1]] == [row["start"] for row in rows[1:]]
    assert rows[2]["dur"] >= 160e6


@needs_two_cores
@despite_noise
def test_a_real_run_has_its_planted_ratios_causes_and_timeline(sweep, program):
    database = sweep(program, "phases", "{p}")
    point = points(database)["p=2 W=1200"]
    assert point["speedup"] == approx(2 / (1 + sum(point[name] for name in OVERHEADS)), rel=1e-9)
    assert [point[name] for name in OVERHEADS] == approx([2 / 12, 2 / 12, 5 / 12, 1 / 12, 0], abs=0.07)
    meaning = view(database, "interpretation")
    assert meaning["limit"] == "idling"
    causes = {row["name"]: row["time"] for row in meaning["idling"]}
    assert [causes["solve"], causes["split"]] == approx([60e6, 40e6], rel=0.2)
    remedies = " ".join(row["text"] for row in meaning["remedies"])
    assert "solve is uneven" in remedies and "split is serial" in remedies
    time = view(database, "time")
    waits = [row["dur"] for row in time["spans"] if (row["phase"], row["kind"]) == ("solve", "idle")]
    assert sum(waits) == approx(60e6, rel=0.2)
    assert sorted((row["sender"], row["receiver"], row["bytes"]) for row in time["messages"]) == [
        (1, 2, 800),
        (2, 1, 800),
    ]


@needs_two_cores
@despite_noise
def test_an_unmodified_program_idles_for_its_serial_function(sweep, build):
    database = sweep(build("planted_phases.c", "-DWEFT_DISABLE"), "serial", "{p}")
    [work] = {row["phase"] for row in view(database, "overhead")["costs"] if row["kind"] == "work"}
    assert work == "computing" and points(database)["p=2"]["extra_work"] == approx(0, abs=0.15)
    # Some of the samples fall in the clock that the serial function reads.
    culprits = [row for row in view(database, "interpretation")["idling"] if row["kind"] == "code"]
    assert sum(row["time"] for row in culprits) == approx(60e6, rel=0.35)
    assert {"load_input", "planted_phases"} & {row["name"] for row in culprits[:2]}


@needs_two_cores
@despite_noise
def test_an_unmodified_program_idles_for_its_lock(sweep, build):
    database = sweep(build("planted_phases.c", "-DWEFT_DISABLE"), "lock", "{p}")
    assert points(database)["p=2"]["idling"] == approx(1, abs=0.2)
    assert ("lock", "tally_lock") in [
        (row["kind"], row["name"]) for row in view(database, "interpretation")["idling"]
    ]


def test_an_unmodified_program_communicates_through_its_pipe(sweep, build):
    database = sweep(build("planted_phases.c", "-DWEFT_DISABLE"), "pipe", 2, options=())
    rows = json.loads(weft("runs", "export", "--db", database, "--phases", "--json").stdout)
    [sent] = [row for row in rows if row["kind"] == "communicate" and row["quanta"]]
    assert (sent["times"], sent["quanta"]) == (200, 20000) and sent["busy"] > 0


@despite_noise
def test_the_example_sorts_and_its_crowded_runs_support_no_conclusion(sweep):
    sort = BUILD / "examples" / "sort" / "sort"
    assert run(sort, 5, 1001).stdout == "1001 of 1001 keys are in order\n"
    many = len(os.sched_getaffinity(0)) + 1
    database = sweep(sort, "{p}", "{W}", options=("-p", f"p={many}", "-p", "W=1e5"))
    point = points(database)[f"p={many} W=100000"]
    assert "crowded" in point["marks"] and point["no_core"] > 0
    assert point["speedup"] == approx(many / (1 + sum(point[name] for name in OVERHEADS)), rel=1e-9)
    meaning = view(database, "interpretation")
    assert "limit" not in meaning and "did not have a core for each processor" in meaning["text"][0]


@pytest.mark.parametrize(
    "name, limit, ratio, remedy",
    [
        ("serial", "idling", 15 / 20, "load is serial"),
        ("uneven", "idling", 15 / 17, "solve is uneven"),
        ("chatty", "communication", 0.321, "Most of that is latency"),
        ("dividing", "partitioning", 1.6, "split takes"),
        ("contending", "extra work", 1.5, "Each operation of solve takes 1"),
        ("redundant", "extra work", 1.6, "more of solve than the baseline"),
    ],
)
def test_the_planted_overhead_is_named_with_its_remedy(planted, name, limit, ratio, remedy):
    meaning = view(planted, "interpretation", name, "--at", "W=1e5")
    assert (meaning["point"], meaning["limit"]) == ("p=16 W=100000", limit)
    [advice] = meaning["remedies"]
    assert remedy in advice["text"]
    assert points(planted, name)[meaning["point"]][limit.replace(" ", "_")] == approx(ratio, rel=0.05)


def test_the_healthy_twin_gets_no_blame(planted):
    meaning = view(planted, "interpretation", "healthy")
    assert (meaning["limit"], meaning["remedies"], meaning["paying_processors"]) == (None, [], None)


@pytest.mark.parametrize(
    "name, size, basis, processors",
    [
        ("serial", 1e6, "predicted", 4.5 * 19),
        ("gathering", 1e4, "measured", 2),
        ("gathering", 1e6, "predicted", 20),
    ],
)
def test_the_point_where_processors_stop_paying_is_found(planted, name, size, basis, processors):
    meaning = view(planted, "interpretation", name, "--at", f"W={size}")
    assert (meaning["paying_basis"], meaning["paying_processors"]) == (basis, approx(processors, rel=0.2))


def test_the_size_that_holds_an_efficiency_is_found_or_out_of_reach(planted):
    rows = view(planted, "interpretation", "chatty", "--efficiency", "50%")["sizes"]
    sizes = {row["p"]: row["size"] for row in rows}
    assert [sizes[p] for p in (8, 16, 32, 64)] == approx([16e3, 32e3, 64e3, 128e3], rel=0.2)
    notes = {row["p"]: row["note"] for row in view(planted, "interpretation", "serial")["sizes"]}
    assert notes[2] == "or less" and notes[16].startswith("out of reach")


def test_the_function_view_finds_the_planted_laws(planted):
    function = view(planted, "function", "chatty", "--at", "p=64,W=4e7")
    [sending] = function["sending"]
    assert (sending["latency"], sending["ns_per_quantum"]) == approx((2e6, 1), rel=0.05)
    laws = {(row["phase"], row["metric"], row["against"]): row["formula"] for row in function["phase_laws"]}
    assert laws["solve", "operations", "quanta"] == "4 * quanta"
    assert function["speedup"] == approx(40 / (40 / 64 + 2e-3 + 40e-3 / 64), rel=0.1)
    rows = json.loads(model(planted, "--name", "chatty", "--at", "p=64,W=4e7", "--json"))
    predictions = {(row["region"], row["metric"]): row["prediction"] for row in rows}
    assert predictions["total", "time"] == approx(40 / 64, rel=0.1)
    assert predictions["solve", "operations per quantum"] == approx(4)


def test_a_parameter_that_a_prediction_leaves_out_is_that_of_the_largest_run(planted):
    done = weft("model", "--db", planted, "serial", "--at", "p=64")
    assert "predicting at W=10000000" in done.stderr
    assert done.stdout == model(planted, "serial", "--at", "p=64,W=1e7")
    assert "The speed-up at p=64 W=10000000 is predicted" in done.stdout
    assert "At p=16 W=100000 the speed-up" in model(planted, "serial", "--at", "W=1e5")
    assert "no parameter 'w'" in weft("model", "--db", planted, "interpretation", "--at", "w=1e5").stderr


def test_a_stored_number_of_processors_may_be_any_integer(tmp_path):
    database = empty_database(tmp_path / "runs.db")
    plant(database, "x", planted_runs.serial, SIZES, PROCESSORS)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(
            "UPDATE weft_runs SET processors = ?1, cores = ?1 WHERE processors = 16", [2**63 - 1]
        )
    assert all(row["p"] > 0 for row in view(database, "interpretation")["sizes"])


def test_crowded_runs_bend_no_formula(tmp_path):
    def on_two_cores(p, size):
        return [planted_runs.solve(p, size, max(p / 2, 1))]

    database = empty_database(tmp_path / "runs.db")
    plant(database, "x", on_two_cores, [1e6], PROCESSORS, cores=2)
    meaning = view(database, "interpretation")
    assert (meaning["point"], meaning["limit"], meaning["paying_processors"]) == ("p=2 W=1000000", None, None)
    assert "9 runs had more processors than the machine's 2 cores" in " ".join(meaning["text"])
    [law] = json.loads(model(database, "--at", "p=16", "--json"))
    assert "only 2 values" in law["doubt"] and law["high"] is None


def test_idling_behind_a_thread_without_a_core_is_not_put_down_to_the_program(tmp_path):
    database = empty_database(tmp_path / "runs.db")
    plant(database, "x", planted_runs.uneven, [1e6], PROCESSORS)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE weft_causes SET kind = 'no core'")
    meaning = view(database, "interpretation")
    assert (meaning["limit"], meaning["idling"]) == ("waiting for a core", [])
    assert "paying_processors" not in meaning


def test_a_sequential_program_is_the_baseline_where_there_is_one(tmp_path):
    database = empty_database(tmp_path / "runs.db")
    plant(database, "x", planted_runs.healthy, [1e5, 1e6], [2, 4])
    assert "no sequential run" in model(database, "interpretation")
    plant(database, "x", planted_runs.healthy, [1e5, 1e6], [1])
    plant(database, "x", lambda p, size: [planted_runs.solve(p, size, 0.5)], [1e5, 1e6], [1], baseline=True)
    rows = points(database)
    assert [(rows[f"p={p} W=100000"]["speedup"], rows[f"p={p} W=100000"]["extra_work"]) for p in (1, 4)] == [
        approx((0.5, 1)),
        approx((2, 1)),
    ]


def test_the_text_has_the_four_views_and_the_page_names_no_host(planted, tmp_path):
    headings = [line for line in model(planted, "serial").splitlines() if line[:1].isalpha()]
    assert headings == ["TIME", "OVERHEAD", "FUNCTION", "INTERPRETATION"]
    model(planted, "serial", "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "load is serial" in page and "chatty" not in page and "secret-host" not in page
    assert "only: chatty, contending" in weft("model", "--db", planted, "sorts").stderr
