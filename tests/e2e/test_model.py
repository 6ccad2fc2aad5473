"""`weft model FILE`: known laws, Extra-P's own files, and tables as spreadsheets save them."""

import itertools
import json
import math
import sys

import pytest
from conftest import ROOT, weft

sys.path.insert(0, str(ROOT / "bench" / "suite"))
import laws  # noqa: E402

EXTRAP = ROOT.parent / "shared" / "data" / "extrap"
needs_extrap = pytest.mark.skipif(not EXTRAP.is_dir(), reason="../shared/data/extrap is absent")


@pytest.fixture
def model(tmp_path):
    def fit(content, *options):
        path = tmp_path / "measurements"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return weft("model", path, "--json", *options)

    return fit


def rows_of(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def evaluate(formula, point):
    return eval(formula.replace("^", "**"), {"log2": math.log2}, point)


@pytest.mark.parametrize("family", laws.FAMILIES, ids=lambda family: " ".join(family.axes))
def test_known_laws_are_predicted_four_times_beyond_the_data(model, family):
    rows = rows_of(model(family.text(120, noise=0.01, seed=11), "--at", family.far_text))
    truths = [family.truth(row["region"]) for row in rows]
    assert sum(abs(row["prediction"] / truth - 1) <= 0.1 for row, truth in zip(rows, truths)) >= 118
    assert sum(row["low"] <= truth <= row["high"] for row, truth in zip(rows, truths)) >= 112
    assert sum(row["doubt"] is not None for row in rows) <= 3
    for row in rows:
        assert evaluate(row["formula"], family.far) == pytest.approx(row["prediction"], rel=1e-6)


def extrap_means(path):
    """For each series, the mean at each point."""
    text = path.read_text()
    values = {}
    if path.suffix == ".jsonl":
        for row in map(json.loads, filter(str.strip, text.splitlines())):
            values.setdefault(("<root>", row["metric"]), {}).setdefault(
                tuple(row["params"].items()), []
            ).append(row["value"])
    names, numbers, labels = [], [], {"REGION": "", "METRIC": ""}
    for keyword, _, rest in (line.strip().partition(" ") for line in text.splitlines()):
        if keyword == "PARAMETER":
            names += rest.split()
        elif keyword == "POINTS":
            numbers += map(float, rest.replace("(", " ").replace(")", " ").split())
        elif keyword in labels:
            labels[keyword] = rest
        elif keyword == "DATA":
            points = values.setdefault(tuple(labels.values()), {})
            at = tuple(zip(names, itertools.islice(numbers, len(points) * len(names), None)))
            points[at] = list(map(float, rest.split()))
    return {key: {at: sum(each) / len(each) for at, each in points.items()} for key, points in values.items()}


def smape(formula, means):
    pairs = [(evaluate(formula, dict(at)), mean) for at, mean in means.items()]
    return sum(200 * abs(a - b) / (abs(a) + abs(b)) for a, b in pairs) / len(pairs)


def reference_models():
    lines = (EXTRAP / "REFERENCE_MODELS.txt").read_text().splitlines() if EXTRAP.is_dir() else []
    return [[field.strip() for field in line.split("|")] for line in lines if not line.startswith("#")]


@needs_extrap
@pytest.mark.parametrize("name", sorted({fields[0] for fields in reference_models()}))
def test_extra_ps_files_are_fitted_as_well_as_by_extra_p(name):
    ours = {
        (row["region"], row["metric"]): row["formula"]
        for row in rows_of(weft("model", EXTRAP / name, "--json"))
    }
    theirs = {(fields[1], fields[2]): float(fields[5]) for fields in reference_models() if fields[0] == name}
    assert ours.keys() == theirs.keys()
    if name.startswith("json/"):
        assert set(ours.values()) <= {"1.5 + 0.5 * x", "5"}
    for key, means in extrap_means(EXTRAP / name).items():
        allowed = theirs[key] / 2 if "strong_scaling" in name else theirs[key] * 1.01 + 0.01
        assert smape(ours[key], means) <= allowed, key


CLEAN = "region,p,time\n" + "".join(f"solve,{p},{5.25 + 9600 / p}\n" for p in (1, 2, 4, 8, 16, 32))
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "content",
    [
        GERMAN,
        CLEAN + "Total,63,18931.5\nAverage,10.5,3155.25\n",
        GERMAN.replace("9605", "9.605").replace("4805", "4\u202f805"),
        "Messungen 2027;;\n;;\n" + GERMAN.replace("\n", "\r\n;;\r\n"),
        "sep=,\nTimings,2027\n\n" + CLEAN.replace("9605.25", '"9,605.25"') + "\nMeasured on Tuesday\n",
        ("\ufeff" + CLEAN.replace(",", "\t")).encode("utf-16-le"),
        CLEAN.replace("\n", "\r").replace(",", " , "),
        CLEAN.replace("time\n", "time\n,[cores],(s)\nsolve,3,n/a\n"),
        "time,p,region,host\n"
        + "".join("{2},{1},{0},a\n".format(*line.split(",")) for line in CLEAN.split()[1:]),
        CLEAN + CLEAN + "solve,64,\nsolve,128,N/A\n",
        ",region,p,run,time\n"
        + "".join(
            f"{i},{line.replace(',', ',1,').replace(',1,', ',', 1)}\n"
            for i, line in enumerate(CLEAN.split()[1:])
        ),
        "metric,value,p,region\n"
        + "".join("time,{2},{1},{0}\n".format(*line.split(",")) for line in CLEAN.split()[1:]),
    ],
)
def test_a_table_as_spreadsheets_save_it_gives_the_same_model(model, content):
    [row] = rows_of(model(content, "--at", "p=256"))
    assert (row["region"], row["metric"], row["formula"]) == ("solve", "time", "5.25 + 9600 / p")
    assert row["prediction"] == pytest.approx(42.75)


@pytest.mark.parametrize("header", ["T,time", "t,T"])
def test_a_parameter_is_found_in_any_case(model, header):
    (row,) = rows_of(model(f"{header}\n1,2\n2,4\n3,6\n4,8\n", "--at", "t=8"))
    assert row["prediction"] == pytest.approx(16)


@pytest.mark.parametrize("spell", [int, float, str])
def test_ids_may_be_written_as_reals_or_texts(model, spell):
    one = spell(1)
    pair = {"parameter_id": one}
    document = {
        **{key: [{"id": one, "name": "p"}] for key in ("callpaths", "metrics", "parameters")},
        "coordinates": [
            {"id": spell(p), "parameter_value_pairs": [{**pair, "parameter_value": p}]} for p in range(1, 6)
        ],
        "measurements": [
            {"callpath_id": one, "metric_id": one, "coordinate_id": spell(p), "value": 2 * p}
            for p in range(1, 6)
        ],
    }
    assert rows_of(model(json.dumps(document), "--at", "p=8"))[0]["prediction"] == pytest.approx(16)


@pytest.mark.parametrize("frame, separator", [("{}", "\n"), (" [\n{}]", ",")])
def test_lines_of_json_may_be_in_a_list_and_spell_an_accent_either_way(model, frame, separator):
    lines = [json.dumps({"params": {"p": p}, "callpath": ["\u00e9", "e\u0301"][p % 2], "value": 2 * p},
                        ensure_ascii=False) for p in range(1, 6)]
    [row] = rows_of(model(frame.format(separator.join(lines))))
    assert (row["region"], row["formula"]) == ("\u00e9", "2 * p")


def test_parameters_are_told_from_metrics(model):
    table = "p,W,time,bytes\n" + "".join(
        f"{p},{w},{w / p + p / 7},{8 * w}\n" for p in (1, 2, 4, 8) for w in (10, 20, 40, 80)
    )
    assert [(row["metric"], row["formula"]) for row in rows_of(model(table))] == [
        ("time", "0.142857143 * p + 1 * W / p"),
        ("bytes", "8 * W"),
    ]
    assert "add --at W=NUMBER" in model(table, "--at", "p=16").stderr
    assert [row["metric"] for row in rows_of(model(table, "--parameters", "p"))] == ["W", "time", "bytes"]


def test_a_number_that_could_be_two_is_not_guessed(model):
    table = "p;time\n1;8.000\n2;4.000\n4;2.000\n8;1.000\n"
    assert "line 2: '8.000' could be 8 or 8000" in model(table).stderr
    assert rows_of(model(table, "--decimal", "comma"))[0]["formula"] == "8000 / p"
    assert rows_of(model(table, "--decimal", "point"))[0]["formula"] == "8 / p"


@pytest.mark.parametrize(
    "content, message",
    [
        ("p,time\n1,8\n2,4\nTotal,12\n4,2\n", "line 4: 'Total' under 'p' is not a number"),
        ("p,time\n1,8,5\n2,4,5\n", "line 2 has 3 cells, and the header only 2"),
        ("p;time\n1;8,5\n2;4.25\n", "line 3: '4.25' under 'time' is not a number with the decimal mark"),
        ("1,8\n2,4\n", "needs a row of names"),
        ("r\xe9gion,p,time\na,1,2\n".encode("latin-1"), "line 1 is not UTF-8"),
        ("a,b,c,d,value\n1,1,1,1,1\n2,2,2,2,2\n", "at most 3 parameters"),
        ("PARAMETER p\nPOINTS 1 2 3\nREGION a\nDATA 1\nDATA 2\n", "DATA for only 2 of the 3 POINTS"),
        ("PARAMETER p q\nPOINTS (1 2) (3)\n", "line 2: a point has 1 coordinates"),
        ("PARAMETER p\nPOINTS 1\nDATA nan\n", "line 3: nan is not a number between"),
        ('{"params": {"p": 1}, "value": 1}\n{"params": {"q": 1}, "value": 1}', "line 2: p is missing"),
        ('{"parameters": ["p"], "measurements": {', "starts on line 1"),
        ('{"a":' + "[" * 100000, "nested more than 64 deep"),
        ("p,W,time\n1,10,\n2,10,\n1,20,\n2,20,N/A\n", "it holds no measurements"),
        ('{"parameters": ["p"], "measurements": {"a": {"time": [{"point": [1], "values": [null]}]}}}',
         "the metric 'time' of 'a': a value is missing"),
        ('[{"params": {"p": 1}, "value": 1}, 2]', "measurement 2: it has neither"),
    ],
    ids=range(15),
)
def test_bad_input_is_refused_with_its_cause(model, content, message):
    done = model(content)
    assert (done.returncode, done.stdout) == (1, "") and message in done.stderr, done.stderr


@pytest.mark.parametrize(
    "table, at, doubt",
    [
        ("p,t\n1,8\n2,4\n4,2\n", "p=256", "only 3 values"),
        ("p,t\n1,8\n2,1\n4,9\n8,2\n16,30\n32,1\n", "p=64", "no formula fits"),
        ("p,W,t\n1,10,3\n2,20,5\n4,40,9\n8,80,17\n16,160,33\n", "p=4,W=160", "only varied together"),
        ("p,W,t\n1,10,3\n2,10,5\n4,10,9\n8,10,17\n16,10,33\n", "p=4,W=160", "W was measured at only 1 value"),
        ("p,t\n10,10.4\n11,10.7\n12,12.3\n13,12.8\n14,14.2\n", "p=10000", "disagree there"),
    ],
)
def test_a_prediction_that_the_data_cannot_support_says_so(model, table, at, doubt):
    [row] = rows_of(model(table, "--at", at))
    assert doubt in row["doubt"]


def test_weak_scaling_is_predicted_along_its_own_line(model):
    [row] = rows_of(model("p,W,t\n1,10,3\n2,20,5\n4,40,9\n8,80,17\n16,160,33\n", "--at", "p=64,W=640"))
    assert (row["prediction"], row["doubt"]) == (pytest.approx(129), None)
