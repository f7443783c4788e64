"""dist compare, on runs whose times the test sets."""

import json
import shutil

import pandas
import pytest
from support.watch import SMALL, read_json

THREADS = ["--transport", "threads"]


def change(path, **fields):
    path.write_text(json.dumps(read_json(path) | fields))


def set_times(folder, pattern, times):
    for path, work in zip(sorted(folder.glob(f"{pattern}/summary.json")), times, strict=True):
        change(path, seconds={"work": work, "load": 0})


@pytest.fixture
def sweeps(dist):
    dist("vi-solve", *SMALL, *THREADS, "--ranks", "1,2", "--repeats", 3, "--out", "old")
    set_times(dist.folder / "old", "*", [1, 1.1, 1.05, 2, 2.2, 2.1])
    return shutil.copytree(dist.folder / "old", dist.folder / "new")


def test_the_worst_point_comes_first_with_what_differs(dist, sweeps):
    assert "allow: 0 of 2" in dist("compare", "old", "new").stdout
    set_times(sweeps, "ranks-2*", [4, 4.2, 9])
    change(sweeps / "ranks-1_repeat-1/manifest.json", hosts=["node9"], mpi="Other MPI")
    found = dist.summary("compare", "old", "new", status=1)
    assert [(row["point"], row["ratio"], row["verdict"]) for row in found["points"]] == [
        ("2 ranks", 2, "slower"), ("1 rank", 1, "same")]
    assert [change["what"] for change in found["differences"]] == ["hosts", "mpi"]
    assert "faster" in dist("compare", "new", "old").stdout
    dist("compare", "old", "new", "--threshold", "150%")
    assert "allow: 1 of 2" in dist("report", "old", "new").stdout
    assert "node9" in (dist.folder / "old/report.html").read_text()


def test_a_quiet_machine_can_be_held_to_less_noise(dist, sweeps):
    set_times(sweeps, "ranks-1*", [1.3, 1.32, 1.36])
    dist("compare", "old", "new")
    dist("compare", "old", "new", "--noise", "2%", status=1)


def test_two_disturbed_repeats_leave_it_unclear(dist, sweeps):
    set_times(sweeps, "ranks-1*", [1, 2, 2])
    assert dist.summary("compare", "old", "new")["points"][0]["verdict"] == "unclear"


@pytest.mark.parametrize("pattern, status", [
    ("ranks-1*", "failed"), ("ranks-1_repeat-2", "failed"), ("ranks-1*", "interrupted"),
    ("ranks-1*", "not-converged")])
def test_a_point_that_now_fails_is_an_alarm(dist, sweeps, pattern, status):
    for path in sweeps.glob(f"{pattern}/summary.json"):
        change(path, status=status)
    assert "failed" in dist("compare", "old", "new", status=1).stdout


def test_single_runs_have_too_few_repeats(dist, sweeps):
    set_times(sweeps, "ranks-1_repeat-1", [1.5])
    done = dist("compare", "old/ranks-1_repeat-1", "new/ranks-1_repeat-1")
    assert "too few repeats" in done.stdout


def test_a_benchmark_is_compared_by_algorithm_and_size(dist):
    dist("allreduce-bench", "--ranks", 2, *THREADS, "--sizes", "8:4KiB", "--time-per-size", 0,
         "--repeats", 3, "--out", "old")
    for path in shutil.copytree(dist.folder / "old", dist.folder / "new").glob("*/results.csv"):
        rows = pandas.read_csv(path)
        rows.loc[(rows["algorithm"] == "ring") & (rows["bytes"] == 1024), "median_us"] *= 2
        rows.to_csv(path, index=False)
    found = dist.summary("compare", "old", "new", status=1)
    assert (found["slower"], found["points"][0]["measure"]) == (1, "allreduce ring at 1 KiB")


def test_refusals(dist, sweeps):
    dist("vi-solve", *SMALL, *THREADS, "--ranks", 3, "--out", "three")
    assert "share no point" in dist("compare", "old", "three", status=2).stderr
    assert "not a folder" in dist("compare", "old", "nowhere", status=2).stderr
    assert "percentage" in dist("compare", "old", "new", "--threshold", "10", status=2).stderr


def test_a_metric_is_judged_in_place_of_the_times(dist):
    for out, loop, rate, extra in [("old", 0.2, 8, []), ("new", 0.47, 4, ["--environment", "A=1"])]:
        dist("exec", "--command", "echo", "--command", f"loop={loop} rate={rate} zero=0", *extra,
             "--metrics", r"loop=loop=(\S+),rate=rate=(\S+),zero=zero=(\S+)", "--repeats", 3,
             "--out", out)
        set_times(dist.folder / out, "*", [1, 1, 1])
    dist("compare", "old", "new")
    found = dist.summary("compare", "old", "new", "--metric", "loop", status=1)
    [row] = found["points"]
    assert [row[key] for key in ("measure", "old_value", "new_value", "ratio", "verdict")] == [
        "loop", 0.2, 0.47, pytest.approx(2.35), "slower"]
    assert {"what": "exec.environment.A", "old": "unset", "new": "1"} in found["differences"]
    table = dist("compare", "old", "new", "--metric", "rate:higher", status=1).stdout
    assert "old/new" in table and table.splitlines()[1].split()[2:6] == ["rate", "8", "4", "2.00"]
    assert "faster" in dist("compare", "new", "old", "--metric", "rate:higher").stdout
    for metric, said in [("lop", "among loop, rate"), ("rate:more", "NAME:higher"),
                         ("zero", "above 0")]:
        assert said in dist("compare", "old", "new", "--metric", metric, status=2).stderr
