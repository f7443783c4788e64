"""What release 6094790 wrote, from the files in fixtures/inputs, still opens whole."""

import shutil

import pandas
import pytest
from support.watch import read_json, read_lines

PRISM = ["--model", "walk.prism", "--properties", "walk.props"]
STATES = {"train-2": "not-converged", "properties-1": "done",
          "properties-1-stopped": "not-converged", "exec-1": "done"}


@pytest.fixture(autouse=True)
def stored(dist, root):
    shutil.copytree(root / "tests/fixtures/inputs", dist.folder, dirs_exist_ok=True)
    for name in ["model-2", *STATES]:
        shutil.copytree(root / "tests/fixtures" / name, dist.folder / name)


def test_a_model_with_categories_and_missing_cells_predicts_as_it_did(dist):
    done = dist("predict", "model-2", "orchard.csv", "-o", "now.csv")
    assert "48 rows, accuracy 0.854167, log loss 0.344875" in done.stdout
    pandas.testing.assert_frame_equal(pandas.read_csv(dist.folder / "now.csv"),
                                      pandas.read_csv(dist.folder / "model-2/predictions.csv"),
                                      rtol=1e-12, atol=0)


def test_training_starts_from_that_model(dist):
    result = dist.summary("ps-train", "--train", "orchard.csv", "--l2", 0.01,
                          "--init", "model-2")["result"]
    assert result["epochs"] == 0 and result["objective"] == pytest.approx(0.43110708, rel=1e-7)


def test_a_training_checkpoint_resumes_where_it_stopped(dist):
    stopped = read_json(dist.folder / "train-2/summary.json")["result"]
    resumed = dist.summary("ps-train", "train-2", "--train", "orchard.csv", "--resume",
                           "--epochs", 1000, "--tolerance", 1e-9, "--ranks", 3)
    events = read_lines(dist.folder / "train-2/metrics.jsonl")
    restart = [event for event in events if event.get("epoch") == 2][1]
    # That release rounded the values to single precision.
    assert restart["objective"] == pytest.approx(stopped["objective"], rel=1e-7)
    assert resumed["attempts"] == 2
    assert resumed["result"]["objective"] == pytest.approx(0.43110708, rel=1e-7)


def test_properties_resume_after_the_finished_ones(dist):
    done = dist("vi-solve", "properties-1-stopped", *PRISM, "--resume", "--max-iterations", 10**6)
    assert "resuming from the checkpoint" in done.stderr
    now, then = (read_json(dist.folder / name / "summary.json")["result"]["properties"]
                 for name in ("properties-1-stopped", "properties-1"))
    assert [one["name"] for one in now] == ["quick", "win", "bets", "ends"]
    assert [one["value"] for one in now] == pytest.approx([one["value"] for one in then], rel=1e-6)
    assert [one["value"] for one in now[:2]] == pytest.approx([0.75**5, 0.25], rel=1e-6)


@pytest.mark.parametrize("name, state", STATES.items())
def test_status_and_report_read_a_run(dist, name, state):
    assert dist.summary("status", name)["runs"][0]["state"] == state
    dist("report", name)
    figure = {"train-2": "0.4506", "exec-1": "cells", "properties-1": "0.2373",
              "properties-1-stopped": "stopped at the cap of 1 iteration"}[name]
    assert figure in (dist.folder / name / "report.html").read_text()


@pytest.mark.parametrize("name, words", [
    ("properties-1", ["vi-solve", "properties-1", *PRISM]),
    ("exec-1", ["exec", "exec-1", "--here", "."]),
])
def test_a_finished_run_is_repeated_and_compared(dist, name, words):
    then = read_json(dist.folder / name / "summary.json")["result"]
    now = dist.summary(*words, "--out", "again")["result"]
    figure = "states" if name == "properties-1" else "metrics"
    assert now[figure] == then[figure]
    points = dist.summary("compare", name, "again", "--threshold", "1e9%")["points"]
    [point] = [one for one in points if one["measure"] == "work"]
    assert point["old_seconds"] == read_json(dist.folder / name / "summary.json")["seconds"]["work"]
