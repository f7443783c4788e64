"""Unchanged MPI programs under libdist_preload.so."""

import os

import pytest
from support.watch import read_json


@pytest.mark.parametrize("ranks", [2, 5])
def test_the_standards_promises_hold(dist, mpicc, ranks):
    segments = set(os.listdir("/dev/shm"))
    summary = dist.summary("exec", "--command", mpicc("tests/parallel/preload/semantics.c"),
                           "--preload", "--metrics", r"checked=checked: (\d+)", "--ranks", ranks,
                           "--out", "run")
    assert summary["result"]["metrics"] == {"checked": ranks}
    served = {row["collective"] for row in read_json(dist.folder / "run/collectives.json")[
        "collectives"] if row["our_calls"] > 0}
    assert served == {"allreduce", "broadcast", "allgather", "barrier"}
    assert not [name for name in set(os.listdir("/dev/shm")) - segments if "dist" in name]


def test_calls_are_counted_and_the_report_shows_the_gain(dist, mpicc):
    mpicc("experiments/stencil/stencil.c")
    dist("exec", "--set", 'exec.command=["./stencil", "--size", "40", "--steps", "50"]',
         "--ranks", 2, "--metrics", r"residual=residual: (\S+)", "--preload", "false,true",
         "--out", "s")
    off, on = (read_json(dist.folder / f"s/preload-{value}/summary.json")["result"]
               for value in ("false", "true"))
    assert on["metrics"] == off["metrics"] and 0 < on["collective_share"] < 1
    rows = read_json(dist.folder / "s/preload-true/collectives.json")["collectives"]
    fields = ("collective", "up_to_bytes", "calls", "bytes")
    assert [tuple(row[field] for field in fields) for row in rows] == [
        ("allreduce", 8, 50, 400), ("barrier", 0, 1, 0)]
    assert "preload gain" in dist("report", "s").stdout
    assert "Time in collectives" in (dist.folder / "s/report.html").read_text()


def test_a_program_without_mpi_draws_a_warning(dist):
    assert "may not have been used" in dist("exec", "--command", "true", "--preload").stderr
