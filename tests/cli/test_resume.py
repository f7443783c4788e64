"""Checkpoints, --resume, and the run folder's promise never to be overwritten."""

import json
import shutil
import signal

import pytest
from support.watch import (ENDLESS, FINISH, SLOW_MODEL, SMALL, Background, read_json, read_lines,
                           until, values_in)


def state(dist, folder="run"):
    (run,) = dist.summary("status", folder)["runs"]
    return run


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("stop, ranks", [
    (signal.SIGUSR1, ["--ranks", 2]),
    (signal.SIGTERM, ["--ranks", 3, "--transport", "threads"]),
    (signal.SIGKILL, []),
])
def test_a_stopped_run_goes_on_with_other_ranks_to_the_right_answer(dist, stop, ranks):
    with Background(dist, "vi-solve", *ENDLESS, *ranks) as run:
        until(lambda: "bound" in state(dist)["detail"])
        assert state(dist)["state"] == "running"
        assert "in use" in dist("vi-solve", "run", "--resume", "--ranks", 1, status=2).stderr
        run.process.send_signal(stop)
        status, _ = run.end()
    killed = stop == signal.SIGKILL
    assert (status, state(dist)["state"]) == ((-9, "lost") if killed else (75, "interrupted"))
    if killed:
        with open(run.folder / "metrics.jsonl", "a") as metrics:
            metrics.write('{"time": 0.')

    done = dist("vi-solve", "run", "--resume", *FINISH, "--ranks", 5, "--transport", "threads")
    assert "resuming from the checkpoint" in done.stderr
    summary, fresh = run.summary(), dist.summary("vi-solve", *SLOW_MODEL, "--out", "fresh")
    assert (summary["attempts"], summary["ranks"], state(dist)["state"]) == (2, 5, "done")
    bound = summary["result"]["error_bound"] + fresh["result"]["error_bound"]
    assert values_in(run.folder) == pytest.approx(values_in(dist.folder / "fresh"), abs=bound)
    steps = [e for e in read_lines(run.folder / "metrics.jsonl") if e["event"] == "iteration"]
    assert [step["iteration"] for step in steps].count(1) == 1
    assert steps[-1]["time"] == max(step["time"] for step in steps)


@pytest.fixture
def capped(dist, root):
    """A run that has a checkpoint and an input file, and is not finished."""
    shutil.copy(root / "experiments/models/machine.csv", dist.folder / "m.csv")
    dist("vi-solve", "--model", "m.csv", "--discount", 0.98, "--method", "value-iteration",
         "--max-iterations", 3, "--out", "run", status=3)
    return dist.folder / "run"


def test_a_refusal_leaves_the_run_as_it_was(dist, capped):
    def refused(*words):
        before = snapshot(capped)
        errors = dist(*words, status=2).stderr
        assert snapshot(capped) == before
        return errors

    resume = ["vi-solve", "run", "--resume", "--max-iterations", 1000]
    assert "--resume" in refused("vi-solve", "run", "--out", "run")
    assert "--resume" in refused("vi-solve", "run", "--out", "run", "--dry-run")
    assert "holds a run of vi-solve" in refused("exchange", "--out", "run", "--resume")
    assert "single run" in refused(*resume, "--repeats", 2)
    assert "model.discount is 0.5, but run has 0.98" in refused(*resume, "--discount", 0.5)

    checkpoint = bytearray((capped / "checkpoint.bin").read_bytes())
    checkpoint[-1] ^= 1
    (capped / "checkpoint.bin").write_bytes(checkpoint)
    assert "checksum" in refused(*resume)

    model = dist.folder / "m.csv"
    model.write_text(model.read_text().replace("100", "101"))
    assert "m.csv: the input has changed" in refused(*resume)


def test_a_finished_run_is_done_again_only_for_new_limits(dist, capped):
    before = snapshot(capped)
    assert "already finished" in dist("vi-solve", "run", "--resume", status=3).stdout
    assert snapshot(capped) == before
    (dist.folder / "m.csv").rename(dist.folder / "moved.csv")
    dist("vi-solve", "run", "--resume", "--max-iterations", 1000, "--model", "moved.csv")


def test_work_that_starts_again_is_timed_once(dist):
    first = dist.summary("vi-solve", *SMALL, "--out", "run")
    first["seconds"] = dict.fromkeys(first["seconds"], 1000)
    (dist.folder / "run/summary.json").write_text(json.dumps(first))
    again = dist.summary("vi-solve", "run", "--resume", "--tolerance", 1e-8)
    assert again["attempts"] == 2 and again["seconds"]["work"] < 1000
    assert (dist.folder / "run/metrics.jsonl").read_text().count('"iteration":1,') == 1
    assert "1 ok, 1 resumed" in dist("report", "run").stdout


def test_resume_finds_the_latest_folder_of_the_name(dist):
    assert "no run named" in dist("vi-solve", *SMALL, "--resume", status=2).stderr
    dist("vi-solve", *SMALL)
    dist("vi-solve", *SMALL, "--max-iterations", 1, status=3)
    assert dist.summary("vi-solve", *SMALL, "--resume")["attempts"] == 2
    assert [run["state"] for run in dist.summary("status", "runs")["runs"]] == ["done", "done"]


def test_a_folder_of_the_users_own_files_is_refused(dist):
    (dist.folder / "solution.csv").write_text("mine")
    assert "solution.csv" in dist("vi-solve", *SMALL, "--out", ".", status=2).stderr
    assert [path.name for path in dist.folder.iterdir()] == ["solution.csv"]


def test_a_folder_whose_input_was_refused_takes_the_mended_input(dist):
    header = "state,action,next_state,probability,cost\n"
    words = ["vi-solve", "--model", "m.csv", "--discount", 0.5, "--out", "run"]
    (dist.folder / "m.csv").write_text(header + "a,go,a,0.5,1\n")
    dist(*words, status=2)
    assert state(dist)["state"] == "failed" and "0.5" in state(dist)["detail"]
    (dist.folder / "m.csv").write_text(header + "a,go,a,1,1\n")
    assert dist.summary(*words)["attempts"] == 1


@pytest.fixture
def stored(dist, root):
    """A run folder of format 1, which every later version must open."""
    return shutil.copytree(root / "tests/fixtures/run-1", dist.folder / "run")


def test_format_1_is_still_read(dist, stored, root):
    assert state(dist)["state"] == "not-converged"
    dist("report", "run")
    done = dist("vi-solve", "run", "--resume", "--max-iterations", 1000)
    assert "resuming from the checkpoint" in done.stderr
    assert values_in(stored) == pytest.approx([2 / (1 - 0.81), 1.8 / (1 - 0.81)], abs=1e-4)
    steps = [e for e in read_lines(stored / "metrics.jsonl") if e["event"] == "iteration"]
    assert [step["iteration"] for step in steps[:5]] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("name", ["manifest.json", "summary.json", "checkpoint.bin"])
def test_a_newer_format_is_refused_by_name(dist, stored, name):
    path = stored / name
    if name.endswith(".json"):
        path.write_text(json.dumps({**read_json(path), "format": 2}))
    else:
        path.write_bytes(path.read_bytes().replace(b"DISTCKPT\1", b"DISTCKPT\2"))
    errors = dist("vi-solve", "run", "--resume", "--max-iterations", 1000, status=2).stderr
    assert f"{name}: is in format 2" in errors
