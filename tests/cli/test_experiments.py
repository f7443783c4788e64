"""Every file in experiments/ runs as it is, from another working directory."""

import json
import re
from pathlib import Path

import pytest

EXPERIMENTS = sorted((Path(__file__).resolve().parents[2] / "experiments").glob("*.toml"))


def job_of(path):
    tables = set(re.findall(r"^\[(\w+)\]", path.read_text(), re.M))
    jobs = {"model": "vi-solve", "data": "ps-train", "bench": "allreduce-bench",
            "exchange": "exchange"}
    [job] = (jobs[table] for table in tables & jobs.keys())
    return job


@pytest.mark.parametrize("path", EXPERIMENTS, ids=lambda path: path.stem)
def test_experiment_runs(dist, tmp_path, path):
    dist(job_of(path), path, "--out", "run", timeout=600)
    summaries = (tmp_path / "run").rglob("summary.json")
    assert {json.loads(summary.read_text())["status"] for summary in summaries} == {"ok"}
