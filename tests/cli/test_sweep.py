"""Sweeps on one machine."""

import json
import os
import signal

import pandas
import pytest
from support.watch import ENDLESS, FINISH, SMALL, Background, is_alive, proc, read_json, until

STUDY = """
[run]
transport = "threads"
out = "study"
[model]
generator = "garnet"
discount = 0.9
[sweep]
"solver.method" = ["gauss-seidel", "auto"]
"run.ranks" = [1, 2]
model.states = [100, 200]
together = ["run.ranks", "model.states"]
repeats = 2
"""


def table(dist, folder="study"):
    return pandas.read_csv(dist.folder / folder / "sweep.csv")


def states(dist, folder):
    return [run["state"] for run in dist.summary("status", folder)["runs"]]


@pytest.fixture
def study(dist):
    (dist.folder / "study.toml").write_text(STUDY)
    return ["vi-solve", "study.toml"]


def test_keys_cross_or_vary_together(dist, study):
    dist(*study)
    rows = table(dist)
    assert list(zip(rows["ranks"], rows["states"], rows["solver.method"], rows["repeat"])) == [
        (ranks, 100 * ranks, method, repeat)
        for ranks in (1, 2) for method in ("gauss-seidel", "auto") for repeat in (1, 2)]
    assert rows["point"][0] == "method-gauss-seidel_ranks-1_states-100_repeat-1"
    assert (rows["status"] == "ok").all() and (rows["seconds_work"] > 0).all()

    dist("vi-solve", "study/config.toml", "--out", "again", "--repeats", 1, "--method", "auto")
    assert list(table(dist, "again")["point"]) == ["ranks-1_states-100", "ranks-2_states-200"]


@pytest.mark.parametrize("words, said", [
    (["--discount", "0.5,1"], "discount"),
    (["--states", "100,200,300"], "vary together"),
    (["--together", "seed"], "not swept"),
    (["--set", "sweep.run.out=a"], "cannot be swept"),
    (["--repeats", "1e9"], "10,000"),
])
def test_every_point_is_checked_before_the_first_runs(dist, study, words, said):
    assert said in dist(*study, *words, status=2).stderr
    assert not (dist.folder / "study").exists()


def test_a_bad_point_does_not_stop_the_others_and_resume_runs_only_that(dist, root):
    good = (root / "experiments/models/machine.csv").read_text()
    for name, text in [("a/m.csv", good.replace("0.8", "0.5")), ("b/m.csv", good)]:
        (dist.folder / name).parent.mkdir()
        (dist.folder / name).write_text(text)
    words = ["vi-solve", "--model", "a/m.csv", "--model", "b/m.csv", "--discount", 0.9,
             "--out", "s"]
    dist(*words, status=2)
    assert list(table(dist, "s")["status"]) == ["failed", "ok"]
    assert "sum" in table(dist, "s")["reason"][0]
    first = table(dist, "s")["seconds_total"][1]

    (dist.folder / "a/m.csv").write_text(good)
    assert "--resume" in dist(*words, status=2).stderr
    assert "another problem" in dist(*words, "--resume", "--discount", 0.5, status=2).stderr
    assert "another sweep" in dist(*words, "--resume", "--seed", "1,2", status=2).stderr
    dist(*words, "--resume")
    assert list(table(dist, "s")["status"]) == ["ok", "ok"]
    assert table(dist, "s")["seconds_total"][1] == first


def test_a_killed_point_fails_alone_and_a_signal_stops_the_rest(dist):
    words = ["vi-solve", *ENDLESS, "--repeats", 3]
    with Background(dist, *words, ready="repeat-1/checkpoint.bin") as run:
        assert states(dist, "run") == ["running", "queued", "queued"]
        os.kill(run.family[0], signal.SIGKILL)
        until((run.folder / "repeat-2/checkpoint.bin").exists)
        run.process.terminate()
        assert run.end()[0] == 75
    assert states(dist, "run") == ["failed", "interrupted", "not-started"]
    dist("vi-solve", "run", "--resume", *FINISH)
    assert states(dist, "run") == ["done"] * 3
    assert read_json(run.folder / "repeat-2/summary.json")["attempts"] == 2


def test_a_point_that_does_not_converge_shows_in_the_exit_status(dist):
    summary = dist.summary("vi-solve", *SMALL, "--max-iterations", "1,1000", status=3)
    assert [point["status"] for point in summary["points"]] == ["not-converged", "ok"]


def test_a_benchmarks_sweep_shows_each_points_figures(dist):
    done = dist("exchange", "--ranks", "2,4", "--transport", "threads", "--sizes", 4096,
                "--time-per-size", "1ms")
    assert "on 2 ranks" in done.stdout and "on 4 ranks" in done.stdout


@pytest.mark.parametrize("growth, points", [("--repeats 2", 8), ("--seed 3,2,1", 6)])
def test_resume_adds_repeats_or_values_and_keeps_what_is_done(dist, growth, points):
    dist("vi-solve", *SMALL, "--seed", "1,2", "--tolerance", "0.1,0.01", "--out", "s")
    before = table(dist, "s").set_index("point")["seconds_total"]
    dist("vi-solve", "s", "--resume", *growth.split())
    after = table(dist, "s").set_index("point")["seconds_total"]
    assert after[before.index].equals(before)
    assert states(dist, "s") == ["done"] * points


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_killed_sweep_is_resumed_at_once(dist, ranks):
    with Background(dist, "vi-solve", *ENDLESS, "--ranks", ranks, "--seed", "1,2",
                    ready="seed-1/checkpoint.bin") as run:
        run.process.kill()
        assert dist.summary("vi-solve", "run", "--resume", *FINISH)["status"] == "ok"
        run.end()


@pytest.mark.parametrize("words, point", [([], "."), (["--seed", "1,2"], "seed-1")])
def test_a_killed_dist_takes_even_a_stubborn_program_with_it(dist, words, point):
    script = """[ -e {here}/again ] && exit; trap '' INT TERM USR1 HUP PIPE
        (setsid sleep 600 & echo $! >ids); env -i sleep 600 & echo $! $$ >>ids; mv ids all; wait"""
    (dist.folder / "e.toml").write_text(
        f'job = "exec"\n[exec]\ncommand = {json.dumps(["sh", "-c", script])}')
    with Background(dist, "exec", "e.toml", *words, ready=f"{point}/all") as run:
        run.family += map(int, run.ready.read_text().split())
        assert all(map(is_alive, run.family))
        assert not any("e.toml" in proc(pid, "cmdline") for pid in run.family)  # as for pkill -f
        (dist.folder / "again").touch()
        run.process.kill()
        assert dist.summary("exec", "run", "--resume")["status"] == "ok"
        run.end()
