"""The `phase` events of vi-solve, and what dist report makes of them."""

import json
import re
import shutil
import signal

import pytest
from support.watch import ENDLESS, FINISH, SMALL, Background, read_json, read_lines, until

THREADS = ["--transport", "threads"]


def phases_in(folder):
    return [event for event in read_lines(folder / "metrics.jsonl") if event["event"] == "phase"]


def check_total(folder, attempts=1):
    phases = phases_in(folder)
    assert [phase["name"] for phase in phases].count("other") == attempts
    total = read_json(folder / "summary.json")["seconds"]["total"]
    assert sum(phase["seconds"] for phase in phases) == pytest.approx(total, rel=0.1, abs=0.05)


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_phases_add_up_and_only_several_ranks_send(dist, ranks):
    dist("vi-solve", "--generator", "maze", "--states", 2e5, "--discount", 0.99,
         "--ranks", ranks, *THREADS, "--out", "run")
    check_total(dist.folder / "run")
    phases = phases_in(dist.folder / "run")
    assert {phase["name"] for phase in phases} >= {"read", "sweep", "write"}
    for phase in phases:
        assert 0 <= phase["waiting_seconds"] <= phase["seconds"]
        assert 1 - 1e-9 <= phase["imbalance"] <= ranks + 1e-9
    for figure in ("bytes", "messages", "waiting_seconds"):
        assert (sum(phase[figure] for phase in phases) > 0) == (ranks > 1)


@pytest.mark.parametrize("ranks", [1, 3])
def test_every_attempt_records_its_phases(dist, ranks):
    with Background(dist, "vi-solve", *ENDLESS, "--ranks", ranks, *THREADS) as run:
        run.process.send_signal(signal.SIGTERM)
        assert run.end()[0] == 75
    check_total(run.folder)
    cap = run.summary()["result"]["iterations"] + 100
    dist("vi-solve", "run", "--resume", "--max-iterations", cap, status=3)
    check_total(run.folder, attempts=2)
    dist("vi-solve", "run", "--resume", *FINISH, "--max-iterations", 1e9)
    check_total(run.folder, attempts=3)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_stop_while_exploring_records_its_phases(dist, ranks):
    (dist.folder / "m.prism").write_text(
        "dtmc module m x:[0..2000000000]; [] x<2000000000 -> (x'=x+1); endmodule")
    words = "--model", "m.prism", "--property", "P=? [ F x<0 ]", "--ranks", ranks, *THREADS
    with Background(dist, "vi-solve", *words, ready="progress.json") as run:
        until(lambda: "exploring" in read_json(run.ready)["text"])
        run.process.send_signal(signal.SIGTERM)
        assert run.end()[0] == 75
    assert "explore" in [phase["name"] for phase in phases_in(run.folder)]


def set_phases(folder, phases, total, attempts=1):
    keys = "name", "seconds", "waiting_seconds", "imbalance", "bytes", "messages"
    (folder / "metrics.jsonl").write_text("".join(
        json.dumps({"event": "phase", **dict(zip(keys, phase))}) + "\n" for phase in phases))
    summary = read_json(folder / "summary.json")
    summary["seconds"]["total"], summary["attempts"] = total, attempts
    (folder / "summary.json").write_text(json.dumps(summary))


def report(dist, folder):
    """The terminal's text, the parts of the bars, and the rows of the table of phases."""
    text = dist("report", folder).stdout
    page = (dist.folder / folder / "report.html").read_text()
    assert "Compute against communication" not in page
    figure = page.split("<h3>Time by phase")[1].split("</svg>")[0]
    table = page.split("<summary>Phases")[1].split("</table>")[0]
    rows = [re.findall(r"<td[^>]*>([^<]*)", row) for row in table.split("<tr>")[2:]]
    return text, re.findall(r"<title>(\w+: [\d.]+)", figure), rows


def test_the_report_adds_the_attempts_and_sets_waiting_apart(dist):
    dist("vi-solve", *SMALL, "--ranks", 2, *THREADS, "--out", "run")
    phases = [("other", 1, 0, 1, 0, 0), ("sweep", 4, 1, 2, 1024, 700),
              ("other", 1, 0, 1, 0, 0), ("read", 2, 1, 1.5, 8, 1), ("sweep", 2, 1, 1, 1024, 500)]
    set_phases(dist.folder / "run", phases, total=10, attempts=2)
    text, parts, rows = report(dist, "run")
    assert "30%  sweep 60%" in text and "comm." not in text
    assert parts == ["read: 1", "sweep: 4", "other: 2", "waiting: 3"]
    assert rows[:2] == [["2", "read", "2 s", "20%", "1 s", "1.50", "8 B", "1"],
                        ["2", "sweep", "6 s", "60%", "2 s", "1.75", "2 KiB", "1,200"]]

    set_phases(dist.folder / "run", phases, total=15, attempts=3)  # one was killed
    assert report(dist, "run")[1][-2:] == ["unrecorded: 5", "waiting: 3"]


def test_the_report_takes_the_middle_repeats(dist):
    dist("vi-solve", *SMALL, "--repeats", 2, "--out", "s")
    for folder, seconds in zip(dist.folder.glob("s/*/"), (2, 6), strict=True):
        set_phases(folder, [("other", 1, 0, 1, 0, 0), ("graph", seconds, 1, 1, 0, 0)], seconds + 1)
    assert report(dist, "s")[1] == ["graph: 3", "other: 1", "waiting: 1"]


def test_a_run_of_an_earlier_release_keeps_its_chart(dist, root):
    shutil.copytree(root / "tests/fixtures/run-1", dist.folder / "runs/old")
    assert "comm." in dist("report", "runs/old").stdout
    page = (dist.folder / "runs/old/report.html").read_text()
    assert "Compute against communication" in page and "Phases" not in page

    dist("vi-solve", *SMALL, "--out", "runs/new")
    dist("report", "runs", "-o", "both.html")
    page = (dist.folder / "both.html").read_text()
    assert "Compute against communication" in page and "Time by phase" in page
