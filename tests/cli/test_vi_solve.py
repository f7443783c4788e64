"""The vi-solve job: its keys, its ways to stop, its files, and going on from an earlier run."""

import json
import signal
import subprocess
import time

import numpy as np
import pandas as pd
import pytest

from mdp_oracle import read_solution

HEADER = "state,action,next_state,probability,cost\n"
QUEUE = ["vi-solve", "--generator", "queue", "--states", 400, "--transport", "threads"]


@pytest.fixture
def table(tmp_path):
    """Saves rows as a model, and returns the start of a command that solves it."""
    def save(*rows):
        (tmp_path / "model.csv").write_text(HEADER + "\n".join(rows))
        return ["vi-solve", "--model", "model.csv", "--transport", "threads", "--ranks", 2]
    return save


def values_of(folder):
    return pd.read_csv(folder / "solution.csv", float_precision="round_trip")["value"].to_numpy()


@pytest.mark.parametrize("flags, message", [
    ([], "needs a discount"),
    (["--discount", 1], "needs a discount below 1"),
    (["--criterion", "total", "--discount", 0.9], "does not discount"),
    (["--criterion", "finite"], "needs a horizon"),
    (["--discount", 0.9, "--horizon", 3], "has no horizon"),
    (["--discount", 0.9, "--terminal", 3], "takes no terminal states"),
    (["--criterion", "finite", "--horizon", "2e9"], "of memory"),
])
def test_keys_that_do_not_go_together(dist, flags, message):
    assert message in dist(*QUEUE, *flags, status=2).stderr


def test_normalize_terminal_and_objective(dist, table, tmp_path):
    command = table("a,slow,end,2,5", "a,fast,end,3,1", "a,fast,a,1,1") + ["--criterion", "total"]
    assert "model.csv:2: probabilities for state 'a', action 'slow' sum to 2" in dist(
        *command, status=2).stderr
    assert "state 'end' has no action" in dist(*command, "--normalize", status=2).stderr
    assert "'End', which is not a state" in dist(*command, "--terminal", "End", status=2).stderr
    for objective, value, action in [("min", 4 / 3, "fast"), ("max", 5, "slow")]:
        dist(*command, "--normalize", "--terminal=end", "--objective", objective,
             "--out", objective)
        assert read_solution(tmp_path / objective) == [
            {"a": (pytest.approx(value, rel=1e-6), action), "end": (0, "")}]


def test_a_model_without_an_answer_names_its_states(dist, table, tmp_path):
    command = table("rest,stay,rest,1,0", "toil,stay,toil,1,1")
    errors = dist(*command, "--criterion", "total", "--out", "run", status=3).stderr
    assert "state 'toil' is unbounded" in errors
    assert not (tmp_path / "run/solution.csv").exists()


def test_a_tolerance_beyond_float64(dist):
    done = dist(*QUEUE, "--discount", 0.9, "--tolerance", 1e-18, status=3)
    assert "float64 cannot prove" in done.stderr


def test_a_dry_run_checks_the_model_and_writes_nothing(dist, table, tmp_path):
    flags = ["--discount", 0.5, "--dry-run"]
    assert "2 states and 2 transitions" in dist(*table("0,0,1,1,0", "1,0,0,1,0"), *flags).stdout
    assert "sum to 0.5" in dist(*table("0,0,0,0.5,0"), *flags, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model.csv"]


def test_the_cap_exits_3_and_another_rank_count_goes_on(dist, tmp_path):
    command = [*QUEUE, "--discount", 0.99, "--method", "value-iteration"]
    whole = dist.summary(*command, "--out", "whole")["result"]
    capped = dist(*command, "--out", "run", "--ranks", 3, "--max-iterations", 200, "--json",
                  status=3)
    assert "cap of 200 iterations" in capped.stderr
    error = abs(values_of(tmp_path / "run") - values_of(tmp_path / "whole")).max()
    assert whole["error_bound"] < error <= json.loads(capped.stdout)["result"]["error_bound"]

    resumed = dist.summary(*command, "--out", "run", "--ranks", 2, "--resume",
                           "--max-iterations", 1e6)
    error = abs(values_of(tmp_path / "run") - values_of(tmp_path / "whole")).max()
    assert error <= resumed["result"]["error_bound"] + whole["error_bound"]
    events = pd.read_json(tmp_path / "run/metrics.jsonl", lines=True).query("event == 'iteration'")
    assert list(events["iteration"]) == list(range(1, resumed["result"]["iterations"] + 1))
    assert events["bytes_sent"].sum() > 0


@pytest.mark.parametrize("flags", [
    ["--discount", 0.9999, "--method", "value-iteration"],
    ["--criterion", "finite", "--horizon", 4000, "--format", "npy"],
    ["--criterion", "finite", "--horizon", 4000, "--format", "npy", "--temperature", 0.5,
     "--terminal-values", "last"],
])
def test_a_signal_loses_no_work(dist, tmp_path, flags):
    command = [*QUEUE, *flags, "--tolerance", 1e-4]
    if "last" in flags:
        dist(*QUEUE, "--discount", 0.9, "--out", "last")
    # A checkpoint at every chance makes the run last far longer than the wait for the first one.
    words = [dist.binary, *command, "--out", "run", "--ranks", 3, "--checkpoint-every", "1us"]
    with subprocess.Popen(list(map(str, words)), cwd=tmp_path) as process:
        while process.poll() is None and not any(tmp_path.glob("run/checkpoint*")):
            time.sleep(0.001)
        process.send_signal(signal.SIGUSR1)
    assert process.returncode == 75
    resumed = dist.summary(*command, "--out", "run", "--ranks", 2, "--resume",
                           "--checkpoint-every", "1h")
    whole = dist.summary(*command, "--out", "whole")
    read = (lambda folder: np.load(folder / "values.npy")) if "npy" in flags else values_of
    error = abs(read(tmp_path / "run") - read(tmp_path / "whole")).max()
    assert error <= resumed["result"]["error_bound"] + whole["result"]["error_bound"]


@pytest.mark.parametrize("flags", [["--discount", 0.9], ["--criterion", "finite", "--horizon", 4]])
def test_npy_holds_what_csv_does(dist, root, tmp_path, flags):
    command = ["vi-solve", "--model", root / "experiments/models/commute.csv",
               "--terminal", "office", "--transport", "threads", "--ranks", 3, *flags]
    dist(*command, "--out", "csv")
    dist(*command, "--out", "npy", "--format", "npy")
    values, policy = (np.load(tmp_path / f"npy/{name}.npy") for name in ("values", "policy"))
    states = pd.read_csv(tmp_path / "npy/states.csv")["state"]
    actions = np.array([*pd.read_csv(tmp_path / "npy/actions.csv")["action"], ""])
    assert values.shape == policy.shape == ((4, 6) if "finite" in flags else (6,))
    assert read_solution(tmp_path / "csv") == [
        dict(zip(states, zip(*stage)))
        for stage in zip(np.atleast_2d(values), actions[np.atleast_2d(policy)])]


@pytest.mark.parametrize("kind, start", [
    ("csv", "first"), ("csv", "first/solution.csv"), ("npy", "first"), ("npy", "first/values.npy")])
def test_an_earlier_solution_is_a_head_start(dist, kind, start):
    command = [*QUEUE, "--discount", 0.95, "--method", "value-iteration"]
    first = dist.summary(*command, "--out", "first", "--format", kind, "--tolerance", 1e-9)
    second = dist.summary(*command, "--init", start, "--ranks", 3)
    assert second["result"]["iterations"] <= 2 < first["result"]["iterations"]


def test_a_start_from_another_model_is_refused(dist, table, tmp_path):
    dist(*table("a,a,a,1,1"), "--discount", 0.5, "--out", "other")
    np.save(tmp_path / "short.npy", np.zeros(3))
    for start, message in [("other", "none of its states"), ("short.npy", "has 400 states")]:
        assert message in dist(*QUEUE, "--discount", 0.5, "--init", start, status=2).stderr
