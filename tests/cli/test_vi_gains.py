"""Several gains, as the command writes them."""

import csv

import numpy as np
import pytest

FORK = """state,action,next_state,probability,reward
start,left,low,1,10
start,right,high,1,0
low,stay,low,1,1
high,stay,high,1,2
"""


def rows_of(path):
    with open(path) as file:
        return list(csv.DictReader(file))


@pytest.fixture
def fork(dist):
    (dist.folder / "m.csv").write_text(FORK)
    return "vi-solve", "--model", "m.csv", "--criterion", "average"


def test_a_choice_between_two_closed_classes(dist, fork):
    assert "gains    from 1 to 2 a step" in dist(*fork).stdout
    assert dist.summary(*fork, "--out", "run", "--ranks", 2)["result"]["gain"] is None
    assert {row["state"]: (row["action"], float(row["gain"]))
            for row in rows_of(dist.folder / "run/solution.csv")} == {
                "start": ("right", 2), "low": ("stay", 1), "high": ("stay", 2)}
    result = dist.summary(*fork, "--initial", "low", "--policy", "run", "--format", "npy",
                          "--out", "arrays")["result"]
    assert result["lower"] <= result["gain"] == 1 <= result["upper"]
    assert list(np.load(dist.folder / "arrays/gains.npy")) == [2, 1, 2]


def test_the_long_run_of_a_table_with_rates_and_choices(dist):
    (dist.folder / "m.csv").write_text("state,action,next_state,rate,reward\n"
                                       "a,slow,b,1,0\na,fast,b,9,0\na,quit,c,1,0\nb,back,a,3,0\n")
    found = dist.summary("vi-solve", "--model", "m.csv", "--initial", "a", "--terminal", "c",
                         "--property", 'Smax=? [ "b" ]', "--property", 'Smin=? [ !"b" ]',
                         "--property", 'LRAmin=? [ "b" ]')["result"]["properties"]
    assert [one["value"] for one in found] == pytest.approx([3 / 4, 1 / 4, 0])


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_rare_event_keeps_its_digits(dist, ranks):
    """As a table, the model is never solved in fractions."""
    top, lines = 12, ["state,action,next_state,probability"]
    for state in range(top + 1):
        for action, up in ("calm", 1 / 128), ("wild", 1 / 64):
            lines += [f"{state},{action},{min(state + 1, top)},{up}",
                      f"{state},{action},{max(state - 1, 0)},{1 - up}"]
    (dist.folder / "m.csv").write_text("\n".join(lines))
    found = dist.summary("vi-solve", "--model", "m.csv", "--initial", 0, "--ranks", ranks,
                         "--property", f"Smin=? [ state={top} ]",
                         "--property", f"Smax=? [ state={top} ]")["result"]["properties"]
    for answer, odds in zip(found, [127, 63]):
        assert answer["value"] == pytest.approx(1 / sum(odds**k for k in range(top + 1)), 1e-6, 0)


@pytest.mark.parametrize("constants", ["N=12,K=2", "N=2,K=24"])
def test_the_property_and_the_criterion_agree(dist, root, monkeypatch, constants):
    model = "vi-solve", root / "experiments/models/workshop.prism", "--constants", constants
    [answer] = dist.summary(*model, "--property", "Rmin=? [ S ]")["result"]["properties"]
    average = *model, "--criterion", "average", "--objective", "min"
    dist(*average, "--max-iterations", 2, "--out", "run", status=3)
    monkeypatch.setenv("DIST_TEST_THRESHOLDS", "2")
    result = dist.summary(*average, "--out", "run", "--resume", "--ranks", 3)["result"]
    assert result["lower"] <= answer["upper"] and answer["lower"] <= result["upper"]
    assert result["iterations"] < 100
    earned = dist.summary(*average, "--policy", "run")["result"]
    assert abs(earned["gain"] - result["gain"]) <= earned["error_bound"] + result["error_bound"]
