"""The profile, checked against what the table `spans` gives for the same trace."""

import math

import pytest
from conftest import despite_noise

pytestmark = despite_noise

# A name's total is the time that at least one of its spans covers.
BY_NAME = """
    WITH cut AS (SELECT id, name, thread, max(start, {start}) AS first, min(start + dur, {end}) AS last
                 FROM spans),
         marked AS (SELECT *, max(last) OVER (PARTITION BY thread, name ORDER BY id
                                              ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS covered
                    FROM cut)
    SELECT name, count(*), sum(max(0, last - max(first, ifnull(covered, 0)))), max(last - first)
    FROM marked GROUP BY name"""


@pytest.fixture
def shape(build, record):
    return lambda name, spans: record(build("shapes.c", probes="static"), name, spans, options=["-q"])


def counts_totals_and_maxima(profile):
    return sorted((row["name"], row["count"], row["total"], row["max"]) for row in profile["flat"])


def by_full_path(profile):
    rows = {row["id"]: row for row in profile["paths"]}

    def names(row):
        return (*(names(rows[row["parent"]]) if row["parent"] else ()), row["name"])

    return {names(row): row for row in rows.values()}


@pytest.mark.parametrize("name, spans", [("flat", 20_000), ("random", 60), ("random", 600_000),
                                         ("deep", 30_000), ("names", 10_000)])
def test_names_agree_with_the_spans_however_they_nest(shape, name, spans):
    trace = shape(name, spans)
    profile = trace.section("profile")
    assert counts_totals_and_maxima(profile) == sorted(trace.tuples(BY_NAME.format(start=0, end=2**62)))
    assert sum(row["self"] for row in profile["flat"]) == \
        trace.value("SELECT sum(dur) FROM spans WHERE depth = 0")


def test_self_time_agrees_with_the_spans(shape):
    trace = shape("random", 4000)
    assert {row["name"]: row["self"] for row in trace.section("profile")["flat"]} == \
        dict(trace.tuples("SELECT name, sum(self) FROM spans GROUP BY name"))


def test_a_window_cuts_the_spans_that_cross_it(shape):
    trace = shape("deep", 50_000)
    start, end = (trace.value(f"SELECT start FROM spans ORDER BY id LIMIT 1 OFFSET {n}")
                  for n in (14_000, 37_000))
    window = ("--from", f"{start}ns", "--to", f"{end}ns")
    profile = trace.section("profile", *window)
    assert counts_totals_and_maxima(profile) == \
        sorted(trace.tuples(BY_NAME.format(start=start, end=end), *window))
    assert profile["thread_time"] == end - start


def test_percentiles_are_within_their_stated_error(shape):
    trace = shape("random", 20_000)
    profile = trace.section("profile")
    for row in profile["flat"]:
        durations = trace.tuples(f"SELECT dur FROM spans WHERE name = '{row['name']}' ORDER BY dur")
        for percent in 50, 90, 99:
            (true,) = durations[math.ceil(len(durations) * percent / 100) - 1]
            assert row[f"p{percent}"] == pytest.approx(true, rel=profile["percentile_error"])


def test_paths_are_exact_on_a_long_trace_of_several_threads(build, record):
    trace = record(build("regions.c", probes="static"), 2, 200_000, options=["-q"])
    paths = by_full_path(trace.section("profile"))
    totals = dict(trace.tuples("SELECT name, sum(dur) FROM spans GROUP BY name"))
    for path in ("outer",), ("outer", "first"), ("outer", "second"):
        assert (paths[path]["count"], paths[path]["total"]) == (400_000, totals[path[-1]])
    assert paths[("outer",)]["self"] == \
        totals["outer"] - sum(row["total"] for path, row in paths.items() if path[:-1] == ("outer",))


def test_direct_recursion_stays_on_one_path(shape):
    paths = by_full_path(shape("random", 300).section("profile"))
    assert all(outer != inner for path in paths for outer, inner in zip(path, path[1:]))
    assert sum(row["count"] for row in paths.values() if row["kind"] == "region") == 300


def test_a_heavy_path_is_listed_even_after_too_many_light_ones(shape):
    profile = shape("late", 300_000).section("profile")
    assert profile["spans_on_unlisted_paths"] > 0
    nap = by_full_path(profile)["late", "nap"]
    assert nap["count"] == 200
    assert nap["p50"] >= 960_000


def test_text_is_short_unless_more_rows_are_asked_for(shape):
    trace = shape("names", 4000)
    assert len(trace.read("report", "profile").splitlines()) < 55
    assert "top 5 of" in trace.read("report")
    assert len(trace.read("report", "profile", "--rows", "100").splitlines()) > 200
    assert len(trace.read("report", "profile", "--rows", "all").splitlines()) > 7000


def test_a_program_without_probes_is_profiled_by_its_calls(record):
    profile = record("sleep", "0.05").section("profile")
    assert "sleep" in profile["flat"][0]["name"]
    assert profile["flat"][0]["self"] >= 50_000_000
    assert profile["paths"][0]["site"].startswith("sleep+0x")


def test_spans_that_a_budget_only_counted_are_in_the_count(build, record):
    trace = record(build("regions.c", probes="static"), 1, 3_000_000, options=["-q", "--budget", "1%"])
    [outer] = [row for row in trace.section("profile")["flat"] if row["name"] == "outer"]
    assert outer["untimed"] > 0
    assert outer["count"] == 3_000_000


def test_sampled_functions_agree_with_the_table_of_samples(shape):
    trace = shape("flat", 5_000_000)
    counts = dict(trace.tuples("SELECT function, count(*) FROM samples GROUP BY function"))
    if not counts:
        pytest.skip("this machine allows no stack samples")
    sampled = trace.section("profile")["sampled"]
    assert {row["function"]: row["samples"] for row in sampled if row["samples"]} == counts
    assert all(row["self"] <= row["total"] for row in sampled)
