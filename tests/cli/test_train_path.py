"""A sweep over penalties with folds, against a run for each penalty."""

import json

import numpy as np
import pandas as pd
import pytest

PENALTIES = ["2", "0.05", "0.3"]


def write_table(dist, gaps=False):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(120, 4)) * [1, 10, 0.1, 1] + 5, columns=list("abcd"))
    frame["city"] = rng.choice(["Oslo", "Rome", "Lima"], 120)
    frame["y"] = frame.a - frame.b / 10 + (frame.city == "Oslo") + rng.normal(size=120)
    if gaps:
        frame.loc[::7, "a"] = None
    frame.to_csv(dist.folder / "rows.csv", index=False)
    return ["ps-train", "rows.csv", "--loss", "squared", "--l2", 0, "--tolerance", 1e-8]


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("ranks", [[], ["--ranks", 2], ["--ranks", 3, "--transport", "threads"]])
def test_each_point_is_as_if_it_ran_alone(dist, gaps, ranks):
    words = [*write_table(dist, gaps), "--folds", 4]
    sweep = json.loads(dist(*words, *ranks, "--l1", ",".join(PENALTIES), "--out", "sweep",
                            "--json").stdout)
    table = pd.read_csv(dist.folder / "sweep/sweep.csv")
    assert set(table.status) == {"ok"} and set(table.gap_kind) == {"proven"}
    assert (set(table.optimizer) == {"auto"}) != gaps
    for l1, point in zip(PENALTIES, table.itertuples()):
        alone = dist.summary(*words, "--l1", l1, "--out", l1)["result"]
        assert point.objective == pytest.approx(alone["objective"], rel=2e-8)
        assert point.cv_loss == pytest.approx(alone["cv_loss"], rel=1e-4)
    assert sweep["best"]["values"] == {"train.l1": 0.05}

    # A missing cell is filled with the mean that the model holds.
    write_table(dist, gaps=True)
    assert "the best of 3 points" in dist("predict", "sweep", "rows.csv", "-o", "best.csv").stderr
    dist("predict", "0.05", "rows.csv", "-o", "alone.csv")
    found, wanted = (pd.read_csv(dist.folder / name) for name in ("best.csv", "alone.csv"))
    pd.testing.assert_frame_equal(found, wanted, atol=1e-3)
    dist("report", "sweep", "-o", "report.html")


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_path_resumes_with_more_penalties(dist, ranks):
    words = [*write_table(dist), "--folds", 4, "--ranks", ranks]
    dist(*words, "--l1", "2,0.3")
    (folder,) = (dist.folder / "runs").iterdir()
    assert "never overwritten" in dist(*words, "--l1", "2,0.3", "--out", folder, status=2).stderr
    assert "best: l1-0.05" in dist(*words, "--l1", "2,0.3,0.05", "--resume").stdout
    assert list(pd.read_csv(folder / "sweep.csv").status) == ["ok"] * 3


def test_a_sweep_without_folds_has_no_best_point(dist):
    dist(*write_table(dist), "--l1", "2,0.3", "--out", "sweep")
    assert "--folds" in dist("predict", "sweep", "rows.csv", status=2).stderr


def test_a_lasso_too_weak_for_a_proof_ends_with_an_estimate(dist):
    words = write_table(dist)
    weak = dist.summary(*words, "--l1", 1e-20)["result"]
    free = dist.summary(*words)["result"]
    assert weak["gap_kind"] == "estimated"
    assert weak["objective"] == pytest.approx(free["objective"], rel=2e-8)
